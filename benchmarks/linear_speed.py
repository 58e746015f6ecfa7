"""The time from a gigabyte of rows to a saved model, against Vowpal Wabbit and reading alone."""

import gzip
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks import linear_peers as peers
from benchmarks import linear_sets as sets
from benchmarks import synthetic
from benchmarks.command import REPEATS, Aitken, Cost, Table, of_peer

GIGABYTE = 10**9


@dataclass(frozen=True)
class Rows:
    """The training and the test file, as they are and in Vowpal Wabbit's text."""

    name: str
    files: list[Path]
    vw_files: list[Path]
    # Vowpal Wabbit's table has 2 to this power of weights, which is room for every feature.
    bits: int = 18


def _repeated(
    name: str, packed: list[Path], work: Path, to_vw: Callable[[Path], Path], suffix: str
) -> Rows:
    """A public set, with its training rows repeated to a gigabyte."""
    files = [work / f"{part}.{suffix}" for part in ["train", "test"]]
    for source, path in zip(packed, files, strict=True):
        path.write_bytes(gzip.decompress(source.read_bytes()))
    vw_files = [to_vw(path) for path in files]
    copies = round(GIGABYTE / files[0].stat().st_size)
    for path in [files[0], vw_files[0]]:
        text = path.read_bytes()
        with path.open("ab") as file:
            file.writelines([text] * (copies - 1))
    return Rows(name, files, vw_files)


def generated(work: Path) -> list[Path]:
    train = synthetic.write_zipf(work / "train.libsvm", GIGABYTE, seed=1)
    return [train, synthetic.write_zipf(work / "test.libsvm", GIGABYTE // 10, seed=2)]


def _all_rows(data: Path, work: Path) -> Iterator[Rows]:
    """Each set's files take the place of those before it."""
    yield _repeated("reuters", sets.paths(data, "reuters"), work, peers.to_vw, "libsvm")
    census = [data / name for name in sets.CENSUS]
    yield _repeated("census-income", census, work, peers.census_to_vw, "csv")
    files = generated(work)
    yield Rows("Generated", files, [peers.to_vw(path) for path in files], bits=21)


@contextmanager
def _cores(count: int) -> Iterator[None]:
    """Confines the programs that are started to so many cores."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def _median_costs(runs: dict[tuple[str, int], Callable[[], Cost]]) -> dict[tuple[str, int], Cost]:
    """The programs take turns, so that a busy spell of the machine falls on all alike."""
    costs: dict[tuple[str, int], list[Cost]] = {key: [] for key in runs}
    for _ in range(REPEATS):
        for (name, cores), run in runs.items():
            with _cores(cores):
                costs[name, cores].append(run())
    return {key: Cost.of_runs(own) for key, own in costs.items()}


def _compare(aitken: Aitken, rows: Rows) -> Table:
    def train(path: Path, threads: int) -> Cost:
        flags = ["-o", aitken.model, "-q", "--threads", threads]
        return aitken.cost("train", "linear", path, *flags, repeats=1)

    ours, converted, peer, reading = "aitken", "Converted", "Vowpal Wabbit", "Read"
    runs: dict[tuple[str, int], Callable[[], Cost]] = {}
    for cores in [2, 1]:
        runs[ours, cores] = partial(train, rows.files[0], cores)
        runs[peer, cores] = partial(peers.vw_cost, rows.vw_files[0], rows.bits)
        runs[reading, cores] = partial(aitken.reading_cost, "linear", rows.files[0], cores, 1)
    runs[converted, 2] = partial(train, rows.vw_files[0], 2)
    runs[converted + reading, 2] = partial(aitken.reading_cost, "linear", rows.vw_files[0], 2, 1)
    os.sync()
    costs = _median_costs(runs)
    accuracies = {
        ours: sets.accuracy(aitken, rows.files),
        converted: sets.accuracy(aitken, rows.vw_files),
        peer: peers.vw_accuracy(*rows.vw_files),
    }
    for name, cores in [(ours, 2), (ours, 1), (converted, 2)]:
        cost, theirs = costs[name, cores], costs[peer, cores]
        limit = costs[reading if name == ours else converted + reading, cores].seconds
        yield [
            rows.name if name == ours else f"{rows.name}, VW's text",
            str(cores),
            f"{accuracies[name]:.2f}",
            of_peer(f"{accuracies[peer]:.2f}", accuracies[peer] > accuracies[name]),
            str(cost),
            of_peer(str(theirs), theirs.seconds < cost.seconds),
            f"{theirs.seconds / cost.seconds:.1f}× ({theirs.cpu_seconds / cost.cpu_seconds:.1f}×)",
            f"{limit:.2f}",
            f"{cost.seconds / limit:.1f}×",
        ]


def speed(aitken: Aitken, data: Path) -> Table:
    """Vowpal Wabbit's time includes starting Python. This table needs Linux, to confine the runs.

    reuters has 940,000 rows of about 44 values with 15 digits, and the generated file 830,000 of
    about 76 values. The census has 2 million rows of CSV, with all 41 columns.
    """
    yield [
        *["1 GB", "Cores", "Accuracy", "VW", "Seconds (CPU)", "VW"],
        *["Faster by", "Reading alone", "Time over that"],
    ]
    for rows in _all_rows(data, aitken.work):
        yield from _compare(aitken, rows)


def converged(aitken: Aitken, _: Path) -> Table:
    train, test = generated(aitken.work)
    yield ["The generated gigabyte", "Accuracy", "Seconds"]
    for name, solver in [("-s 1 (its default)", 1), ("-s 2", 2)]:
        seconds, right = peers.liblinear(train, test, "-s", solver)
        yield [f"LIBLINEAR, {name}", f"{right:.2f}", f"{seconds:.0f}"]
