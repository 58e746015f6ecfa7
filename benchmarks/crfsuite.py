"""CRFsuite, through python-crfsuite. Its attributes are made ahead, and never count in its time."""

import re
import time
from pathlib import Path

import pycrfsuite

from benchmarks.corpora import Sentence

MACRO = re.compile(r"%x\[(-?\d+),(\d+)\]")


def attributes(sentence: Sentence, template: Path) -> list[list[str]]:
    """What the U lines of a CRF++ template give at each token."""
    lines = [MACRO.split(line) for line in template.read_text().splitlines() if line[:1] == "U"]

    def cell(row: int, column: str) -> str:
        if row < 0:
            return f"_B{row}"
        return (
            sentence[row][int(column)] if row < len(sentence) else f"_B+{row - len(sentence) + 1}"
        )

    def expand(parts: list[str], token: int) -> str:
        macros = zip(parts[1::3], parts[2::3], parts[3::3], strict=True)
        return parts[0] + "".join(cell(token + int(row), col) + then for row, col, then in macros)

    return [[expand(parts, token) for parts in lines] for token in range(len(sentence))]


class Crfsuite:
    def __init__(self, template: Path, model: Path) -> None:
        self.template, self.model = template, model
        # What its log says of the last iteration.
        self.last: dict[str, float] = {}

    def train(self, sentences: list[Sentence], algorithm: str, **params: float) -> float:
        """Returns the seconds of the training call, which also saves the model."""
        trainer = pycrfsuite.Trainer(algorithm, params, verbose=False)
        for sentence in sentences:
            trainer.append(attributes(sentence, self.template), [row[-1] for row in sentence])
        start = time.perf_counter()
        trainer.train(str(self.model))
        self.last = trainer.logparser.last_iteration
        return time.perf_counter() - start

    def tag(self, sentences: list[Sentence], times: int = 1) -> tuple[list[list[str]], float]:
        """The labels, and the seconds that it takes to tag all sentences `times` times."""
        items = [pycrfsuite.ItemSequence(attributes(s, self.template)) for s in sentences]
        tagger = pycrfsuite.Tagger()
        tagger.open(str(self.model))
        start = time.perf_counter()
        for _ in range(times):
            labels = [tagger.tag(item) for item in items]
        return labels, time.perf_counter() - start
