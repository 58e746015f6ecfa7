"""One table gives one model, whatever it is stored in."""

import json
import subprocess
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import aitken

WORDS = ["the", "parcel", "came", "late", "and", "was", "very", "well", "packed", "broken"]
KINDS = ["gaps", "counts", "booleans", "money", "colour", "store_code", "note", "day", "stamp"]
KINDS += ["order_id"]


def random_column(kind, random, rows):
    """The cells of a column, its role, and a number for each row that the label may depend on."""
    x, level = random.normal(size=rows), random.integers(5, size=rows)
    days = random.integers(700, size=rows)
    when = pd.Series(pd.Timestamp("2022-01-01") + pd.to_timedelta(days, "D"))
    words = random.choice(WORDS, (rows, 6))
    cells, role, signal = {
        "fractions": ((100 + x).round(3), "number", x),
        "gaps": (np.where(level == 0, np.nan, x.round(3)), "number", x),
        "counts": (pd.array(np.where(level == 0, None, days), "Int64"), "number", days / 200),
        "booleans": (x > 0, "number", x > 0),
        "money": ([f"${1000 + 7 * day:,}" for day in days], "number", days / 200),
        "colour": (np.array(["red", "grün", "a, b", 'x "y"', None])[level], "category", level % 2),
        "store_code": (4001 + 17 * level, "category", level % 2),
        "note": ([" ".join(own) for own in words], "text", (words == "late").sum(axis=1)),
        "day": (when, "time", days / 200),
        "stamp": (when + pd.to_timedelta(level * 9000 + 61, "s"), "time", level / 2),
        "order_id": (np.arange(rows) + 500, "identifier", 0 * x),
    }[kind]
    return cells, role, signal - np.mean(signal)


def random_table(seed):
    random = np.random.default_rng(seed)
    rows = int(random.choice([150, 700, 5000]))
    kinds = random.permutation(["fractions", *random.choice(KINDS, 5, replace=False)])
    columns = {str(kind): random_column(kind, random, rows) for kind in kinds}
    score = sum(column[2] for column in columns.values()) + random.normal(size=rows)
    table = pd.DataFrame({name: column[0] for name, column in columns.items()})
    table["outcome"] = (
        (50 + 9 * score).round().astype(int) if seed % 2 else np.where(score > 0, "up", "down")
    )
    return table, [column[1] for column in columns.values()] + ["label"]


def files_of(table, folder, random):
    table.to_csv(folder / "csv", index=False)
    table.to_csv(folder / "tsv", index=False, sep="\t")
    table.to_json(folder / "jsonl", orient="records", lines=True, date_format="iso")
    table.to_parquet(folder / "parquet", row_group_size=int(random.integers(40, 2000)))
    return [folder / name for name in ["csv", "tsv", "jsonl", "parquet"]]


def frames_of(X, random):
    arrow = pa.Table.from_pandas(X)
    chunked = pa.Table.from_batches(arrow.to_batches(int(random.integers(1, 300))))
    return [X, chunked, pl.from_arrow(chunked, rechunk=False)]


def answers(model, data):
    return model.predict_proba(data) if hasattr(model, "classes_") else model.predict(data)


@pytest.mark.parametrize("seed", range(8))
def test_every_format_gives_the_same_roles_and_predictions(binary, tmp_path, seed):
    (table, roles), random = random_table(seed), np.random.default_rng(seed)
    files = files_of(table, tmp_path, random)
    X, y = table.drop(columns="outcome"), table["outcome"]
    frames = frames_of(X, random)

    models = []
    for file in files:
        command = [binary, "train", "linear", file, "-o", tmp_path / "model", "--json"]
        assert json.loads(subprocess.check_output(command))["examples"] == len(table)
        models.append(aitken.load(tmp_path / "model"))
    new = aitken.LinearRegressor if seed % 2 else aitken.LinearClassifier
    models += [new().fit(frame, y) for frame in frames]
    cuts = [0, *sorted(random.choice(len(X) - 1, 6, replace=False) + 1), len(X)]
    models.append(new().fit((X[a:b], y[a:b]) for a, b in pairwise(cuts)))

    expected = answers(models[0], files[0])
    assert models[0].score(X, y) > 0.5
    for model in models:
        assert [column["role"] for column in model.inspect()["columns"]] == roles
        np.testing.assert_allclose(answers(model, files[0]), expected, atol=1e-4, rtol=1e-5)
    for data in [*files, *frames]:
        np.testing.assert_allclose(answers(models[0], data), expected, atol=1e-4, rtol=1e-5)
