"""A drop-in for python-crfsuite. It reads and writes CRFsuite's own model files.

It matches python-crfsuite 0.9.12, apart from private names, the text of errors, and the
differences below. A pickle of a drop-in needs aitken to load, so to hand a model to the original,
give it the model's file.

Features
--------
- A list, tuple or array of numbers as a value gives the attributes `key:0`, `key:1` and so on. A
  tuple or frozenset of strings is read as a list. The original refuses all of these.
- A feature whose values sum to less than 0 gets a weight. In the original it gets none.
- NaN, infinity, a value beyond ±1e12, and `bytes` that are not UTF-8 raise `ValueError`. A value of
  another type, such as None, raises a `TypeError` that names the item and the key.
- Values, scores and marginals have 32 bits and not 64, so marginals agree to 1e-4.
- `ItemSequence.items()` gives the sum of a repeated attribute, which is what training and tagging
  use in both packages. The original gives the last value.

Training
--------
- These raise `ValueError`: no sequences, more than 4,096 labels, a parameter that is not a number
  or is out of range, and a model's path that is not a regular file or holds something other than
  a model. A missing folder raises `FileNotFoundError`. Paths are checked before training.
- Held-out data is scored at the last iteration only, and a label that only it has is not in the
  model.
- The log has the same events and figures in fewer lines, and no `featgen_num_features`. Under SGD
  and PSA it has one iteration, numbered as the last pass, whose loss is the final objective.
- `CRFSuiteError` exists, but is never raised.

Models
------
- A damaged file raises a `ValueError` that names it.
- Marginals stay finite and sum to 1, even at huge values.
- A path may be a `pathlib.Path`. An open `Tagger` and an `ItemSequence` can be pickled.
- `tag` and `train` release the GIL.
- `Tagger` also opens aitken's own CRFs, if they read attributes.
- `Tagger.dump()` with no file writes to `sys.stdout`, and not to the process's standard output.
- A model takes 4 bytes of memory for every pair of an attribute and a label. In the original it
  takes about the size of its file.
"""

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
