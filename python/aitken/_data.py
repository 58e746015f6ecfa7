"""The forms in which the compiled module takes data. It reads their fields by name."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array: TypeAlias = NDArray[Any]
else:
    # A drop-in tagger starts sooner without NumPy.
    Array = Any

# 64-bit floats, or 64-bit places in a list of words. NaN and -1 stand for missing values.
Column: TypeAlias = Array | tuple[Array, list[str]]

# A sequence's tokens, labels and weight.
Example: TypeAlias = tuple[Any, Any, float]


@dataclass(frozen=True)
class Sequences:
    """With `crfsuite`, tokens are read exactly as python-crfsuite reads them."""

    examples: Sequence[Example] | Iterator[Example]
    crfsuite: bool = False


@dataclass(frozen=True)
class Dense:
    array: Array


@dataclass(frozen=True)
class Sparse:
    """A CSR matrix. `structure` is its `indptr` and `indices`, which have one type."""

    structure: tuple[Array, Array]
    data: Array
    width: int


@dataclass(frozen=True)
class Table:
    names: list[str]
    columns: list[Column]


@dataclass(frozen=True)
class Rows:
    """Every part has `size` rows. `first_index` is the LIBSVM index of a matrix's first column."""

    matrix: Dense | Sparse | Table
    size: int
    labels: Column | None = None
    label_name: str = "label"
    weights: Array | None = None
    first_index: int = 1


@dataclass(frozen=True)
class Stream:
    batches: Iterator[Rows]


@dataclass(frozen=True)
class Files:
    """Each path comes with that of any file of its labels. A share is the part to read."""

    paths: list[tuple[str, str | None]]
    shares: Sequence[tuple[float, float] | None] = ()


Data: TypeAlias = Sequences | Rows | Stream | Files
