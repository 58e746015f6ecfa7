"""The public corpora, and the tasks that are made from them."""

import gzip
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

Sentence = list[list[str]]

TEMPLATE = "conll2000/chunking.template"
MENTIONS = "bc2gm/original/test"
FILES = [
    TEMPLATE,
    "conll2000/train.txt.gz",
    "conll2000/test.txt.gz",
    "jnlpba/train.iob2.gz",
    "jnlpba/test.iob2.gz",
    "bc2gm/train.tsv.gz",
    "bc2gm/test.tsv.gz",
    *(f"{MENTIONS}/{name}.gz" for name in ["test.in", "GENE.eval", "ALTGENE.eval"]),
]
SPANISH = ["conll2002/esp.train.gz", "conll2002/esp.testb.gz"]
MNIST = [
    f"mnist/{part}-{kind}-ubyte.gz"
    for part in ["train", "t10k"]
    for kind in ["images-idx3", "labels-idx1"]
]
CIFAR = [
    f"cifar10-half/{part}-{kind}.npy.gz"
    for part in ["train-1", "train-2", "test"]
    for kind in ["images", "labels"]
]


def read_text(path: Path) -> str:
    data = path.read_bytes()
    return (gzip.decompress(data) if path.suffix == ".gz" else data).decode()


def parse(text: str) -> list[Sentence]:
    blocks = (block.strip("\n") for block in text.split("\n\n"))
    return [[line.split() for line in block.split("\n")] for block in blocks if block]


def write(path: Path, sentences: Iterable[Sentence]) -> Path:
    with path.open("w", encoding="utf-8") as file:
        for sentence in sentences:
            file.writelines([*(" ".join(row) + "\n" for row in sentence), "\n"])
    return path


@dataclass(frozen=True)
class Task:
    """Uncompressed training and test files, and the flags that choose the features."""

    name: str
    train: Path
    test: Path
    flags: tuple[str | Path, ...]


class Tasks:
    """Writes each task's files into `work`."""

    def __init__(self, data: Path, work: Path) -> None:
        self.data, self.work = data, work
        self.template = data / TEMPLATE

    def _task(
        self,
        name: str,
        source: str,
        template: Path | None = None,
        change: Callable[[list[str]], list[str]] = list,
    ) -> Task:
        def part(which: str) -> Path:
            sentences = parse(read_text(self.data / source.format(which)))
            path = self.work / f"{name.replace(' ', '-')}.{which}"
            return write(path, ([change(row) for row in sentence] for sentence in sentences))

        return Task(name, part("train"), part("test"), ("--template", template) if template else ())

    def chunking(self) -> Task:
        return self._task("Chunking", "conll2000/{}.txt.gz", self.template)

    def base_np(self) -> Task:
        def only_np(row: list[str]) -> list[str]:
            return row if row[2].endswith("-NP") else [*row[:2], "O"]

        return self._task("Base NP", "conll2000/{}.txt.gz", self.template, only_np)

    def nlpba(self) -> Task:
        return self._task("NLPBA", "jnlpba/{}.iob2.gz")

    def biocreative(self) -> Task:
        return self._task("BioCreative 2", "bc2gm/{}.tsv.gz")

    def spanish(self) -> Task:
        """The corpus is in Latin-1. Its column of parts of speech is kept."""

        def part(name: str) -> Path:
            text = gzip.decompress((self.data / f"conll2002/{name}.gz").read_bytes())
            return write(self.work / name, parse(text.decode("latin-1")))

        return Task("Spanish names", part("esp.train"), part("esp.testb"), ())

    def joint(self) -> Task:
        """Part of speech and chunk tag as one label, with the template's word lines."""
        lines = self.template.read_text().splitlines()
        template = self.work / "words.template"
        template.write_text("".join(f"{line}\n" for line in lines if line.startswith(("U0", "B"))))
        return self._task(
            "319 labels", "conll2000/{}.txt.gz", template, lambda row: [row[0], "+".join(row[1:])]
        )
