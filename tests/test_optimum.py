"""On tables, the default ends at the batch optimum, whatever the weights, order and shards."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, recall_score, roc_auc_score, root_mean_squared_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from aitken import LinearClassifier, LinearRegressor, load
from benchmarks import generated_tables as generated


def logistic(**options):
    return make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000, tol=1e-7, **options))


def halves(X, y):
    cut = len(y) * 3 // 4
    return (X[:cut], y[:cut]), (X[cut:], y[cut:])


def rmse(model, test):
    return root_mean_squared_error(test[1], model.predict(test[0]))


def loss(model, test):
    return log_loss(test[1], model.predict_proba(test[0]), labels=model.classes_)


def awkward_columns(kind, random):
    x = random.uniform(1, 3, 4000)
    noise = random.normal(size=(len(x), 3))
    if kind == "difference":
        return np.column_stack([1e5 * x, 1e5 * x + 30 * noise[:, 0]]), 100 * noise[:, 0]
    if kind == "polynomial":
        return np.column_stack([x**power for power in range(1, 7)]), 30 * np.sin(4 * x)
    if kind == "duplicates":
        columns = [x, x, 2 * x + noise[:, 0], noise[:, 0], np.full(len(x), 7.0), 0 * x]
        return np.column_stack(columns), 10 * x + noise[:, 0]
    return np.column_stack([1.7e9 + 1e6 * x, 1e-9 * noise[:, 0]]), 10 * x + 5 * noise[:, 0]


@pytest.mark.parametrize("shuffle", [True, False])
@pytest.mark.parametrize("kind", ["difference", "polynomial", "duplicates", "scales"])
def test_a_regressor_ends_at_least_squares(kind, shuffle):
    random = np.random.default_rng(0)
    X, y = awkward_columns(kind, random)
    train, test = halves(X, y + random.normal(size=len(y)))
    best = make_pipeline(StandardScaler(), LinearRegression(tol=1e-12)).fit(*train)
    assert rmse(LinearRegressor(passes=1, shuffle=shuffle).fit(*train), test) < 1.005 * rmse(
        best, test
    )


@pytest.mark.parametrize(
    ("rows", "columns", "classes"),
    [(3000, 2, 2), (6000, 12, 7), (8000, 150, 12), (8000, 10, 200), (400, 600, 2)],
)
def test_a_classifier_is_as_good_as_logistic_regression(rows, columns, classes):
    train, test = halves(*generated.correlated(rows, columns, classes, seed=0))
    known = np.isin(test[1], train[1])
    test = (test[0][known], test[1][known])
    best = loss(logistic().fit(*train), test)
    assert loss(LinearClassifier(passes=1).fit(*train), test) < 1.005 * best
    assert loss(LinearClassifier().partial_fit(*train), test) < 1.06 * best


def test_separable_classes_get_the_weights_of_logistic_regression():
    X = np.random.default_rng(0).normal(size=(500, 4))
    y = X @ [3, -2, 1, 0] > 0
    scaler, best = logistic().fit(X, y)
    assert LinearClassifier().fit(X, y).coef_ == pytest.approx(best.coef_ / scaler.scale_, abs=0.01)


@pytest.mark.parametrize("classes", [2, 5, 40])
def test_many_blocks_end_where_one_does(classes):
    train, test = halves(*generated.correlated(160_000, 16, classes, seed=1))
    whole, in_blocks = LinearClassifier().fit(*train), LinearClassifier(max_memory="18M")
    assert loss(in_blocks.fit(*train), test) < 1.003 * loss(whole, test)


def test_flipped_labels_do_not_blur_the_boundary_of_a_long_stream(tmp_path):
    random = np.random.default_rng(0)
    X, truth = random.normal(size=(200_000, 40)), random.normal(size=40)
    y = (X @ truth > 0) ^ (random.random(len(X)) < 0.05)
    fits = [LinearClassifier(max_memory="24M", loss=own).fit(X, y) for own in [None, "logistic"]]
    robust, plain = (np.mean(fit.predict(X) != (X @ truth > 0)) for fit in fits)
    assert robust < plain / 2
    assert fits[0].predict_proba(10 * truth[None])[0] == pytest.approx([0.05, 0.95], abs=0.01)


def test_l1_gives_the_lasso_and_a_tiny_one_changes_nothing():
    X, y = generated.correlated(3000, 30, 6, seed=2)
    plain, tiny = (LinearClassifier(l1=l1).fit(X, y).predict_proba(X) for l1 in [0, 1e-9])
    assert tiny == pytest.approx(plain, abs=2e-3)
    z = StandardScaler().fit_transform(X)
    y = z[:, 3] - 2 * z[:, 17] + np.random.default_rng(0).normal(size=len(z))
    best = Lasso(alpha=0.05, tol=1e-10).fit(z, y).coef_
    found = LinearRegressor(l1=0.05 * len(y), l2=0).fit(z, y).coef_
    assert found == pytest.approx(best, abs=5e-3)
    assert np.array_equal(found == 0, best == 0)


@pytest.mark.parametrize("shuffle", ["auto", "off"])
def test_heavy_rows_get_their_share(aitken, shuffle):
    rows = ["-1 1 |f a\n"] * 4900 + ["1 147 |f a\n"] * 100
    (data := aitken.work / "rows.vw").write_text(
        "".join(np.random.default_rng(0).permutation(rows))
    )

    def answer(*flags):
        aitken.run("train", "linear", data, "-o", aitken.model, "--shuffle", shuffle, *flags)
        return aitken.run("predict", aitken.model, data, *([] if flags else ["--probabilities"]))

    label, probability = answer().split()[:2]
    slack = 0.005 if shuffle == "auto" else 0.02
    assert (label, float(probability)) == ("1", pytest.approx(0.75, abs=slack))
    assert float(answer("--loss", "squared").split()[0]) == pytest.approx(0.5, abs=slack)


@pytest.mark.parametrize("rarity", [6, 7.5])
def test_balanced_classes_have_the_recall_of_logistic_regression(rarity):
    random = np.random.default_rng(0)
    X = random.normal(size=(120_000, 8))
    y = random.random(len(X)) < expit(1.5 * X[:, 0] + X[:, 1] - rarity)
    train, test = (X[:30_000], y[:30_000]), (X[30_000:], y[30_000:])
    balanced = {"class_weight": "balanced"}
    models = [logistic(**balanced).fit(*train), LinearClassifier(**balanced).fit(*train)]
    models.append(LinearClassifier(**balanced).partial_fit(*train))
    best, found, streamed = (recall_score(test[1], own.predict(test[0])) for own in models)
    assert found == pytest.approx(best, abs=0.01)
    assert streamed == pytest.approx(best, abs=0.05)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_row_of_weight_zero_is_no_row(method):
    X, y = generated.correlated(2000, 5, 3, seed=3)
    weights = np.random.default_rng(0).integers(2, size=len(y))
    kept = weights > 0
    without = getattr(LinearClassifier(), method)(X[kept], y[kept])
    spoiled = np.where(kept[:, None], X, 1e6), np.where(kept, y, 0)
    weighted = getattr(LinearClassifier(), method)(*spoiled, sample_weight=weights)
    assert weighted.predict_proba(X) == pytest.approx(without.predict_proba(X), abs=1e-3)


@pytest.mark.parametrize(("columns", "density"), [(30, 0.3), (3000, 0.01)])
def test_counts_give_one_model_as_an_array_and_as_a_sparse_matrix(columns, density):
    random = np.random.default_rng(0)
    X = random.poisson(density * random.exponential(size=columns), (1500, columns))
    y = X @ random.normal(size=columns) > 0
    forms = [X, sparse.csr_matrix(X)]
    dense, compressed = (LinearClassifier().fit(own, y).predict_proba(own) for own in forms)
    assert dense == pytest.approx(compressed, abs=2e-3)


def test_a_series_in_time_order_learns_what_its_shuffled_copy_does():
    train, test = halves(*generated.series(40_000, seed=0))
    one_by_one = LinearClassifier()
    for row, label in zip(*train, strict=True):
        one_by_one.learn_one(dict(zip("abcd", row, strict=True)), label)

    def auc(model, rows=test[0]):
        return roc_auc_score(test[1], model.predict_proba(rows)[:, 1])

    best = auc(logistic().fit(*train))
    assert auc(LinearClassifier(shuffle=False).fit(*train)) > best - 0.005
    assert auc(LinearClassifier().partial_fit(*train)) > best - 0.005
    assert auc(one_by_one, pd.DataFrame(test[0], columns=list("abcd"))) > best - 0.005
    assert auc(LinearClassifier(drift=True).fit(*train)) > best - 0.005


@pytest.mark.parametrize("kind", [LinearClassifier, LinearRegressor])
def test_drift_follows_a_rule_that_turns_over(kind):
    X = np.random.default_rng(0).normal(size=(70_000, 5))
    y = X @ [2, 1, 0, 0, -1] * np.where(np.arange(len(X)) < 60_000, 1, -1)
    y = y > 0 if kind is LinearClassifier else y + np.random.default_rng(1).normal(0, 0.1, len(y))
    with pytest.warns(UserWarning, match="error has risen"):
        model = kind(drift=True).fit(X[:-5000], y[:-5000])
    assert model.score(X[-5000:], y[-5000:]) > 0.97


@pytest.mark.parametrize("classes", [0, 2, 4, 40])
@pytest.mark.parametrize("way", ["merge", "resume", "merge from a base"])
def test_stores_that_differ_end_where_one_run_does(aitken, classes, way):
    frame = generated.stores(40_000, classes, seed=0)
    train, test = frame[:30_000], frame[30_000:]
    files = [aitken.work / f"{number}.csv" for number in range(4)]
    for file, (_, rows) in zip(files, train.groupby("store"), strict=True):
        rows.to_csv(file, index=False)
    models = [file.with_suffix(".model") for file in files]

    def learn(data, model, *flags):
        aitken.run("train", "linear", *data, "-o", model, "--quiet", *flags)

    def score():
        model, rows = load(aitken.model), (test.drop(columns="target"), test["target"])
        return loss(model, rows) if classes else rmse(model, rows)

    learn(files, aitken.model)
    best = score()
    learn(files[:1], models[0])
    for before, file, model in zip(models, files[1:], models[1:], strict=False):
        start = {"merge": [], "resume": ["--resume", before]}.get(way, ["--resume", models[0]])
        learn([file], model, *start)
    base = {"merge": models, "resume": models[-1:]}.get(way, [*models[1:], "--base", models[0]])
    aitken.run("merge", *base, "-o", aitken.model)
    assert score() < (1.01 if classes else 1.0005) * best


def test_shards_with_different_shares_of_a_class_give_the_share_of_all(aitken):
    random = np.random.default_rng(0)
    X = random.normal(size=(6000, 2))
    y = (random.random(len(X)) < expit(X[:, 0] - np.repeat([4, 0], 3000))).astype(int)
    models = [aitken.work / name for name in ["rare", "common"]]
    for model, rows in zip(models, [slice(3000), slice(3000, None)], strict=True):
        LinearClassifier().fit(X[rows], y[rows]).save(model)
    aitken.run("merge", *models, "-o", aitken.model)
    resumed = load(models[0]).set_params(shuffle=True).partial_fit(X[3000:], y[3000:])
    for model in [load(aitken.model), resumed]:
        assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.04)


def test_a_class_that_comes_last_in_a_run_of_its_own_does_not_take_over():
    X, y = generated.correlated(3000, 4, 3, seed=5)
    order, best = np.argsort(y == 2, kind="stable"), logistic().fit(X, y).score(X, y)
    assert LinearClassifier().partial_fit(X[order], y[order]).score(X, y) > best - 0.06


def test_the_first_answers_of_a_wide_stream_are_moderate():
    X = np.random.default_rng(0).normal(size=(300, 200))
    assert LinearClassifier().partial_fit(X, X[:, 0] > 0).report_["progressive_loss"] < 2
    y = X.sum(axis=1)
    assert LinearRegressor().partial_fit(X, y).report_["progressive_loss"] < y.var()


def test_a_compact_export_keeps_weights_that_cancel(tmp_path):
    X, y = awkward_columns("polynomial", np.random.default_rng(0))
    model = LinearRegressor().fit(X, y)
    model.export(tmp_path / "small", "compact")
    assert np.array_equal(load(tmp_path / "small").predict(X), model.predict(X))


def test_labels_that_are_prices_such_as_999_are_learned():
    X = np.tile(np.eye(20), (30, 1))
    y = X @ [*np.linspace(9.99, 49.99, 19), 999]
    assert LinearRegressor().fit(X, y).predict(X) == pytest.approx(y, abs=0.1)


@pytest.mark.parametrize("classes", [2, 5])
def test_fifty_updates_of_a_saved_model_end_where_one_run_does(classes, tmp_path):
    (X, y), test = halves(*generated.correlated(20_000, 20, classes, seed=4))
    model = LinearClassifier().fit(X[::50], y[::50])
    for update in range(1, 50):
        model.save(tmp_path / "model")
        model = load(tmp_path / "model").set_params(shuffle=update % 2 == 0)
        model.partial_fit(X[update::50], y[update::50])
    assert loss(model, test) < 1.005 * loss(LinearClassifier().fit(X, y), test)
