"""Runs the aitken command, and measures it from outside."""

import json
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median, stdev
from typing import IO, Any

from benchmarks.corpora import Task

ROOT = Path(__file__).resolve().parent.parent
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
SEEDS = range(5)

Table = Iterator[list[str]]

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


class Aitken:
    def __init__(self, binary: Path, work: Path) -> None:
        self.binary, self.work = binary, work
        self.model = work / "aitken.model"

    def run(self, *args: object) -> str:
        command = [str(self.binary), *map(str, args)]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout

    def train(self, task: Task, *flags: object) -> dict[str, Any]:
        """Trains into `self.model`, and returns the summary with its test scores."""
        output = ["-o", self.model, "--test", task.test, "--json", "--quiet"]
        summary: dict[str, Any] = json.loads(
            self.run("train", "crf", task.train, *task.flags, *output, *flags)
        )
        return summary

    def f1(self, task: Task, *flags: object) -> float:
        return 100 * float(self.train(task, *flags)["test"]["f1"])

    def cost(self, *args: object, repeats: int = 7, stdin: IO[bytes] | None = None) -> Cost:
        """The median times and the highest peak memory of the whole process, output to a file."""
        command = [self.work / "output", self.binary, *args]
        runs = []
        for _ in range(repeats):
            launch = [sys.executable, "-S", "-c", LAUNCHER, *map(str, command)]
            runs.append(map(float, subprocess.check_output(launch, stdin=stdin).split()))
        seconds, peaks, cpu_seconds = zip(*runs, strict=True)
        megabytes = max(peaks) * (1 if sys.platform == "darwin" else 1024) / 1e6
        return Cost(median(seconds), megabytes, median(cpu_seconds))

    def reading_cost(self, kind: str, file: Path, threads: int, repeats: int = 7) -> Cost:
        """That of parsing a file, with no learning."""
        reader = Aitken(self.binary.parent / "examples" / "read", self.work)
        return reader.cost(kind, file, threads, repeats=repeats)

    def training_cost(self, task: Task, *flags: object, repeats: int = 7) -> Cost:
        arguments = [task.train, *task.flags, "-o", self.model, "--quiet", *flags]
        return self.cost("train", "crf", *arguments, repeats=repeats)
