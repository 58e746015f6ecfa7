"""The locks that let threads share an estimator.

They lie outside it, so that its attributes, copies and pickles know nothing of them.
"""

import os
import weakref
from dataclasses import dataclass, field
from threading import RLock


@dataclass(frozen=True)
class Locks:
    # Held through a whole call of `partial_fit`, so that undoing one call undoes no other.
    training: RLock = field(default_factory=RLock)
    # Held while attributes change or are read together: for one batch, and not between batches.
    state: RLock = field(default_factory=RLock)


_BY_ID: dict[int, Locks] = {}

if hasattr(os, "register_at_fork"):
    # The threads that held them do not exist in a child.
    os.register_at_fork(after_in_child=_BY_ID.clear)


def of(estimator: object) -> Locks:
    key = id(estimator)
    if (locks := _BY_ID.get(key)) is None:
        locks = _BY_ID.setdefault(key, Locks())
        weakref.finalize(estimator, _BY_ID.pop, key, None)
    return locks
