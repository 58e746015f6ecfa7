"""Raw text and spans: Hugging Face's Parquet files, Python, and the real corpora."""

import json
import pickle

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import aitken as package
from benchmarks.command import ROOT
from benchmarks.span_sets import SETS

TRAIN, TEST = (ROOT / f"examples/bookings.{part}.jsonl" for part in ["train", "test"])


def records(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def write_parquet(path, rows, features):
    info = {"huggingface": json.dumps({"info": {"features": features}})}
    table = pa.Table.from_pylist(rows).replace_schema_metadata(info)
    pq.write_table(table, path, row_group_size=64)
    return path


def saved(crf, path):
    crf.save(path)
    return path.read_bytes()


@pytest.mark.parametrize("wrap", [lambda item: {"feature": item}, lambda item: [item]])
def test_whole_number_tags_take_their_names_from_parquet(aitken, tmp_path, wrap):
    names = ["O", "B-PER", "I-PER"]
    rows = [{"id": "0", "tokens": ["Ada", "King", "wrote"], "ner_tags": [1, 2, 0], "v": [0.5]}] * 9
    data = write_parquet(tmp_path / "data", rows, {"ner_tags": wrap({"names": names})})
    aitken.run("train", "crf", data, "-o", aitken.model)
    answer = json.loads(aitken.run("predict", aitken.model, data).splitlines()[0])
    assert answer == {"labels": ["B-PER", "I-PER", "O"]}

    # The model keeps the names, for an export of the same rows that has none.
    (tmp_path / "lines").write_text(json.dumps(rows[0]))
    assert json.loads(aitken.run("eval", aitken.model, tmp_path / "lines", "--json"))["f1"] == 1

    rows[6] = {**rows[0], "ner_tags": [1, 3, 0]}
    write_parquet(data, rows, {"ner_tags": wrap({"names": names})})
    with pytest.raises(ValueError, match="data: row 7: token 2 has the tag 3, which has no name"):
        package.CRF().fit(data)


def test_every_form_of_spans_gives_one_model(tmp_path):
    rows, names = records(TRAIN), ["DAY", "NAME", "PEOPLE", "TIME"]
    texts = [row["text"] for row in rows]
    triples = [[(s["start"], s["end"], s["label"]) for s in row["spans"]] for row in rows]

    def columns(spans):
        lists = {key: [span[key] for span in spans] for key in ["start", "end"]}
        return {**lists, "label": [names.index(span["label"]) for span in spans]}

    of_lists = [{"text": row["text"], "entities": columns(row["spans"])} for row in rows]
    features = {"entities": {"feature": {"label": {"names": names}}}}
    forms = [
        [write_parquet(tmp_path / "structs", rows, {})],
        [write_parquet(tmp_path / "lists", of_lists, features)],
        [rows],
        [iter(rows)],
        [pd.read_parquet(tmp_path / "structs")],
        [pa.Table.from_pylist(rows)],
        [texts, triples],
        [pa.array(texts), [set(own) for own in triples]],
        list(pl.DataFrame(rows).get_columns()),
        [pd.Series(texts), ([*row["spans"]] for row in rows)],
        [[(text, {"entities": own}) for text, own in zip(texts, triples, strict=True)]],
    ]
    expected = saved(package.CRF(passes=2).fit(TRAIN), tmp_path / "model")
    for form in forms:
        assert saved(package.CRF(passes=2).fit(*form), tmp_path / "model") == expected


def test_extract_gives_what_the_command_prints(aitken):
    crf = package.CRF().fit(TRAIN)
    crf.save(aitken.model)
    texts = [row["text"] for row in records(TEST)]
    printed = map(json.loads, aitken.run("predict", aitken.model, TEST).splitlines())
    found = pickle.loads(pickle.dumps(crf)).extract(iter(texts))
    for text, spans, line in zip(texts, found, printed, strict=True):
        assert all(text[span["start"] : span["end"]] == span["text"] for span in spans)
        assert spans == [pytest.approx(span) for span in line["spans"]]
    assert crf.evaluate(records(TEST)) == crf.evaluate(TEST)
    assert crf.evaluate(TEST)["f1"] > 0.95
    with pytest.raises(TypeError, match=r"extract\(\[text\]\)"):
        crf.extract("one text")
    with pytest.raises(TypeError, match=r"texts\[40\]: a text cannot be of type NoneType"):
        crf.extract([*texts[:40], None])


def test_a_model_in_training_extracts_as_its_snapshot_does(tmp_path):
    crf, rows = package.CRF(), records(TRAIN)
    for start in range(0, len(rows), 50):
        crf.partial_fit(rows[start : start + 50])
    found = crf.extract(["😀 a table at 8pm"])
    assert [(span["start"], span["label"]) for span in found[0]] == [(13, "TIME")]
    crf.save(tmp_path / "model")
    assert package.load(tmp_path / "model").extract(["😀 a table at 8pm"]) == found


def test_a_model_of_ready_tokens_reads_raw_text():
    crf = package.CRF().fit([["Ada", "King", "wrote", "."]] * 9, [["B-P", "E-P", "O", "O"]] * 9)
    assert [span["text"] for span in crf.extract(["Ada  King wrote."])[0]] == ["Ada  King"]
    with pytest.raises(ValueError, match="reads attributes"):
        package.CRF().fit([[{"a": 1}]], [["O"]]).extract(["text"])


@pytest.mark.parametrize(
    ("name", "least"), [("restaurants8k", 92.5), ("fashion_brands", 65), ("People's Daily", 95.9)]
)
def test_real_corpora(aitken, tasks, name, least):
    assert aitken.f1(SETS[name].task(tasks.data)) >= least
