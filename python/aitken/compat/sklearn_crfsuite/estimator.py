"""The estimator."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from aitken._data import Array
from aitken._weights import ParsedDump
from aitken.compat.pycrfsuite import BaseTrainer, Tagger, Trainer
from aitken.compat.pycrfsuite._logparser import TrainLogParser
from aitken.compat.pycrfsuite._tagger import Items
from aitken.compat.sklearn_crfsuite._fileresource import FileResource
from aitken.compat.sklearn_crfsuite.metrics import Labels, flat_accuracy_score
from aitken.compat.sklearn_crfsuite.trainer import LinePerIterationTrainer

# The arguments that are no parameters of the trainer, and those that it spells otherwise.
OWN = {"algorithm", "verbose", "model_filename", "keep_tempfiles", "trainer_cls"}
RENAMED = {
    "min_freq": "feature.minfreq",
    "all_possible_states": "feature.possible_states",
    "all_possible_transitions": "feature.possible_transitions",
    "pa_type": "type",
}


class CRF(BaseEstimator):  # type: ignore[misc]
    """A linear-chain CRF, with the arguments and attributes of sklearn-crfsuite's.

    `algorithm` is "lbfgs" (the default), "l2sgd" or "psa"; "ap", "pa" and "arow" train with PSA.
    The arguments up to `gamma` are the parameters of `pycrfsuite.Trainer`, and None leaves one at
    the algorithm's default. The model is held in memory, or at `model_filename` if that is given.
    A file that is there already is used without fitting.
    """

    def __init__(
        self,
        algorithm: str | None = None,
        min_freq: float | None = None,
        all_possible_states: bool | None = None,
        all_possible_transitions: bool | None = None,
        c1: float | None = None,
        c2: float | None = None,
        max_iterations: int | None = None,
        num_memories: int | None = None,
        epsilon: float | None = None,
        period: int | None = None,
        delta: float | None = None,
        linesearch: str | None = None,
        max_linesearch: int | None = None,
        calibration_eta: float | None = None,
        calibration_rate: float | None = None,
        calibration_samples: int | None = None,
        calibration_candidates: int | None = None,
        calibration_max_trials: int | None = None,
        pa_type: int | None = None,
        c: float | None = None,
        error_sensitive: bool | None = None,
        averaging: bool | None = None,
        variance: float | None = None,
        gamma: float | None = None,
        verbose: bool = False,
        model_filename: str | os.PathLike[str] | None = None,
        keep_tempfiles: bool = False,
        trainer_cls: type[Trainer] | None = None,
    ) -> None:
        self.algorithm = algorithm
        self.min_freq = min_freq
        self.all_possible_states = all_possible_states
        self.all_possible_transitions = all_possible_transitions
        self.c1 = c1
        self.c2 = c2
        self.max_iterations = max_iterations
        self.num_memories = num_memories
        self.epsilon = epsilon
        self.period = period
        self.delta = delta
        self.linesearch = linesearch
        self.max_linesearch = max_linesearch
        self.calibration_eta = calibration_eta
        self.calibration_rate = calibration_rate
        self.calibration_samples = calibration_samples
        self.calibration_candidates = calibration_candidates
        self.calibration_max_trials = calibration_max_trials
        self.pa_type = pa_type
        self.c = c
        self.error_sensitive = error_sensitive
        self.averaging = averaging
        self.variance = variance
        self.gamma = gamma
        self.verbose = verbose
        self.model_filename = model_filename
        self.keep_tempfiles = keep_tempfiles
        self.trainer_cls = trainer_cls
        self.training_log_: TrainLogParser | None = None
        self._use(FileResource(model_filename, keep_tempfiles))

    def _use(self, modelfile: FileResource) -> None:
        self.modelfile = modelfile
        self._tagger: Tagger | None = None
        self._info_cached: ParsedDump | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_tagger": None, "_info_cached": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Pickles of old releases lack some arguments.
        self.__dict__.update({**vars(CRF()), **state})
        self._use(self.modelfile)

    def __sklearn_is_fitted__(self) -> bool:
        return self.modelfile.has_model

    def _get_trainer(self) -> Trainer:
        params = {
            RENAMED.get(name, name.replace("calibration_", "calibration.")): getattr(self, name)
            for name in CRF._get_param_names()
            if name not in OWN and getattr(self, name) is not None
        }
        trainer_cls = self.trainer_cls or LinePerIterationTrainer
        return trainer_cls(algorithm=self.algorithm, params=params, verbose=self.verbose)

    def fit(
        self,
        X: Iterable[Items],
        y: Labels,
        X_dev: Iterable[Items] | None = None,
        y_dev: Labels | None = None,
    ) -> "CRF":
        """Trains a new model. The last iteration of `training_log_` has any scores on `X_dev`."""
        if (X_dev is None) != (y_dev is None):
            raise ValueError("X_dev and y_dev go together\nhelp: give both, or neither")
        trainer = self._get_trainer()
        _append(trainer, "X", X, y)
        if X_dev is not None and y_dev is not None:
            _append(trainer, "X_dev", X_dev, y_dev, 1)
        holdout = -1 if X_dev is None else 1
        own_file = None if self.modelfile.auto else self.modelfile.name
        modelfile = FileResource(self.model_filename or own_file, self.keep_tempfiles)
        if modelfile.name is not None:
            trainer.train(modelfile.name, holdout=holdout)
        elif type(trainer).train is BaseTrainer.train:
            modelfile.data = trainer._learn(holdout).bytes
        else:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "model.crfsuite")
                trainer.train(str(path), holdout=holdout)
                modelfile.data = path.read_bytes()
        self.training_log_ = trainer.logparser
        self._use(modelfile)
        return self

    def _fitted(self) -> Tagger:
        if self.tagger_ is None:
            raise NotFittedError("this CRF has no model\nhelp: call fit, or give model_filename")
        return self.tagger_

    def predict(self, X: Iterable[Items]) -> Array:
        """The labels of each sequence, in an array of objects: 2-D if all are equally long."""
        return np.array(list(map(self.predict_single, X)), dtype=object)

    def predict_single(self, xseq: Items) -> list[str]:
        """The labels of one sequence."""
        return self._fitted().tag(xseq)

    def predict_marginals(self, X: Iterable[Items]) -> Array:
        """For each token, a dict of each label's probability; in an array as `predict` gives."""
        return np.array(list(map(self.predict_marginals_single, X)), dtype=object)

    def predict_marginals_single(self, xseq: Items) -> list[dict[str, float]]:
        """For each token of one sequence, a dict of each label's probability."""
        return self._fitted()._set_for_marginals(xseq)

    def score(self, X: Iterable[Items], y: Labels) -> float:
        """The share of tokens that get the right label."""
        return flat_accuracy_score(y, self.predict(X))

    @property
    def tagger_(self) -> Tagger | None:
        """The open `Tagger`. Like all that follow, it is None until there is a model."""
        if self._tagger is None and self.__sklearn_is_fitted__():
            tagger = Tagger()
            if self.modelfile.data is not None:
                tagger.open_inmemory(self.modelfile.data)
            else:
                tagger.open(str(self.modelfile.name))
            self._tagger = tagger
        return self._tagger

    @property
    def _info(self) -> ParsedDump | None:
        if self._info_cached is None and self.tagger_ is not None:
            self._info_cached = self.tagger_.info()
        return self._info_cached

    @property
    def classes_(self) -> list[str] | None:
        """The labels."""
        return None if self.tagger_ is None else self.tagger_.labels()

    @property
    def size_(self) -> int | None:
        """The bytes of the model's file."""
        return None if self._info is None else int(self._info.header["size"])

    @property
    def num_attributes_(self) -> int | None:
        """The number of attributes that have a weight."""
        return None if self._info is None else len(self._info.attributes)

    @property
    def attributes_(self) -> list[str] | None:
        """The attributes that have a weight."""
        return None if self._info is None else list(self._info.attributes)

    @property
    def state_features_(self) -> dict[tuple[str, str], float] | None:
        """The weights, by attribute and label."""
        return None if self._info is None else self._info.state_features

    @property
    def transition_features_(self) -> dict[tuple[str, str], float] | None:
        """The weights, by a label and the next."""
        return None if self._info is None else self._info.transitions


def _append(trainer: Trainer, name: str, X: Iterable[Items], y: Labels, *group: int) -> None:
    for index, (xseq, yseq) in enumerate(zip(X, y, strict=True)):
        try:
            trainer.append(xseq, yseq, *group)
        except (TypeError, ValueError) as error:
            place = f"{name}[{index}]" + ("" if str(error).startswith("[") else ": ")
            error.args = (f"{place}{error}",)
            raise
