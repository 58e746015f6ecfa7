"""Scores of label sequences. The `flat` ones count tokens, and pass keywords to scikit-learn."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from sklearn import metrics

from aitken.compat.sklearn_crfsuite.utils import flatten

Labels = Iterable[Iterable[str]]


def flat_accuracy_score(y_true: Labels, y_pred: Labels) -> float:
    """The share of tokens that have the right label."""
    return float(metrics.accuracy_score(flatten(y_true), flatten(y_pred)))


def flat_precision_score(y_true: Labels, y_pred: Labels, **kwargs: Any) -> Any:
    """Precision over the tokens."""
    return metrics.precision_score(flatten(y_true), flatten(y_pred), **kwargs)


def flat_recall_score(y_true: Labels, y_pred: Labels, **kwargs: Any) -> Any:
    """Recall over the tokens."""
    return metrics.recall_score(flatten(y_true), flatten(y_pred), **kwargs)


def flat_f1_score(y_true: Labels, y_pred: Labels, **kwargs: Any) -> Any:
    """F1 over the tokens."""
    return metrics.f1_score(flatten(y_true), flatten(y_pred), **kwargs)


def flat_fbeta_score(y_true: Labels, y_pred: Labels, beta: float, **kwargs: Any) -> Any:
    """The F score over the tokens, in which recall counts `beta` times as much as precision."""
    return metrics.fbeta_score(flatten(y_true), flatten(y_pred), beta=beta, **kwargs)


def flat_classification_report(
    y_true: Labels, y_pred: Labels, labels: Sequence[str] | None = None, **kwargs: Any
) -> Any:
    """A table of each label's scores over the tokens."""
    return metrics.classification_report(flatten(y_true), flatten(y_pred), labels=labels, **kwargs)


def sequence_accuracy_score(y_true: Collection[Iterable[str]], y_pred: Labels) -> float:
    """The share of sequences in which every label is right, or 0 if there are none."""
    right = sum(list(true) == list(found) for true, found in zip(y_true, y_pred, strict=True))
    return right / (len(y_true) or 1)
