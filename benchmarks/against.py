"""Compares two builds of the command: whether their models are the same, and how fast they are.

python -m benchmarks.against models|speed|memory|latency OLD_BINARY NEW_BINARY DATA
"""

import gzip
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.command import Aitken, Table, markdown
from benchmarks.corpora import TEMPLATE

# Each set's kind of model, and its files for training and for testing, with any of labels.
SETS = {
    "chunking": ("crf", "conll2000/train.txt", "conll2000/test.txt"),
    "news20": ("linear", "linear/news20-bydate/train.libsvm", "linear/news20-bydate/test.libsvm"),
    "census": (
        "linear",
        "linear/census-income/census_income_1994_1995_train.csv",
        "linear/census-income/census_income_1994_1995_test.csv",
    ),
    "bike": ("linear", "tables/bike.train.csv", "tables/bike.test.csv"),
    "mnist": ("cnn", "mnist/train-images-idx3-ubyte", "mnist/t10k-images-idx3-ubyte"),
}

ANY_KIND = ["", "--shuffle off", "--threads 1 --seed 3", "--passes 2", "--optimizer adagrad"]
STREAMS = ["--drift", "--max-memory 24M", "--l1 0.5 --batch-size 3", "--preset paper"]
CASES = {
    "chunking": [*ANY_KIND, *STREAMS, "--template {template}", "--optimizer smd"],
    "news20": [*ANY_KIND, *STREAMS, "--passes auto", "--class-weight balanced"],
    "census": [*ANY_KIND, *STREAMS, "--optimizer lbfgs --iterations 5", "--optimizer sgd --l2 1"],
    "bike": [*ANY_KIND, "--loss huber", "--loss squared --optimizer 2sgd", "--loss squared"],
    "mnist": [
        f"--optimizer psa {case}"
        for case in [
            "",
            "--net small --shuffle off",
            "--net small --passes 2",
            "--net small --drift",
        ]
    ],
}


def unpacked(data: Path, name: str, work: Path) -> Path:
    path = work / name.replace("/", "-")
    if not path.exists():
        path.write_bytes(gzip.decompress((data / f"{name}.gz").read_bytes()))
    return path


def commands(name: str, data: Path, work: Path) -> tuple[list[object], list[object]]:
    """The arguments that train on a set, and those that label its test file."""
    kind, train, test = SETS[name]
    labels = train.replace("images-idx3", "labels-idx1")
    more = ["--labels", unpacked(data, labels, work)] if kind == "cnn" else []
    model = work / "model"
    return (
        ["train", kind, unpacked(data, train, work), *more, "-o", model, "--quiet"],
        ["predict", model, unpacked(data, test, work)],
    )


def models(builds: list[Aitken], data: Path) -> Table:
    yield ["Set", "Options", "Model files", "Predictions"]
    for name, cases in CASES.items():
        train, predict = commands(name, data, builds[0].work)
        for case in cases:
            flags, results = case.format(template=data / TEMPLATE).split(), []
            for build in builds:
                build.run(*train, *flags)
                results.append(((build.work / "model").read_bytes(), build.run(*predict, "--json")))
            pairs = zip(*results, strict=True)
            yield [name, case, *("same" if old == new else "DIFFER" for old, new in pairs)]


def speed(builds: list[Aitken], data: Path) -> Table:
    """The builds take turns, so that a change in the machine's speed meets both."""
    yield ["Set", "Job", "Old seconds", "New seconds", "New over old"]
    for name in ["chunking", "news20", "census", "mnist"]:
        train, predict = commands(name, data, builds[0].work)
        # The default nets differ, and `benchmarks/cnn.py` compares those.
        for job in [[*train, "--optimizer", "psa"] if name == "mnist" else train, predict]:
            turns = 5 if (name, job[0]) == ("mnist", "train") else 21
            times = [
                [build.cost(*job, repeats=1).seconds for build in builds] for _ in range(turns)
            ]
            old, new = map(median, zip(*times, strict=True))
            yield [name, str(job[0]), f"{old:.3f}", f"{new:.3f}", f"{new / old:.2f}"]


def memory(builds: list[Aitken], _: Path) -> Table:
    """Synthetic documents of 3,000 classes, each of which has some words of its own."""
    draw, work = random.Random(0), builds[0].work

    def row(label: int) -> str:
        words = {1 + (13 * label + draw.randrange(20)) % 40_000 for _ in range(8)}
        words |= {1 + draw.randrange(41_000) for _ in range(4)}
        return f"{label} {' '.join(f'{word}:1' for word in sorted(words))}\n"

    (work / "rows").write_text("".join(row(draw.randrange(3000)) for _ in range(30_000)))
    (work / "one").write_text(row(7))
    builds[0].run("train", "linear", work / "rows", "-o", work / "model", "--quiet")
    yield ["Build", "Model file, MB", "Peak MB to predict one row", "Seconds for 30,000 rows"]
    size = (work / "model").stat().st_size / 1e6
    for name, build in zip(["Old", "New"], builds, strict=True):
        one, many = (
            build.cost("predict", work / "model", work / x, repeats=3) for x in ["one", "rows"]
        )
        yield [name, f"{size:.1f}", f"{one.megabytes:.0f}", f"{many.seconds:.2f}"]


def latency(builds: list[Aitken], _: Path) -> Table:
    """Each row goes to `train --predictions -` once the last has been answered."""
    draw = random.Random(0)
    yield ["Build", "Median µs at the start of a stream", "After 20,000 rows"]
    for name, build in zip(["Old", "New"], builds, strict=True):
        flags = ["-o", str(build.model), "--predictions", "-", "--quiet"]
        command, pipe = [str(build.binary), "train", "linear", "-", *flags], subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, bufsize=0) as child:
            assert child.stdin and child.stdout
            child.stdin.write(b"amount,code,label\n")
            medians = []
            for rounds, rows in [(200, 1), (20, 1000), (200, 1)]:
                times = []
                for _round in range(rounds):
                    values = [draw.gauss(0, 1) for _ in range(rows)]
                    lines = (f"{x:.6f},c{draw.randrange(9999)},{x > 0}\n" for x in values)
                    text, start = "".join(lines).encode(), time.perf_counter()
                    child.stdin.write(text)
                    answered = 0
                    while answered < rows:
                        answered += child.stdout.read(1 << 16).count(b"\n")
                    times.append(1e6 * (time.perf_counter() - start))
                medians.append(f"{median(times):.0f}")
        yield [name, medians[0], medians[2]]


def main() -> None:
    tables = {"models": models, "speed": speed, "memory": memory, "latency": latency}
    if len(sys.argv) != 5 or sys.argv[1] not in tables:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as work:
        builds = [Aitken(Path(binary), Path(work)) for binary in sys.argv[2:4]]
        try:
            for line in markdown(tables[sys.argv[1]](builds, Path(sys.argv[4]))):
                print(line, flush=True)
        except subprocess.CalledProcessError as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main()
