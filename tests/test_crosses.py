"""Crosses of a table's columns, from every kind of table."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import aitken.dask
from aitken import LinearRegressor


def table(rows):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "shop": rng.choice(["north", "south", None], rows),
            "hour": rng.integers(24, size=rows),
            "temp": (1000 + rng.uniform(size=rows)).round(4),
        }
    )
    label = np.where(frame["shop"] == "north", 1, -1) * (frame["temp"] - 1000.5)
    frame.loc[::50, "temp"] = np.nan
    return frame.assign(label=label.round(4))


def test_every_format_gives_one_model(tmp_path):
    frame = table(5000)
    X, y = frame.drop(columns="label"), frame["label"]
    frame.to_csv(tmp_path / "csv", index=False)
    frame.to_parquet(tmp_path / "parquet")
    frame.to_json(tmp_path / "jsonl", orient="records", lines=True)
    crosses = [("shop", "temp"), "hour:shop"]
    model = LinearRegressor(cross=crosses).fit(X, y)
    expected = model.predict(X)
    assert model.score(X, y) > 0.95
    for name in ["csv", "parquet", "jsonl"]:
        own = LinearRegressor(cross="shop:temp,hour:shop").fit(tmp_path / name)
        np.testing.assert_allclose(own.predict(tmp_path / name), expected, atol=1e-3)
    rows = X.to_dict("records")
    assert model.predict_one(rows[1]) == pytest.approx(expected[1], abs=1e-6)


def test_dicts_are_crossed_if_they_make_a_table():
    frame, model = table(600), LinearRegressor(cross="shop:temp")
    for row in frame.to_dict("records"):
        label = row.pop("label")
        model.learn_one(row, label)
    assert model.predict_one({"shop": "north", "hour": 1, "temp": 1000.9}) > 0.3
    assert model.predict_one({"shop": "south", "hour": 1, "temp": 1000.9}) < -0.3


def test_a_crossed_model_has_no_coefficients_and_an_array_has_no_crosses():
    frame = table(100).dropna()
    X, y = frame[["hour", "temp"]], frame["label"]
    assert not hasattr(LinearRegressor(cross="all").fit(X, y), "coef_")
    with pytest.raises(ValueError, match="data frame"):
        LinearRegressor(cross="1:2").fit(X.to_numpy(), y)


def test_dask_shares_the_bins():
    frame = table(3000)
    parts = dd.from_pandas(frame, npartitions=5)
    model = aitken.dask.fit(LinearRegressor(cross="shop:temp"), parts, rounds=2, workers=2)
    assert model.score(frame.drop(columns="label"), frame["label"]) > 0.95
