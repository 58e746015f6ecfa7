"""Excess loss on a logistic problem whose truth is known.

Each seed draws its own covariance, with eigenvalues from 0.01 to 1 along random axes, and its own
weights, whose scores have a deviation of 2.
"""

import json
from collections.abc import Callable
from pathlib import Path
from statistics import mean

import numpy as np
from scipy.special import expit

from benchmarks import plots, synthetic
from benchmarks.command import Aitken, Table
from benchmarks.paper.journal import Journal, Result
from benchmarks.paper.page import claim, section
from benchmarks.synthetic import Array

FEATURES, SIZES, SEEDS = 50, [1000, 10_000, 100_000, 1_000_000], range(10)
OPTIMUM = "Batch optimum"
METHODS = {
    "`sgd`": "--loss logistic --optimizer sgd",
    "`adagrad`": "--loss logistic --optimizer adagrad",
    "`psa`": "--loss logistic --optimizer psa",
    "`psa`, γ replaced by its mean": "--loss logistic --gamma mean",
    "`psa` as published": "--loss logistic --preset paper --period 500 --lambda 0",
    "`2sgd`": "--loss logistic --optimizer 2sgd",
    "The default, `newton`": "",
}


class Problem:
    def __init__(self, seed: int, rows: int) -> None:
        random = np.random.default_rng(seed)
        turn = np.linalg.qr(random.standard_normal((FEATURES, FEATURES)))[0]
        self.root = (turn * np.sqrt(np.geomspace(1, 0.01, FEATURES))).T
        weights = random.standard_normal(FEATURES)
        self.truth = 2 * weights / np.linalg.norm(self.root @ weights)
        self.x = random.standard_normal((rows, FEATURES), np.float32) @ self.root.astype(np.float32)
        self.y = (random.random(rows) < expit(self.x @ self.truth)).astype(np.int8)

    def excess(self, weights: Array) -> float:
        """The expected log loss over the truth's, by quadrature. The intercept comes last."""
        nodes, masses = np.polynomial.hermite_e.hermegauss(60)
        true, own = self.root @ self.truth, self.root @ weights[:-1]
        along = own @ true / np.linalg.norm(true)
        across = np.sqrt(max(own @ own - along**2, 0))
        best = np.linalg.norm(true) * nodes[:, None]
        score = along * nodes[:, None] + across * nodes + weights[-1]
        gaps = np.logaddexp(0, score) - np.logaddexp(0, best) - expit(best) * (score - best)
        return float(masses @ gaps @ masses / masses.sum() ** 2)

    def optimum(self, rows: int) -> Array:
        """The weights of least loss on the first rows, by Newton's method."""
        x = np.column_stack([self.x[:rows], np.ones(rows, np.float32)])
        weights = np.append(self.truth, 0)
        for _ in range(50):
            chances = expit(x @ weights.astype(np.float32))
            bent = x * np.sqrt(chances * (1 - chances))[:, None]
            step = np.linalg.solve(bent.T @ bent, (chances - self.y[:rows]) @ x)
            weights -= step
            if np.abs(step).max() < 1e-4:
                return weights
        raise RuntimeError("Newton's method did not converge")

    def learner(self, aitken: Aitken, rows: int) -> Callable[[str], Array]:
        """What trains on the first rows, and reads the weights off the model's probabilities."""
        blocks = iter([(self.x[:rows], self.y[:rows])])
        x, y = synthetic.write_arrays(aitken.work / "rows.npy", rows, blocks)
        np.save(axes := aitken.work / "axes.npy", np.eye(FEATURES + 1, FEATURES, dtype=np.float32))

        def learn(flags: str) -> Array:
            output = ["-o", aitken.model, "--quiet", "--threads", 1, "--passes", 1]
            aitken.run("train", "linear", x, "--labels", y, *output, *flags.split())
            lines = aitken.run("predict", aitken.model, axes, "--probabilities", "--json")
            answers = [json.loads(line)["probabilities"] for line in lines.splitlines()]
            scores = np.log([answer["1"] / answer["0"] for answer in answers])
            return np.append(scores[:-1] - scores[-1], scores[-1])

        return learn


def measure(aitken: Aitken, seed: int) -> Result:
    problem, found = Problem(seed, SIZES[-1]), {}
    for rows in SIZES:
        learn = problem.learner(aitken, rows)
        weights = {name: learn(flags) for name, flags in METHODS.items()}
        for name, own in {**weights, OPTIMUM: problem.optimum(rows)}.items():
            found[f"{name} {rows}"] = problem.excess(own)
    return found


@section
def logistic(journal: Journal, _: Path) -> Table:
    results = journal.over_seeds("logistic", measure, SEEDS)
    means = {key: mean(result[key] for result in results) for key in results[0]}
    ratios = {
        name: [means[f"{name} {rows}"] / means[f"{OPTIMUM} {rows}"] for rows in SIZES]
        for name in [*METHODS, OPTIMUM]
    }
    yield ["Excess loss over the optimum's", *(f"{rows:,} rows" for rows in SIZES[1::2])]
    for name in METHODS:
        yield [name, *(f"{ratio:.2f}×" for ratio in ratios[name][1::2])]
    with plots.figure(journal.aitken.work, "logistic", 1, 2) as panels:
        for name, row in ratios.items():
            excess = [means[f"{name} {rows}"] for rows in SIZES]
            for panel, values in zip(panels[0], [excess, row], strict=True):
                panel.plot(SIZES, values, "o-", label=name.replace("`", ""), markersize=3)
        for panel, label in zip(panels[0], ["excess loss", "over the optimum's"], strict=True):
            panel.set(xscale="log", yscale="log", xlabel="examples", ylabel=label)

    yield []
    yield ["Claim", "Result"]
    for text, name in [
        ("One pass of second-order SGD is within 1.5× of the optimum", "`2sgd`"),
        ("So is PSA as published", "`psa` as published"),
    ]:
        yield claim(text, {"all": ratios[name][-1] <= 1.5})
