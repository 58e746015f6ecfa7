"""Accuracy on real images, with one seed. The means of several are left to the benchmarks.

The limits for the defaults lie about three standard deviations from those means.
"""

import pytest

from benchmarks.cnn import PAPER, digits, error, photographs


@pytest.fixture
def mnist(aitken, tasks):
    return digits(aitken, tasks.data)


def test_one_pass_with_the_defaults(mnist):
    summary = mnist.train()
    assert (summary["examples"], summary["passes"]) == (60_000, 1)
    assert error(summary) <= 0.66
    assert summary["test"]["log_loss"] < 0.021


def test_one_pass_over_photographs_is_accurate_and_calibrated(aitken, tasks):
    images = photographs(aitken, tasks.data)
    summary = images.train()
    assert summary["passes"] == 1 and error(summary) < 25
    assert images.calibration_error() < 0.03


@pytest.mark.parametrize("name", ["SGD", "PSA, layer trick"])
def test_the_paper_is_reproduced(mnist, name):
    flags, published = PAPER[name]
    summary = mnist.train("--preset", "paper", *flags.split())
    assert summary["weights"] == 134_066
    assert error(summary) <= published + 0.5
