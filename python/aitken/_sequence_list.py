"""The list in which a CRF gives an answer for each sequence."""

from collections.abc import Callable, Collection
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")


class SequenceList(list[list[T]]):
    """A list of lists, which NumPy can join to another though the inner lists differ in length.

    scikit-learn's `cross_val_predict` joins the answers of its folds with `numpy.concatenate`.
    Every other function of NumPy gets a plain list.
    """

    def __array_function__(
        self,
        function: Callable[..., Any],
        types: Collection[type],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> Any:
        def plain(value: Any) -> Any:
            if isinstance(value, SequenceList):
                is_joined = function is np.concatenate
                return np.fromiter(value, object, len(value)) if is_joined else list(value)
            return type(value)(map(plain, value)) if type(value) in (list, tuple) else value

        return function(*plain(args), **{name: plain(value) for name, value in kwargs.items()})
