"""The forms in which the compiled module takes data. It reads their fields by name."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from aitken._native import ArrowTable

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
class JsonLines:
    """Records for a CRF, one a line."""

    lines: bytes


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
class Categories:
    """A column that its frame declares categorical, as places in a list of words."""

    codes: Array
    words: list[str]


@dataclass(frozen=True)
class Times:
    """Seconds since the start of 1970 in UTC. NaN stands for a missing value."""

    seconds: Array


TableColumn: TypeAlias = "Column | Categories | Times | ArrowTable"


@dataclass(frozen=True)
class Table:
    """An Arrow table among the `columns` has as many of the `names` as it has flat columns."""

    names: list[str]
    columns: list[TableColumn]


@dataclass(frozen=True)
class Texts:
    texts: list[str]


@dataclass(frozen=True)
class Rows:
    """Every part has `size` rows. `first_index` is the LIBSVM index of a matrix's first column."""

    matrix: Dense | Sparse | Table | Texts
    size: int
    labels: Column | None = None
    label_name: str = "label"
    weights: Array | None = None
    first_index: int = 1


@dataclass(frozen=True)
class Stream:
    batches: Iterator[Rows]


@dataclass(frozen=True)
class File:
    """A path, with how its text is written. Without `encoding`, text is UTF-8.

    `encoding` is a name such as "shift_jis", and `decimal` what marks the decimals in a table.
    `dates` says what comes first in a date such as 01/02/2024.
    """

    path: str | os.PathLike[str]
    encoding: str | None = None
    decimal: Literal["point", "comma"] | None = None
    dates: Literal["day-first", "month-first"] | None = None

    def __post_init__(self) -> None:
        if self.dates not in (None, "day-first", "month-first"):
            raise ValueError(
                f"{self.dates!r} is no `dates`\nhelp: give 'day-first' or 'month-first'"
            )
        if self.decimal not in (None, "point", "comma"):
            raise ValueError(f"{self.decimal!r} is no `decimal`\nhelp: give 'point' or 'comma'")

    def __fspath__(self) -> str:
        return os.fspath(self.path)


@dataclass(frozen=True)
class Part(File):
    """One Parquet file of the table in `folder`. The folders between the two give it columns."""

    folder: str = ""


@dataclass(frozen=True)
class Files:
    """Each path comes with that of any file of its labels. A share is the part to read."""

    paths: list[tuple[File, File | None]]
    shares: Sequence[tuple[float, float] | None] = ()


Data: TypeAlias = Sequences | Rows | Stream | Files | JsonLines
