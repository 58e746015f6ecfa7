"""Texts and their spans in memory, which a CRF reads as it reads a file of JSON lines."""

import itertools
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from aitken import _inputs
from aitken._data import JsonLines


def _are_spans(items: Any) -> bool:
    """Whether these are the spans of a text, alone or as spaCy has them, and not tags."""
    is_list = isinstance(items, list | tuple | np.ndarray)
    return isinstance(items, Mapping) or (is_list and not any(map(np.isscalar, items)))


def _is_record(item: Any) -> bool:
    is_pair = isinstance(item, tuple | list) and len(item) == 2 and isinstance(item[0], str)
    return isinstance(item, Mapping) or (is_pair and _are_spans(item[1]))


def _peek(items: Iterable[Any]) -> tuple[Any, Iterable[Any]]:
    """The first item or None, and the items with that one still among them."""
    first = list(itertools.islice(items, 1))
    whole = itertools.chain(first, items) if isinstance(items, Iterator) else items
    return next(iter(first), None), whole


def _rows(table: Any) -> Any:
    """The rows of a table of pandas, polars or Arrow, as dicts. Anything else stays as it is."""
    for method in ["to_dicts", "to_pylist"]:
        if hasattr(table, "columns") and hasattr(table, method):
            return getattr(table, method)()
    return table.to_dict("records") if hasattr(table, "columns") else table


def records(X: Any, y: Any, weights: Any) -> tuple[Iterable[Any] | None, Any, Any]:
    """The records, if the data is those or texts with their spans; and `X` and `y`, still whole."""
    if not isinstance(X, Iterable) or not isinstance(y, Iterable | None):
        return None, X, y
    # A stream may be of a class that can be looped over only once.
    X = iter(X) if _inputs.is_stream(X) else X
    first, X = _peek(_rows(X) if y is None else X)
    found = X if y is None and _is_record(first) else None
    if y is not None and isinstance(first, str):
        spans, y = _peek(y)
        found = _inputs.in_step(X=X, y=y) if _are_spans(spans) else None
    if found is not None and weights is not None:
        raise ValueError("sample_weight does not apply to texts or records\nhelp: leave it out")
    return found, X, y


def _plain(value: Any) -> Any:
    """NumPy's arrays and numbers as Python's. Any other object, such as a date, is of no use."""
    return value.tolist() if hasattr(value, "tolist") else None


def json_lines(records: Iterable[Any]) -> JsonLines:
    def line(record: Any) -> str:
        if not isinstance(record, Mapping):
            text, spans = record
            is_nested = isinstance(spans, Mapping) and "start" not in spans
            record = {"text": text, **(spans if is_nested else {"spans": spans})}
        return json.dumps(dict(record), default=_plain) + "\n"

    return JsonLines("".join(map(line, records)).encode())
