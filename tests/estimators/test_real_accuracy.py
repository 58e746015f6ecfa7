"""The estimators' defaults on public data, against their peers' defaults.

Each floor lies about three standard deviations of the tested score under the mean of nine seeds.
"""

from statistics import mean

import sklearn_crfsuite
from seqeval.metrics import f1_score
from sklearn.datasets import load_svmlight_files

from aitken import CRF, LinearClassifier
from benchmarks import linear_peers, linear_sets
from benchmarks.python import feature_dicts


def test_chunking_on_feature_dicts_is_as_good_as_crfsuites_default(tasks):
    train, (X, y) = (feature_dicts(tasks.data, part, 500) for part in ["train", "test"])
    models = [model.fit(*train) for model in [CRF(), sklearn_crfsuite.CRF()]]
    ours, theirs = (f1_score(y, [*map(list, model.predict(X))]) for model in models)
    assert ours >= theirs > 0.89
    assert ours > 0.902


def test_news20_in_memory_is_far_better_than_liblinears_default(tasks):
    files = linear_sets.paths(tasks.data, "news20-bydate")
    X, y, *test = load_svmlight_files(files)
    ours = 100 * mean(LinearClassifier(seed=seed).fit(X, y).score(*test) for seed in range(3))
    assert ours > 84
    assert ours > linear_peers.liblinear_accuracy(files) + 5
