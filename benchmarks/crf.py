"""The CRF's tables."""

import json
import os
from dataclasses import replace
from pathlib import Path
from random import Random
from statistics import median

from benchmarks import plots
from benchmarks.command import REPEATS, SEEDS, Aitken, Cost, Table, of_peer, spread
from benchmarks.corpora import Sentence, Task, Tasks, parse, read_text, write
from benchmarks.crfsuite import Crfsuite
from benchmarks.scoring import biocreative_f1, calibration_error, resumed_f1

THREADS = {"1 thread": ["--threads", "1"], "2 threads": ["--threads", "2"]}

# Tagging is timed on the test file, repeated until it has this many tokens.
TAGGED_TOKENS = 1_000_000


def f1_over_seeds(aitken: Aitken, task: Task, data: Path) -> list[float]:
    def f1(own: Aitken, seed: int) -> float:
        strict = own.f1(task, "--seed", seed)
        return biocreative_f1(own, task, data) if "Creative" in task.name else strict

    return aitken.over_seeds(f1)


def accuracy(aitken: Aitken, data: Path) -> Table:
    """The calibration error is that of seed 0."""
    tasks = Tasks(data, aitken.work)
    yield ["Task", "F1", "Calibration error, %"]
    of_paper = [tasks.base_np(), tasks.chunking(), tasks.nlpba(), tasks.biocreative()]
    for task in [*of_paper, tasks.spanish()]:
        scores = f1_over_seeds(aitken, task, data)
        aitken.train(task)
        yield [task.name, spread(scores), f"{100 * calibration_error(aitken, task):.2f}"]


def with_half_of_the_tags(task: Task, seed: int) -> tuple[Task, Task]:
    """The task with a random half of its tags hidden, and with a random half of its sentences."""
    sentences, random = parse(read_text(task.train)), Random(seed)
    hidden = [[[*row[:-1], random.choice([row[-1], "?"])] for row in s] for s in sentences]
    half = random.sample(sentences, len(sentences) // 2)
    flags = (*task.flags, "--unknown-label", "?")
    return (
        replace(task, train=write(task.train.with_suffix(".hidden"), hidden), flags=flags),
        replace(task, train=write(task.train.with_suffix(".half"), half)),
    )


def partial(aitken: Aitken, data: Path) -> Table:
    task = Tasks(data, aitken.work).chunking()
    runs = [
        [aitken.f1(own, "--seed", seed) for own in with_half_of_the_tags(task, seed)]
        for seed in SEEDS
    ]
    yield ["Chunking", "F1, 5 seeds"]
    yield ["Half of the tags, at random", spread([run[0] for run in runs])]
    yield ["Half of the sentences", spread([run[1] for run in runs])]


def span_f1(sentences: list[Sentence], labels: list[list[str]]) -> float:
    """Chunk F1 of IOB2 labels, by conlleval's rules."""

    def spans(tags: list[str]) -> set[tuple[int, int, str]]:
        found: list[tuple[int, int, str]] = []
        for at, tag in enumerate(tags):
            if tag != "O":
                goes_on = tag[0] == "I" and at > 0 and tags[at - 1][2:] == tag[2:]
                found.append((found.pop()[0] if goes_on else at, at, tag[2:]))
        return set(found)

    pairs = [
        (spans([row[-1] for row in s]), spans(tags))
        for s, tags in zip(sentences, labels, strict=True)
    ]
    return 200 * sum(len(a & b) for a, b in pairs) / sum(len(a) + len(b) for a, b in pairs)


def draw(work: Path, points: dict[str, tuple[float, float]]) -> None:
    """The README's plot."""
    points["aitken, one pass"] = points.pop("aitken, 2 threads")
    del points["aitken, 1 thread"]
    with plots.figure(work, "chunking", 1, 1) as panels:
        panel = panels[0][0]
        for at, (name, point) in enumerate(sorted(points.items(), key=lambda item: item[1])):
            tool, how = name.split(", ", 1)
            panel.plot(*point, "o", color="C3" if tool == "aitken" else "C0", label=tool)
            place = {"xytext": (0, -14 if at % 2 else 7), "textcoords": "offset points"}
            panel.annotate(how.replace("`", ""), point, ha="center", **place)
        panel.set(xscale="log", xlabel="seconds to train", ylabel="F1, CoNLL-2000 chunking")
        panel.xaxis.set_major_formatter("{x:g}")
        panel.margins(0.1, 0.2)


def speed(aitken: Aitken, data: Path) -> Table:
    """Training and tagging against CRFsuite, which has one thread and its default settings.

    Its training time is one run of the call that trains and saves. Its tagging time is that of
    `Tagger.tag` over ready `ItemSequence`s, with the model of L-BFGS already open. aitken's times
    include reading the text, making features, and opening or saving the model. Reading alone
    splits the text into sentences and columns on one thread, and makes no features.
    """
    tasks = Tasks(data, aitken.work)
    task = tasks.chunking()
    train, test = parse(read_text(task.train)), parse(read_text(task.test))
    peer = Crfsuite(tasks.template, aitken.work / "peer.crfsuite")
    baseline = peer.train(train, "lbfgs")
    times = -(-TAGGED_TOKENS // sum(map(len, test)))
    peer_tagging = median(peer.tag(test, times)[1] for _ in range(REPEATS))
    our_f1 = aitken.f1(task)
    points: dict[str, tuple[float, float]] = {}

    def row(name: str, shown: str, seconds: float, f1: float, model: Path) -> list[str]:
        points[name] = seconds, f1
        score = of_peer(f"{f1:.2f}", model == peer.model and round(f1, 2) > round(our_f1, 2))
        size = model.stat().st_size / 1e6
        return [name, shown, f"{baseline / seconds:.0f}×", score, f"{size:.1f}"]

    def peer_row(name: str, seconds: float) -> list[str]:
        f1 = span_f1(test, peer.tag(test)[0])
        return row(f"CRFsuite, {name}", f"{seconds:.2f}", seconds, f1, peer.model)

    yield ["Training on chunking", "Seconds (CPU)", "Speed", "F1", "Model, MB"]
    yield peer_row("L-BFGS (its default)", baseline)
    yield peer_row("averaged perceptron, 10 passes", peer.train(train, "ap", max_iterations=10))
    yield peer_row("passive-aggressive, 5 passes", peer.train(train, "pa", max_iterations=5))
    yield peer_row("passive-aggressive, 1 pass", peer.train(train, "pa", max_iterations=1))
    for name, flags in {"`--passes auto`": ["--passes", "auto"], **THREADS}.items():
        cost, f1 = aitken.training_cost(task, *flags), aitken.f1(task, *flags)
        yield row(f"aitken, {name}", str(cost), cost.seconds, f1, aitken.model)
    yield ["aitken, reading alone", str(aitken.reading_cost("crf", task.train, 1)), "", "", ""]
    draw(aitken.work, points)

    yield []
    million = write(aitken.work / "million.txt", [[row[:-1] for row in s] for s in test] * times)
    yield [f"Tagging {times * sum(map(len, test)):,} tokens", "Seconds (CPU)", "Speed"]
    yield ["CRFsuite", f"{peer_tagging:.2f}", "1×"]
    for name, flags in THREADS.items():
        cost = aitken.cost("predict", aitken.model, million, *flags)
        yield [f"aitken, {name}", str(cost), f"{peer_tagging / cost.seconds:.1f}×"]


def threads(aitken: Aitken, data: Path) -> Table:
    """One and two threads take turns, so that a change in the machine's speed affects both.

    On NLPBA, `perf record` divides the CPU time so: 43% for scores, lattices and steps, which are
    serial; 43% for making features and 3% for packing rows, which run on other threads; and 11% for
    filling the shuffle buffer, averaging and saving, which run alone. That limits the speed-up to
    about 1.8 on any number of cores.
    """
    tasks = Tasks(data, aitken.work)
    yield ["Training, seconds (CPU)", *THREADS, "Speed-up"]
    for task in [tasks.nlpba(), tasks.morphology()]:
        turns = [
            [aitken.training_cost(task, *flags, repeats=1) for flags in THREADS.values()]
            for _ in range(REPEATS)
        ]
        one, two = map(Cost.of_runs, zip(*turns, strict=True))
        yield [task.name, str(one), str(two), f"{one.seconds / two.seconds:.2f}×"]


def tags(aitken: Aitken, data: Path) -> Table:
    """Large tag sets. With the command of 0.1.0 in `AITKEN_RELEASE`, that is measured too.

    `--optimizer smd` needs exact gradients, so a step of no length with it gives the same weights
    in dense rows, which the exact lattice decodes.
    """
    tasks = Tasks(data, aitken.work)
    morphology = tasks.morphology()
    once = replace(morphology, name="Morphology, `--passes 1`", flags=("--passes", "1"))
    yield ["Task", "Seconds (CPU)", "Peak memory, MB", "Tokens right, %", "With exact decoding"]

    def cells(build: Aitken, task: Task) -> list[str]:
        cost = build.training_cost(task)
        right = json.loads(build.run("eval", build.model, task.test, "--json"))["accuracy"]
        return [str(cost), f"{cost.megabytes:.0f}", f"{100 * right:.2f}"]

    if release := os.environ.get("AITKEN_RELEASE"):
        old = cells(Aitken(Path(release), aitken.work), morphology)
        yield ["Morphology, version 0.1.0", *old, old[-1]]
    for task in [morphology, once, tasks.joint()]:
        pruned = cells(aitken, task)
        first = write(aitken.work / "first", parse(read_text(task.train))[:1])
        flags = ["--resume", aitken.model, "--optimizer", "smd", "--eta0", "1e-12"]
        exact = aitken.train(replace(task, train=first), *flags)["test"]["accuracy"]
        yield [task.name, *pruned, f"{100 * exact:.2f}"]


def scale(aitken: Aitken, data: Path) -> Table:
    tasks = Tasks(data, aitken.work)
    once = tasks.chunking()
    tenfold = write(aitken.work / "tenfold.train", parse(read_text(once.train)) * 10)
    yield ["Training", "Seconds (CPU)", "Peak memory, MB", "Model, MB"]
    for task in [once, replace(once, name="Chunking, 10 times over", train=tenfold)]:
        cost = aitken.training_cost(task, repeats=3)
        size = aitken.model.stat().st_size / 1e6
        yield [task.name, str(cost), f"{cost.megabytes:.0f}", f"{size:.1f}"]
    yield []
    yield ["Chunking", "F1, 5 seeds"]
    yield ["One run", spread([aitken.f1(once, "--seed", seed) for seed in SEEDS])]
    yield [
        "Resumed on the second half",
        spread([resumed_f1(aitken, once, "--seed", seed) for seed in SEEDS]),
    ]
