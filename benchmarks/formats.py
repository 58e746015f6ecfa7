"""One generated table as Parquet and as CSV: the cost of training on it, and of reading it."""

import os
import subprocess
import sys
from pathlib import Path
from statistics import median

import numpy as np
import polars as pl

from benchmarks.command import Aitken, Cost, Table

ROWS = [1_000_000, 10_000_000]
NUMBERS = 16
REPEATS = 3
FORMATS = ["CSV", "Parquet from polars", "Parquet from pandas"]

# Python's start and the import are not counted.
POLARS = """
import sys, time, polars
start = time.perf_counter()
polars.read_csv(sys.argv[1])
print(time.perf_counter() - start)
"""


def generated(rows: int) -> pl.DataFrame:
    """Amounts of six digits, two counts and two categories, with labels from a logistic model."""
    random = np.random.default_rng(0)
    columns = {f"x{at}": random.normal(100, 10, rows).round(3) for at in range(NUMBERS)}
    counts = {"visits": random.poisson(3, rows), "age": random.integers(18, 90, rows)}
    store, day = random.integers(50, size=rows), random.integers(7, size=rows)
    score = sum((own - 100) * random.normal() / 20 for own in columns.values())
    label = score + random.normal(size=50)[store] + random.logistic(size=rows) > 0
    return pl.DataFrame({**columns, **counts}).with_columns(
        store="store " + pl.lit(pl.Series(store)).cast(pl.String),
        day="day " + pl.lit(pl.Series(day)).cast(pl.String),
        label=pl.Series(label).cast(pl.Int8),
    )


def training(aitken: Aitken, _: Path) -> Table:
    yield ["Rows", "Order", "Format", "File, MB", "Seconds", "Times as fast as CSV", "Peak, MB"]
    files = {name: aitken.work / f"table{at}" for at, name in enumerate(FORMATS)}
    for rows in ROWS:
        shuffled = generated(rows)
        for order in ["Shuffled", "Sorted by label"]:
            table = shuffled if order == "Shuffled" else shuffled.sort("label", maintain_order=True)
            table.write_csv(files[FORMATS[0]])
            table.write_parquet(files[FORMATS[1]])
            table.write_parquet(files[FORMATS[2]], use_pyarrow=True, compression="snappy")
            os.sync()
            # The formats take turns, so that a slow spell of the machine hits all alike.
            costs: dict[str, list[Cost]] = {name: [] for name in FORMATS}
            for name in FORMATS * REPEATS:
                command = ["train", "linear", files[name], "-o", aitken.model, "-q"]
                costs[name].append(aitken.cost(*command, repeats=1))
            seconds = {name: median(run.seconds for run in runs) for name, runs in costs.items()}
            for name, runs in costs.items():
                size, speed = files[name].stat().st_size / 1e6, seconds["CSV"] / seconds[name]
                figures = [f"{size:.0f}", f"{seconds[name]:.2f}", f"{speed:.2f}"]
                peak = max(run.megabytes for run in runs)
                yield [f"{rows:,}", order, name, *figures, f"{peak:.0f}"]


def polars_seconds(file: Path, threads: int) -> float:
    command = [sys.executable, "-c", POLARS, str(file)]
    environment = {**os.environ, "POLARS_MAX_THREADS": str(threads)}
    return median(float(subprocess.check_output(command, env=environment)) for _ in range(REPEATS))


def reading(aitken: Aitken, _: Path) -> Table:
    yield ["Rows", "Threads", "aitken, seconds", "`polars.read_csv`, seconds", "Times as long"]
    file = aitken.work / "table.csv"
    generated(ROWS[-1]).write_csv(file)
    for threads in sorted({1, os.cpu_count() or 1}):
        ours = aitken.reading_cost("linear", file, threads, REPEATS).seconds
        theirs = polars_seconds(file, threads)
        yield [
            f"{ROWS[-1]:,}",
            str(threads),
            f"{ours:.2f}",
            f"{theirs:.2f}",
            f"{ours / theirs:.2f}",
        ]
