"""One training run of each kind, from its files to its test score."""

import json
from pathlib import Path

from benchmarks.command import Aitken
from benchmarks.corpora import Task
from benchmarks.paper.journal import Result
from benchmarks.scoring import biocreative_f1

Arrays = tuple[Path, Path]


def cell(run: Result) -> str:
    return f"{run['score']:.2f} ({run['seconds']:.3g})"


def crf(aitken: Aitken, task: Task, data: Path, *flags: object) -> Result:
    summary = aitken.train(task, *flags)
    strict = 100 * summary["test"]["f1"]
    return {
        "score": biocreative_f1(aitken, task, data) if "Creative" in task.name else strict,
        "seconds": summary["seconds"],
        "seen": summary["examples"] * summary["passes"],
        "passes": summary["passes"],
    }


def arrays(aitken: Aitken, kind: str, train: Arrays, test: Arrays, *flags: object) -> Result:
    """A linear model or a net. The score is the accuracy."""
    files = [train[0], "--labels", train[1], "--test", test[0], "--test-labels", test[1]]
    output = ["-o", aitken.model, "--json", "--quiet"]
    summary = json.loads(aitken.run("train", kind, *files, *output, *flags))
    return {
        "score": 100 * summary["test"]["accuracy"],
        "seconds": summary["seconds"],
        "seen": summary["examples"] * summary["passes"],
    }
