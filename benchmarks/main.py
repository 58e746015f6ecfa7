"""Prints the benchmark tables as Markdown."""

import argparse
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from benchmarks import corpora
from benchmarks.command import TARGET, Aitken

TABLES = ["accuracy", "speed", "scale"]

HOW_TO_GET_DATA = """\
The corpora are public, but their terms keep them out of this repository. Fetch them from
these GitHub repositories, name them as above, and gzip all but the template:

  conll2000  teropa/nlp, resources/corpora/conll2000/
  jnlpba     wolfe-pack/wolfe, wolfe-examples/src/main/resources/ml/wolfe/datasets/genia/
  bc2gm      spyysalo/bc2gm-corpus, conll/ and original-data/

"The data" in docs/benchmarks.md gives the commits, the file names and the template."""


def print_tables(rows: Iterable[list[str]]) -> None:
    """An empty row ends a table, and the first row of each is its heading."""
    heading = True
    for row in rows:
        print(f"| {' | '.join(row)} |" if row else "", flush=True)
        if heading:
            print("|---" * len(row) + "|")
        heading = not row
    print()


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run", description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", default="data", help="folder of the corpora")
    parser.add_argument("--only", choices=TABLES, help="print one table")
    parser.add_argument("--check", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    missing = [f"  {name}\n" for name in corpora.FILES if not (args.data / name).is_file()]
    if missing:
        sys.exit(
            f"The folder {args.data} lacks these files:\n\n{''.join(missing)}\n{HOW_TO_GET_DATA}"
        )
    if args.check:
        return

    from benchmarks import crf  # It needs the peers, which --check runs without.

    with tempfile.TemporaryDirectory() as work:
        aitken = Aitken(TARGET / "release" / "aitken", Path(work))
        for name in [args.only] if args.only else TABLES:
            print_tables(getattr(crf, name)(aitken, corpora.Tasks(args.data, Path(work))))


if __name__ == "__main__":
    main()
