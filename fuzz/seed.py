"""Writes first inputs for each target, in a folder of its name under the one given."""

import io
import json
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

FIXTURES = Path(__file__).resolve().parent.parent / "crates/aitken-cli/tests/fixtures"
DIVIDER = b"\n~~~\n"

TEXTS = {
    "columns": [
        "word\ttag\n-DOCSTART- O\n\nNew York\tB-LOC\r\nis\tO\n\n#\tO\n",
        "a n X\né v Y\n",
        "# id = 1\n1 Oslo B-Place Name\n2 # O\n\n# s2 x\n1 é PER-B\n2 b O\n",
        "I-<a>\t0\t3\tAda\n<a>\t4\t5\té\n\n<other>\t6\t7\tb\n~~~\nAda\n",
    ],
    "spans": [
        '{"text": "é😀 8pm\\r\\nb", "spans": [{"start": 4, "end": 5, "label": "X", "text": "8"}]}\n'
        '{"text": "a b", "label": [[0, 3, "Y"], [2, 3, 1]], "answer": "accept", "v": NaN}\n'
        '["a", {"entities": [[0, 1, "X"]]}]\n{"text": "b", "answer": "reject"}\n',
        '{"tokens": ["a", "é"], "ner_tags": ["B-X", "O"]}\n{"tokens": [["b"]], "tags": [1]}\n',
        '[{"data": {"text": "a é"},\n"annotations": [{"result": [{"value": '
        '{"start": 2, "end": 3, "labels": ["X"]}}]}]}]',
        "北京  大学 a1\nที่ นี่\n",
    ],
    "tokenizer": ["\\d+|\\p{L}+\n~~~\n8pm é\n", "blanks\n~~~\n👩‍👩‍👧 e\u0301\n"],
    "token-table": [
        'Sentence #,Word,POS,Tag\nSentence: 1,é,N,B-X\n,",",X,O\n,,,\nSentence: 2,"""",X,O\n'
        "~~~\nword,pos,sentence #\na,N,1\n",
        "sent\tword\ttag\n1\ta\tO\n\tb\tB-X\n2\té\tO\n",
        "1;a;O\n1;b;X\n2;a;O\n2;b;X\n3;a;O\n3;é;X\n",
    ],
    "conllu": [
        "# text\n1-2\tdel\t_\t_\t_\t_\t_\t_\t_\t_\n1\tde\tde\tADP\t_\t_\t3\tcase\t_\t_\n"
        "2\tel\tel\tDET\t_\t_\t3\tdet\t_\t_\n2.1\tz\t_\t_\t_\t_\t_\t_\t_\t_\n"
    ],
    "crfsuite": ["@weight:2\nX\tw=é\\:b\tv:-2.5\t__BOS__\nY\tw=b\n\nX\tw=a\n"],
    "libsvm": ["+1 3:0.5 17:1 # note\n-1 qid:4 cost:2.5 0:1e-3 4294967296:7\né 1:1\n"],
    "fasttext": [
        "__label__a Grüße, 東京 🙂\ntext first __label__b\n\nno label\n",
        "__label__a __label__b one two\n__label__b\ttwo three\n__label__c\n",
    ],
    "vw": ["1 2.5 'tag|a age:31 city:Köln |b:0.5 red\n-1 |a age:2 |b x\n"],
    "csv": [
        'Title;;\n\nsize;note;label\n1.250,5;"a ""é""\nb";x\n;;\nNA;c;y\n2,5;c;x\n',
        "1,true,0.5\n2,false,1.5\n3,?,2.5\n",
        "a\tb\ty\n1\tx\t0\n2\ty\t1\n",
    ],
    "label-sets": ["a,b\n['a, b', \"it's\"]\n[1 20]\n[]\n", "[0, 1, 0]\n[1, 0, 1]\n"],
    "cells": [
        "2024-03-05T14:30:00.25+01:00\n5/3/24 2:30 PM\n",
        "Tue, 05 Mar 2024 14:30:00 GMT\n2024年3月5日\n2 days 03:00:00\n",
        "$1,200.50\n(1.200,50 €)\n−5%\n12 kg\nUSD 5\n#N/A\n",
        "20240305\n45356\n1709596800000\n007\nＮew  York\nso good 👍🏽\n",
    ],
    "jsonl": [
        '{"a": 1.5, "b": "é\\n", "c": {"d": [1, null]}, "t": ["x", "y"], "label": true}\r\n\n'
        '{"a": NaN, "c": null, "e": 9007199254740993, "f": "2024-01-31", "label": false}\n'
    ],
    "record": [
        '{"Size": 2.5, "colour": "é", "more": {"a": [1, null, NaN]}}',
        '{"text": "Ada wrote 😀"}',
        '{"tokens": ["Ada", ["é"], 7]}',
        '{"tokens": [["w=a", 0.5], {"b": 2, "w": {"x": ["y", true]}}]}',
        '{"1": 0.5, "3": null, "a^x": 2, "b^z": "v"}',
        json.dumps({"pixels": [[row * 20] * 12 for row in range(12)]}),
    ],
    "template": [
        "# note\nU0:%x[-1,0]/%lower[0,0]\nU1:%ngrams[0,0,3]\nU2:%suffix[0,0,2]\nB\nB1:%shape[0,0]\n"
    ],
    "vectors": [
        "3 2\nAda 1 -2.5 \nété 0 1e-3\nin 4 4\n",
        "ada\t1\t2\t3\r\n. . . 0 0 1\nin 2 1 0\n",
    ],
    "lexicon": ['Ada wrote\r\n\n"ÉTÉ"\nStraße 1\n~~~\nAda\nwrote\n'],
    "wapiti-pattern": [
        '*\nU:%X[ 0,0]/%x[@-1,0] # note\n*:%t[-1,0,"^\\u\\l*$"]\nb:%M[1,0,".?\\".?$"]\n'
    ],
    "wapiti-model": [
        '#mdl#2#4\n#rdr#3/0/0\n1:b,\n9:u:%X[0,0],\n15:*:%m[0,0,"^.?"],\n#qrk#2\n1:O,\n5:B-PER,\n'
        "#qrk#3\n1:b,\n5:u:ada,\n3:*:w,\n1=0x1.8p-2\n5=-1.5e+00\n6=0x1p+0\n10=2\n"
    ],
    "crfpp-model": [
        "version: 100\ncost-factor: 1\nmaxid: 6\nxsize: 1\n\nB-PER\nO\n\nU0:%x[0,0]\nB\n\n"
        "2 B\n0 U0:Ada\n\n0.5\n-0.5\n0\n1.25\n0\n-1\n"
    ],
    "label-columns": [
        'word,upos,feats\né,N+,"a,b"\nb,V,\n\nc,N\\,_\n',
        "a B-X N\nb O V+\n\n~~~\na\nb\n",
        "1\tde\tde\tADP\t_\t_\t3\tcase\t_\t_\n2\tel\tel\tDET\t_\tA=b|C=d\t3\tdet\t_\t_\n",
    ],
    "net": [
        "conv 4 3x3 pad 1, relu, pool 3x3 stride 2, conv 5 2x2 stride 2 kernel-biases, tanh, "
        "dense 8, relu, output",
        "small",
    ],
}


def npy(kind: str, shape: str, data: bytes, order: str = "False") -> bytes:
    header = f"{{'descr': '{kind}', 'fortran_order': {order}, 'shape': ({shape}), }}\n".encode()
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header + data


def unsealed(file: bytes) -> bytes:
    """The form that `sealed` in targets.rs takes."""
    start = 8 + int.from_bytes(file[:8], "little")
    header = json.loads(file[8:start])
    parts = [header.pop("__metadata__")["aitken"].encode()]
    for name, tensor in header.items():
        low, high = (start + offset for offset in tensor["data_offsets"])
        parts += [name.encode() + b"\n" + file[low:high]] * (name != "~checksum")
    if file.endswith(b"aitkenCP"):
        parts.append(b"state\n" + file[-24 - int.from_bytes(file[-24:-16], "little") : -24])
    return DIVIDER.join(parts)


def parquet_files() -> Iterator[bytes]:
    table = pa.table(
        {
            "number": [1.5, None, -3.0, 4.0],
            "long": [1, 2**60, None, 4],
            "word": pa.array(["a", "é", None, "a"]).dictionary_encode(),
            "price": pa.array([Decimal("1.25"), None, Decimal(3), Decimal(4)]),
            "time": pa.array([0, 86_400_000, None, 10**12], pa.timestamp("ms", "UTC")),
            "vector": [[1.0, 2.0], None, [3.0], []],
            "nested": [{"tags": ["x", "y"], "flag": True}, None, None, {"tags": []}],
            "label": ["yes", "no", "yes", "no"],
        }
    )
    ways: list[dict[str, object]] = [
        {"compression": "none", "store_schema": False, "use_deprecated_int96_timestamps": True},
        {"compression": "none", "data_page_version": "2.0", "use_dictionary": False},
    ]
    ways += [{"compression": name} for name in ["snappy", "gzip", "zstd", "lz4", "brotli"]]
    for options in ways:
        file = io.BytesIO()
        pq.write_table(table, file, row_group_size=3, write_statistics=False, **options)
        yield file.getvalue()


def for_crfsuite(binary: str) -> bytes:
    with tempfile.TemporaryDirectory() as work:
        model, out = FIXTURES / "v1-attributes.model", Path(work) / "out"
        subprocess.run([binary, "export", model, "-o", out, "--to", "crfsuite", "-q"], check=True)
        return out.read_bytes()


def with_trees(binary: str) -> bytes:
    """A small model of `--nonlinear`, with a split of numbers and one of categories."""
    rows = (f"{n % 5},c{n % 7},{(n % 5 > 1) == (n % 7 % 3 > 0)}\n" for n in range(200))
    with tempfile.TemporaryDirectory() as work:
        out = Path(work) / "out"
        command = [binary, "train", "linear", "-", "-o", str(out), "-q", "--nonlinear"]
        subprocess.run([*command, "--max-memory", "24M"], input="".join(rows).encode(), check=True)
        return out.read_bytes()


def embeddings() -> Iterator[bytes]:
    """A vocabulary and its tensor, in each type."""
    for kind, code in [("F32", "f"), ("F16", "e"), ("BF16", "e")]:
        data = struct.pack(f"<8{code}", 0, 0, 1, 2, -1, 0.5, 3, 1)
        tensor = {"dtype": kind, "shape": [4, 2], "data_offsets": [0, len(data)]}
        header = json.dumps({"word_embeddings.weight": tensor}).encode()
        yield b"[PAD]\nad\n##a\nin" + DIVIDER + struct.pack("<Q", len(header)) + header + data


def with_resources(binary: str) -> bytes:
    """A small tagger with vectors and a lexicon."""
    with tempfile.TemporaryDirectory() as work:
        vectors, phrases, out = (Path(work) / name for name in ["vectors", "phrases", "out"])
        vectors.write_text(TEXTS["vectors"][0], encoding="utf-8")
        phrases.write_text("Ada wrote\nin\n")
        flags = ["-q", f"--vectors={vectors}", f"--lexicon=a={phrases}"]
        command = [binary, "train", "crf", "-", "-o", str(out), *flags]
        subprocess.run(command, input=b"Ada B-PER\nwrote O\n", check=True)
        return out.read_bytes()


def seeds(binary: str) -> Iterator[tuple[str, bytes]]:
    for target, texts in TEXTS.items():
        for text in texts:
            yield from (
                (target, text.encode(own, "replace")) for own in ["utf-8", "cp1252", "utf-16"]
            )
            yield target, text.encode() + DIVIDER + text.encode()
    for data in [
        npy("<f4", "2, 2, 2", struct.pack("<8f", *range(8))),
        npy(">i2", "2, 3", bytes(range(12)), "True"),
        struct.pack(">4I", 0x803, 2, 2, 2) + bytes(range(8)),
    ]:
        for labels in [
            b"a\nb\n",
            npy("<U1", "2,", "aé".encode("utf-32-le")),
            npy("|u1", "2,", b"12"),
        ]:
            yield "array", data + DIVIDER + labels
    yield from (("parquet", file) for file in parquet_files())
    spans = [{"start": 0, "end": 1, "label": "X"}]
    for row in [{"text": "a b", "spans": spans}, {"tokens": ["a", "b"], "ner_tags": [1, 0]}]:
        file = io.BytesIO()
        pq.write_table(pa.Table.from_pylist([row]), file, compression="none", store_schema=False)
        yield "spans", file.getvalue()
    for path in sorted(FIXTURES.glob("*.model")):
        yield "checkpoint" if path.name.startswith("c") else "model", unsealed(path.read_bytes())
    yield "model", unsealed(with_trees(binary))
    yield "model", unsealed(with_resources(binary))
    yield from (("embeddings", seed) for seed in embeddings())
    yield "crfsuite-model", for_crfsuite(binary)
    for solver, classes, weights in [("L2R_LR", 2, "1\n-2\n.5\n"), ("MCSVM_CS", 3, "1 0 -1\n" * 3)]:
        names = " ".join("123"[:classes])
        head = f"solver_type {solver}\nnr_class {classes}\nlabel {names}\nnr_feature 2\nbias 1\n"
        yield "liblinear-model", f"{head}w\n{weights}".encode()


if __name__ == "__main__":
    for number, (target, seed) in enumerate(seeds(sys.argv[2])):
        folder = Path(sys.argv[1]) / target
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"seed-{number}").write_bytes(seed)
