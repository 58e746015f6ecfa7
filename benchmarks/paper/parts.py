"""What each part of the default gains, and how the other one-pass optimisers do in its place."""

from collections.abc import Callable
from pathlib import Path
from statistics import mean

from benchmarks import linear_sets
from benchmarks.command import Aitken, Table
from benchmarks.corpora import Task, Tasks
from benchmarks.paper import runs
from benchmarks.paper.cnn import Digits
from benchmarks.paper.journal import Journal, Result, Scores, scores
from benchmarks.paper.page import claim, section

PAPER = "--preset paper --shuffle auto"
LADDER = {
    "The paper's SGD, shuffled": f"{PAPER} --optimizer sgd",
    "+ PSA with γ replaced by its mean": f"{PAPER} --gamma mean",
    "+ Aitken's γ: PSA as published": PAPER,
    "+ row clocks and scaled steps": "--average off --margin 0 --span-states off",
    "+ averaging": "--margin 0 --span-states off",
    "+ margin": "--span-states off",
    "+ span states: the default": "",
}

# The flags for a CRF, a linear model and a net; None where it does not apply.
SWAPS: dict[str, list[str | None]] = {
    "The default": [""] * 3,
    "γ replaced by its mean": ["--gamma mean"] * 3,
    "No averaging": ["--average off"] * 3,
    "SGD in place of PSA": ["--optimizer sgd"] * 3,
    "AdaGrad": ["--optimizer adagrad"] * 3,
    "SMD": ["--optimizer smd", "--optimizer smd", None],
    "TONGA": [None, None, "--optimizer tonga"],
}

Column = Callable[[str], Scores]


def columns(journal: Journal, data: Path) -> dict[str, Column]:
    """For each task, what gives its scores under some flags."""
    made, digits = Tasks(data, journal.aitken.work), Digits(journal, data)

    def column(name: str, train: Callable[[Aitken, str, int], Result]) -> Column:
        return lambda flags: scores(
            journal.over_seeds(f"{name} {flags}", lambda aitken, seed: train(aitken, flags, seed))
        )

    def tagging(task: Task) -> Column:
        return column(
            task.name,
            lambda aitken, flags, seed: runs.crf(
                aitken, task, data, *flags.split(), "--threads", 1, "--seed", seed
            ),
        )

    def linear(aitken: Aitken, flags: str, seed: int) -> Result:
        more = [*flags.split(), "--threads", 1, "--seed", seed]
        files = (linear_sets.paths(data, name) for name in linear_sets.SETS)
        return {"score": mean(linear_sets.accuracy(aitken, pair, *more) for pair in files)}

    def net(aitken: Aitken, flags: str, seed: int) -> Result:
        optimizer = "" if "--optimizer" in flags else "--optimizer psa"
        run = digits.train(aitken, f"--net small {optimizer} {flags}", seed)
        return {"score": 100 - run["score"]}

    tasks = [made.base_np(), made.chunking(), made.nlpba(), made.biocreative()]
    found = {task.name: tagging(task) for task in tasks}
    return {**found, "Six linear sets": column("linear", linear), "MNIST": column("MNIST", net)}


@section
def parts(journal: Journal, data: Path) -> Table:
    """Each row adds one part. The last replaces PSA in the default, and is compared with that."""
    tasks = columns(journal, data)
    names = list(tasks)[:4]
    yield ["F1", *names, "Mean gain"]
    before, found = None, {}
    for step, flags in {**LADDER, "The default with AdaGrad": "--optimizer adagrad"}.items():
        row = found[flags] = {name: tasks[name](flags) for name in names}
        now = mean(cell.mean for cell in row.values())
        cells = (f"{cell.mean:.2f}" for cell in row.values())
        yield [step, *cells, "" if before is None else f"{now - before:+.2f}"]
        before = now

    yield []
    yield ["Claim", "Result"]
    own, control = found[PAPER], found[f"{PAPER} --gamma mean"]
    beats = {name: own[name].lead(control[name]) > 0 for name in names}
    yield claim("Each weight's own γ beats the mean γ", beats)


@section
def swaps(journal: Journal, data: Path) -> Table:
    """Each row changes one thing in the default. The net is `--net small` under PSA."""
    tasks = columns(journal, data)
    yield ["F1 or accuracy, 3 seeds", *tasks]
    swapped: dict[str, dict[str, Scores]] = {}
    for swap, (crf, linear, net) in SWAPS.items():
        pairs = zip(tasks.items(), [*[crf] * 4, linear, net], strict=True)
        swapped[swap] = {name: run(flags) for (name, run), flags in pairs if flags is not None}
        yield [swap, *(str(swapped[swap].get(name, "")) for name in tasks)]

    yield []
    yield ["Claim", "Result"]
    default = swapped["The default"]
    control = {n: default[n].lead(swapped["γ replaced by its mean"][n]) > 0 for n in tasks}
    yield claim("In the default, each weight's own γ beats the mean γ", control)
    unbeaten = {
        name: all(swapped[rival].get(name, own).lead(own) <= 0 for rival in list(SWAPS)[3:])
        for name, own in default.items()
    }
    yield claim("No other one-pass optimiser beats the default", unbeaten)
