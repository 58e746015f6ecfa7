"""A small model of every form, with records for it in JSON and as the command reads them."""

import json
import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.command import ROOT

EXAMPLES = ROOT / "examples"

PATTERN = r"\d+:\d+|(?i:όσ)|\p{Greek}|\p{Lu}\w*\b|\w+|\S"
WAPITI = (
    '#mdl#2#4\n#rdr#3/0/0\n1:b,\n9:u:%X[0,0],\n15:*:%m[0,0,"^.?"],\n#qrk#2\n1:O,\n5:B-PER,\n'
    "#qrk#3\n1:b,\n5:u:ada,\n3:*:w,\n1=0x1.8p-2\n5=1.5e+00\n6=0x1p+0\n10=2\n"
)
CRFPP = (
    "version: 100\ncost-factor: 1\nmaxid: 6\nxsize: 1\n\nB-PER\nO\n\nU0:%x[0,0]\nB\n\n"
    "2 B\n0 U0:Ada\n\n0.5\n-0.5\n0\n1.25\n0\n-1\n"
)


def json_lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


@dataclass
class Case:
    model: Path
    records: list
    # The text or the array that the command reads in place of JSON lines.
    native: str | np.ndarray | None = None
    # Turns the records into what a linear model or a net takes in Python. Without it, they are
    # given one at a time.
    for_python: Callable | None = pd.json_normalize

    def write_for_command(self, folder):
        return write(
            folder / "new", json_lines(self.records) if self.native is None else self.native
        )


def write(path, data):
    if isinstance(data, np.ndarray):
        np.save(path := path.with_suffix(".npy"), data)
    else:
        path.write_text(data, encoding="utf-8")
    return path


class Maker:
    def __init__(self, aitken):
        self.aitken, self.folder = aitken, aitken.work
        self.random, self.numpy = random.Random(0), np.random.default_rng(0)

    def train(self, name, kind, data, *flags):
        data = data if isinstance(data, Path) else write(self.folder / f"{name}-data", data)
        self.aitken.run("train", kind, data, "-o", self.folder / name, "--quiet", *flags)
        return self.folder / name

    def export(self, model, to):
        self.aitken.run("export", model, "--to", to, "-o", self.folder / to, "--quiet")
        return self.folder / to

    def order(self):
        draw = self.random
        return {
            "size": draw.choice([None, *range(1, 10)]),
            "colour": draw.choice(["red", "green", "blue"]),
            "placed": f"2024-{draw.randint(1, 12):02}-{draw.randint(1, 28):02} 14:30",
            "to": {
                "km": round(draw.uniform(0, 90), 1),
                "city": draw.choice(["Ko\u0308ln", "東京"]),
            },
        }

    def tables(self):
        customers = self.train("table", "linear", EXAMPLES / "customers.train.csv")
        rows = [
            {"plan": "monthly", "months": 3, "spent": 20.5, "note": "Too expensive 😠"},
            {"plan": "yearly", "months": None, "spent": "1200.5", "note": "Changed address"},
            {"plan": "ＹＥＡＲＬＹ", "months": 7, "spent": 1, "note": "\ufeffe\u0301"},
            {"plan": "a new plan", "months": 60, "spent": 0, "note": None},
        ]
        yield "table", Case(customers, rows)
        yield "compact", Case(self.export(customers, "compact"), rows)
        shouted = [{key.upper(): value for key, value in row.items()} for row in rows]
        yield "other-spelling", Case(customers, shouted)

        orders, new = [self.order() for _ in range(400)], [self.order() for _ in range(12)]

        def is_late(row):
            return (row["colour"] == "red") != (row["to"]["km"] > 45)

        for name, label, flags in [
            ("nonlinear", lambda row: "late" if is_late(row) else "timely", ["--nonlinear"]),
            ("crosses", lambda row: row["colour"][0] * (1 + is_late(row)), ["--cross", "all"]),
            ("cut-off", lambda row: "late" if is_late(row) else "timely", ["--threshold", "0.1"]),
            ("regression", lambda row: 1000.5 + row["to"]["km"] * len(row["colour"]), []),
            ("sets", lambda row: [row["colour"], *["far"] * (row["to"]["km"] > 45)], []),
        ]:
            data = json_lines({**row, "label": label(row)} for row in orders)
            yield name, Case(self.train(name, "linear", data, *flags), new)

    def numbers(self):
        x = self.numpy.normal(size=(200, 4)).round(2) * (self.numpy.random((200, 4)) < 0.7)
        y, new = x[:, :3].argmax(axis=1), x[:6]
        labels = write(self.folder / "y", y)
        array = self.train("array", "linear", x, "--labels", labels)
        yield "array", Case(array, new.tolist(), new, np.array)

        def pairs(row):
            return {str(index): value for index, value in enumerate(row.tolist(), 1) if value}

        def libsvm(rows):
            words = (" ".join(f"{key}:{value}" for key, value in pairs(r).items()) for r in rows)
            return "".join(f"{label} {own}\n" for label, own in zip(y, words, strict=False))

        model = self.train("libsvm", "linear", libsvm(x), "--loss", "logistic")
        for name, own in [("libsvm", model), ("liblinear", self.export(model, "liblinear"))]:
            yield name, Case(own, [pairs(row) for row in new], libsvm(new), lambda _: new)
        yield "libsvm-dense", Case(model, new.tolist(), libsvm(new), np.array)

        def vw(rows):
            return "".join(
                f"{1 if a * c > 0 else -1} |user a:{a} b:{b} |item c:{c}\n" for a, b, c, _ in rows
            )

        named = [{"user^a": a, "item^c": c, "user^b": b} for a, b, c, _ in new.tolist()]
        yield "vw", Case(self.train("vw", "linear", vw(x), "--cross", "ui"), named, vw(new), None)

        images = self.numpy.integers(128, size=(200, 8, 8, 3), dtype=np.uint8)
        images[np.arange(200), :, :, y] += 60
        net = self.train(
            "net", "cnn", images, "--labels", labels, "--net", "conv 4 3x3, relu, output"
        )
        yield "net", Case(net, images[:3].tolist(), images[:3], lambda _: images[:3])

    def texts(self):
        lines = ["a  cheap room in Köln", "the train was late 😠", "", "unheard of"]
        records, native = [{"text": line} for line in lines], "\n".join(lines) + "\n"
        for name, more in [("texts", ""), ("text-sets", "__label__bad ")]:
            data = f"__label__hotel a cheap room\n__label__rail {more}the late train\n" * 30
            yield name, Case(self.train(name, "linear", data), records, native, lambda _: lines)

    def sequences(self):
        bookings = (EXAMPLES / "bookings.train.jsonl").read_text(encoding="utf-8").splitlines(True)
        texts = ["😀 A table for 3 tomorrow\nat 13:15, Zoe\u0301", "", 'say "no"\t\0']
        spans = self.train("spans", "crf", "".join(bookings[:100]))
        yield "spans", Case(spans, [{"text": text} for text in texts])
        pattern = self.train("pattern", "crf", "".join(bookings[:20]), "--tokenizer", PATTERN)
        yield "pattern", Case(pattern, [{"text": "Für ٣ ΟΔΌΣ, Zoë tomorrow at 13:15"}])
        data = "北京 大学 很 大\n我 在 北京\n" * 10
        segmenter = self.train("segmenter", "crf", data, "--format", "segmented")
        yield "segmenter", Case(segmenter, [{"text": "我在北京大学"}, {"text": "北 京很大"}])

        words = [{"tokens": ["Ada", "wrote", "e\u0301"]}, {"tokens": ["in"]}]
        tagger = self.train("words", "crf", "Ada B-PER\nwrote O\n\nin O\né B-LOC\n\n" * 5)
        yield "words", Case(tagger, words)
        yield "words-in-text", Case(tagger, [{"text": "Ada wrote in é."}])
        yield "wapiti", Case(write(self.folder / "wapiti", WAPITI), words)
        yield "crfpp", Case(write(self.folder / "crfpp", CRFPP), words)
        columns = self.train("columns", "crf", "Ada N B-PER\nwrote V O\n\nin P O\n\n" * 5)
        yield "columns", Case(columns, [{"tokens": [["Bo", "N"], ["in", "P"]]}])

        data = "X\tw=Ada\tsize:2\tpos\\:N\nY\tw=in\tsize:0.5\tv\\:1:-1\n\nY\tw=of\n\n" * 5
        tokens = [{"size": 1.5, "pos": "N", "w=of": True}, {"v": [0, -2.0]}, ["w=in", "w=new"]]
        native = "?\tsize:1.5\tpos\\:N\tw=of\n?\tv\\:1:-2\n?\tw=in\tw=new\n\n"
        model = self.train("attributes", "crf", data, "--format", "crfsuite")
        for name, own in [("attributes", model), ("crfsuite", self.export(model, "crfsuite"))]:
            yield name, Case(own, [{"tokens": tokens}], native)


def make_cases(aitken):
    maker = Maker(aitken)
    return dict([*maker.tables(), *maker.numbers(), *maker.texts(), *maker.sequences()])
