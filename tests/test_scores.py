"""The scores and the mistakes of `eval`, against scikit-learn and against `predict`."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from benchmarks.command import ROOT


def scored(aitken, data, *flags):
    """The scores and the answers of a model on its own training data."""
    aitken.run("train", "linear", data, "-o", aitken.model, "--quiet", *flags)
    return evaluated(aitken, data)


def evaluated(aitken, data):
    scores = json.loads(aitken.run("eval", aitken.model, data, "--json", "--errors=7"))
    more = ["--probabilities"] if "accuracy" in scores else []
    lines = aitken.run("predict", aitken.model, data, "--json", *more).splitlines()
    return scores, [json.loads(line) for line in lines]


@pytest.mark.parametrize(
    ("rare", "common", "positive"), [("1", "0", "1"), ("0", "1", "1"), ("fraud", "ok", "fraud")]
)
def test_average_precision_with_ties_and_weights(aitken, tmp_path, rare, common, positive):
    random = np.random.default_rng(0)
    level = random.integers(6, size=500)
    labels = np.where(level + 2 * random.normal(size=500) > 5, rare, common)
    frame = pd.DataFrame({"x": level / 7, "w": random.uniform(0.5, 2, size=500), "y": labels})
    frame.to_csv(tmp_path / "data.csv", index=False)
    scores, answers = scored(aitken, tmp_path / "data.csv", "--weight", "w")
    chances = [answer["probabilities"][positive] for answer in answers]
    assert scores["positive_class"] == positive and len(set(chances)) == 6
    # Every row counts once in a score, whatever its weight in training.
    expected = metrics.average_precision_score(labels == positive, chances)
    assert scores["average_precision"] == pytest.approx(expected, abs=1e-12)
    assert scores["auc"] == pytest.approx(metrics.roc_auc_score(labels == positive, chances))

    pairs = enumerate(zip(answers, labels, strict=True))
    wrong = [(own["probabilities"][y], at + 2) for at, (own, y) in pairs if own["label"] != y]
    assert [error["line"] for error in scores["errors"]] == [line for _, line in sorted(wrong)[:7]]


@pytest.mark.parametrize("offset", [0, 1e9])
def test_mae_and_r2_and_the_largest_errors(aitken, tmp_path, offset):
    x, noise = np.random.default_rng(0).normal(size=(2, 5000))
    frame = pd.DataFrame({"x": x, "y": offset + x + noise})
    frame.to_parquet(tmp_path / "data", row_group_size=700)
    scores, answers = scored(aitken, tmp_path / "data")
    predicted = np.array([answer["label"] for answer in answers], dtype=float)
    assert scores["mae"] == pytest.approx(metrics.mean_absolute_error(frame.y, predicted), rel=1e-5)
    assert scores["r2"] == pytest.approx(metrics.r2_score(frame.y, predicted), rel=1e-5)
    worst = np.argsort(-abs(predicted - frame.y.to_numpy()))[:7]
    assert [error["row"] - 1 for error in scores["errors"]] == list(worst)
    assert [error["label"] for error in scores["errors"]] == pytest.approx(list(frame.y[worst]))

    frame.assign(y=offset + 0.1).to_parquet(tmp_path / "constant")
    assert evaluated(aitken, tmp_path / "constant")[0]["r2"] == 0
    frame[:1].to_parquet(tmp_path / "one")
    assert "r2" not in evaluated(aitken, tmp_path / "one")[0]


def test_exact_answers_for_constant_labels_have_an_r2_of_one(aitken, tmp_path):
    (tmp_path / "data.csv").write_text("x,y\n" + "".join(f"{x / 3},2.5\n" for x in range(30)))
    scores, _ = scored(aitken, tmp_path / "data.csv", "--task", "regression")
    assert (scores["r2"], scores["mae"], scores["errors"]) == (1, 0, [])


def test_a_taggers_mistakes_and_sentence_accuracy(aitken):
    train, test = (ROOT / "examples" / f"references.{part}.txt" for part in ["train", "test"])
    aitken.run("train", "crf", train, "-o", aitken.model, "--quiet", "--passes", 1)
    scores = json.loads(aitken.run("eval", aitken.model, test, "--json", "--errors=10000"))
    tagged = aitken.run("predict", aitken.model, test)
    sentences = [[own.split() for own in part.splitlines()] for part in tagged.split("\n\n")]
    right = [all(cells[-2] == cells[-1] for cells in own) for own in sentences if own]
    assert scores["sequence_accuracy"] == pytest.approx(np.mean(right))
    assert len(scores["errors"]) == round(scores["tokens"] * (1 - scores["accuracy"])) > 0
    for error in scores["errors"]:
        cells = sentences[error["sentence"] - 1][error["token"] - 1]
        assert cells == tagged.splitlines()[error["line"] - 1].split()
        assert cells[-2:] == [error["label"], error["predicted"]]
        assert f"[{cells[0]}]" in error["context"]
    first = scores["errors"][0]
    place = f"{test}:{first['line']}: sentence {first['sentence']}, token {first['token']}: true"
    assert aitken.run("eval", aitken.model, test, "--errors").splitlines()[1].startswith(place)
