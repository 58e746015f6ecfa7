"""The drop-in for python-crfsuite against the original, and the size of compact models."""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

import pycrfsuite as original

from aitken.compat import pycrfsuite
from benchmarks import linear_sets
from benchmarks.command import REPEATS, SEEDS, Aitken, Table
from benchmarks.corpora import MNIST, Sentence, Task, Tasks, parse, read_text
from benchmarks.crfsuite import attributes

Items = list[dict[str, Any]]


def template_dicts(sentence: Sentence, template: Path) -> Items:
    """Each line of the template is a key, with a string as its value."""
    return [dict(name.split(":", 1) for name in names) for names in attributes(sentence, template)]


def nested_dicts(sentence: Sentence) -> Items:
    """Strings, bools and a number for each word, with its neighbours' in dicts of their own."""
    own = [
        {
            "word": word.lower(),
            "suffix": word[-3:],
            "tag": tag,
            "title": word.istitle(),
            "digits": word.isdigit(),
            "length": len(word) / 10,
        }
        for word, tag, _ in sentence
    ]
    around: Items = [{}, *own, {}]
    return [{**item, "before": around[at], "after": around[at + 2]} for at, item in enumerate(own)]


def race(model: Path, sequences: list[Items]) -> list[str]:
    """The two take turns, and each has the median of its times."""
    taggers = [original.Tagger(), pycrfsuite.Tagger()]
    times: list[list[float]] = [[], []]
    for tagger in taggers:
        tagger.open(str(model))
    for _ in range(REPEATS):
        labels = []
        for tagger, seconds in zip(taggers, times, strict=True):
            start = time.perf_counter()
            labels.append([tagger.tag(items) for items in sequences])
            seconds.append(time.perf_counter() - start)
    theirs, ours = map(median, times)
    different = sum(a != b for a, b in zip(*labels, strict=True))
    return [f"{theirs:.3f} s", f"{ours:.3f} s", f"{theirs / ours:.1f}×", str(different)]


def tagging(aitken: Aitken, data: Path) -> Table:
    tasks = Tasks(data, aitken.work)
    task = tasks.chunking()
    train, test = (parse(read_text(path)) for path in [task.train, task.test])
    yield ["Features", "python-crfsuite", "Drop-in", "Faster by", "Sentences that differ"]
    kinds: dict[str, Any] = {
        "Strings": lambda s: template_dicts(s, tasks.template),
        "Nested dicts": nested_dicts,
    }
    for name, features in kinds.items():
        trainer = original.Trainer("l2sgd", {"max_iterations": 3}, verbose=False)
        for sentence in train:
            trainer.append(features(sentence), [row[-1] for row in sentence])
        trainer.train(str(aitken.model))
        yield [name, *race(aitken.model, [features(sentence) for sentence in test])]


def runs(aitken: Aitken, data: Path) -> Iterator[tuple[str, str, list[object], list[object]]]:
    """Each model's name and score, and the arguments that train and score it."""
    tasks = Tasks(data, aitken.work)
    crfs: list[Task] = [tasks.chunking(), tasks.nlpba()]
    for task in crfs:
        yield task.name, "f1", ["crf", task.train, *task.flags], [task.test]
    train, test = linear_sets.paths(data, "news20-bydate")
    yield "news20", "accuracy", ["linear", train], [test]
    images, labels, test_images, test_labels = (data / name for name in MNIST)
    scored: list[object] = [test_images, "--labels", test_labels]
    yield (
        "MNIST under PSA",
        "accuracy",
        ["cnn", images, "--labels", labels, "--optimizer", "psa"],
        scored,
    )


def compact(aitken: Aitken, data: Path) -> Table:
    """The largest sizes and loss of three seeds. The score is F1 for a CRF, and else accuracy."""
    small = aitken.work / "compact.model"
    yield ["Model", "Size", "Compact", "Most points lost"]
    for name, score, training, testing in runs(aitken, data):
        sizes, losses = [], []
        for seed in SEEDS[:3]:
            aitken.run("train", *training, "-o", aitken.model, "--seed", seed, "--quiet")
            aitken.run("export", aitken.model, "-o", small, "--to", "compact", "--quiet")
            both = [aitken.model, small]
            before, after = (json.loads(aitken.run("eval", m, *testing, "--json")) for m in both)
            losses.append(100 * (before[score] - after[score]))
            sizes.append([model.stat().st_size / 1e6 for model in both])
        largest = (f"{max(column):.2f} MB" for column in zip(*sizes, strict=True))
        yield [name, *largest, f"{max(losses):.2f}"]
