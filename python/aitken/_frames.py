"""Data frames as typed columns. Each cell means what it would in a file of the same table.

The library decides the role of a column. This module only says what type its cells have.
"""

import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from aitken import _native
from aitken._data import Array, Categories, Table, TableColumn, Times
from aitken._labels import spell
from aitken._learned import warn

# A float holds every whole number up to this size. Larger ones go as their digits, to stay apart.
MAX_EXACT_INTEGER = 2**53

# polars does not export these types in Arrow's standard form.
POLARS_OWN_TYPES = ("Object", "Null", "Int128", "UInt128")


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns") and hasattr(X, "shape")


def _names(X: Any) -> list[Any]:
    """In a pyarrow table, `columns` are the arrays."""
    return list(X.column_names if hasattr(type(X), "column_names") else X.columns)


def is_table(X: Any) -> bool:
    """Whether it is a data frame with more to it than an array has: names, or categories."""
    if not is_frame(X):
        return False
    named = all(isinstance(name, str) for name in _names(X))
    return named or any(getattr(dtype, "kind", "O") not in "biuf" for dtype in X.dtypes)


def _wrong_type(name: str, kind: object) -> TypeError:
    return TypeError(
        f"the column {name!r} has the type {kind}\n"
        "help: turn it into numbers, strings or times, or leave it out"
    )


def _words(values: Any) -> tuple[Array, list[str]]:
    if hasattr(values, "factorize"):
        codes, words = values.factorize()
    else:
        words = {None: 0}
        codes = [words.setdefault(word, len(words)) for word in values]
    return np.asarray(codes, np.int64), ["" if word is None else spell(word) for word in words]


def _seconds(times: Array) -> Array:
    """NumPy's times or durations in seconds. Whole seconds stay exact."""
    whole = times.astype(f"{times.dtype.kind}8[s]")
    return np.asarray(whole.view(np.int64) + (times - whole) / np.timedelta64(1, "s"))


def _apart(numbers: Array) -> Array:
    """The same memory, under a base of its own. The compiled module checks each view that it
    borrows against all others of its base, which takes quadratic time for a frame's columns."""
    return np.asarray(numbers.data)


def _flat_column(name: str, values: Any) -> TableColumn:
    """`values` is a pandas series or a NumPy array."""
    is_pandas, kind = hasattr(values, "factorize"), values.dtype.kind
    if kind in "biuf":
        numbers = values.to_numpy(np.float64, na_value=np.nan) if is_pandas else values
        numbers = np.require(numbers, np.float64, ["A"])
        is_rounded = kind in "iu" and (np.abs(numbers) >= MAX_EXACT_INTEGER).any()
        return _words(values) if is_rounded else _apart(numbers)
    if kind == "M":
        is_aware = getattr(values.dtype, "tz", None) is not None
        return Times(_seconds(np.asarray(values.dt.tz_convert(None) if is_aware else values)))
    if kind == "m":
        return _seconds(np.asarray(values))
    if kind not in "OUT":
        raise _wrong_type(name, values.dtype)
    return _words(values)


def _pandas_column(name: str, series: Any, widths: Mapping[str, int]) -> TableColumn:
    if series.dtype.kind in "biuf":
        return _flat_column(name, series)
    if series.dtype == object:
        series = series.infer_objects()
    if series.dtype.name == "category":
        return Categories(series.cat.codes.to_numpy(np.int64), [*map(spell, series.cat.categories)])
    if hasattr(series.dtype, "pyarrow_dtype"):
        return _nested_column(name, series, widths)
    if series.dtype.name.startswith("period"):
        series = series.dt.to_timestamp()
    try:
        return _flat_column(name, series)
    except TypeError:
        # Lists, arrays and dicts cannot be hashed.
        if series.dtype.kind != "O":
            raise
        return _nested_column(name, series, widths)


def _nested_column(name: str, series: Any, widths: Mapping[str, int]) -> TableColumn:
    try:
        import pyarrow
    except ImportError as error:
        raise TypeError(
            f"the column {name!r} holds lists or dicts\nhelp: install pyarrow, or leave it out"
        ) from error
    try:
        table = pyarrow.table({name: pyarrow.array(series, from_pandas=True)})
    except pyarrow.ArrowException as error:
        raise TypeError(
            f"the column {name!r} holds values of several shapes ({error})\n"
            "help: give it one kind of list or dict, or leave it out"
        ) from error
    return _native.ArrowTable(table, dict(widths))


def _columns(
    X: Any, ignored: set[str], widths: Mapping[str, int]
) -> Iterator[tuple[str, TableColumn]]:
    """An Arrow table stands for all of its columns, and has their names itself."""
    blank = np.broadcast_to(np.nan, X.shape[0])
    if hasattr(X, "iloc"):
        for name, series in zip(map(str, X.columns), (own for _, own in X.items()), strict=True):
            yield name, blank if name in ignored else _pandas_column(name, series, widths)
    elif hasattr(X, "__arrow_c_stream__") and not any(
        map(_is_polars_own, getattr(X, "dtypes", []))
    ):
        yield "", _native.ArrowTable(X, dict(widths))
    else:
        for name in map(str, _names(X)):
            series = X[name]
            if name in ignored or type(series.dtype).__name__ == "Null":
                yield name, blank
            elif hasattr(series, "__arrow_c_stream__") and not _is_polars_own(series.dtype):
                yield name, _native.ArrowTable(series.to_frame(), dict(widths))
            else:
                values = np.array(series.to_list(), object) if _is_polars(series) else series
                yield name, _flat_column(name, np.asarray(values))


def _is_polars(value: Any) -> bool:
    return type(value).__module__.startswith("polars.")


def _is_polars_own(dtype: Any) -> bool:
    return type(dtype).__name__ in POLARS_OWN_TYPES


def of_frame(X: Any, ignored: str, widths: Mapping[str, int]) -> Table:
    """`ignored` lists columns as the option does. A list has at least the places in `widths`."""
    if 0 in X.shape:
        raise ValueError(f"X has the shape {X.shape}\nhelp: give at least one row and one column")
    skipped, table = {ignored, *ignored.split(",")} - {""}, Table([], [])
    for name, column in _columns(X, skipped, widths):
        parts = column.columns if isinstance(column, _native.ArrowTable) else [(name, None)]
        for part, unreadable in parts:
            if unreadable and not skipped & {part, part.split(".")[0]}:
                raise _wrong_type(part, unreadable)
            table.names.append(part)
        table.columns.append(column)
    return table


def check_order(X: Any, y: Any) -> None:
    """Warns if pandas' index shows that the rows of `X` and `y` are in different orders."""
    pandas = sys.modules.get("pandas")
    indexed = (pandas.DataFrame, pandas.Series) if pandas else ()
    if not (isinstance(X, indexed) and isinstance(y, indexed)) or X.index.equals(y.index):
        return
    if len(X) == len(y) and X.index.isin(y.index).all() and y.index.isin(X.index).all():
        text = (
            "X and y have one index in two orders, and their rows are paired by position\n"
            "help: give y.loc[X.index] to pair them by the index, or y.to_numpy() if they are right"
        )
        warn("warning", {"text": text})
