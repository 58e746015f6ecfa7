"""The paper's table for its net on MNIST."""

from pathlib import Path

from benchmarks import synthetic
from benchmarks.command import Aitken, Table
from benchmarks.corpora import MNIST
from benchmarks.paper import runs
from benchmarks.paper.journal import Journal, Result, scores
from benchmarks.paper.page import claim, section

SGD = "--optimizer sgd --layer-trick off --eta0 0.0025"

# The paper makes 140 passes, which would take longer than all the other tables together.
MANY_PASSES = 20

# Each run's flags, and the paper's error and seconds.
RUNS = {
    "SGD (1)": (SGD, "2.36 (267)"),
    "SGD (many)": (f"{SGD} --passes {MANY_PASSES}", "0.99 (37,336)"),
    "TONGA (1)": ("--optimizer tonga", "2.00 (500)"),
    "PSA (1)": ("--layer-trick off", "2.31 (312)"),
    "PSA, layer trick (1)": ("", "1.97 (311)"),
    "PSA, re-start (1)": ("--restart-after 10000", "1.90 (254)"),
}


class Digits:
    def __init__(self, journal: Journal, data: Path) -> None:
        self.journal = journal
        arrays = [synthetic.read_idx(data / name) for name in MNIST]
        self.files = self.write("train", *arrays[:2]), self.write("test", *arrays[2:])

    def write(self, name: str, *arrays: synthetic.Array) -> runs.Arrays:
        images, labels = arrays
        path = self.journal.aitken.work / f"{name}.npy"
        return synthetic.write_arrays(path, len(images), iter([(images, labels)]))

    def train(self, aitken: Aitken, flags: str, seed: int) -> Result:
        """The score is the error."""
        all_flags = [*flags.split(), "--threads", 1, "--seed", seed]
        run = runs.arrays(aitken, "cnn", *self.files, *all_flags)
        return {**run, "score": 100 - run["score"]}

    def over_seeds(self, flags: str) -> list[Result]:
        def one(aitken: Aitken, seed: int) -> Result:
            return self.train(aitken, f"--preset paper {flags}", seed)

        # Seed 0 runs alone, since it is timed.
        timed = self.journal.run(f"{flags}, timed", lambda aitken: one(aitken, 0))
        others = [] if "--passes" in flags else [1, 2]
        return [timed, *self.journal.over_seeds(flags, one, others)]


@section
def cnn(journal: Journal, data: Path) -> Table:
    """The poster gives no first weights, step size or batch size.

    The last two were chosen on held-out training images. Our time for the re-start includes its
    ten passes of SGD, which the paper's time seems to leave out.
    """
    digits = Digits(journal, data)
    ours = {name: digits.over_seeds(flags) for name, (flags, *_) in RUNS.items()}
    errors = {name: scores(results) for name, results in ours.items()}
    yield ["Method", "Error, % (seconds)", "In the paper"]
    for name, (_, published) in RUNS.items():
        yield [name, f"{errors[name]} ({ours[name][0]['seconds']:.3g})", published]

    yield []
    yield ["Claim", "Result"]
    for text, better, worse in [
        ("In one pass, PSA beats SGD", "PSA (1)", "SGD (1)"),
        ("The layer trick helps", "PSA, layer trick (1)", "PSA (1)"),
        ("The re-start helps further", "PSA, re-start (1)", "PSA, layer trick (1)"),
        ("Many passes of SGD still beat them all", "SGD (many)", "PSA, re-start (1)"),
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
