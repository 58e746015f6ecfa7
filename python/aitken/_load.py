"""Opens a model file as an estimator."""

import os

from aitken import _native
from aitken._cnn import CNNClassifier
from aitken._crf import CRF
from aitken._linear import LinearClassifier, LinearRegressor
from aitken._text import TextClassifier


def load(
    path: str | os.PathLike[str],
) -> CRF | LinearClassifier | LinearRegressor | TextClassifier | CNNClassifier:
    """The estimator of a file from `save`, the command, CRFsuite, Wapiti, CRF++ or LIBLINEAR.

    `partial_fit` goes on from the model, with its settings. Labels that are all plain numbers
    come back as numbers, and "1" in a later `y` then stands for the class 1.

    A model of a matrix reads its first column as the LIBSVM index 1, unless it was trained with
    `zero_based=True`, which suits the files of scikit-learn's `dump_svmlight_file`.
    """
    model = _native.Model.open(path)
    if model.kind == "crf":
        return CRF._of(model)
    if model.kind == "cnn":
        return CNNClassifier._of(model)
    if model.labels and model.reads_plain_text:
        return TextClassifier._of(model)
    return LinearClassifier._of(model) if model.labels else LinearRegressor._of(model)
