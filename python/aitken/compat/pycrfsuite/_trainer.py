"""Collects sequences, and trains a model on them."""

import errno
import math
import os
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from aitken import _native
from aitken._data import Sequences
from aitken._native import ItemSequence
from aitken.compat.pycrfsuite import _algorithms
from aitken.compat.pycrfsuite._algorithms import ALIASES, PARAMETERS, Value
from aitken.compat.pycrfsuite._log import Log, scores
from aitken.compat.pycrfsuite._logparser import TrainLogParser
from aitken.compat.pycrfsuite._tagger import Items, Path, label_list

Labelled = tuple[ItemSequence, list[str]]
T = TypeVar("T", bound="BaseTrainer")


class BaseTrainer:
    """Trains a CRF, and saves it as a file of CRFsuite's.

    `algorithm` is "lbfgs" (the default) or "l2sgd", which optimise CRFsuite's objective, or "psa",
    which is far faster. "ap", "pa" and "arow" train with PSA. Training warns where it runs another
    method than CRFsuite would, and of any parameter that is set and has no effect.

    - "lbfgs" ignores `linesearch` and `max_linesearch`. A run that converges finds CRFsuite's
      model, up to the tolerance. The iterates differ, so a run that `max_iterations` stops early
      gives another model.
    - "l2sgd" makes `max_iterations` passes of averaged SGD if that is at most 50, and then ignores
      `period` and `delta`. Otherwise it runs L-BFGS, which converges sooner. It always ignores
      `calibration.*`.
    - "psa" takes `c1`, `c2`, `max_iterations` as its number of passes, `seed` and `feature.*`. By
      default it has no penalty, and gives every pair of an attribute and a label a weight.
    - "ap", "pa" and "arow" make at most `max_iterations` passes, and ignore `epsilon`, `type`, `c`,
      `error_sensitive`, `averaging`, `variance` and `gamma`.

    The same data and parameters always give the same bytes.
    """

    verbose: bool
    _examples: list[tuple[Labelled, int]]

    def __new__(cls: type[T], *args: Any, **kwargs: Any) -> T:
        # Subclasses of the original need not call its `__init__`.
        trainer = super().__new__(cls)
        trainer.verbose, trainer._examples = False, []
        BaseTrainer.select(trainer, "lbfgs")
        return trainer

    def __init__(
        self,
        algorithm: str | None = None,
        params: Mapping[str, object] | None = None,
        verbose: bool = True,
    ) -> None:
        if algorithm is not None:
            self.select(algorithm)
        self.set_params(params or {})
        self.verbose = verbose

    def message(self, message: str) -> None:
        """Receives each piece of the log, and prints it if `verbose`."""
        if self.verbose:
            print(message, end="")

    def append(self, xseq: Items, yseq: Iterable[str | bytes], group: int = 0) -> None:
        """Adds a copy of a sequence and its labels. `train` can hold one `group` out."""
        items = xseq if type(xseq) is ItemSequence else ItemSequence(xseq)
        if labels := label_list(yseq, items):
            self._examples.append(((items, labels), int(group)))

    def clear(self) -> None:
        """Drops all sequences."""
        self._examples = []

    def select(self, algorithm: str, type: str = "crf1d") -> None:
        """Chooses the algorithm, with its default parameters."""
        name = ALIASES.get(algorithm.lower(), algorithm.lower())
        if name not in PARAMETERS or type != "crf1d":
            raise ValueError(
                f"Bad arguments: algorithm={algorithm!r}, type={type!r}\n"
                f"help: give one of {', '.join(PARAMETERS)}, and the type crf1d"
            )
        self._algorithm = name
        self._values = {key: parameter.default for key, parameter in PARAMETERS[name].items()}

    def params(self) -> list[str]:
        """The names of the algorithm's parameters."""
        return list(self._values)

    def _parameter(self, name: str) -> _algorithms.Parameter:
        if name not in self._values:
            raise ValueError(
                f"Parameter not found: {name}\n"
                f"help: {self._algorithm} takes {', '.join(self._values)}"
            )
        return PARAMETERS[self._algorithm][name]

    def set(self, name: str, value: object) -> None:
        """Sets a parameter."""
        self._values[name] = _algorithms.cast(name, value, self._parameter(name).default)

    def get(self, name: str) -> Value:
        """The value of a parameter."""
        self._parameter(name)
        return self._values[name]

    def set_params(self, params: Mapping[str, object]) -> None:
        """Sets several parameters."""
        for name, value in params.items():
            self.set(name, value)

    def get_params(self) -> dict[str, Value]:
        """The values of all parameters."""
        return dict(self._values)

    def help(self, name: str) -> str:
        """What a parameter does."""
        return self._parameter(name).help

    def train(self, model: Path, holdout: int = -1) -> None:
        """Trains, and saves the model at the path `model` unless that is empty.

        The sequences of the group `holdout` are not learned from. The last iteration of the log
        has the scores on them.
        """
        path = os.fsdecode(model)
        folder = os.path.dirname(path) or "."
        if not os.path.isdir(folder):
            raise FileNotFoundError(errno.ENOENT, "the model's folder does not exist", folder)
        if path:
            _native.check_export(path)
        trained = self._learn(holdout)
        if path:
            # As with the original, the caller may have the file open, and read the model from it.
            trained.save(path, in_place=True)

    def _before_train(self) -> None:
        pass

    def _learn(self, holdout: int) -> _native.Model:
        """The model, in CRFsuite's format."""
        held = [example for example, group in self._examples if group == holdout >= 0]
        examples = [example for example, group in self._examples if not group == holdout >= 0]
        if not examples:
            raise ValueError(
                "there are no sequences to learn from\nhelp: append some that are not held out"
            )
        options = _algorithms.options(self._algorithm, self._values, len(examples))
        for difference in _algorithms.differences(self._algorithm, self._values, options):
            warnings.warn(difference, stacklevel=3)
        self._before_train()
        log = Log(self.message, holds_back=bool(held))
        log.begin(holdout, options.get("optimizer", "psa"), self._values)

        def on_event(name: str, facts: dict[str, Any]) -> None:
            if name == "iteration":
                log.iteration(facts)

        data = Sequences([(*example, 1.0) for example in examples], crfsuite=True)
        file, report = _native.train("crf", data, options, on_event)
        # A shuffle changes the order in which training meets the labels.
        labels = list(dict.fromkeys(label for _, labels in examples for label in labels))
        file, figures = _native.to_crfsuite(_native.Model(file), labels)
        model = _native.Model(file)
        labeller = _native.Labeller(model, True)
        if not log.iterations:
            loss = -math.fsum(labeller.log_probability(*example) for example in examples)
            loss += (
                float(self._values.get("c1", 0)) * figures["sum"]
                + float(self._values.get("c2", 0)) * figures["squares"]
            )
            facts = {"weight_norm": math.sqrt(figures["squares"]), "objective": loss}
            log.iteration({"number": report["passes"], "active_weights": figures["count"], **facts})
        found = labeller.label((items, None) for items, _ in held)
        log.flush(scores(labels, [example[1] for example in held], found))
        log.end_training()
        log.stored({"features": figures["count"], "labels": len(labels)})
        return model


class Trainer(BaseTrainer):
    """A trainer that parses its log into `logparser`.

    If `verbose`, it passes the log on to the ``on_*`` methods, which print it.
    """

    logparser: TrainLogParser | None = None

    def _before_train(self) -> None:
        self.logparser = TrainLogParser()

    def message(self, message: str) -> None:
        """Feeds a piece of the log to `logparser`, and calls the method of any event."""
        parser = self.logparser = self.logparser or TrainLogParser()
        event = parser.feed(message)
        if event and self.verbose:
            more: dict[str, list[object]] = {
                "iteration": [parser.last_iteration],
                "featgen_progress": [parser.featgen_percent],
            }
            getattr(self, f"on_{event}")(parser.last_log, *more.get(event, []))

    def on_start(self, log: str) -> None:
        """Training has begun."""
        print(log, end="")

    def on_featgen_progress(self, log: str, percent: int) -> None:
        """Called for every second percent, all at once."""
        print(log, end="")

    def on_featgen_end(self, log: str) -> None:
        """Called after the last `on_featgen_progress`."""
        print(log, end="")

    def on_prepared(self, log: str) -> None:
        """The first iteration follows."""
        print(log, end="")

    def on_prepare_error(self, log: str) -> None:
        """Never called by training, which raises an exception instead."""
        print(log, end="")

    def on_iteration(self, log: str, info: dict[str, Any]) -> None:
        """An iteration is over, and `info` has its figures."""
        print(log, end="")

    def on_optimization_end(self, log: str) -> None:
        """The last iteration is over."""
        print(log, end="")

    def on_end(self, log: str) -> None:
        """The model is complete."""
        print(log, end="")
