"""New data that cannot be what a model has learned from."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.datasets import dump_svmlight_file

from aitken import LinearClassifier

pytestmark = pytest.mark.filterwarnings("error")


def customers(seed, count):
    random = np.random.default_rng(seed)
    zips = [f"Z-{area:04}" for area in random.integers(60, size=count)]
    X = pd.DataFrame({"age": random.normal(40, 9, count), "zip": zips})
    return X, np.where(X["age"] > 40, "old", "young")


def test_other_units_categories_and_labels_are_reported_and_ordinary_rows_are_not(tmp_path):
    model, (X, y) = LinearClassifier().fit(*customers(0, 1000)), customers(1, 500)
    for size in [1, 20, 500]:
        assert model.score(X[:size], y[:size]) > 0.9
    X.assign(age=100 * X["age"]).to_csv(tmp_path / "cents.csv", index=False)
    for data in [X.assign(age=100 * X["age"]), tmp_path / "cents.csv"]:
        with pytest.warns(UserWarning, match='column "age" are far larger'):
            model.predict(data)
    with pytest.warns(UserWarning, match='hardly any value in column "zip"'):
        model.predict_proba(X.assign(zip=X["zip"].str.replace("-00", "-")))
    for score in [model.score, model.evaluate]:
        with pytest.warns(UserWarning, match="no label"):
            score(X, np.char.upper(y))


def test_a_model_that_is_still_learning_reports_other_units():
    X = np.random.default_rng(0).normal(size=(600, 3))
    model = LinearClassifier().partial_fit(X, X[:, 0] > 0)
    assert model.score(X, X[:, 0] > 0) > 0.9
    with pytest.warns(UserWarning, match='column "2" are far larger'):
        model.predict(X * [1, 100, 1])


@pytest.mark.parametrize("shape", [(10, 0.9), (2000, 0.01)])
@pytest.mark.parametrize("zero_based", [False, True])
def test_a_model_of_a_matrix_reads_its_dump_from_either_index(tmp_path, shape, zero_based):
    X = scipy.sparse.random(800, shape[0], shape[1], format="csr", random_state=0)
    y = (X @ np.random.default_rng(0).normal(size=shape[0]) > 0).astype(int)
    model = LinearClassifier().fit(X, y)
    dump_svmlight_file(X, y, str(tmp_path / "rows"), zero_based=zero_based)
    found = model.predict_proba(tmp_path / "rows")
    np.testing.assert_allclose(found, model.predict_proba(X), atol=1e-4)


def test_an_index_zero_that_comes_late_in_a_dump_is_reported(tmp_path):
    X = scipy.sparse.random(3000, 2000, 0.01, format="lil", random_state=0)
    X[:, 0], X[-1, 0] = 0, 1
    X, y = X.tocsr(), np.arange(3000) % 2
    dump_svmlight_file(X, y, str(tmp_path / "rows"))
    with pytest.warns(UserWarning, match="seem to start at 0"):
        LinearClassifier().fit(X, y).predict(tmp_path / "rows")


def test_an_option_that_does_nothing_is_reported():
    with pytest.warns(UserWarning, match="`ridge` does nothing"):
        LinearClassifier(ridge=2).fit(*customers(0, 100))
