"""Reads a training log in CRFsuite's form. Pickles of sklearn-crfsuite name both classes."""

import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple


class LabelScore(NamedTuple):
    """A label's tokens in the held-out data: those that are right, predicted and true."""

    match: int
    model: int
    ref: int
    precision: float
    recall: float
    f1: float


# What an iteration's lines start with, and the key and type of the number that follows.
FIGURES: dict[str, tuple[str, Callable[[str], float]]] = {
    "Loss": ("loss", float),
    "Feature norm": ("feature_norm", float),
    "Error norm": ("error_norm", float),
    "Active features": ("active_features", int),
    "Line search trials": ("linesearch_trials", int),
    "Line search step": ("linesearch_step", float),
    "Seconds required for this iteration": ("time", float),
}
HEADING = re.compile(r"\*+ (?:Iteration|Epoch) #(\d+) \*+")
LABEL_SCORE = re.compile(r" {4}(.*): \((\d+), (\d+), (\d+)\) \(([\d.]+), ([\d.]+), ([\d.]+)\)")


class TrainLogParser:
    """Collects the messages of one run. `iterations` has a dict of figures for each."""

    def __init__(self) -> None:
        self.state: str | None = None
        self.featgen_percent = -2
        self.featgen_num_features: int | None = None
        self.featgen_seconds: float | None = None
        self.training_seconds: float | None = None
        self.storing_seconds: float | None = None
        self.iterations: list[dict[str, Any]] = []
        self.last_iteration: dict[str, Any] | None = None
        self.log: list[str] = []
        self.events: list[tuple[str, int, int]] = []

    @property
    def last_log(self) -> str:
        """The messages of the latest event."""
        _, start, end = self.events[-1]
        return "".join(self.log[start:end])

    def feed(self, line: str) -> str | None:
        """Takes a message, and returns the name of any event that it completes."""
        self.log.append(line)
        event = self._read(line.removesuffix("\n"))
        if event:
            start = self.events[-1][2] if self.events else 0
            # These two are known to be over only from the first line of what follows.
            end = len(self.log) - (event in ("prepared", "optimization_end"))
            self.events.append((event, start, end))
        return event

    def _read(self, line: str) -> str | None:
        key, _, value = line.partition(": ")
        before = self.state
        if before is None:
            self.state = "STARTING"
            return "start"
        if before == "ITERATION" and line:
            _add_figures(line, self.iterations[-1])
        elif before == "ITERATION":
            self.state = "AFTER_ITERATION"
            return "iteration"
        elif heading := HEADING.fullmatch(line):
            self.state, self.last_iteration = "ITERATION", {"num": int(heading[1]), "scores": {}}
            self.iterations.append(self.last_iteration)
            return "prepared" if before == "AFTER_FEATGEN" else None
        elif key == "type" and before == "STARTING":
            self.state = "FEATGEN"
        elif before == "FEATGEN":
            return self._read_features(key, value)
        elif "terminated with error" in line and before == "AFTER_FEATGEN":
            self.state = "AFTER_ITERATION"
            return "prepare_error"
        elif key == "Total seconds required for training":
            self.training_seconds = float(value)
        elif line == "Storing the model":
            self.state = "STORING"
            return "optimization_end"
        elif before == "STORING" and key == "Seconds required":
            self.storing_seconds = float(value)
        elif before == "STORING" and not line:
            return "end"
        return None

    def _read_features(self, key: str, value: str) -> str | None:
        if key == "." or key.isdigit():
            self.featgen_percent += 2
            return "featgen_progress"
        if key == "Number of features":
            self.featgen_num_features = int(value)
        elif key == "Seconds required":
            self.state, self.featgen_seconds = "AFTER_FEATGEN", float(value)
            return "featgen_end"
        return None


def _add_figures(line: str, iteration: dict[str, Any]) -> None:
    key, _, value = line.partition(": ")
    if score := LABEL_SCORE.fullmatch(line):
        match, model, ref = map(int, score.group(2, 3, 4))
        shares = map(float, score.group(5, 6, 7))
        iteration["scores"][score[1]] = LabelScore(match, model, ref, *shares)
    elif key in FIGURES:
        name, convert = FIGURES[key]
        iteration[name] = convert(value)
    elif key == "Macro-average precision, recall, F1":
        means = map(float, value.strip("()").split(", "))
        iteration.update(zip(["avg_precision", "avg_recall", "avg_f1"], means, strict=True))
    elif key in ("Item accuracy", "Instance accuracy"):
        right, _, total, _ = value.split()
        name = key.lower().replace(" ", "_")
        iteration[name] = Fraction(int(right), int(total) or 1)
        iteration[f"{name}_float"] = float(iteration[name])
