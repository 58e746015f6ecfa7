"""The convolutional net's tables."""

import gzip
import json
import os
import shutil
import subprocess
import sys
import threading
from itertools import product
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks.command import ROOT, SEEDS, TARGET, Aitken, Table, spread
from benchmarks.corpora import MNIST

IMAGES, TORCH = 60_000, "2.13.0"

# The flags of each of the paper's runs, and its error in the paper.
PAPER = {
    "SGD": ("--optimizer sgd --layer-trick off --eta0 0.0025", 2.36),
    "PSA": ("--layer-trick off", 2.31),
    "PSA, layer trick": ("", 1.97),
    "PSA, re-start": ("--restart-after 10000", 1.90),
}


class Mnist:
    """Trains on uncompressed copies of the files."""

    def __init__(self, aitken: Aitken, data: Path) -> None:
        self.aitken = aitken
        self.files = [aitken.work / Path(name).stem for name in MNIST]
        for name, file in zip(MNIST, self.files, strict=True):
            file.write_bytes(gzip.decompress((data / name).read_bytes()))

    def arguments(self, *flags: object) -> list[object]:
        data = [self.files[0], "--labels", self.files[1]]
        return ["train", "cnn", *data, "-o", self.aitken.model, "--quiet", *flags]

    def train(self, *flags: object) -> dict[str, Any]:
        test = ["--test", self.files[2], "--test-labels", self.files[3], "--json"]
        summary: dict[str, Any] = json.loads(self.aitken.run(*self.arguments(*flags, *test)))
        return summary


def error(summary: dict[str, Any]) -> float:
    return 100 * (1 - float(summary["test"]["accuracy"]))


def over_seeds(mnist: Mnist, flags: str) -> tuple[list[dict[str, Any]], list[str]]:
    """The summaries, and their weights and errors as cells."""
    runs = [mnist.train(*flags.split(), "--seed", seed) for seed in SEEDS]
    errors = [error(run) for run in runs]
    return runs, [f"{runs[0]['weights']:,}", spread(errors)]


def accuracy(aitken: Aitken, data: Path) -> Table:
    mnist = Mnist(aitken, data)
    yield ["Flags", "Weights", "Test error, %", "Log loss"]
    for flags in ["", "--net small"]:
        runs, cells = over_seeds(mnist, flags)
        loss = mean(run["test"]["log_loss"] for run in runs)
        yield [f"`{flags}`" if flags else "None", *cells, f"{loss:.4f}"]


def paper(aitken: Aitken, data: Path) -> Table:
    mnist = Mnist(aitken, data)
    yield ["Run", "Weights", "Test error, %", "In the paper", "Squared error, mean", "Sum"]
    for name, (flags, published) in PAPER.items():
        runs, cells = over_seeds(mnist, f"--preset paper --threads 1 {flags}")
        squared = mean(run["test"]["mse"] for run in runs)
        total = squared * runs[0]["test"]["examples"]
        yield [name, *cells, f"{published:.2f}", f"{squared:.4f}", f"{total:,.0f}"]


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


def peer(mnist: Mnist, settings: dict[str, Any], threads: int) -> tuple[float, float, str]:
    """PyTorch's seconds and test error, with whichever settings are fastest in a short trial."""
    command = [peer_python(), ROOT / "benchmarks" / "pytorch.py", *mnist.files]
    command += [mnist.aitken.work / "peer.model"]
    flags = ["--net", settings["net"], "--loss", settings["loss"], "--threads", threads]
    flags += ["--batch-size", settings["batch_size"]]

    def run(*more: object) -> tuple[float, float]:
        seconds, wrong = subprocess.check_output(list(map(str, [*command, *flags, *more]))).split()
        return float(seconds), float(wrong)

    choices = product(["channels_last", "contiguous_format"], ["on", "off"])
    trial = 1000 if settings["batch_size"] == 1 else 2000
    layout, onednn = min(
        choices, key=lambda c: run("--layout", c[0], "--onednn", c[1], "--limit", trial)
    )
    return *run("--layout", layout, "--onednn", onednn), f"{layout}, oneDNN {onednn}"


def multiply_adds(net: str) -> int:
    """For one digit: forward, for the weights' gradient, and back to all but the first input."""
    side, channels, layers = 28, 1, []
    for name, *words in (layer.split() for layer in net.split(",")):
        named = dict(zip(words, words[1:], strict=False))
        if name in ("conv", "pool"):
            size = int(words[name == "conv"].split("x")[0])
            stride = int(named.get("stride", 1 if name == "conv" else size))
            side = (side + 2 * int(named.get("pad", 0)) - size) // stride + 1
            if name == "conv":
                layers.append(side**2 * size**2 * channels * int(words[0]))
                channels = int(words[0])
        elif name in ("dense", "output"):
            units = int(words[0]) if words else 10
            layers.append(side**2 * channels * units)
            side, channels = 1, units
    return 3 * sum(layers) - layers[0]


def race(mnist: Mnist, threads: int, *flags: str) -> Table:
    peer_python()
    seconds = mnist.aitken.cost(*mnist.arguments(*flags, "--threads", threads), repeats=3).seconds
    settings = json.loads(mnist.aitken.run("inspect", mnist.aitken.model, "--json"))["settings"]
    peak = float(subprocess.check_output([TARGET / "release/examples/peak", str(threads)]))
    rate = IMAGES * multiply_adds(settings["net"]) / seconds
    theirs, wrong, how = peer(mnist, settings, threads)
    yield ["Threads", "aitken, s", "PyTorch, s", "Ratio", "Of peak", "PyTorch's settings and error"]
    times = [f"{seconds:.2f}", f"{theirs:.1f}", f"{theirs / seconds:.1f}×"]
    yield [str(threads), *times, f"{rate / peak:.0%} of {peak / 1e9:.0f}", f"{how}; {wrong:.2f}%"]


def memory(aitken: Aitken, data: Path) -> Table:
    mnist = Mnist(aitken, data)

    def repeat(source: Path, header: int, pipe: Path, times: int) -> None:
        data = source.read_bytes()
        with pipe.open("wb") as out:
            out.write(data[:4] + (IMAGES * times).to_bytes(4, "big") + data[8:header])
            out.writelines([data[header:]] * times)

    yield ["Images, through a pipe", "Peak memory, MB"]
    pipes = [mnist.aitken.work / name for name in ["images", "labels"]]
    for pipe in pipes:
        os.mkfifo(pipe)
    for times in [1, 10]:
        for source, header, pipe in zip(mnist.files, [16, 8], pipes, strict=False):
            threading.Thread(target=repeat, args=(source, header, pipe, times), daemon=True).start()
        flags = [pipes[0], "--labels", pipes[1], "-o", mnist.aitken.model, "--net", "small", "-q"]
        cost = mnist.aitken.cost("train", "cnn", *flags, repeats=1)
        yield [f"{IMAGES * times:,}", f"{cost.megabytes:.1f}"]


def one_thread(aitken: Aitken, data: Path) -> Table:
    return race(Mnist(aitken, data), 1)


def two_threads(aitken: Aitken, data: Path) -> Table:
    return race(Mnist(aitken, data), 2)


def batch_of_one(aitken: Aitken, data: Path) -> Table:
    return race(Mnist(aitken, data), 1, "--preset", "paper")
