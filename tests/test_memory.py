"""`--max-memory`, measured from outside."""

import re
import subprocess

import numpy as np
import pytest

from benchmarks import streams


@pytest.mark.parametrize("flags", ["--shuffle auto", "--shuffle off --checkpoint-every 500000"])
@pytest.mark.parametrize("classes", [2, 5])
def test_the_bound_holds_on_ever_new_features(aitken, flags, classes):
    data = aitken.work / "data"
    with data.open("wb") as file:
        file.writelines(streams.new_features(1_200_000, classes))
    bound = ["--max-memory", "64MB", "--quiet", *flags.split()]
    assert (
        aitken.cost("train", "linear", data, "-o", aitken.model, *bound, repeats=1).megabytes < 64
    )


@pytest.mark.parametrize(("bound", "flags"), [(24, []), (28, ["--nonlinear"])])
def test_a_small_bound_holds_on_a_table(aitken, bound, flags):
    data, rng = aitken.work / "data", np.random.default_rng(0)
    rows = zip(*rng.random((2, 200_000)), rng.integers(100_000, size=200_000), strict=True)
    data.write_text("".join(f"{a:.4f},{b:.4f},u{user},{a * b > 0.25}\n" for a, b, user in rows))
    train = ["train", "linear", data, "-o", aitken.model, "--quiet", "--max-memory", f"{bound}M"]
    assert aitken.cost(*train, *flags, repeats=1).megabytes < bound * 2**20 / 1e6


def test_chunking_in_a_quarter_of_its_memory_loses_little(aitken, tasks):
    task = tasks.chunking()
    quarter = aitken.training_cost(task, repeats=1).megabytes / 4
    bound = ["--max-memory", f"{quarter:.1f}MB"]
    assert aitken.training_cost(task, *bound, repeats=1).megabytes < quarter
    assert aitken.f1(task, *bound) > aitken.f1(task) - 0.4


def test_a_very_wide_table_is_refused_with_a_bound_that_then_holds(aitken, binary):
    data, values = aitken.work / "data", np.random.default_rng(0).random((40, 20_000))
    np.savetxt(data, np.c_[values, np.arange(40) % 2], fmt="%.3f", delimiter=",")
    train = ["train", "linear", data, "-o", aitken.model, "--quiet", "--max-memory"]
    refused = subprocess.run([binary, *train, "32M"], capture_output=True, text=True)
    size = re.search(r"give (\d+)M or more", refused.stderr)
    assert refused.returncode == 2 and size
    assert aitken.cost(*train, f"{size[1]}M", repeats=1).megabytes < int(size[1]) * 2**20 / 1e6
