"""`partial_fit` goes on exactly where it stopped."""

import copy
import pickle

import numpy as np
import pytest
from sklearn.base import clone

from aitken import CRF, CNNClassifier, LinearClassifier, LinearRegressor, load

OPTIONS = [
    {},
    {"average": False},
    {"l1": 0.1, "l2": 0.1},
    {"preset": "paper"},
    *({"optimizer": name, "l2": 0.1} for name in ["sgd", "adagrad"]),
]


def file_of(model, folder):
    model.save(folder / "model")
    return (folder / "model").read_bytes()


def assert_pieces_equal_the_whole(model, X, y, cuts, folder, weights=None):
    """After each piece the model predicts, and after every other it is copied.

    The copy is a pickle once that is exact, which is after the first 256 examples.
    """
    pieces = clone(model)
    for number, piece in enumerate(map(slice, [0, *cuts], [*cuts, None])):
        own = {} if weights is None else {"sample_weight": weights[piece]}
        pieces.partial_fit(X[piece], y[piece], **own).predict(X[:2])
        if number % 2 and (piece.stop or len(y)) < 256:
            pieces = copy.deepcopy(pieces)
        elif number % 2:
            pieces = pickle.loads(pickle.dumps(pieces))
    whole = clone(model).partial_fit(X, y, sample_weight=weights)
    assert file_of(pieces, folder) == file_of(whole, folder)
    return whole


@pytest.mark.parametrize(
    "options", [*OPTIONS, {"optimizer": "smd"}, {"optimizer": "2sgd"}], ids=str
)
def test_batches_of_an_array_equal_one_call(blobs, options, tmp_path):
    X, y = (blobs[0] - blobs[0].mean(axis=0)) / blobs[0].std(axis=0) + 1, blobs[1]
    weights = np.random.default_rng(0).random(len(y))
    cuts = [1, 2, 100, 301, 555, 556]
    assert_pieces_equal_the_whole(LinearClassifier(**options), X, y, cuts, tmp_path, weights)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_batches_of_a_sparse_matrix_equal_one_call(documents, options, tmp_path):
    X, y = documents
    late = np.where(np.arange(len(y)) < 400, y % 2, y)
    for labels in [y % 2, late]:
        new = LinearClassifier(**options)
        assert_pieces_equal_the_whole(new, X, labels, [50, 300, 450, 700], tmp_path)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_batches_of_sequences_equal_one_call(featured, options, tmp_path):
    X, y = (part * 2 for part in featured[:2])
    assert_pieces_equal_the_whole(CRF(**options), X, y, [9, 280, 400, 500], tmp_path)


def test_batches_equal_a_fit_in_order(references, blobs, digits, tmp_path):
    for kind, options, X, y in [
        (CRF, {}, *references[:2]),
        (LinearRegressor, {"loss": "huber"}, blobs[0], blobs[0][:, :5].sum(axis=1)),
        (CNNClassifier, {}, *digits),
        (CNNClassifier, {"optimizer": "tonga"}, digits[0][:400], digits[1][:400]),
    ]:
        new = kind(**options, shuffle=False, passes=1)
        whole = assert_pieces_equal_the_whole(new, X, y, [128, 256, 288], tmp_path)
        assert file_of(whole, tmp_path) == file_of(new.fit(X, y), tmp_path)


def test_a_new_class_may_come_at_any_time(blobs, digits):
    for model, (X, y) in [(LinearClassifier(), blobs), (CNNClassifier(), digits)]:
        model.partial_fit(X[y > 0], y[y > 0])
        assert 0 not in model.classes_
        model.partial_fit(X[y == 0][:1], [0])
        assert model.predict_proba(X).shape == (len(X), y.max() + 1)
        assert model.partial_fit(X, y).score(X[y == 0], y[y == 0]) > 0.7
    crf = CRF().partial_fit([["a", "b"]] * 300, [["A", "B"]] * 300)
    assert crf.partial_fit([["c"]] * 20, [["C"]] * 20).predict([["c"], ["a", "b"]]) == [
        ["C"],
        ["A", "B"],
    ]


def test_a_class_that_is_named_and_yet_to_come_has_no_probability(blobs):
    model = LinearClassifier().partial_fit(*blobs, classes=[-1, 0, 1, 2])
    assert model.classes_.tolist() == [-1, 0, 1, 2]
    assert not model.predict_proba(blobs[0])[:, 0].any()
    assert model.score(*blobs) > 0.7


def test_it_goes_on_from_a_fit_from_a_file_and_with_changed_options(blobs, tmp_path):
    X, y = blobs
    fitted = LinearClassifier(loss="logistic").fit(X[:600], y[:600])
    fitted.save(tmp_path / "first")
    for model in [fitted, load(tmp_path / "first")]:
        model.partial_fit(X[600:601], y[600:601])
        assert model.score(X, y) > 0.75
        described = model.set_params(eta0=1).partial_fit(X[601:], y[601:]).inspect()
        assert described["examples"] == len(X)
        assert [described["settings"][name] for name in ["loss", "eta0"]] == ["logistic", 1]


def test_a_batch_optimiser_is_refused(blobs):
    with pytest.raises(ValueError, match="need all the data at once"):
        LinearClassifier(optimizer="lbfgs").partial_fit(*blobs)


def test_a_random_state_gives_one_seed_for_all_calls(tmp_path):
    X = np.random.default_rng(0).standard_normal((900, 5))
    y = X[:, 0] + X[:, 1] > 0
    drawn = LinearClassifier(random_state=np.random.RandomState(0))
    seeded = LinearClassifier(random_state=np.random.RandomState(0).randint(2**31))
    for rows in np.split(np.arange(900), 9):
        for model in [drawn, seeded]:
            model.partial_fit(X[rows], y[rows])
    assert file_of(drawn, tmp_path) == file_of(seeded, tmp_path)
