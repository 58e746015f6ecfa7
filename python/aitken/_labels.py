"""Python's classes, and the text that a model knows them by."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from aitken._data import Array

# Such as 1, +1, -1.0 and 2.5e+00. A code such as 007 or 1e5 is text.
NUMBER = re.compile(r"[+-]?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-][0-9]+)?")

# How Python and pandas print those.
MISSING = ("None", "nan", "inf", "-inf", "<NA>")


def spell(label: Any) -> str:
    whole = isinstance(label, float | np.floating) and float(label).is_integer()
    return str(int(label) if whole else label)


def missing(y: Array) -> Array:
    """Which labels are NaN, infinite or None."""
    if y.dtype != object:
        return ~np.isfinite(y) if y.dtype.kind == "f" else np.zeros(len(y), bool)
    return np.array([not isinstance(x, str) and str(x) in MISSING for x in y], bool)


def _number(text: str) -> int | float:
    if text.lstrip("+-").isdigit():
        return int(text)
    return int(float(text)) if float(text).is_integer() else float(text)


def parse(labels: Sequence[str]) -> Array:
    """The sorted classes of a model that was trained elsewhere."""
    if all(NUMBER.fullmatch(label) for label in labels):
        return np.unique([_number(label) for label in labels])
    if set(labels) <= {"False", "True"}:
        return np.unique([label == "True" for label in labels])
    return np.unique(labels)


def as_numbers(y: Array) -> Array:
    """Labels that are all text for plain numbers, as `parse` gives them. Others stay."""
    if y.dtype.kind in "OU" and all(isinstance(x, str) and NUMBER.fullmatch(x) for x in y.flat):
        return np.reshape([_number(label) for label in y.flat], y.shape)
    return y


def places(labels: Sequence[str], classes: Array) -> list[int]:
    """Where each of a model's labels is among the classes."""
    known = {spell(label): place for place, label in enumerate(classes)}
    return [known[label if label in known else spell(_number(label))] for label in labels]
