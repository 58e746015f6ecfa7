"""Frames of pandas, polars and pyarrow against files of the same table, and calls with them."""

import contextlib
import datetime as dt
import os
import signal
import sys
import threading
import time
import unicodedata
import warnings
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import aitken
import aitken.dask
from aitken import LinearClassifier, LinearRegressor

ROWS = 300


def roles(model):
    return {own["name"]: own["role"] for own in model.inspect()["columns"]}


def assert_same(model, X, expected, data):
    assert roles(model) == roles(expected)
    np.testing.assert_array_equal(model.predict_proba(X), expected.predict_proba(data))


@pytest.fixture
def frame():
    """A frame whose labels follow its column `x`."""
    draw = np.random.default_rng(0)
    x = draw.normal(50, 10, ROWS).round(2)
    labels = pd.Series(np.where(x + draw.normal(0, 1, ROWS) > 50, "yes", "no"), name="label")
    return pd.DataFrame({"x": x, "city": draw.choice(["Oslo", "Rio"], ROWS)}), labels


def pandas_columns():
    draw = np.random.default_rng(1)
    gaps, cents = draw.random(ROWS) < 0.1, draw.integers(10_000, size=ROWS)
    amounts, counts = pd.Series(cents / 100), pd.Series(draw.poisson(3, ROWS))
    words, flags = pd.Series(draw.choice(["a", "é", "c"], ROWS)), pd.Series(cents % 2 == 0)
    times = pd.Series(pd.to_datetime(1.7e9 + 997 * cents, unit="s"))
    columns = {
        "Int64": counts.astype("Int64"),
        "Float64": amounts.astype("Float64"),
        "boolean": flags.astype("boolean"),
        "object bools": flags.astype(object),
        "string": words.astype("string"),
        "category": words.astype("category"),
        "arrow string": words.astype(pd.ArrowDtype(pa.string())),
        "arrow decimal": amounts.astype(pd.ArrowDtype(pa.decimal128(9, 2))),
        "arrow time": times.astype(pd.ArrowDtype(pa.timestamp("s"))),
        "Decimal": pd.Series([Decimal(int(own)) / 100 for own in cents]),
        "numeric strings": amounts.astype(str),
        "one mark": amounts.astype(object).mask(amounts.index == 5, "?"),
        "datetime": times,
        "zone": times.dt.tz_localize("UTC").dt.tz_convert("America/Lima"),
        "dates": times.dt.date,
        "period": times.dt.to_period("D"),
    }
    columns = {name: column.mask(gaps) for name, column in columns.items()}
    return {**columns, "bool": flags, "long": 2**60 + counts}


def test_each_pandas_type_gives_the_model_of_its_csv(frame, tmp_path):
    (X, y), path = frame, tmp_path / "table.csv"
    for name, column in pandas_columns().items():
        table, options = (
            X.assign(**{name: column}),
            {"categories": name if name == "long" else None},
        )
        table.assign(label=y).to_csv(path, index=False)
        assert_same(
            LinearClassifier(**options).fit(table, y),
            table,
            LinearClassifier(**options).fit(path),
            path,
        )


def test_booleans_with_a_gap_in_training_and_none_later():
    flags = np.arange(200) % 3 == 0
    gappy = pd.DataFrame({"flag": pd.Series(flags, dtype=object).mask(np.arange(200) == 7)})
    model = LinearClassifier().fit(gappy, flags)
    assert model.score(pd.DataFrame({"flag": flags}), flags) == 1


def test_arrow_tables_give_the_model_of_their_parquet_file(frame, tmp_path):
    (X, y), path = frame, tmp_path / "table.parquet"
    table = pl.from_pandas(X).with_columns(
        kind=pl.col("city").cast(pl.Categorical),
        price=pl.col("x").cast(pl.Decimal(9, 2)) * 3,
        time=pl.lit(dt.datetime(2024, 1, 1)) + pl.duration(hours=pl.col("x").rank().cast(pl.Int64)),
        flag=pl.when(pl.col("x") > 40).then(pl.col("x") > 60),
        vector=pl.concat_list(pl.col("x").sin(), pl.col("x").cos()).list.to_array(2),
        nested=pl.struct(code=pl.col("x").cast(pl.Int8) % 3, tags=pl.concat_list("city", "city")),
        nothing=None,
    )
    table.with_columns(label=pl.Series(y)).write_parquet(path)
    expected, arrow = LinearClassifier().fit(path), table.to_arrow()
    assert {"vector.1", "nested.tags"} < set(roles(expected)) and roles(expected)["time"] == "time"
    chunks = pa.concat_tables([arrow.slice(0, 7), arrow.slice(7, 0), arrow.slice(7)])
    with_objects = table.with_columns(city=pl.Series(X["city"].tolist(), dtype=pl.Object))
    for own in [
        table,
        arrow,
        chunks,
        arrow.combine_chunks().to_batches()[0],
        with_objects,
        pd.read_parquet(path).drop(columns="label"),
    ]:
        assert_same(LinearClassifier().fit(own, pa.array(y)), own, expected, path)
    np.testing.assert_array_equal(expected.predict(arrow.slice(9)), expected.predict(path)[9:])


def test_an_arrow_table_takes_no_python_object_for_each_cell():
    words = pl.DataFrame({"n": np.arange(50_000)}).select(text="w" + pl.col("n").cast(pl.String))
    before = sys.getallocatedblocks()
    table = aitken._frames.of_frame(words, "", {})
    assert table.names == ["text"] and sys.getallocatedblocks() - before < 1000


def test_shorter_lists_and_unreadable_types_in_a_frame():
    lists = pa.table({"v": [[1.0, 2.0], [-1.0]] * 20})
    model = LinearClassifier().fit(lists, ["a", "b"] * 20)
    assert model.predict(pa.table({"v": [[-1.0]]})).tolist() == ["b"]
    maps = lists.append_column("m", pa.array([[("k", 1)]] * 40, pa.map_(pa.string(), pa.int8())))
    with pytest.raises(TypeError, match="the column 'm' has the type Map"):
        LinearClassifier().fit(maps, ["a", "b"] * 20)
    assert roles(LinearClassifier(ignore="m").fit(maps, ["a", "b"] * 20))["m"] == "ignored"


def test_a_categorical_column_of_numbers_is_categories(frame):
    X, y = frame
    X = X.assign(code=pd.Categorical(np.arange(ROWS) % 40))
    for own in [X, pa.Table.from_pandas(X)]:
        assert roles(LinearClassifier().fit(own, y))["code"] == "category"


@pytest.mark.parametrize("name", [" >50K", "a, b", '"x"', "k=v", unicodedata.normalize("NFD", "é")])
def test_a_class_weight_applies_whatever_the_class_is_called(frame, name):
    X, y = frame
    expected = LinearClassifier(class_weight={"yes": 9}).fit(X, y).predict(X) == "yes"
    assert (expected != (LinearClassifier().fit(X, y).predict(X) == "yes")).any()
    model = LinearClassifier(class_weight={name: 9, "no": 1}).fit(X, y.replace("yes", name))
    np.testing.assert_array_equal(model.predict(X) == name, expected)


def test_the_commands_class_weight_may_be_in_another_unicode_form(frame, aitken):
    (X, y), path = frame, aitken.work / "table.csv"
    X.assign(label=y.replace("yes", "sí")).to_csv(path, index=False)
    answers = []
    for weights in ["sí=9", unicodedata.normalize("NFD", "sí=9"), "no=1"]:
        aitken.run("train", "linear", path, "-o", aitken.model, "--class-weight", weights)
        answers.append(aitken.run("predict", aitken.model, path))
    assert answers[0] == answers[1] != answers[2]


@pytest.mark.parametrize("empty", [np.nan, None])
def test_partial_fit_learns_a_category_column_that_starts_empty(empty):
    draw, model = np.random.default_rng(0), LinearClassifier()
    for chunk in range(4):
        colour = draw.choice(["red", "blue"], ROWS)
        X = pd.DataFrame({"x": draw.random(ROWS), "colour": colour if chunk else empty})
        model.partial_fit(X, colour == "red")
    assert model.score(X, colour == "red") == 1


def test_one_index_in_two_orders_gets_a_warning(frame):
    X, y = frame
    for model, target in [(LinearClassifier(), y), (LinearRegressor(), X["x"] * 2 + 1)]:
        for call in [model.fit, model.score, model.partial_fit]:
            with pytest.warns(UserWarning, match="one index in two orders"):
                call(X, target.sort_values())
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        LinearClassifier().fit(X[::-1], y[::-1]).fit(X[100:], y[100:].reset_index(drop=True))


def test_columns_may_be_named_by_any_collection(frame):
    X, y = frame
    X = X.assign(code=np.arange(ROWS) % 30, other=np.arange(ROWS) % 7)
    for kind in [pd.Index, set, np.array, pd.Series, lambda names: dict.fromkeys(names).keys()]:
        found = roles(
            LinearClassifier(ignore=kind(["city", "other"]), categories=kind(["code"])).fit(X, y)
        )
        assert [found[name] for name in X] == ["number", "ignored", "category", "ignored"]
    assert (
        roles(LinearClassifier(ignore=X.select_dtypes("bool").columns).fit(X, y))["x"] == "number"
    )


@pytest.mark.parametrize("ending", ["csv.gz", "csv", "json", "parquet"])
def test_dask_passes_over_its_own_empty_partitions(frame, tmp_path, ending):
    X, y = frame
    parts = dd.from_pandas(X.assign(label=y), npartitions=10)
    parts = parts.map_partitions(lambda part: part[(part.index // 30) % 3 == 1])
    if ending == "parquet":
        parts.to_parquet(tmp_path)
    elif ending == "json":
        parts.to_json(str(tmp_path / "part-*.json"))
    else:
        parts.to_csv(str(tmp_path / f"part-*.{ending}"), index=False)
    model = aitken.dask.fit(LinearClassifier(), sorted(tmp_path.iterdir()), workers=2)
    assert model.report_["examples"] == 90 and model.score(X, y) > 0.85


def test_the_time_for_named_columns_grows_in_proportion():
    def seconds(columns):
        X = pd.DataFrame(np.eye(2, columns), columns=[f"c{at}" for at in range(columns)])
        start = time.process_time()
        LinearClassifier(passes=1, optimizer="psa").fit(X, [0, 1]).predict(X[:1])
        return time.process_time() - start

    # Quadratic growth would give a factor of 100.
    assert seconds(10_000) < 20 * seconds(1000)


@pytest.mark.parametrize("seen", [1, 2])
def test_a_declared_class_that_is_unseen_has_a_finite_score(frame, seen):
    X, _ = frame
    model = LinearClassifier().partial_fit(X, np.arange(ROWS) % seen, classes=range(seen + 1))
    scores = model.decision_function(X)
    assert np.isfinite(scores).all()
    best = scores.argmax(axis=1) if seen > 1 else (scores > 0).astype(int)
    np.testing.assert_array_equal(best, model.predict(X))


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a quiet pipe is waited for")
def test_ctrl_c_is_heard_while_files_and_quiet_pipes_are_read(frame, tmp_path):
    (X, y), path, pipe = frame, tmp_path / "table.csv", tmp_path / "pipe"
    pd.concat([X.assign(label=y)] * 300).to_csv(path, index=False)
    model = LinearClassifier().fit(X, y)
    os.mkfifo(pipe)

    def assert_heard(call, data):
        start = time.monotonic()
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
            call(data)
        assert time.monotonic() - start < 3

    for call in [model.evaluate, model.score, model.predict]:
        assert_heard(call, [path] * 2000)
    for has_writer in [False, True]:
        with open(pipe, "r+b", 0) if has_writer else contextlib.nullcontext():
            for call in [model.fit, model.partial_fit, model.predict]:
                assert_heard(call, pipe)
    writer = threading.Timer(0.1, pipe.write_bytes, [path.read_bytes()])
    writer.start()
    assert model.score(pipe) == model.score(X, y)
