"""The Poisson and quantile losses, against scikit-learn."""

import json
import pickle

import numpy as np
import onnxruntime
import pytest
from scipy import sparse
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import mean_pinball_loss, mean_poisson_deviance

from aitken import LinearRegressor
from benchmarks.losses import optimum, synthetic


def fit(frame, quantile, **options):
    loss = {"loss": "poisson"} if quantile is None else {"loss": "quantile", "quantile": quantile}
    return LinearRegressor(**loss, **options).fit(frame.drop(columns="target"), frame["target"])


def loss_of(model, frame, quantile):
    predicted = model.predict(frame.drop(columns="target"))
    if quantile is None:
        return mean_poisson_deviance(frame["target"], predicted)
    return mean_pinball_loss(frame["target"], predicted, alpha=quantile)


@pytest.mark.parametrize(
    ("kind", "quantile", "scale"),
    [
        ("counts", None, 1),
        ("overdispersed", None, 1e9),
        ("normal", 0.01, 1e-6),
        ("heavy tails", 0.5, 1),
        ("heteroscedastic", 0.9, 1e9),
        ("five values", 0.5, 1),
    ],
)
def test_the_default_ends_at_the_optimum(kind, quantile, scale):
    train, test = synthetic(kind, 2000, scale), synthetic(kind, 4000, scale, seed=1)
    excess = loss_of(fit(train, quantile), test, quantile) / optimum(train, test, quantile) - 1
    assert excess < 0.003


@pytest.mark.parametrize("quantile", [None, 0.95])
def test_many_blocks_end_near_one(quantile):
    train, test = synthetic("overdispersed", 30_000), synthetic("overdispersed", 4000, seed=1)
    one, many = fit(train, quantile), fit(train, quantile, max_memory="17M")
    assert 0 < abs(loss_of(many, test, quantile) / loss_of(one, test, quantile) - 1) < 0.01


def test_weighted_counts_have_scikit_learns_coefficients():
    frame = synthetic("counts", 1000)
    X, y = frame.iloc[:, :6].to_numpy(), frame["target"]
    weights = np.random.default_rng(0).integers(4, size=len(y))
    peer = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-10).fit(X, y, weights)
    model = LinearRegressor(loss="poisson", l2=0).fit(X, y, weights)
    np.testing.assert_allclose(model.coef_, peer.coef_, atol=1e-3)
    np.testing.assert_allclose(np.exp(X @ model.coef_ + model.intercept_), model.predict(X), 1e-5)


@pytest.mark.parametrize("optimizer", ["newton", "psa"])
def test_eval_and_onnx_apply_the_link(aitken, tmp_path, optimizer):
    frame = synthetic("counts", 500).drop(columns="group")
    frame.to_csv(tmp_path / "data.csv", index=False)
    for quantile, key in [(0.9, "pinball_loss"), (None, "poisson_deviance")]:
        model = fit(frame, quantile, optimizer=optimizer)
        model.save(tmp_path / "model")
        scores = json.loads(aitken.run("eval", tmp_path / "model", tmp_path / "data.csv", "--json"))
        assert scores[key] == pytest.approx(loss_of(model, frame, quantile))
    aitken.run("export", tmp_path / "model", "--to", "onnx", "-o", tmp_path / "model.onnx")
    X = frame.drop(columns="target")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    [values] = session.run(None, {"features": X.to_numpy(np.float32)})
    np.testing.assert_allclose(values, model.predict(X), rtol=1e-4)


def test_counts_are_learned_one_by_one():
    model, rng = LinearRegressor(loss="poisson"), np.random.default_rng(0)
    for x in rng.uniform(size=600):
        model.learn_one({"x": x}, rng.poisson(1000 * np.exp(x)))
    with pytest.raises(ValueError, match="negative"):
        model.learn_one({"x": 0.5}, -1)
    for own in [model, pickle.loads(pickle.dumps(model))]:
        assert own.predict_one({"x": 1.0}) == pytest.approx(1000 * np.e, rel=0.02)


def test_wide_sparse_data_is_learned_by_psa():
    rng, (rows, words) = np.random.default_rng(0), (12_000, 2000)
    columns = (words * rng.uniform(size=(rows, 10)) ** 3).astype(int).ravel()
    X = sparse.csr_array((np.ones(len(columns)), (np.repeat(np.arange(rows), 10), columns)))
    score, cut = X @ rng.normal(scale=0.25, size=X.shape[1]) + 2, 10_000
    y = rng.poisson(np.exp(score))
    model = LinearRegressor(loss="poisson", optimizer="psa").fit(X[:cut], y[:cut])
    peer = PoissonRegressor(alpha=1e-3, max_iter=1000).fit(X[:cut], y[:cut])
    ours, theirs = (mean_poisson_deviance(y[cut:], own.predict(X[cut:])) for own in [model, peer])
    assert ours < 1.25 * theirs
    model = LinearRegressor(loss="quantile", quantile=0.9, optimizer="psa").fit(X[:cut], y[:cut])
    predicted, constant = model.predict(X[cut:]), np.full(rows - cut, np.quantile(y, 0.9))
    ours, trivial = (mean_pinball_loss(y[cut:], own, alpha=0.9) for own in [predicted, constant])
    assert ours < 0.75 * trivial and 0.8 < np.mean(y[cut:] <= predicted) < 0.95
