"""The public data sets for linear models, and aitken's scores on them."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.command import Aitken
from benchmarks.corpora import MNIST

SETS = {
    "a9a": ("a9a.gz", "a9a.t.gz"),
    "w8a": ("w8a.gz", "w8a.t.gz"),
    "ijcnn1": ("ijcnn1.gz", "ijcnn1.t.gz"),
    "news20-bydate": ("train.libsvm.gz", "test.libsvm.gz"),
    "reuters": ("reuters.trn.gz", "reuters.tst.gz"),
    "sector": ("sector.scale.gz", "sector.t.scale.gz"),
}
CENSUS = [f"linear/census-income/census_income_1994_1995_{x}.csv.gz" for x in ["train", "test"]]
FILES = [*(f"linear/{name}/{file}" for name in SETS for file in SETS[name]), *CENSUS, *MNIST]

# The census's survey weight, which is no feature. aitken counts columns from 1.
SURVEY_WEIGHT = 25


def paths(data: Path, name: str) -> list[Path]:
    """The training and test files of a set."""
    return [data / "linear" / name / file for file in SETS[name]]


def scores(aitken: Aitken, files: Sequence[Path], *flags: object) -> dict[str, Any]:
    """Trains on the first file, and returns the scores on the second."""
    output = ["-o", aitken.model, "--test", files[1], "--json", "--quiet"]
    summary = json.loads(aitken.run("train", "linear", files[0], *output, *flags))
    return dict(summary["test"])


def accuracy(aitken: Aitken, files: Sequence[Path], *flags: object) -> float:
    return 100 * float(scores(aitken, files, *flags)["accuracy"])


def census_scores(aitken: Aitken, data: Path, *flags: object) -> dict[str, Any]:
    return scores(aitken, [data / name for name in CENSUS], "--ignore", SURVEY_WEIGHT, *flags)
