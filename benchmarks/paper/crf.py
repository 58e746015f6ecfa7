"""The paper's CRF table."""

from dataclasses import replace
from pathlib import Path

from benchmarks import plots
from benchmarks.command import Table
from benchmarks.corpora import Task, Tasks, parse, read_text, write
from benchmarks.paper import runs
from benchmarks.paper.journal import Journal, Result, Scores, scores
from benchmarks.paper.page import claim, section

METHODS = {"SGD": "sgd", "SMD": "smd", "PSA": "psa", "L-BFGS": "lbfgs"}
ONE_PASS = ["SGD", "SMD", "PSA"]

# L-BFGS takes longer on this task than all the other runs together, and is left out.
WITHOUT_LBFGS = "NLPBA"
PUBLISHED = {
    "Base NP": ["92.42 (1.15)", "91.81 (41.5)", "93.31 (16.3)", "93.91 (221)"],
    "Chunking": ["92.26 (13.04)", "91.89 (350)", "93.16 (160)", "93.78 (8,694)"],
}


def timed(journal: Journal, task: Task, data: Path, *flags: object) -> Result:
    name = " ".join([task.name, *map(str, flags)])
    paper = ["--preset", "paper", "--threads", 2, "--optimizer", *flags]
    return journal.run(name, lambda aitken: runs.crf(aitken, task, data, *paper))


def shuffled(journal: Journal, task: Task, data: Path, optimizer: str) -> Scores:
    flags = ["--preset", "paper", "--threads", 1, "--optimizer", optimizer, "--shuffle", "auto"]
    return scores(
        journal.over_seeds(
            f"{task.name} {optimizer}",
            lambda aitken, seed: runs.crf(aitken, task, data, *flags, "--seed", seed),
        )
    )


def curves(journal: Journal, task: Task, data: Path) -> plots.Curves:
    """Each point is a run of its own: on the start of the file, or of fewer iterations."""
    sentences = parse(read_text(task.train))

    def start(share: int) -> Task:
        path = write(task.train.with_suffix(f".{share}"), sentences[: len(sentences) // share])
        return replace(task, name=f"{task.name}, 1/{share}", train=path)

    starts = [*map(start, [16, 8, 4, 2]), task]
    found = {
        name: [timed(journal, part, data, METHODS[name]) for part in starts] for name in ONE_PASS
    }
    early = [timed(journal, task, data, "lbfgs", "--iterations", most) for most in [15, 25, 40]]
    return {**found, "L-BFGS": [*early, timed(journal, task, data, "lbfgs")]}


@section
def crf(journal: Journal, data: Path) -> Table:
    """The runs of the table keep the order of the file, and have a weight for every pair.

    L-BFGS has the preset's penalty, `--l2 0.5`. "Beats" is judged on three shuffles of each task.
    """
    made = Tasks(data, journal.aitken.work)
    tasks = [made.base_np(), made.chunking(), made.nlpba(), made.biocreative()]
    yield ["F1 (seconds)", *METHODS]
    ours: dict[str, dict[str, Result]] = {}
    spreads: dict[str, dict[str, Scores]] = {}
    for task in tasks:
        names = ONE_PASS if task.name == WITHOUT_LBFGS else list(METHODS)
        own = ours[task.name] = {name: timed(journal, task, data, METHODS[name]) for name in names}
        spreads[task.name] = {key: shuffled(journal, task, data, METHODS[key]) for key in ONE_PASS}
        yield [task.name, *(runs.cell(own[name]) if name in own else "" for name in METHODS)]
        if task.name in PUBLISHED:
            yield ["In the paper", *PUBLISHED[task.name]]
    with plots.figure(journal.aitken.work, "crf", 1, 2) as panels:
        plots.draw_curves(panels[0], curves(journal, tasks[1], data), "Chunking, F1", "sentences")

    yield []
    yield ["Claim", "Result"]
    for rival in ["SGD", "SMD"]:
        ahead = {task: own["PSA"].lead(own[rival]) > 0 for task, own in spreads.items()}
        yield claim(f"In one pass, PSA beats {rival}", ahead)
    near = {
        task: own["L-BFGS"]["score"] - own["PSA"]["score"] < 1
        for task, own in ours.items()
        if "L-BFGS" in own
    }
    yield claim("One pass of PSA comes within 1 F1 of L-BFGS", near)
    for rival, times in [("SMD", 2), ("L-BFGS", 10)]:
        faster = {
            t: own[rival]["seconds"] > times * own["PSA"]["seconds"]
            for t, own in ours.items()
            if rival in own
        }
        yield claim(f"PSA is over {times} times as fast as {rival}", faster)
