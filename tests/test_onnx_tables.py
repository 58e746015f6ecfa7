"""The ONNX graphs of tables give in onnxruntime what `aitken predict` gives."""

import json
import subprocess

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest

from aitken import LinearClassifier
from benchmarks.command import ROOT

SHOPS = ["north", "South East", "Arts & crafts", "café", "Aa", "aa", "3", "1.5", "None", ""]
START = 1_700_000_000


def open_graph(path):
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options)


def feed(session, cells):
    """The inputs for a frame of strings, made as the docs tell a caller to make them."""
    notes = session.get_modelmeta().custom_metadata_map

    def numbers(column):
        return np.array([float(cell) if is_number(cell) else np.nan for cell in column])

    def times(column):
        return np.array([seconds(cell) if cell[:1].isdigit() else np.nan for cell in column])

    if "features" in notes:
        columns = [numbers(cells[name]) for name in json.loads(notes["features"])]
        return {"features": np.float32(columns).T}
    convert = {"number": numbers, "time": times}
    return {
        own["name"]: convert.get(own["kind"], np.array)(cells[own["column"]])
        for own in json.loads(notes["inputs"])
    }


def is_number(cell):
    return cell.lstrip(" -")[:1].isdigit()


def seconds(cell):
    return np.datetime64(cell, "ms").astype(np.int64) / 1000


def train(aitken, frame, flags=""):
    frame.to_csv(aitken.work / "train.csv", index=False)
    arguments = [aitken.work / "train.csv", "-o", aitken.model, "--quiet", *flags.split()]
    aitken.run("train", "linear", *arguments)


def assert_same_answers(aitken, frame, to="onnx"):
    """Returns the session, the types of the graph's operators, and the predictions."""
    data, path = aitken.work / "test.csv", aitken.work / "model.onnx"
    frame.to_csv(data, index=False)
    aitken.run("export", aitken.model, "-o", path, "--to", to, "--quiet")
    session = open_graph(path)
    outputs = session.run(None, feed(session, pd.read_csv(data, dtype=str, na_filter=False)))
    flags = ["--probabilities"] * (len(outputs) == 2)
    lines = aitken.run("predict", aitken.model, data, "--json", *flags).splitlines()
    ours = [json.loads(line) for line in lines]
    labels = [line["label"] for line in ours]
    if flags:
        order = json.loads(session.get_modelmeta().custom_metadata_map["labels"])
        table = [[line["probabilities"][label] for label in order] for line in ours]
        np.testing.assert_allclose(outputs[1], table, rtol=0, atol=1e-5)
        assert list(outputs[0]) == labels
    else:
        typical = np.median(np.abs(labels))
        np.testing.assert_allclose(outputs[0], labels, rtol=1e-5, atol=1e-5 * typical)
    return session, {node.op_type for node in onnx.load(path).graph.node}, outputs


def sales(rows, classes=0, seed=0):
    """A column of each role, all of which tell of the target, and not only linearly."""
    rng = np.random.default_rng(seed)
    shop, grade = rng.integers(len(SHOPS), size=rows), rng.integers(1, 9, size=rows)
    heat, size = rng.normal(size=(2, rows)).round(3)
    stamp = rng.integers(200, size=rows)
    when = pd.Series(pd.to_datetime(START + 1800 * rng.integers(40_000, size=rows), unit="s"))
    gap = rng.integers(20, size=rows)
    score = np.sin(2 * shop) * (1 + heat) + 5 * np.sin(3 * grade) + 3 * np.sign(np.sin(stamp / 20))
    score += 4 * (when.dt.hour > 11) * (shop % 2) + 2 * abs(size)
    score += when.dt.month % 2 + when.dt.day_of_week / 5
    score += gap % 4 * (gap < 8) + 0.3 * rng.normal(size=rows)
    frame = pd.DataFrame(
        {
            "shop": np.array(SHOPS)[shop],
            "heat": np.select([gap == 1, gap == 2], [np.nan, -9999], heat),
            "grade": np.where(gap == 3, np.nan, grade),
            "value": START + 0.5 + stamp,
            "when": np.select([gap == 5, gap == 6], ["", "never"], when.astype(str)),
            "size": np.select(
                [gap == 7, gap == 8, gap == 9], ["large", "small", ""], size.astype(str)
            ),
        }
    )
    target = pd.qcut(score, classes, list("abcd")[:classes]) if classes else np.exp(score / 8)
    return frame.assign(target=target)


ODD_CELLS = {
    "shop": [
        *[
            "NORTH",
            "North",
            " north",
            "south east ",
            " 3 ",
            "SOUTH EAST",
            "cafe\u0301",
            "CAFÉ",
            "AA",
        ],
        *["3.0", "3,00", "1,5", "none", "NA", "null", "NaN", "?", "unknown", "unseen"],
    ],
    "heat": [-9999, 9999, 999.9, -99, -777, -777.5, 25_000, 25_001, 1e30, -1.234e20, 50, ""],
    "grade": [0, 77, 2.5, -9999, 999],
    "value": [0, -1, 99_999_999, START - 1e6, *(START + np.arange(200))],
    "when": [
        *["2024-02-29", "2024-03-01 00:00:00.5", "2000-02-29 23:59:59", "1900-03-01", "2100-02-28"],
        *["1969-12-31 23:59:59.5", "1970-01-01", "1970-01-01 13:00", "9999-12-31", "NaT", "soon"],
    ],
    "size": ["large", " small", "Large", "huge", "N/A", "missing", "-", "-9999"],
}


def new_sales():
    """New rows, and then rows that each have one odd cell. Those of `value` lie on bins' edges."""
    odd = [(column, cell) for column, cells in ODD_CELLS.items() for cell in cells]
    frame = sales(300 + len(odd), seed=1).drop(columns="target").astype(object)
    for row, (column, cell) in enumerate(odd, 300):
        frame.loc[row, column] = cell
    return frame


@pytest.mark.parametrize(
    ("classes", "flags"),
    [
        (2, ""),
        (2, "--nonlinear --threshold 0.8"),
        (3, "--nonlinear --threshold 0.15 --positive-class b"),
        (3, "--optimizer psa --cross all"),
        (2, "--cross shop:when:heat,grade:size --l1 0.001"),
        (0, "--nonlinear --cross shop:value"),
        (0, "--loss poisson"),
        (0, "--loss quantile --quantile 0.8"),
        (0, "--loss huber --optimizer psa --intercept off"),
    ],
)
def test_every_role_of_a_column(aitken, classes, flags):
    train(aitken, sales(1500, classes), flags)
    roles = {
        own["role"] for own in json.loads(aitken.run("inspect", aitken.model, "--json"))["columns"]
    }
    assert roles == {"label", "category", "number", "number and category", "time"}
    session, operators, _ = assert_same_answers(aitken, new_sales())
    names = ["shop", "heat", "grade", "value_", "when", "when.word", "size", "size.word"]
    assert [own.name for own in session.get_inputs()] == names
    assert ("TreeEnsembleRegressor" in operators) == ("--nonlinear" in flags)


def test_pairs_of_categories_and_the_trees_of_a_resumed_model(aitken):
    rng = np.random.default_rng(9)
    users, items = rng.integers(300, size=(2, 1000))
    effects = rng.normal(size=1000)

    def ratings(seed):
        rng = np.random.default_rng(seed)
        pair, x = rng.integers(1000, size=3000), rng.normal(size=3000).round(2)
        target = effects[pair] + 2 * (abs(x) > 1 + seed / 2) + rng.normal(size=3000)
        return pd.DataFrame({"user": users[pair], "item": items[pair], "x": x, "target": target})

    train(aitken, ratings(0), "--nonlinear --categories user,item")
    train(aitken, ratings(1), f"--resume {aitken.model}")
    new = ratings(2)[:500]
    new.loc[:100, "item"] += 1
    assert_same_answers(aitken, new)
    nodes = onnx.load(aitken.work / "model.onnx").graph.node
    assert any(own.name == "keys_int64s" for node in nodes for own in node.attribute)
    assert sum(node.op_type == "TreeEnsembleRegressor" for node in nodes) == 2


def test_a_table_of_numbers_is_one_input_unless_columns_are_asked_for(aitken):
    for columns in [["heat"], ["heat", "grade"]]:
        train(aitken, sales(600, 2)[[*columns, "target"]], "--threshold 0.3")
        session, _, _ = assert_same_answers(aitken, sales(200, seed=1)[columns].dropna(how="all"))
        assert [own.name for own in session.get_inputs()] == ["features"]
    train(aitken, sales(600, 2)[["heat", "value", "target"]])
    assert_same_answers(aitken, new_sales()[["heat", "value"]], "onnx-columns")


def test_the_example_table_row_by_row(aitken):
    aitken.run("train", "linear", ROOT / "examples/customers.train.csv", "-o", aitken.model, "-q")
    cells = pd.read_csv(ROOT / "examples/customers.test.csv", dtype=str, na_filter=False)
    session, _, (_, probabilities) = assert_same_answers(aitken, cells)
    for rows in [0, 1]:
        found = session.run(None, feed(session, cells[:rows]))[1]
        np.testing.assert_allclose(found, probabilities[:rows], atol=1e-6)


@pytest.mark.parametrize("to", ["onnx", "onnx-columns"])
def test_python_exports_the_trees_of_an_array(tmp_path, to):
    x = np.float32(np.random.default_rng(0).normal(size=(800, 2)))
    model = LinearClassifier(nonlinear=True).fit(x, x[:, 0] * x[:, 1] > 0)
    model.export(tmp_path / "model.onnx", to)
    inputs = {"features": x} if to == "onnx" else {"1": np.double(x[:, 0]), "2": np.double(x[:, 1])}
    _, found = open_graph(tmp_path / "model.onnx").run(None, inputs)
    assert found.max(axis=1).mean() > 0.9
    np.testing.assert_allclose(np.sort(found), np.sort(model.predict_proba(x)), atol=1e-5)


def test_texts_that_come_late_in_a_column_of_gaps_are_refused(aitken, binary):
    late = [""] * 4500 + ["this is a whole sentence"] * 100
    train(aitken, pd.DataFrame({"x": np.arange(4600) % 7, "late": late, "y": ["a", "b"] * 2300}))
    command = [binary, "export", aitken.model, "-o", aitken.work / "out", "--to", "onnx"]
    refused = subprocess.run(command, capture_output=True, text=True)
    assert refused.returncode == 2 and '"late", which was taken' in refused.stderr
