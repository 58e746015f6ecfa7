"""The CRF's tables."""

from dataclasses import replace
from pathlib import Path
from random import Random
from statistics import mean

from benchmarks import plots
from benchmarks.command import SEEDS, Aitken, Table, spread
from benchmarks.corpora import Sentence, Task, Tasks, parse, read_text, write
from benchmarks.crfsuite import Crfsuite
from benchmarks.scoring import biocreative_f1, calibration_error, resumed_f1


def accuracy(aitken: Aitken, data: Path) -> Table:
    tasks = Tasks(data, aitken.work)
    yield [
        "Task",
        "F1, 5 seeds",
        "Calibration error",
        "Seconds",
        "Paper's PSA",
        "Paper's SGD",
        "Paper's weights",
    ]
    of_paper = [tasks.base_np(), tasks.chunking(), tasks.nlpba(), tasks.biocreative()]
    for task in [*of_paper, tasks.spanish()]:

        def f1(*flags: object, task: Task = task) -> float:
            strict = aitken.f1(task, *flags)
            return biocreative_f1(aitken, task, tasks.data) if "Creative" in task.name else strict

        runs = [(f1("--seed", seed), calibration_error(aitken, task)) for seed in SEEDS]
        yield [
            task.name,
            spread([run[0] for run in runs]),
            f"{mean(run[1] for run in runs):.4f}",
            f"{aitken.training_cost(task).seconds:.2f}",
            f"{f1('--preset', 'paper'):.2f}",
            f"{f1('--preset', 'paper', '--optimizer', 'sgd'):.2f}",
            f"{aitken.train(task, '--preset', 'paper')['weights']:,}",
        ]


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


def draw(points: dict[str, tuple[float, float]]) -> None:
    """The README's plot."""
    points["aitken, one pass"] = points.pop("aitken, --threads 2")
    del points["aitken, --threads 1"]
    with plots.figure("chunking", 1, 1) as panels:
        panel = panels[0][0]
        for at, (name, point) in enumerate(sorted(points.items(), key=lambda item: item[1])):
            tool, how = name.split(", ", 1)
            panel.plot(*point, "o", color="C3" if tool == "aitken" else "C0", label=tool)
            place = {"xytext": (0, -14 if at % 2 else 7), "textcoords": "offset points"}
            panel.annotate(how, point, ha="center", **place)
        panel.set(xscale="log", xlabel="seconds to train", ylabel="F1, CoNLL-2000 chunking")
        panel.xaxis.set_major_formatter("{x:g}")
        panel.margins(0.1, 0.2)


def speed(aitken: Aitken, data: Path) -> Table:
    tasks = Tasks(data, aitken.work)
    task = tasks.chunking()
    train, test = parse(read_text(task.train)), parse(read_text(task.test))
    peer = Crfsuite(tasks.template, aitken.work / "peer.crfsuite")
    yield ["Chunking", "Seconds", "Speed against L-BFGS", "F1", "Model, MB"]
    baseline = peer.train(train, "lbfgs")
    times = -(-1_000_000 // sum(map(len, test)))
    peer_tagging = sorted(peer.tag(test, times)[1] for _ in range(3))[1]

    points: dict[str, tuple[float, float]] = {}

    def row(name: str, seconds: float, f1: float, size: int) -> list[str]:
        points[name] = seconds, f1
        return [
            name,
            f"{seconds:.3g}",
            f"{baseline / seconds:.0f}×",
            f"{f1:.2f}",
            f"{size / 1e6:.1f}",
        ]

    def peer_row(name: str, seconds: float) -> list[str]:
        return row(
            f"CRFsuite, {name}",
            seconds,
            span_f1(test, peer.tag(test)[0]),
            peer.model.stat().st_size,
        )

    yield peer_row("L-BFGS (its default)", baseline)
    yield peer_row("averaged perceptron, 10 passes", peer.train(train, "ap", max_iterations=10))
    yield peer_row("passive-aggressive, 5 passes", peer.train(train, "pa", max_iterations=5))
    yield peer_row("passive-aggressive, 1 pass", peer.train(train, "pa", max_iterations=1))
    for flags in ["--passes auto", "--threads 1", "--threads 2"]:
        seconds = aitken.training_cost(task, *flags.split()).seconds
        f1 = aitken.f1(task, *flags.split())
        yield row(f"aitken, {flags}", seconds, f1, aitken.model.stat().st_size)
    draw(points)
    reading = aitken.reading_cost("crf", task.train, 1).seconds
    yield ["aitken, reading alone", f"{reading:.2g}", "", "", ""]

    yield []
    million = write(aitken.work / "million.txt", [[row[:-1] for row in s] for s in test] * times)
    yield [f"Tagging {times * sum(map(len, test)):,} tokens", "Seconds", "Speed"]
    yield ["CRFsuite, on ready attributes", f"{peer_tagging:.3g}", "1×"]
    for threads in [1, 2]:
        seconds = aitken.cost("predict", aitken.model, million, "--threads", threads).seconds
        yield [f"aitken, --threads {threads}", f"{seconds:.3g}", f"{peer_tagging / seconds:.1f}×"]


def scale(aitken: Aitken, data: Path) -> Table:
    tasks = Tasks(data, aitken.work)
    once = tasks.chunking()
    tenfold = write(aitken.work / "tenfold.train", parse(read_text(once.train)) * 10)
    yield ["Training", "Seconds", "Peak memory, MB", "Model, MB"]
    for task in [once, replace(once, name="Chunking, 10 times over", train=tenfold), tasks.joint()]:
        cost = aitken.training_cost(task, repeats=3)
        size = aitken.model.stat().st_size / 1e6
        yield [task.name, f"{cost.seconds:.2f}", f"{cost.megabytes:.0f}", f"{size:.1f}"]
    yield []
    yield ["Chunking", "F1, 5 seeds"]
    yield ["One run", spread([aitken.f1(once, "--seed", seed) for seed in SEEDS])]
    yield [
        "Resumed on the second half",
        spread([resumed_f1(aitken, once, "--seed", seed) for seed in SEEDS]),
    ]
