"""Word vectors and lexicons. Only they show the kind of a synthetic word that training lacks."""

import copy
import pickle
import string

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import aitken

RANDOM = np.random.default_rng(0)
WORDS = ["".join(RANDOM.choice(list(string.ascii_lowercase), 7)) for _ in range(300)]
TAGS = ["O", "B-X", "B-Y"] * 100
ORDER = RANDOM.permutation(200).tolist() + list(range(200, 300))
X = [[WORDS[at] for at in ORDER[start : start + 4]] for start in range(0, 300, 4)]
Y = [[TAGS[at] for at in ORDER[start : start + 4]] for start in range(0, 300, 4)]


@pytest.fixture
def vectors(tmp_path):
    values = 3 * np.eye(6)[np.arange(300) % 3] + np.random.default_rng(1).uniform(size=(300, 6))
    lines = [" ".join([word, *map(str, row)]) for word, row in zip(WORDS, values, strict=True)]
    path = tmp_path / "words.vec"
    path.write_text("\n".join(lines))
    return path


@pytest.mark.filterwarnings("error")
def test_each_estimator_learns_from_vectors(vectors):
    frame, amounts = pd.DataFrame({"note": WORDS}), np.arange(300.0) % 3
    for model, x, y, seen in [
        (aitken.CRF(), X, Y, 50),
        (aitken.TextClassifier(), WORDS, TAGS, 200),
        (aitken.LinearClassifier(text="note"), frame, TAGS, 200),
        (aitken.LinearRegressor(text="note"), frame, amounts, 200),
    ]:
        fitted = clone(model.set_params(vectors=vectors)).fit(x[:seen], y[:seen])
        assert fitted.score(x[seen:], y[seen:]) > 0.85, model


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_copies_go_on_without_the_files(vectors, tmp_path, method):
    listed = tmp_path / "list.txt"
    listed.write_text("\n".join(WORDS[1::3]))
    model = aitken.CRF(vectors=str(vectors), lexicons={"x": listed, "y": set(WORDS[2::3])})
    getattr(model, method)(X[:25], Y[:25])
    vectors.unlink()
    listed.unlink()
    for own in [pickle.loads(pickle.dumps(model)), copy.deepcopy(model), model]:
        own.partial_fit(X[25:50], Y[25:50])
        assert own.score(X[50:], Y[50:]) > 0.95
    with pytest.raises(ValueError, match="`lexicons` differs"):
        model.set_params(vectors=None, lexicons={"x": ["other"]}).partial_fit(X, Y)


def test_a_lexicon_matches_in_raw_text():
    def text(at):
        return f"{WORDS[at][:3]}-{WORDS[at][3:]}"

    phrases = [text(at).upper() for at in range(1, 300, 3)]
    spans = [[(0, 8, "X")] if at % 3 == 1 else [] for at in range(300)]
    model = aitken.CRF(lexicons={"x": phrases}).fit([text(at) for at in range(200)], spans[:200])
    found = model.extract([text(at) for at in range(200, 300)])
    assert [[(s["start"], s["end"], s["label"]) for s in own] for own in found] == spans[200:]


@pytest.mark.parametrize(
    "given",
    [
        {"vectors": {"a": [1, 2]}},
        {"lexicons": ["Oslo"]},
        {"lexicons": {"a": iter(["Oslo"])}},
        {"lexicons": {"a": ["Oslo", None]}},
    ],
)
def test_other_types_are_refused(given):
    with pytest.raises(TypeError, match="help: "):
        aitken.CRF(**given).fit(X, Y)
