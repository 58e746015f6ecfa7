"""What Aitken's ratio recovers where the Hessian is known.

SGD with one fixed step runs for a period of 2b steps on ½ θᵀHθ. Each weight's ratio γ then
estimates a curvature, (1 − γ^(1/b)) / η, which PSA takes for that weight's own.
"""

from pathlib import Path

import numpy as np

from benchmarks import plots
from benchmarks.command import Table
from benchmarks.paper.journal import Journal
from benchmarks.paper.page import claim, section
from benchmarks.synthetic import Array

SIZE, TRIALS, STEP = 50, 200, 0.1
PERIODS = [1, 3, 10, 30, 100]

# The deviation of the noise in each gradient, and of the weights at the start. A weight that has
# settled starts where the noise keeps it.
CASES = {"no noise": (0.0, 1.0), "noise": (0.1, 1.0), "noise, settled": (0.1, 0.0)}


def estimates(hessian: Array, half: int, noise: float, start: float, seed: int = 0) -> Array:
    """A curvature for each trial and weight; NaN where γ is outside (0, 1) and gives none."""
    random = np.random.default_rng(seed)

    def run(weights: Array, steps: int) -> Array:
        for _ in range(steps):
            gradient = weights @ hessian + noise * random.standard_normal(weights.shape)
            weights = weights - STEP * gradient
        return weights

    first = run(start * random.standard_normal((TRIALS, len(hessian))), 0 if start else 3000)
    middle = run(first, half)
    ratio = (run(middle, half) - middle) / (middle - first)
    root = np.where((ratio > 0) & (ratio < 1), ratio, np.nan) ** (1 / half)
    return np.asarray((1 - root) / STEP)


def recovered(hessian: Array, half: int, noise: float, start: float) -> float:
    """The percentage of estimates that lie within a factor of two of the Hessian's diagonal."""
    ratios = estimates(hessian, half, noise, start) / np.diag(hessian)
    return 100 * float(np.mean((ratios > 0.5) & (ratios < 2)))


@section
def quadratic(journal: Journal, _: Path) -> Table:
    values = np.geomspace(0.01, 1, SIZE)
    turn = np.linalg.qr(np.random.default_rng(0).standard_normal((SIZE, SIZE)))[0]
    hessians = {"Diagonal": np.diag(values), "Rotated": (turn * values) @ turn.T}
    shares = {
        (shape, name): [recovered(hessian, half, *case) for half in PERIODS]
        for shape, hessian in hessians.items()
        for name, case in CASES.items()
    }
    yield ["Estimates within a factor of 2, at the best b", *CASES]
    for shape in hessians:
        yield [f"{shape} Hessian", *(f"{max(shares[shape, name]):.0f}%" for name in CASES)]
    with plots.figure(journal.aitken.work, "quadratic", 2, len(CASES)) as panels:
        for row, (shape, hessian) in zip(panels, hessians.items(), strict=True):
            for panel, (name, case) in zip(row, CASES.items(), strict=True):
                panel.plot(values, "k-", linewidth=1, label="eigenvalues")
                for half in PERIODS[::2]:
                    medians = np.nanmedian(estimates(hessian, half, *case), axis=0)
                    ranked = medians if shape == "Diagonal" else np.sort(medians)
                    panel.plot(ranked, label=f"median estimate, b = {half}")
                panel.set(yscale="log", ylim=(0.005, 20), title=f"{shape}, {name}", xlabel="rank")

    yield []
    yield ["Claim", "Result"]
    for text, key in [
        ("With a diagonal Hessian and no noise, γ gives the eigenvalues", ("Diagonal", "no noise")),
        ("It gives most of them with noise", ("Diagonal", "noise")),
        ("It gives most of them with correlated features", ("Rotated", "no noise")),
    ]:
        yield claim(text, {"all": max(shares[key]) > 50})
