"""TextClassifier, and sets of labels from Python."""

import pickle
import random

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.metrics import accuracy_score, f1_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer

import aitken

TOPICS = {"food": ["bread", "cheese"], "money": ["refund", "invoice"], "sport": ["goal", "league"]}


def messages(count, seed=0, most=1):
    """Synthetic texts, each with a list of up to `most` topics."""
    draw = random.Random(seed)
    sets = [sorted(draw.sample([*TOPICS], draw.randint(1, most))) for _ in range(count)]
    words = [[draw.choice(TOPICS[own]) for own in topics] for topics in sets]
    fillers = ["the", "very", "about", "today", "with", "some", "my"]
    return [" ".join(draw.sample(fillers, 5) + own) for own in words], sets


@pytest.fixture
def data():
    texts, sets = messages(90)
    return texts, [topics[0] for topics in sets]


def test_strings_in_any_container_give_one_model_and_are_never_paths(data, tmp_path):
    X, y = data
    model = aitken.TextClassifier().fit(X, y)
    expected = model.predict_proba(X)
    assert model.score(X, y) == 1 and np.allclose(expected.sum(axis=1), 1)
    for other in [np.array(X), pd.Series(X), pd.DataFrame({"text": X}), iter(X), tuple(X)]:
        assert (clone(model).fit(other, y).predict_proba(X) == expected).all()
    path = tmp_path / "invoice"
    path.write_text("".join(f"__label__{b} {a}\n" for a, b in zip(X, y, strict=True)))
    assert model.predict([str(path), None, "BREAD"])[[0, 2]].tolist() == ["money", "food"]
    assert (clone(model).fit(path).predict_proba(X) == expected).all()
    with pytest.raises(TypeError, match="one string"):
        model.predict("bread")
    with pytest.raises(TypeError, match=r"X\[1\] is a int"):
        model.predict(["bread", 7])
    assert model.explain(["my refund"])[0]["shares"][0]["value"] == "refund"


def test_partial_fit_pickles_and_files_go_on_alike(data, tmp_path):
    X, y = data
    whole = aitken.TextClassifier().partial_fit(X * 50, y * 50)
    copy = pickle.loads(pickle.dumps(whole))
    for model in [whole, copy]:
        model.partial_fit(["a new kind of text"] * 5, ["other"] * 5)
    live = whole.predict_proba(X)
    whole.save(tmp_path / "model")
    loaded = aitken.load(tmp_path / "model")
    assert isinstance(loaded, aitken.TextClassifier)
    assert (copy.predict_proba(X) == live).all() and (loaded.predict_proba(X) == live).all()
    assert loaded.predict(["new kind"]).tolist() == ["other"]


def test_it_serves_in_pipelines_and_searches(data):
    X, y = data
    frame = pd.DataFrame({"id": range(len(X)), "body": X})
    columns = ColumnTransformer([("body", "passthrough", ["body"])])
    grid = {"textclassifier__char_ngrams": ["off", (3, 4)], "textclassifier__ngrams": [1, 2]}
    search = GridSearchCV(make_pipeline(columns, aitken.TextClassifier()), grid, cv=2)
    assert search.fit(frame, y).best_score_ > 0.95


def test_lists_and_indicator_matrices_give_sets(tmp_path):
    (X, y), (new, truth) = messages(200, most=2), messages(40, seed=1, most=2)
    listed = aitken.TextClassifier().fit(X, y)
    assert [sorted(own) for own in listed.predict(new)] == truth
    assert listed.score(new, truth) == listed.evaluate(new, truth)["micro_f1"] == 1
    listed.save(tmp_path / "model")
    assert aitken.load(tmp_path / "model").predict(new) == listed.predict(new)

    binarizer = MultiLabelBinarizer().fit(y)
    matrix, wrong = binarizer.transform(y), binarizer.transform(truth[::-1])
    for labels in [matrix, scipy.sparse.csr_matrix(matrix), pd.DataFrame(matrix)]:
        model = aitken.TextClassifier().fit(X, labels)
        assert (model.predict_proba(new) == listed.predict_proba(new)).all()
    found, scores = model.predict(new), model.evaluate(new, wrong)
    assert scores["micro_f1"] == pytest.approx(f1_score(wrong, found, average="micro"))
    assert scores["f1"] == pytest.approx(f1_score(wrong, found, average="macro"))
    assert scores["accuracy"] == model.score(new, wrong) == accuracy_score(wrong, found)


@pytest.mark.parametrize("kind", [str, int])
def test_a_list_column_is_read_alike_from_a_frame_parquet_and_json(kind, tmp_path):
    X, y = messages(120, most=2)
    y = [[kind([*TOPICS].index(own)) for own in topics] for topics in y]
    frame = pd.DataFrame({"text": X, "labels": [[], *y[1:]]})
    frame.to_parquet(tmp_path / "rows.parquet")
    frame.to_json(tmp_path / "rows.jsonl", orient="records", lines=True)
    model = aitken.LinearClassifier().fit(frame[["text"]], frame["labels"])
    expected = model.predict_proba(frame[["text"]])
    for path in [tmp_path / "rows.parquet", tmp_path / "rows.jsonl"]:
        assert (aitken.LinearClassifier().fit(path).predict_proba(path) == expected).all()
        assert model.evaluate(path)["micro_f1"] > 0.95


def test_indicators_in_any_container_keep_their_columns_in_a_file(tmp_path):
    X, y = messages(60, most=2)
    matrix = np.pad(MultiLabelBinarizer().fit_transform(y), [(0, 0), (1, 1)])
    expected = aitken.TextClassifier().fit(X, matrix).predict_proba(X)
    nullable = pd.DataFrame(matrix.astype(bool)).convert_dtypes()
    for labels in [[*map(tuple, matrix.tolist())], pd.Series([*matrix]), nullable]:
        model = aitken.TextClassifier().fit(X, labels)
        assert (model.predict_proba(X) == expected).all()
    model.save(tmp_path / "model")
    loaded = aitken.load(tmp_path / "model")
    assert (loaded.predict_proba(X) == expected).all() and (loaded.predict(X) == matrix).all()
    assert loaded.partial_fit(X, matrix).score(X, matrix) == 1


def test_parquet_lists_of_floats_are_indicators_or_amounts(tmp_path):
    path, x = tmp_path / "rows.parquet", np.arange(60) % 3
    pd.DataFrame({"x": x.astype(str), "labels": np.eye(3)[x].tolist()}).to_parquet(path)
    model = aitken.LinearClassifier(categories="x").fit(path)
    assert (model.predict(path) == np.eye(3)[x]).all()
    pd.DataFrame({"x": x, "target": (x[:, None] / 2).tolist()}).to_parquet(path)
    assert np.allclose(aitken.LinearRegressor().fit(path).predict(path), x / 2, atol=0.01)


def test_a_lone_surrogate_is_named(data):
    with pytest.raises(ValueError, match=r"X\[1\] has the lone surrogate"):
        aitken.TextClassifier().fit(*data).predict(["é", "a\ud800b"])
