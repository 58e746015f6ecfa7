"""The pickles of a release open, predict as they did, and go on learning.

Never write a fixture again; add one with each release. It maps a name to a pickled estimator and
to its answers for the first five of the synthetic examples below. Until format 3 is released,
`python tests/estimators/test_stored.py` writes that format's fixture.
"""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

import aitken

FIXTURES = Path(__file__).parents[1] / "fixtures"

NUMBERS = np.arange(400)
ROWS = np.stack([np.sin(NUMBERS), np.cos(3 * NUMBERS), NUMBERS % 5], axis=1)
CLASSES = (ROWS[:, 0] + ROWS[:, 1] > 0).astype(int)
IMAGES = np.sin(np.arange(45 * 16) * 1.7).reshape(45, 4, 4)
WORDS = [[{"w": str(k % 7)}, {"w": str(k % 3)}] for k in range(300)]
TAGS = [["AB"[k % 7 % 2], "AB"[k % 3 % 2]] for k in range(300)]
IMAGE_CLASSES = (IMAGES[:, 0, 0] > 0).astype(int)
TEXTS = [f"{'ham' if k % 2 else 'jam'} or {'tea' if k % 3 else 'pie'}" for k in range(60)]
SETS = [text.split(" or ") for text in TEXTS]

# An estimator of each engine, and its data.
FORMAT_3 = {
    "newton": (aitken.LinearClassifier(), ROWS, CLASSES),
    "psa": (aitken.LinearClassifier(optimizer="psa"), ROWS, CLASSES),
    "text": (aitken.TextClassifier(), TEXTS, SETS),
    "crf": (aitken.CRF(), WORDS, TAGS),
    "cnn": (aitken.CNNClassifier(net="conv 4 2x2, norm, gelu, pool 3"), IMAGES, IMAGE_CLASSES),
}


def answers_of(model, X):
    return getattr(model, "predict_proba", model.predict)(X[:5])


def check(fixture, name, X, y, learned):
    stored, answers = pickle.loads(gzip.decompress((FIXTURES / fixture).read_bytes()))[name]
    for model in [pickle.loads(stored), pickle.loads(pickle.dumps(pickle.loads(stored)))]:
        found = answers_of(model, X)
        assert found == answers if y is TAGS else np.allclose(found, answers, atol=1e-5)
        assert model.partial_fit(X, y).inspect()["examples"] == learned + len(y)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "X", "y", "learned"),
    [
        ("fit", ROWS, CLASSES, 400),
        ("young", ROWS, CLASSES, 20),
        ("partial", ROWS, CLASSES, 400),
        ("crf", WORDS, TAGS, 300),
        ("cnn", IMAGES, IMAGE_CLASSES, 45),
    ],
)
def test_a_pickle_of_the_release(name, X, y, learned):
    check("release-0.1.0.pickle.gz", name, X, y, learned)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize("name", FORMAT_3)
def test_a_pickle_of_format_3(name, method):
    _, X, y = FORMAT_3[name]
    check("format-3.pickle.gz", f"{name} {method}", X, y, len(y))


if __name__ == "__main__":
    fixture = {}
    for name, (estimator, X, y) in FORMAT_3.items():
        for method in ["fit", "partial_fit"]:
            model = getattr(clone(estimator), method)(X, y)
            answers = answers_of(model, X)
            # Plain lists open under any version of NumPy.
            fixture[f"{name} {method}"] = (pickle.dumps(model), np.asarray(answers).tolist())
    (FIXTURES / "format-3.pickle.gz").write_bytes(gzip.compress(pickle.dumps(fixture), mtime=0))
