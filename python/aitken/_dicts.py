"""Learning and predicting one row at a time, as River does. A row is a dict."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from aitken import _labels, _locks, _options
from aitken._learned import warn
from aitken._rows import RowEstimator

Row = Mapping[Any, Any]


class DictEstimator(RowEstimator):
    """After one checked call, the session has a shortcut for rows of the classes that it knows.

    Snapshots, answers for batches, other training and new options close the shortcut.
    """

    _reads_table: bool
    _has_index_zero: bool

    def __setattr__(self, name: str, value: Any) -> None:
        is_option = name in _options.specs(self._kind) or name in _options.ALIASES
        if not (is_option and "_learned" in vars(self)):
            super().__setattr__(name, value)
            return
        with _locks.of(self).state:
            self._learned.close_shortcut()
            super().__setattr__(name, value)

    def learn_one(self, x: Row, y: Any, w: float = 1.0) -> None:
        """Learns from one row with the weight `w`, and goes on from what it knows.

        The values of `x` are numbers, strings for categories, or None where one is missing. A new
        key or class may come at any time. A row that is refused changes nothing.

        Keys that most of the first 256 rows have become the columns of a table, in the order in
        which they first came. `predict` then takes frames and files with those columns, and
        `partial_fit` on frames goes on from the same state. Any other key is a sparse feature. Rows
        that share few keys, such as bags of words, are scaled as documents. A model of arrays takes
        no dicts.
        """
        learned = self.__dict__.get("_learned")
        session = learned and learned.session
        if not (session and session.try_learn_one(x, y, w, warn)):
            self._learn_batches([(x, y, w)], self._learn_checked)

    def _learn_checked(self, example: tuple[Row, Any, float]) -> None:
        x, y, weight = example
        if not self.__sklearn_is_fitted__():
            self._reads_table, self._has_index_zero = True, False
        if np.ndim(y) != 0:
            raise ValueError(f"y is {y!r}\nhelp: give one label; `partial_fit` takes batches")
        targets = self._targets(np.asarray([y]))
        label = targets[1][0] if isinstance(targets, tuple) else float(targets[0])
        session = self._learned.open(self._session_options(), None, self._resources())
        session.learn_one(x, label, weight, warn)
        classes = self._list_classes()
        if classes or isinstance(self, RegressorMixin):
            indices = {own: at for at, own in enumerate(classes)}
            session.open_shortcut(session.labels, classes, indices)

    def _list_classes(self) -> list[Any]:
        """The class of each of the model's labels."""
        known, labels = getattr(self, "classes_", np.empty(0)), self._learned.scorer.labels
        classes: list[Any] = known[_labels.places(labels, known)].tolist()
        self._learned.classes = classes
        return classes

    def _answer_one(self, x: Row, probabilities: bool) -> Any:
        """None until something has been learned."""
        learned = self.__dict__.get("_learned")
        session = learned and learned.session
        if session and (answer := session.try_answer_one(x, probabilities)) is not None:
            return answer
        with _locks.of(self).state:
            learned = self.__dict__.get("_learned")
            if learned is None or (learned.classes is None and learned.is_empty):
                return None
            classes = self._list_classes() if learned.classes is None else learned.classes
            if not (classes or isinstance(self, RegressorMixin)):
                return None
            return learned.scorer.answer_one(x, classes, probabilities)

    # River's `progressive_val_score` reads these three, and tells a model's kind by the last.

    _supervised = True

    @property
    def _raw_memory_usage(self) -> int:
        return len(self._model.bytes) if self.__sklearn_is_fitted__() else 0

    @property
    def _last_step(self) -> Any:
        if (river := sys.modules.get("river.base")) is None:
            raise AttributeError("_last_step")
        kind = river.Regressor if isinstance(self, RegressorMixin) else river.Classifier
        methods = {name: getattr(self, name) for name in kind.__abstractmethods__}
        return type(kind.__name__, (kind,), methods)()
