"""The Poisson and quantile losses, against the optimum that scikit-learn converges to."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import PoissonRegressor, QuantileRegressor
from sklearn.metrics import mean_pinball_loss, mean_poisson_deviance
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.command import Aitken, Table

TABLES = ["bike", "diamonds", "sea-ice"]
WAYS = {
    "Default": [],
    "`--max-memory 24M`": ["--max-memory", "24M"],
    "`--shuffle off`": ["--shuffle", "off"],
    "PSA": ["--optimizer", "psa"],
}
# `QuantileRegressor` solves a linear program, which takes minutes on more rows.
QUANTILE_ROWS = 5000
TEST_ROWS = 10_000

# A name, the training rows, the test rows, and the quantile if it is not a case of counts.
Case = tuple[str, pd.DataFrame, pd.DataFrame, float | None]


def synthetic(kind: str, rows: int, scale: float = 1.0, seed: int = 0) -> pd.DataFrame:
    """Six numbers and a category, with labels that have noise of some kind."""
    rng = np.random.default_rng(seed)
    x, group = rng.normal(size=(rows, 6)), rng.integers(8, size=rows)
    score, normal = x @ np.linspace(-0.4, 0.5, 6) + 0.1 * group, rng.normal(size=rows)
    labels = {
        "counts": rng.poisson(np.exp(score)),
        "rare counts": rng.poisson(np.exp(score - 4)),
        "overdispersed": np.exp(score + normal),
        "normal": score + normal,
        "heavy tails": score + rng.standard_t(1.5, size=rows),
        "heteroscedastic": score + np.exp(x[:, 0]) * normal,
        "five values": np.clip(np.round(score + normal), -2, 2),
        "mostly zeros": np.maximum(score + normal - 1.5, 0),
    }[kind]
    frame = pd.DataFrame(x.round(4)).add_prefix("x")
    return frame.assign(group=[f"g{own}" for own in group], target=scale * labels)


def optimum(train: pd.DataFrame, test: pd.DataFrame, quantile: float | None) -> float:
    """The test loss of scikit-learn's converged model."""
    x, y = train.drop(columns="target"), train["target"]
    numbers = (StandardScaler(), list(x.select_dtypes("number").columns))
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer(numbers, remainder=encoder).fit(x)
    unit = float(y.abs().mean())
    model = (
        PoissonRegressor(alpha=1e-9, solver="newton-cholesky", tol=1e-8, max_iter=500)
        if quantile is None
        else QuantileRegressor(quantile=quantile, alpha=0, solver="highs-ipm")
    )
    predicted = unit * model.fit(columns.transform(x), y / unit).predict(columns.transform(test))
    if quantile is None:
        return float(mean_poisson_deviance(test["target"], predicted))
    return float(mean_pinball_loss(test["target"], predicted, alpha=quantile))


def _real(data: Path, name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    train, test = (pd.read_csv(data / f"tables/{name}.{own}.csv.gz") for own in ["train", "test"])
    return train.sample(frac=1, random_state=0), test


def _synthetic(kind: str, rows: int, scale: float, quantile: float | None) -> Case:
    name = f"Synthetic: {kind}" + (f" × {scale:g}" if scale != 1 else "")
    return name, synthetic(kind, rows, scale), synthetic(kind, TEST_ROWS, scale, 1), quantile


def poisson_cases(data: Path) -> Iterator[Case]:
    for name in TABLES:
        yield (name, *_real(data, name), None)
    for kind in ["counts", "rare counts", "overdispersed"]:
        yield _synthetic(kind, 30_000, 1, None)
    for scale in [1e-6, 1e9]:
        yield _synthetic("overdispersed", 30_000, scale, None)


def quantile_cases(data: Path) -> Iterator[Case]:
    for name in TABLES:
        train, test = _real(data, name)
        for quantile in [0.1, 0.5, 0.99]:
            yield name, train[:QUANTILE_ROWS], test, quantile
    for kind, quantile, scale in [
        ("normal", 0.01, 1),
        ("normal", 0.9, 1e-6),
        ("normal", 0.9, 1e9),
        ("heavy tails", 0.5, 1),
        ("heavy tails", 0.99, 1),
        ("heteroscedastic", 0.9, 1),
        ("five values", 0.5, 1),
        ("five values", 0.95, 1),
        ("mostly zeros", 0.5, 1),
        ("mostly zeros", 0.9, 1),
    ]:
        yield _synthetic(kind, QUANTILE_ROWS, scale, quantile)


def _table(aitken: Aitken, cases: Iterator[Case]) -> Table:
    """Both sides have the same features, so no column of numbers is taken for codes as well."""
    files = [aitken.work / "train.csv", aitken.work / "test.csv"]
    yield ["Table", "Rows", "The optimum's", *WAYS]
    for name, train, test, quantile in cases:
        train.to_csv(files[0], index=False)
        test.to_csv(files[1], index=False)
        best = optimum(train, test, quantile)
        numbers = ",".join(train.drop(columns="target").select_dtypes("number").columns)
        loss = ["poisson"] if quantile is None else ["quantile", "--quantile", str(quantile)]
        key = "poisson_deviance" if quantile is None else "pinball_loss"
        cells = [name if quantile is None else f"{name}, Q = {quantile}", f"{len(train):,}"]
        cells.append(f"{best:.5g}")
        for way in WAYS.values():
            flags = ["--numbers", numbers, "--loss", *loss, *way]
            aitken.run("train", "linear", files[0], "-o", aitken.model, "-q", *flags)
            found = json.loads(aitken.run("eval", aitken.model, files[1], "--json"))[key]
            cells.append(f"{100 * (found / best - 1):+.2f}%")
        yield cells


def poisson(aitken: Aitken, data: Path) -> Table:
    return _table(aitken, poisson_cases(data))


def quantile(aitken: Aitken, data: Path) -> Table:
    return _table(aitken, quantile_cases(data))
