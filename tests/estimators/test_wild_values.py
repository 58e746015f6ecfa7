"""Sentinels and rows of totals in arrays and frames."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import scipy.sparse

import aitken


def with_sentinels(rows=3000):
    """The first column decides the label. It has one early sentinel, and one late."""
    x = np.random.default_rng(0).standard_normal((rows, 3))
    y = (x[:, 0] > 0).astype(int)
    x[::50, 0], x[-5:, 0], x[7::100, 2] = -9999, 1e30, 999.9
    return x, y


def frame(x):
    return pd.DataFrame(x, columns=["a", "b", "c"])


@pytest.mark.parametrize("form", [np.array, np.float32, frame, scipy.sparse.csr_matrix])
def test_sentinels_are_missing_values_in_the_model_and_in_its_onnx_export(form, tmp_path):
    x, y = with_sentinels()
    with pytest.warns(UserWarning, match="looks like a code") as said:
        model = aitken.LinearClassifier().fit(form(x), y)
    assert "1 more like this" in str(said[0].message)
    assert model.score(form(x), y) > 0.97
    model.export(tmp_path / "model.onnx", "onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (found,) = session.run(["probabilities"], {"features": np.float32(x)})
    assert np.allclose(np.sort(found), np.sort(model.predict_proba(form(x))), atol=1e-3)


@pytest.mark.filterwarnings("ignore:.*looks like a code")
def test_the_coefficients_hold_for_ordinary_rows_and_say_so():
    x, y = with_sentinels()
    model, ordinary = aitken.LinearClassifier().fit(x, y), x[np.abs(x).max(axis=1) < 10]
    with pytest.warns(UserWarning, match="hold only for rows without one"):
        scores = ordinary @ model.coef_[0] + model.intercept_
    assert np.allclose(scores, model.decision_function(ordinary), atol=1e-3)


@pytest.mark.filterwarnings("ignore:.*looks like a code")
def test_screening_does_not_depend_on_where_the_chunks_end():
    x, y = with_sentinels()
    whole, chunked = aitken.LinearClassifier().partial_fit(x, y), aitken.LinearClassifier()
    for start in range(0, len(y), 70):
        chunked.partial_fit(x[start : start + 70], y[start : start + 70])
    assert np.array_equal(whole.decision_function(x), chunked.decision_function(x))


@pytest.mark.parametrize("form", [np.array, frame])
@pytest.mark.parametrize("place", [0, 3000])
@pytest.mark.parametrize("mean", [0, 20])
def test_a_row_of_totals_is_skipped_and_said(form, place, mean):
    random = np.random.default_rng(1)
    x = mean + random.standard_normal((3000, 3))
    y = 100 + x @ [3, -2, 1] + random.standard_normal(3000)
    data = form(np.insert(x, place, x.sum(axis=0), axis=0)), np.insert(y, place, y.sum())
    with pytest.warns(UserWarning, match=rf"X\[{place}\]: this row seems to hold the totals"):
        model = aitken.LinearRegressor().fit(*data)
    assert np.std(model.predict(form(x)) - y) < 1.05
    assert len(model.predict(data[0])) == 3001
