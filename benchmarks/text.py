"""Text classification, against fastText and against tf-idf with a linear SVM."""

import csv
import gzip
import itertools
import json
import re
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

from benchmarks.command import SEEDS, Aitken, Table, against, spread

THREADS = 2

# Prediction is timed on the test texts, repeated until there are this many.
TIMED_TEXTS = 100_000

# fastText's tutorial ends with these sizes, which make it quicker and smaller than its defaults.
TUNED = "-epoch 25 -lr 1.0 -dim 50 -bucket 200000"
WORD_PAIRS: dict[str, object] = {"ngram_range": (1, 2)}

# Each text with its labels.
Rows = list[tuple[str, list[str]]]


@dataclass(frozen=True)
class TextSet:
    train: str
    test: str
    flags: list[str]
    fasttext: str
    vectorizer: dict[str, object]


SETS = {
    "banking77": TextSet(
        "train.csv", "test.csv", ["--label", "category"], f"{TUNED} -wordNgrams 2", WORD_PAIRS
    ),
    "clinc150": TextSet("train.csv", "test.csv", [], f"{TUNED} -wordNgrams 2", WORD_PAIRS),
    "langid": TextSet(
        "train.csv",
        "test.csv",
        [],
        f"{TUNED} -minn 2 -maxn 4",
        {"analyzer": "char_wb", "ngram_range": (1, 3)},
    ),
    "cooking": TextSet("cooking.train", "cooking.valid", [], f"{TUNED} -wordNgrams 2", {}),
}


def unpacked(aitken: Aitken, data: Path) -> Iterator[tuple[str, TextSet, Path, Path]]:
    """Each set, with its training and test files."""
    for name, own in SETS.items():
        for file in [own.train, own.test]:
            packed = (data / "text" / name / f"{file}.gz").read_bytes()
            (aitken.work / file).write_bytes(gzip.decompress(packed))
        yield name, own, aitken.work / own.train, aitken.work / own.test


def read(path: Path) -> Rows:
    with path.open(encoding="utf-8", newline="") as file:
        if path.suffix == ".csv":
            return [(text, [label]) for text, label in list(csv.reader(file))[1:]]
        label = re.compile(r"__label__(\S+)")
        return [(label.sub("", line).strip(), label.findall(line)) for line in file]


def for_fasttext(rows: Rows, path: Path) -> Path:
    """In lower case and with the punctuation set apart, as fastText's tutorial advises."""
    with path.open("w", encoding="utf-8") as file:
        for text, labels in rows:
            words = re.sub(r"([.!?,'/()])", r" \1 ", text.lower()).split()
            print(*(f"__label__{label}" for label in labels), *words, file=file)
    return path


def repeated(path: Path, rows: int) -> tuple[Path, int]:
    """A file with the same rows many times, and the number of its rows."""
    text, copies = path.read_bytes(), -(-TIMED_TEXTS // rows)
    start = text.index(b"\n") + 1 if path.suffix == ".csv" else 0
    long = path.with_name(f"long-{path.name}")
    long.write_bytes(text[:start] + text[start:] * copies)
    return long, rows * copies


def score(aitken: Aitken, test: Path, model: Path | None = None) -> float:
    """The percentage of texts whose likeliest label is right."""
    scores = json.loads(aitken.run("eval", model or aitken.model, test, "--json"))
    return 100 * float(scores.get("precision_at_1", scores["accuracy"]))


def training(aitken: Aitken, train: Path, *flags: object) -> list[object]:
    return ["train", "linear", train, *flags, "-o", aitken.model, "--quiet", "--threads", THREADS]


def megabytes(path: Path) -> str:
    return f"{path.stat().st_size / 1e6:.2f}"


def accuracy(aitken: Aitken, data: Path) -> Table:
    yield ["Set", "% right", "In one pass", "Compact", "Model, MB", "Compact, MB"]
    for name, own, train, test in unpacked(aitken, data):
        aitken.run(*training(aitken, train, *own.flags, "--passes", 1))
        one_pass, scores = score(aitken, test), []
        for seed in SEEDS:
            aitken.run(*training(aitken, train, *own.flags, "--seed", seed))
            scores.append(score(aitken, test))
        compact = aitken.work / "compact.model"
        aitken.run("export", aitken.model, "--to", "compact", "-o", compact, "--quiet")
        others = [f"{one_pass:.2f}", f"{score(aitken, test, compact):.2f}"]
        yield [name, spread(scores), *others, megabytes(aitken.model), megabytes(compact)]


class FastText(Aitken):
    def __init__(self, work: Path) -> None:
        super().__init__(Path(shutil.which("fasttext") or "fasttext"), work)
        self.model = work / "fasttext.bin"

    def arguments(self, command: str, train: Path, flags: str) -> list[object]:
        files = ["-input", train, "-output", self.model.with_suffix("")]
        return [command, *files, "-thread", THREADS, "-verbose", 0, *flags.split()]

    def score(self, test: Path, rows: int, model: Path | None = None) -> float:
        """fastText leaves out the texts whose labels are all new. Here those count as wrong."""
        found = dict(map(str.split, self.run("test", model or self.model, test).splitlines()))
        return 100 * float(found["P@1"]) * int(found["N"]) / rows


def fasttext(aitken: Aitken, data: Path) -> Table:
    """fastText predicts on one thread, so aitken does too. Its texts are prepared beforehand."""
    peer = FastText(aitken.work)
    yield ["Set", "Program", "% right", "Training, s", "Texts a second", "MB", "Quantised, MB"]
    for name, own, train, test in unpacked(aitken, data):
        rows = read(test)
        cost = aitken.cost(*training(aitken, train, *own.flags), repeats=3)
        long, count = repeated(test, len(rows))
        speed = (
            count / aitken.cost("predict", aitken.model, long, "--threads", 1, repeats=3).seconds
        )
        figures = [f"{score(aitken, test):.1f}", f"{cost.seconds:.2f}", f"{speed:,.0f}"]
        yield [name, "aitken", *figures, megabytes(aitken.model), ""]

        train = for_fasttext(read(train), aitken.work / "fasttext.train")
        test = for_fasttext(rows, aitken.work / "fasttext.test")
        long, count = repeated(test, len(rows))
        for title, flags in [("fastText's defaults", ""), ("fastText, tuned", own.fasttext)]:
            cost = peer.cost(*peer.arguments("supervised", train, flags), repeats=1)
            speed = count / peer.cost("predict", peer.model, long, repeats=1).seconds
            figures = [f"{peer.score(test, len(rows)):.1f}", f"{cost.seconds:.2f}", f"{speed:,.0f}"]
            small = ""
            if flags:
                peer.run(*peer.arguments("quantize", train, "-qnorm -cutoff 100000"))
                path = peer.model.with_suffix(".ftz")
                small = f"{megabytes(path)}, at {peer.score(test, len(rows), path):.1f}%"
            yield ["", title, *figures, megabytes(peer.model), small]


def tf_idf(own: TextSet, train: Path, test: Path) -> tuple[float, float]:
    """The score, and the seconds of reading, the vectoriser and the SVM."""
    start = time.perf_counter()
    texts, labels = zip(*read(train), strict=True)
    vectorizer = TfidfVectorizer(sublinear_tf=True, **own.vectorizer)
    X = vectorizer.fit_transform(texts)
    if all(len(row) == 1 for row in labels):
        model = LinearSVC().fit(X, [row[0] for row in labels])
        classes = model.classes_
    else:
        binarizer = MultiLabelBinarizer()
        model = OneVsRestClassifier(LinearSVC()).fit(X, binarizer.fit_transform(labels))
        classes = binarizer.classes_
    seconds = time.perf_counter() - start
    texts, labels = zip(*read(test), strict=True)
    best = classes[model.decision_function(vectorizer.transform(texts)).argmax(axis=1)]
    right = sum(label in row for label, row in zip(best, labels, strict=True))
    return 100 * right / len(best), seconds


def peers(aitken: Aitken, data: Path) -> Table:
    """fastText is tuned, since its defaults score far lower, and its texts are prepared ahead."""
    peer = FastText(aitken.work)
    yield ["Set", "aitken", "Seconds", "fastText", "Seconds", "tf-idf and `LinearSVC`", "Seconds"]
    for name, own, train, test in unpacked(aitken, data):
        seconds = aitken.cost(*training(aitken, train, *own.flags), repeats=3).seconds
        ours, rows = (score(aitken, test), seconds), read(test)
        prepared = for_fasttext(read(train), aitken.work / "fasttext.train")
        cost = peer.cost(*peer.arguments("supervised", prepared, own.fasttext), repeats=1)
        right = peer.score(for_fasttext(rows, aitken.work / "fasttext.test"), len(rows))
        cells = against(right, cost.seconds, ours) + against(*tf_idf(own, train, test), ours)
        yield [name, f"{ours[0]:.2f}", f"{seconds:.2f}", *cells]


def synthetic_texts(count: int, classes: int) -> Iterator[str]:
    """Lines of 4 words of their class, which has 10, and 8 others by Zipf's law, in any order."""
    random = Random(0)
    letters = "abcdefghijklmnopqrstuvwxyz"
    words = ["".join(random.choices(letters, k=random.randint(3, 9))) for _ in range(100_000)]
    shares = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
    topics = [random.sample(words, 10) for _ in range(classes)]
    for label in random.choices(range(classes), k=count):
        text = random.choices(topics[label], k=4) + random.choices(words, cum_weights=shares, k=8)
        random.shuffle(text)
        yield f"__label__c{label} {' '.join(text)}\n"


def many_classes(aitken: Aitken, _: Path) -> Table:
    count, tested = 1_000_000, 10_000
    lines = synthetic_texts(count + tested, 30_000)
    train, test, peer = aitken.work / "train.txt", aitken.work / "test.txt", FastText(aitken.work)
    for path, size in [(train, count), (test, tested)]:
        with path.open("w") as file:
            file.writelines(itertools.islice(lines, size))
    yield [
        "A million synthetic texts in 30,000 classes",
        "% right",
        "Seconds",
        "Peak MB",
        "Model, MB",
    ]
    cost = aitken.cost(*training(aitken, train), repeats=1)
    figures = [f"{score(aitken, test):.1f}", f"{cost.seconds:.1f}", f"{cost.megabytes:.0f}"]
    yield ["aitken", *figures, megabytes(aitken.model)]
    flags = "-loss hs -lr 1.0"
    cost = peer.cost(*peer.arguments("supervised", train, flags), repeats=1)
    figures = [f"{peer.score(test, tested):.1f}", f"{cost.seconds:.1f}", f"{cost.megabytes:.0f}"]
    yield [f"fastText, `{flags}`", *figures, megabytes(peer.model)]
