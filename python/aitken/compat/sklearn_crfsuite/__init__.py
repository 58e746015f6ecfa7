"""A drop-in for sklearn-crfsuite.

It matches sklearn-crfsuite 0.5.0, with the differences that `aitken.compat.pycrfsuite` lists and
the following:

- `X` and `y` of different lengths raise `ValueError`. The original cuts the longer one.
- `verbose` shows no progress bars while the data loads.
- A fitted `CRF` holds its model in memory, and makes a file only when `modelfile.name` is read.
- `predict` before `fit` raises `NotFittedError`, a subclass of the original's `AttributeError`.
- `sequence_accuracy_score` is right for the 2-D array that `predict` gives for sequences of equal
  length. The original's may exceed 1 there.
"""

from aitken.compat.sklearn_crfsuite import metrics, scorers, utils
from aitken.compat.sklearn_crfsuite.estimator import CRF

__all__ = ["CRF", "metrics", "scorers", "utils"]
