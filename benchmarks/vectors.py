"""Taggers and text classifiers with word vectors, against the same without them."""

import csv
import gzip
import json
from collections import Counter
from pathlib import Path
from statistics import mean
from typing import Any

from huggingface_hub import snapshot_download

from benchmarks.command import Aitken, Table, spread

EMBEDDINGS = "sentence-transformers/all-MiniLM-L6-v2"

# The small training sets have the first rows of each class.
FEW_ROWS = 10

HEADING = ["Without", "With `--vectors`", "Model, MB", "Compact", "Compact, MB"]


def compared(aitken: Aitken, kind: str, files: list[Path], score: str, *flags: str) -> list[str]:
    """The cells under `HEADING`, for a training and a test file."""
    folder = snapshot_download(EMBEDDINGS, allow_patterns=["vocab.txt", "model.safetensors"])
    train, test = files

    def run(own: Aitken, seed: int) -> list[float]:
        def scored(model: Path) -> tuple[float, float]:
            scores = json.loads(own.run("eval", model, test, "--json"))
            return 100 * scores[score], model.stat().st_size / 1e6

        command = ["train", kind, train, *flags, "-o", own.model, "--seed", seed, "--quiet"]
        own.run(*command)
        plain, compact = scored(own.model), own.work / "compact.model"
        own.run(*command, "--vectors", folder)
        own.run("export", own.model, "--to", "compact", "-o", compact, "--quiet")
        return [plain[0], *scored(own.model), *scored(compact)]

    runs = aitken.over_seeds(run)
    without, full, size, small, small_size = map(list, zip(*runs, strict=True))
    sizes = [f"{max(own):.1f}" for own in [size, small_size]]
    return [spread(without, 1), spread(full, 1), sizes[0], f"{mean(small):.1f}", sizes[1]]


def names(aitken: Aitken, data: Path) -> Table:
    yield ["F1", *HEADING]
    files = [data / "wnut17" / f"{part}.conll.gz" for part in ["train", "test"]]
    yield ["`wnut17`", *compared(aitken, "crf", files, "f1")]


def with_few_rows(train: Path, out: Path) -> Path:
    with gzip.open(train, "rt", encoding="utf-8", newline="") as file:
        rows = list(csv.reader(file))
    counts: Counter[Any] = Counter()
    with out.open("w", encoding="utf-8", newline="") as file:
        for text, label in rows:
            counts[label] += 1
            if counts[label] <= FEW_ROWS:
                csv.writer(file).writerow([text, label])
    return out


def texts(aitken: Aitken, data: Path) -> Table:
    yield ["% right", *HEADING]
    for name in ["banking77", "clinc150"]:
        train, test = (data / "text" / name / f"{part}.csv.gz" for part in ["train", "test"])
        few = with_few_rows(train, aitken.work / "few.csv")
        for title, own in [(f"`{name}`", train), (f"`{name}`, {FEW_ROWS} rows a class", few)]:
            yield [title, *compared(aitken, "linear", [own, test], "accuracy", "--label", "2")]
