"""CRFs, linear models and convolutional nets, learned in one pass.

The estimators follow scikit-learn. Each takes data in memory, from a generator or from files.
"""

import importlib
from typing import TYPE_CHECKING

from aitken._native import VERSION

if TYPE_CHECKING:
    from aitken._cnn import CNNClassifier
    from aitken._crf import CRF
    from aitken._data import File
    from aitken._linear import LinearClassifier, LinearRegressor
    from aitken._load import load
    from aitken._text import TextClassifier

__all__ = [
    "CRF",
    "CNNClassifier",
    "File",
    "LinearClassifier",
    "LinearRegressor",
    "TextClassifier",
    "load",
]
__version__ = VERSION

# scikit-learn takes a second to import, and neither the command nor a drop-in tagger needs it.
_HOMES = {
    "CRF": "_crf",
    "CNNClassifier": "_cnn",
    "File": "_data",
    "LinearClassifier": "_linear",
    "LinearRegressor": "_linear",
    "TextClassifier": "_text",
    "load": "_load",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "dask":
            return importlib.import_module("aitken.dask")
        if name not in _HOMES:
            raise AttributeError(f"module 'aitken' has no attribute {name!r}")
        return getattr(importlib.import_module(f"aitken.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
