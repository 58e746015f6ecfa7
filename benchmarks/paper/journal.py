"""Keeps each finished run on disk, so that an interrupted table goes on where it stopped."""

import json
import os
import sys
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean, stdev

from benchmarks.command import Aitken

Result = dict[str, float]
SEEDS = range(3)


class Journal:
    def __init__(self, path: Path, aitken: Aitken) -> None:
        self.path, self.aitken = path, aitken
        self.done: dict[str, Result] = {}
        path.parent.mkdir(parents=True, exist_ok=True)
        # What follows the last line end was cut short.
        whole = path.read_text().rpartition("\n")[0] if path.exists() else ""
        for line in whole.splitlines():
            self.done.update(json.loads(line))
        with path.open("a") as file:
            file.truncate(len(whole) + bool(whole))

    def run(self, name: str, measure: Callable[[Aitken], Result]) -> Result:
        """The result of one run, which has a folder to itself."""
        if name not in self.done:
            with tempfile.TemporaryDirectory(dir=self.aitken.work) as work:
                self.done[name] = measure(Aitken(self.aitken.binary, Path(work)))
            with self.path.open("a") as file:
                file.write(json.dumps({name: self.done[name]}) + "\n")
            print(name, self.done[name], file=sys.stderr, flush=True)
        return self.done[name]

    def over_seeds(
        self, name: str, measure: Callable[[Aitken, int], Result], seeds: Iterable[int] = SEEDS
    ) -> list[Result]:
        """These runs share the machine, so their times mean nothing."""

        def one(seed: int) -> Result:
            return self.run(f"{name}, seed {seed}", lambda aitken: measure(aitken, seed))

        with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
            return list(pool.map(one, seeds))


class Scores:
    """One method's score with each seed."""

    def __init__(self, values: Iterable[float]) -> None:
        self.values = list(values)
        self.mean = mean(self.values)
        self.deviation = stdev(self.values) if len(self.values) > 1 else 0.0

    def __str__(self) -> str:
        spread = f" ± {self.deviation:.2f}" if len(self.values) > 1 else ""
        return f"{self.mean:.2f}{spread}"

    def lead(self, other: "Scores") -> int:
        """1 if it is above the other by more than the spread over seeds, -1 if below, else 0."""
        gap, spread = self.mean - other.mean, max(self.deviation, other.deviation)
        return (gap > spread) - (gap < -spread)


def scores(results: Iterable[Result]) -> Scores:
    return Scores(result["score"] for result in results)
