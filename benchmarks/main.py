"""Prints the benchmark tables as Markdown, and writes them into the pages that show them."""

import argparse
import importlib
import shutil
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator
from itertools import tee
from pathlib import Path

from benchmarks import corpora, linear_sets, pages, sources, span_sets
from benchmarks.command import TARGET, Aitken, markdown

# Each suite is a module, with the files that it reads and the functions that make its tables.
SUITES = {
    "crf": (
        [*corpora.FILES, *corpora.SPANISH, *map(corpora.MORPHOLOGY.format, ["train", "test"])],
        ["accuracy", "partial", "speed", "threads", "tags", "scale"],
    ),
    "spans": (span_sets.FILES, ["accuracy", "raw", "segmenting"]),
    "linear": (
        linear_sets.FILES,
        ["accuracy", "census", "speed", "converged", "order", "pipes", "ocr", "fd"],
    ),
    "tables": (
        [
            *linear_sets.CENSUS,
            *(
                f"tables/{name}.{part}.csv.gz"
                for name in ["sea-ice", "diamonds", "shuttle", "segment"]
                for part in ["train", "test"]
            ),
        ],
        ["optimum", "shapes", "series", "shards", "speed"],
    ),
    "nonlinear": (
        [
            *linear_sets.CENSUS,
            *(
                f"tables/{name}.{part}.csv.gz"
                for name in ["bike", "diamonds", "shuttle", "amazon", "segment", "sea-ice"]
                for part in ["train", "test"]
            ),
        ],
        ["accuracy", "harm", "speed", "cut-off"],
    ),
    "losses": (
        [
            f"tables/{name}.{part}.csv.gz"
            for name in ["bike", "diamonds", "sea-ice"]
            for part in ["train", "test"]
        ],
        ["poisson", "quantile"],
    ),
    "python": (
        [*corpora.FILES[:3], *(f"linear/news20-bydate/{x}.libsvm.gz" for x in ["train", "test"])],
        ["crf", "linear", "dicts"],
    ),
    "compat": (
        [
            *corpora.FILES[:5],
            *(f"linear/news20-bydate/{x}.libsvm.gz" for x in ["train", "test"]),
            *corpora.MNIST,
        ],
        ["tagging", "compact"],
    ),
    "cnn": (
        [*corpora.MNIST, *corpora.CIFAR],
        ["accuracy", "paper", "release", "one-thread", "two-threads", "batch-of-one", "memory"],
    ),
    "batch": ([*corpora.FILES[:3], *linear_sets.FILES], ["crfsuite", "liblinear"]),
    "stream": (
        [*corpora.FILES[:3], *corpora.MNIST],
        ["kills", "endless", "memory", "eviction", "drift", "workers", "merging", "speed-up"],
    ),
    "text": (
        [
            *(
                f"text/{name}/{part}.csv.gz"
                for name in ["banking77", "clinc150", "langid"]
                for part in ["train", "test"]
            ),
            *(f"text/cooking/cooking.{part}.gz" for part in ["train", "valid"]),
        ],
        ["peers", "accuracy", "fasttext", "many-classes"],
    ),
    "vectors": (
        [
            *(f"wnut17/{part}.conll.gz" for part in ["train", "test"]),
            *(
                f"text/{name}/{part}.csv.gz"
                for name in ["banking77", "clinc150"]
                for part in ["train", "test"]
            ),
        ],
        ["names", "texts"],
    ),
    "deployment": ([], ["records"]),
    "formats": ([], ["training", "reading"]),
    "growth": ([], ["tenfold"]),
    "paper": (
        [
            *corpora.FILES,
            *linear_sets.FILES,
            *(f"tables/{name}.train.csv.gz" for name in ["diamonds", "sea-ice", "shuttle"]),
        ],
        ["crf", "svm", "cnn", "parts", "swaps", "quadratic", "logistic", "whitened"],
    ),
}


def listing() -> Iterator[str]:
    shown = pages.shown()
    yield "A star marks the tables that a page shows.\n"
    for suite, (_, tables) in SUITES.items():
        names = (table + "*" * (f"{suite}:{table}" in shown) for table in tables)
        yield f"{suite}: {', '.join(names)}"


def chosen(suite: str, only: str | None, write: bool) -> list[str]:
    """The tables to measure, as `suite:table`. Only those that a page shows can be written."""
    shown = pages.shown()
    names = list(shown) if suite == "all" else [f"{suite}:{table}" for table in SUITES[suite][1]]
    return [
        name
        for name in names
        if only in [None, name.partition(":")[2]] and (name in shown or not write)
    ]


def measure(name: str, data: Path, write: bool) -> None:
    """Prints a table row by row. A page changes only once the table is complete."""
    suite, _, table = name.partition(":")
    # The suites need the peers, which --check runs without.
    function = getattr(importlib.import_module(f"benchmarks.{suite}"), table.replace("-", "_"))
    with tempfile.TemporaryDirectory() as work:
        printed, rows = tee(function(Aitken(TARGET / "release" / "aitken", Path(work)), data))
        for line in markdown(printed):
            print(line, flush=True)
        print(flush=True)
        if write:
            pages.publish(pages.shown()[name], name, rows)
            for plot in Path(work).glob("*.svg"):
                shutil.copy(plot, pages.DOCS / "plots")


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run", description=__doc__)
    suites = "what to measure; crf if left out, and all for every table that a page shows"
    parser.add_argument("suite", choices=["all", *SUITES], help=suites)
    parser.add_argument("data", type=Path, nargs="?", default="data", help="folder of the data")
    parser.add_argument("--only", metavar="TABLE", help="measure one table")
    parser.add_argument("--write", action="store_true", help="replace the tables in docs/")
    parser.add_argument("--list", action="store_true", help="list the tables of all suites")
    parser.add_argument("--check", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.list:
        print(*listing(), sep="\n")
        return
    names = chosen(args.suite, args.only, args.write)
    if not names:
        parser.error(f"no such table{' is on a page' * args.write}; --list names the tables")
    files = dict.fromkeys(file for name in names for file in SUITES[name.partition(":")[0]][0])
    missing = [file for file in files if not (args.data / file).is_file()]
    if missing:
        lack = f"The folder {args.data} lacks these files, which are public but not ours to ship."
        sys.exit(f"{lack}\n\n{sources.directions(missing)}")
    if args.check:
        return

    failed = []
    for name in names:
        start = time.perf_counter()
        try:
            measure(name, args.data, args.write)
        except Exception:
            # A table that fails must not cost a long run its other tables.
            traceback.print_exc()
            failed.append(name)
        print(f"{name} took {time.perf_counter() - start:.0f} s", file=sys.stderr)
    if failed:
        sys.exit(f"These tables failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
