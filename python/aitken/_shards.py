"""Cuts a list of files into pieces of about equal size."""

import os
import random
from dataclasses import dataclass
from itertools import accumulate

from aitken import _native
from aitken._data import File, Files

# The first model learns from this share of one piece, while the other workers wait.
FIRST_SHARE = 0.25


@dataclass(frozen=True)
class Measured:
    path: tuple[File, File | None]
    size: int
    is_divisible: bool


def measure(paths: list[tuple[File, File | None]]) -> list[Measured]:
    """Runs on a worker, since the driver need not see the files."""
    divisible = [_native.is_divisible(path) for path, _ in paths]
    pairs = zip(paths, divisible, strict=True)
    return [Measured(path, max(os.path.getsize(path[0]), 1), flag) for path, flag in pairs]


def cut(files: list[Measured], lanes: int, rounds: int) -> tuple[Files, list[list[Files]]]:
    """The first piece, and each round's pieces. Each example is in just one. Some may be empty.

    The files lie end to end in a random order, and each lane takes a stretch of that line. A file
    that cannot be divided goes where its middle is.
    """
    files = random.Random(0).sample(files, len(files))
    if not files[0].is_divisible:
        # The others wait for the first piece, so it is the smallest that can be had.
        quickest = min(files, key=lambda file: (not file.is_divisible, file.size))
        files.insert(0, files.pop(files.index(quickest)))
    starts = list(accumulate((file.size for file in files), initial=0))
    total = starts[-1]

    def piece(low: float, high: float) -> Files:
        paths, shares = [], []
        for file, start in zip(files, starts, strict=False):
            begin, end = (min(max((at - start) / file.size, 0.0), 1.0) for at in (low, high))
            if begin < end if file.is_divisible else begin <= 0.5 < end:
                paths.append(file.path)
                shares.append((begin, end) if file.is_divisible and end - begin < 1 else None)
        return Files(paths, shares)

    first = FIRST_SHARE * total / (lanes * rounds)
    first = min(first, files[0].size) if files[0].is_divisible else files[0].size
    cuts = [first + (total - first) * at / (lanes * rounds) for at in range(lanes * rounds)]
    pieces = list(map(piece, cuts, [*cuts[1:], total]))
    return piece(0, first), [pieces[number::rounds] for number in range(rounds)]
