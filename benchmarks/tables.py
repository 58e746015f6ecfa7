"""Linear models of tables, against the batch optimum that scikit-learn converges to."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from statistics import mean, median

import numpy as np
import pandas as pd
import polars as pl
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks import generated_tables as generated
from benchmarks import linear_peers as peers
from benchmarks import linear_sets as sets
from benchmarks.command import REPEATS, SEEDS, Aitken, Table, of_peer
from benchmarks.synthetic import Array

SQUARED = ["--loss", "squared"]
WAYS = {"Default": [], "`--shuffle off`": ["--shuffle", "off"]}
ONE_PASS_OF_PSA = ["--optimizer", "psa", "--passes", "1"]
SHAPES = [(columns, classes) for classes in [2, 20, 200] for columns in [2, 20, 200, 2000]]


def converged(train: pd.DataFrame, is_regression: bool, solver: str) -> Pipeline:
    x = train.drop(columns="target")
    numbers = (StandardScaler(), list(x.select_dtypes("number").columns))
    columns = make_column_transformer(numbers, remainder=OneHotEncoder(handle_unknown="ignore"))
    logistic = LogisticRegression(
        solver=solver, max_iter=2000, tol=1e-4 if solver == "lbfgs" else 1e-6
    )
    return make_pipeline(columns, LinearRegression() if is_regression else logistic).fit(
        x, train["target"]
    )


def peer_loss(model: Pipeline, test: pd.DataFrame) -> float:
    if isinstance(model[-1], LinearRegression):
        return float(root_mean_squared_error(test["target"], model.predict(test)))
    return float(log_loss(test["target"], model.predict_proba(test), labels=model.classes_))


def saved(aitken: Aitken, frame: pd.DataFrame) -> list[Path]:
    """Files of the first three quarters of a frame, and of the rest."""
    files, cut = [aitken.work / "train.csv", aitken.work / "test.csv"], len(frame) * 3 // 4
    pl.from_pandas(frame[:cut]).write_csv(files[0], float_precision=5)
    pl.from_pandas(frame[cut:]).write_csv(files[1], float_precision=5)
    return files


def as_frame(x: Array, y: Array) -> pd.DataFrame:
    return pd.DataFrame(x).add_prefix("x").assign(target=y.astype(int))


def optimum(aitken: Aitken, data: Path) -> Table:
    """Our test loss over that of scikit-learn's converged model, as a mean of three seeds.

    The peer has standardised numbers and one-hot categories, and a classifier has C = 1. The table
    `margin` is generated.
    """
    yield ["Table", "scikit-learn", *WAYS]

    def row(name: str, key: str, best: float, files: list[Path], *flags: object) -> list[str]:
        def excess(way: list[str]) -> str:
            runs = (sets.scores(aitken, files, *flags, *way, "--seed", seed) for seed in SEEDS[:3])
            return f"{100 * (mean(run[key] for run in runs) / best - 1):+.2f}%"

        score = {"rmse": "RMSE", "log_loss": "log loss"}[key]
        return [f"{name}, {score}", f"{best:.5g}", *map(excess, WAYS.values())]

    for name in ["margin", "sea-ice", "diamonds", "shuttle", "segment"]:
        files = [data / "tables" / f"{name}.{part}.csv.gz" for part in ["train", "test"]]
        files = saved(aitken, generated.margin(5000, 0)) if name == "margin" else files
        (train, test), is_regression = map(pd.read_csv, files), name not in ["shuttle", "segment"]
        best = peer_loss(converged(train, is_regression, "newton-cholesky"), test)
        key, flags = ("rmse", SQUARED) if is_regression else ("log_loss", [])
        yield row(name, key, best, files, *flags)
    best, files = peers.census_logistic(data)[1]["log_loss"], [data / own for own in sets.CENSUS]
    yield row("census", "log_loss", best, files, "--ignore", sets.SURVEY_WEIGHT)


def shapes(aitken: Aitken, _: Path) -> Table:
    """6,000 training rows of each shape. The peer's time leaves out reading."""
    yield ["Columns", "Classes", "The optimum's", "Seconds", "Default", "Seconds", "PSA", "Seconds"]
    for columns, classes in SHAPES:
        frame = as_frame(*generated.correlated(8000, columns, classes, 0))
        frame = frame[frame["target"].isin(frame["target"][:4000])]
        files = saved(aitken, frame)
        train, test = map(pd.read_csv, files)
        start = time.perf_counter()
        model = converged(train, False, "lbfgs")
        seconds, best = time.perf_counter() - start, peer_loss(model, test)
        cells = [f"{columns:,}", str(classes), f"{best:.4f}", f"{seconds:.2f}"]
        for way in [WAYS["Default"], ONE_PASS_OF_PSA]:
            cost = aitken.cost(
                "train", "linear", files[0], "-o", aitken.model, "-q", *way, repeats=1
            )
            loss = json.loads(aitken.run("eval", aitken.model, files[1], "--json"))["log_loss"]
            cells += [f"{100 * (loss / best - 1):+.2f}%", f"{cost.seconds:.2f}"]
        yield cells


def series(aitken: Aitken, _: Path) -> Table:
    ways = [[], ["--shuffle", "off"], ["--drift"]]
    yield ["AUC on a series in time order", "Shuffled", "`--shuffle off`", "`--drift`"]
    runs = []
    for seed in SEEDS:
        files = saved(aitken, as_frame(*generated.series(40_000, seed)))
        runs.append([sets.scores(aitken, files, *way)["auc"] for way in ways])
    yield ["30,000 steps", *(f"{auc:.4f}" for auc in np.mean(runs, axis=0))]


def shards(aitken: Aitken, _: Path) -> Table:
    def scores(classes: int, seed: int) -> list[float]:
        frame, test = generated.stores(50_000, classes, seed), aitken.work / "test.csv"
        frame[30_000:].to_csv(test, index=False)

        def learn(rows: pd.DataFrame, model: Path, *flags: object) -> Path:
            rows.to_csv(aitken.work / "rows.csv", index=False)
            aitken.run("train", "linear", aitken.work / "rows.csv", "-o", model, "-q", *flags)
            return model

        def score() -> float:
            found = json.loads(aitken.run("eval", aitken.model, test, "--json"))
            return float(100 * found["accuracy"] if classes else found["rmse"])

        train = frame[:30_000]
        learn(train, aitken.model)
        found = [score()]
        models = [
            learn(rows, aitken.work / f"{name}.model") for name, rows in train.groupby("store")
        ]
        aitken.run("merge", *models, "-o", aitken.model)
        found.append(score())
        for update in range(50):
            learn(train[update::50], aitken.model, *(["--resume", aitken.model] if update else []))
        return [*found, score()]

    yield ["Four stores", "One run", "A model for each, merged", "Fifty resumes"]
    for classes in [0, 2, 10, 200]:
        means = np.mean([scores(classes, seed) for seed in SEEDS], axis=0)
        name = f"Accuracy, {classes} classes" if classes else "RMSE"
        yield [name, *(f"{own:.2f}" if classes else f"{own:.4f}" for own in means)]


def speed(aitken: Aitken, _: Path) -> Table:
    """Each of scikit-learn's solvers is timed, with the reading, at its default tolerance."""
    file, (x, classes) = aitken.work / "million.csv", generated.correlated(10**6, 20, 2, 0)
    noise = np.random.default_rng(0).normal(size=len(x))
    amounts = StandardScaler().fit_transform(x).sum(axis=1) + noise

    def peer(model: LinearRegression | LogisticRegression) -> Callable[[], float]:
        def seconds() -> float:
            start = time.perf_counter()
            table = pl.read_csv(file)
            values = table.drop("target").to_numpy()
            model.fit(StandardScaler(copy=False).fit_transform(values), table["target"].to_numpy())
            return time.perf_counter() - start

        return seconds

    def ours() -> float:
        return aitken.cost("train", "linear", file, "-o", aitken.model, "-q", repeats=1).seconds

    yield ["A million rows of 20 columns", "Seconds", "Time over ours"]
    solvers = {own: LogisticRegression(solver=own) for own in ["lbfgs", "newton-cholesky"]}
    tasks = [("two classes", classes, solvers), ("regression", amounts, {"": LinearRegression()})]
    for task, y, models in tasks:
        pl.DataFrame(x).with_columns(target=y).write_csv(file, float_precision=4)
        runs = {f"aitken, {task}": ours}
        for solver, model in models.items():
            runs[f"`{type(model).__name__}` {solver}".strip()] = peer(model)
        times = np.array([[run() for run in runs.values()] for _ in range(REPEATS)])
        for name, own in zip(runs, times.T, strict=True):
            ratio = median(own) / median(times[:, 0])
            yield [name, of_peer(f"{median(own):.2f}", ratio < 1), f"{ratio:.1f}×"]
