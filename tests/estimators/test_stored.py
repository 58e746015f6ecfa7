"""The pickles of a release open, predict as they did, and go on learning.

Never write a fixture again; add one with each release. It maps a name to a pickled estimator and
to its answers for the first five of the synthetic examples below.
"""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pytest

FIXTURE = Path(__file__).parents[1] / "fixtures" / "release-0.1.0.pickle.gz"

NUMBERS = np.arange(400)
ROWS = np.stack([np.sin(NUMBERS), np.cos(3 * NUMBERS), NUMBERS % 5], axis=1)
CLASSES = (ROWS[:, 0] + ROWS[:, 1] > 0).astype(int)
IMAGES = np.sin(np.arange(45 * 16) * 1.7).reshape(45, 4, 4)
WORDS = [[{"w": str(k % 7)}, {"w": str(k % 3)}] for k in range(300)]
TAGS = [["AB"[k % 7 % 2], "AB"[k % 3 % 2]] for k in range(300)]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "X", "y", "learned"),
    [
        ("fit", ROWS, CLASSES, 400),
        ("young", ROWS, CLASSES, 20),
        ("partial", ROWS, CLASSES, 400),
        ("crf", WORDS, TAGS, 300),
        ("cnn", IMAGES, (IMAGES[:, 0, 0] > 0).astype(int), 45),
    ],
)
def test_a_pickle_of_the_release(name, X, y, learned):
    stored, answers = pickle.loads(gzip.decompress(FIXTURE.read_bytes()))[name]
    for model in [pickle.loads(stored), pickle.loads(pickle.dumps(pickle.loads(stored)))]:
        found = getattr(model, "predict_proba", model.predict)(X[:5])
        assert found == answers if name == "crf" else np.allclose(found, answers, atol=1e-5)
        assert model.partial_fit(X, y).inspect()["examples"] == learned + len(y)
