"""Rows that come one at a time as dicts, and answers from a model that is still in training."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from river import datasets, evaluate, linear_model, metrics, preprocessing

import aitken
from aitken import CRF, LinearClassifier, LinearRegressor


def stream(count, seed=0):
    random = np.random.default_rng(seed)
    for _ in range(count):
        amount, colour = float(random.normal(100, 20)), str(random.choice(["red", "green", "blue"]))
        yield {"amount": amount, "colour": colour}, bool(amount + 30 * (colour == "red") > 110)


def learned(estimator, rows):
    for x, y in rows:
        estimator.learn_one(x, y)
    return estimator


def test_nothing_is_answered_before_the_first_row():
    assert LinearClassifier().predict_one({"a": 1}) is None
    assert LinearClassifier().predict_proba_one({"a": 1}) == {}
    assert LinearRegressor().predict_one({"a": 1}) == 0.0


def test_dicts_give_the_model_of_the_same_rows_in_a_frame():
    rows, new = list(stream(600)), [x for x, _ in stream(50, seed=1)]
    frame = pd.DataFrame([x for x, _ in rows])
    whole = LinearClassifier().partial_fit(frame, [y for _, y in rows])
    single = learned(LinearClassifier(), ((dict(reversed(x.items())), y) for x, y in rows))
    expected = whole.predict_proba(pd.DataFrame(new))
    for estimator in [single, whole]:
        found = [estimator.predict_proba_one(x) for x in new]
        np.testing.assert_allclose([[p[False], p[True]] for p in found], expected, rtol=1e-12)
        assert [estimator.predict_one(x) for x in new] == (expected[:, 1] > 0.5).tolist()
    np.testing.assert_array_equal(single.predict_proba(pd.DataFrame(new)), expected)
    assert type(single.predict_one(new[0])) is bool


def test_keys_and_classes_may_come_and_go():
    estimator = learned(LinearClassifier(), (({"n": n % 2}, n % 2) for n in range(300)))
    learned(estimator, [({"n": None, "word": "rare"}, 7), ({"n": 0}, 0), ({"n": 1}, 1)] * 50)
    assert estimator.classes_.tolist() == [0, 1, 7]
    assert [estimator.predict_one(x) for x in [{"word": "rare"}, {"n": 1, 5: 2.0}]] == [7, 1]
    assert sum(estimator.predict_proba_one({}).values()) == pytest.approx(1)


def test_bags_of_words_are_documents():
    def bag(random, topic):
        return {f"w{word}": 1 for word in random.integers(0, 300, 20) + 150 * topic}

    random = np.random.default_rng(0)
    estimator = learned(LinearClassifier(), ((bag(random, n % 3), n % 3) for n in range(900)))
    assert np.mean([estimator.predict_one(bag(random, n % 3)) == n % 3 for n in range(300)]) > 0.9


@pytest.mark.parametrize("seen", [3, 400])
def test_a_bad_row_is_refused_and_changes_nothing(seen):
    estimator = learned(LinearClassifier(), stream(seen))
    for x, y, error, cause in [
        ({"amount": [1]}, True, TypeError, r'x\["amount"\] cannot be of type list'),
        ([1.0, "red"], True, TypeError, "give a dict"),
        ({"amount": float("inf")}, True, ValueError, "not a finite number"),
        ({"amount": 1.0}, None, ValueError, "None"),
        ({"amount": 1.0}, [True], ValueError, "give one label"),
    ]:
        with pytest.raises(error, match=cause):
            estimator.learn_one(x, y)
    with pytest.raises(ValueError, match="not a weight"):
        estimator.learn_one({"amount": 1.0}, True, w=-1)
    clean = learned(LinearClassifier(), stream(seen))
    for own in [estimator, clean]:
        learned(own, stream(20, seed=2))
    assert estimator._model.bytes == clean._model.bytes


def test_it_goes_on_after_a_pickle_a_file_or_a_new_option(tmp_path):
    estimator, x = learned(LinearClassifier(), stream(400)), {"amount": 108.0, "colour": "blue"}
    estimator.save(tmp_path / "model")
    copies = [pickle.loads(pickle.dumps(estimator)), aitken.load(tmp_path / "model")]
    assert all(own.predict_proba_one(x) == estimator.predict_proba_one(x) for own in copies)
    for own in [estimator, *copies]:
        assert learned(own, stream(100, seed=3)).inspect()["examples"] == 500
    assert copies[0].predict_proba_one(x) == estimator.predict_proba_one(x)
    estimator.learn_one(x, True)
    estimator.l2 = 0.5
    estimator.learn_one(x, True)
    assert estimator.inspect()["settings"]["l2"] == 0.5


def test_river_scores_both_estimators_and_they_match_its_own():
    peer = preprocessing.StandardScaler() | linear_model.LogisticRegression()
    for metric in [metrics.Accuracy, metrics.ROCAUC]:
        ours, theirs = (
            evaluate.progressive_val_score(datasets.Phishing(), model, metric()).get()
            for model in [LinearClassifier(), peer.clone()]
        )
        assert ours > theirs - 0.015
    rows = [(x, 3 * x["amount"] + 50 * (x["colour"] == "red")) for x, _ in stream(2000)]
    assert evaluate.progressive_val_score(rows, LinearRegressor(), metrics.R2()).get() > 0.9


def test_an_answer_after_partial_fit_is_the_snapshots_and_takes_none(references, documents):
    words, labels, new, _ = references
    X, y = documents[:2]
    for estimator, data, ask in [
        (CRF(), (words, labels), lambda own: own.predict_marginals(new[:20])),
        (LinearClassifier(), (X, y), lambda own: own.predict_proba(X[:50]).tolist()),
    ]:
        live = ask(estimator.partial_fit(*data))
        assert estimator._learned.is_training
        estimator.inspect()
        assert not estimator._learned.is_training
        assert ask(estimator) == live


def test_classes_that_look_like_amounts_stay_classes():
    model, classes = LinearClassifier(), [f"{n}.5" for n in range(12)]
    for label in classes * 30:
        model.learn_one({"kind": f"k{label}"}, label)
    assert [model.predict_one({"kind": f"k{label}"}) for label in classes] == classes


def test_one_is_the_class_true_after_a_snapshot_too():
    model = LinearClassifier()
    model.learn_one({"a": 1.0}, True)
    model.learn_one({"a": -1.0}, False)
    model = pickle.loads(pickle.dumps(model))
    model.learn_one({"a": 2.0}, 1)
    assert model.classes_.tolist() == [False, True]
    assert model.predict_one({"a": 2.0}) is True


@pytest.mark.filterwarnings("ignore")
def test_a_first_row_that_is_skipped_leaves_no_answer():
    model = LinearClassifier(skip_bad_lines=True)
    model.learn_one({"a": float("inf")}, 1)
    assert model.predict_one({"a": 1.0}) is None
    model.learn_one({"a": 1.0}, 2)
    assert model.predict_one({"a": 1.0}) == 2


def test_a_call_from_within_a_call_fails_and_does_not_hang():
    model = LinearClassifier(skip_bad_lines=True).partial_fit([[0.0], [1.0]] * 200, [0, 1] * 200)
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        warnings.showwarning = lambda *_: model.coef_
        with pytest.raises(RuntimeError, match="middle of a call"):
            model.partial_fit([[1e300]], [1])


def test_columns_keep_the_order_of_the_keys():
    model = learned(
        LinearRegressor(), [({"z": n % 7, "a": 100 + n % 3}, n % 7) for n in range(400)]
    )
    assert model.predict([[5, 101]])[0] == pytest.approx(5, abs=0.2)
    assert model.predict_one({"z": 5, "a": pd.NA}) == model.predict_one({"z": 5, "a": None})
