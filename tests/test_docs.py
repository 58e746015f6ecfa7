"""Runs the examples of the docs: a page's blocks in order, each in a process of its own.

Every `sh` and `python` block of every page runs. A summary of syntax belongs in a `text` block.
"""

import gzip
import os
import re
import shutil
import struct
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from PIL import Image

from benchmarks.command import ROOT

PAGES = [str(path.relative_to(ROOT)) for path in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]]
RUNNERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}
DATA_LANGUAGES = {"text", "json"}

# A line that starts with one of these commands is left out. The rest of its block still runs.
NOT_RUN = [
    "scripts/test",  # It builds the project, and would run this test again.
    "benchmarks/run",  # It installs the peers, and takes many minutes.
    ".venv/bin/python -m benchmarks.against",  # It needs two builds, and takes minutes.
    "fuzz/run",  # It builds the fuzzers, and takes many minutes.
    "cargo install",  # It builds the command, and installs it outside the checkout.
    "pip install",  # It builds the package, and changes the environment of the tests.
]


def blocks(page):
    """The language and the text of each fenced block, including those indented in a list."""
    text = (ROOT / page).read_text(encoding="utf-8")
    found = re.findall(r"^ *```([^\n]*)\n(.*?)^ *```", text, re.M | re.S)
    return [(language, textwrap.dedent(code)) for language, code in found]


def examples(page):
    """The blocks that are to run, with the built command in place of `cargo run`."""
    left_out = re.compile(rf"^(\w+=\S+ )*({'|'.join(NOT_RUN)})\b.*\n", re.M)
    for language, code in blocks(page):
        if language == "sh":
            code = left_out.sub("", code).replace("cargo run --release --", "aitken")
        if language in RUNNERS and code.strip():
            yield language, code


@pytest.fixture
def run(binary, tmp_path):
    """Runs a block in a folder that has `examples`, and returns its output and its messages."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    path = os.pathsep.join([str(binary.parent), str(tmp_path), os.environ["PATH"]])

    def run(language, code):
        done = subprocess.run(
            [*RUNNERS[language], code],
            cwd=tmp_path,
            env={**os.environ, "PATH": path},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        assert done.returncode == 0, f"{code}\n{done.stdout}"
        return done.stdout

    return run


def images(count):
    """Noisy grey images and their labels: 0 for a dark image, and 1 for a light one."""
    labels = np.arange(count, dtype=np.uint8) % 2
    noise = np.random.default_rng(0).integers(128, size=(count, 28, 28), dtype=np.uint8)
    return noise + 127 * labels[:, None, None], labels


def write_photos(folder):
    for number, (pixels, label) in enumerate(zip(*images(20), strict=True)):
        path = folder / [f"cat/{number}.jpg", f"dog/{number}.png"][label]
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).convert("RGB").save(path)


def write_idx(path, array):
    header = struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape)
    path.write_bytes(gzip.compress(header + array.tobytes()))


def readme_files(work):
    shutil.copy(work / "examples/references.train.txt", work / "train.conll")
    (work / "features.template").write_text("U0:%x[0,0]\nB\n")
    write_photos(work / "photos")
    (work / "producer").write_text("#!/bin/sh\ncat examples/customers.train.csv\n")
    (work / "producer").chmod(0o755)


def cnn_files(work):
    pixels, labels = images(100)
    for part in ["train", "t10k"]:
        write_idx(work / f"{part}-images-idx3-ubyte.gz", pixels)
        write_idx(work / f"{part}-labels-idx1-ubyte.gz", labels)
    write_photos(work / "photos")
    write_photos(work / "held-out")
    shutil.copy(work / "photos/cat/0.jpg", work / "new.jpg")


def crf_files(work):
    shutil.copy(work / "examples/references.test.txt", work / "more.txt")


def linear_files(work):
    pixels, labels = images(100)
    for name, array in {"x": pixels, "y": labels, "new": pixels, "new-y": labels}.items():
        np.save(work / f"{name}.npy", array)


def templates_files(work):
    """The template that the page shows first is the one that it trains with."""
    shown = next(code for language, code in blocks("docs/templates.md") if language == "text")
    (work / "my.template").write_text(shown, encoding="utf-8")


# These write small stand-ins for the files that a page expects its reader to have.
STAND_INS = {
    "README.md": readme_files,
    "docs/cnn.md": cnn_files,
    "docs/crf.md": crf_files,
    "docs/linear.md": linear_files,
    "docs/templates.md": templates_files,
}


def test_no_block_is_skipped_for_an_unknown_language():
    known = {*RUNNERS, *DATA_LANGUAGES}
    assert [(page, name) for page in PAGES for name, _ in blocks(page) if name not in known] == []


@pytest.mark.parametrize("page", sorted(page for page in PAGES if any(examples(page))))
def test_the_examples_run(run, tmp_path, page):
    if page in STAND_INS:
        STAND_INS[page](tmp_path)
    for language, code in examples(page):
        run(language, code)


def test_the_readme_shows_the_output_of_its_first_command(run):
    """Words and counts of the data must be equal, and results close. Times are ignored."""
    # The number of weights is a result too, since it depends on the course of training.
    result = re.compile(r"\d+\.\d+|[\d,]+(?= weights)")

    def without_times(text):
        return re.sub(r"\b[\d.]+ s\b", "TIME", text).splitlines()

    def numbers(line):
        return [float(number.replace(",", "")) for number in result.findall(line)]

    output = without_times(run(*next(examples("README.md"))))
    printed = {result.sub("#", line): numbers(line) for line in output}
    shown = next(code for language, code in blocks("README.md") if language == "text")
    for line in without_times(shown):
        if line == "…":
            continue
        words = result.sub("#", line)
        assert words in printed
        # Another CPU rounds differently, so the tolerances cover the spread over seeds.
        tolerance = {"abs": 0.5} if "%" in line else {"rel": 0.15}
        assert printed[words] == pytest.approx(numbers(line), **tolerance), line
