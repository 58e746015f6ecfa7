"""Tells of a run in the lines of CRFsuite's log, which other programs parse."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from aitken.compat.pycrfsuite._algorithms import Value

# The facts of an iteration, and the lines that they go in.
LINES = {
    "objective": "Loss: {:f}",
    "weight_norm": "Feature norm: {:f}",
    "gradient_norm": "Error norm: {:f}",
    "active_weights": "Active features: {}",
    "trials": "Line search trials: {}",
    "step": "Line search step: {:f}",
}


class Log:
    """With `holds_back`, each iteration waits for the next, so that the last can have scores."""

    def __init__(self, message: Callable[[str], object], holds_back: bool) -> None:
        self.message, self.holds_back = message, holds_back
        self.start = self.last = time.perf_counter()
        self.waiting: list[str] = []
        self.iterations = 0

    def say(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.message(line + "\n")

    def begin(self, holdout: int, optimizer: str, params: Mapping[str, Value]) -> None:
        def listed(features: bool) -> Iterator[str]:
            for name, value in params.items():
                if name.startswith("feature.") == features:
                    yield f"{name}: {int(value) if isinstance(value, bool) else value}"

        self.say([f"Holdout group: {holdout + 1}", ""] if holdout >= 0 else [])
        self.say(["Feature generation", "type: CRF1d", *listed(features=True)])
        # Features are found as the data is read, so this stage takes no time of its own.
        for percent in range(0, 101, 2):
            self.message("." if percent % 10 else str(percent // 10))
        self.say(["", "Seconds required: 0.000", "", f"optimizer: {optimizer}"])
        self.say([*listed(features=False), ""])

    def iteration(self, facts: Mapping[str, Any]) -> None:
        self.flush()
        before, self.last = self.last, time.perf_counter()
        self.iterations += 1
        self.waiting = [
            f"***** Iteration #{facts['number']} *****",
            *(line.format(facts[key]) for key, line in LINES.items() if key in facts),
            f"Seconds required for this iteration: {self.last - before:.3f}",
        ]
        if not self.holds_back:
            self.flush()

    def flush(self, more: Iterable[str] = ()) -> None:
        lines, self.waiting = self.waiting, []
        self.say([*lines, *more, ""] if lines else [])

    def end_training(self) -> None:
        self.last = time.perf_counter()
        self.say([f"Total seconds required for training: {self.last - self.start:.3f}", ""])

    def stored(self, counts: Mapping[str, int]) -> None:
        self.say(["Storing the model", *(f"Number of active {k}: {n}" for k, n in counts.items())])
        self.say([f"Seconds required: {time.perf_counter() - self.last:.3f}", ""])


def scores(labels: list[str], gold: list[list[str]], found: list[list[str]]) -> Iterator[str]:
    """The lines on held-out data. As in CRFsuite, a label that it lacks is a 0 in the means."""
    pairs = [pair for both in zip(gold, found, strict=True) for pair in zip(*both, strict=True)]
    true, predicted = Counter(pair[0] for pair in pairs), Counter(pair[1] for pair in pairs)
    right = Counter(actual for actual, guess in pairs if actual == guess)
    labels, sums = list(dict.fromkeys([*labels, *true])), [0.0] * 3
    yield "Performance by label (#match, #model, #ref) (precision, recall, F1):"
    for label in labels:
        match, model, ref = right[label], predicted[label], true[label]
        shares = [match / (model or 1), match / (ref or 1), 2 * match / (model + ref or 1)]
        sums = [total + share for total, share in zip(sums, shares, strict=True)]
        shown = ", ".join(f"{share:.4f}" if ref else "******" for share in shares)
        yield f"    {label}: ({match}, {model}, {ref}) ({shown})"
    means = ", ".join(f"{total / len(labels):f}" for total in sums)
    yield f"Macro-average precision, recall, F1: ({means})"
    whole = sum(actual == guess for actual, guess in zip(gold, found, strict=True))
    for name, count, total in [("Item", right.total(), len(pairs)), ("Instance", whole, len(gold))]:
        yield f"{name} accuracy: {count} / {total} ({count / total:.4f})"
