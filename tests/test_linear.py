"""The linear model against LIBLINEAR, scikit-learn and NumPy, and on the public sets.

On the public sets, each floor and each margin to a peer allows about three standard deviations of
the score that is tested, as measured over nine seeds.
"""

import json
from statistics import mean

import numpy as np
import pytest
from sklearn import metrics
from sklearn.datasets import dump_svmlight_file, make_classification
from sklearn.linear_model import LogisticRegression

from benchmarks import linear_peers as peers
from benchmarks import linear_sets as sets

# The least mean accuracy of three seeds.
FLOORS = {
    "a9a": 84.8,
    "w8a": 98.59,
    "ijcnn1": 92.42,
    "news20-bydate": 84.25,
    "reuters": 96.78,
    "sector": 93.29,
}


def write(aitken, classes, rows=4000):
    x, y = make_classification(rows, 8, n_informative=5, n_classes=classes, random_state=0)
    dump_svmlight_file(x, y, str(aitken.work / "data"))
    return aitken.work / "data", x, y


def probabilities(aitken, path, classes):
    lines = aitken.run("predict", aitken.model, path, "--json", "--probabilities").splitlines()
    rows = [json.loads(line)["probabilities"] for line in lines]
    return np.array([[row[str(label)] for label in range(classes)] for row in rows])


@pytest.mark.parametrize("classes", [2, 5])
def test_scores_equal_scikit_learns(aitken, classes):
    path, _, y = write(aitken, classes)
    ours = sets.scores(aitken, [path, path])
    chances = probabilities(aitken, path, classes)
    chances /= chances.sum(axis=1, keepdims=True)
    predicted = chances.argmax(axis=1)
    assert ours["accuracy"] == pytest.approx(metrics.accuracy_score(y, predicted))
    assert ours["f1"] == pytest.approx(metrics.f1_score(y, predicted, average="macro"))
    assert ours["log_loss"] == pytest.approx(metrics.log_loss(y, chances), rel=1e-5)
    recalls = [ours["labels"][str(label)]["recall"] for label in range(classes)]
    assert recalls == pytest.approx(list(metrics.recall_score(y, predicted, average=None)))
    assert ours["confusion"]["0"]["1"] == metrics.confusion_matrix(y, predicted)[0, 1]
    auc = metrics.roc_auc_score(y, chances[:, 1]) if classes == 2 else None
    assert ours.get("auc") == pytest.approx(auc, abs=1e-5)


@pytest.mark.parametrize("classes", [2, 5])
def test_one_pass_nears_converged_logistic_regression(aitken, classes):
    path, x, y = write(aitken, classes, rows=50_000)
    best = metrics.log_loss(y, LogisticRegression().fit(x, y).predict_proba(x))
    assert sets.scores(aitken, [path, path], "--loss", "logistic")["log_loss"] < 1.01 * best


@pytest.mark.parametrize(("dtype", "order"), [("<f4", "C"), (">f8", "F"), ("i2", "C")])
def test_arrays_as_numpy_saves_them_equal_the_same_table(aitken, dtype, order):
    _, x, y = write(aitken, 3)
    x, work = (100 * x).round(), aitken.work
    np.savetxt(work / "table", np.column_stack([x, y]), "%d", ",")
    np.save(work / "x.npy", x.astype(dtype, order=order))
    np.save(work / "y.npy", y)
    aitken.run("train", "linear", work / "table", "-o", aitken.model, "-q")
    expected = probabilities(aitken, work / "table", 3)
    aitken.run("train", "linear", work / "x.npy", "--labels", work / "y.npy", "-o", aitken.model)
    assert probabilities(aitken, work / "x.npy", 3) == pytest.approx(expected, abs=1e-3)


def test_the_six_sets_with_the_defaults(aitken, tasks):
    ours, theirs = {}, {}
    for name in sets.SETS:
        files = sets.paths(tasks.data, name)
        ours[name] = mean(sets.accuracy(aitken, files, "--seed", seed) for seed in range(3))
        theirs[name] = peers.liblinear_accuracy(files, "-B 1")
    assert all(ours[name] >= FLOORS[name] for name in ours), ours
    assert all(ours[name] > theirs[name] - 1 for name in ours), (ours, theirs)
    assert mean(ours.values()) > mean(theirs.values()) + 0.65


def test_the_census_from_its_raw_table(aitken, tasks):
    ours = sets.census_scores(aitken, tasks.data)
    _, theirs = peers.census_logistic(tasks.data)
    assert ours["log_loss"] < 1.005 * theirs["log_loss"]
    assert ours["auc"] > theirs["auc"] - 0.0002


def test_a_file_sorted_by_label(aitken, tasks):
    skin = tasks.data / "linear/skin/Skin_NonSkin.txt.gz"
    table = np.loadtxt(skin)
    np.savetxt(aitken.work / "sorted", table, "%d", "\t")
    np.savetxt(aitken.work / "mixed", np.random.default_rng(0).permutation(table), "%d", "\t")

    def score(path):
        return mean(sets.accuracy(aitken, [path, skin], "--seed", seed) for seed in range(5))

    x, y = table[:, :-1], table[:, -1]
    mixed = score(aitken.work / "mixed")
    assert mixed == pytest.approx(100 * LogisticRegression().fit(x, y).score(x, y), abs=0.05)
    assert score(aitken.work / "sorted") == pytest.approx(mixed, abs=0.2)
    assert score(skin) == pytest.approx(mixed, abs=0.2)
