"""Tells apart what a user may give as data: paths, a generator, or something in memory."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from aitken._data import Array, File, Files

MAX_WEIGHT = 1e12


def listed(paths: Any) -> list[File]:
    """One path or several."""
    paths = [paths] if isinstance(paths, str | os.PathLike) else paths
    return [path if isinstance(path, File) else File(os.fspath(path)) for path in paths]


def _paths(source: Any) -> list[File] | None:
    if isinstance(source, str | os.PathLike):
        return listed(source)
    first = source[0] if isinstance(source, list | tuple) and source else None
    if isinstance(first, os.PathLike) or (isinstance(first, str) and os.path.exists(first)):
        return listed(source)
    return None


def files(X: Any, y: Any = None, weights: Any = None) -> Files | None:
    """The files, if `X` is a path or a list of paths. `y` may name those of their labels."""
    paths, labels = _paths(X), _paths(y)
    if paths is None:
        return None
    if weights is not None:
        raise ValueError("sample_weight does not apply to files\nhelp: write the weights in them")
    if y is None:
        return Files([(path, None) for path in paths])
    if labels is None or len(labels) != len(paths):
        raise ValueError(
            "X names files, so the labels must be in files too\n"
            "help: leave y out, or give a file of labels for each array in X"
        )
    return Files(list(zip(paths, labels, strict=True)))


def is_stream(X: Any) -> bool:
    """Whether all that can be done with it is to loop over it."""
    is_held = isinstance(X, Sequence | Mapping) or hasattr(X, "shape") or hasattr(X, "__array__")
    return isinstance(X, Iterable) and not is_held


def in_step(**parts: Iterable[Any] | None) -> Iterator[tuple[Any, ...]]:
    """Zips the parts that are not None, which must end together."""
    given = {name: iter(part) for name, part in parts.items() if part is not None}
    end, count = object(), 0
    while True:
        items = tuple(next(part, end) for part in given.values())
        ended = [name for name, item in zip(given, items, strict=True) if item is end]
        if len(ended) == len(given):
            return
        if ended:
            raise ValueError(
                f"{ended[0]} ends after {count} items, and the rest of the data goes on\n"
                f"help: give {' and '.join(given)} the same length"
            )
        count += 1
        yield items


def weights_of(weights: Any, size: int) -> Array | None:
    if weights is None:
        return None
    array = np.asarray(weights, dtype=np.float64)
    array = np.full(size, array) if array.ndim == 0 else array
    if array.shape != (size,):
        raise ValueError(
            f"sample_weight has the shape {array.shape}, for {size} examples\n"
            "help: give one number for each"
        )
    for place in np.flatnonzero(~((array >= 0) & (array <= MAX_WEIGHT))):
        raise ValueError(
            f"sample_weight[{place}]: {array[place]} is not a weight\n"
            "help: give a number from 0 to 1e12"
        )
    return np.require(array, requirements="A")
