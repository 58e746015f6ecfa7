"""Small synthetic data for the estimators' tests."""

from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
from sklearn.datasets import load_digits, make_classification

from benchmarks.corpora import parse

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.fixture(scope="session")
def examples():
    return EXAMPLES


@pytest.fixture(scope="session")
def references():
    """Words and labels of the training sample, and then of the test sample."""
    parts = []
    for name in ["train", "test"]:
        sentences = parse((EXAMPLES / f"references.{name}.txt").read_text(encoding="utf-8"))
        parts += [[[row[at] for row in sentence] for sentence in sentences] for at in (0, -1)]
    return parts


@pytest.fixture(scope="session")
def featured(references):
    """The same, with a dict of features for each word."""

    def features(words):
        around = zip(["^", *words], words, [*words[1:], "$"], strict=False)
        return [{"w": w, "before": a, "after": b, "title": w.istitle()} for a, w, b in around]

    words, labels, test_words, test_labels = references
    return [*map(features, words)], labels, [*map(features, test_words)], test_labels


@pytest.fixture(scope="session")
def blobs():
    X, y = make_classification(900, 12, n_informative=8, n_classes=3, class_sep=2, random_state=0)
    return X * np.logspace(-2, 3, 12) + 50, y


@pytest.fixture(scope="session")
def documents():
    """Counts of 3,000 words, of which each of four classes favours a quarter."""
    random = np.random.default_rng(0)
    y = random.integers(4, size=900)
    rates = np.where(np.arange(3000) % 4 == y[:, None], 0.03, 0.002)
    return scipy.sparse.csr_matrix(random.poisson(rates).astype(float)), y


@pytest.fixture(scope="session")
def digits():
    data = load_digits()
    order = np.random.default_rng(0).permutation(len(data.images))
    return data.images[order], data.target[order]
