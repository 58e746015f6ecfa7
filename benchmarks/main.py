"""Prints the benchmark tables as Markdown."""

import argparse
import importlib
import sys
import tempfile
from pathlib import Path

from benchmarks import corpora, linear_sets, span_sets
from benchmarks.command import TARGET, Aitken, markdown

# For each kind of model: its files, its tables, and the page that says where the files are from.
SUITES = {
    "crf": (
        [*corpora.FILES, *corpora.SPANISH, *map(corpora.MORPHOLOGY.format, ["train", "test"])],
        ["accuracy", "partial", "speed", "threads", "tags", "scale"],
        "benchmarks.md",
    ),
    "spans": (span_sets.FILES, ["accuracy", "raw", "segmenting"], "spans.md"),
    "linear": (
        linear_sets.FILES,
        ["accuracy", "speed", "converged", "order", "pipes", "ocr", "fd"],
        "benchmarks-linear.md",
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
        "benchmarks-tables.md",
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
        "nonlinear.md",
    ),
    "losses": (
        [
            f"tables/{name}.{part}.csv.gz"
            for name in ["bike", "diamonds", "sea-ice"]
            for part in ["train", "test"]
        ],
        ["poisson", "quantile"],
        "benchmarks-tables.md",
    ),
    "python": (
        [*corpora.FILES[:3], *(f"linear/news20-bydate/{x}.libsvm.gz" for x in ["train", "test"])],
        ["crf", "linear", "dicts"],
        "benchmarks-python.md",
    ),
    "compat": (
        [
            *corpora.FILES[:5],
            *(f"linear/news20-bydate/{x}.libsvm.gz" for x in ["train", "test"]),
            *corpora.MNIST,
        ],
        ["tagging", "compact"],
        "benchmarks.md",
    ),
    "cnn": (
        [*corpora.MNIST, *corpora.CIFAR],
        [
            *["cifar", "first-1000", "first-5000", "fashion", "mnist", "paper"],
            *["release", "one-thread", "two-threads", "batch-of-one", "memory"],
        ],
        "benchmarks-cnn.md",
    ),
    "batch": ([*corpora.FILES[:3], *linear_sets.FILES], ["crfsuite", "liblinear"], "benchmarks.md"),
    "stream": (
        [*corpora.FILES[:3], *corpora.MNIST],
        ["kills", "endless", "memory", "drift", "workers", "speed-up"],
        "benchmarks.md",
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
        ["accuracy", "fasttext", "tf-idf", "many-classes"],
        "text.md",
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
        "vectors.md",
    ),
    "formats": ([], ["training", "reading"], "formats.md"),
    "growth": ([], ["tenfold"], "benchmarks.md"),
    "paper": (
        [
            *corpora.FILES,
            *linear_sets.FILES,
            *(f"tables/{name}.train.csv.gz" for name in ["diamonds", "sea-ice", "shuttle"]),
        ],
        ["crf", "svm", "cnn", "parts", "quadratic", "logistic", "whitened"],
        "paper.md",
    ),
}

HOW_TO_GET_DATA = """\
The data is public, but its terms keep it out of this repository. "The data" in docs/{page}
gives the GitHub repository or package that each file is in, and what to call it."""


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run", description=__doc__)
    parser.add_argument("model", choices=SUITES, help="what to measure; crf if left out")
    parser.add_argument("data", type=Path, nargs="?", default="data", help="folder of the data")
    parser.add_argument("--only", metavar="TABLE", help="print one table")
    parser.add_argument("--check", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    files, tables, page = SUITES[args.model]
    if args.only not in [None, *tables]:
        parser.error(f"the tables of {args.model} are {', '.join(tables)}")
    missing = "".join(f"  {name}\n" for name in files if not (args.data / name).is_file())
    if missing:
        how = HOW_TO_GET_DATA.format(page=page)
        sys.exit(f"The folder {args.data} lacks these files:\n\n{missing}\n{how}")
    if args.check:
        return

    # It needs the peers, which --check runs without.
    suite = importlib.import_module(f"benchmarks.{args.model}")
    for name in [args.only] if args.only else tables:
        with tempfile.TemporaryDirectory() as work:
            aitken = Aitken(TARGET / "release" / "aitken", Path(work))
            for line in markdown(getattr(suite, name.replace("-", "_"))(aitken, args.data)):
                print(line, flush=True)
            print()


if __name__ == "__main__":
    main()
