"""Cuts a list of files into pieces of about equal size."""

import os
import random
from dataclasses import dataclass
from itertools import accumulate

from aitken import _native
from aitken._data import File, Files, Part

# The first model learns from this share of one piece, while the other workers wait.
FIRST_SHARE = 0.25


@dataclass(frozen=True)
class Measured:
    path: tuple[File, File | None]
    size: int
    is_divisible: bool
    may_be_empty: bool


def _parts(file: File) -> list[File]:
    """The files of a folder of Parquet, or else the file itself."""
    if (paths := _native.list_parts(file)) is None:
        return [file]
    return [Part(**{**vars(file), "path": path, "folder": os.fspath(file)}) for path in paths]


def _measured(file: File, labels: File | None) -> Measured:
    is_divisible, size = _native.is_divisible(file), max(os.path.getsize(file), 1)
    return Measured((file, labels), size, is_divisible, not labels and _native.may_be_empty(file))


def measure(paths: list[tuple[File, File | None]]) -> list[Measured]:
    """Runs on a worker, since the driver need not see the files."""
    return [_measured(part, labels) for file, labels in paths for part in _parts(file)]


def cut(files: list[Measured], lanes: int, rounds: int) -> tuple[Files, list[list[Files]]]:
    """The first piece, and each round's pieces. Each example is in just one. Some may be empty.

    The files lie end to end in a random order, and each lane takes a stretch of that line. A file
    that cannot be divided goes where its middle is.
    """
    files = random.Random(0).sample(files, len(files))
    if not files[0].is_divisible or files[0].may_be_empty:
        # The others wait for the first piece, so it is the smallest that has examples.
        quickest = min(files, key=lambda own: (own.may_be_empty, not own.is_divisible, own.size))
        files.insert(0, files.pop(files.index(quickest)))
    starts = list(accumulate((file.size for file in files), initial=0))
    total = starts[-1]

    def piece(low: float, high: float) -> Files:
        paths, shares = [], []
        for file, start in zip(files, starts, strict=False):
            begin, end = (min(max((at - start) / file.size, 0.0), 1.0) for at in (low, high))
            if begin < end if file.is_divisible else begin <= 0.5 < end:
                paths.append(file.path)
                is_whole = not file.is_divisible or end - begin == 1
                # Unlike a whole file, a share may hold no example.
                whole = (0.0, 1.0) if file.may_be_empty else None
                shares.append(whole if is_whole else (begin, end))
        return Files(paths, shares)

    first = FIRST_SHARE * total / (lanes * rounds)
    first = min(first, files[0].size) if files[0].is_divisible else files[0].size
    cuts = [first + (total - first) * at / (lanes * rounds) for at in range(lanes * rounds)]
    pieces = list(map(piece, cuts, [*cuts[1:], total]))
    return piece(0, first), [pieces[number::rounds] for number in range(rounds)]
