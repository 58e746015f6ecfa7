"""Spans in raw text against CRFsuite, and word segmentation against jieba."""

import itertools
import json
import re
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

import jieba
import pycrfsuite

from benchmarks.command import Aitken, Table, against, spread
from benchmarks.corpora import Task, read_text
from benchmarks.span_sets import SETS

TOKEN = re.compile(r"\w+|[^\w\s]")

# Prediction is timed on the test texts, repeated until they have this many characters.
TIMED_CHARACTERS = 10_000_000

Span = tuple[int, int, str]


def read(path: Path) -> list[tuple[str, set[Span]]]:
    records = map(json.loads, read_text(path).removesuffix("\n").split("\n"))
    return [
        (own["text"], {(span["start"], span["end"], span["label"]) for span in own["spans"]})
        for own in records
    ]


def f1(truth: list[set[Span]], found: list[set[Span]]) -> float:
    right = sum(len(a & b) for a, b in zip(truth, found, strict=True))
    return 200 * right / sum(map(len, truth + found))


def usual_features(words: list[str]) -> list[list[str]]:
    """Those of sklearn-crfsuite's tutorial, with a wider window, prefixes and pairs of words."""

    def of_word(at: int, offset: int) -> Iterator[str]:
        word = words[at + offset] if 0 <= at + offset < len(words) else "<edge>"
        yield f"{offset}={word.lower()}"
        yield f"{offset}:{word.isupper()},{word.istitle()},{word.isdigit()}"
        if offset == 0:
            yield from (f"suffix={word[-length:]}" for length in [2, 3])
            yield from (f"prefix={word[:length]}" for length in [2, 3])
        elif abs(offset) == 1:
            yield f"{offset},0={word.lower()} {words[at].lower()}"

    return [
        ["bias", *(name for offset in range(-2, 3) for name in of_word(at, offset))]
        for at in range(len(words))
    ]


def crfsuite(train: Path, test: Path, model: Path) -> tuple[float, float]:
    """F1, and the seconds from the training file to the model."""
    start = time.perf_counter()
    trainer = pycrfsuite.Trainer("lbfgs", verbose=False)
    trainer.set_params({"c1": 0.1, "c2": 0.1, "max_iterations": 100})
    trainer.set("feature.possible_transitions", True)
    for text, spans in read(train):
        tokens = list(TOKEN.finditer(text))
        tags = ["O"] * len(tokens)
        for first, end, label in sorted(spans, key=lambda span: (span[0] - span[1], span)):
            inside = [
                at for at, own in enumerate(tokens) if own.end() > first and own.start() < end
            ]
            if all(tags[at] == "O" for at in inside):
                for at in inside:
                    tags[at] = f"{'B' if at == inside[0] else 'I'}-{label}"
        trainer.append(usual_features([own[0] for own in tokens]), tags)
    trainer.train(str(model))
    seconds = time.perf_counter() - start

    tagger = pycrfsuite.Tagger()
    tagger.open(str(model))

    def extract(text: str) -> set[Span]:
        tokens = list(TOKEN.finditer(text))
        spans: list[Span] = []
        tags = tagger.tag(usual_features([own[0] for own in tokens]))
        for own, tag, before in zip(tokens, tags, ["O", *tags], strict=False):
            if tag != "O":
                goes_on = tag[0] == "I" and before[2:] == tag[2:]
                spans.append((spans.pop()[0] if goes_on else own.start(), own.end(), tag[2:]))
        return set(spans)

    texts, truth = zip(*read(test), strict=True)
    return f1(list(truth), list(map(extract, texts))), seconds


def f1_over_seeds(aitken: Aitken, task: Task) -> list[float]:
    return aitken.over_seeds(lambda own, seed: own.f1(task, "--seed", seed))


def accuracy(aitken: Aitken, data: Path) -> Table:
    yield ["Corpus", "F1", "Seconds", "CRFsuite's F1", "Seconds"]
    for name, own in SETS.items():
        task = own.task(data)
        scores, seconds = f1_over_seeds(aitken, task), aitken.training_cost(task, repeats=3).seconds
        peer = ["", ""]
        if not own.flags:
            score, taken = crfsuite(task.train, task.test, aitken.work / "crfsuite")
            peer = against(score, taken, (mean(scores), seconds))
        yield [name, spread(scores), f"{seconds:.2f}", *peer]


def repeated(lines: list[str]) -> list[str]:
    return lines * (TIMED_CHARACTERS // sum(map(len, lines)) + 1)


def write(path: Path, lines: list[str]) -> Path:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def raw(aitken: Aitken, data: Path) -> Table:
    yield ["Corpus", "Threads", "Ready tokens, s", "Raw text, s", "Ratio"]
    for name in ["restaurants8k", "fashion_brands"]:
        task = SETS[name].task(data)
        aitken.train(task)
        texts = repeated([text.replace("\n", " ") for text, _ in read(task.test)])
        tokens = [token for text in texts for token in [*TOKEN.findall(text), ""]]
        inputs: list[list[object]] = [
            [write(aitken.work / "tokens", tokens)],
            [write(aitken.work / "texts", texts), "--raw"],
        ]
        for threads in [1, 2]:
            ready, text = (
                aitken.cost("predict", aitken.model, *own, "--threads", threads, repeats=5).seconds
                for own in inputs
            )
            yield [name, str(threads), f"{ready:.2f}", f"{text:.2f}", f"{text / ready:.2f}"]


def words(line: list[str]) -> set[Span]:
    ends = list(itertools.accumulate(map(len, line), initial=0))
    return {(start, end, "word") for start, end in itertools.pairwise(ends)}


def segmenting(aitken: Aitken, data: Path) -> Table:
    """Both times include the loading of the model. jieba has its own dictionary.

    That follows another convention, so its F1 is no fair comparison.
    """
    task = SETS["People's Daily"].task(data)
    own_f1 = aitken.f1(task)
    truth = [line.split() for line in read_text(task.test).splitlines()]
    lines = repeated(["".join(line) for line in truth])
    texts, millions = write(aitken.work / "texts", lines), sum(map(len, lines)) / 1e6
    yield ["Tool", "Word F1", "Million characters a second"]
    for threads in [1, 2]:
        cost = aitken.cost("predict", aitken.model, texts, "--raw", "--threads", threads, repeats=3)
        yield [f"aitken, --threads {threads}", f"{own_f1:.1f}", f"{millions / cost.seconds:.2f}"]
    for is_hmm in [True, False]:
        start = time.perf_counter()
        cutter = jieba.Tokenizer()
        found = [cutter.lcut(line, HMM=is_hmm) for line in lines]
        write(aitken.work / "words", [" ".join(line) for line in found])
        speed = millions / (time.perf_counter() - start)
        score = f1(list(map(words, truth)), list(map(words, found[: len(truth)])))
        yield [f"jieba, HMM={is_hmm}", f"{score:.1f}", f"{speed:.2f}"]
