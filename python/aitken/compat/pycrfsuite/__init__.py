"""A drop-in for python-crfsuite. It reads and writes CRFsuite's own model files."""

from aitken._native import ItemSequence
from aitken.compat.pycrfsuite._tagger import Tagger
from aitken.compat.pycrfsuite._trainer import BaseTrainer, Trainer

__all__ = ["CRFSUITE_VERSION", "BaseTrainer", "CRFSuiteError", "ItemSequence", "Tagger", "Trainer"]

CRFSUITE_VERSION = "0.12.2"
"""The release whose behaviour and files are matched."""


class CRFSuiteError(Exception):
    """For code that catches it. Failures here are `ValueError`, `TypeError` or `OSError`."""

    def __init__(self, code: int) -> None:
        super().__init__(code)
        self.code = code
