"""What an estimator has learned: a model, and after `partial_fit` the state to go on from."""

import copy
import sys
import warnings
from typing import Any

from aitken import _native
from aitken._data import Data, Rows, Sequences, Stream
from aitken.compat.pycrfsuite._dumpparser import ParsedDump, describe


def warn(event: str, facts: dict[str, Any]) -> None:
    """Hands a run's warnings to Python, in the name of the user's own line."""
    if event != "warning":
        return
    level = 1
    while (frame := sys._getframe(level)).f_back and frame.f_globals.get("__package__") == "aitken":
        level += 1
    warnings.warn(facts["text"], stacklevel=level + 1)


def size(data: Data) -> int | None:
    """The number of examples, if they are in memory."""
    if isinstance(data, Sequences) and isinstance(data.examples, list):
        return len(data.examples)
    return data.size if isinstance(data, Rows) else None


def _joined(batches: list[Any]) -> Data:
    if isinstance(batches[0], Rows):
        return Stream(iter(batches))
    return Sequences([example for batch in batches for example in batch.examples])


class Learned:
    def __init__(self, kind: str, model: _native.Model | None = None) -> None:
        self.kind = kind
        # Whether it began from a model, whose settings apply wherever the options are silent.
        self.is_resumed = model is not None
        # The last model that was asked for. It lags behind the session while `stale`.
        self._model, self._stale = model, False
        self._labeller: _native.Labeller | None = None
        self._weights: ParsedDump | None = None
        self._session: _native.Session | None = None
        self._settings: tuple[dict[str, str], str | None] | None = None
        # How to read the data is told from its first examples. Until there have been enough, they
        # are kept, and each call starts afresh. So it does not matter where the batches end.
        self._head: list[Data] | None = [] if model is None else None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_labeller": None, "_weights": None}

    @property
    def is_empty(self) -> bool:
        return self._model is None and self._session is None

    @property
    def model(self) -> _native.Model:
        if self._session is not None and self._stale:
            self._model = _native.Model(self._session.snapshot())
            self._stale, self._labeller, self._weights = False, None, None
        assert self._model is not None
        return self._model

    @property
    def labeller(self) -> _native.Labeller:
        model = self.model
        self._labeller = self._labeller or _native.Labeller(model)
        return self._labeller

    @property
    def weights(self) -> ParsedDump:
        model = self.model
        self._weights = self._weights or describe(model)
        return self._weights

    def go_on(self, data: Data, options: dict[str, str], template: str | None) -> dict[str, Any]:
        """Learns from one more batch, and returns the report."""
        count, session = size(data), self._session
        same = session is None or self._settings == (options, template)
        head = self._head if count is not None and same else None
        if head is not None:
            session = _native.Session(self.kind, options, template)
        elif session is None or not same:
            start = None if self.is_empty else self.model
            session = _native.Session(self.kind, options, template, start)
        if session is self._session:
            self._head, self._stale = None, True
        try:
            report = session.learn(_joined([*head, data]) if head else data, warn)
        except BaseException:
            if session is self._session and session.is_empty:
                self._session = None
                warn("warning", {"text": "what was learned since the last prediction is lost"})
            raise
        self._session, self._settings, self._stale = session, (options, template), True
        is_short = head is not None and report["examples"] < _native.HEAD_EXAMPLES
        self._head = [*(head or []), copy.deepcopy(data)] if is_short else None
        return report
