"""Accuracy on real texts, against that of tf-idf with LinearSVC less half a point."""

import pytest

import aitken


@pytest.mark.parametrize(
    ("train", "test", "key", "least"),
    [
        ("banking77/train.csv.gz", "banking77/test.csv.gz", "accuracy", 0.889),
        ("clinc150/train.csv.gz", "clinc150/test.csv.gz", "accuracy", 0.906),
        ("cooking/cooking.train.gz", "cooking/cooking.valid.gz", "precision_at_1", 0.70),
    ],
)
def test_defaults_match_tf_idf_with_an_svm(tasks, train, test, key, least):
    model = aitken.TextClassifier().fit(tasks.data / "text" / train)
    assert model.evaluate(tasks.data / "text" / test)[key] > least
