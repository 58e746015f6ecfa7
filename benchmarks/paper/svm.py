"""The paper's SVM table, on the stand-ins for its two data sets."""

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

from benchmarks import stand_ins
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
    "SvmSgd (10)": {"FD": "93.77 (568)", "OCR": "73.71 (473)"},
    "SvmSgd (1)": {"FD": "93.60 (56.8)", "OCR": "73.76 (47.0)"},
    "PSA (1)": {"FD": "95.10 (30.7)", "OCR": "75.68 (25.3)"},
}

# The stand-ins have about a fifth of the paper's rows, so that LIBLINEAR can hold them all. The
# periods are a fifth of the paper's too, so a pass has about as many of them.
FD_ROWS, FD_PERIOD = 500_000, 250
OCR_ROWS, OCR_PERIOD = 350_000, 100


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

    def train(self, aitken: Aitken, optimizer: str, *more: object) -> Result:
        flags, stand_in = [*self.flags, "--optimizer", optimizer], self.stand_in
        return runs.arrays(aitken, "linear", stand_in.train, stand_in.test, *flags, *more)

    def first_step(self, optimizer: str) -> float:
        def choose(_: Aitken) -> Result:
            return {"eta0": self.stand_in.first_step(*self.flags, "--optimizer", optimizer)}

        return self.journal.run(f"{self.name} {optimizer} first step", choose)["eta0"]

    def timed(self, optimizer: str, passes: int = 1) -> Result:
        flags = ["--eta0", self.first_step(optimizer), "--passes", passes, "--threads", 1]
        name = f"{self.name} {optimizer}, {passes} passes"
        return self.journal.run(name, lambda aitken: self.train(aitken, optimizer, *flags))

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
                lambda aitken, seed: self.train(aitken, optimizer, *flags, seed),
            )
        )


def measure(own: Experiment) -> tuple[dict[str, Result], dict[str, Scores]]:
    ours = {f"SvmSgd ({passes})": own.timed("sgd", passes) for passes in [10, 1]}
    ours["PSA (1)"] = own.timed("psa")
    spreads = {"SvmSgd (1)": own.shuffled("sgd"), "PSA (1)": own.shuffled("psa")}
    return {**{name: own.liblinear(name) for name in LIBLINEAR}, **ours}, spreads


@section
def svm(journal: Journal, data: Path) -> Table:
    """SvmSgd and PSA have the hinge loss with λ = 10⁻⁵, and on FD `--scaling on`.

    Each gets the first step that does best on 20,000 rows, and that search is not timed. LIBLINEAR
    has C = 1 and `-B 1`. It gets pixels divided by 255, and FD's columns divided by their true
    scales. "Beats SvmSgd" is judged on three shuffles.
    """
    aitken = journal.aitken
    fd = partial(stand_ins.fd, aitken, FD_ROWS)
    ocr = partial(stand_ins.ocr, aitken, data, OCR_ROWS)
    found = {
        "FD": measure(Experiment(journal, "FD", fd, "--period", FD_PERIOD, "--scaling", "on")),
        "OCR": measure(Experiment(journal, "OCR", ocr, "--period", OCR_PERIOD)),
    }
    yield ["Accuracy (seconds)", "FD stand-in", "In the paper", "OCR stand-in", "In the paper"]
    for method, published in PUBLISHED.items():
        pairs = ([runs.cell(ours[method]), published[name]] for name, (ours, _) in found.items())
        yield [method, *(cell for pair in pairs for cell in pair)]

    def cases(holds: Callable[[dict[str, Result], dict[str, Scores]], bool]) -> dict[str, bool]:
        return {name: holds(ours, spreads) for name, (ours, spreads) in found.items()}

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
