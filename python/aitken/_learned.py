"""What an estimator has learned: a model, and after `partial_fit` the state to go on from."""

import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from aitken import _native
from aitken._data import Data
from aitken._resources import Resources
from aitken._weights import ParsedDump, describe


def warn(event: str, facts: dict[str, Any]) -> None:
    """Hands a run's warnings to Python, in the name of the user's own line."""
    if event != "warning":
        return
    level = 1
    while (frame := sys._getframe(level)).f_back and frame.f_globals.get("__package__") == "aitken":
        level += 1
    warnings.warn(facts["text"], stacklevel=level + 1)


class Learned:
    # Counts the calls that may have changed the session.
    _calls = 0
    # For rows that come as dicts: the class of each of the model's labels.
    classes: list[Any] | None = None
    # A summary of the vectors and lexicons that the model was given, and what was read of them.
    resource_summary: Sequence[Any] = ()
    _resources: _native.Resources | None = None

    def __init__(self, kind: str, model: _native.Model | None = None) -> None:
        self.kind = kind
        # Whether it began from a model, whose settings apply wherever the options are silent.
        self.is_resumed = model is not None
        # The last model that was asked for. It lags behind the session while `stale`.
        self._model, self._stale = model, False
        self._labeller: _native.Labeller | None = None
        self._weights: ParsedDump | None = None
        self.classes = None
        self.session: _native.Session | None = None
        self._settings: tuple[dict[str, str], str | None] | None = None

    def state(self) -> dict[str, Any]:
        """What a pickle holds. It has no examples, so the way to read data is settled by then."""
        frozen = None if self.session is None else self.session.__getstate__()
        return {
            "kind": self.kind,
            "is_resumed": self.is_resumed,
            "model": self._model if frozen is None else None,
            "settings": self._settings,
            "session": frozen,
            "resources": self.resource_summary,
        }

    @classmethod
    def of_state(cls, state: dict[str, Any]) -> "Learned":
        learned = cls(state["kind"], state["model"])
        learned.is_resumed, learned._settings = state["is_resumed"], state["settings"]
        learned.resource_summary = state.get("resources", ())
        if state["session"] is not None:
            learned.session = _native.Session(learned.kind, *state["settings"])
            learned.session.__setstate__(state["session"])
            learned._stale = True
        return learned

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Opens a pickle of 0.1.0, whose session has learned from any examples in `_head`."""
        state.pop("_head", None)
        state["session"] = state.pop("_session")
        vars(self).update(state)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Learned":
        """Unlike a pickle, a copy goes on exactly as the original would."""
        twin = Learned(self.kind)
        vars(twin).update(vars(self))
        if self.session is not None and self._settings is not None:
            twin.session = _native.Session(self.kind, *self._settings, None, self._resources)
            twin.session.restore(self.session.restore_point())
        return twin

    def view(self) -> "Learned":
        """The model as it is now, whatever is learned later."""
        view = Learned(self.kind, self.model)
        view.is_resumed = self.is_resumed
        return view

    def close_shortcut(self) -> None:
        """Makes the next `learn_one` take the locks, check the options and call `open`."""
        if self.session is not None:
            self.session.close_shortcut()

    def restore_point(self) -> Callable[[], None]:
        """A function that undoes all that is learned from now on."""
        self.close_shortcut()
        state, session = dict(vars(self)), self.session
        point = None if session is None else session.restore_point()
        calls = self._calls

        def restore() -> None:
            self.close_shortcut()
            has_changed = self._calls != calls
            vars(self).update(state, _calls=calls)
            if session is not None and point is not None and has_changed:
                session.restore(point)

        return restore

    @property
    def options(self) -> dict[str, str]:
        """The options of the session, or none if there is no session."""
        return {} if self._settings is None else self._settings[0]

    @property
    def is_empty(self) -> bool:
        return self._model is None and self.session is None

    def refresh(self) -> None:
        """Takes a snapshot, unless the last one is up to date."""
        if self.session is not None and self._stale:
            self.close_shortcut()
            self._model = _native.Model(self.session.snapshot())
            self._stale, self._labeller, self._weights = False, None, None

    @property
    def model(self) -> _native.Model:
        self.refresh()
        assert self._model is not None
        return self._model

    @property
    def is_training(self) -> bool:
        """Whether the session has learned since the last snapshot."""
        return self._stale

    @property
    def scorer(self) -> _native.Model | _native.Session:
        """What answers without a new snapshot. A session gives the answers that one would."""
        return self.session if self.session is not None and self._stale else self.model

    @property
    def labeller(self) -> _native.Labeller | _native.Session:
        if self.session is not None and self._stale:
            return self.session
        model = self.model
        self._labeller = self._labeller or _native.Labeller(model)
        return self._labeller

    @property
    def weights(self) -> ParsedDump:
        model = self.model
        self._weights = self._weights or describe(model)
        return self._weights

    def open(
        self, options: dict[str, str], template: str | None, resources: Resources
    ) -> _native.Session:
        """The session to learn more with. If the options have changed, it is a new one."""
        has_same_resources = resources.summary == self.resource_summary
        if self.session is None or self._settings != (options, template) or not has_same_resources:
            start = None if self.is_empty else self.model
            # A model holds what it was given, and those files may be gone.
            read = None if start is not None and has_same_resources else resources.read()
            self.session = _native.Session(self.kind, options, template, start, read)
            self._resources, self.resource_summary = read, resources.summary
        self._settings, self._stale = (options, template), True
        self.classes = None
        self._calls += 1
        return self.session

    def go_on(
        self, data: Data, options: dict[str, str], template: str | None, resources: Resources
    ) -> dict[str, Any]:
        """Learns from one more batch, and returns the report. After a failure, restore it."""
        return self.open(options, template, resources).learn(data, warn)
