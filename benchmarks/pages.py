"""The pages that show the tables. A table stands between two markers that name it.

```text
<!-- crf:speed -->
...
<!-- /crf:speed -->
```
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from benchmarks.command import ROOT, markdown

DOCS = Path(os.environ.get("AITKEN_DOCS", ROOT / "docs"))
PAGES = [DOCS / "benchmarks.md", DOCS / "paper.md"]


def shown() -> dict[str, Path]:
    """The page of each table that has markers, by `suite:table`, in the order of the pages."""
    marker = re.compile(r"^<!-- ([\w-]+:[\w-]+) -->$", re.M)
    return {
        name: page for page in PAGES for name in marker.findall(page.read_text(encoding="utf-8"))
    }


def publish(page: Path, name: str, rows: Iterable[list[str]]) -> None:
    """Replaces what stands between a table's markers."""
    opening, closing = f"<!-- {name} -->\n", f"<!-- /{name} -->\n"
    tables = "".join(f"{line}\n" for line in markdown(rows))
    before, rest = page.read_text(encoding="utf-8").split(opening)
    after = rest[rest.index(closing) :]
    page.write_text(f"{before}{opening}\n{tables}\n{after}", encoding="utf-8")
