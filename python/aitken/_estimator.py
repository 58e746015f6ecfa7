"""What all estimators share: options, training, and the model's file."""

import os
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from aitken import _inputs, _native, _options, _passes
from aitken._data import Data
from aitken._learned import Learned, size, warn

Self = TypeVar("Self", bound="Estimator")

# These go on until they converge, and take `passes` as a limit.
BATCH_OPTIMIZERS = ("gd", "lbfgs")


class Estimator(BaseEstimator):  # type: ignore[misc]
    _kind: ClassVar[str]

    def __init__(self, **options: Any) -> None:
        _options.refuse_unknown(type(self).__name__, self._kind, options)
        for name in _options.keywords(self._kind):
            setattr(self, name, options.get(name))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_learned") and not self._learned.is_empty

    @property
    def _model(self) -> _native.Model:
        check_is_fitted(self)
        return self._learned.model

    def _threads(self) -> int:
        return int(_options.spelled(self, self._kind, ["threads", "n_jobs"]).get("threads", 0))

    def _spelled(self) -> dict[str, str]:
        return _options.spelled(self, self._kind)

    def _template(self) -> str | None:
        return None

    def _labelled(self, X: Any, y: Any, weights: Any) -> Data:
        """The data as the compiled module takes it."""
        raise NotImplementedError

    def _describe(self) -> None:
        """Sets the public attributes from a model that has read files, or comes from one."""

    def _forget(self) -> None:
        for name in [*vars(self)]:
            if name.endswith("_") and name not in _options.specs(self._kind):
                delattr(self, name)
        self._learned = Learned(self._kind)

    @classmethod
    def _of(cls: type[Self], model: _native.Model) -> Self:
        estimator = cls()
        estimator._learned = Learned(cls._kind, model)
        estimator._describe()
        return estimator

    def _fit(self, X: Any, y: Any, weights: Any) -> None:
        self._forget()
        if y is None and isinstance(X, list | tuple) and X and isinstance(X[0], str):
            # Strings with no labels can only be paths, so a missing file is named as one.
            X = [Path(X[0]), *X[1:]]
        files = _inputs.files(X, y, weights)
        data = files or self._labelled(X, y, weights)
        options = self._spelled()
        is_usual = (
            options.get("optimizer") not in BATCH_OPTIMIZERS and options.get("preset") != "paper"
        )
        is_streamed = "max-memory" in options or options.get("drift") == "on"
        if is_usual and not is_streamed and (count := size(data)):
            options.setdefault("passes", str(_passes.for_small_data(self._kind, count)))
        file, report = _native.train(self._kind, data, options, warn, self._template())
        self._learned, self.report_ = Learned(self._kind, _native.Model(file)), report
        if files:
            self._describe()

    def _go_on(self, data: Data) -> None:
        options = {"shuffle": "off", **self._spelled(), "passes": "1"}
        self.report_ = self._learned.go_on(data, options, self._template())

    def _evaluate(self, data: Data) -> dict[str, Any]:
        scores = self._model.evaluate(data, self._threads())
        if not scores["examples"]:
            raise ValueError("there is nothing to score\nhelp: give at least one example")
        return scores

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model's file, which `aitken.load` and the command read."""
        self._model.save(path)

    def export(self, path: str | os.PathLike[str], to: str) -> None:
        """Writes the model as `compact`, `crfsuite`, `liblinear` or `onnx`."""
        self._model.export(path, to)

    def inspect(self, top: int = 10) -> dict[str, Any]:
        """What `aitken inspect --json` prints, with the `top` strongest features of each label."""
        return self._model.inspect(top)
