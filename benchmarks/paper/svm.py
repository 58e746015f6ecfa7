"""The paper's SVM table, on the stand-ins for its two data sets."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from benchmarks import plots, stand_ins
from benchmarks.command import Aitken, Table
from benchmarks.linear_peers import LiblinearProblem
from benchmarks.paper import runs
from benchmarks.paper.journal import Journal, Result, Scores, scores
from benchmarks.paper.page import claim, section
from benchmarks.stand_ins import StandIn

# With this tolerance its default solver, which is dual coordinate descent, stops after one pass.
LIBLINEAR = {"LIBLINEAR, converged": "-s 2", "LIBLINEAR (1)": "-s 1 -e 1e30"}
PUBLISHED = {
    "LIBLINEAR, converged": {"FD": "96.74 (4,648)", "OCR": "76.06 (4,454)"},
    "LIBLINEAR (1)": {"FD": "91.43 (291)", "OCR": "74.33 (398)"},
    "SvmSgd (20)": {"FD": "93.78 (1,136)"},
    "SvmSgd (10)": {"FD": "93.77 (568)", "OCR": "73.71 (473)"},
    "SvmSgd (1)": {"FD": "93.60 (56.8)", "OCR": "73.76 (47.0)"},
    "PSA (1)": {"FD": "95.10 (30.7)", "OCR": "75.68 (25.3)"},
}


class Experiment:
    """The runs on one stand-in. Its files are made only if a run is missing."""

    def __init__(self, journal: Journal, name: str, make: Callable[[], StandIn], *flags: object):
        self.journal, self.name, self.make = journal, name, make
        self.flags = ["--preset", "paper", *flags]

    @cached_property
    def stand_in(self) -> StandIn:
        return self.make()

    @cached_property
    def problem(self) -> LiblinearProblem:
        return self.stand_in.liblinear_problem()

    def liblinear(self, name: str) -> Result:
        def measure(_: Aitken) -> Result:
            seconds, right, passes = self.problem.solve(LIBLINEAR[name])
            if name.endswith("(1)") and passes != 1:
                raise RuntimeError(f"LIBLINEAR made {passes} passes, not one")
            return {"score": right, "seconds": seconds, "seen": passes * self.stand_in.peer_rows}

        return self.journal.run(f"{self.name} {name}", measure)

    def train(self, aitken: Aitken, optimizer: str, rows: int | None, *more: object) -> Result:
        flags, stand_in = [*self.flags, "--optimizer", optimizer], self.stand_in
        train = stand_in.first(rows) if rows else stand_in.train
        return runs.arrays(aitken, "linear", train, stand_in.test, *flags, *more)

    def first_step(self, optimizer: str) -> float:
        def choose(_: Aitken) -> Result:
            return {"eta0": self.stand_in.first_step(*self.flags, "--optimizer", optimizer)}

        return self.journal.run(f"{self.name} {optimizer} first step", choose)["eta0"]

    def timed(self, optimizer: str, passes: int = 1, rows: int | None = None) -> Result:
        flags = ["--eta0", self.first_step(optimizer), "--passes", passes, "--threads", 1]
        name = f"{self.name} {optimizer}, {passes} passes of {rows or 'all'} rows"
        return self.journal.run(name, lambda aitken: self.train(aitken, optimizer, rows, *flags))

    def default(self) -> Result:
        def one(aitken: Aitken) -> Result:
            files = self.stand_in.train, self.stand_in.test
            return runs.arrays(aitken, "linear", *files, "--threads", 1, "--optimizer", "psa")

        return self.journal.run(f"{self.name} default", one)

    def shuffled(self, optimizer: str) -> Scores:
        flags = [
            "--eta0",
            self.first_step(optimizer),
            "--shuffle",
            "auto",
            "--threads",
            1,
            "--seed",
        ]
        return scores(
            self.journal.over_seeds(
                f"{self.name} {optimizer}",
                lambda aitken, seed: self.train(aitken, optimizer, None, *flags, seed),
            )
        )


def measure(runs: Experiment) -> tuple[dict[str, Result], dict[str, Scores], plots.Curves]:
    ours = {f"SvmSgd ({passes})": runs.timed("sgd", passes) for passes in [20, 10, 1]}
    ours["PSA (1)"] = runs.timed("psa")
    spreads = {"SvmSgd (1)": runs.shuffled("sgd"), "PSA (1)": runs.shuffled("psa")}
    sizes = [20_000, 100_000, stand_ins.FD_PEER_ROWS, None]
    curves = {
        "SvmSgd": [runs.timed("sgd", 1, rows) for rows in sizes],
        "PSA": [runs.timed("psa", 1, rows) for rows in sizes],
    }
    curves["SvmSgd"] += [ours["SvmSgd (10)"], ours["SvmSgd (20)"]]
    ours["Our PSA (1)"] = runs.default()
    peer = {name: runs.liblinear(name) for name in LIBLINEAR}
    return {**peer, **ours}, spreads, {**curves, "LIBLINEAR": list(peer.values())[::-1]}


@section
def svm(journal: Journal, data: Path) -> Table:
    aitken = journal.aitken
    fd = ["--period", 1250, "--scaling", "on"]
    found = {
        "FD": measure(Experiment(journal, "FD", lambda: stand_ins.fd(aitken), *fd)),
        "OCR": measure(
            Experiment(journal, "OCR", lambda: stand_ins.ocr(aitken, data), "--period", 500)
        ),
    }
    yield ["Set", "Method", "Paper: accuracy (s)", "Accuracy", "Seconds", "Accuracy, 3 shuffles"]
    for name, (ours, spreads, _) in found.items():
        for method, run in ours.items():
            figures = [f"{run['score']:.2f}", f"{run['seconds']:.3g}", str(spreads.get(method, ""))]
            yield [name, method, PUBLISHED.get(method, {}).get(name, ""), *figures]
    with plots.figure("svm", 2, 2) as panels:
        for row, (name, (*_, curves)) in zip(panels, found.items(), strict=True):
            plots.draw_curves(row, curves, f"{name} stand-in, accuracy", "rows")

    def cases(holds: Callable[[dict[str, Result], dict[str, Scores]], bool]) -> dict[str, bool]:
        return {name: holds(ours, spreads) for name, (ours, spreads, _) in found.items()}

    def gap(ours: dict[str, Result], rival: str, key: str = "score") -> float:
        return ours["PSA (1)"][key] - ours[rival][key]

    yield []
    yield ["Claim", "Result"]
    ahead = cases(lambda _, spreads: spreads["PSA (1)"].lead(spreads["SvmSgd (1)"]) > 0)
    yield claim("In one pass, PSA beats SvmSgd", ahead)
    yield claim("It beats 10 passes of SvmSgd", cases(lambda r, _: gap(r, "SvmSgd (10)") > 0))
    yield claim("It beats one pass of LIBLINEAR", cases(lambda r, _: gap(r, "LIBLINEAR (1)") > 0))
    near = cases(lambda ours, _: gap(ours, "LIBLINEAR, converged") > -2)
    yield claim("It comes within 2 points of converged LIBLINEAR", near)
    faster = cases(lambda ours, _: gap(ours, "SvmSgd (1)", "seconds") < 0)
    yield claim("Its pass is faster than SvmSgd's", faster)
