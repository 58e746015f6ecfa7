"""LIBLINEAR, Vowpal Wabbit and scikit-learn, as their users run them."""

import re
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from liblinear import liblinearutil
from liblinear.liblinear import PRINT_STRING_FUN
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_svmlight_files
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.command import Aitken, Cost
from benchmarks.linear_sets import CENSUS, SURVEY_WEIGHT
from benchmarks.synthetic import Array

VW = [sys.executable, "-m", "vowpalwabbit", "--quiet"]


def seconds_of(*command: object) -> float:
    start = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    return time.perf_counter() - start


def share_right(predictions: Path, test: Path) -> float:
    """The accuracy of a file of labels, one a line."""
    with predictions.open() as ours, test.open() as truth:
        pairs = zip(ours, truth, strict=True)
        return 100 * float(np.mean([float(a) == float(b.split(None, 1)[0]) for a, b in pairs]))


def liblinear(train: Path, test: Path, *flags: object) -> tuple[float, float]:
    """The seconds from file to model, and the accuracy."""
    model, predictions = train.with_suffix(".liblinear"), train.with_suffix(".predictions")
    seconds = seconds_of("liblinear-train", "-q", *flags, train, model)
    seconds_of("liblinear-predict", test, model, predictions)
    return seconds, share_right(predictions, test)


def liblinear_accuracy(files: Sequence[Path], flags: str = "") -> float:
    """Trains on the first file with LIBLINEAR's Python package, and scores on the second."""
    x, y, test, truth = load_svmlight_files(files)
    model = liblinearutil.train(y, x, f"-q {flags}")
    _, (accuracy, *_), _ = liblinearutil.predict(truth, test, model, "-q")
    return float(accuracy)


def to_vw(libsvm: Path) -> Path:
    with libsvm.open("rb") as lines, libsvm.with_suffix(".vw").open("wb") as out:
        out.writelines(line.replace(b" ", b" | ", 1) for line in lines)
    return libsvm.with_suffix(".vw")


def census_to_vw(csv: Path) -> Path:
    """A number is `column:value`, unless it is 0, and a category is `column=cell`."""
    table = pd.read_csv(csv, header=None, keep_default_na=False, skipinitialspace=True)
    lines = table.pop(table.columns[-1]).str.startswith("-").map({True: "-1 |", False: "1 |"})
    for column, cells in table.items():
        if pd.api.types.is_numeric_dtype(cells):
            lines += (f" {column}:" + cells.astype(str)).where(cells != 0, "")
        else:
            lines += f" {column}=" + cells.str.replace("[ :|]", "_", regex=True)
    csv.with_suffix(".vw").write_text("".join(lines + "\n"))
    return csv.with_suffix(".vw")


def vw_cost(train: Path, bits: int) -> Cost:
    """One pass with the hinge loss, in a table of 2 ** bits weights."""
    flags = ["-f", train.with_suffix(".vw-model"), "-b", bits, "--loss_function", "hinge"]
    return Aitken(Path(VW[0]), train.parent).cost(*VW[1:], "-d", train, *flags, repeats=1)


def vw_accuracy(train: Path, test: Path) -> float:
    model, predictions = train.with_suffix(".vw-model"), train.with_suffix(".predictions")
    seconds_of(*VW, "-t", "-d", test, "-i", model, "--binary", "-p", predictions)
    return share_right(predictions, test)


class LiblinearProblem:
    """Rows in LIBLINEAR's memory, and test rows."""

    def __init__(self, blocks: Iterable[Array], labels: Array, test: tuple[Array, Array]) -> None:
        rows = sparse.vstack([sparse.csr_matrix(block) for block in blocks], format="csr")
        self.problem, self.test = liblinearutil.problem(labels.astype(float), rows), test
        self.problem.set_bias(1)

    def solve(self, flags: str) -> tuple[float, float, int]:
        """The seconds that it takes, the accuracy, and the passes that its log tells of."""
        parameter, log = liblinearutil.parameter(f"{flags} -B 1"), []
        parameter.print_func = PRINT_STRING_FUN(lambda text: log.append(text.decode()))
        start = time.perf_counter()
        model = liblinearutil.train(self.problem, parameter)
        seconds = time.perf_counter() - start
        # A dual solver counts passes. A primal one makes one for each step of conjugate gradients.
        passes = sum(map(int, re.findall(r"(?:#iter =|CG) +(\d+)", "".join(log))))
        (weights, bias), (x, y) = model.get_decfun(), self.test
        predicted = np.where(x @ np.array(weights, np.float32) + bias > 0, *model.get_labels())
        return seconds, 100 * float(np.mean(predicted == y)), passes


def census_logistic(data: Path) -> tuple[float, dict[str, float]]:
    """Converged logistic regression on one-hot and standardised columns: seconds, and scores."""

    def read(name: str) -> tuple[pd.DataFrame, pd.Series]:
        table = pd.read_csv(data / name, header=None, keep_default_na=False)
        labels = table.pop(table.columns[-1])
        return table.drop(columns=SURVEY_WEIGHT - 1).rename(columns=str), labels

    start = time.perf_counter()
    x, y = read(CENSUS[0])
    numbers = (StandardScaler(), list(x.select_dtypes("number").columns))
    columns = make_column_transformer(numbers, remainder=OneHotEncoder(handle_unknown="ignore"))
    model = LogisticRegression(max_iter=5000, tol=1e-5).fit(columns.fit_transform(x), y)
    seconds = time.perf_counter() - start
    x, y = read(CENSUS[1])
    x = columns.transform(x)
    chances = model.predict_proba(x)
    scores = {"auc": roc_auc_score(y, chances[:, 1]), "log_loss": log_loss(y, chances)}
    return seconds, {"accuracy": model.score(x, y), **scores}
