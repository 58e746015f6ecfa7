"""Draws synthetic pictures of shapes: `python3 examples/make_shapes.py FOLDER`.

It writes FOLDER/train and FOLDER/test, each with a subfolder of PNG files for each shape. The
place, size, angle and colours of a shape are random. It needs only the standard library.
"""

import argparse
import cmath
import random
import struct
import zlib
from collections.abc import Callable
from pathlib import Path

SIDE = 20
# Whether a point lies in each shape, when the shape's centre is 0 and its radius is about 1.
SHAPES: dict[str, Callable[[complex], bool]] = {
    "cross": lambda z: abs(z) < 1 and min(abs(z.real), abs(z.imag)) < 0.25,
    "ring": lambda z: 0.6 < abs(z) < 1,
    "triangle": lambda z: z.imag > -0.55 and z.imag + 1.73 * abs(z.real) < 1.1,
}


def draw(shape: str, rng: random.Random) -> list[bytes]:
    """The rows of a picture, with the red, green and blue of each pixel side by side."""
    centre = SIDE * complex(rng.uniform(0.35, 0.65), rng.uniform(0.35, 0.65))
    size_and_angle = cmath.rect(SIDE * rng.uniform(0.25, 0.35), rng.uniform(0, cmath.tau))
    ink = bytes(rng.randrange(130, 256) for _ in range(3))
    paper = bytes(rng.randrange(110) for _ in range(3))

    def pixel(x: int, y: int) -> bytes:
        return ink if SHAPES[shape]((complex(x, y) - centre) / size_and_angle) else paper

    return [b"".join(pixel(x, y) for x in range(SIDE)) for y in range(SIDE)]


def png(rows: list[bytes]) -> bytes:
    """A PNG file of 8-bit RGB pixels."""

    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(f">I4s{len(data)}sI", len(data), kind, data, zlib.crc32(kind + data))

    header = struct.pack(">2I5B", SIDE, SIDE, 8, 2, 0, 0, 0)
    # Each row starts with the number of its filter, and 0 is no filter.
    pixels = zlib.compress(b"".join(b"\0" + row for row in rows))
    chunks = [chunk(b"IHDR", header), chunk(b"IDAT", pixels), chunk(b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    root = parser.parse_args().folder
    rng = random.Random(2009)
    for part, count in [("train", 100), ("test", 30)]:
        for shape in SHAPES:
            folder = root / part / shape
            folder.mkdir(parents=True, exist_ok=True)
            for number in range(count):
                (folder / f"{number}.png").write_bytes(png(draw(shape, rng)))


if __name__ == "__main__":
    main()
