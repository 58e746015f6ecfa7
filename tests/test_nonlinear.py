"""`--nonlinear`, on synthetic tables whose true function is known, and on real ones."""

import json
import pickle
import subprocess

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.datasets import dump_svmlight_file

import aitken.dask as on_dask
from aitken import LinearClassifier, LinearRegressor
from benchmarks import linear_sets

NOISE = 0.3


def table(rows, seed):
    """A curve in `bent`, a line in `straight`, and a cross of `colour` and `switch`."""
    random = np.random.default_rng(seed)
    columns = ["bent", "straight", "switch", "idle"]
    frame = pd.DataFrame(random.uniform(-2, 2, (rows, 4)).round(2), columns=columns)
    frame["colour"] = random.choice(["red", "green", "blue"], rows)
    sign = frame.colour.map({"red": 1, "green": -1, "blue": 0})
    truth = frame.bent**2 + 3 * frame.straight + 2 * sign * np.sign(frame.switch)
    return frame.assign(target=(truth + random.normal(0, NOISE, rows)).round(3))


def split(frame):
    return frame.drop(columns="target"), frame.target


def rmse(model, frame):
    x, y = split(frame)
    return np.sqrt(np.mean((model.predict(x) - y) ** 2))


@pytest.fixture
def train(aitken):
    def run(frame, *flags, model=aitken.model):
        frame.to_csv(aitken.work / "train.csv", index=False)
        command = ["train", "linear", aitken.work / "train.csv", "-o", model, "-q", "--json"]
        return json.loads(aitken.run(*command, *flags))

    return run


@pytest.fixture
def score(aitken):
    def run(frame, key="rmse"):
        frame.to_csv(aitken.work / "test.csv", index=False)
        return json.loads(aitken.run("eval", aitken.model, aitken.work / "test.csv", "--json"))[key]

    return run


@pytest.fixture(scope="module")
def fitted():
    return LinearRegressor(nonlinear=True).fit(*split(table(3000, 0)))


def test_it_nears_the_noise_and_answers_one_row_as_it_does_many(fitted):
    test = table(1500, 1)
    assert rmse(fitted, test) < 1.5 * NOISE
    x = split(test)[0]
    alone = [fitted.predict_one(row) for row in x[:40].to_dict("records")]
    assert alone == list(pickle.loads(pickle.dumps(fitted)).predict(x)[:40])


def test_the_command_gives_that_model_on_any_number_of_threads(aitken, train, score, fitted):
    train(table(3000, 0), "--nonlinear", "--threads", 1)
    first = aitken.model.read_bytes()
    train(table(3000, 0), "--nonlinear", "--threads", 3)
    assert aitken.model.read_bytes() == first
    assert score(table(500, 1)) == pytest.approx(rmse(fitted, table(500, 1)), rel=1e-4)


def test_a_linear_table_gets_the_linear_model_and_no_hint(train, score):
    frame = table(4000, 0).eval("target = straight - bent + idle * 0")
    frame["target"] += np.random.default_rng(0).normal(size=len(frame))
    assert "nonlinear_gain" not in train(frame[:3000])
    linear = score(frame[3000:])
    assert train(frame[:3000], "--nonlinear")["nonlinear"]["trees"] == 0
    assert score(frame[3000:]) == linear
    assert train(table(2000, 0))["nonlinear_gain"] > 0.3


def test_values_beyond_the_first_rows_follow_the_line_and_missing_ones_are_usual(fitted):
    x = pd.DataFrame({"bent": 1, "straight": [0, 20, np.nan], "switch": 1, "idle": 0})
    x["colour"] = "red"
    usual, far, missing = fitted.predict(x)
    assert far - usual == pytest.approx(60, abs=3)
    assert missing == pytest.approx(usual, abs=0.5)
    assert np.isfinite(fitted.predict(x.assign(colour="mauve", bent=1e20))).all()


def test_being_missing_can_matter_in_a_cross():
    random = np.random.default_rng(0)
    x = pd.DataFrame({"a": random.integers(-1, 2, 3000) * 0.5, "b": random.normal(size=3000)})
    x.loc[random.random(3000) < 0.3, "a"] = np.nan
    y = x.a.isna() != (x.b > 0)
    assert LinearClassifier(nonlinear=True).fit(x[:2000], y[:2000]).score(x[2000:], y[2000:]) > 0.98
    x = x.to_numpy()
    assert LinearClassifier(nonlinear=True).fit(x[:2000], y[:2000]).score(x[2000:], y[2000:]) > 0.98


def test_pairs_of_many_levels_get_weights_of_their_own(train, score):
    random = np.random.default_rng(0)
    users, items = random.integers(300, size=(2, 1500))
    liking, rows = random.normal(size=1500), random.integers(1500, size=8000)
    frame = pd.DataFrame({"user": users[rows], "item": items[rows]}).map("c{}".format)
    frame["target"] = liking[rows] + random.normal(0, NOISE, 8000)
    assert train(frame[:6000], "--nonlinear")["nonlinear"]["crossed_levels"] > 1000
    assert score(frame[6000:]) < 1.6 * NOISE


def test_sparse_rows_and_several_classes(aitken):
    random = np.random.default_rng(0)
    x = random.normal(size=(3000, 8)) * (random.random((3000, 8)) < 0.3)
    x[:, 0] = random.normal(size=3000)
    y = np.where(x[:, 1] == 0, np.abs(x[:, 0]) > 0.7, 2)
    paths = [aitken.work / name for name in ["train", "test"]]
    for path, rows in zip(paths, [slice(2000), slice(2000, None)], strict=True):
        dump_svmlight_file(x[rows], y[rows], str(path), zero_based=False)
    assert linear_sets.accuracy(aitken, paths, "--nonlinear") > 98
    matrix = scipy.sparse.csr_matrix(x)
    model = LinearClassifier(nonlinear=True).fit(matrix[:2000], y[:2000])
    assert model.score(matrix[2000:], y[2000:]) > 0.98


def test_counts_and_quantiles(train, score):
    frame = table(5000, 0)
    rate = np.exp(frame.bent**2 / 2)
    counts = frame.assign(target=np.random.default_rng(0).poisson(rate))
    train(counts[:3000], "--nonlinear", "--loss", "poisson")
    assert score(counts[3000:], "poisson_deviance") < 1.25
    model = LinearRegressor(nonlinear=True, loss="quantile", quantile=0.9).fit(*split(frame[:3000]))
    x, y = split(frame[3000:])
    assert np.mean(y < model.predict(x)) == pytest.approx(0.9, abs=0.04)
    assert rmse(model, frame[3000:]) < 1


def test_later_blocks_are_learned_and_may_cover_new_ground(train, score):
    """In order of `bent`, the first block has none of the values that the test asks for."""
    frame = table(20_000, 0)
    train(frame.sort_values("bent"), "--nonlinear", "--max-memory", "24M", "--shuffle", "off")
    assert score(table(1000, 1)) < 2.5 * NOISE
    train(frame, "--nonlinear", "--max-memory", "24M")
    assert score(table(1000, 1)) < 1.4 * NOISE


def test_partial_fit_and_learn_one_grow_trees_as_rows_come():
    model, (x, y) = LinearRegressor(nonlinear=True), split(table(1700, 0))
    for start in range(0, 1500, 250):
        model = pickle.loads(pickle.dumps(model))
        model.partial_fit(x[start : start + 250], y[start : start + 250])
    for row, label in zip(x[1500:].to_dict("records"), y[1500:], strict=True):
        model.learn_one(row, label)
    assert rmse(model, table(500, 1)) < 2.5 * NOISE


def test_resuming_gains_and_a_compact_export_predicts_alike(aitken, binary, train, score):
    train(table(300, 0), "--nonlinear")
    before = score(table(1000, 1))
    train(table(3000, 2), "--resume", aitken.model)
    after = score(table(1000, 1))
    assert after < min(0.8 * before, 2 * NOISE)
    export = [binary, "export", aitken.model, "-o", aitken.work / "exported", "-q", "--to"]
    refused = subprocess.run([*export, "liblinear"], capture_output=True, text=True)
    assert refused.returncode == 2 and "--nonlinear" in refused.stderr
    subprocess.run([*export, "compact"], check=True)
    (aitken.work / "exported").replace(aitken.model)
    assert score(table(1000, 1)) == after


def test_a_checkpoint_goes_on_exactly(aitken, train):
    frame, flags = table(400, 0), ["--nonlinear", "--shuffle", "off"]

    def predictions():
        return aitken.run("predict", aitken.model, aitken.work / "train.csv")

    train(frame, *flags)
    whole = predictions()
    train(frame[:350], *flags, "--checkpoint-every", 10_000)
    train(frame[350:], "--resume", aitken.model)
    frame.to_csv(aitken.work / "train.csv", index=False)
    assert predictions() == whole


@pytest.mark.parametrize("has_base", [False, True])
def test_merged_shards_whose_classes_come_in_other_orders(aitken, train, score, has_base):
    def labelled(rows, seed):
        frame = table(rows, seed)
        return frame.assign(target=np.where(frame.target > 3 * frame.straight + 1, "hi", "lo"))

    base, shards = aitken.work / "base", [aitken.work / name for name in "ab"]
    train(labelled(700, 0), "--nonlinear", model=base)
    for seed, shard in enumerate(shards):
        rows = labelled(1000, seed + 1).sort_values("target", ascending=seed == 0)
        train(rows, *(["--resume", base] if has_base else ["--nonlinear"]), model=shard)
    aitken.run("merge", *shards, "-o", aitken.model, "-q", *(["--base", base] if has_base else []))
    assert score(labelled(1000, 9), "accuracy") > 0.92


def test_dask():
    frame = dd.from_pandas(table(6000, 0), npartitions=5)
    model = on_dask.fit(LinearRegressor(nonlinear=True), frame, workers=2, rounds=2)
    assert rmse(model, table(500, 1)) < 1.8 * NOISE


def test_shares_curves_and_crosses_are_those_of_the_true_function(aitken, fitted):
    fitted.save(aitken.model)
    x = pd.DataFrame([{"bent": 1.8, "straight": -1, "switch": 1, "idle": 1, "colour": "red"}])
    x.to_csv(aitken.work / "row.csv", index=False)
    line = aitken.run("predict", aitken.model, aitken.work / "row.csv", "--explain", "--json")
    found = json.loads(line)["explanation"]
    shares = {own["column"]: own["share"] for own in found["shares"]}
    assert found["base"] + sum(shares.values()) == pytest.approx(fitted.predict(x)[0], abs=1e-4)
    expected = {"bent": 1.8**2 - 4 / 3, "straight": -3, "switch": 1, "colour": 1, "idle": 0}
    assert shares == pytest.approx(expected, abs=0.3)

    model = json.loads(aitken.run("inspect", aitken.model, "--json"))
    curves = {own["column"]: own["points"] for own in model["curves"]}
    for column, truth in [
        ("bent", np.square),
        ("straight", lambda x: 3 * x),
        ("idle", np.zeros_like),
    ]:
        values = truth(np.array([point["value"] for point in curves[column]]))
        effects = [point["effects"][0] for point in curves[column]]
        assert effects == pytest.approx(values - values.mean(), abs=0.35)
    first, second = model["crosses"][:2]
    assert first["columns"] == ["colour", "switch"] and second["strength"] < 0.2
    assert first["strength"] == pytest.approx(2 * np.sqrt(2 / 3), rel=0.15)


@pytest.mark.parametrize("flags", [[], ["--nonlinear"]])
def test_a_cut_off_holds_on_new_rows_where_the_model_overfits(train, score, flags):
    random = np.random.default_rng(0)
    shops, x = random.integers(1500, size=12_000), random.normal(size=12_000)
    odds = random.normal(size=1500)[shops] + x + np.abs(x) - 1.5
    frame = pd.DataFrame({"shop": [f"s{own}" for own in shops], "x": x})
    frame["target"] = (odds > random.logistic(size=12_000)).astype(int)
    train(frame[:5000], "--threshold", "precision=0.7", *flags)
    assert score(frame[5000:], "labels")["1"]["precision"] == pytest.approx(0.7, abs=0.04)


def test_real_tables(aitken, tasks):
    """On bike, scikit-learn's boosted trees have 41.8. On amazon, the linear model has 0.856."""

    def scores(name, *flags):
        paths = [tasks.data / "tables" / f"{name}.{part}.csv.gz" for part in ["train", "test"]]
        return linear_sets.scores(aitken, paths, "--nonlinear", *flags)

    assert scores("bike")["rmse"] < 43
    assert scores("amazon", "--label", "ACTION")["auc"] > 0.86


def steps(rows, seed, shop="a", level=0):
    """Steps so far from a line that the trees stand in for the linear weights."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": random.integers(-20, 21, rows) / 2, "shop": shop})
    frame["z"] = random.standard_cauchy(rows).round(1)
    truth = 20 * np.sign(frame.x) * np.sign(frame.z) + 30 * np.sign(frame.z + 1) + level
    return frame.assign(target=truth + random.normal(size=rows).round(2))


def test_shops_of_other_levels_are_learned_by_a_merge_and_by_a_small_resume(aitken, train, score):
    shops = {"a": 0, "b": 500}
    test = pd.concat(steps(300, 9, *shop) for shop in shops.items())
    for shop in shops.items():
        train(steps(1500, 0, *shop), "--nonlinear", model=aitken.work / shop[0])
    aitken.run("merge", aitken.work / "a", aitken.work / "b", "-o", aitken.model, "-q")
    assert score(test) < 6
    train(steps(150, 1, "b", 500), "--resume", aitken.work / "a")
    assert score(test, "mae") < 12


def test_a_small_odd_update_does_not_undo_a_linear_model(aitken, train, score):
    frame = table(11_000, 0).eval("target = 30 * straight")
    frame["target"] += np.random.default_rng(0).normal(size=len(frame))
    train(frame[:10_000], "--nonlinear")
    train(table(150, 1).eval("target = 30 * (straight > 0)"), "--resume", aitken.model)
    assert score(frame[10_000:]) < 1.3


def test_a_pickle_holds_no_rows():
    x, y = split(table(90, 0))
    sizes = [
        len(pickle.dumps(LinearRegressor(nonlinear=True).partial_fit(x[:rows], y[:rows])))
        for rows in [30, 90]
    ]
    assert sizes[1] - sizes[0] < 60 * 8


@pytest.mark.parametrize("jitter", [0, 1e-3])
def test_copies_of_rows_do_not_pass_for_a_gain(train, jitter):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(500, 5)), columns=list("abcde"))
    frame["target"] = frame.a + frame.b > random.logistic(size=500)
    frame = frame.sample(2000, replace=True, random_state=0)
    frame[list("abcde")] += random.normal(0, jitter, (2000, 5))
    assert train(frame, "--nonlinear")["nonlinear"]["trees"] == 0


def test_a_wandering_level_is_not_learned_by_heart_and_a_real_cross_is_found(train):
    random = np.random.default_rng(1)
    frame = table(1000, 0).assign(day=pd.date_range("2020-01-01", periods=1000))
    walk = np.cumsum(random.normal(0, 0.1, 1000))
    summary = train(
        frame.assign(target=frame.straight + 3 * walk), "--nonlinear", "--label", "target"
    )
    assert summary["nonlinear"]["trees"] == 0
    summary = train(
        frame.assign(target=frame.target + walk / 3), "--nonlinear", "--label", "target"
    )
    assert summary["nonlinear"]["held_out_gain"] > 0.5


def test_the_progressive_loss_is_that_of_the_predictions(aitken, train):
    frame, path = table(1000, 0), aitken.work / "predictions"
    summary = train(frame, "--nonlinear", "--predictions", path)
    errors = pd.to_numeric(path.read_text().split(), errors="coerce") - frame.target
    assert summary["progressive_loss"] == pytest.approx(np.nanmean(errors**2) / 2, rel=0.1)
