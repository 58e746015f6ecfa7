"""What linear models and nets share: they learn from rows, and give one answer for each."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any, Literal

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, column_or_1d

from aitken import _frames, _inputs, _labels, _matrices, _native, _options
from aitken._data import Array, Column, Data, Dense, Rows, Sparse, Stream, Table, Texts
from aitken._estimator import Estimator, Self
from aitken._learned import warn

# Answers are put in the order of the classes this many at a time.
BLOCK_VALUES = 1 << 20

# A class that has not been seen scores this much less than any other, so its share is about 0.
UNSEEN_MARGIN = 100.0


class RowEstimator(Estimator):
    def _matrix(self, X: Any, *, first: bool) -> tuple[Dense | Sparse | Table | Texts, int]:
        """`X` with its number of rows. The `first` sets the form that later data must have."""
        raise NotImplementedError

    def _targets(self, y: Array) -> Column:
        raise NotImplementedError

    def _as_column(self, y: Any) -> Array:
        return np.asarray(column_or_1d(y, warn=True))

    def _first_index(self) -> int:
        return 1

    def _rows(self, X: Any, y: Any, weights: Any = None, *, first: bool) -> Rows:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        matrix, size = self._matrix(X, first=first)
        _frames.check_order(X, y)
        name, taken = getattr(y, "name", None), matrix.names if isinstance(matrix, Table) else []
        name = name if isinstance(name, str) and name else "label"
        while name in taken:
            name += "_"
        y = self._as_column(y)
        if len(y) != size:
            raise ValueError(
                f"X and y have inconsistent numbers of samples: {size} and {len(y)}\n"
                "help: give one label for each row"
            )
        weights = _inputs.weights_of(weights, size)
        return Rows(matrix, size, self._targets(y), name, weights, self._first_index())

    def _labelled(self, X: Any, y: Any, weights: Any) -> Data:
        first = not self.__sklearn_is_fitted__()
        if not _inputs.is_stream(X):
            rows = self._rows(X, list(y) if _inputs.is_stream(y) else y, weights, first=first)
            if first and rows.weights is not None and not rows.weights.any():
                raise ValueError("every sample weight is zero\nhelp: give some a positive one")
            return rows
        batches = enumerate(_matrices.batches(X, y, weights, labelled=True))
        return Stream(self._rows(*batch, first=first and not at) for at, batch in batches)

    def _unlabelled(self, X: Any) -> Data:
        def rows(X: Any) -> Rows:
            return Rows(*self._matrix(X, first=False), first_index=self._first_index())

        files = _inputs.files(X)
        if _inputs.is_stream(X):
            batches = _matrices.batches(X, None, None, labelled=False)
            return Stream(rows(*batch) for batch in batches)
        return files or rows(X)

    def _answers(self, X: Any, wanted: Literal["best", "scores", "probabilities"]) -> Array:
        """For each row: the best label's number, one for each label, or a regressor's value."""
        model = self._learned.scorer
        answers = model.answers(self._unlabelled(X), wanted, self._threads(), warn)
        return answers if wanted == "best" else answers.reshape(-1, len(model.labels))

    def fit(self: Self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learns a new model.

        `X` is data in memory, with its labels in `y`; or a generator of `(X, y)` batches; or a
        path or a list of paths, read as the command reads them.

        Arrays of float64, float32, int64, int32, uint8 or bool are read in place, in any layout. So
        are CSR matrices, whose indices may be unsorted and whose repeated entries add up. Other
        types and formats are converted first.

        Tables of polars and pyarrow are read in place, and so are pandas' columns of float64 and of
        `ArrowDtype`. Lists and dicts in pandas' cells need pyarrow. A frame that has only numbers
        and no column names is treated as an array. Options that name columns, such as `ignore`,
        take a list, a set, an array or a pandas `Index`.

        The rows of `X` and `y` are paired by position, with a warning if they have one pandas index
        in two orders. Classes may be whole numbers, strings or bools. Strings that spell the same
        number, such as "1" and "1.0", cannot be different classes. A single class gives a warning.
        """
        self._fit(X, y, sample_weight)
        return self

    def _batches(self, X: Any, y: Any, weights: Any) -> Iterator[tuple[Any, ...]]:
        if _inputs.is_stream(X):
            return _matrices.batches(X, y, weights, labelled=True)
        return iter([(X, y, weights)])

    def _learn_batch(self, X: Any, y: Any, weights: Any = None) -> None:
        files = _inputs.files(X, y, weights)
        self._go_on(files or self._rows(X, y, weights, first=not self.__sklearn_is_fitted__()))
        if files:
            self._describe()

    def evaluate(self, X: Any, y: Any = None, *, errors: int = 0) -> dict[str, Any]:
        """The scores that `aitken eval --json` prints, on any data that `fit` takes.

        For files, `errors` lists so many of the worst mistakes.
        """
        # New classes in the data become the view's, and not the estimator's.
        view = self._view()
        return view._evaluate(_inputs.files(X, y) or view._labelled(X, y, None), errors)


class Classifier(ClassifierMixin, RowEstimator):  # type: ignore[misc]
    classes_: Array
    # Whether each row has a set of labels, so that each label has a probability of its own.
    _has_sets = False

    def _spelled(self) -> dict[str, str]:
        options, known = super()._spelled(), getattr(self, "classes_", None)
        weights = getattr(self, "class_weight", None)
        if isinstance(weights, Mapping) and known is not None and known.dtype == bool:
            # To Python the keys 0 and False are one, but they are spelled apart.
            pairs = ((bool(key) if key in (0, 1) else key, value) for key, value in weights.items())
            options["class-weight"] = _options.class_weights(pairs)
        return options

    def _like_classes(self, y: Any) -> Any:
        """A loaded model has the class 1 for the label "1", which its data may still have."""
        known = getattr(self, "classes_", None)
        if known is not None and known.dtype.kind == "U" and known.tolist() == ["false", "true"]:
            # Parquet and JSON spell their booleans so.
            return np.where(y, "true", "false") if np.asarray(y).dtype == bool else y
        is_parsed = known is not None and known.dtype.kind in "iuf" and self._learned.is_resumed
        return _labels.as_numbers(np.asarray(y)) if is_parsed else y

    def _add_classes(self, classes: Array) -> None:
        known = getattr(self, "classes_", None)
        if known is None or not set(classes.tolist()) <= set(known.tolist()):
            merged = classes if known is None else unique_labels(known, classes)
            _native.check_classes([_labels.spell(label) for label in merged])
            self.classes_ = merged

    def _targets(self, y: Array) -> Column:
        if y.dtype.kind not in "biuU":
            for place in np.flatnonzero(_labels.missing(y)):
                raise ValueError(f"y[{place}] is NaN, infinite or None\nhelp: leave the row out")
            check_classification_targets(y)
        classes, codes = np.unique(self._like_classes(y), return_inverse=True)
        self._add_classes(classes)
        if (classes.dtype == bool) != (self.classes_.dtype == bool):
            # To Python 1 and True are one class, so it keeps the spelling that it has.
            classes = classes.astype(self.classes_.dtype)
        return codes.astype(np.int64, copy=False), [_labels.spell(label) for label in classes]

    def _describe(self) -> None:
        labels = self._model.labels
        if not labels:
            raise ValueError(
                "the labels are amounts, and not classes\n"
                "help: use LinearRegressor, or name a `loss` for classes"
            )
        known = getattr(self, "classes_", None)
        is_text = known is not None and known.dtype.kind in "OU"
        self._add_classes(np.unique(labels) if is_text else _labels.parse(labels))

    def partial_fit(
        self: Self, X: Any, y: Any = None, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Learns from each example once, in the order given, and goes on from what it knows.

        A new class may come at any time. `classes` adds to `classes_` those yet to come. Until
        it comes, such a class has the probability 0, and a score 100 below the lowest other one.

        Between calls, a linear model answers data in memory from its training state, exactly as its
        saved file would, at a cost that does not grow with the model. Anything else first takes a
        snapshot, in time proportional to the model: `save`, `inspect`, `coef_`, files, generators,
        a net's answers, and any answer while a mini-batch or a block is incomplete.

        A call that fails is undone. For that, the estimator keeps a copy of the training state and
        the batches since that copy, up to 32 MB or the size of the state.
        """

        def learn(batch: tuple[Any, ...] | None) -> None:
            if batch is not None:
                self._learn_batch(*batch)
            elif classes is not None:
                self._add_classes(np.unique(self._like_classes(classes)))

        batches = self._batches(X, y, sample_weight)
        self._learn_batches(batches if classes is None else chain(batches, [None]), learn)
        return self

    def _by_class(self, answers: Array, unseen: float | Array) -> Array:
        """Puts the columns in the order of `classes_`, in place if no class is unseen."""
        places = _labels.places(self._learned.scorer.labels, self.classes_)
        shape = (len(answers), len(self.classes_))
        arranged = answers if answers.shape == shape else np.full(shape, unseen)
        step = max(BLOCK_VALUES // len(places), 1)
        for start in range(0, len(answers), step):
            arranged[start : start + step, places] = answers[start : start + step].copy()
        return arranged

    def predict(self, X: Any) -> Array:
        """The class of each row. `X` is in memory, or a generator of batches, or paths."""
        with self._scoring(X) as view:
            best: Array = view._answers(X, "best").astype(np.intp)
            return view.classes_[_labels.places(view._learned.scorer.labels, view.classes_)][best]

    def predict_proba(self, X: Any) -> Array:
        """For each row, the probability of each of `classes_`."""
        with self._scoring(X) as view:
            shares = view._by_class(view._answers(X, "probabilities"), 0.0)
        if not self._has_sets:
            shares /= shares.sum(axis=1, keepdims=True)
        return shares

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            shares = self.predict_proba(X)
            return np.asarray(np.log(shares, out=shares))

    def decision_function(self, X: Any) -> Array:
        """Each class's score. With two classes, how far the second is ahead of the first."""
        with self._scoring(X) as view:
            seen = view._answers(X, "scores")
            scores = view._by_class(seen, seen.min(axis=1, keepdims=True) - UNSEEN_MARGIN)
        return (
            scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 and not self._has_sets else scores
        )

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The share of rows that get the right class."""
        check_is_fitted(self)
        if _inputs.files(X, y, sample_weight) or (y is None and _inputs.is_stream(X)):
            return float(self.evaluate(X, y)["accuracy"])
        _frames.check_order(X, y)
        y = self._like_classes(list(y) if _inputs.is_stream(y) else y)
        accuracy = float(super().score(X, y, sample_weight))
        if accuracy == 0 and not np.isin(y, self.classes_).any():
            text = "no label of `y` is known to the model: spell the labels as in `classes_`"
            warn("warning", {"text": text})
        return accuracy
