"""The docs' plots, as SVG files that are the same whenever their figures are."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

# Each point has a `score`, the examples `seen`, and `seconds`.
Curves = dict[str, list[dict[str, float]]]


@contextmanager
def figure(work: Path, name: str, rows: int, columns: int) -> Iterator[Any]:
    """A grid of panels, which is saved in `work` with one legend. `--write` publishes it."""
    style: Any = {"svg.fonttype": "none", "svg.hashsalt": name, "font.size": 9}
    with matplotlib.rc_context(style):
        drawing = Figure(figsize=(9, 0.4 + 2.7 * rows), layout="constrained")
        panels = drawing.subplots(rows, columns, squeeze=False)
        yield panels
        entries: dict[str, Any] = {}
        for panel in panels.flat:
            panel.grid(color="#e3e7ec")
            lines, labels = panel.get_legend_handles_labels()
            entries.update(zip(labels, lines, strict=True))
        names, lines = list(entries), list(entries.values())
        drawing.legend(lines, names, loc="outside lower center", ncols=min(len(names), 6))
        drawing.savefig(work / f"{name}.svg", metadata={"Date": None, "Creator": None})


def draw_curves(panels: Sequence[Any], curves: Curves, score: str, noun: str) -> None:
    """The score against the examples learned from, and against time."""
    for panel, (key, label) in zip(panels, [("seen", noun), ("seconds", "seconds")], strict=True):
        for name, points in curves.items():
            xs, ys = [point[key] for point in points], [point["score"] for point in points]
            panel.plot(xs, ys, "o-", label=name, markersize=3)
        panel.set(xscale="log", xlabel=label, ylabel=score)
