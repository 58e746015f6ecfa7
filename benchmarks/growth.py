"""How time and memory grow when one side of a generated job is made ten times as large."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from random import Random

from benchmarks.command import Aitken, Table

# The arguments of `aitken train` for a job of some size, whose files it writes in a folder.
Job = Callable[..., list[object]]


def write(path: Path, lines: Iterable[str]) -> Path:
    with path.open("w") as file:
        file.writelines(line + "\n" for line in lines)
    return path


def tagged(
    work: Path, sentences: int = 20, length: int = 5000, labels: int = 10, template: int = 20
) -> list[object]:
    random = Random(0)
    words = (random.randrange(2000) for _ in range(sentences * length))
    lines = (
        f"w{word} L{word % labels}" + "\n" * (at % length == 0) for at, word in enumerate(words, 1)
    )
    features = [f"U{at}:%x[{at % 5 - 2},0]" for at in range(template)] + ["B"]
    return ["crf", write(work / "data", lines), "--template", write(work / "template", features)]


def sparse(work: Path, rows: int = 2000, length: int = 1000, classes: int = 2) -> list[object]:
    random = Random(0)
    pairs = [f"{index}:1" for index in range(100_000)]
    lines = (f"{at % classes} {' '.join(random.sample(pairs, length))}" for at in range(rows))
    return ["linear", write(work / "data", lines)]


def table(work: Path, columns: int) -> list[object]:
    random, cells = Random(0), [f"{value / 100}" for value in range(1000)]
    lines = (",".join([*random.choices(cells, k=columns), str(at % 2)]) for at in range(2000))
    return [
        "linear",
        write(work / "data", [",".join(map("c{}".format, range(columns + 1))), *lines]),
    ]


def crossed(work: Path, length: int) -> list[object]:
    random, names = Random(0), [f"f{index}" for index in range(1000)]
    own = partial(random.sample, names)
    lines = (f"{at % 2} |a {' '.join(own(length))} |b {' '.join(own(20))}" for at in range(2000))
    return ["linear", write(work / "data", lines), "--cross", "ab"]


def images(work: Path, count: int = 2000, width: int = 28) -> list[object]:
    header = b"\0\0\x08\x03" + b"".join(size.to_bytes(4, "big") for size in [count, 28, width])
    (work / "data").write_bytes(header + Random(0).randbytes(count * 28 * width))
    labels = write(work / "labels", (str(at % 10) for at in range(count)))
    return ["cnn", work / "data", "--labels", labels, "--net", "small"]


JOBS: list[tuple[str, Job, str, int]] = [
    ("CRF: sentences", tagged, "sentences", 20),
    ("CRF: tokens in a sentence", tagged, "length", 5000),
    ("CRF: labels", tagged, "labels", 20),
    ("CRF: template lines", tagged, "template", 20),
    ("Linear: rows", sparse, "rows", 2000),
    ("Linear: features in a row", sparse, "length", 1000),
    ("Linear: classes", sparse, "classes", 20),
    ("Linear: columns of a table", table, "columns", 1000),
    ("Linear: features crossed with 20", crossed, "length", 50),
    ("Net: images", images, "count", 2000),
    ("Net: width of an image", images, "width", 28),
]


def tenfold(aitken: Aitken, _: Path) -> Table:
    yield ["What grows tenfold", "From", "Seconds", "Times as long", "Peak, MB", "Times as much"]
    for name, job, side, size in JOBS:
        before, after = (
            aitken.cost(
                "train",
                *job(aitken.work, **{side: n}),
                "-o",
                aitken.model,
                "-q",
                "--passes",
                1,
                repeats=3,
            )
            for n in [size, 10 * size]
        )
        time = [f"{after.seconds:.2f}", f"{after.seconds / before.seconds:.1f}"]
        memory = [f"{after.megabytes:.0f}", f"{after.megabytes / before.megabytes:.1f}"]
        yield [name, f"{size:,}", *time, *memory]
