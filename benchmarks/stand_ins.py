"""The stand-ins for the paper's FD and OCR sets, which are not available, as files.

OCR has MNIST's digits at random places in a frame of 34 × 34 bytes, 0 to 4 against 5 to 9. Its test
rows are made from MNIST's test images. FD has 900 columns of a Gaussian AR(1) series with ρ 0.9,
each times a scale that is log-uniform from 0.01 to 100. The true weights are normal over those
scales, and 3% of the labels are flipped. At the paper's size it takes 9.8 GB.
"""

import json
from pathlib import Path

import numpy as np

from benchmarks import synthetic
from benchmarks.command import Aitken
from benchmarks.corpora import MNIST
from benchmarks.linear_peers import LiblinearProblem
from benchmarks.synthetic import Array

# LIBLINEAR holds 16 bytes for each value, which for all of FD would be 39 GB.
FD_PEER_ROWS = 500_000
TEST_ROWS = 100_000


class StandIn:
    """Training and test arrays, each with its labels."""

    def __init__(
        self,
        aitken: Aitken,
        name: str,
        rows: int,
        blocks: list[synthetic.Blocks],
        units: Array,
        peer_rows: int,
    ) -> None:
        """LIBLINEAR gets the first `peer_rows` rows, divided by the columns' `units`."""
        self.aitken, self.units, self.peer_rows = aitken, units, peer_rows
        self.generated = synthetic.Timed(blocks[0])
        self.train = synthetic.write_arrays(aitken.work / f"{name}.npy", rows, self.generated)
        self.test = synthetic.write_arrays(aitken.work / f"{name}-test.npy", TEST_ROWS, blocks[1])
        self.x, self.y = np.load(self.train[0], mmap_mode="r"), np.load(self.train[1])

    def first(self, rows: int) -> tuple[Path, Path]:
        blocks = iter([(self.x[:rows], self.y[:rows])])
        return synthetic.write_arrays(self.aitken.work / "first.npy", rows, blocks)

    def first_step(self, *flags: object) -> float:
        """The power of ten with the least progressive loss on a sample."""
        x, y = self.first(20_000)
        command = ["train", "linear", x, "--labels", y, "-o", self.aitken.model, "--json", "-q"]

        def loss(eta0: float) -> float:
            summary = json.loads(self.aitken.run(*command, *flags, "--eta0", eta0))
            return float(summary["progressive_loss"])

        return min((10.0**-power for power in range(1, 10)), key=loss)

    def liblinear_problem(self) -> LiblinearProblem:
        rows, (x, y) = self.peer_rows, map(np.load, self.test)
        starts = range(0, rows, 10_000)
        blocks = (self.x[start : min(start + 10_000, rows)] / self.units for start in starts)
        return LiblinearProblem(blocks, self.y[:rows], (x / self.units, y))


def fd(aitken: Aitken, rows: int = synthetic.FD_ROWS) -> StandIn:
    scales = synthetic.fd_truth()[0]
    blocks = [synthetic.fd_blocks(rows, 1), synthetic.fd_blocks(TEST_ROWS, 2)]
    return StandIn(aitken, "fd", rows, blocks, scales, min(rows, FD_PEER_ROWS))


def ocr(aitken: Aitken, data: Path, rows: int = synthetic.OCR_ROWS) -> StandIn:
    images, digits, test_images, test_digits = (synthetic.read_idx(data / f) for f in MNIST)
    blocks = [
        synthetic.ocr_blocks(images, digits, rows, 1),
        synthetic.ocr_blocks(test_images, test_digits, TEST_ROWS, 2),
    ]
    return StandIn(aitken, "ocr", rows, blocks, np.array(255, np.float32), rows)
