"""The word vectors and the lexicons that an estimator is given."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from aitken import _native
from aitken._data import File

Location: TypeAlias = str | os.PathLike[str]
Lexicons: TypeAlias = Mapping[str, Location | Collection[str]]


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _file(path: Any) -> File:
    return path if isinstance(path, File) else File(path)


def _phrases(name: str, phrases: Any) -> list[str]:
    for phrase in (held := list(phrases)):
        if not isinstance(phrase, str):
            raise TypeError(
                f"lexicons[{name!r}] holds {phrase!r}, which is not a string\n"
                "help: give each phrase as one string, and leave out missing values"
            )
    return held


@dataclass(frozen=True)
class Resources:
    vectors: Location | None = None
    lexicons: Lexicons | None = None

    def __post_init__(self) -> None:
        if self.vectors is not None and not _is_path(self.vectors):
            raise TypeError(
                f"`vectors` cannot be of type {type(self.vectors).__name__}\n"
                "help: give the path of a text file of vectors, or of a transformer's folder"
            )
        # A generator would be empty at the second fit.
        if self.lexicons is not None and not (
            isinstance(self.lexicons, Mapping)
            and all(_is_path(own) or isinstance(own, Collection) for own in self.lexicons.values())
        ):
            raise TypeError(
                "`lexicons` must give a path or a list of phrases for each name\n"
                "help: write it as {'cities': ['New York', 'Oslo']} or {'cities': 'cities.txt'}"
            )

    @property
    def summary(self) -> tuple[tuple[str | None, str | int], ...]:
        """The paths and the sizes, which show cheaply whether the parameters have changed."""
        named: list[tuple[str | None, Any]] = [*(self.lexicons or {}).items()]
        named += [] if self.vectors is None else [(None, self.vectors)]
        return tuple((name, os.fspath(own) if _is_path(own) else len(own)) for name, own in named)

    def read(self) -> _native.Resources:
        lexicons = (self.lexicons or {}).items()
        return _native.Resources(
            None if self.vectors is None else _file(self.vectors),
            [(name, _file(own)) for name, own in lexicons if _is_path(own)],
            [(name, _phrases(name, own)) for name, own in lexicons if not _is_path(own)],
        )
