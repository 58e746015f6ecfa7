"""The Python estimators against their peers, on the same objects in one process."""

import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import mean, median
from typing import Any

import numpy as np
import river.compose
import river.linear_model
import river.preprocessing
import sklearn_crfsuite
from seqeval.metrics import f1_score
from sklearn.datasets import load_svmlight_files
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import SGDClassifier
from sklearn.svm import LinearSVC

from aitken import CRF, LinearClassifier
from benchmarks import linear_sets
from benchmarks.command import SEEDS, Aitken, Table, against, of_peer, spread
from benchmarks.corpora import TEMPLATE, parse, read_text
from benchmarks.crfsuite import attributes

Scorer = Callable[[Any], float]


def measure(models: list[Any], X: Any, y: Any, score: Scorer) -> tuple[float, list[float]]:
    """The median seconds of `fit`, and each model's score."""
    seconds = []
    for model in models:
        start = time.perf_counter()
        model.fit(X, y)
        seconds.append(time.perf_counter() - start)
    return median(seconds), [100 * score(model) for model in models]


def compare(peers: dict[str, Any], ours: type, X: Any, y: Any, score: Scorer) -> Table:
    """The first peer sets the speed of 1. Each has one thread."""
    runs = {name: [peer] for name, peer in peers.items()}
    for threads, name in [(1, "1 thread"), (2, "2 threads")]:
        runs[f"`aitken.{ours.__name__}()`, {name}"] = [ours(seed=s, threads=threads) for s in SEEDS]
    first = None
    for name, models in runs.items():
        seconds, scores = measure(models, X, y, score)
        first = first or seconds
        shown = spread(scores) if len(scores) > 1 else f"{scores[0]:.2f}"
        yield [name, f"{seconds:.3f}", f"{first / seconds:.1f}×", shown]


def feature_dicts(
    data: Path, part: str, most: int | None = None
) -> tuple[list[list[dict[str, str]]], list[list[str]]]:
    """The usual 19 chunking features of each token, such as {"U02": "the", ...}, and the labels."""
    sentences = parse(read_text(data / f"conll2000/{part}.txt.gz"))[:most]
    tokens = (attributes(sentence, data / TEMPLATE) for sentence in sentences)
    X = [[dict(name.partition(":")[::2] for name in token) for token in each] for each in tokens]
    return X, [[row[-1] for row in sentence] for sentence in sentences]


def crf(_: Aitken, data: Path) -> Table:
    (X, y), (test, truth) = feature_dicts(data, "train"), feature_dicts(data, "test")

    def f1(model: Any) -> float:
        return float(f1_score(truth, [list(labels) for labels in model.predict(test)]))

    yield ["Chunking, `fit` on feature dicts", "Seconds", "Speed", "F1"]
    yield from compare({"`sklearn_crfsuite.CRF()`": sklearn_crfsuite.CRF()}, CRF, X, y, f1)


def linear(_: Aitken, data: Path) -> Table:
    """Each estimator has one thread. The time of `TfidfTransformer` is not counted."""
    X, y, test, truth = load_svmlight_files(linear_sets.paths(data, "news20-bydate"))
    for matrix in (X, test):
        # LinearSVC takes only 32-bit indices.
        matrix.indices, matrix.indptr = (
            a.astype(np.int32) for a in (matrix.indices, matrix.indptr)
        )
    tfidf = TfidfTransformer().fit(X)
    forms = {"counts": (X, test), "tf-idf": (tfidf.transform(X), tfidf.transform(test))}
    warnings.filterwarnings("ignore", "Liblinear failed to converge")
    rows: dict[str, list[str]] = {"aitken": [], "`LinearSVC`": [], "`SGDClassifier`": []}
    for X, test in forms.values():
        accuracy = partial(lambda model, test: float(model.score(test, truth)), test=test)
        seconds, scores = measure(
            [LinearClassifier(seed=s, threads=1) for s in SEEDS], X, y, accuracy
        )
        rows["aitken"] += [spread(scores), f"{seconds:.2f}"]
        for peer in [LinearSVC(random_state=0), SGDClassifier(random_state=0)]:
            taken, (score,) = measure([peer], X, y, accuracy)
            rows[f"`{type(peer).__name__}`"] += against(score, taken, (mean(scores), seconds))
    yield ["`fit` on news20", "Accuracy on counts", "Seconds", "On tf-idf", "Seconds"]
    yield from ([name, *cells] for name, cells in rows.items())


def dict_stream(rows: int, values: int) -> list[tuple[dict[str, Any], bool]]:
    """Synthetic rows of one number and five categories, with labels from a logistic model."""
    random = np.random.default_rng(0)
    amounts, codes = random.normal(size=rows), random.integers(0, values, (rows, 5))
    scores = 2 * amounts + random.normal(size=(values, 5))[codes, range(5)].sum(axis=1)
    labels = scores + random.logistic(size=rows) > 0
    return [
        ({"amount": amount, **{f"c{at}": f"v{code}" for at, code in enumerate(own)}}, label)
        for amount, own, label in zip(
            amounts.tolist(), codes.tolist(), labels.tolist(), strict=True
        )
    ]


def predict_then_learn(model: Any, rows: list[tuple[dict[str, Any], bool]]) -> tuple[float, float]:
    """The microseconds that a row takes, and the percentage of right answers."""
    right, start = 0, time.perf_counter()
    for x, y in rows:
        right += model.predict_one(x) == y
        model.learn_one(x, y)
    return 1e6 * (time.perf_counter() - start) / len(rows), 100 * right / len(rows)


def dicts(_: Aitken, __: Path) -> Table:
    """River's model has no categories. It gets a key for each, made beforehand or by an encoder."""
    rows = dict_stream(200_000, 100_000)
    one_hot = [
        (dict((k, v) if k == "amount" else (f"{k}={v}", 1.0) for k, v in x.items()), y)
        for x, y in rows
    ]
    yield ["Predict, then learn", "µs a row", "Accuracy"]
    logistic = river.linear_model.LogisticRegression
    codes: Any = river.compose.Discard("amount") | river.preprocessing.OneHotEncoder(
        drop_zeros=True
    )
    models: list[tuple[str, Any, Any]] = [
        ("River, on one-hot rows", logistic(), one_hot),
        ("River, with its encoder", (river.compose.Select("amount") + codes) | logistic(), rows),
        ("aitken", LinearClassifier(), rows),
    ]
    tenth = len(rows) // 10
    # The models take turns, so that a change in the machine's speed meets them all.
    turns = [
        [predict_then_learn(model, stream[at : at + tenth]) for _, model, stream in models]
        for at in range(0, len(rows), tenth)
    ]
    means = np.mean(turns, axis=0)
    our_time, our_accuracy = means[-1]
    for (name, *_rest), (taken, right) in zip(models, means, strict=True):
        cells = (
            of_peer(f"{taken:.1f}", taken < our_time),
            of_peer(f"{right:.1f}", right > our_accuracy),
        )
        yield [name, *cells]
