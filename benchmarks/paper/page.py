"""Writes a table's results between its two markers in docs/paper.md, and its plot beside that."""

import functools
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from benchmarks.command import ROOT, Aitken, Table, markdown
from benchmarks.paper.journal import Journal

DOCS = Path(os.environ.get("AITKEN_DOCS", ROOT / "docs"))
WORK = Path(os.environ.get("AITKEN_WORK", ROOT / "benchmarks" / "work"))


def publish(page: Path, name: str, rows: Iterable[list[str]]) -> None:
    opening, closing = f"<!-- {name} -->\n", f"<!-- /{name} -->\n"
    before, rest = page.read_text(encoding="utf-8").split(opening)
    tables = "".join(f"{line}\n" for line in markdown(rows))
    after = rest[rest.index(closing) :]
    page.write_text(f"{before}{opening}\n{tables}\n{after}", encoding="utf-8")


def section(table: Callable[[Journal, Path], Table]) -> Callable[[Aitken, Path], Table]:
    """Gives a table its journal, and puts its rows on the page once it has them all."""

    @functools.wraps(table)
    def run(aitken: Aitken, data: Path) -> Table:
        rows = list(table(Journal(WORK / f"{table.__name__}.jsonl", aitken), data))
        publish(DOCS / "paper.md", table.__name__, rows)
        yield from rows

    return run


def claim(text: str, cases: dict[str, bool]) -> list[str]:
    """A row of a table of claims, from whether it held in each case."""
    failed: Sequence[str] = [name for name, held in cases.items() if not held]
    if 0 < len(failed) < len(cases):
        return [text, f"**In part:** not on {', '.join(failed)}"]
    return [text, "**Did not hold**" if failed else "Held"]
