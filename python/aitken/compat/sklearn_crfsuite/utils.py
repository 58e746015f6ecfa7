"""Helpers for lists of sequences."""

from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def flatten(y: Iterable[Iterable[T]]) -> list[T]:
    """The items of all sequences in one list."""
    return [item for sequence in y for item in sequence]
