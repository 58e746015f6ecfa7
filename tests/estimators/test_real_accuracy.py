"""The estimators' defaults on public data, against the figures of their peers' defaults."""

from seqeval.metrics import f1_score
from sklearn.datasets import load_svmlight_files

from aitken import CRF, LinearClassifier
from benchmarks import linear_sets
from benchmarks.python import feature_dicts


def test_chunking_on_feature_dicts_is_as_good_as_crfsuites_default(tasks):
    model = CRF().fit(*feature_dicts(tasks.data, "train"))
    X, y = feature_dicts(tasks.data, "test")
    assert 100 * f1_score(y, model.predict(X)) > 93.56


def test_news20_in_memory_is_far_better_than_liblinears_default(tasks):
    X, y, *test = load_svmlight_files(linear_sets.paths(tasks.data, "news20-bydate"))
    assert 100 * LinearClassifier().fit(X, y).score(*test) > 84
