"""Checkpoints, bounded memory, drift and Dask."""

import json
import os
import random
import subprocess
import tempfile
import time
import zlib
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from benchmarks import streams, synthetic
from benchmarks.command import LAUNCHER, REPEATS, SEEDS, Aitken, Cost, Table, spread
from benchmarks.corpora import MNIST, Task, Tasks, parse, read_text
from benchmarks.crfsuite import attributes

# The job for Dask takes one worker about this long.
JOB_SECONDS = 60

# The kills of each kind of model, with the shuffle and again without it.
KILLS = 10
ENDLESS_ROWS = 30_000_000


def kills(aitken: Aitken, data: Path) -> Table:
    """A run gets SIGKILL at a random moment. A kill before the first checkpoint is not counted.

    The CRF learns Base NP, the linear model 300,000 generated rows, and the net 3,000 digits.
    """
    yield ["Model", "Kills", "Before the last checkpoint", "Identical once resumed"]
    chunking, work, chance = Tasks(data, aitken.work).base_np(), aitken.work, random.Random(0)
    rows = work / "rows"
    rows.write_bytes(b"".join(streams.new_features(300_000)))
    images, labels = (synthetic.read_idx(data / name)[:3000] for name in MNIST[:2])
    digits = synthetic.write_arrays(work / "digits.npy", 3000, iter([(images, labels)]))
    # The rows outgrow their shuffle buffer, and their features the memory.
    jobs: list[tuple[int, list[object]]] = [
        (3000, ["crf", chunking.train, *chunking.flags]),
        (60_000, ["linear", rows, "--max-memory", "48M"]),
        (500, ["cnn", digits[0], "--labels", digits[1], "--net", "small", "--passes", 1]),
    ]
    for every, job in jobs:
        tally = Counter[str]()
        for shuffle in ["auto", "off"]:
            train = [str(aitken.binary), "train", *map(str, job), "--shuffle", shuffle, "-q", "-o"]
            saving = [*train, str(aitken.model), "--checkpoint-every", str(every)]
            quietly: Any = {"stderr": subprocess.DEVNULL}
            subprocess.run([*train, work / "whole"], check=True, **quietly)
            # A new run refuses to replace the checkpoint that the last kill left.
            aitken.model.unlink(missing_ok=True)
            start = time.perf_counter()
            subprocess.run(saving, check=True, **quietly)
            seconds, count = time.perf_counter() - start, tally["kills"] + KILLS
            total = json.loads(aitken.run("inspect", work / "whole", "--json"))["examples"]
            while tally["kills"] < count:
                aitken.model.unlink(missing_ok=True)
                with subprocess.Popen(saving, **quietly) as child:
                    time.sleep(chance.uniform(0, seconds))
                    child.kill()
                if aitken.model.exists():
                    learned = json.loads(aitken.run("inspect", aitken.model, "--json", "--top", 0))
                    resuming = [*train, str(work / "m"), "--resume", str(aitken.model)]
                    subprocess.run(resuming, check=True, **quietly)
                    equal = (work / "m").read_bytes() == (work / "whole").read_bytes()
                    (work / "m").unlink()
                    tally.update(kills=1, middle=learned["examples"] < total, equal=equal)
        yield [str(job[0]), *(str(tally[key]) for key in ["kills", "middle", "equal"])]


def endless(aitken: Aitken, _: Path) -> Table:
    """The generator shares the cores. The rates are those of the second and the last tenth."""
    yield ["Rows", "Bound, MB", "Peak, MB", "Rows a second, early", "Late"]
    rows, log = ENDLESS_ROWS, aitken.work / "log"
    flags = ["--shuffle", "off", "--max-memory", "256M", "--checkpoint-every", "10s", "--log", log]
    command = [aitken.work / "output", aitken.binary, "train", "linear", "-", "-o", aitken.model]
    launch = ["python3", "-S", "-c", LAUNCHER, *map(str, [*command, *flags, "-q"])]
    with subprocess.Popen(launch, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        assert child.stdin
        child.stdin.writelines(streams.new_features(rows))
        peak = int(child.communicate()[0].split()[1]) * 1024 / 1e6
    lines = [line for line in map(json.loads, log.open()) if line["event"] == "progress"]
    examples, seconds = ([line[key] for line in lines] for key in ["examples", "seconds"])
    rates = rows / 10 / np.diff(np.interp(np.linspace(0, rows, 11), examples, seconds))
    figures = [f"{rates[1]:,.0f}", f"{rates[-1]:,.0f}"]
    yield [f"{examples[-1]:,}", f"{2**28 / 1e6:.0f}", f"{peak:.0f}", *figures]


def renamed(task: Task, template: Path, name: Callable[[str, bool], str | None]) -> Task:
    """The task in CRFsuite's format, with its attributes under other names or left out."""

    def write(source: Path, is_training: bool) -> Path:
        path = source.with_suffix(f"{source.suffix}.attributes")
        with path.open("w") as file:
            for sentence in parse(read_text(source)):
                for row, own in zip(sentence, attributes(sentence, template), strict=True):
                    names = filter(None, (name(one, is_training) for one in own))
                    print(row[-1], *names, sep="\t", file=file)
                print(file=file)
        return path

    flags = ("--format", "crfsuite", "--span-states", "on")
    return replace(task, train=write(task.train, True), test=write(task.test, False), flags=flags)


def memory(aitken: Aitken, data: Path) -> Table:
    tasks = Tasks(data, aitken.work)
    task = tasks.chunking()
    yield ["Chunking", "Bound, MB", "Peak, MB", "F1", "Seconds"]
    natural = aitken.training_cost(task, repeats=1).megabytes
    for name, share in [("No bound", 0), ("Half", 2), ("A quarter", 4)]:
        bound = ["--max-memory", f"{natural / share:.1f}MB"] if share else []
        scores = [aitken.f1(task, *bound, "--seed", seed) for seed in SEEDS]
        cost = aitken.training_cost(task, *bound, repeats=3)
        figures = [f"{cost.megabytes:.1f}", spread(scores), f"{cost.seconds:.2f}"]
        yield [name, f"{natural / share:.1f}" if share else "", *figures]


def eviction(aitken: Aitken, data: Path) -> Table:
    """Eviction within a quarter of the memory, against two other ways to bound a model.

    The rivals are simulated by renaming or leaving out attributes. They get as many rows as the
    bounded model has, with state for all of them, and their memory for counting is ignored.
    """
    tasks = Tasks(data, aitken.work)
    task = tasks.chunking()
    bound = f"{aitken.training_cost(task, repeats=1).megabytes / 4:.1f}MB"
    scores = [aitken.f1(task, "--max-memory", bound, "--seed", seed) for seed in SEEDS]
    file = aitken.model.read_bytes()
    header = json.loads(file[8 : 8 + int.from_bytes(file[:8], "little")])
    rows = json.loads(header["__metadata__"]["aitken"])["model"]["rows"]
    yield [f"With {rows:,} rows", "F1, 5 seeds"]
    yield ["Eviction", spread(scores)]

    def admitting(least: int) -> Callable[[str, bool], str | None]:
        counts, numbers = Counter[str](), dict[str, str]()

        def name(attribute: str, is_training: bool) -> str | None:
            counts[attribute] += is_training
            if is_training and counts[attribute] == least and len(numbers) < rows:
                numbers[attribute] = str(len(numbers))
            return numbers.get(attribute)

        return name

    rivals = {f"Admitting at occurrence {least}, until full": admitting(least) for least in [2, 5]}
    rivals["Hashing"] = lambda attribute, _: str(zlib.crc32(attribute.encode()) % rows)
    for label, rename in rivals.items():
        own = renamed(task, tasks.template, rename)
        yield [label, spread([aitken.f1(own, "--seed", seed) for seed in SEEDS])]


def drift(aitken: Aitken, _: Path) -> Table:
    """Each cell is the saved model's accuracy on new rows, labelled by the weights of the moment.

    The true weights are drawn anew after a million rows. In the last column they instead turn by
    90° over two million rows.
    """
    after = [5000, 100_000]
    yield ["Accuracy", "Before", *(f"{count:,} rows after" for count in after), "Slow turn"]
    found: dict[str, list[list[float]]] = {"--drift": [], "--shuffle off": []}
    for seed in SEEDS[:3]:
        chance = np.random.default_rng(100 + seed)
        old, new = chance.standard_normal((2, streams.FEATURES))
        turn = np.linspace(0, np.pi / 2, 2_000_000, dtype=np.float32)[:, None]

        def write(name: str, x: Any, y: Any) -> list[object]:
            files = synthetic.write_arrays(aitken.work / f"{name}.npy", len(x), iter([(x, y)]))
            return [files[0], "--labels", files[1]]

        before = write("before", *streams.gaussian(old, 1_000_000, chance))
        x, y = streams.gaussian(new, after[-1], chance)
        tests = [
            write(f"test-{n}", *streams.gaussian(truth, 200_000, chance))
            for n, truth in enumerate([old, new])
        ]
        turning = streams.gaussian(np.cos(turn) * old + np.sin(turn) * new, len(turn), chance)
        cases = [(before, tests[0])]
        cases += [([*before, *write(f"after-{n}", x[:n], y[:n])], tests[1]) for n in after]
        cases += [(write("turn", *turning), tests[1])]
        for flags, results in found.items():
            results.append([])
            for train, test in cases:
                command = [aitken.binary, "train", "linear", *train, "-o", aitken.model]
                subprocess.run(
                    [*map(str, command), *flags.split()], check=True, capture_output=True
                )
                scores = json.loads(aitken.run("eval", aitken.model, *test, "--json"))
                results[-1].append(100 * scores["accuracy"])
    for flags, results in found.items():
        yield [f"`{flags}`", *(spread(list(column)) for column in zip(*results, strict=True))]


def workers(aitken: Aitken, data: Path) -> Table:
    # These need the Python package.
    from aitken import CRF
    from aitken.dask import fit
    from benchmarks.cluster import cluster

    tasks = Tasks(data, aitken.work)
    task = tasks.chunking()
    yield ["F1", "One learner", "4 workers"]
    with cluster(4):
        taggers = [CRF(template=tasks.template, seed=seed) for seed in SEEDS]
        alone = [100 * crf.fit(task.train).evaluate(task.test)["f1"] for crf in taggers]
        shared = [100 * fit(crf, [task.train]).evaluate(task.test)["f1"] for crf in taggers]
        yield ["Chunking", spread(alone), spread(shared)]


def merging(aitken: Aitken, data: Path) -> Table:
    """The cost of a round. A merge's time includes opening its models and saving the result."""
    from aitken import _native

    aitken.train(Tasks(data, aitken.work).chunking())
    file, times = aitken.model.read_bytes(), []
    for count in [1, 2, 8]:
        start = time.perf_counter()
        _native.merge([file] * count, None)
        times.append(f"{time.perf_counter() - start:.3f}")
    yield ["Model", "File, MB", "Seconds to open and save", "To merge 2", "To merge 8"]
    yield ["Chunking", f"{len(file) / 1e6:.2f}", *times]


def speed_up(aitken: Aitken, data: Path) -> Table:
    """`fit` on ten files, on a running cluster whose workers are processes of one thread.

    One and two workers take turns. The limit is two commands that never merge, and is run once.
    """
    from aitken import CRF
    from aitken.dask import fit
    from benchmarks.cluster import cluster

    tasks = Tasks(data, aitken.work)
    task, paths = tasks.chunking(), [aitken.work / f"part-{number}" for number in range(10)]
    text, flags = task.train.read_bytes(), [*task.flags, "--threads", 1, "--passes", 1, "-q"]

    def alone(files: list[Path]) -> Cost:
        own = Aitken(aitken.binary, Path(tempfile.mkdtemp(dir=aitken.work)))
        return own.cost("train", "crf", *files, *flags, "-o", own.model, repeats=1)

    paths[0].write_bytes(text * 10)
    # A short trial would take the time to start and to save for that of learning.
    copies = max(round(JOB_SECONDS / (alone(paths[:1] * 4).seconds / 4)), 1)
    for path in paths:
        path.write_bytes(text * copies)
    os.sync()

    def cpu_seconds() -> float:
        """Those of this process, which has the scheduler, and of the workers."""
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        return sum(sum(process.cpu_times()[:2]) for process in processes)

    def on_dask(workers: int) -> tuple[float, float]:
        with cluster(workers):
            start, used = time.perf_counter(), cpu_seconds()
            fit(CRF(template=tasks.template), paths)
            return time.perf_counter() - start, cpu_seconds() - used

    def apart() -> tuple[float, float]:
        with ThreadPoolExecutor(2) as threads:
            costs = list(threads.map(alone, [paths[:5], paths[5:]]))
        return max(cost.seconds for cost in costs), sum(cost.cpu_seconds for cost in costs)

    yield [f"{10 * copies} copies of chunking", "Seconds (CPU)", "Speed-up"]
    one, two = np.median([[on_dask(1), on_dask(2)] for _ in range(REPEATS)], axis=0)
    times = {"1 worker": one, "2 workers": two, "The limit: two commands, no merging": apart()}
    for name, (seconds, cpu) in times.items():
        yield [name, f"{seconds:.1f} ({cpu:.1f})", f"{one[0] / seconds:.2f}×"]
