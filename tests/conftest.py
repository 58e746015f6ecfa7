"""Tests of the Python package, and of the command against peers and on real data.

All other tests are in Rust.
"""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from benchmarks.command import ROOT, TARGET, Aitken
from benchmarks.corpora import Tasks


def pytest_sessionstart(session):
    # A shell starts background jobs with SIGINT ignored, and the tests of Ctrl-C need it.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # With pytest-xdist, the first process builds the package before it starts the workers.
    if not hasattr(session.config, "workerinput"):
        subprocess.run([ROOT / "scripts" / "develop"], check=True)


@pytest.fixture(scope="session")
def binary():
    return TARGET / "debug" / "aitken"


@pytest.fixture
def aitken(binary, tmp_path):
    return Aitken(binary, tmp_path)


@pytest.fixture
def tasks(tmp_path):
    data = Path(os.environ.get("AITKEN_DATA", ROOT.parent / "shared" / "data"))
    if not data.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("no real data: set AITKEN_DATA to the folder that benchmarks/sources.py describes")
    return Tasks(data, tmp_path)
