"""Times one record through C and through WebAssembly, and gives the sizes of the modules."""

import csv
import gzip
import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchmarks.command import ROOT, TARGET, Aitken, Table

EXAMPLES = ROOT / "examples"
PACKAGE = TARGET / "npm" / "demo" / "aitken"

# This measures as deployment.c does.
IN_NODE = """
import { readFileSync } from "node:fs";
const [entry, path, lines] = process.argv.slice(1);
const model = await (await import(entry)).open(readFileSync(path));
const records = readFileSync(lines, "utf8").trim().split("\\n");
const times = Array.from({ length: 101 }, () => {
  const start = performance.now();
  for (const record of records) model.predictJson(record, { probabilities: true });
  return (1000 * (performance.now() - start)) / records.length;
});
console.log(times.sort((a, b) => a - b)[50].toFixed(1));
"""


def run(*command: object) -> str:
    return subprocess.check_output(list(map(str, command)), cwd=ROOT, text=True).strip()


def tasks() -> Iterator[tuple[str, list[object], list[dict[str, object]]]]:
    """Each task's name, the arguments that train its model, and its records."""
    with open(EXAMPLES / "customers.test.csv", encoding="utf-8") as file:
        rows: list[dict[str, object]] = [
            {
                "plan": row["plan"],
                "months": int(row["months"]) if row["months"] else None,
                "spent": float(row["spent"]) if row["spent"] else None,
                "note": row["note"],
            }
            for row in csv.DictReader(file)
        ]
    yield "A row of `customers`", ["linear", EXAMPLES / "customers.train.csv"], rows
    with open(EXAMPLES / "bookings.test.jsonl", encoding="utf-8") as file:
        texts = [{"text": json.loads(line)["text"]} for line in file]
    yield "A text of `bookings`", ["crf", EXAMPLES / "bookings.train.jsonl"], texts


def times(aitken: Aitken) -> Table:
    timer, lines = aitken.work / "timer", aitken.work / "records.jsonl"
    sources = ["-Icrates/aitken-c/include", "benchmarks/deployment.c"]
    library = [TARGET / "release" / "libaitken_c.a", "-lm", "-lpthread", "-ldl"]
    run("cc", "-O2", *sources, *library, "-o", timer)
    node = ["node", "--input-type=module", "--eval", IN_NODE, (PACKAGE / "node.js").as_uri()]
    yield ["One record, with probabilities", "C, µs", "WebAssembly in Node, µs"]
    for name, training, examples in tasks():
        aitken.run("train", *training, "-o", aitken.model, "--quiet")
        lines.write_text("".join(json.dumps(record) + "\n" for record in examples))
        yield [name, run(timer, aitken.model, lines), run(*node, aitken.model, lines)]


def sizes() -> Table:
    yield ["Module", "kB", "kB, gzipped"]
    for path in sorted(PACKAGE.glob("*.wasm")):
        module = path.read_bytes()
        yield [path.name, *(f"{len(own) / 1e3:,.0f}" for own in [module, gzip.compress(module)])]


def records(aitken: Aitken, _: Path) -> Table:
    """Each time is the median of 101 rounds over the example's test records."""
    run("cargo", "build", "--locked", "--quiet", "--release", "--package", "aitken-c")
    run("scripts/build-npm")
    yield from times(aitken)
    yield []
    yield from sizes()
