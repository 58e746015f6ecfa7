"""Convolutional nets."""

from typing import Any

from sklearn.utils.validation import check_array

from aitken import _matrices
from aitken._data import Dense, Sparse
from aitken._options import with_options
from aitken._rows import Classifier


@with_options("cnn")
class CNNClassifier(Classifier):
    """A small convolutional net, which puts each image in a class.

    `X` has the shape (images, height, width), with any channels last or second, or holds each
    square image as one row. Pixels may be on any scale. An option that is None has the default
    shown, and True and False stand for on and off. On few images, `fit` makes several
    passes over shifted or flipped copies, unless `passes` is given.

    Parameters
    ----------
    """

    _kind = "cnn"

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def _matrix(self, X: Any, *, first: bool) -> tuple[Dense | Sparse, int]:
        # The library compares the images' shape with the net's, and finds any bad pixel.
        X = check_array(X, allow_nd=True, ensure_all_finite=False)
        return _matrices.of_array(X), len(X)
