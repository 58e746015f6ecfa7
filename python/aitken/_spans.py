"""Texts and their spans in memory, which a CRF reads as it reads a file of JSON lines."""

import itertools
import json
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any

import numpy as np

from aitken import _inputs
from aitken._data import JsonLines


def _are_spans(items: Any) -> bool:
    """Whether these are the spans of a text, alone or as spaCy has them, and not tags."""
    is_list = isinstance(items, list | tuple | Set | np.ndarray)
    are_tags = is_list and len(items) > 0 and all(isinstance(item, str) for item in items)
    return items is None or isinstance(items, Mapping | Iterator) or (is_list and not are_tags)


def _is_record(item: Any) -> bool:
    is_pair = isinstance(item, tuple | list) and len(item) == 2 and isinstance(item[0], str)
    return isinstance(item, Mapping) or (is_pair and _are_spans(item[1]))


def _peek(items: Iterable[Any]) -> tuple[Any, Iterable[Any]]:
    """The first item or None, and an iterable of all the items."""
    # A stream may be of a class that can be looped over only once.
    items = iter(items) if _inputs.is_stream(items) else items
    first = list(itertools.islice(items, 1))
    whole = itertools.chain(first, items) if isinstance(items, Iterator) else items
    return next(iter(first), None), whole


def as_list(data: Any) -> Any:
    """The rows or values of pandas, polars or Arrow, as Python's. Anything else stays as it is."""
    for method in ["to_dicts", "to_pylist", "to_list"]:
        if hasattr(type(data), method):
            return getattr(data, method)()
    return data.to_dict("records") if hasattr(data, "columns") else data


def records(X: Any, y: Any, weights: Any) -> tuple[Iterable[Any] | None, Any, Any]:
    """Finds out whether the data is records, or texts with their spans.

    Returns the records or None, and then `X` and `y` to use in place of those that were given.
    """
    X = as_list(X)
    if not isinstance(X, Iterable) or not isinstance(y, Iterable | None):
        return None, X, y
    first, X = _peek(X)
    found = X if y is None and _is_record(first) else None
    if y is not None and isinstance(first, str):
        spans, y = _peek(as_list(y))
        found = _inputs.in_step(X=X, y=y) if _are_spans(spans) else None
    if found is not None and weights is not None:
        raise ValueError("sample_weight does not apply to texts or records\nhelp: leave it out")
    return found, X, y


def _plain(value: Any) -> Any:
    """A value that the `json` module cannot write, as one that it can."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if isinstance(value, Set | Iterator) else repr(value)


def json_lines(records: Iterable[Any]) -> JsonLines:
    def line(record: Any) -> str:
        if not isinstance(record, Mapping):
            text, spans = record
            is_nested = isinstance(spans, Mapping) and not {"entities", "spans"}.isdisjoint(spans)
            record = [text, spans if is_nested else {"spans": [] if spans is None else spans}]
        return json.dumps(record, default=_plain) + "\n"

    return JsonLines("".join(map(line, records)).encode())
