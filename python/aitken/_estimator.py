"""What all estimators share: options, training, and the model's file."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from aitken import _inputs, _locks, _native, _options
from aitken._data import Data
from aitken._learned import Learned, warn
from aitken._resources import Lexicons, Location, Resources

Self = TypeVar("Self", bound="Estimator")
T = TypeVar("T")


class Estimator(BaseEstimator):  # type: ignore[misc]
    _kind: ClassVar[str]
    # The attributes that training sets, besides those whose names end in an underscore.
    _private_fitted: ClassVar[tuple[str, ...]] = ("_learned",)
    _learned: Learned
    # Only some estimators take these, and a pickle of an earlier release lacks them.
    vectors: Location | None = None
    lexicons: Lexicons | None = None

    def __init__(self, **options: Any) -> None:
        _options.refuse_unknown(type(self).__name__, self._kind, options)
        for name in _options.keywords(self._kind):
            setattr(self, name, options.get(name))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_learned") and not self._learned.is_empty

    @property
    def _model(self) -> _native.Model:
        with _locks.of(self).state:
            check_is_fitted(self)
            return self._learned.model

    def _with(self: Self, attributes: dict[str, Any]) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(attributes)
        return twin

    def _view(self: Self) -> Self:
        """The fitted estimator as it is now, whatever other threads do to it later."""
        with _locks.of(self).state:
            check_is_fitted(self)
            return self._with({**vars(self), "_learned": self._learned.view()})

    @contextmanager
    def _scoring(self: Self, X: Any) -> Iterator[Self]:
        """The estimator to answer `X` with. It does not change meanwhile.

        Data in memory is answered by a model in training itself, since a snapshot takes time in
        proportion to the model.
        """
        with _locks.of(self).state:
            check_is_fitted(self)
            if self._learned.is_training and not (_inputs.is_stream(X) or _inputs.files(X)):
                self._learned.close_shortcut()
                yield self
                return
            view = self._view()
        yield view

    def __getstate__(self) -> dict[str, Any]:
        # The training state is taken now, since another thread may change it before it is written.
        with _locks.of(self).state:
            state = dict(super().__getstate__())
            if "_learned" in state:
                state["_learned"] = state["_learned"].state()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if isinstance(state.get("_learned"), dict):
            state = {**state, "_learned": Learned.of_state(state["_learned"])}
        # A pickle of an earlier release lacks the options that have been added since.
        super().__setstate__({**dict.fromkeys(_options.keywords(self._kind)), **state})

    def __deepcopy__(self: Self, memo: dict[int, Any]) -> Self:
        with _locks.of(self).state:
            return self._with(copy.deepcopy(self.__dict__, memo))

    def _fitted_attributes(self) -> dict[str, Any]:
        """All that training sets."""
        return {
            name: value
            for name, value in vars(self).copy().items()
            if name in self._private_fitted
            or (name.endswith("_") and name not in _options.specs(self._kind))
        }

    def _set_fitted_attributes(self, attributes: dict[str, Any]) -> None:
        for name in self._fitted_attributes().keys() - attributes.keys():
            delattr(self, name)
        self.__dict__.update(attributes)

    @contextmanager
    def _fitting(self: Self) -> Iterator[Self]:
        """An unfitted twin to train. The estimator takes its result, unless training fails."""
        twin = self._with(vars(self).copy())
        twin._forget()
        yield twin
        locks = _locks.of(self)
        with locks.training, locks.state:
            self._set_fitted_attributes(twin._fitted_attributes())

    def _restore_point(self) -> Callable[[], None]:
        """A function that undoes all training from now on."""
        attributes = self._fitted_attributes()
        undo_learning = self._learned.restore_point() if "_learned" in attributes else None

        def restore() -> None:
            self._set_fitted_attributes(attributes)
            if undo_learning is not None:
                undo_learning()

        return restore

    def _learn_batches(self, batches: Iterable[T], learn: Callable[[T], None]) -> None:
        """One call of `partial_fit`. An error undoes it all, and Ctrl-C the batch in hand."""
        locks = _locks.of(self)
        with locks.training:
            undo_call = None
            try:
                for batch in batches:
                    with locks.state:
                        undo_batch = self._restore_point()
                        undo_call = undo_call or undo_batch
                        try:
                            if not self.__sklearn_is_fitted__():
                                self._forget()
                            learn(batch)
                        except BaseException:
                            undo_batch()
                            raise
            except Exception:
                if undo_call is not None:
                    with locks.state:
                        undo_call()
                raise

    def _threads(self) -> int:
        return int(_options.spelled(self, self._kind, ["threads", "n_jobs"]).get("threads", 0))

    def _spelled(self) -> dict[str, str]:
        return _options.spelled(self, self._kind)

    def _template(self) -> str | None:
        return None

    def _resources(self) -> Resources:
        return Resources(self.vectors, self.lexicons)

    def _take_model(self, file: bytes) -> None:
        """Takes a model that has been trained with the present parameters."""
        self._learned = Learned(self._kind, _native.Model(file))
        self._learned.resource_summary = self._resources().summary

    def _labelled(self, X: Any, y: Any, weights: Any) -> Data:
        """The data as the compiled module takes it."""
        raise NotImplementedError

    def _describe(self) -> None:
        """Sets the public attributes from a model that has read files, or comes from one."""

    def _forget(self) -> None:
        self._set_fitted_attributes({"_learned": Learned(self._kind)})

    @classmethod
    def _of(cls: type[Self], model: _native.Model) -> Self:
        estimator = cls()
        estimator._learned = Learned(cls._kind, model)
        estimator._describe()
        return estimator

    def _fit(self, X: Any, y: Any, weights: Any) -> None:
        with self._fitting() as twin:
            twin._fit_afresh(X, y, weights)

    def _fit_afresh(self, X: Any, y: Any, weights: Any) -> None:
        if y is None and isinstance(X, list | tuple) and X and isinstance(X[0], str):
            # Strings with no labels can only be paths, so a missing file is named as one.
            X = [Path(X[0]), *X[1:]]
        files = _inputs.files(X, y, weights)
        data = files or self._labelled(X, y, weights)
        options, template = self._spelled(), self._template()
        resources = self._resources().read()
        file, self.report_ = _native.train(
            self._kind, data, options, warn, template, None, resources
        )
        self._take_model(file)
        if files:
            self._describe()

    def fit_and_evaluate(
        self, X: Any, y: Any = None, *, folds: int | None = None, test_last: float | None = None
    ) -> dict[str, Any]:
        """Fits on files, and scores on data held out of them, as `aitken train` does.

        `folds` cross-validates, and `test_last` holds out that share at the end of the data. The
        result is `report_`, in which the keys `folds` and `test` hold the scores.
        """
        files = _inputs.files(X, y)
        if files is None:
            raise ValueError(
                "fit_and_evaluate reads files\n"
                "help: give paths, or use scikit-learn's cross_validate on data in memory"
            )
        if folds is None and test_last is None:
            raise ValueError("nothing is held out\nhelp: give folds=5 or test_last=0.2")
        with self._fitting() as twin:
            options, template, resources = (
                twin._spelled(),
                twin._template(),
                twin._resources().read(),
            )
            file, report = _native.train_and_evaluate(
                self._kind, files, options, warn, template, test_last, folds, resources
            )
            twin._take_model(file)
            twin.report_ = report
            twin._describe()
        return report

    def _session_options(self) -> dict[str, str]:
        options = {"shuffle": "off", **self._spelled(), "passes": "1"}
        # A RandomState gives a new seed at each call, and other options would start a new session.
        seeds = [getattr(self, name) for name in ["seed", "random_state"]]
        if any(isinstance(seed, np.random.RandomState) for seed in seeds):
            options["seed"] = self._learned.options.get("seed", options["seed"])
        return options

    def _go_on(self, data: Data) -> None:
        options, template = self._session_options(), self._template()
        self.report_ = self._learned.go_on(data, options, template, self._resources())

    def _evaluate(self, data: Data, errors: int) -> dict[str, Any]:
        scores = self._model.evaluate(data, self._threads(), errors, warn)
        if not scores["examples"]:
            raise ValueError("there is nothing to score\nhelp: give at least one example")
        return scores

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model's file, which `aitken.load` and the command read."""
        self._model.save(path)

    def export(self, path: str | os.PathLike[str], to: str) -> None:
        """Writes the model as `compact`, `crfsuite`, `liblinear`, `onnx` or `onnx-columns`."""
        self._model.export(path, to)

    def inspect(self, top: int = 10) -> dict[str, Any]:
        """What `aitken inspect --json` prints, with the `top` strongest features of each label."""
        return self._model.inspect(top)
