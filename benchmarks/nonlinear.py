"""`--nonlinear`, against scikit-learn's boosted trees and LightGBM, both as they come."""

import json
import time
from pathlib import Path
from statistics import mean, median
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
from sklearn import datasets
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import accuracy_score, log_loss, roc_auc_score, root_mean_squared_error
from sklearn.preprocessing import TargetEncoder

from benchmarks import generated_tables as generated
from benchmarks import linear_sets as sets
from benchmarks.command import SEEDS, Aitken, Table, of_peer
from benchmarks.tables import as_frame, saved

NONLINEAR = "--nonlinear"

# For each table: its score, and the flags that it needs.
TABLES: dict[str, tuple[str, list[object]]] = {
    "bike": ("rmse", []),
    "diamonds": ("rmse", []),
    "shuttle": ("accuracy", []),
    "amazon": ("auc", ["--label", "ACTION"]),
    "census": ("auc", ["--ignore", sets.SURVEY_WEIGHT]),
    "segment": ("accuracy", []),
    "sea-ice": ("rmse", []),
}
NAMES = {"rmse": "RMSE", "accuracy": "accuracy", "auc": "AUC", "log_loss": "log loss"}

# scikit-learn's trees take no category with more levels than this.
MOST_LEVELS = 255


def files(data: Path, name: str) -> list[Path]:
    own = [f"tables/{name}.{part}.csv.gz" for part in ["train", "test"]]
    return [data / file for file in (sets.CENSUS if name == "census" else own)]


def frames(data: Path, name: str) -> tuple[pd.DataFrame, "pd.Series[Any]", int]:
    """The columns with their categories declared, the labels, and the number of training rows."""
    header = None if name == "census" else 0
    train, test = (pd.read_csv(file, header=header) for file in files(data, name))
    x = pd.concat([train, test], ignore_index=True).rename(columns=str)
    y = x.pop("ACTION" if name == "amazon" else x.columns[-1])
    if name == "census":
        x = x.drop(columns=str(sets.SURVEY_WEIGHT - 1))
    words = x.columns if name == "amazon" else x.select_dtypes(exclude="number").columns
    return x.astype(dict.fromkeys(words, "category")), y, len(train)


def peer_score(model: Any, key: str, table: tuple[pd.DataFrame, Any, int]) -> float:
    x, y, cut = table
    train, test = x[:cut], x[cut:]
    has_many = (x.select_dtypes("category").nunique() > MOST_LEVELS).any()
    if has_many and isinstance(model, HistGradientBoostingClassifier):
        encoder = TargetEncoder()
        train, test = encoder.fit_transform(train, y[:cut]), encoder.transform(test)
    model.fit(train, y[:cut])
    if key == "auc":
        return float(roc_auc_score(y[cut:], model.predict_proba(test)[:, 1]))
    score = root_mean_squared_error if key == "rmse" else accuracy_score
    return float(score(y[cut:], model.predict(test)))


def peers(is_regression: bool, seed: int) -> list[Any]:
    if is_regression:
        return [
            HistGradientBoostingRegressor(random_state=seed),
            lightgbm.LGBMRegressor(random_state=seed, verbose=-1),
        ]
    return [
        HistGradientBoostingClassifier(random_state=seed),
        lightgbm.LGBMClassifier(random_state=seed, verbose=-1),
    ]


def accuracy(aitken: Aitken, data: Path) -> Table:
    """The means of three seeds. On shuttle both peers diverge as they come, so they get L2 there.

    The peers have their categories declared, and scikit-learn gets a target encoding on amazon.
    """
    yield ["Table", "Linear", f"`{NONLINEAR}`", "scikit-learn", "LightGBM"]
    for name, (key, flags) in TABLES.items():
        paths, table, seeds = files(data, name), frames(data, name), SEEDS[:3]
        linear = sets.scores(aitken, paths, *flags)[key]
        runs = (sets.scores(aitken, paths, *flags, NONLINEAR, "--seed", seed) for seed in seeds)
        ours = mean(run[key] for run in runs)
        models, ridge = [peers(key == "rmse", seed) for seed in seeds], int(name == "shuttle")
        for trees, light in models:
            trees.set_params(l2_regularization=ridge)
            light.set_params(reg_lambda=ridge)
        scores = np.mean([[peer_score(own, key, table) for own in two] for two in models], 0)
        unit, sign = (1, -1) if key == "rmse" else (100, 1)
        cells = [
            of_peer(f"{unit * own:.5g}", at > 1 and sign * own > sign * ours)
            for at, own in enumerate([linear, ours, *scores])
        ]
        yield [f"{name}, {NAMES[key]}", *cells]


def harm(aitken: Aitken, _: Path) -> Table:
    """Small and truly linear tables, each split at random five times."""
    tables = {
        name: getattr(datasets, f"load_{name}")(as_frame=True).frame
        for name in ["diabetes", "breast_cancer", "wine", "iris"]
    }
    for rows in [400, 20_000]:
        tables[f"logistic, {rows:,} rows"] = as_frame(*generated.correlated(rows, 20, 2, 0))
        tables[f"linear, {rows:,} rows"] = generated.margin(rows, 0)
    yield ["Table", "Linear", f"`{NONLINEAR}`"]
    for name, frame in tables.items():
        key, runs = "rmse" if frame["target"].nunique() > 3 else "log_loss", []
        for seed in SEEDS:
            paths = saved(aitken, frame.sample(frac=1, random_state=seed))
            runs.append([sets.scores(aitken, paths, *way)[key] for way in [[], [NONLINEAR]]])
        yield [f"{name}, {NAMES[key]}", *(f"{own:.4g}" for own in np.mean(runs, axis=0))]


def speed(aitken: Aitken, _: Path) -> Table:
    """From file to model, as the median of three runs in turn. The peers read with polars."""
    yield ["A million rows of 20 columns", "Seconds", "Time over ours", "Test loss"]
    train, test = aitken.work / "train.csv", aitken.work / "test.csv"
    for key in ["rmse", "log_loss"]:
        for file, rows in [(train, 10**6), (test, 10**5)]:
            (x, y), noise = generated.interactions(rows, rows), np.random.default_rng(rows + 1)
            y = y + noise.normal(size=rows) if key == "rmse" else y > noise.logistic(size=rows)
            pl.DataFrame(x).with_columns(target=y).write_csv(file, float_precision=4)
        command, models = ["train", "linear", "-o", aitken.model, "-q"], peers(key == "rmse", 0)
        costs, times = [], []
        for _round in range(3):
            costs.append(aitken.cost(*command, NONLINEAR, train, repeats=1))
            times.append([fitting_time(model, train) for model in models])
        ours, held_out = median(cost.seconds for cost in costs), pl.read_csv(test)
        x, y = held_out.drop("target").to_numpy(), held_out["target"].to_numpy()
        loss = json.loads(aitken.run("eval", aitken.model, test, "--json"))[key]
        yield [f"aitken `{NONLINEAR}`, {NAMES[key]}", f"{ours:.2f}", "1×", f"{loss:.3f}"]
        for name, model, own in zip(
            ["scikit-learn", "LightGBM"], models, np.median(times, 0), strict=True
        ):
            if key == "rmse":
                score = root_mean_squared_error(y, model.predict(x))
            else:
                score = log_loss(y, model.predict_proba(x))
            seconds = of_peer(f"{own:.2f}", own < ours)
            yield [name, seconds, f"{own / ours:.1f}×", of_peer(f"{score:.3f}", score < loss)]


def fitting_time(model: Any, file: Path) -> float:
    start = time.perf_counter()
    table = pl.read_csv(file)
    model.fit(table.drop("target").to_numpy(), table["target"].to_numpy())
    return time.perf_counter() - start


def cut_off(aitken: Aitken, data: Path) -> Table:
    yield ["`--threshold precision=0.8` on the census", "Test precision", "Recall"]
    for way in [[], [NONLINEAR], ["--shuffle", "off"], ["--optimizer", "psa"]]:
        scores = sets.census_scores(aitken, data, "--threshold", "precision=0.8", *way)
        own = scores["labels"][scores["positive_class"]]
        name = f"`{' '.join(way)}`" if way else "Default"
        yield [name, f"{own['precision']:.3f}", f"{own['recall']:.3f}"]
