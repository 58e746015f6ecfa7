"""Accuracy on the public corpora. Speed and memory are left to the benchmarks."""

from statistics import mean

import pytest

from benchmarks.scoring import biocreative_f1, calibration_error, resumed_f1

SEEDS = range(3)


@pytest.mark.parametrize(
    ("name", "least"), [("base_np", 93.8), ("chunking", 93.5), ("nlpba", 70.3)]
)
def test_one_pass_with_the_defaults(aitken, tasks, name, least):
    task = getattr(tasks, name)()
    assert mean(aitken.f1(task, "--seed", seed) for seed in SEEDS) >= least


def test_biocreative_with_alternatives(aitken, tasks):
    task = tasks.biocreative()
    aitken.train(task)
    assert biocreative_f1(aitken, task, tasks.data) >= 84.0


@pytest.mark.parametrize(
    ("name", "weights", "psa", "sgd"),
    [("base_np", 1_015_662, 93.15, 92.42), ("chunking", 7_448_606, 93.0, 92.26)],
)
def test_the_paper_is_reproduced(aitken, tasks, name, weights, psa, sgd):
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
    assert calibration_error(aitken, task) < 0.015
    assert aitken.model.stat().st_size < 7e6
