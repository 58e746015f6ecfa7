"""Where a `CRF` keeps its model. Pickles of sklearn-crfsuite name this class."""

import os
import tempfile
import weakref
from pathlib import Path
from typing import Any

# In a pickle, the key of the model's bytes.
DATA = "__FILE_RESOURCE_DATA__"


class FileResource:
    """The user's file, or else bytes in memory, which get a file only if `name` is asked for."""

    def __init__(
        self, filename: str | os.PathLike[str] | None = None, keep_tempfiles: bool = False
    ) -> None:
        self.auto, self.keep_tempfiles = filename is None, keep_tempfiles
        self.data: bytes | None = None
        self._name = None if filename is None else os.fspath(filename)

    @property
    def name(self) -> str | None:
        if self._name is None and self.data is not None:
            handle, self._name = tempfile.mkstemp(".crfsuite", "model")
            with open(handle, "wb") as file:
                file.write(self.data)
            if not self.keep_tempfiles:
                weakref.finalize(self, Path(self._name).unlink, missing_ok=True)
        return self._name

    @name.setter
    def name(self, filename: str | os.PathLike[str] | None) -> None:
        self._name, self.data = None if filename is None else os.fspath(filename), None

    @property
    def has_model(self) -> bool:
        return self._name is not None or self.data is not None

    def __getstate__(self) -> dict[str, Any]:
        name = None if self.auto else self._name
        data = self.data
        if self.auto and data is None and self._name is not None:
            # As with the original, a pickle holds the file that `name` was set to.
            data = Path(self._name).read_bytes()
        return {"name": name, "keep_tempfiles": self.keep_tempfiles, DATA: data}

    def __setstate__(self, state: dict[str, Any]) -> None:
        data = state.get(DATA)
        # The name of a temporary file means nothing in another process.
        self._name = None if state.get("auto") else state["name"]
        self.auto, self.keep_tempfiles = self._name is None, state["keep_tempfiles"]
        # Python 2's bytes are loaded as text, with `encoding="latin1"`.
        self.data = data.encode("latin1") if isinstance(data, str) else data
