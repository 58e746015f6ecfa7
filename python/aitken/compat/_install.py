"""Takes over the originals' import names, in this process alone."""

import importlib
import importlib.abc
import importlib.util
import sys
import warnings
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

PACKAGES = ["pycrfsuite", "sklearn_crfsuite"]

# Modules of the originals whose contents lie elsewhere here.
MOVED = {
    "pycrfsuite._pycrfsuite": "pycrfsuite",
    "sklearn_crfsuite.compat": "sklearn_crfsuite.estimator",
}


def _ours(name: str) -> str:
    return f"aitken.compat.{MOVED.get(name, name)}"


def _is_taken(name: str) -> bool:
    return name.partition(".")[0] in PACKAGES


class _Aliases(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Gives the very same module under both names, so that `isinstance` and pickles agree."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if _is_taken(name) and importlib.util.find_spec(_ours(name)):
            return ModuleSpec(name, self)
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(_ours(module.__name__))


def install() -> None:
    """From here on, ``import pycrfsuite`` and ``import sklearn_crfsuite`` give the drop-ins.

    Pickles that name those packages then load as drop-ins too. No file is changed, and the
    originals need not be installed. Code that has already imported one keeps it, with a warning.

    A worker process that is not forked needs its own call, unless it only receives pickled
    drop-ins.
    """
    if any(isinstance(finder, _Aliases) for finder in sys.meta_path):
        return
    for name in filter(sys.modules.get, PACKAGES):
        warnings.warn(
            f"{name} is already imported, and the code that imported it keeps the original: "
            "call aitken.compat.install() first",
            stacklevel=2,
        )
    for name in list(filter(_is_taken, sys.modules)):
        del sys.modules[name]
    sys.meta_path.insert(0, _Aliases())
