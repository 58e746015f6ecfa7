"""Generated streams: one whose vocabulary never stops growing, and one whose truth changes."""

from collections.abc import Iterator

import numpy as np

from benchmarks.synthetic import Array

BLOCK_ROWS = 100_000
FEATURES = 20


def new_features(rows: int, classes: int = 2) -> Iterator[bytes]:
    """LIBSVM lines with three of 900 lasting features, and two that no other line has.

    The label follows the first feature in nine lines of ten.
    """
    random = np.random.default_rng(0)
    line = np.frombuffer(b"0 100:1 400:1 700:1 10000000000:1 20000000000:1\n", np.uint8)
    block = np.tile(line, (BLOCK_ROWS, 1))

    def put(end: int, numbers: Array, digits: int) -> None:
        for place in range(digits):
            block[:, end - 1 - place] = numbers // 10**place % 10 + ord("0")

    lasting = random.integers(300, size=(3, BLOCK_ROWS)) + [[100], [400], [700]]
    noise = random.integers(classes, size=BLOCK_ROWS) * (random.random(BLOCK_ROWS) < 0.2)
    put(1, (lasting[0] + noise) % classes, 1)
    for end, numbers in zip([5, 11, 17], lasting, strict=True):
        put(end, numbers, 3)
    for end in [31, 45]:
        put(end, np.arange(BLOCK_ROWS), 5)
    for number in range(rows // BLOCK_ROWS):
        block[:, 21:26] = block[:, 35:40] = np.frombuffer(b"%05d" % number, np.uint8)
        yield block.tobytes()


def gaussian(truth: Array, rows: int, random: np.random.Generator) -> tuple[Array, Array]:
    """Rows and labels, of which 3% are flipped. `truth` may have a row for each."""
    x = random.standard_normal((rows, FEATURES), np.float32)
    return x, (((x * truth).sum(axis=1) > 0) ^ (random.random(rows) < 0.03)).astype(np.int8)
