"""Labels sequences with a trained model."""

import math
import os
import sys
from collections.abc import Iterable
from contextlib import closing
from typing import Any

from aitken import _native
from aitken._native import ItemSequence
from aitken._weights import ParsedDump, describe
from aitken.compat.pycrfsuite._dumpparser import dump

Path = str | bytes | os.PathLike[str]
Items = ItemSequence | Iterable[Any]


def label_text(label: object) -> str:
    if isinstance(label, str | bytes):
        return (label if isinstance(label, str) else label.decode()).partition("\0")[0]
    raise TypeError(f"a label cannot be of type {type(label).__name__}\nhelp: give a string")


def label_list(labels: Iterable[str | bytes], items: ItemSequence) -> list[str]:
    """One label for each of the items."""
    texts = list(map(label_text, labels))
    if len(texts) != len(items):
        raise ValueError(
            f"The numbers of items and labels differ: |x| = {len(items)}, |y| = {len(texts)}"
        )
    return texts


class _Current:
    """The sequence in hand, with its marginals once they are asked for."""

    def __init__(self, items: Items) -> None:
        self.items = items if type(items) is ItemSequence else ItemSequence(items)
        self.marginals: list[dict[str, float]] | None = None


class Tagger:
    """Labels sequences with a model of CRFsuite's, or with one of aitken's that reads attributes.

    It can be pickled. Threads may share one for ``tag(xseq)``, which releases the GIL.
    """

    # Subclasses of the original need not call its `__init__`.
    _opened: tuple[_native.Model, _native.Labeller] | None = None
    _current = _Current([])

    def open(self, name: Path) -> "closing[Tagger]":
        """Opens a model file. The result closes the tagger when used in a ``with``."""
        with open(name, "rb") as file:
            contents = file.read()
        try:
            return self._load(contents)
        except ValueError as error:
            raise ValueError(f"Invalid model file {os.fsdecode(name)!r}: {error}") from None

    def open_inmemory(self, value: bytes) -> "closing[Tagger]":
        """Opens a model from the bytes of its file."""
        return self._load(value if type(value) is bytes else bytes(memoryview(value)))

    def _load(self, contents: bytes) -> "closing[Tagger]":
        model = _native.Model(contents)
        self._opened, self._current = (model, _native.Labeller(model, True)), _Current([])
        return closing(self)

    def close(self) -> None:
        """Frees the model."""
        self._opened, self._current = None, _Current([])

    def _parts(self) -> tuple[_native.Model, _native.Labeller]:
        if self._opened is None:
            raise ValueError("The tagger is not opened")
        return self._opened

    def labels(self) -> list[str]:
        """The model's labels."""
        return self._parts()[0].labels

    def set(self, xseq: Items) -> None:
        """Chooses the sequence that `tag`, `probability` and `marginal` are about."""
        self._parts()
        self._current = _Current(xseq)

    def tag(self, xseq: Items | None = None) -> list[str]:
        """The likeliest labels of `xseq`, which is then set, or else of the sequence that is."""
        labeller = self._parts()[1]
        self._current = current = self._current if xseq is None else _Current(xseq)
        return labeller.label([(current.items, None)])[0]

    def _set_for_marginals(self, xseq: Items) -> list[dict[str, float]]:
        """Sets the sequence, and gives the probability of each label at each of its items."""
        labeller = self._parts()[1]
        self._current = current = _Current(xseq)
        return labeller.label([(current.items, None)], marginals=True)[0]

    def probability(self, yseq: Iterable[str | bytes]) -> float:
        """The probability of these labels for the sequence that is set."""
        (model, labeller), items = self._parts(), self._current.items
        if not len(items):
            return 0.0
        labels = label_list(yseq, items)
        for label in {*labels}.difference(model.labels):
            raise RuntimeError(f"the model has no label {label!r}")
        return math.exp(labeller.log_probability(items, labels))

    def marginal(self, y: str | bytes, pos: int) -> float:
        """The probability of the label `y` at a position of the sequence that is set."""
        labeller, current = self._parts()[1], self._current
        if current.marginals is None:
            current.marginals = labeller.label([(current.items, None)], marginals=True)[0]
        if not current.marginals:
            return 0.0
        if not 0 <= pos < len(current.marginals):
            raise ValueError(f"there is no position {pos} among {len(current.marginals)} items")
        try:
            return current.marginals[pos][label_text(y)]
        except KeyError:
            raise RuntimeError(f"the model has no label {y!r}") from None

    def info(self) -> ParsedDump:
        """The model's header, labels, attributes and weights."""
        if self._opened is None:
            raise RuntimeError("Tagger is closed")
        return describe(self._opened[0])

    def dump(self, filename: Path | None = None) -> None:
        """Writes the model as text, to a file or else to standard output."""
        lines = dump(self.info())
        if filename is None:
            sys.stdout.writelines(lines)
            return
        _native.write_dump(os.fsdecode(filename), "".join(lines))
