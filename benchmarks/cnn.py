"""The convolutional net's tables."""

import gzip
import json
import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import mean, median
from typing import Any

import numpy as np

from benchmarks.command import ROOT, SEEDS, TARGET, Aitken, Table, against, spread
from benchmarks.corpora import CIFAR, MNIST
from benchmarks.synthetic import Array, read_idx

TORCH = "2.10.0"

# Where Debian's `dataset-fashion-mnist` puts its files.
DEBIAN_FASHION = Path("/usr/share/datasets/fashion-mnist")

# The flags of each of the paper's runs, and its error in the paper.
PAPER = {
    "SGD": ("--optimizer sgd --layer-trick off --eta0 0.0025", 2.36),
    "PSA": ("--layer-trick off", 2.31),
    "PSA, layer trick": ("", 1.97),
    "PSA, re-start": ("--restart-after 10000", 1.90),
}


class Images:
    """A data set as uncompressed arrays: images and labels to train on, and to test on."""

    def __init__(self, aitken: Aitken, arrays: Iterable[Array]) -> None:
        self.aitken = aitken
        self.files = [aitken.work / f"{name}.npy" for name in ["x", "y", "test-x", "test-y"]]
        for file, array in zip(self.files, arrays, strict=True):
            np.save(file, array[..., None] if array.ndim == 3 else array)

    def arguments(self, *flags: object) -> list[object]:
        data = [self.files[0], "--labels", self.files[1]]
        return ["train", "cnn", *data, "-o", self.aitken.model, "--quiet", *flags]

    def train(self, *flags: object) -> dict[str, Any]:
        test = ["--test", self.files[2], "--test-labels", self.files[3], "--json"]
        summary: dict[str, Any] = json.loads(self.aitken.run(*self.arguments(*flags, *test)))
        return summary

    def calibration_error(self) -> float:
        """The last model's mean gap between confidence and accuracy, over ten equal bins."""
        flags = [self.files[2], "--json", "--probabilities"]
        lines = self.aitken.run("predict", self.aitken.model, *flags).splitlines()
        answers = [json.loads(line) for line in lines]
        confidence = np.array([answer["probabilities"][answer["label"]] for answer in answers])
        is_right = np.array([int(answer["label"]) for answer in answers]) == np.load(self.files[3])
        bins = np.array_split((confidence - is_right)[np.argsort(confidence)], 10)
        return mean(abs(float(gaps.mean())) for gaps in bins)


def digits(aitken: Aitken, data: Path) -> Images:
    return Images(aitken, (read_idx(data / name) for name in MNIST))


def clothes(aitken: Aitken, data: Path) -> Images:
    folder = next(filter(Path.is_dir, [data / "fashion-mnist", DEBIAN_FASHION]), None)
    if folder is None:
        raise FileNotFoundError(
            f"Install Debian's dataset-fashion-mnist, or put its files in {data}/fashion-mnist."
        )
    return Images(aitken, (read_idx(folder / Path(name).name) for name in MNIST))


def photographs(aitken: Aitken, data: Path, count: int | None = None) -> Images:
    """Half of CIFAR-10, or its first `count` training pictures."""
    parts = []
    for name in CIFAR:
        with gzip.open(data / name) as file:
            parts.append(np.load(file))
    train = [np.concatenate(parts[at:4:2])[:count] for at in [0, 1]]
    return Images(aitken, [*train, *parts[4:]])


def error(summary: dict[str, Any]) -> float:
    return 100 * (1 - float(summary["test"]["accuracy"]))


def accuracy(aitken: Aitken, data: Path) -> Table:
    """The means of three seeds. Each set's files take the place of those before it."""
    sets: dict[str, Callable[[], Images]] = {
        "Half of CIFAR-10": lambda: photographs(aitken, data),
        "Its first 1,000 pictures": lambda: photographs(aitken, data, 1000),
        "Fashion-MNIST": lambda: clothes(aitken, data),
        "MNIST": lambda: digits(aitken, data),
    }
    yield ["Set", "Passes", "Accuracy", "Calibration error, %"]
    for name, make in sets.items():
        images, runs, gaps = make(), [], []
        for seed in SEEDS[:3]:
            runs.append(images.train("--seed", seed))
            gaps.append(100 * images.calibration_error())
        right = spread([100 - error(run) for run in runs])
        yield [name, f"{runs[0]['passes']:.0f}", right, f"{mean(gaps):.1f}"]


def paper(aitken: Aitken, data: Path) -> Table:
    images = digits(aitken, data)
    yield ["Run", "Weights", "Test error, %", "In the paper", "Squared error, mean", "Sum"]
    for name, (flags, published) in PAPER.items():
        preset = ["--preset", "paper", "--threads", 1, *flags.split()]
        runs = [images.train(*preset, "--seed", seed) for seed in SEEDS]
        cells = [f"{runs[0]['weights']:,}", spread([error(run) for run in runs])]
        squared = mean(run["test"]["mse"] for run in runs)
        total = squared * runs[0]["test"]["examples"]
        yield [name, *cells, f"{published:.2f}", f"{squared:.4f}", f"{total:,.0f}"]


def release(aitken: Aitken, data: Path) -> Table:
    """Without the command of 0.1.0 in `AITKEN_RELEASE`, this build trains 0.1.0's net."""
    images = photographs(aitken, data)
    old = Aitken(Path(os.environ.get("AITKEN_RELEASE", aitken.binary)), aitken.work)
    jobs = [(old, images.arguments("--optimizer", "psa")), (aitken, images.arguments())]
    yield ["Threads", "0.1.0, s", "The default, s", "Ratio"]
    for threads in [1, 2]:
        turns = [
            [build.cost(*job, "--threads", threads, repeats=1).seconds for build, job in jobs]
            for _ in range(3)
        ]
        before, now = map(median, zip(*turns, strict=True))
        yield [str(threads), f"{before:.2f}", f"{now:.2f}", f"{now / before:.2f}×"]


def peer_python() -> Path:
    """Installs PyTorch's CPU build under `target`: from conda-forge, or from its own index."""
    home = TARGET / f"pytorch-{TORCH}"
    python, done = home / "bin" / "python", home / "installed"
    if not done.exists():
        commands: list[list[str | Path]]
        if shutil.which("micromamba"):
            packages = ["python=3.11", f"pytorch-cpu={TORCH}", "numpy"]
            commands = [["micromamba", "create", "-qy", "-p", home, "-c", "conda-forge", *packages]]
        else:
            index = ["--extra-index-url", "https://download.pytorch.org/whl/cpu"]
            install = ["-m", "pip", "install", "--quiet", f"torch=={TORCH}", "numpy", *index]
            commands = [[sys.executable, "-m", "venv", home], [python, *install]]
        for command in commands:
            subprocess.run(command, check=True, stdout=sys.stderr)
        done.touch()
    return python


def multiply_adds(net: str, side: int, channels: int) -> tuple[int, int]:
    """Those of one image's forward and backward pass: as they are done, and in a plain pass.

    This knows square images of ten classes, and the layers of the default net and the paper's.
    """
    layers = [layer.split() for layer in net.split(",")]
    done = plain = gradients = 0
    for (name, *words), (after, *_) in zip(layers, [*layers[1:], [""]], strict=True):
        named = dict(zip(words, words[1:], strict=False))
        if name in ("conv", "whiten", "pool"):
            size = int(words[name != "pool"].split("x")[0])
            stride = int(named.get("stride", size if name == "pool" else 1))
            side = (side + 2 * int(named.get("pad", 0)) - size) // stride + 1
        elif name in ("dense", "output"):
            size, side = side, 1
        if name not in ("conv", "whiten", "dense", "output"):
            continue
        maps = int(words[0]) if words else 10
        # A learned layer has a gradient for its weights, and all but the first for their input.
        gradients = min(gradients + (name != "whiten"), 2)
        pairs, channels = channels * maps, maps
        direct = (1 + gradients) * side**2 * size**2
        plain += pairs * direct
        if name != "conv" or "norm" not in net:
            done += pairs * direct
        elif after == "pool":
            # A tile of 2×2 outputs takes 16 products forward, and its winner 9 for each gradient.
            done += pairs * (side // 2) ** 2 * (16 + 9 * gradients)
        else:
            done += pairs * ((side + 1) // 2) ** 2 * 16 * (1 + gradients)
    return done, plain


def race(images: Images, threads: int, *flags: str) -> Table:
    """One pass against PyTorch, which `pytorch.py` describes. PyTorch runs once.

    The limit is the CPU's peak in multiply-adds, which `examples/peak.rs` measures. The first share
    counts the products that aitken does, and the second all those of a plain pass.
    """
    aitken, command = images.aitken, [peer_python(), ROOT / "benchmarks" / "pytorch.py"]
    seconds = aitken.cost(*images.arguments(*flags, "--threads", threads), repeats=3).seconds
    test = [images.files[2], "--labels", images.files[3], "--json"]
    right = 100 * json.loads(aitken.run("eval", aitken.model, *test))["accuracy"]
    settings = json.loads(aitken.run("inspect", aitken.model, "--json"))["settings"]
    peak = float(subprocess.check_output([TARGET / "release/examples/peak", str(threads)]))
    count, side, _, channels = np.load(images.files[0], mmap_mode="r").shape
    works = multiply_adds(settings["net"], side, channels)
    shares = [f"{count * work / seconds / peak:.0%}" for work in works]
    options = ["--settings", json.dumps(settings), "--threads", str(threads)]
    peer = json.loads(
        subprocess.check_output([*command, *images.files, aitken.work / "peer.model", *options])
    )
    print("PyTorch's fastest settings:", peer["tuning"], file=sys.stderr)
    yield ["One pass", "Accuracy", "Seconds", "Time over ours", "Share of the CPU's peak"]
    yield ["aitken", f"{right:.2f}", f"{seconds:.2f}", "1×", "{} ({})".format(*shares)]
    cells = against(100 * peer["accuracy"], peer["seconds"], (right, seconds))
    yield ["PyTorch", *cells, f"{peer['seconds'] / seconds:.1f}×", ""]


def one_thread(aitken: Aitken, data: Path) -> Table:
    return race(photographs(aitken, data), 1)


def two_threads(aitken: Aitken, data: Path) -> Table:
    return race(photographs(aitken, data), 2)


def batch_of_one(aitken: Aitken, data: Path) -> Table:
    return race(digits(aitken, data), 1, "--preset", "paper")


def memory(aitken: Aitken, data: Path) -> Table:
    def repeat(source: Path, header: int, pipe: Path, times: int) -> None:
        whole = gzip.decompress(source.read_bytes())
        with pipe.open("wb") as out:
            out.write(whole[:4] + (60_000 * times).to_bytes(4, "big") + whole[8:header])
            out.writelines([whole[header:]] * times)

    yield ["Images, through a pipe", "Peak memory, MB"]
    pipes = [aitken.work / name for name in ["images", "labels"]]
    for pipe in pipes:
        os.mkfifo(pipe)
    for times in [1, 3]:
        for name, header, pipe in zip(MNIST, [16, 8], pipes, strict=False):
            job = (data / name, header, pipe, times)
            threading.Thread(target=repeat, args=job, daemon=True).start()
        flags = [pipes[0], "--labels", pipes[1], "-o", aitken.model, "--net", "small", "-q"]
        cost = aitken.cost("train", "cnn", *flags, repeats=1)
        yield [f"{60_000 * times:,}", f"{cost.megabytes:.1f}"]
