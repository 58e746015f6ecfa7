"""Linear classifiers and regressors."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_array, validate_data

from aitken import _frames, _labels, _matrices, _native, _options
from aitken._data import Array, Column, Dense, Sparse, Table
from aitken._dicts import DictEstimator, Row
from aitken._estimator import Self
from aitken._label_sets import SetClassifier
from aitken._learned import warn
from aitken._options import with_options
from aitken._resources import Location

REGRESSION_LOSSES = ("squared", "huber", "poisson", "quantile")


class Linear(DictEstimator):
    _kind = "linear"
    _private_fitted = (
        "_learned",
        "_reads_table",
        "_has_index_zero",
        "_list_widths",
        "_has_sets",
        "_has_indicators",
    )

    zero_based: bool | None
    # The places of each list in the table that the model has learned from.
    _list_widths: Mapping[str, int] = MappingProxyType({})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = bool(vars(self).get("nonlinear"))
        return tags

    def _spelled(self) -> dict[str, str]:
        options, regression = super()._spelled(), isinstance(self, RegressorMixin)
        if options.get("loss", "auto") == "auto":
            has_own = self.__sklearn_is_fitted__() and self._learned.is_resumed
            task = {"loss": "squared"} if regression else {"task": "classification"}
            return options if has_own else {**options, **task}
        if (options["loss"] in REGRESSION_LOSSES) != regression:
            raise ValueError(
                f"{options['loss']!r} is no `loss` for {type(self).__name__}\n"
                f"help: {', '.join(REGRESSION_LOSSES)} are for LinearRegressor, "
                "and the others for classes"
            )
        return options

    def _describe(self) -> None:
        super()._describe()
        columns, width, zero_based = self._model.reading() or (None, None, False)
        self._reads_table = columns is not None
        self._has_index_zero = zero_based
        self._list_widths = _native.list_widths(columns or [])
        if width is not None:
            self.n_features_in_ = width

    def _first_index(self) -> int:
        return int(not (self._has_index_zero if self.zero_based is None else self.zero_based))

    def _matrix(self, X: Any, *, first: bool) -> tuple[Dense | Sparse | Table, int]:
        if first:
            self._reads_table, self._has_index_zero = _frames.is_table(X), False
        # A model of files matches columns by name, and knows no width for a sparse matrix.
        has_form = first or hasattr(self, "n_features_in_")
        if self._reads_table and _frames.is_frame(X):
            if has_form:
                validate_data(self, X, reset=first, skip_check_array=True)
            ignored = _options.spelled(self, self._kind, ["ignore"]).get("ignore", "")
            table = _frames.of_frame(X, ignored, {} if first else self._list_widths)
            if first:
                self._list_widths = _native.list_widths(table.names)
            return table, X.shape[0]
        # The library finds any value that is not finite, and names its row.
        checks = {"accept_sparse": "csr", "ensure_all_finite": False}
        X = validate_data(self, X, reset=first, **checks) if has_form else check_array(X, **checks)
        return _matrices.of_array(X), X.shape[0]

    def _coefficients(self) -> tuple[Array, Array]:
        """For each output, its weights on the user's own values, and its constant."""
        model = self._model
        if (found := model.coefficients(self._first_index())) is None:
            raise AttributeError(
                "this model's features are not the columns of a matrix\n"
                "help: inspect() gives the weights by name"
            )
        if sentinel := model.sentinel_weight():
            text = (
                f"`coef_` and `intercept_` leave out {sentinel}, "
                "and hold only for rows without one\n"
                "help: inspect() gives all the weights by name"
            )
            warn("warning", {"text": text})
        weights, constants = found[0].reshape(-1, len(found[1])).T, found[1]
        missing = getattr(self, "n_features_in_", 0) - weights.shape[1]
        return np.pad(weights, [(0, 0), (0, max(missing, 0))]), constants


class BaseLinearClassifier(SetClassifier):
    """The explanations and the cut-off of a linear classifier, whatever its rows are."""

    def _class_of_label(self) -> dict[str, Any]:
        labels = self._model.labels
        return dict(
            zip(labels, self.classes_[_labels.places(labels, self.classes_)].tolist(), strict=True)
        )

    def explain(self, X: Any, label: Any = None) -> list[dict[str, Any]]:
        """For each row, what `aitken predict --explain --json` gives as `explanation`.

        That is the `score` of the class `label`, which by default is the predicted one; the `base`,
        which is the score of an average training row; and the `shares` of the columns or words,
        which make up the difference.
        """
        view, name = self._view(), None if label is None else _labels.spell(label)
        explanations = view._model.explain(view._unlabelled(X), name, view._threads(), warn)
        classes = view._class_of_label()
        return [{**own, "label": classes[own["label"]]} for own in explanations]

    @property
    def threshold_(self) -> float | None:
        """The probability from which `positive_class_` is predicted, or None without a cut-off.

        With sets of labels, it applies to each label.
        """
        cut_off = self._model.cut_off()
        return self._model.label_threshold if cut_off is None else cut_off[1]

    @property
    def positive_class_(self) -> Any:
        """The class that `threshold_` applies to, or None without a cut-off."""
        view = self._view()
        if (cut_off := view._model.cut_off()) is None:
            return None
        return view._class_of_label()[cut_off[0]]


@with_options("linear")
class LinearClassifier(Linear, BaseLinearClassifier):
    """A linear classifier: by default, logistic regression for a table and an SVM for sparse text.

    It takes arrays, sparse matrices and data frames, and scales the features itself. An option
    that is None has the default shown, and True and False stand for on and off. On little data,
    `fit` may make several passes unless `passes` is given.

    Parameters
    ----------
    zero_based : bool, default None
        Whether a matrix's first column is the index 0 of LIBSVM files, and not the index 1. None
        is False for a new model, and else what the model has stored.
    vectors : path, default None
        Word vectors for the texts, which the model stores: a text file of word2vec, GloVe or
        fastText, or a folder with vocab.txt and model.safetensors.
    """

    def __init__(
        self, *, zero_based: bool | None = None, vectors: Location | None = None, **options: Any
    ) -> None:
        super().__init__(**options)
        self.zero_based, self.vectors = zero_based, vectors

    def predict_one(self, x: Row) -> Any:
        """The class of one row, which is a dict. It is None until something has been learned."""
        return self._answer_one(x, False)

    def predict_proba_one(self, x: Row) -> dict[Any, float]:
        """For one row, the probability of each class that has been seen."""
        return self._answer_one(x, True) or {}

    def _for_classes(self, values: Array) -> Array:
        """Two labels share one output, which is the first one's score."""
        values = np.concatenate([values, np.zeros_like(values)]) if len(values) == 1 else values
        arranged = self._by_class(np.atleast_2d(values[: len(self._model.labels)].T), 0.0).T
        return arranged[1:] - arranged[:1] if len(arranged) == 2 else arranged

    @property
    def coef_(self) -> Array:
        """The weights of the user's own values: a row for each class, or one for two classes.

        If the rows were scaled as documents, `decision_function` is `X @ coef_.T + intercept_`
        divided by the row's length, which gives the same class. For a table with categories,
        `inspect` gives the weights by name.
        """
        view = self._view()
        return view._for_classes(view._coefficients()[0])

    @property
    def intercept_(self) -> Array:
        """The constant for each row of `coef_`."""
        view = self._view()
        return view._for_classes(view._coefficients()[1])[:, 0]


@with_options("linear")
class LinearRegressor(RegressorMixin, Linear):  # type: ignore[misc]
    """Linear regression, by least squares or with the Huber, Poisson or quantile loss.

    It takes arrays, sparse matrices and data frames, and scales the features itself. An option
    that is None has the default shown, and True and False stand for on and off. On little data,
    `fit` may make several passes unless `passes` is given.

    Parameters
    ----------
    zero_based : bool, default None
        Whether a matrix's first column is the index 0 of LIBSVM files, and not the index 1. None
        is False for a new model, and else what the model has stored.
    vectors : path, default None
        Word vectors for the texts, which the model stores: a text file of word2vec, GloVe or
        fastText, or a folder with vocab.txt and model.safetensors.
    """

    def __init__(
        self, *, zero_based: bool | None = None, vectors: Location | None = None, **options: Any
    ) -> None:
        super().__init__(**options)
        self.zero_based, self.vectors = zero_based, vectors

    def _targets(self, y: Array) -> Column:
        y = check_array(y, dtype=np.float64, ensure_2d=False, ensure_all_finite=False)
        for place in np.flatnonzero(~(np.abs(y) <= 1e15)):
            raise ValueError(
                f"y[{place}]: {y[place]} is NaN, infinite or beyond 1e15\n"
                "help: leave the row out, or give y in larger units"
            )
        return np.require(y, requirements="A")

    def partial_fit(self: Self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learns from each example once, in the order given, and goes on from what it knows."""
        batches = self._batches(X, y, sample_weight)
        self._learn_batches(batches, lambda batch: self._learn_batch(*batch))
        return self

    def predict(self, X: Any) -> Array:
        """The value for each row. `X` is in memory, or a generator of batches, or paths."""
        with self._scoring(X) as view:
            return view._answers(X, "best")

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The coefficient of determination, R². It needs `y`; `evaluate` also scores files."""
        _frames.check_order(X, y)
        return float(super().score(X, y, sample_weight))

    def explain(self, X: Any) -> list[dict[str, Any]]:
        """For each row, what `aitken predict --explain --json` gives as `explanation`.

        That is the `score`, which is the prediction; the `base`, which is the prediction for an
        average training row; and the `shares` of the columns or words, which make up the rest.
        Under the Poisson loss these are logarithms, and `prediction` is the expected count.
        """
        view = self._view()
        return view._model.explain(view._unlabelled(X), None, view._threads(), warn)

    def predict_one(self, x: Row) -> float:
        """The value for one row, which is a dict. It is 0 until something has been learned."""
        return self._answer_one(x, False) or 0.0

    @property
    def coef_(self) -> Array:
        """The weights of the user's own values. Under the Poisson loss they give the log count."""
        return np.asarray(self._coefficients()[0][0])

    @property
    def intercept_(self) -> float:
        """The constant term."""
        return float(self._coefficients()[1][0])
