"""What the paper's tables share: a journal of their runs, and the verdicts on claims."""

import functools
import hashlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks.command import ROOT, Aitken, Table
from benchmarks.paper.journal import Journal

WORK = Path(os.environ.get("AITKEN_WORK", ROOT / "benchmarks" / "work"))


def section(table: Callable[[Journal, Path], Table]) -> Callable[[Aitken, Path], Table]:
    """Gives a table its journal. Each build of the command has journals of its own."""

    @functools.wraps(table)
    def run(aitken: Aitken, data: Path) -> Table:
        build = hashlib.sha256(aitken.binary.read_bytes()).hexdigest()[:12]
        return table(Journal(WORK / build / f"{table.__name__}.jsonl", aitken), data)

    return run


def claim(text: str, cases: dict[str, bool]) -> list[str]:
    """A row of a table of claims, from whether it held in each case."""
    failed: Sequence[str] = [name for name, held in cases.items() if not held]
    if 0 < len(failed) < len(cases):
        return [text, f"**In part:** not on {', '.join(failed)}"]
    return [text, "**Did not hold**" if failed else "Held"]
