"""The programs that some tests need. Without one, a test is skipped, or in CI fails."""

import fcntl
import os
import shutil

import pytest


def stop(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def require(*names):
    """The path of the first of these programs that is installed."""
    if lock := os.environ.get("AITKEN_INSTALL_LOCK"):
        # CI installs programs beside the build, and holds this lock meanwhile.
        with open(lock) as installing:
            fcntl.flock(installing, fcntl.LOCK_EX)
    found = next(filter(None, map(shutil.which, names)), None)
    return found or stop(f"{names[0]} is not on the PATH")
