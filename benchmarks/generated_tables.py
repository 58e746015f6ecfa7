"""Generated tables on which a diagonal method falls short of the batch optimum."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks.synthetic import Array


def correlated(rows: int, columns: int, classes: int, seed: int) -> tuple[Array, Array]:
    """Columns in many units whose neighbours correlate by 0.9, and labels from a softmax."""
    random = np.random.default_rng(seed)
    z = lfilter([np.sqrt(1 - 0.9**2)], [1, -0.9], random.normal(size=(rows, columns)), axis=1)
    scores = z @ random.normal(size=(columns, classes)) * 2 / np.sqrt(columns)
    labels = np.argmax(scores + random.gumbel(size=scores.shape), axis=1)
    return z * 10 ** random.uniform(-2, 2, columns), labels


def margin(rows: int, seed: int) -> pd.DataFrame:
    """A label that is a share of the small difference between two large columns."""
    random = np.random.default_rng(seed)
    revenue = random.uniform(1e4, 2e5, rows)
    cost = revenue * random.uniform(0.9, 1, rows)
    target = 0.2 * (revenue - cost) + random.normal(0, 10, rows)
    return pd.DataFrame({"revenue": revenue, "cost": cost, "target": target}).round(2)


def series(rows: int, seed: int) -> tuple[Array, Array]:
    """Steps of x ← 0.97x + noise, and three columns of noise. The label says if x is high later."""
    random, ahead = np.random.default_rng(seed), 12
    x = lfilter([1], [1, -0.97], random.normal(size=rows + ahead))
    return np.column_stack([x[:rows], random.normal(size=(rows, 3))]), x[ahead:] > x.std() / 2


def stores(rows: int, classes: int, seed: int) -> pd.DataFrame:
    """Four stores, each with a level and typical prices of its own. 0 classes give a number."""
    random, outputs = np.random.default_rng(seed), max(classes, 1)
    store, day = random.integers(4, size=rows), random.integers(7, size=rows)
    x = random.normal(size=(rows, 3)) + np.outer(store, [1, 0, 0])
    scores = x @ random.normal(size=(3, outputs)) + random.normal(size=(7, outputs))[day]
    scores += random.normal(size=(4, outputs))[store] * (1 if classes else 4)
    scores -= scores.mean(axis=0)
    noisy = np.argmax(scores + random.gumbel(size=scores.shape), axis=1)
    frame = pd.DataFrame({"price": 100 + 10 * x[:, 0], "size": x[:, 1], "age": x[:, 2]})
    frame.loc[random.random(rows) < 0.05, "price"] = np.nan
    names = {"store": [f"s{own}" for own in store], "day": [f"d{own}" for own in day]}
    target = noisy if classes else scores[:, 0] + random.normal(size=rows)
    return frame.assign(**names, target=target)


def interactions(rows: int, seed: int) -> tuple[Array, Array]:
    """20 columns, of which 11 matter through curves and products, and a score with no noise."""
    x = np.random.default_rng(seed).normal(size=(20, rows))
    curves = (x[2] - 0.5) ** 2 + x[3] + x[4] / 2 + np.abs(x[7]) - 2
    products = 2 * np.sin(x[0] * x[1]) + 2 * (x[5] > 0.5) * x[6] + x[8] * x[9] * (x[10] > 0)
    return x.T, curves + products
