"""Runs the examples of the docs, and checks their links and their length.

Every `sh` and `python` block runs, in the order of its page and in a process of its own. A summary
of syntax belongs in a `text` block. In the README and the guide, a `text` block that follows a
command is that command's output, and is compared with what it prints.
"""

import multiprocessing
import os
import re
import runpy
import shutil
import subprocess
import sys
import textwrap
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest

from benchmarks.command import ROOT

PAGES = sorted(
    path.relative_to(ROOT).as_posix() for path in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
)
# The examples of this page need a C compiler and Node, and have tests of their own.
TESTED_ELSEWHERE = {"docs/guide/deployment.md"}
CODE_LANGUAGES = {"sh", "python"}
DATA_LANGUAGES = {"text", "json"}
FENCED_BLOCK = re.compile(r"^ *```([^\n]*)\n(.*?)^ *```", re.M | re.S)
# The manual must stay short enough to be read. Words are counted as `wc -w` counts them.
MOST_WORDS = 31_000

# A line that starts with one of these commands is left out. The rest of its block still runs.
NOT_RUN = [
    "scripts/test",  # It builds the project, and would run this test again.
    "scripts/demo",  # It serves until it is stopped, and is tested with the deployment guide.
    "benchmarks/run",  # It installs the peers, and takes many minutes.
    ".venv/bin/python -m benchmarks.against",  # It needs two builds, and takes minutes.
    "fuzz/run",  # It builds the fuzzers, and takes many minutes.
    "cargo install",  # It builds the command, and installs it outside the checkout.
    "pip install",  # It builds the package, and changes the environment of the tests.
]


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page):
    """The language and the text of each fenced block, including those indented in a list."""
    found = FENCED_BLOCK.findall(read(page))
    return [(language, textwrap.dedent(code)) for language, code in found]


def examples(page):
    """The language, the code and any shown output of each block that is to run."""
    left_out = re.compile(rf"^(\w+=\S+ )*({'|'.join(NOT_RUN)})\b.*\n", re.M)
    shows_output = page == "README.md" or page.startswith("docs/guide/")
    found = blocks(page)
    for (language, code), (next_language, text) in pairwise([*found, ("", "")]):
        if language == "sh":
            code = left_out.sub("", code).replace("cargo run --release --", "aitken")
        if language in CODE_LANGUAGES and code.strip():
            yield language, code, text if shows_output and next_language == "text" else ""


def run_shell(code, folder, environment):
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", code],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    return done.returncode, done.stdout


def run_as_main(script, log, environment):
    """Makes this process behave as `python SCRIPT > LOG 2>&1` in the script's folder."""
    with log.open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    os.environ.update(environment)
    os.chdir(script.parent)
    sys.path.insert(0, str(script.parent))
    runpy.run_path(str(script), run_name="__main__")


def run_python(code, folder, environment):
    """Forks each block from a server that has the slow imports, which take longer than a block."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pytest", "pandas", "sklearn.model_selection"])
    script, log = folder / "block.py", folder / "block.log"
    script.write_text(code, encoding="utf-8")
    process = context.Process(target=run_as_main, args=(script, log, environment))
    process.start()
    process.join()
    return process.exitcode, log.read_text(encoding="utf-8")


@pytest.fixture
def run(binary, tmp_path):
    """Runs a block in a folder that has `examples`, and returns its output and its messages."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    folders = [str(binary.parent), str(Path(sys.executable).parent), os.environ["PATH"]]
    environment = {**os.environ, "PATH": os.pathsep.join(folders)}

    def run(language, code):
        runner = run_shell if language == "sh" else run_python
        status, output = runner(code, tmp_path, environment)
        assert status == 0, f"{code}\n{output}"
        return output

    return run


def split_results(line):
    """A line with its times and results masked, and those results."""
    # The number of weights is a result too, since it depends on the course of training.
    result = re.compile(r"\d+\.\d+|[\d,]+(?= weights)")
    line = re.sub(r"\b[\d.]+ s\b", "TIME", line)
    numbers = [float(number.replace(",", "")) for number in result.findall(line)]
    return result.sub("#", line).split(), numbers


def assert_prints(output, shown):
    """Words and counts of the data must be equal, and results close. Times are ignored."""
    printed = [split_results(line) for line in output.splitlines()]
    for line in shown.splitlines():
        if line == "…":
            continue
        words, numbers = split_results(line)
        # Another CPU rounds differently, so the tolerances cover the spread over seeds. A
        # percentage may be off by two of the 90 test pictures.
        tolerance = {"abs": 2.5} if "%" in line else {"rel": 0.15, "abs": 0.05}
        assert (words, pytest.approx(numbers, **tolerance)) in printed, f"{line}\n{output}"


RUN_HERE = [page for page in PAGES if page not in TESTED_ELSEWHERE]


def test_no_block_is_skipped_for_an_unknown_language():
    known = CODE_LANGUAGES | DATA_LANGUAGES
    found = [(page, language) for page in RUN_HERE for language, _ in blocks(page)]
    assert [(page, language) for page, language in found if language not in known] == []


@pytest.mark.parametrize("page", [page for page in RUN_HERE if any(examples(page))])
def test_the_examples_run_and_print_what_is_shown(run, page):
    for language, code, shown in examples(page):
        assert_prints(run(language, code), shown)


def prose(page):
    return FENCED_BLOCK.sub("", read(page))


def anchors(page):
    """The anchors that GitHub gives to a page's headings. A repeated one gets a number."""
    seen = Counter()
    for heading in re.findall(r"^#+ +(.*)", prose(page), re.M):
        without_links = re.sub(r"\]\(.*?\)", "", heading)
        anchor = re.sub(r"[^\w\- ]", "", without_links.lower()).replace(" ", "-")
        yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
        seen[anchor] += 1


def resolves(path, anchor):
    return path.exists() and (not anchor or anchor in anchors(path))


def test_every_relative_link_resolves():
    broken = []
    for page in [*PAGES, "CHANGELOG.md"]:
        without_code = re.sub(r"`[^`\n]*`", "", prose(page))
        for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", without_code):
            name, _, anchor = link.partition("#")
            if not resolves((ROOT / page).parent / name if name else ROOT / page, anchor):
                broken.append(f"{page}: {link}")
    assert not broken, "\n".join(broken)


def test_every_page_that_the_source_names_exists():
    folders = ["benchmarks", "crates", "examples", "fuzz/src", "python", "scripts", "tests"]
    # Scripts have no suffix.
    suffixes = {"", ".c", ".h", ".html", ".js", ".mjs", ".py", ".pyi", ".rs", ".toml", ".ts"}
    generated = {"work", "target", "node_modules", "__pycache__"}
    broken = []
    for folder in folders:
        for parent, children, files in os.walk(ROOT / folder):
            children[:] = set(children) - generated
            for path in [Path(parent, name) for name in files if Path(name).suffix in suffixes]:
                text = path.read_text(encoding="utf-8", errors="replace")
                for page, anchor in re.findall(r"\b(docs/[\w/-]+\.md)(?:#([\w-]+))?", text):
                    if not resolves(ROOT / page, anchor):
                        broken.append(f"{path.relative_to(ROOT)}: {page} {anchor}")
    assert not broken, "\n".join(broken)


def test_the_manual_is_short():
    assert sum(len(read(page).split()) for page in PAGES) <= MOST_WORDS
