"""Accuracy on MNIST, with one seed. The means of five are left to the benchmarks.

The limits for the defaults lie about three standard deviations above the mean of eight seeds.
"""

import pytest

from benchmarks.cnn import PAPER, Mnist, error


@pytest.fixture
def mnist(aitken, tasks):
    return Mnist(aitken, tasks.data)


def test_one_pass_with_the_defaults(mnist):
    summary = mnist.train()
    assert (summary["examples"], summary["passes"]) == (60_000, 1)
    assert error(summary) <= 0.66
    assert summary["test"]["log_loss"] < 0.021


@pytest.mark.parametrize("name", ["SGD", "PSA, layer trick"])
def test_the_paper_is_reproduced(mnist, name):
    flags, published = PAPER[name]
    summary = mnist.train("--preset", "paper", *flags.split())
    assert summary["weights"] == 134_066
    assert error(summary) <= published + 0.5
