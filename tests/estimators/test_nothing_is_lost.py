"""Failed calls, threads, pickles and saves lose nothing, and keep no examples."""

import pickle
import subprocess
import sys
import tempfile
import threading
import warnings
from collections import UserList
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from aitken import CRF, CNNClassifier, LinearClassifier, LinearRegressor, load
from aitken.compat import pycrfsuite


class Interrupting(UserList):
    """A sequence of tokens during which the user presses Ctrl-C."""

    def __iter__(self):
        raise KeyboardInterrupt


def file_of(model, folder):
    model.save(folder / "model")
    return (folder / "model").read_bytes()


def public(model):
    return {name: repr(value) for name, value in vars(model).items() if name.endswith("_")}


def then_fail(*batches):
    yield from batches
    raise ConnectionError


@pytest.fixture
def failures(blobs, featured, digits, tmp_path):
    """An estimator's class and options, good data, and a function that gives data that fails."""
    X, y = blobs
    (tmp_path / "late.svm").write_text("7 1:1\n" * 50_000 + "7 1:x\n")
    words, labels = featured[:2]
    images = (digits[0][:301], digits[1][:301])
    return [
        (LinearClassifier, {}, blobs, lambda: (np.vstack([X, X[:1] * np.inf]), np.append(y, 9))),
        (LinearClassifier, {}, blobs, lambda: (then_fail((X, y + 5), (X, y)),)),
        (LinearClassifier, {}, blobs, lambda: (tmp_path / "late.svm",)),
        (LinearClassifier, {}, blobs, lambda: (tmp_path / "mistyped",)),
        (LinearClassifier, {}, (X[:50], y[:50]), lambda: (X[:, :3] * np.nan, y + 5)),
        (
            LinearRegressor,
            {"preset": "paper", "eta0": 0.01},
            (X / X.max(axis=0), y),
            lambda: (X * 1e12, y),
        ),
        (CRF, {}, (words, labels), lambda: ([*words, [{"k": None}]], [*labels, ["new"]])),
        (CRF, {}, (words, labels), lambda: ([[{"k": 1}]] * 1100, [[str(n)] for n in range(1100)])),
        (
            CRF,
            {},
            (words, labels),
            lambda: ([*words, Interrupting(words[0])], [*labels, labels[0]]),
        ),
        (
            CNNClassifier,
            {"net": "whiten 8 3, conv 4 3, norm, relu"},
            images,
            lambda: (
                np.vstack([images[0], X[:1, :1, None] * np.full((1, 8, 8), np.nan)]),
                [*images[1], 11],
            ),
        ),
    ]


@pytest.mark.filterwarnings("ignore:the first 200 sentences")
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_call_that_fails_leaves_the_estimator_as_it_was(failures, method, tmp_path):
    errors = (TypeError, ValueError, OSError, KeyboardInterrupt)
    for kind, options, good, bad in failures:
        model, expected = kind(**options), kind(**options)
        with pytest.raises(errors):
            getattr(model, method)(*bad())
        with pytest.raises(NotFittedError):
            model.predict(good[0])
        assert public(model) == public(expected)
        for _ in range(3):
            for one in (model, expected):
                one.partial_fit(*good).partial_fit(*good)
            with pytest.raises(errors):
                getattr(model, method)(*bad())
            assert public(model) == public(expected)
        assert file_of(model, tmp_path) == file_of(expected, tmp_path)


def test_a_call_is_undone_after_more_data_than_is_kept_for_that(tmp_path):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(15_000, 100)), random.integers(3, size=15_000)
    model, expected = LinearClassifier(), LinearClassifier()
    for _ in range(5):
        for one in (model, expected):
            one.partial_fit(X, y)
        with pytest.raises(ConnectionError):
            model.partial_fit(then_fail(*[(X, y)] * 4))
        for one in (model, expected):
            one.partial_fit(X[:9], y[:9])
    assert file_of(model, tmp_path) == file_of(expected, tmp_path)


def test_a_warning_that_is_an_error_leaves_the_old_model(blobs):
    model = LinearClassifier().fit(*blobs)
    before = model.predict_proba(blobs[0])
    with warnings.catch_warnings(), pytest.raises(UserWarning):
        warnings.simplefilter("error")
        model.fit(blobs[0], blobs[1] * 0)
    assert np.array_equal(model.predict_proba(blobs[0]), before)


def test_ctrl_c_keeps_the_batches_that_a_generator_has_given(blobs):
    def batches():
        yield blobs
        yield blobs
        raise KeyboardInterrupt

    model = LinearClassifier()
    with pytest.raises(KeyboardInterrupt):
        model.partial_fit(batches())
    assert model.inspect()["examples"] == 2 * len(blobs[1])


@pytest.mark.filterwarnings("ignore:the data seems sorted")
@pytest.mark.parametrize("size", [3, 100])
def test_threads_that_train_and_predict_at_once_lose_no_batch(blobs, featured, digits, size):
    for kind, (X, y) in [(LinearClassifier, blobs), (CRF, featured[:2]), (CNNClassifier, digits)]:
        model, start = kind(), threading.Barrier(4)

        def work(number, model=model, start=start, X=X, y=y):
            start.wait()
            for turn in range(10):
                # Each batch of rows brings a class of its own.
                labels = y[:size] if isinstance(y, list) else y[:size] * 0 + 10 * number + turn
                model.partial_fit(X[:size], labels)
                assert len(pickle.loads(pickle.dumps(model)).predict(X[:2])) == 2
                assert len(model.predict(X[:2])) == 2

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(4)))
        assert model.inspect()["examples"] == 40 * size
        assert kind is CRF or len(model.classes_) == 40


@pytest.mark.parametrize("count", [10, 301])
def test_a_pickle_holds_no_example(count):
    random = np.random.default_rng(0)
    X, y = random.random((count, 64), np.float32).astype(float), np.arange(count) % 2
    notes = [f"the private note number {n} of all" for n in range(count)]
    words = [note.replace(" ", "_").split("_number_") + ["ends", "right", "here"] for note in notes]
    for model, data, labels in [
        (LinearClassifier(), X, y),
        (LinearClassifier(batch_size=7, scaling=False), X, y),
        (LinearClassifier(text="note"), pd.DataFrame({"note": notes, "x": X[:, 0]}), y),
        (CNNClassifier(), X, y),
        (CRF(template="U:%prefix[0,0,1]\n"), words, [["A"] * 5] * count),
    ]:
        stored = pickle.dumps(model.partial_fit(data, labels))
        last = X[-1, :8]
        for secret in [
            last.tobytes(),
            last.astype("f4").tobytes(),
            b"private note number",  # A pair of words is a feature.
            b"the_private",
        ]:
            assert secret not in stored
        copy = pickle.loads(stored)
        assert np.array_equal(copy.predict(data), model.predict(data))
        assert copy.partial_fit(data, labels).inspect()["examples"] == 2 * count


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak from /proc")
def test_prediction_takes_no_memory_for_each_row_and_class():
    script = """
import re, numpy as np, aitken
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
X = np.random.default_rng(0).normal(size=(60_000, 4))
y = np.arange(60_000) % 2000
model = aitken.LinearClassifier(passes=1).fit(X[:4000], y[:4000])
before = peak()
assert len(model.predict(X)) == 60_000 and model.score(X, y) < 1 and model.evaluate(X, y)
print(peak() - before)
"""
    grown = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    # A score for each row and class would take 960 MB.
    assert int(grown) < 100_000


def test_python_replaces_only_a_model_by_a_model(blobs, binary, examples, tmp_path):
    data, live = tmp_path / "data.csv", tmp_path / "live"
    data.write_text("x,label\n1,a\n2,b\n")
    train = [binary, "train", "linear", data, "-o", live, "--checkpoint-every", "1h", "-q"]
    subprocess.run(train, check=True)
    model, trainer = LinearClassifier().fit(*blobs), pycrfsuite.Trainer(verbose=False)
    trainer.append([["a"], ["b"]], ["A", "B"])
    trainer.train(str(tmp_path / "crf"))
    tagger = pycrfsuite.Tagger()
    tagger.open(str(tmp_path / "crf"))
    for path in [data, live]:
        before = path.read_bytes()
        for write in [model.save, lambda to: model.export(to, "onnx"), trainer.train, tagger.dump]:
            with pytest.raises(ValueError, match="not replaced|checkpoint"):
                write(str(path))
        assert path.read_bytes() == before
    for _ in range(2):
        tagger.dump(str(tmp_path / "dump"))
        model.export(tmp_path / "onnx", "onnx")


def test_a_temporary_file_that_is_open_shows_the_model(blobs, tmp_path):
    with tempfile.NamedTemporaryFile(dir=tmp_path) as file:
        for label in ["a long label", "B"]:
            trainer, tagger = pycrfsuite.Trainer(verbose=False), pycrfsuite.Tagger()
            trainer.append([["a"]], [label])
            trainer.train(file.name)
            file.seek(0)
            tagger.open_inmemory(file.read())
            assert tagger.labels() == [label]
    with tempfile.NamedTemporaryFile(dir=tmp_path) as file:
        LinearClassifier().fit(*blobs).save(file.name)
        (tmp_path / "copy").write_bytes(file.read())
    assert load(tmp_path / "copy").score(*blobs) > 0.7
