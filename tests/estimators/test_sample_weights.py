"""Under PSA, a sample of weight k is k copies, and one of weight 0 is none."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from aitken import CRF, CNNClassifier, LinearClassifier


@pytest.mark.filterwarnings("ignore:the net ended no better than guessing")
@pytest.mark.parametrize("passes", [1, 2])
def test_a_net_finds_the_weighted_share(passes):
    y = (np.arange(6000) % 40 == 17).astype(int)
    X = np.tile(np.random.default_rng(0).random((8, 8)), (len(y), 1, 1))
    net = CNNClassifier(net="small", passes=passes).fit(X, y, sample_weight=np.where(y, 117, 1))
    assert net.report_["examples"] == len(y)
    assert net.predict_proba(X[:1])[0, 1] == pytest.approx(0.75, abs=0.02)


@pytest.mark.parametrize(
    "model",
    [CNNClassifier(net="conv 4 3, norm, relu"), LinearClassifier(optimizer="psa")],
    ids=repr,
)
def test_rows_of_weight_zero_change_nothing(model):
    random = np.random.default_rng(1)
    X, weights = random.normal(size=(600, 64)), random.choice([0, 1, 5], 600)
    y, kept = X[:, 0] > 0, weights > 0
    without = model.fit(X[kept], y[kept], sample_weight=weights[kept]).predict_proba(X)
    assert np.array_equal(model.fit(X, y, sample_weight=weights).predict_proba(X), without)


def test_sequences_of_weight_zero_change_nothing():
    random = np.random.default_rng(2)
    words, weights = random.integers(30, size=(300, 4)), random.choice([0, 1, 5], 300)
    X = [[{"word": str(word)} for word in row] for row in words]
    y = [[str(word % 3) for word in row] for row in words]
    kept = np.flatnonzero(weights)
    without = CRF().fit([X[at] for at in kept], [y[at] for at in kept], weights[kept])
    assert CRF().fit(X, y, weights).state_features_ == without.state_features_


def test_balanced_classes_give_the_recall_of_logistic_regression():
    random = np.random.default_rng(3)
    X = random.normal(size=(90_000, 8))
    y = random.logistic(size=len(X)) < 1.5 * X[:, 0] + X[:, 1] - 6
    positives = X[30_000:][y[30_000:]]
    ours, theirs = (
        model.fit(X[:30_000], y[:30_000]).predict(positives).mean()
        for model in [
            LinearClassifier(optimizer="psa", class_weight="balanced"),
            LogisticRegression(class_weight="balanced"),
        ]
    )
    assert ours == pytest.approx(theirs, abs=0.04)
