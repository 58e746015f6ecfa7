"""Published PSA in the coordinates that suit Aitken's ratio best, beside a control without it.

The ratio is exact where the Hessian is diagonal. Whitening the inputs makes it so for the squared
loss. For the logistic loss, the eigenvectors of the Hessian at the optimum do, which no user has.

The control replaces each weight's ratio with the mean of all. Each of the two gets the first step
and the period that do best on a few seeds, and is then scored on other seeds.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from subprocess import CalledProcessError

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from benchmarks import synthetic
from benchmarks.command import Aitken, Table
from benchmarks.paper.journal import Journal, Result, Scores
from benchmarks.paper.logistic import Problem
from benchmarks.paper.page import claim, section
from benchmarks.synthetic import Array

METHODS = {"PSA": "--gamma own", "Control": "--gamma mean"}
TUNING_SEEDS, SEEDS = range(100, 103), range(10)

# The first step is given as a multiple of 1 / (mean squared length of a row), and the period as
# the number of periods in the pass. The paper has about a thousand.
GRID = list(itertools.product([0.01, 0.03, 0.1, 0.3, 1, 3], [125, 250, 500, 700, 1000, 2000, 4000]))

# Each table's file, and for a classifier the class that is told from the rest.
TABLES = {
    name: (f"tables/{name}.train.csv.gz", label)
    for name, label in [("diamonds", None), ("sea-ice", None), ("shuttle", "1")]
}

KNOWN_TRUTH_ROWS = 100_000

# The score of a run that has diverged.
DIVERGED = 1e9

# A direction with less than this share of the largest variance is only rounding.
LEAST_VARIANCE = 1e-10


@dataclass
class Task:
    """Rows that end in the constant 1, and the percentage by which weights miss the best."""

    x: Array
    y: Array
    loss: str
    score: Callable[[Array], float]
    optimum: Array

    def hessian(self) -> Array:
        """The Hessian of the mean loss at the optimum."""
        chances = expit(self.x @ self.optimum)
        bends = chances * (1 - chances) if self.loss == "logistic" else np.ones(len(self.x))
        return np.asarray((self.x.T * bends) @ self.x / len(self.x))


def eigenbasis(matrix: Array, power: float) -> Array:
    """The eigenvectors as columns, each multiplied by its eigenvalue to a power."""
    values, vectors = np.linalg.eigh(matrix)
    kept = values > LEAST_VARIANCE * values[-1]
    return np.asarray(vectors[:, kept] * values[kept] ** power)


# Each gives the matrix that the rows are multiplied by.
COORDINATES: dict[str, Callable[[Task], Array]] = {
    "as given": lambda task: np.eye(task.x.shape[1]),
    "whitened": lambda task: eigenbasis(task.x.T @ task.x / len(task.x), -0.5),
    "Hessian's axes": lambda task: eigenbasis(task.hessian(), 0),
    "Hessian's axes, scaled": lambda task: eigenbasis(task.hessian(), -0.5),
}


def known_truth(seed: int) -> Task:
    problem = Problem(seed, KNOWN_TRUTH_ROWS)
    x = np.column_stack([problem.x, np.ones(KNOWN_TRUTH_ROWS)])
    optimum = problem.optimum(KNOWN_TRUTH_ROWS)
    best = problem.excess(optimum)
    return Task(x, problem.y, "logistic", lambda w: 100 * (problem.excess(w) / best - 1), optimum)


def read_table(path: Path) -> tuple[Array, Array]:
    """The columns, with one for each level of a category, and the labels as text."""
    cells = np.loadtxt(path, str, delimiter=",", skiprows=1)
    columns = []
    for column in cells.T[:-1]:
        try:
            columns.append(column.astype(float))
        except ValueError:
            columns.extend(column == level for level in np.unique(column)[1:])
    return np.column_stack(columns), cells[:, -1]


def logistic_optimum(x: Array, y: Array) -> Array:
    """The weights of least logistic loss, with no penalty."""
    model = LogisticRegression(C=np.inf, fit_intercept=False, solver="newton-cholesky", tol=1e-8)
    return np.asarray(model.fit(x, y).coef_[0])


def real_table(path: Path, positive: str | None) -> Callable[[int], Task]:
    """A regression, or else one class against the rest. Each seed gives the rows another order."""
    columns, labels = read_table(path)
    x = np.column_stack([(columns - columns.mean(0)) / columns.std(0), np.ones(len(columns))])
    y = (labels == positive).astype(np.int8) if positive else labels.astype(float)
    y = y if positive else (y - y.mean()) / y.std()
    optimum = logistic_optimum(x, y) if positive else np.linalg.lstsq(x, y, rcond=None)[0]

    def loss(weights: Array) -> float:
        scores = x @ weights
        losses = np.logaddexp(0, scores) - y * scores if positive else (scores - y) ** 2
        return float(np.mean(losses))

    def task(seed: int) -> Task:
        order, least = np.random.default_rng(seed).permutation(len(y)), loss(optimum)
        name = "logistic" if positive else "squared"
        return Task(x[order], y[order], name, lambda w: 100 * (loss(w) / least - 1), optimum)

    return task


def saved_weights(aitken: Aitken) -> Array:
    """The weights of a model with no intercept: a regressor's, or those of the class 1."""
    path = aitken.work / "weights.txt"
    aitken.run("export", aitken.model, "-o", path, "--to", "liblinear", "--quiet")
    header, _, weights = path.read_text().partition("\nw\n")
    values = np.array(weights.split(), float)
    return -values if "label 0 1" in header else values


def scorer(aitken: Aitken, task: Task, coordinates: str) -> Callable[[str, float, int], float]:
    """Gives the function that scores one pass, from a method, a step and a number of periods."""
    basis = COORDINATES[coordinates](task)
    rows = (task.x @ basis).astype(np.float32)
    x, y = synthetic.write_arrays(aitken.work / "rows.npy", len(rows), iter([(rows, task.y)]))
    squared_length = float(np.mean(np.sum(rows**2, axis=1)))

    def score(method: str, step: float, periods: int) -> float:
        flags = (
            f"--preset paper --lambda 0 --intercept off --loss {task.loss} {METHODS[method]} "
            f"--eta0 {step / squared_length} --period {max(1, round(len(rows) / periods / 2))}"
        )
        output = ["-o", aitken.model, "--threads", 1, "--quiet"]
        try:
            aitken.run("train", "linear", x, "--labels", y, *output, *flags.split())
        except CalledProcessError:
            return DIVERGED
        return min(task.score(basis @ saved_weights(aitken)), DIVERGED)

    return score


def compare(
    journal: Journal, name: str, task: Callable[[int], Task], coordinates: str
) -> dict[str, tuple[tuple[float, int], Scores]]:
    """For each method, its best step and number of periods, and its scores with those."""

    def try_all(aitken: Aitken, seed: int) -> Result:
        score = scorer(aitken, task(seed), coordinates)
        return {f"{method} {pair}": score(method, *pair) for method in METHODS for pair in GRID}

    trials = journal.over_seeds(f"{name}, {coordinates}, tuning", try_all, TUNING_SEEDS)
    best = {
        method: min(GRID, key=lambda pair: mean(trial[f"{method} {pair}"] for trial in trials))
        for method in METHODS
    }

    def try_best(aitken: Aitken, seed: int) -> Result:
        score = scorer(aitken, task(seed), coordinates)
        return {method: score(method, *best[method]) for method in METHODS}

    results = journal.over_seeds(f"{name}, {coordinates}", try_best, SEEDS)
    return {method: (best[method], Scores(own[method] for own in results)) for method in METHODS}


@section
def whitened(journal: Journal, data: Path) -> Table:
    tables = {name: real_table(data / file, label) for name, (file, label) in TABLES.items()}
    wins: dict[str, dict[str, bool]] = {coordinates: {} for coordinates in COORDINATES}
    near: dict[str, bool] = {}
    yield ["Problem", "Coordinates", "PSA, %", "Step, periods", "Control, %", "Step, periods"]
    for name, task in {"Known truth": known_truth, **tables}.items():
        # For the squared loss, scaling the Hessian's axes is the same as whitening.
        for coordinates in list(COORDINATES)[: 4 if task(0).loss == "logistic" else 3]:
            found = compare(journal, name, task, coordinates)
            cells = [[str(own), "{:g}, {:,}".format(*pair)] for pair, own in found.values()]
            yield [name, coordinates, *cells[0], *cells[1]]
            # Both methods saw the same rows, so the differences have less noise than the scores.
            gains = Scores(np.subtract(found["Control"][1].values, found["PSA"][1].values))
            wins[coordinates][name] = gains.mean > 2 * gains.deviation / len(SEEDS) ** 0.5
            if name == "Known truth":
                near[coordinates] = found["PSA"][1].mean <= 50

    yield []
    yield ["Claim", "Result"]
    for coordinates, cases in wins.items():
        yield claim(f"PSA beats the control: {coordinates}", cases)
    yield claim(
        "In some coordinates, PSA is within 1.5× of the optimum", {"all": any(near.values())}
    )
