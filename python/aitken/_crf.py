"""Linear-chain conditional random fields."""

import itertools
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sized
from pathlib import Path
from typing import Any

from sklearn.utils.validation import check_is_fitted

from aitken import _inputs, _locks, _spans
from aitken._data import Data, Example, Sequences
from aitken._estimator import Estimator, Self
from aitken._learned import warn
from aitken._options import with_options
from aitken._resources import Lexicons, Location
from aitken._sequence_list import SequenceList
from aitken._weights import ParsedDump


def _examples(X: Any, y: Any, weights: Any) -> Iterator[Example]:
    for place, (item, *rest) in enumerate(_inputs.in_step(X=X, y=y, sample_weight=weights)):
        if y is None and not (isinstance(item, tuple) and len(item) == 2):
            raise ValueError(
                f"X[{place}] is no pair of tokens and labels, and there is no y\n"
                "help: give y, with a list of labels for each sequence"
            )
        tokens, labels = item if y is None else (item, rest[0])
        weight = 1.0 if weights is None else rest[-1]
        if not 0 <= weight <= _inputs.MAX_WEIGHT:
            raise ValueError(
                f"sample_weight[{place}]: {weight} is not a weight\n"
                "help: give a number from 0 to 1e12"
            )
        yield tokens, labels, weight


def _held(example: Example) -> Example:
    """One that can be read more than once."""
    tokens, labels = (part if isinstance(part, Sized) else list(part) for part in example[:2])
    return tokens, labels, example[2]


def _batches(X: Any, y: Any, weights: Any) -> Iterator[Data]:
    size = 1024 if _inputs.is_stream(X) else None
    records, X, y = _spans.records(X, y, weights)
    examples = map(_held, _examples(X, y, weights)) if records is None else iter(records)
    while batch := list(itertools.islice(examples, size)):
        yield Sequences(batch) if records is None else _spans.json_lines(batch)


@with_options("crf")
class CRF(Estimator):
    """A linear-chain CRF, which gives each token of a sequence a label.

    A token is a dict or a list of features, as for python-crfsuite, and a value may be a vector
    too. Or it is a word, or a tuple of a word and further columns, and the features are the
    built-in ones or those of `template`. Labels are strings, or None where a token has not been
    annotated.

    All tokens must have the same form. In a dict, a number is an amount and not a category. A model
    that was trained on a file takes a token as all the file's columns but the label, or as its
    input columns alone, with the word first.

    `eli5.explain_weights` explains a model of dicts or lists, if eli5 was imported before the
    estimator was made. `cross_val_predict` gives an array with a list of labels for each sequence.

    An option that is None has the default shown, and True and False stand for on and off. On
    little data, `fit` makes several passes unless `passes` is given.

    Parameters
    ----------
    template : path or str, default None
        A template of CRF++ or a pattern file of Wapiti: its path, or its text.
    vectors : path, default None
        Word vectors, which the model stores: a text file of word2vec, GloVe or
        fastText, or a folder with vocab.txt and model.safetensors.
    lexicons : dict, default None
        Lists of phrases by their names, which the model stores. Each is a collection of strings, or
        the path of a file with one phrase a line.
    """

    _kind = "crf"

    def __init__(
        self,
        *,
        template: str | os.PathLike[str] | None = None,
        vectors: Location | None = None,
        lexicons: Lexicons | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.template, self.vectors, self.lexicons = template, vectors, lexicons
        # eli5 knows a CRF by its class, and asks only for the attributes below.
        if explain := getattr(sys.modules.get("eli5"), "explain_weights_sklearn_crfsuite", None):
            sys.modules["eli5"].explain_weights.register(CRF, explain)

    def _template(self) -> str | None:
        template = self.template
        if template is None or (
            isinstance(template, str) and ("\n" in template or re.search(r"%[xtmXTM]\[", template))
        ):
            return template
        return Path(template).read_text(encoding="utf-8-sig")

    def _labelled(self, X: Any, y: Any, weights: Any) -> Data:
        records, X, y = _spans.records(X, y, weights)
        if records is not None:
            return _spans.json_lines(records)
        examples = _examples(X, y, weights)
        return Sequences(examples if _inputs.is_stream(X) else list(examples))

    def fit(self: Self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learns a new model.

        `X` holds sequences of tokens and `y` their labels, as lists or generators. Without `y`,
        `X` gives `(tokens, labels)` pairs, or is a path or a list of paths.

        Or `X` holds raw texts, and `y` a list of spans for each: `(start, end, label)`, or dicts
        with those keys. Without `y`, `X` may hold records, as a file of JSON lines does.
        """
        self._fit(X, y, sample_weight)
        return self

    def partial_fit(self: Self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learns from each sequence once, in the order given, and goes on from what it knows.

        A new label may come at any time, and a call that fails is undone. Between calls, data in
        memory is answered from the training state, at a cost that does not grow with the model.
        """
        files = _inputs.files(X, y, sample_weight)
        self._learn_batches([files] if files else _batches(X, y, sample_weight), self._go_on)
        return self

    @property
    def classes_(self) -> list[str]:
        """The labels, in the order in which training first saw them."""
        return self._model.labels

    def _weights(self) -> ParsedDump:
        check_is_fitted(self)
        try:
            with _locks.of(self).state:
                return self._learned.weights
        except ValueError as error:
            raise AttributeError(
                "this model's weights are not those of attributes and plain labels\n"
                "help: inspect() gives the strongest"
            ) from error

    @property
    def attributes_(self) -> list[str]:
        """The names of the features that have a weight, in a model of dicts or lists."""
        return list(self._weights().attributes)

    @property
    def state_features_(self) -> dict[tuple[str, str], float]:
        """The weights, by feature and label."""
        return self._weights().state_features

    @property
    def transition_features_(self) -> dict[tuple[str, str], float]:
        """The weights, by label and next label."""
        return self._weights().transitions

    def _label(self, X: Any, given: Any, marginals: bool = False, nbest: int = 0) -> list[Any]:
        check_is_fitted(self)
        if (files := _inputs.files(X)) is None:
            pairs = (
                zip(X, itertools.repeat(None))
                if given is None
                else _inputs.in_step(X=X, given=given)
            )
            with _locks.of(self).state:
                if _inputs.is_stream(X):
                    # A generator may take long, and may use this estimator itself.
                    self._learned.refresh()
                labeller = self._learned.labeller
                if self._learned.is_training:
                    return labeller.label(list(pairs), marginals, nbest)
            return labeller.label(pairs, marginals, nbest)
        if given is not None:
            raise ValueError("`given` does not apply to files\nhelp: run `aitken predict --given`")
        lines = self._model.predict_json(
            files, marginals, nbest, self._threads(), warn
        ).splitlines()
        results = list(map(json.loads, lines))
        if any("spans" in result for result in results):
            raise ValueError("these files hold raw text\nhelp: give the texts to `extract`")
        if nbest:
            return [[(one["labels"], one["probability"]) for one in r["nbest"]] for r in results]
        return [result["probabilities" if marginals else "labels"] for result in results]

    def _label_single(self, tokens: Any, *, marginals: bool) -> list[Any]:
        check_is_fitted(self)
        with _locks.of(self).state:
            labeller = self._learned.labeller
        return labeller.label([(tokens, None)], marginals)[0]

    def predict(self, X: Any, given: Any = None) -> list[list[str]]:
        """The likeliest labels of each sequence. `X` is a list, a generator or paths.

        `given` has a list for each sequence, of the labels that are known and None elsewhere.
        """
        return SequenceList(self._label(X, given))

    def predict_marginals(self, X: Any, given: Any = None) -> list[list[dict[str, float]]]:
        """For each token of each sequence, the probability of each label."""
        return SequenceList(self._label(X, given, marginals=True))

    def predict_nbest(
        self, X: Any, n: int, given: Any = None
    ) -> list[list[tuple[list[str], float]]]:
        """For each sequence, its `n` likeliest lists of labels, each with its probability."""
        if not 1 <= n <= 10_000:
            raise ValueError(f"{n} is not a value for `n`\nhelp: give a number from 1 to 10000")
        return self._label(X, given, nbest=n)

    def extract(self, texts: Iterable[str]) -> list[list[dict[str, Any]]]:
        """The spans of each raw text, or for a segmenter its words.

        A span has `start`, `end`, `label`, `text` and `probability`, and covers `text[start:end]`.
        """
        check_is_fitted(self)
        if isinstance(texts, str | bytes | os.PathLike):
            raise TypeError("extract takes several texts\nhelp: call extract([text])[0]")
        if isinstance(texts, Mapping) or hasattr(texts, "columns"):
            raise TypeError("extract takes texts, and not a table\nhelp: give the column of texts")
        texts = _spans.as_list(texts)
        with _locks.of(self).state:
            if _inputs.is_stream(texts):
                # A generator may take long, and may use this estimator itself.
                self._learned.refresh()
            labeller = self._learned.labeller
            if self._learned.is_training:
                return labeller.extract(texts)
        return labeller.extract(texts)

    def predict_single(self, xseq: Any) -> list[str]:
        """`predict` for one sequence."""
        return self._label_single(xseq, marginals=False)

    def predict_marginals_single(self, xseq: Any) -> list[dict[str, float]]:
        """`predict_marginals` for one sequence."""
        return self._label_single(xseq, marginals=True)

    def evaluate(self, X: Any, y: Any = None, *, errors: int = 0) -> dict[str, Any]:
        """The scores that `aitken eval --json` prints, on any data that `fit` takes.

        For files, `errors` lists so many of the worst mistakes.
        """
        return self._evaluate(_inputs.files(X, y) or self._labelled(X, y, None), errors)

    def score(self, X: Any, y: Any = None) -> float:
        """The share of tokens that get the right label."""
        return float(self.evaluate(X, y)["accuracy"])
