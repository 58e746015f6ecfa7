"""A drop-in for sklearn-crfsuite."""

from aitken.compat.sklearn_crfsuite import metrics, scorers, utils
from aitken.compat.sklearn_crfsuite.estimator import CRF

__all__ = ["CRF", "metrics", "scorers", "utils"]
