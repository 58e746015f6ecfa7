"""The corpora of raw text."""

from dataclasses import dataclass
from pathlib import Path

from benchmarks.corpora import Task


@dataclass(frozen=True)
class SpanSet:
    train: str
    test: str
    flags: tuple[str, ...] = ()

    def task(self, data: Path) -> Task:
        return Task(self.train, data / self.train, data / self.test, self.flags)


SETS = {
    "restaurants8k": SpanSet(
        "spans/restaurants8k_train.jsonl.gz", "spans/restaurants8k_test.jsonl.gz"
    ),
    "fashion_brands": SpanSet(
        "spans/fashion_brands_training.jsonl.gz", "spans/fashion_brands_eval.jsonl.gz"
    ),
    "People's Daily": SpanSet(
        "segmentation/peoples-daily.train.txt.gz",
        "segmentation/peoples-daily.test.txt.gz",
        ("--format", "segmented"),
    ),
}
FILES = [name for own in SETS.values() for name in [own.train, own.test]]
