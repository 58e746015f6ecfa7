"""Runs the aitken command, and measures it from outside."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median, stdev
from typing import IO, Any, TypeVar

from benchmarks.corpora import Task

ROOT = Path(__file__).resolve().parent.parent
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
SEEDS = range(5)
REPEATS = 5

Table = Iterator[list[str]]
T = TypeVar("T")

# A child's peak memory counts that of the process it was forked from, so a small one starts it.
LAUNCHER = """
import os, sys, time
start = time.perf_counter()
actions = [(os.POSIX_SPAWN_OPEN, 1, sys.argv[1], os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644)]
child = os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ, file_actions=actions)
_, status, usage = os.wait4(child, 0)
print(time.perf_counter() - start, usage.ru_maxrss, usage.ru_utime + usage.ru_stime)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def spread(scores: list[float], digits: int = 2) -> str:
    return f"{mean(scores):.{digits}f} ± {stdev(scores):.{digits}f}"


def of_peer(cell: str, is_ahead: bool) -> str:
    """A peer's figure is bold where it is better than ours."""
    return f"**{cell}**" if is_ahead else cell


def against(score: float, seconds: float, ours: tuple[float, float]) -> list[str]:
    """The cells of a peer's score and time, given our score and time."""
    return [
        of_peer(f"{score:.2f}", round(score, 2) > round(ours[0], 2)),
        of_peer(f"{seconds:.2f}", seconds < ours[1]),
    ]


def markdown(rows: Iterable[list[str]]) -> Iterator[str]:
    """An empty row ends a table, and the first row of each is its heading."""
    heading = True
    for row in rows:
        yield f"| {' | '.join(row)} |" if row else ""
        if heading:
            yield "|---" * len(row) + "|"
        heading = not row


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    cpu_seconds: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} ({self.cpu_seconds:.2f})"

    @staticmethod
    def of_runs(runs: Iterable["Cost"]) -> "Cost":
        """The median times and the highest peak."""
        seconds, peaks, cpu = zip(
            *((r.seconds, r.megabytes, r.cpu_seconds) for r in runs), strict=True
        )
        return Cost(median(seconds), max(peaks), median(cpu))


class Aitken:
    def __init__(self, binary: Path, work: Path) -> None:
        self.binary, self.work = binary, work
        self.model = work / "aitken.model"

    def run(self, *args: object) -> str:
        command = [str(self.binary), *map(str, args)]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout

    def over_seeds(
        self, measure: Callable[["Aitken", int], T], seeds: Iterable[int] = SEEDS
    ) -> list[T]:
        """Each seed has a folder of its own. They share the cores, so nothing here may be timed."""

        def one(seed: int) -> T:
            with tempfile.TemporaryDirectory(dir=self.work) as work:
                return measure(Aitken(self.binary, Path(work)), seed)

        with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
            return list(pool.map(one, seeds))

    def train(self, task: Task, *flags: object) -> dict[str, Any]:
        """Trains into `self.model`, and returns the summary with its test scores."""
        output = ["-o", self.model, "--test", task.test, "--json", "--quiet"]
        summary: dict[str, Any] = json.loads(
            self.run("train", "crf", task.train, *task.flags, *output, *flags)
        )
        return summary

    def f1(self, task: Task, *flags: object) -> float:
        return 100 * float(self.train(task, *flags)["test"]["f1"])

    def cost(self, *args: object, repeats: int = REPEATS, stdin: IO[bytes] | None = None) -> Cost:
        """The median times and the highest peak memory of the whole process, output to a file."""
        command = [self.work / "output", self.binary, *args]
        runs = []
        for _ in range(repeats):
            launch = [sys.executable, "-S", "-c", LAUNCHER, *map(str, command)]
            runs.append(map(float, subprocess.check_output(launch, stdin=stdin).split()))
        seconds, peaks, cpu_seconds = zip(*runs, strict=True)
        megabytes = max(peaks) * (1 if sys.platform == "darwin" else 1024) / 1e6
        return Cost(median(seconds), megabytes, median(cpu_seconds))

    def reading_cost(self, kind: str, file: Path, threads: int, repeats: int = REPEATS) -> Cost:
        """That of parsing a file, with no learning."""
        reader = Aitken(self.binary.parent / "examples" / "read", self.work)
        return reader.cost(kind, file, threads, repeats=repeats)

    def training_cost(self, task: Task, *flags: object, repeats: int = REPEATS) -> Cost:
        arguments = [task.train, *task.flags, "-o", self.model, "--quiet", *flags]
        return self.cost("train", "crf", *arguments, repeats=repeats)
