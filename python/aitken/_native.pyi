from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, final

from aitken._data import Array, Data, File

_OnEvent = Callable[[str, dict[str, Any]], object]

VERSION: str
SET_MARK: str
WIDTH_MARK: str

@final
class Model:
    def __new__(cls, bytes: bytes) -> Model: ...
    @property
    def kind(self) -> str: ...
    @property
    def labels(self) -> list[str]: ...
    @property
    def label_threshold(self) -> float | None: ...
    @property
    def indicators(self) -> int: ...
    @property
    def reads_plain_text(self) -> bool: ...
    def reading(self) -> tuple[list[str] | None, int | None, bool] | None:
        """Of a linear model: a table's columns, an array's width, and whether it has an index 0."""
    @staticmethod
    def open(path: str | PathLike[str]) -> Model: ...
    def sentinel_weight(self) -> str | None: ...
    def coefficients(self, first_index: int) -> list[Array] | None:
        """Each column's weights for all outputs, and each output's constant."""
    def save(self, path: str | PathLike[str], in_place: bool = False) -> None:
        """With `in_place`, a file that is open shows the new model."""
    def export(self, path: str | PathLike[str], to: str) -> None: ...
    def inspect(self, top: int) -> dict[str, Any]: ...
    def evaluate(
        self, data: Data, threads: int, errors: int, on_event: _OnEvent
    ) -> dict[str, Any]: ...
    def answers(self, data: Data, wanted: str, threads: int, on_event: _OnEvent) -> Array:
        """Row after row: the `best` class or value, or all `scores` or `probabilities`."""
    def answer_one(self, x: Mapping[Any, Any], classes: list[Any], probabilities: bool) -> Any:
        """A regressor's value, or the best of `classes`, or a dict of their probabilities."""
    def explain(
        self, data: Data, label: str | None, threads: int, on_event: _OnEvent
    ) -> list[dict[str, Any]]: ...
    def cut_off(self) -> tuple[str, float] | None:
        """The positive class, and the probability from which it is predicted."""
    def predict_json(
        self, data: Data, probabilities: bool, nbest: int, threads: int, on_event: _OnEvent
    ) -> _Bytes: ...
    @property
    def bytes(self) -> _Bytes: ...

_Bytes = bytes

@final
class ArrowTable:
    def __new__(cls, table: Any, widths: dict[str, int]) -> ArrowTable:
        """`table` has `__arrow_c_stream__`. A list gets at least the places that `widths` names."""
    @property
    def columns(self) -> list[tuple[str, str | None]]:
        """The name of each flat column, with its type if that cannot be read."""

def list_widths(names: list[str]) -> dict[str, int]:
    """The number of places of each list that some columns stand for."""

@final
class Labeller:
    def __new__(cls, model: Model, crfsuite: bool = False) -> Labeller: ...
    def label(
        self,
        examples: Iterable[tuple[Any, Sequence[str | None] | None]],
        marginals: bool = False,
        nbest: int = 0,
    ) -> list[list[Any]]:
        """Each example is tokens and any known labels. Gives labels, marginals or ranked lists."""
    def extract(self, texts: Iterable[str]) -> list[list[dict[str, Any]]]: ...
    def log_probability(self, tokens: Any, labels: Sequence[str | None]) -> float: ...

class ItemSequence:
    """The features of a sequence, converted once so that they can be used many times."""

    def __new__(cls, pyseq: ItemSequence | Iterable[Any]) -> ItemSequence: ...
    def items(self) -> list[dict[str, float]]:
        """For each item, a dict of its attributes' values."""
    def __len__(self) -> int: ...

_Weights = list[tuple[int, int, float]]

def crfsuite_contents(file: bytes) -> tuple[list[str], list[str], _Weights, _Weights]:
    """The labels, attributes, attributes' weights and transitions of a CRFsuite file."""

def to_crfsuite(model: Model, labels: list[str]) -> tuple[bytes, dict[str, Any]]:
    """The file with its labels in this order, and the weights' `count`, `sum` and `squares`."""

@final
class Resources:
    def __new__(
        cls, vectors: File | None, files: list[tuple[str, File]], lists: list[tuple[str, list[str]]]
    ) -> Resources:
        """Reads the vectors, and the lexicons that are files or lists of phrases."""

@final
class RestorePoint: ...

@final
class Session:
    def __new__(
        cls,
        kind: str,
        options: dict[str, str],
        template: str | None,
        resume: Model | None = None,
        resources: Resources | None = None,
    ) -> Session: ...
    def restore_point(self) -> RestorePoint: ...
    def restore(self, point: RestorePoint) -> None: ...
    def learn(self, data: Data, on_event: _OnEvent) -> dict[str, Any]: ...
    def learn_one(
        self, x: Mapping[Any, Any], y: str | float, weight: float, on_event: _OnEvent
    ) -> None: ...
    def open_shortcut(self, labels: list[str], classes: list[Any], indices: dict[Any, int]) -> None:
        """Takes the model's labels, the class of each, and the index of each class."""
    def close_shortcut(self) -> None: ...
    def try_learn_one(
        self, x: Mapping[Any, Any], y: Any, weight: float, on_event: _OnEvent
    ) -> bool:
        """Learns from the row if the shortcut is open and knows its class."""
    def try_answer_one(self, x: Mapping[Any, Any], probabilities: bool) -> Any:
        """None unless the shortcut is open."""
    @property
    def labels(self) -> list[str]: ...
    def answers(self, data: Data, wanted: str, threads: int, on_event: _OnEvent) -> Array: ...
    def answer_one(self, x: Mapping[Any, Any], classes: list[Any], probabilities: bool) -> Any: ...
    def extract(self, texts: Iterable[str]) -> list[list[dict[str, Any]]]: ...
    def label(
        self,
        examples: Iterable[tuple[Any, Sequence[str | None] | None]],
        marginals: bool = False,
        nbest: int = 0,
    ) -> list[list[Any]]: ...
    def snapshot(self) -> bytes: ...
    def __getstate__(self) -> tuple[bytes, bytes]:
        """The model's file, and a training state that holds no examples."""
    def __setstate__(self, frozen: tuple[bytes, bytes]) -> None: ...

def check_classes(labels: list[str]) -> None: ...
def check_export(path: str) -> None:
    """Fails unless a model in another tool's format could be saved there."""

def write_dump(path: str, text: str) -> None: ...
def command(arguments: list[str]) -> int: ...
def is_divisible(file: File) -> bool:
    """Whether a file can be read in shares."""

def list_parts(file: File) -> list[PathLike[str]] | None:
    """The Parquet files in a folder, or None if the path is not a folder's."""

def may_be_empty(file: File) -> bool:
    """Whether it is Parquet with no rows, or text with no more than one line."""

def merge(models: list[bytes], base: bytes | None) -> bytes: ...
def options_for_merging(kind: str) -> dict[str, str]: ...
def crf_passes(sentences: int) -> int: ...
def specs(kind: str) -> list[list[str]]:
    """Each option's name, keyword, look of its value, default and help."""

def train(
    kind: str,
    data: Data,
    options: dict[str, str],
    on_event: _OnEvent,
    template: str | None = None,
    resume: Model | None = None,
    resources: Resources | None = None,
) -> tuple[bytes, dict[str, Any]]:
    """Returns the model's file and the report. Options are spelled as for the command."""

def train_and_evaluate(
    kind: str,
    data: Data,
    options: dict[str, str],
    on_event: _OnEvent,
    template: str | None,
    test_last: float | None,
    folds: int | None,
    resources: Resources | None,
) -> tuple[bytes, dict[str, Any]]:
    """Like `train` on files. The report also has the scores of `test` and `folds`."""
