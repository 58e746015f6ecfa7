"""Classifiers whose rows may each have a set of labels."""

from collections.abc import Set
from typing import Any

import numpy as np
import scipy.sparse

from aitken import _inputs, _labels, _native
from aitken._data import Array, Column
from aitken._rows import Classifier

# What may hold the labels of one row.
SETS = (list, tuple, Set, np.ndarray)


def _is_flat(y: Any) -> bool:
    return len(getattr(y, "shape", (0,))) == 1


def _has_objects(y: Any) -> bool:
    return bool(getattr(getattr(y, "dtype", None), "kind", "O") == "O")


def _items(y: Any) -> Any:
    """A series or an Arrow array as a list. Anything else stays."""
    return next((getattr(y, own)() for own in ["to_pylist", "to_list"] if hasattr(y, own)), y)


def _grid(y: Any) -> Array | None:
    """`y` as an array, if it has several columns of numbers."""
    if _is_flat(y):
        rows = _items(y) if _has_objects(y) else None
        is_grid = isinstance(rows, list | tuple | np.ndarray) and all(
            isinstance(row, list | tuple | np.ndarray) and np.ndim(row) for row in rows
        )
        if not is_grid or rows is None or len(set(map(len, rows))) != 1:
            return None
        y = list(rows)
    grid = np.asarray(y)
    if grid.ndim != 2 or grid.shape[1] < 2:
        return None
    # A frame with nullable types gives objects.
    grid = np.array(grid.tolist()) if grid.dtype == object else grid
    return grid if grid.dtype.kind in "biuf" else None


def _indicators(y: Any) -> Any:
    """`y` as a sparse matrix, if it has several columns of zeros and ones."""
    if not scipy.sparse.issparse(y) and (y := _grid(y)) is None:
        return None
    matrix = scipy.sparse.csr_matrix(y, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix if matrix.shape[1] > 1 and (matrix.data == 1).all() else None


def _lists(y: Any, is_asked: bool) -> list[list[Any]] | None:
    """The labels of each row, if `y` has lists. If `is_asked`, a string has commas."""
    if not _is_flat(y) or not (is_asked or _has_objects(y)):
        return None
    rows = _items(y)
    if not isinstance(rows, list | tuple | np.ndarray):
        return None
    # To scikit-learn, a list of lists of one label each is a column of labels.
    is_column = isinstance(y, list | tuple) and all(
        isinstance(row, list | tuple | np.ndarray) and np.shape(row) == (1,) for row in y
    )
    if not is_asked and (is_column or not any(issubclass(own, SETS) for own in {*map(type, rows)})):
        return None

    def listed(row: Any) -> list[Any]:
        if isinstance(row, str):
            return [label.strip() for label in row.split(",") if label.strip()]
        if isinstance(row, Set):
            return sorted(row)
        return list(row) if isinstance(row, SETS) else [] if str(row) in _labels.MISSING else [row]

    return [listed(row) for row in rows]


class SetClassifier(Classifier):
    """A set goes to the library as one text, with a mark before each label."""

    # Whether the sets have come as an indicator matrix.
    _has_indicators = False

    def _sets(self, y: Any) -> tuple[list[list[Any]] | None, int | None]:
        """The labels of each row if `y` has sets, and the width of an indicator matrix."""
        has_lists = self._has_sets and not self._has_indicators and _is_flat(y)
        if not has_lists and (matrix := _indicators(y)) is not None:
            return matrix.tolil().rows.tolist(), matrix.shape[1]
        return _lists(y, self._has_sets or getattr(self, "multi_label", None) in (True, "on")), None

    def _as_column(self, y: Any) -> Array:
        sets, width = self._sets(y)
        if sets is None:
            return super()._as_column(y)
        if self.__sklearn_is_fitted__() and not self._has_sets:
            raise ValueError(
                "y has sets of labels, and the model takes one label a row\n"
                "help: give one label for each row, or start a new model with multi_label=True"
            )
        self._has_sets, self._has_indicators = True, self._has_indicators or width is not None
        flat = np.arange(width) if width else np.asarray([own for row in sets for own in row])
        if len(flat):
            super()._targets(flat)
        mark = _native.SET_MARK
        start = mark
        if self._has_indicators:
            start += f"{_native.WIDTH_MARK}{len(self.classes_)}{mark}"
        return np.array([start + mark.join(map(_labels.spell, row)) for row in sets], object)

    def _targets(self, y: Array) -> Column:
        if self._has_sets and str(y[0]).startswith(_native.SET_MARK):
            return np.arange(len(y), dtype=np.int64), y.tolist()
        return super()._targets(y)

    def _describe(self) -> None:
        super()._describe()
        self._has_sets = self._model.label_threshold is not None
        if width := self._model.indicators:
            self._has_indicators = True
            self._add_classes(np.arange(width))

    def predict(self, X: Any) -> Any:
        """The class of each row.

        A model of sets gives the labels that reach `threshold`, or else 0.5: as an indicator
        matrix if it has learned from one, and else as a list for each row, likeliest first.
        """
        if not self._has_sets:
            return super().predict(X)
        view = self._view()
        shares, classes, least = view.predict_proba(X), view.classes_, view._model.label_threshold
        if self._has_indicators:
            return (shares >= least).astype(int)
        chosen = ((row, np.flatnonzero(row >= least)) for row in shares)
        return [classes[at[np.argsort(-row[at], kind="stable")]].tolist() for row, at in chosen]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The share of rows that get the right class, or exactly the right set of labels."""
        if not self._has_sets or y is None:
            return super().score(X, y, sample_weight)
        truth, found = self._sets(list(y) if _inputs.is_stream(y) else y)[0], self.predict(X)
        found = [self.classes_[row == 1] for row in found] if self._has_indicators else found
        if truth is None or len(truth) != len(found):
            raise ValueError("y does not fit X\nhelp: give a set of labels for each row")
        are_right = [
            {*map(_labels.spell, own)} == {*map(_labels.spell, other)}
            for own, other in zip(truth, found, strict=True)
        ]
        return float(np.average(are_right, weights=sample_weight))
