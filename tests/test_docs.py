"""Runs the examples of the docs: a page's blocks in order, each in a process of its own."""

import os
import re
import subprocess
import sys

import pytest

from benchmarks.command import ROOT

RUNNERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}

# Each page, with the languages of the blocks that are to run.
PAGES = {
    "export.md": ["sh", "python"],
    "from-crfpp.md": ["sh"],
    "from-crfsuite.md": ["sh", "python"],
    "from-liblinear.md": ["sh", "python"],
    "from-scikit-learn.md": ["python"],
    "from-vowpal-wabbit.md": ["sh", "python"],
    "merging.md": ["sh", "python"],
    "streams.md": ["sh"],
    "python.md": ["sh", "python"],
}


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(binary, tmp_path, page):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    blocks = re.findall(rf"^```({'|'.join(PAGES[page])})\n(.*?)^```", text, re.M | re.S)
    assert {language for language, _ in blocks} == set(PAGES[page])
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    env = {**os.environ, "PATH": f"{binary.parent}{os.pathsep}{os.environ['PATH']}"}
    for language, code in blocks:
        subprocess.run([*RUNNERS[language], code], cwd=tmp_path, env=env, check=True)
