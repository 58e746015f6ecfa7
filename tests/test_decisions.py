"""Cut-offs in Python, explanations, and the coefficients of `inspect`, on synthetic data."""

import io
import json
import pickle
import subprocess
from collections import Counter
from datetime import datetime, time
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.base import clone

import aitken as package
from aitken import dask as on_dask

ROWS = 300
OPTIMIZERS = ["newton", "psa"]
TASKS = ["amount", "two", "three"]
WORDS = [f"word{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]


def table(task, *, text=False):
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "size": np.round(random.normal(5000, 300, ROWS), 2),
            "a=b": random.choice(["red", "green", "x:y"], ROWS, p=[0.6, 0.3, 0.1]),
            "when": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(random.integers(900, size=ROWS), "D"),
        }
    )
    signal = (X["size"] - 5000) / 300 + 2 * (X["a=b"] == "red") + random.normal(size=ROWS)
    X.loc[::7, "size"] = np.nan
    if text:
        X["note"] = [" ".join(random.choice(WORDS, random.integers(4, 9))) for _ in range(ROWS)]
        signal += 3 * X["note"].str.contains("worda")
    classes = {"two": ["no", "yes"], "three": ["low", "mid", "high"]}.get(task)
    y = 100 + signal if classes is None else pd.qcut(signal, len(classes), classes).astype(str)
    return X, y


def fitted(task, optimizer, text):
    X, y = table(task, text=text)
    kind = package.LinearRegressor if task == "amount" else package.LinearClassifier
    return kind(optimizer=optimizer, text="note" if text else None).fit(X, y), X


def scores_of(model, X, label):
    """What an explanation's score should be, from the model's own answers."""
    if label is None:
        return model.predict(X)
    logs = model.predict_log_proba(X)
    own = logs[:, list(model.classes_).index(label)] - logs.mean(axis=1)
    return 2 * own if len(model.classes_) == 2 else own


def check_sums(explanations, expected):
    for own, score in zip(explanations, expected, strict=True):
        assert own["base"] + sum(part["share"] for part in own["shares"]) == pytest.approx(
            own["score"]
        )
        assert own["score"] == pytest.approx(score, abs=1e-3)


@pytest.mark.parametrize("text", [False, True])
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("task", TASKS)
def test_shares_add_up_and_are_zero_on_average(task, optimizer, text):
    model, X = fitted(task, optimizer, text)
    label = {"two": "no", "three": "mid"}.get(task)
    explanations = model.explain(X) if label is None else model.explain(X, label)
    scores = scores_of(model, X, label)
    check_sums(explanations, scores)
    shares = pd.DataFrame([part for own in explanations for part in own["shares"]])
    means = shares.groupby("column")["share"].sum() / ROWS
    assert set(means.index) == set(X.columns)
    # The average of a document is an estimate, since its words and its length are not independent.
    assert means.abs().max() < (0.15 if text else 0.01) * scores.std()
    for own, (_, row) in zip(explanations, X.iterrows(), strict=True):
        values = {part["column"]: part["value"] for part in own["shares"]}
        assert values["size"] == (None if np.isnan(row["size"]) else row["size"])
        assert (values["a=b"], values["when"]) == (row["a=b"], str(row["when"].date()))
        if text:
            words = {part["value"] for part in own["shares"] if part["column"] == "note"}
            assert words - {None} <= set(row["note"].split())


def test_matrices_and_imported_models_are_explained(tmp_path):
    X = sparse.random(ROWS, 200, density=0.03, format="csr", random_state=0)
    y = (X[:, :50].sum(axis=1).A1 > 0.5).astype(int)
    for data in [X, X[:, :5].toarray()]:
        model = package.LinearClassifier().fit(data, y)
        check_sums(model.explain(data, 1), scores_of(model, data, 1))
        assert [own["label"] for own in model.explain(data)] == model.predict(data).tolist()
    header = "solver_type L2R_LR\nnr_class 2\nlabel 1 0\nnr_feature 2\nbias 1\nw\n"
    (tmp_path / "model").write_text(header + "2\n-3\n0.5\n")
    with pytest.warns(UserWarning, match="one of zeros"):
        [own] = package.load(tmp_path / "model").explain(np.array([[1.0, 2.0]]), 1)
    assert own["base"] == 0.5
    assert [(part["column"], part["share"]) for part in own["shares"]] == [("2", -6), ("1", 2)]


def term_value(term, cell, counts_words):
    match term["term"]:
        case "number":
            return term["if_missing"] if pd.isna(cell) else cell
        case "time":
            return cell.timestamp() / 86400
        case "missing":
            return pd.isna(cell)
        case "category":
            return cell == term["value"]
        case "calendar":
            return term["value"].lower() in [
                f"month={cell:%b}".lower(),
                f"weekday={cell:%a}".lower(),
            ]
        case "word":
            count = Counter(cell.split())[term["value"]]
            return count if counts_words else min(count, 1)


@pytest.mark.parametrize("text", [False, True])
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("task", TASKS)
def test_a_prediction_follows_from_the_coefficients(task, optimizer, text):
    model, X = fitted(task, optimizer, text)
    equation, X = model.inspect(), X[:15]
    terms, length = equation["coefficients"], equation.get("row_length")
    assert equation["omitted"] == 0
    values = np.array(
        [
            [term_value(own, row[own["column"]], optimizer == "psa") for own in terms]
            for _, row in X.iterrows()
        ],
        float,
    )
    outputs = np.array(equation["intercept"])
    if length:
        scales = np.array([own.get("scale", 0) for own in terms])
        norms = np.hypot(np.linalg.norm(values * scales, axis=1), length["intercept_scale"])[
            :, None
        ]
        values = np.where(scales > 0, values / norms, values)
        outputs = outputs + np.array(length["intercept"]) / norms
    outputs = outputs + values @ np.array([own["weights"] for own in terms])
    if equation["link"] == "identity":
        assert outputs[:, 0] == pytest.approx(model.predict(X), abs=1e-4)
    else:
        by_hand = expit(outputs) if equation["link"] == "logistic" else softmax(outputs, axis=1)
        places = [list(model.classes_).index(label) for label in equation["outputs"]]
        assert by_hand == pytest.approx(model.predict_proba(X)[:, places], abs=1e-4)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_the_estimator_honours_its_cut_off(method, optimizer):
    X, y = table("two")
    X, y = X[["size", "a=b"]], y == "yes"
    model = package.LinearClassifier(
        threshold="recall=0.97", positive_class=False, optimizer=optimizer
    )
    model = getattr(clone(model), method)(X, y)
    # These answers come from the model in training, if there is one.
    predicted = model.predict(X)
    assert [model.predict_one(row) for row in X[:40].to_dict("records")] == predicted[:40].tolist()
    assert model.positive_class_ is False and model.threshold_ < 0.4
    assert (predicted == (model.predict_proba(X)[:, 0] < model.threshold_)).all()
    assert model.score(X, y) == (predicted == y).mean() == model.evaluate(X, y)["accuracy"]
    assert (pickle.loads(pickle.dumps(model)).predict(X) == predicted).all()


def test_parquet_keeps_columns_and_the_command_explains_as_python_does(binary, tmp_path):
    model, X = fitted("two", "newton", False)
    model.save(tmp_path / "model")
    kept = pd.DataFrame({"id": 2**62 + np.arange(ROWS), "zip": [f"{at:05}" for at in range(ROWS)]})
    pd.concat([X, kept], axis=1).to_parquet(tmp_path / "new", row_group_size=100)

    def predict(*options):
        command = [binary, "predict", "model", "new", *options]
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    printed = pd.read_csv(io.StringIO(predict("--keep", "zip,4,a=b")), dtype={"zip": str})
    expected = kept[["zip", "id"]].assign(**{"a=b": X["a=b"]}, prediction=model.predict(X))
    assert printed.to_dict("list") == expected.to_dict("list")
    lines = predict("--explain", "--json").splitlines()
    assert [json.loads(line)["explanation"] for line in lines] == model.explain(X)
    assert model.explain(tmp_path / "new") == model.explain(X)


def test_parquet_cells_are_kept_with_all_their_digits(binary, tmp_path):
    model, X = fitted("two", "newton", False)
    model.save(tmp_path / "model")
    instant = 1_700_000_000_123_456_789
    kept = {
        "12345678901234567890.120": pa.array([Decimal("12345678901234567890.120")]),
        "0.10": pa.array([Decimal("0.10")]),
        "18446744073709551615": pa.array([2**64 - 1], pa.uint64()),
        "0.10000000149011612": pa.array([float(np.float32(0.1))]),
        "0.1": pa.array([0.1], pa.float32()),
        "2023-11-15 03:43:20.123456789+05:30": pa.array([instant], pa.timestamp("ns", "+05:30")),
        "2023-11-14 22:13:20.123456789+00:00": pa.array([instant], pa.timestamp("ns", "UTC")),
        "1969-12-31 23:59:59.000001": pa.array([datetime(1969, 12, 31, 23, 59, 59, 1)]),
        "08:30:00.25": pa.array([time(8, 30, 0, 250_000)]),
        "ff00fe": pa.array([b"\xff\x00\xfe"]),
        "": pa.array([None], pa.decimal128(9, 2)),
    }
    rows = pa.Table.from_pandas(X[1:2], preserve_index=False)
    for at, column in enumerate(kept.values()):
        rows = rows.append_column(f"kept{at}", column)
    pq.write_table(rows, tmp_path / "new")
    command = [binary, "predict", "model", "new", "--keep", f"4-{3 + len(kept)}"]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert printed.splitlines()[1].split(",")[:-1] == list(kept)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_counts_and_crosses_are_explained_and_follow_from_the_coefficients(optimizer):
    random = np.random.default_rng(0)
    trades = ["Arts & crafts", "Law"]
    X = pd.DataFrame(
        {
            "trade": random.choice(trades, ROWS),
            "shop": random.choice(["north", "south"], ROWS),
            "size": random.normal(size=ROWS).round(3),
        }
    )
    y = random.poisson(np.exp(2 + ((X["trade"] == "Law") ^ (X["shop"] == "north")) + X["size"] / 3))
    model = package.LinearRegressor(loss="poisson", cross="trade:shop", optimizer=optimizer)
    predicted, equation = model.fit(X, y).predict(X), model.inspect()
    crossed = "trade=" + X["trade"] + " & shop=" + X["shop"]

    def values(term):
        if term["term"] == "cross":
            assert term["column"] == "trade × shop"
            return crossed == term["value"]
        return X[term["column"]].map(lambda cell: term_value(term, cell, False))

    terms = sum(own["weights"][0] * values(own) for own in equation["coefficients"])
    assert equation["link"] == "log"
    assert np.exp(equation["intercept"][0] + terms.to_numpy()) == pytest.approx(predicted, rel=1e-4)

    explanations = model.explain(X)
    check_sums(explanations, np.log(predicted))
    assert [own["prediction"] for own in explanations] == pytest.approx(predicted, rel=1e-4)
    for own, trade, combination in zip(explanations, X["trade"], crossed, strict=True):
        shares = {part["column"]: part for part in own["shares"]}
        assert shares["trade"]["value"] == trade and abs(shares["trade"]["share"]) < 0.2
        assert shares["trade × shop"]["value"] == combination
        assert abs(shares["trade × shop"]["share"]) > 0.3


def test_partial_fit_warns_once_of_a_cut_off_that_has_no_class():
    X, y = table("three")
    model = package.LinearClassifier(threshold="f1")
    with pytest.warns(UserWarning, match="no cut-off.*3 classes") as caught:
        model.partial_fit(X, y).partial_fit(X, y)
    assert len(caught) == 1 and model.threshold_ is None


def test_dask_chooses_the_cut_off_from_all_partitions():
    x, noise = np.random.default_rng(0).normal(size=(2, 8000))
    rows = pd.DataFrame({"x": x, "label": np.where(x + noise > 1, "yes", "no")})
    train, test = dd.from_pandas(rows[:4000], npartitions=4), rows[4000:]
    model = package.LinearClassifier(threshold="recall=0.9")
    model = on_dask.fit(model, train, rounds=2, workers=2)
    found = model.predict(test.loc[test["label"] == "yes", ["x"]]) == "yes"
    assert found.mean() == pytest.approx(0.9, abs=0.04)
