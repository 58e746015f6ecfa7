"""The paper's table for its net on MNIST."""

from pathlib import Path

from benchmarks import plots, synthetic
from benchmarks.command import Aitken, Table
from benchmarks.corpora import MNIST
from benchmarks.paper import runs
from benchmarks.paper.journal import Journal, Result, scores
from benchmarks.paper.page import claim, section

SGD = "--optimizer sgd --layer-trick off --eta0 0.0025"

# Each run's flags, and the paper's error, seconds and squared error.
RUNS = {
    "SGD (1)": (SGD, "2.36 (267)", "2,785"),
    "SGD (140)": (f"{SGD} --passes 140", "0.99 (37,336)", "82"),
    "TONGA (1)": ("--optimizer tonga", "2.00 (500)", ""),
    "PSA (1)": ("--layer-trick off", "2.31 (312)", "2,390"),
    "PSA, layer trick (1)": ("", "1.97 (311)", "2,113"),
    "PSA, re-start (1)": ("--restart-after 10000", "1.90 (254)", ""),
}


class Digits:
    def __init__(self, journal: Journal, data: Path) -> None:
        self.journal = journal
        self.images, self.labels, *test = (synthetic.read_idx(data / name) for name in MNIST)
        self.test = self.write("test", *test)
        self.starts = {
            count: self.write(f"first-{count}", self.images[:count], self.labels[:count])
            for count in [3750, 7500, 15_000, 60_000]
        }

    def write(self, name: str, *arrays: synthetic.Array) -> runs.Arrays:
        images, labels = arrays
        path = self.journal.aitken.work / f"{name}.npy"
        return synthetic.write_arrays(path, len(images), iter([(images, labels)]))

    def train(self, aitken: Aitken, flags: str, seed: int, count: int = 60_000) -> Result:
        """The score is the error."""
        all_flags = [*flags.split(), "--threads", 1, "--seed", seed]
        run = runs.arrays(aitken, "cnn", self.starts[count], self.test, *all_flags)
        return {**run, "score": 100 - run["score"]}

    def timed(self, flags: str, count: int = 60_000) -> Result:
        flags = f"--preset paper {flags}"
        return self.journal.run(f"{flags}, {count}", lambda a: self.train(a, flags, 0, count))

    def over_seeds(self, flags: str) -> list[Result]:
        def one(aitken: Aitken, seed: int) -> Result:
            return self.train(aitken, f"--preset paper {flags}", seed)

        others = [] if "--passes" in flags else [1, 2]
        return [self.timed(flags), *self.journal.over_seeds(flags, one, others)]


@section
def cnn(journal: Journal, data: Path) -> Table:
    digits = Digits(journal, data)
    ours = {name: digits.over_seeds(flags) for name, (flags, *_) in RUNS.items()}
    errors = {name: scores(results) for name, results in ours.items()}
    yield ["Method", "Paper: error (s)", "Error, %", "Seconds", "Paper: mse", "Squared error, sum"]
    for name, (_, published, squared) in RUNS.items():
        first = ours[name][0]
        figures = [str(errors[name]), f"{first['seconds']:.3g}"]
        yield [name, published, *figures, squared, f"{first['squared']:,.0f}"]
    curves = {
        name.removesuffix(" (1)"): [digits.timed(RUNS[name][0], count) for count in digits.starts]
        for name in ["SGD (1)", "TONGA (1)", "PSA (1)", "PSA, layer trick (1)"]
    }
    curves["SGD"] += [digits.timed(f"{SGD} --passes {passes}") for passes in [3, 10, 140]]
    with plots.figure("cnn", 1, 2) as panels:
        plots.draw_curves(panels[0], curves, "test error, %", "images")

    yield []
    yield ["Claim", "Result"]
    for text, better, worse in [
        ("In one pass, PSA beats SGD", "PSA (1)", "SGD (1)"),
        ("The layer trick helps", "PSA, layer trick (1)", "PSA (1)"),
        ("The re-start helps further", "PSA, re-start (1)", "PSA, layer trick (1)"),
        ("Many passes of SGD still beat them all", "SGD (140)", "PSA, re-start (1)"),
    ]:
        yield claim(text, {"MNIST": errors[better].lead(errors[worse]) < 0})
    psa, tonga = "PSA, layer trick (1)", "TONGA (1)"
    yield claim(
        "With the layer trick, PSA is no worse than TONGA",
        {"MNIST": errors[psa].lead(errors[tonga]) <= 0},
    )
    yield claim(
        "PSA is faster than TONGA", {"MNIST": ours[psa][0]["seconds"] < ours[tonga][0]["seconds"]}
    )
