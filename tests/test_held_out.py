"""`--test-last` and `--folds`, against files that really hold only a part of the data."""

import gzip
import json
import re
import subprocess

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from aitken import LinearClassifier
from benchmarks.command import ROOT

SENTENCES = (ROOT / "examples" / "references.train.txt").read_text().strip().split("\n\n")[:50]


@pytest.fixture
def run(binary, tmp_path):
    def run(command, piped=b""):
        arguments = [binary, *command.split()]
        return subprocess.run(arguments, cwd=tmp_path, input=piped, capture_output=True)

    return run


@pytest.fixture
def train(run, tmp_path):
    """Returns the summary and the bytes of the model."""

    def train(command, piped=b""):
        done = run(f"train {command} -o model --json", piped)
        assert done.returncode == 0, done.stderr.decode()
        return json.loads(done.stdout), (tmp_path / "model").read_bytes()

    return train


def frame(rows=200):
    """The last fifth has another scale and new categories, so that any leak changes the model."""
    random = np.random.default_rng(0)
    is_late = np.arange(rows) >= 0.8 * rows
    x = random.normal(size=rows).round(3)
    notes = [f'{"late" if late else "ok"}, "{n % 3}"\nmore' for n, late in enumerate(is_late)]
    labels = np.where(x + random.normal(size=rows) > 0, "yes", "no")
    return pd.DataFrame({"x": x + 3 * is_late, "note": notes, "y": labels})


def write_arrays(rows, path):
    values = np.asfortranarray(np.stack([rows.x, rows.x**2], axis=1))
    for name, array in [(path, values), (f"{path}.y", rows.y.to_numpy(dtype=str))]:
        with open(name, "wb") as out:
            np.save(out, array)


def write_libsvm(rows, path):
    lines = [f"{int(row.y == 'yes')} 1:{row.x}\n\n# comment" for row in rows.itertuples()]
    path.write_text("\n".join(lines))


WRITERS = {
    "csv": lambda rows, path: rows.to_csv(path, index=False, lineterminator="\r\n"),
    "utf-16": lambda rows, path: rows.to_csv(path, index=False, encoding="utf-16"),
    "gzip": lambda rows, path: rows.to_csv(path, index=False, compression="gzip"),
    "jsonl": lambda rows, path: rows.to_json(path, orient="records", lines=True),
    "parquet": lambda rows, path: rows.to_parquet(path, index=False, row_group_size=70),
    "libsvm": write_libsvm,
    "arrays": write_arrays,
}


def assert_same(held_out, apart):
    assert held_out[0]["test"] == apart[0]["test"] and held_out[1] == apart[1]


@pytest.mark.parametrize("form", WRITERS)
def test_the_end_of_rows_is_held_out_as_a_second_file_would_be(train, tmp_path, form):
    rows = frame()
    parts = {"a": rows[:90], "b": rows[90:180], "c": rows[180:], "b1": rows[90:160]}
    for name, part in {**parts, "end": rows[160:]}.items():
        WRITERS[form](part, tmp_path / name)
    whole, first = "a b c", "a b1 --test end"
    if form == "arrays":
        whole += " --labels a.y --labels b.y --labels c.y"
        first += " --labels a.y --labels b1.y --test-labels end.y"
    assert_same(train(f"linear {whole} --test-last 0.2"), train(f"linear {first}"))


def test_a_long_file_is_mixed_as_its_first_part_alone_would_be(train, tmp_path):
    rows = frame(2000).assign(padding="p" * 1500)
    for name, part in {"all": rows, "first": rows[:1600], "end": rows[1600:]}.items():
        part.to_csv(tmp_path / name, index=False)
    flags = "--optimizer psa --passes 1 --ignore padding"
    piped = gzip.compress((tmp_path / "all").read_bytes(), 1)
    apart = train(f"linear first --test end {flags}")
    assert_same(train(f"linear - --test-last 0.2 {flags}", piped), apart)


def test_a_cut_off_is_chosen_without_the_held_out_rows(train, tmp_path):
    for name, part in {"all": frame(), "first": frame()[:160], "end": frame()[160:]}.items():
        part.to_csv(tmp_path / name, index=False)
    held_out = train("linear all --test-last 0.2 --folds 2 --threshold recall=0.95")
    assert_same(held_out, train("linear first --test end --threshold recall=0.95"))
    assert held_out[0]["folds"]["labels"]["yes"]["recall"] > 0.85


def as_table(sentences):
    """The numbers start again, so sentences that become neighbours in a fold may share one."""
    tokens = [(n, line.split()) for n, own in enumerate(sentences) for line in own.splitlines()]
    rows = [(f"s{n % 3}", cells[0], cells[-1]) for n, cells in tokens]
    return pd.DataFrame(rows, columns=["sentence_id", "word", "tag"]).to_csv(index=False)


@pytest.mark.parametrize("spell", ["\n\n".join, as_table])
def test_the_last_sentences_are_held_out(train, tmp_path, spell):
    for name, part in {"all": SENTENCES, "first": SENTENCES[:40], "end": SENTENCES[40:]}.items():
        (tmp_path / name).write_text(spell(part))
    held_out = train("crf all --test-last 0.2 --folds 2 --passes 1")
    assert_same(held_out, train("crf first --test end --passes 1"))
    assert held_out[0]["folds"]["examples"] == 40
    assert held_out[0]["folds"]["tokens"] == held_out[0]["tokens"]


def test_a_folder_holds_out_the_end_of_each_class(train, run, tmp_path):
    random = np.random.default_rng(0)
    for label, number in np.ndindex(2, 10):
        picture = Image.fromarray(random.integers(256, size=(8, 8), dtype=np.uint8))
        for folder in ["all", "first" if number < 7 else "end"]:
            (tmp_path / folder / f"c{label}").mkdir(parents=True, exist_ok=True)
            picture.save(tmp_path / folder / f"c{label}" / f"{number}.png")
    held_out = train("cnn all --test-last 0.3 --folds 2 --passes 1")
    assert_same(held_out, train("cnn first --test end --passes 1"))
    assert held_out[0]["folds"]["examples"] == 14
    errors = json.loads(run("eval model end --errors --json").stdout)["errors"]
    assert errors and all(own["file"].startswith(f"end/{own['label']}/") for own in errors)


def test_leaving_one_out_gives_the_mean_of_separate_runs(train, tmp_path):
    rows = frame(8).assign(y=lambda own: own.x**2 + 0.01).drop(columns="note")
    errors = []
    for out in range(8):
        rows.drop(index=out).to_csv(tmp_path / "rest", index=False)
        rows[out : out + 1].to_csv(tmp_path / "one", index=False)
        errors.append(train("linear rest --test one --task regression")[0]["test"]["mae"])
    rows.to_csv(tmp_path / "all", index=False)
    folds = train("linear all --folds 8 --task regression")[0]["folds"]
    assert sorted(fold["mae"] for fold in folds["each"]) == sorted(errors)
    assert folds["mae"] == pytest.approx(np.mean(errors))
    assert folds["std"]["mae"] == pytest.approx(np.std(errors, ddof=1))


def test_folds_change_no_model_and_are_the_same_in_every_format(train, tmp_path):
    results = []
    for form in ["csv", "gzip", "jsonl", "parquet"]:
        WRITERS[form](frame(), tmp_path / form)
        summary, model = train(f"linear {form} --folds 3")
        assert model == train(f"linear {form}")[1]
        results.append(summary["folds"])
    piped = (tmp_path / "gzip").read_bytes()
    summary, model = train("linear - --folds 3", piped)
    assert model == train("linear -", piped)[1]
    for folds in results:
        assert folds["confusion"] == summary["folds"]["confusion"] and folds["examples"] == 200
        assert folds["log_loss"] == pytest.approx(summary["folds"]["log_loss"], rel=1e-4)


@pytest.mark.parametrize(("rows", "order"), [(200, "sorted"), (200, "periodic"), (17000, "sorted")])
def test_the_order_of_the_rows_leaves_no_class_out_of_a_fold(train, tmp_path, rows, order):
    classes = [n * 5 // rows if order == "sorted" else n % 5 for n in range(rows)]
    (tmp_path / "data").write_text("x,y\n" + "".join(f"w{own},c{own}\n" for own in classes))
    folds = train("linear data --folds 5")[0]["folds"]
    assert (folds["accuracy"], folds["examples"], folds["count"]) == (1, rows, 5)


def test_a_class_that_one_fold_lacks_and_an_end_of_one_class_are_warned_of(train, tmp_path):
    rows = frame().sort_values("y")
    rows.iloc[0, 2] = "once"
    rows.to_csv(tmp_path / "data", index=False)
    summary, _ = train("linear data --folds 4")
    assert summary["folds"]["labels"]["once"]["support"] == 1 and "auc" not in summary["folds"]
    assert any('1 rare label, such as "once"' in own for own in summary["warnings"])
    assert any("sorted" in own for own in train("linear data --test-last 0.2")[0]["warnings"])


def test_held_out_rows_keep_their_line_numbers(train, run, tmp_path):
    rows = frame().astype({"x": object})
    rows.to_csv(tmp_path / "good", index=False)
    train("linear good --folds 3 --report page.html")
    lines = (tmp_path / "good").read_text().splitlines()
    listed = re.findall(r"<li>true (\w+).*good:(\d+)<", (tmp_path / "page.html").read_text())
    # Each row takes two lines, and its label ends the second.
    assert len(listed) == 20 and all(lines[int(at)].endswith(f'",{y}') for y, at in listed)

    (tmp_path / "bad").write_text("\n".join([*lines[:381], "1,2,3,4", *lines[381:], ""]))
    done = run("train linear bad -o model --test-last 0.2")
    assert done.returncode == 1 and b"bad:382: " in done.stderr
    summary, _ = train("linear bad --test-last 0.2 --skip-bad-lines")
    assert summary["test"]["malformed"] == 1 and "bad:382: " in summary["warnings"][-1]


@pytest.mark.parametrize(
    ("flags", "code", "cause"),
    [
        ("--folds 1", 2, "from 2 to"),
        ("--folds 11", 1, "10 examples are too few for 11 folds"),
        ("--test-last 1", 2, "below 1"),
        ("--test-last nan", 2, "below 1"),
        ("--test-last 0.01", 1, "too few"),
        ("--test-last 0.2 --test data", 2, "cannot be used"),
        ("--folds 2 --resume model", 2, "may have learned"),
    ],
)
def test_what_cannot_be_held_out_is_refused_before_training(
    train, run, tmp_path, flags, code, cause
):
    frame(10).to_csv(tmp_path / "data", index=False)
    train("linear data")
    done = run(f"train linear data -o new {flags}")
    assert done.returncode == code and cause in done.stderr.decode()
    assert not (tmp_path / "new").exists()


def test_python_gives_what_the_command_does(train, run, tmp_path):
    frame().to_csv(tmp_path / "data", index=False)
    summary, model = train("linear data --folds 3 --test-last 0.2")
    estimator = LinearClassifier()
    with pytest.warns(UserWarning, match="hardly any value"):
        report = estimator.fit_and_evaluate(tmp_path / "data", folds=3, test_last=0.2)
    assert (report["folds"], report["test"]) == (summary["folds"], summary["test"])
    estimator.save(tmp_path / "saved")
    assert (tmp_path / "saved").read_bytes() == model and set(estimator.classes_) == {"no", "yes"}
    frame()[:100].to_csv(tmp_path / "first", index=False)
    errors = estimator.evaluate(tmp_path / "first", errors=3)["errors"]
    assert (
        errors == json.loads(run(f"eval model {tmp_path}/first --json --errors=3").stdout)["errors"]
    )
    with pytest.raises(ValueError, match="cross_validate"):
        estimator.fit_and_evaluate(np.zeros((4, 1)), [0, 1, 0, 1], folds=2)
