"""The models that GROBID and AnyStyle ship, and one of chunking, against Wapiti's own answers."""

import gzip
import json
import pickle

import pytest

import aitken as package
from benchmarks.corpora import parse, read_text, write

# A model, its data, and Wapiti's labels.
SHIPPED = {
    "anystyle": ("parser.mod.gz", "core.txt.gz", "core.labels.txt.gz"),
    "grobid-table": ("model.wapiti.gz", "features.txt.gz", "features.labels.txt.gz"),
}


def unpacked(path, folder):
    model = folder / "model.wapiti"
    model.write_bytes(gzip.decompress(path.read_bytes()))
    return model


def last_cells(text):
    return [line.split()[-1] for line in text.split("\n") if line.strip()]


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_models_give_wapitis_labels(name, aitken, tasks, tmp_path):
    packed, data, answers = (tasks.data / "wapiti" / name / file for file in SHIPPED[name])
    model, expected = unpacked(packed, tmp_path), last_cells(read_text(answers))
    aitken.run("export", model, "-o", aitken.model, "--to", "compact", "--quiet")
    for own in [model, aitken.model]:
        assert last_cells(aitken.run("predict", own, data)) == expected

    rows = (line.split() for line in read_text(data).split("\n"))
    sentences = [[]]
    for row in rows:
        if row:
            sentences[-1].append(tuple(row))
        else:
            sentences.append([])
    crf = pickle.loads(pickle.dumps(package.load(model)))
    assert [label for labels in crf.predict(sentences) for label in labels] == expected


def test_probabilities_are_wapitis(aitken, tasks, tmp_path):
    folder = tasks.data / "wapiti/chunking"
    model = unpacked(folder / "model.wapiti.gz", tmp_path)
    printed = aitken.run("predict", model, folder / "chtest.txt.gz", "--probabilities", "--json")
    expected = parse(read_text(folder / "chtest.labelled.txt.gz"))
    # Each sentence starts with a line of its score. The labels are each token's likeliest.
    for line, (_, *rows) in zip(printed.splitlines(), expected, strict=True):
        for marginals, row in zip(json.loads(line)["probabilities"], rows, strict=True):
            label, probability = row[-1].rsplit("/", 1)
            assert max(marginals, key=marginals.get) == label
            assert marginals[label] == pytest.approx(float(probability), abs=1e-5)


def test_one_pass_on_a_pattern_file_is_as_good_as_wapitis_model(aitken, tasks, tmp_path):
    folder = tasks.data / "wapiti/chunking"
    model, test = unpacked(folder / "model.wapiti.gz", tmp_path), folder / "chtest.txt.gz"
    theirs = json.loads(aitken.run("eval", model, test, "--json"))["f1"]
    crf = package.CRF(template=folder / "chpattern.txt", passes=1).fit(folder / "chtrain.txt.gz")
    assert crf.evaluate(test)["f1"] > theirs - 0.01


def test_a_memory_bound_keeps_the_largest_imported_weights(aitken, tasks, tmp_path):
    folder = tasks.data / "wapiti/chunking"
    model, test = unpacked(folder / "model.wapiti.gz", tmp_path), folder / "chtest.txt.gz"
    more = write(tmp_path / "more", parse(read_text(folder / "chtrain.txt.gz"))[:2])
    flags = ["--resume", model, "--passes", 1, "--max-memory", "24M", "--json"]
    summary = json.loads(aitken.run("train", "crf", more, "-o", aitken.model, *flags))
    assert any("fills --max-memory" in warning for warning in summary["warnings"])
    before, after = (aitken.run("eval", own, test, "--json") for own in [model, aitken.model])
    assert json.loads(after)["f1"] > json.loads(before)["f1"] - 0.03
