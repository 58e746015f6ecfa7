"""Generated data: sparse rows with Zipf indices, and stand-ins for the paper's two large sets."""

import gzip
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Blocks = Iterator[tuple[Array, Array]]

ZIPF_FEATURES = 1 << 20
FD_ROWS, FD_COLUMNS = 2_734_900, 900
OCR_ROWS, OCR_SIDE = 1_750_000, 34


def _digits(numbers: Array) -> Array:
    """Seven digits for each number, as text."""
    table = np.array([b"%04d" % n for n in range(10_000)]).view(np.uint32)
    return np.column_stack([table[part] for part in divmod(numbers, 10_000)]).view(np.uint8)[:, 1:]


def _text(row_of: Array, indices: Array, values: Array, heads: Array) -> bytes:
    """LIBSVM lines. `values` are in millionths, and a zero byte in `heads` is padding."""
    size = heads.shape[1]
    cells = np.zeros((len(indices), size + 18), np.uint8)
    first = np.flatnonzero(np.diff(row_of, prepend=-1))
    cells[first, :size] = heads
    cells[np.append(first[1:], len(indices)) - 1, -1] = ord("\n")
    pair = cells[:, size:]
    pair[:, [0, 8, 10]] = np.frombuffer(b" :.", np.uint8)
    pair[:, 1:8] = _digits(indices) * (indices[:, None] >= 10 ** np.arange(6, -1, -1))
    pair[:, [9, *range(11, 17)]] = _digits(values)
    return cells[cells > 0].tobytes()


def _zipf_blocks(seed: int, classes: int) -> Iterator[bytes]:
    """Endless blocks of lines, with about 75 real values a row.

    A feature's chance is inverse to its rank, and ranks are scattered over the indices. With two
    classes the label is the sign of a linear score, flipped in 3% of rows. With more there are
    2¹⁶ features, and each class draws a few of its own from an order of its own.
    """
    truth, random, rows = np.random.default_rng(0), np.random.default_rng(seed), 10_000
    features = ZIPF_FEATURES if classes == 2 else 1 << 16
    index_of = truth.permutation(features).astype(np.int32)
    weights = truth.standard_normal(features)
    common = (85 / np.arange(1, 1001) / np.log(features)).clip(max=1)
    centre = weights[index_of[:1000]] @ common / 2
    names = [b"-1", b"1"] if classes == 2 else [b"%d" % (n + 1) for n in range(classes)]
    while True:
        labels = random.integers(classes, size=rows)
        ranks = np.exp(random.random((rows, 85)) * np.log(features)).astype(np.int32) - 1
        if classes > 2:
            ranks[:, :8] = (ranks[:, :8] + 100 * (1 + labels[:, None])) % features
        drawn = np.sort(index_of[ranks], axis=1)
        new = np.diff(drawn, axis=1, prepend=-1) != 0
        row_of, indices = np.nonzero(new)[0], drawn[new]
        values = random.integers(1, 1_000_000, size=len(indices), dtype=np.int32)
        if classes == 2:
            scores = np.bincount(row_of, weights[indices] * values / 1e6) - centre
            labels = ((scores > 0) ^ (random.random(rows) < 0.03)).astype(np.int64)
        heads = np.array(names, "S3")[labels].view(np.uint8).reshape(rows, 3)
        yield _text(row_of, indices + 1, values, heads)


def write_zipf(path: Path, size: int, seed: int, classes: int = 2) -> Path:
    with path.open("wb") as file:
        blocks = _zipf_blocks(seed, classes)
        while file.tell() < size:
            file.write(next(blocks))
    return path


def write_header(file: BinaryIO, dtype: str, shape: tuple[int, ...]) -> None:
    header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)


def fd_truth() -> tuple[Array, Array]:
    """Each column's scale, and the true weights."""
    random = np.random.default_rng(0)
    scales = 10 ** random.uniform(-2, 2, FD_COLUMNS)
    return scales.astype(np.float32), random.standard_normal(FD_COLUMNS) / scales


def fd_blocks(rows: int, seed: int) -> Blocks:
    """Rows and labels of the FD stand-in: scaled AR(1) columns, with 3% of labels flipped."""
    (scales, weights), random = fd_truth(), np.random.default_rng(seed)
    for start in range(0, rows, 2000):
        z = random.standard_normal((FD_COLUMNS, 2000), np.float32)
        z[1:] *= np.float32(np.sqrt(1 - 0.9**2))
        for column in range(1, FD_COLUMNS):
            z[column] += np.float32(0.9) * z[column - 1]
        x = np.multiply(z.T, scales, order="C")
        labels = (x @ weights.astype(np.float32) > 0) ^ (random.random(2000) < 0.03)
        yield x[: rows - start], np.where(labels, 1, -1).astype(np.int8)[: rows - start]


def read_idx(path: Path) -> Array:
    data = gzip.decompress(path.read_bytes())
    shape = np.frombuffer(data, ">u4", data[3], 4)
    return np.frombuffer(data, np.uint8, offset=4 + 4 * data[3]).reshape(shape)


def ocr_blocks(images: Array, digits: Array, rows: int, seed: int) -> Blocks:
    """Rows and labels of the OCR stand-in: digits at random places in a frame, 0-4 against 5-9."""
    random = np.random.default_rng(seed)
    for start in range(0, rows, 10_000):
        count = min(10_000, rows - start)
        chosen, places = random.integers(len(images), size=count), random.integers(49, size=count)
        frames = np.zeros((count, OCR_SIDE, OCR_SIDE), np.uint8)
        for place in range(49):
            (top, left), here = divmod(place, 7), places == place
            frames[here, top : top + 28, left : left + 28] = images[chosen[here]]
        yield frames.reshape(count, -1), np.where(digits[chosen] < 5, 1, -1).astype(np.int8)


def write_arrays(path: Path, rows: int, blocks: Blocks) -> tuple[Path, Path]:
    """Writes the rows as `.npy`, and their labels beside them."""
    labels: list[Array] = []
    with path.open("wb") as file:
        for x, y in blocks:
            if not labels:
                write_header(file, x.dtype.str, (rows, *x.shape[1:]))
            file.write(x.data)
            labels.append(y)
    np.save(path.with_suffix(".labels.npy"), np.concatenate(labels))
    return path, path.with_suffix(".labels.npy")


class Timed(Blocks):
    """Blocks, with the time that it has taken to make them."""

    def __init__(self, blocks: Blocks) -> None:
        self.blocks, self.seconds = blocks, 0.0

    def __next__(self) -> tuple[Array, Array]:
        start = time.perf_counter()
        block = next(self.blocks)
        self.seconds += time.perf_counter() - start
        return block
