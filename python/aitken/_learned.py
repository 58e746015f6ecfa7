"""What an estimator has learned: a model, and after `partial_fit` the state to go on from."""

import copy
import sys
import warnings
from collections.abc import Callable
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
    # Counts the calls that may have changed the session.
    _calls = 0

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

    def state(self) -> dict[str, Any]:
        """What a pickle holds. It has no examples, so the way to read data is settled by then."""
        frozen = None if self._session is None else self._session.__getstate__()
        return {
            "kind": self.kind,
            "is_resumed": self.is_resumed,
            "model": self._model if frozen is None else None,
            "settings": self._settings,
            "session": frozen,
        }

    @classmethod
    def of_state(cls, state: dict[str, Any]) -> "Learned":
        learned = cls(state["kind"], state["model"])
        learned.is_resumed, learned._settings = state["is_resumed"], state["settings"]
        if state["session"] is not None:
            learned._session = _native.Session(learned.kind, *state["settings"])
            learned._session.__setstate__(state["session"])
            learned._head, learned._stale = None, True
        return learned

    def __deepcopy__(self, memo: dict[int, Any]) -> "Learned":
        """Unlike a pickle, a copy goes on exactly as the original would."""
        twin = Learned(self.kind)
        vars(twin).update(vars(self))
        if self._session is not None and self._settings is not None:
            twin._session = _native.Session(self.kind, *self._settings)
            twin._session.restore(self._session.restore_point())
        return twin

    def view(self) -> "Learned":
        """The model as it is now, whatever is learned later."""
        view = Learned(self.kind, self.model)
        view.is_resumed = self.is_resumed
        return view

    def restore_point(self) -> Callable[[], None]:
        """A function that undoes all that is learned from now on."""
        state, session = dict(vars(self)), self._session
        point = None if session is None else session.restore_point()
        calls = self._calls

        def restore() -> None:
            has_changed = self._calls != calls
            vars(self).update(state, _calls=calls)
            if session is not None and point is not None and has_changed:
                session.restore(point)

        return restore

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
        """Learns from one more batch, and returns the report. After a failure, restore it."""
        count, session = size(data), self._session
        same = session is None or self._settings == (options, template)
        head = self._head if count is not None and same else None
        if head is not None:
            session = _native.Session(self.kind, options, template)
        elif session is None or not same:
            start = None if self.is_empty else self.model
            session = _native.Session(self.kind, options, template, start)
        self._calls += 1
        report = session.learn(_joined([*head, data]) if head else data, warn)
        self._session, self._settings, self._stale = session, (options, template), True
        is_short = head is not None and report["examples"] < _native.HEAD_EXAMPLES
        self._head = [*(head or []), copy.deepcopy(data)] if is_short else None
        return report
