"""Parquet and JSON lines, as other tools write them, against the same tables as CSV."""

import datetime as dt
import gzip
import json
import random
import re
import subprocess
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

import aitken
import aitken.dask


@pytest.fixture
def run(binary, tmp_path, monkeypatch):
    """Runs the command in the test's folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(arguments, status=0, stdin=b""):
        done = subprocess.run([binary, *arguments.split()], input=stdin, capture_output=True)
        assert done.returncode == status, done.stderr.decode()
        return done.stdout.decode(), done.stderr.decode()

    return run


def model_of(run, data, flags="", stdin=b""):
    """The roles and weights of the model that the command learns."""
    run(f"train linear {data} -o model {flags}", stdin=stdin)
    return aitken.load("model").inspect(top=1000)


def roles(path="model"):
    return {own["name"]: own["role"] for own in aitken.load(path).inspect()["columns"]}


def sales(rows=300):
    """A table with a column of each usual type, and gaps in them."""
    draw = np.random.default_rng(0)
    amount, city = draw.normal(50, 20, rows).round(2), draw.choice(["Köln", "Oslo", "Rio"], rows)
    moments = [
        dt.datetime(2024, 1, 1) + dt.timedelta(seconds=int(at)) for at in 1e7 * draw.random(rows)
    ]
    columns = {
        "amount": amount.tolist(),
        "count": draw.poisson(3, rows).tolist(),
        "city": city.tolist(),
        "member": (draw.random(rows) < 0.5).tolist(),
        "price": [Decimal(int(cents)) / 100 for cents in draw.integers(100, 9999, rows)],
        "day": [moment.date() for moment in reversed(moments)],
        "time": moments,
        "shop": (2**60 + draw.integers(3, size=rows)).tolist(),
    }
    gaps = {name: draw.random(rows) < 0.1 for name in columns}
    table = {name: pa.array(values, mask=gaps[name]) for name, values in columns.items()}
    won = amount + 20 * (city == "Oslo") + draw.normal(0, 5, rows) > 55
    return pa.table({**table, "label": np.where(won, "won", "lost")})


def write_csv(table, path="table.csv"):
    pl.from_arrow(table).write_csv(path)
    return path


def with_type(table, name, kind):
    return table.set_column(table.column_names.index(name), name, table[name].cast(kind))


def by_duckdb(table, path, options):
    duckdb.from_arrow(table).query("rows", f"COPY rows TO '{path}' ({options})")


def by_pandas(table):
    return table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)


WRITERS = {
    "pandas": lambda table, path: by_pandas(table).to_parquet(path),
    "polars": lambda table, path: pl.from_arrow(table).write_parquet(path),
    "duckdb": lambda table, path: by_duckdb(table, path, "FORMAT parquet"),
    "duckdb-2": lambda table, path: by_duckdb(table, path, "FORMAT parquet, PARQUET_VERSION v2"),
    "spark": lambda table, path: pq.write_table(table, path, flavor="spark", store_schema=False),
    "small-groups": lambda table, path: pq.write_table(table, path, row_group_size=7),
    "pages-2": lambda table, path: pq.write_table(
        table, path, data_page_version="2.0", use_dictionary=False, write_page_checksum=True
    ),
    "polars-json": lambda table, path: pl.from_arrow(table).write_ndjson(path),
    "duckdb-json": lambda table, path: by_duckdb(table, path, "FORMAT json"),
    **{
        name: lambda table, path, name=name: pq.write_table(table, path, compression=name)
        for name in ["none", "gzip", "zstd", "lz4", "brotli"]
    },
}


def test_each_writers_file_gives_the_model_of_the_csv(run):
    table = sales()
    expected = model_of(run, write_csv(table), "--categories shop")
    assert roles()["time"] == roles()["day"] == "time" and roles()["price"] == "number"
    answers = run("predict model table.csv --probabilities")[0]
    for name, write in WRITERS.items():
        write(table, name)
        assert model_of(run, name, "--categories shop") == expected, name
        assert run(f"predict model {name} --probabilities")[0] == answers, name


def test_each_arrow_type_gives_the_cells_of_its_plain_twin(run):
    table = sales()
    expected = model_of(run, write_csv(table))
    zone, units = "Asia/Tokyo", ["s", "ms", "us", "ns"]
    kinds = {
        "time": [*map(pa.timestamp, units), pa.timestamp("ms", zone)],
        "day": [pa.date64(), pa.timestamp("ns")],
        "count": [pa.int8(), pa.uint32(), pa.uint64(), pa.float32(), pa.duration("s")],
        "price": [pa.decimal128(38, 18), pa.decimal256(50, 2)],
        "city": [pa.large_string(), pa.binary(), pa.dictionary(pa.int8(), pa.string())],
    }
    for name, kind in [(key, own) for key in kinds for own in kinds[key]]:
        pq.write_table(with_type(table, name, kind), "table.parquet")
        assert model_of(run, "table.parquet") == expected, (name, kind)


def test_numbers_as_labels_or_categories_are_spelled_as_in_a_csv(run):
    draw = np.random.default_rng(0)
    codes = draw.choice([-3, 0, 0.1, 2.5e-5, 1234.5, 1e14], 200)
    table = pa.table({"code": codes, "label": np.sign(codes) + draw.normal(size=200)})
    pq.write_table(table, "table")
    model = model_of(run, "table", "--categories code")
    assert model == model_of(run, write_csv(table), "--categories code")
    assert "code=0.000025" in json.dumps(model)


def test_int96_times_reach_beyond_the_range_of_nanoseconds(run):
    years = np.random.default_rng(0).integers(1500, 2500, 200).tolist()
    table = pa.table({"time": [dt.datetime(year, 1, 1) for year in years], "label": years})
    pq.write_table(table, "old.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert model_of(run, "old.parquet") == model_of(run, write_csv(table))


def test_lists_and_structs_are_columns_of_a_flat_table(run):
    draw, nested, flat = random.Random(0), [], []
    for _ in range(200):
        vector = [round(draw.gauss(0, 1), 2) for _ in range(draw.choice([2, 3, 3]))]
        user = draw.choice(
            [None, *({"age": age, "home": {"city": "AB"[age % 2]}} for age in range(20, 30))]
        )
        tags, label = draw.sample(["red", "big", "old"], draw.randrange(3)), int(vector[0] > 0)
        nested.append({"v": vector, "user": user, "tags": tags, "label": label})
        places = dict(zip(["v.0", "v.1", "v.2"], [*vector, None], strict=False))
        members = {
            "user.age": user and user["age"],
            "user.home.city": user and user["home"]["city"],
        }
        flat.append({**places, **members, "tags": " ".join(tags) or None, "label": label})
    expected = model_of(run, write_csv(pa.Table.from_pylist(flat)), "--text tags")
    answers = run("predict model table.csv --probabilities")[0]
    for name in ["polars", "duckdb", "small-groups", "polars-json"]:
        WRITERS[name](pa.Table.from_pylist(nested), name)
        assert run(f"predict model {name} --probabilities")[0] == answers, name
        assert name == "polars-json" or model_of(run, name, "--text tags") == expected, name
    for name in ["polars", "polars-json"]:
        model_of(run, name, "--ignore user")
        # JSON lines also keep the parent's name, for the members that come later.
        parent = ["user"] if name == "polars-json" else []
        assert sorted(roles()) == sorted([*flat[0], *parent])
        assert [own for own, role in roles().items() if role == "ignored"] == [*members, *parent]
    pq.write_table(pa.Table.from_pylist([{**nested[0], "v": [1.0] * 4, "tags": ["red"]}]), "long")
    assert 'column "v" has lists of more than 3 values' in run("predict model long")[1]


def test_the_index_of_a_frame_is_not_taken_for_its_labels(run):
    frame = by_pandas(sales()).sample(frac=1, random_state=0)
    frame.to_parquet("unnamed")
    frame.rename_axis("row_id").to_parquet("named")
    model_of(run, "unnamed")
    assert list(roles()) == list(frame)
    model_of(run, "named")
    assert list(roles()) == ["row_id", *frame]


def test_only_the_columns_that_a_model_needs_are_read(run, tmp_path):
    pq.write_table(sales(), "table")
    model_of(run, "table", "--ignore city")
    answers = run("predict model table")[0]
    group, file = (
        pq.read_metadata("table").row_group(0),
        bytearray((tmp_path / "table").read_bytes()),
    )
    for column in [group.column(2), group.column(8)]:
        start, length = column.dictionary_page_offset, column.total_compressed_size
        file[start : start + length] = b"\xff" * length
    (tmp_path / "table").write_bytes(file)
    assert run("predict model table")[0] == answers
    assert "table: this Parquet file is damaged" in run("eval model table", 1)[1]


def test_a_folder_of_parts_is_one_table(run, tmp_path):
    table = sales().drop_columns("city")
    region = pa.array([None if at % 5 == 0 else ["a/b", "São Paulo"][at % 2] for at in range(300)])
    table = table.add_column(0, "region", region)
    ds.write_dataset(
        table, "hive", format="parquet", partitioning=["region"], partitioning_flavor="hive"
    )
    for name in ["_SUCCESS", ".part-0.parquet.crc", "README.md"]:
        (tmp_path / "hive" / name).write_text("x")
    whole = ds.dataset("hive", partitioning="hive", exclude_invalid_files=True).to_table()
    assert model_of(run, "hive") == model_of(run, write_csv(whole.select(table.column_names)))
    scores, said = run("eval model hive --json")
    assert json.loads(scores)["examples"] == 300 and "left out 1 file not in Parquet" in said

    (tmp_path / "parts").mkdir()
    for number in range(12):
        pq.write_table(
            table.slice(0, 0) if number == 0 else table.slice(25 * number, 25),
            f"parts/part.{number}.parquet",
        )
    assert model_of(run, "parts") == model_of(run, write_csv(table.slice(25)))
    (tmp_path / "parts" / "_delta_log").mkdir()
    assert "a table of Delta Lake" in run("predict model parts", 1)[1]


def test_a_column_that_only_a_later_part_has_is_learned(run):
    draw = np.random.default_rng(0)
    x, late = draw.normal(size=(2, 400))
    table = pa.table({"x": x, "late": late, "label": late > 0})
    pq.write_table(table.slice(0, 100).drop_columns("late"), "first")
    pq.write_table(table.slice(100), "second")
    scores = json.loads(run("train linear first second -o model --test second --json")[0])
    assert scores["test"]["accuracy"] > 0.95
    assert set(run("predict model second")[0].split()) == {"true", "false"}
    assert aitken.load("model").score(table.drop_columns("label"), table["label"]) > 0.95


def test_pipes_and_compressed_files_give_the_same_model(run, tmp_path):
    for name in ["polars", "polars-json"]:
        WRITERS[name](sales(), name)
        expected, file = model_of(run, name), (tmp_path / name).read_bytes()
        (tmp_path / "packed").write_bytes(gzip.compress(file))
        assert model_of(run, "packed") == model_of(run, "-", stdin=file) == expected
        assert run("predict model -", stdin=file)[0] == run(f"predict model {name}")[0]


def sorted_classes(rows):
    draw = np.random.default_rng(0)
    label = np.sort(draw.integers(8, size=rows))
    x = draw.normal(size=(rows, 8)) + 2 * np.eye(8)[label]
    return pa.table(
        {**{f"x{at}": x[:, at].round(3) for at in range(8)}, "label": label.astype(str)}
    )


# The shuffle buffer then holds a few thousand rows, and PSA forgets what came early.
SMALL_BUFFER = "--max-memory 32M --optimizer psa --passes 1 --task classification"


def test_one_sorted_row_group_is_mixed_as_a_sorted_csv_is(run):
    table = sorted_classes(24_000)
    pq.write_table(table, "sorted")
    pq.write_table(table.take(np.arange(0, 24_000, 10)), "test")

    def accuracy(data, flags=""):
        summary = run(f"train linear {data} -o model --test test --json {SMALL_BUFFER} {flags}")[0]
        return json.loads(summary)["test"]["accuracy"]

    assert accuracy("sorted") > accuracy(write_csv(table)) - 0.01
    assert accuracy("sorted") > accuracy("sorted", "--shuffle off") + 0.2


def test_threads_share_a_row_group_and_keep_its_order(run):
    table = sorted_classes(12_000)
    pq.write_table(table, "table", data_page_size=2000)
    flags = "--shuffle off --optimizer psa --task classification"
    assert model_of(run, "table", f"{flags} --threads 4") == model_of(run, write_csv(table), flags)


def test_only_sorted_rows_need_a_temporary_copy(run, monkeypatch):
    table = sorted_classes(12_000)
    pq.write_table(table, "sorted")
    pq.write_table(table.take(np.random.default_rng(1).permutation(12_000)), "shuffled")
    monkeypatch.setenv("TMPDIR", "absent")
    for name in ["sorted", "shuffled"]:
        summary, said = run(f"train linear {name} -o model --json {SMALL_BUFFER}")
        assert json.loads(summary)["examples"] == 12_000
        assert ("cannot be copied to absent" in said) == (name == "sorted")


@pytest.mark.parametrize("writer", ["polars", "polars-json"])
def test_a_killed_run_resumes_to_the_same_model(run, binary, tmp_path, writer):
    WRITERS[writer](sorted_classes(12_000), "data")
    flags = f"train linear data --checkpoint-every 500 {SMALL_BUFFER}"
    run(f"{flags} -o whole")
    with subprocess.Popen([binary, *f"{flags} -o cut --log - -q".split()], stdout=-1) as child:
        next(line for line in child.stdout if b"checkpoint" in line)
        child.kill()
    learned = json.loads(run(f"{flags} -o cut --resume cut --json")[0])["examples"]
    assert 0 < learned < 12_000
    assert (
        run("predict cut data --probabilities")[0] == run("predict whole data --probabilities")[0]
    )


def test_dask_learns_each_row_of_a_sorted_file_or_a_folder_once(run):
    table = sorted_classes(4000)
    pq.write_table(table, "sorted", row_group_size=1500)
    WRITERS["polars-json"](table, "lines")
    table = table.append_column("fold", pa.array(np.arange(4000) % 5))
    pq.write_to_dataset(table, "hive", partition_cols=["fold"])
    for name in ["sorted", "lines", "hive"]:
        model = aitken.dask.fit(aitken.LinearClassifier(), name, workers=2, rounds=2)
        assert model.report_["examples"] == 4000
        assert model.score(name) > aitken.LinearClassifier().fit(name).score(name) - 0.02
    assert model.inspect()["columns"][0]["name"] == "fold"


def test_damaged_parquet_is_an_error_and_never_a_panic(tmp_path, capfd):
    path = tmp_path / "table"
    pq.write_table(sales(40).drop_columns("shop"), path, compression="none", store_schema=False)
    model, file, draw = (
        aitken.LinearClassifier(threads=1).fit(path),
        path.read_bytes(),
        random.Random(0),
    )
    causes = []
    for _ in range(200):
        damaged = bytearray(file)
        damaged[draw.randrange(5, len(file))] = draw.randrange(256)
        path.write_bytes(damaged)
        try:
            model.predict(path)
        except ValueError as error:
            causes.append(str(error))
    assert sum("Parquet file is damaged" in cause for cause in causes) > 10
    assert all(cause.startswith(str(path)) for cause in causes)
    assert "panicked" not in capfd.readouterr().err


def test_faults_in_parquet_name_the_place_and_the_cause(run, tmp_path):
    table = sales()
    pq.write_table(table, "table", row_group_size=100)
    model_of(run, "table", "--format parquet")
    run("train linear table -o again --resume model --format parquet")
    (tmp_path / "cut").write_bytes((tmp_path / "table").read_bytes()[:-9])
    pq.write_table(table.drop_columns("city"), "narrow")
    labels = pa.array(table["label"].to_pylist(), mask=np.arange(300) == 249)
    pq.write_table(table.set_column(8, "label", labels), "gap", row_group_size=100)
    pq.write_table(table.slice(0, 0), "empty")
    for arguments, cause in [
        ("train linear cut -o new", "cut: this Parquet file is damaged, cut short"),
        ("train linear gap -o new", "gap: row 250: this row has no label"),
        ("train linear empty -o new", "empty: there are no rows"),
        ("train linear table -o new --format csv", "this is Parquet"),
        (f"train linear {write_csv(table)} -o new --format parquet", "not a Parquet file"),
        ("predict model narrow --skip-bad-lines", 'no column "city"'),
    ]:
        assert cause in run(arguments, 1)[1]
    assert json.loads(run("eval model gap --skip-bad-lines --json")[0])["examples"] == 299
    maps = pa.array([[("a", 1)]] * 300, pa.map_(pa.string(), pa.int8()))
    pq.write_table(table.add_column(0, "extra", maps), "maps")
    assert '"extra" has the type Map, and is left out' in run("train linear maps -o new")[1]
    (tmp_path / "header").write_text("PAR1,PAR2,label\n1,2,a\n2,1,b\n")
    model_of(run, "header")
    assert list(roles()) == ["PAR1", "PAR2", "label"]


def lines_of(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def test_json_lines_are_read_however_they_are_saved(run):
    draw = random.Random(0)
    rows = [
        {"size": size, "colour": draw.choice(["rød", "blå", None]), "label": size > 5}
        for size in (draw.randrange(100) / 10 for _ in range(100))
    ]
    rows[0]["colour"] = "rød"
    text = lines_of(rows)
    expected = model_of(run, "-", stdin=text.encode())
    for saved in [
        ("\n" + text.replace("\n", " \r\n\r\n")).encode("utf-8-sig"),
        text.rstrip().encode("utf-16"),
        text.replace(', "colour": null', "").encode(),
        text.replace("null", "NaN").encode(),
        text.replace("\\u00e5", "a\u030a").encode(),
    ]:
        assert model_of(run, "-", "--format jsonl", saved) == expected
    answers = run("predict model - --probabilities", stdin=text.encode())[0]
    renamed = lines_of({"Colour": row["colour"], "SIZE": row["size"]} for row in rows)
    assert run("predict model - --probabilities", stdin=renamed.encode()) == (answers, "")
    said = run("predict model -", stdin=text.replace("size", "width").encode())[1]
    assert 'lack the key "size", and have "width"' in said
    assert "not a column of the model" in run("predict model -", 1, b'{"a": 1}\n')[1]


def test_keys_that_first_appear_late_are_learned(run, tmp_path):
    draw = random.Random(0)
    early = [{"x": draw.random(), "label": draw.choice("ab")} for _ in range(5000)]
    late = [
        {"x": draw.random(), "n": draw.gauss(0, 1), "k": draw.choice("uv")} for _ in range(2000)
    ]
    late = [{**row, "label": "ab"[row["n"] + (row["k"] == "u") > 0.5]} for row in late]
    (tmp_path / "train").write_text(lines_of(early + late[:1500]))
    (tmp_path / "test").write_text(lines_of(late[1500:]))
    scores = json.loads(run("train linear train -o model --test test --json")[0])["test"]
    assert scores["accuracy"] > 0.95


def test_faults_in_json_name_the_place_and_the_cause(run, tmp_path):
    rows = [{"size": at % 7, "label": "ab"[at % 2]} for at in range(20)]
    good, frame = lines_of(rows), pd.DataFrame(rows)
    for text, cause in [
        (good + '\n{"size": 1, "label": }\n' + good, "data:22: this line is not valid JSON"),
        (good + '{"size": 1, "la', "data:21: this line ends in the middle"),
        (good + "[1, 2]\n", "data:21: this line is not a JSON object"),
        (good + '{"size": 1}\n', "data:21: this row has no label"),
        (frame.to_json(orient="records"), "data: this is one JSON array"),
        (frame.to_json(orient="records", indent=2), "data: this is one JSON array"),
        (frame.to_json(orient="values"), "data: this is a JSON array of arrays"),
        (frame.to_json(), "data: this is one JSON object that holds a whole table"),
        (frame.to_json(orient="split"), "data: this is one JSON object that holds a whole table"),
        (frame.to_json(indent=2), "data: this is JSON with objects of several lines"),
    ]:
        (tmp_path / "data").write_text(text)
        assert re.search(re.escape(cause) + ".*\nhelp: ", run("train linear data -o model", 1)[1])
    broken = (good + "{oops}\n" + good).encode()
    summary = run("train linear - -o model --skip-bad-lines --json", stdin=broken)[0]
    assert (json.loads(summary)["examples"], json.loads(summary)["skipped"]) == (40, 1)
    answers = run("predict model - --skip-bad-lines", stdin=broken)[0].split()
    assert len(answers) == 41 and answers.index("?") == 20
