"""Arrays and sparse matrices, in the forms that the compiled module reads in place."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse

from aitken._data import Array, Dense, Sparse
from aitken._inputs import in_step

# Any other type is converted to the first.
NATIVE_TYPES = [np.float64, np.float32, np.int64, np.int32, np.uint8]

# A generator of single rows is read in batches of this many.
BATCH_ROWS = 256


def _native(array: Array, *needs: Any) -> Array:
    if array.dtype == np.bool_:
        array = array.view(np.uint8)
    kept = array.dtype in NATIVE_TYPES
    return np.require(array, None if kept else NATIVE_TYPES[0], ["A", *needs])


def of_array(X: Any) -> Dense | Sparse:
    """`X` is an array of numbers or a CSR matrix."""
    if not scipy.sparse.issparse(X):
        return Dense(_native(X))
    if X.shape[1] >= 2**32:
        raise ValueError(f"X has {X.shape[1]} columns\nhelp: give fewer than 2**32")
    if len(X.indptr) != X.shape[0] + 1:
        raise ValueError("the sparse matrix's indptr does not fit its shape\nhelp: build it again")
    index = np.int32 if X.indptr.dtype == X.indices.dtype == np.int32 else np.int64
    pointers, indices = (np.require(part, index, ["A", "C"]) for part in [X.indptr, X.indices])
    return Sparse((pointers, indices), _native(X.data, "C"), X.shape[1])


def _copied(row: Any) -> Any:
    return row.reshape(1, -1).copy() if scipy.sparse.issparse(row) else np.array(row)


def batches(X: Any, y: Any, weights: Any, *, labelled: bool) -> Iterator[tuple[Any, ...]]:
    """A stream's batches, each as `X` and any `y` and weights. Single rows are grouped."""
    items = iter(X) if labelled and y is None else in_step(X=X, y=y, sample_weight=weights)
    if labelled and y is None and weights is not None:
        raise ValueError("sample_weight needs y\nhelp: let the generator yield (X, y, weights)")
    for item in items:
        if labelled and not (isinstance(item, tuple | list) and len(item) in (2, 3)):
            raise ValueError(
                f"the generator gave a {type(item).__name__}, and there is no y\n"
                "help: let it yield (X, y) for each batch"
            )
        if np.ndim(item[1]) == 0 if labelled else np.ndim(item[0]) == 1:
            group = itertools.chain([item], itertools.islice(items, BATCH_ROWS - 1))
            # A generator may fill one array again and again.
            copies = [(_copied(row), *rest) for row, *rest in group]
            rows, *others = map(list, zip(*copies, strict=True))
            yield (scipy.sparse.vstack(rows) if scipy.sparse.issparse(rows[0]) else rows, *others)
        elif np.shape(item[0])[:1] != (0,):
            yield tuple(item)
