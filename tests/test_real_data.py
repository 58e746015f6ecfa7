"""Accuracy on the public corpora. Speed and memory are left to the benchmarks.

Each limit lies about three standard deviations from the mean score over eight or nine seeds. For a
mean of three seeds, the deviation is that of such means. The margin is needed because another CPU
rounds differently, which can act like another seed.
"""

from statistics import mean

import pytest

from benchmarks.scoring import biocreative_f1, calibration_error, resumed_f1

SEEDS = range(3)


@pytest.mark.parametrize(
    ("name", "least"),
    [("base_np", 93.87), ("chunking", 93.53), ("nlpba", 72.05), ("spanish", 78.8)],
)
def test_one_pass_with_the_defaults(aitken, tasks, name, least):
    task = getattr(tasks, name)()
    assert mean(aitken.f1(task, "--seed", seed) for seed in SEEDS) >= least


def test_biocreative_with_alternatives(aitken, tasks):
    task = tasks.biocreative()

    def f1(seed):
        aitken.train(task, "--seed", seed)
        return biocreative_f1(aitken, task, tasks.data)

    assert mean(map(f1, SEEDS)) >= 85.7


@pytest.mark.parametrize(
    ("name", "weights", "psa", "sgd"),
    [("base_np", 1_015_662, 93.45, 92.42), ("chunking", 7_448_606, 93.0, 92.26)],
)
def test_the_paper_is_reproduced(aitken, tasks, name, weights, psa, sgd):
    """The preset ignores the seed, so PSA's floor is 0.1 under its F1. `sgd` is the paper's F1."""
    task = getattr(tasks, name)()
    summary = aitken.train(task, "--preset", "paper")
    assert summary["weights"] == weights
    assert 100 * summary["test"]["f1"] >= psa
    assert aitken.f1(task, "--preset", "paper", "--optimizer", "sgd") == pytest.approx(sgd, abs=0.3)


def test_resuming_costs_little(aitken, tasks):
    task = tasks.chunking()
    whole = mean(aitken.f1(task, "--seed", seed) for seed in SEEDS)
    resumed = mean(resumed_f1(aitken, task, "--seed", seed) for seed in SEEDS)
    assert resumed == pytest.approx(whole, abs=0.2)


def test_marginals_are_calibrated_and_the_model_is_small(aitken, tasks):
    task = tasks.chunking()
    aitken.train(task)
    assert calibration_error(aitken, task) < 0.009
    assert aitken.model.stat().st_size < 5.5e6
