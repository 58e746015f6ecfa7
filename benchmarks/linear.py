"""The linear model's tables."""

import gzip
import json
import subprocess
from pathlib import Path
from statistics import mean

import numpy as np

from benchmarks import linear_peers as peers
from benchmarks import linear_sets as sets
from benchmarks import stand_ins, synthetic
from benchmarks.command import SEEDS, Aitken, Table, against, of_peer, spread
from benchmarks.linear_speed import GIGABYTE, converged, speed
from benchmarks.stand_ins import StandIn

__all__ = ["accuracy", "census", "speed", "converged", "order", "pipes", "ocr", "fd"]

PIPED_ROWS = 1_500_000


def accuracy(aitken: Aitken, data: Path) -> Table:
    """Both are timed from uncompressed text to a saved model, and both have an intercept.

    aitken's accuracy is from the files as they are: compressed, and in their own order.
    """
    yield ["Set", "Accuracy", "Seconds", "LIBLINEAR", "Seconds"]
    means = []
    for name in sets.SETS:
        files = sets.paths(data, name)
        ours = [sets.accuracy(aitken, files, "--seed", seed) for seed in SEEDS]
        plain = [aitken.work / f"{name}.{part}" for part in ["train", "test"]]
        for packed, path in zip(files, plain, strict=True):
            path.write_bytes(gzip.decompress(packed.read_bytes()))
        seconds = aitken.cost("train", "linear", plain[0], "-o", aitken.model, "-q").seconds
        peer_seconds, theirs = peers.liblinear(plain[0], plain[1], "-B", 1)
        means.append((mean(ours), theirs))
        peer = against(theirs, peer_seconds, (mean(ours), seconds))
        yield [name, spread(ours), f"{seconds:.2f}", *peer]
    our_mean, their_mean = (mean(column) for column in zip(*means, strict=True))
    yield ["Mean", f"{our_mean:.2f}", "", of_peer(f"{their_mean:.2f}", their_mean > our_mean), ""]


def census(aitken: Aitken, data: Path) -> Table:
    """Both read the raw, compressed CSV, without the survey weight."""
    yield ["census-income", "AUC", "Log loss", "Accuracy", "Seconds"]

    def row(name: str, runs: list[dict[str, float]], seconds: float) -> list[str]:
        auc, loss, right = (
            mean(run[key] for run in runs) for key in ["auc", "log_loss", "accuracy"]
        )
        return [name, f"{auc:.4f}", f"{loss:.4f}", f"{100 * right:.2f}", f"{seconds:.2f}"]

    runs = [sets.census_scores(aitken, data, "--seed", seed) for seed in SEEDS]
    source = [data / sets.CENSUS[0], "--ignore", sets.SURVEY_WEIGHT]
    cost = aitken.cost("train", "linear", *source, "-o", aitken.model, "-q", repeats=3)
    yield row("aitken", runs, cost.seconds)
    seconds, scores = peers.census_logistic(data)
    yield row("scikit-learn, converged", [scores], seconds)


def order(aitken: Aitken, _: Path) -> Table:
    yield ["1 GB of LIBSVM text", "Shuffled", "Sorted", "A file for each class"]
    for classes in [2, 100]:
        train = synthetic.write_zipf(aitken.work / "shuffled.libsvm", GIGABYTE, 1, classes)
        test = synthetic.write_zipf(aitken.work / "test.libsvm", GIGABYTE // 10, 2, classes)
        by_label: dict[bytes, list[bytes]] = {}
        with train.open("rb") as lines:
            for line in lines:
                by_label.setdefault(line[: line.index(b" ")], []).append(line)
        whole, parts = aitken.work / "sorted.libsvm", []
        with whole.open("wb") as file:
            for label in sorted(by_label):
                parts.append(aitken.work / f"class{label.decode()}.libsvm")
                file.write(text := b"".join(by_label.pop(label)))
                parts[-1].write_bytes(text)
        inputs = [[train], [whole], parts]
        scores = [sets.accuracy(aitken, [files[0], test], *files[1:]) for files in inputs]
        yield [f"{classes} classes", *(f"{score:.2f}" for score in scores)]


def pipes(aitken: Aitken, _: Path) -> Table:
    """Ten columns from four sources, which differ in a way that no column shows."""
    random, tested = np.random.default_rng(0), 200_000
    x = random.standard_normal((PIPED_ROWS + tested, 10))
    source = random.integers(4, size=len(x))
    weights = random.standard_normal(10) + 0.5 * random.standard_normal((4, 10))
    amount = (x * weights[source]).sum(axis=1) + random.logistic(size=len(x))
    train, test = aitken.work / "piped.csv", aitken.work / "test.csv"

    def score(lines: list[str], key: str) -> float:
        train.write_text("".join(lines))
        with subprocess.Popen(["cat", train], stdout=subprocess.PIPE) as cat:
            command = ["train", "linear", "-", "-o", aitken.model, "-q"]
            aitken.cost(*command, repeats=1, stdin=cat.stdout)
        return float(json.loads(aitken.run("eval", aitken.model, test, "--json"))[key])

    yield ["A pipe of 1.5 million rows", "Shuffled", "By label", "By a feature", "By source"]
    tasks = [("Accuracy", "%d", amount > 0, 100), ("RMSE", "%.3f", amount, 1)]
    for name, spelling, y, unit in tasks:
        lines = [f"{'%.3f,' * 10}{spelling}\n" % tuple(row) for row in np.column_stack([x, y])]
        test.write_text("".join(lines[PIPED_ROWS:]))
        keys = [np.arange(len(x)), y, x[:, 0], source]
        orders = (np.argsort(key[:PIPED_ROWS], kind="stable") for key in keys)
        scores = (score([lines[at] for at in order], name.lower()) for order in orders)
        yield [name, *(f"{unit * value:.3f}" for value in scores)]


def piped(stand_in: StandIn, name: str, train: tuple[Path, Path], *flags: object) -> list[str]:
    """One run, with the array coming through a pipe."""
    aitken = stand_in.aitken
    command = ["train", "linear", "-", "--labels", train[1], "-o", aitken.model, "-q"]
    with subprocess.Popen(["cat", train[0]], stdout=subprocess.PIPE) as cat:
        cost = aitken.cost(*command, *flags, repeats=1, stdin=cat.stdout)
    test = [stand_in.test[0], "--labels", stand_in.test[1], "--json"]
    right = 100 * json.loads(aitken.run("eval", aitken.model, *test))["accuracy"]
    return [name, f"{right:.2f}", f"{cost.seconds:.1f}", f"{cost.megabytes:.0f}"]


def one_pass_rows(stand_in: StandIn, period: int) -> Table:
    """The default, and the paper's two methods with a first step that is chosen on a sample."""
    yield piped(stand_in, "aitken", stand_in.train)
    for optimizer, scaling in [("psa", "off"), ("sgd", "off"), ("psa", "on"), ("sgd", "on")]:
        flags = ["--preset", "paper", "--period", period, "--optimizer", optimizer]
        eta0 = stand_in.first_step(*flags, "--scaling", scaling)
        name = f"Paper's {optimizer.upper()}, scaling {scaling}, η₀ {eta0:g}"
        yield piped(stand_in, name, stand_in.train, *flags, "--scaling", scaling, "--eta0", eta0)


def ocr(aitken: Aitken, data: Path) -> Table:
    stand_in = stand_ins.ocr(aitken, data)
    yield ["OCR stand-in, 1,750,000 × 1,156", "Accuracy", "Seconds", "Peak memory, MB"]
    yield from one_pass_rows(stand_in, period=500)
    seconds, right, _ = stand_in.liblinear_problem().solve("-s 2")
    yield ["LIBLINEAR, converged", f"{right:.2f}", f"{seconds:.1f}", ""]


def fd(aitken: Aitken, _: Path) -> Table:
    stand_in = stand_ins.fd(aitken)
    (x, y), made = map(np.load, stand_in.test), stand_in.generated.seconds
    yield ["FD stand-in, 2,734,900 × 900", "Accuracy", "Seconds", "Peak memory, MB"]
    best = 100 * np.mean(np.sign(x @ synthetic.fd_truth()[1]) == y)
    yield ["The true weights; the generator's time", f"{best:.2f}", f"{made:.1f}", ""]
    yield from one_pass_rows(stand_in, period=1250)
    yield piped(stand_in, "aitken, first 500,000 rows", stand_in.first(stand_in.peer_rows))
    seconds, right = stand_in.liblinear_problem().solve("-s 2")[:2]
    yield ["LIBLINEAR, converged, first 500,000 rows", f"{right:.2f}", f"{seconds:.1f}", ""]
