"""The classifier of strings."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from aitken import _inputs, _labels
from aitken._data import Data, Texts
from aitken._estimator import Self
from aitken._linear import BaseLinearClassifier
from aitken._options import with_options
from aitken._resources import Location

SURROGATE = re.compile(r"[\ud800-\udfff]")


def _unlike_paths(X: Any) -> Any:
    """A list of strings as an array, which nothing takes for paths."""
    if isinstance(X, str | bytes):
        raise TypeError(
            "X is one string, and not a list of them\n"
            "help: give [X] for one text, or pathlib.Path(X) for a file"
        )
    if isinstance(X, list | tuple) and not (X and isinstance(X[0], os.PathLike)):
        return np.fromiter(X, object, len(X))
    return X


def _held(X: Any) -> Any:
    """Like `_unlike_paths`, where a generator gives texts and not batches."""
    return _unlike_paths(list(X) if _inputs.is_stream(X) else X)


def _text(value: Any, place: int) -> str:
    value = value.item() if isinstance(value, np.ndarray) and value.size == 1 else value
    value = value[0] if isinstance(value, list | tuple) and len(value) == 1 else value
    if isinstance(value, str):
        return value
    if str(value) in _labels.MISSING:
        return ""
    raise TypeError(
        f"X[{place}] is a {type(value).__name__}, and not a string\n"
        "help: give one string for each row; for text beside other columns, use LinearClassifier"
    )


@with_options("linear")
class TextClassifier(BaseLinearClassifier):
    """A linear classifier of strings, which finds their words, word pairs and character n-grams.

    `X` is a list, an array or a series of strings, in which None is an empty text. A string is
    never a path, but a `pathlib.Path` names a file, such as one of fastText's. `y` has a label or a
    list of labels for each text, or is an indicator matrix. An option that is None has the default
    shown.

    Parameters
    ----------
    vectors : path, default None
        Word vectors, which the model stores: a text file of word2vec, GloVe or
        fastText, or a folder with vocab.txt and model.safetensors.
    """

    _kind = "linear"
    _private_fitted = ("_learned", "_has_sets", "_has_indicators")

    def __init__(self, *, vectors: Location | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.vectors = vectors

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.classifier_tags.multi_label = True
        return tags

    def _spelled(self) -> dict[str, str]:
        return {**super()._spelled(), "task": "classification"}

    def _matrix(self, X: Any, *, first: bool) -> tuple[Texts, int]:
        if isinstance(X, Mapping | str) or getattr(X, "shape", (0,))[1:] not in [(), (1,)]:
            raise ValueError(
                "X is not one column of strings\n"
                "help: choose the column of text, or for several columns use LinearClassifier"
            )
        values = X if isinstance(X, list) else np.asarray(X, object).ravel().tolist()
        if not values:
            raise ValueError("X has no texts\nhelp: give at least one")
        texts = [own if type(own) is str else _text(own, at) for at, own in enumerate(values)]
        for place, text in enumerate(texts):
            if not text.isascii() and (found := SURROGATE.search(text)):
                raise ValueError(
                    f"X[{place}] has the lone surrogate {found[0]!r}, which is not a character\n"
                    "help: decode the text with its true encoding, or with errors='replace'"
                )
        return Texts(texts), len(texts)

    @contextmanager
    def _scoring(self: Self, X: Any) -> Iterator[Self]:
        with super()._scoring(_unlike_paths(X)) as own:
            yield own

    def _unlabelled(self, X: Any) -> Data:
        return super()._unlabelled(_held(X))

    def fit(self: Self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learns a new model, from labelled texts, a generator of `(X, y)` batches, or files."""
        self._fit(_unlike_paths(X) if y is None else _held(X), y, sample_weight)
        return self

    def partial_fit(
        self: Self, X: Any, y: Any = None, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Learns from each text once, in the order given. A new class may come at any time."""
        X = _unlike_paths(X) if y is None else _held(X)
        return super().partial_fit(X, y, classes, sample_weight)

    def evaluate(self, X: Any, y: Any = None, *, errors: int = 0) -> dict[str, Any]:
        """The scores that `aitken eval --json` prints, on any data that `fit` takes."""
        return super().evaluate(_unlike_paths(X) if y is None else _held(X), y, errors=errors)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The share of texts that get the right class, or exactly the right set of labels."""
        return super().score(_unlike_paths(X) if y is None else _held(X), y, sample_weight)
