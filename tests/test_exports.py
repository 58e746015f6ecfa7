"""Models in and out, against CRFsuite, LIBLINEAR and onnxruntime themselves."""

import json
import random

import numpy as np
import onnx
import onnxruntime
import pycrfsuite
import pytest
from liblinear import liblinearutil as liblinear
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, make_classification


def predictions(aitken, model, data, *flags):
    lines = aitken.run("predict", model, data, "--json", *flags).splitlines()
    return [json.loads(line) for line in lines]


def export(aitken, to, model=None):
    path = aitken.work / f"exported.{to}"
    aitken.run("export", model or aitken.model, "-o", path, "--to", to, "--quiet")
    return path


def train(aitken, kind, data, flags=""):
    aitken.run("train", kind, data, "-o", aitken.model, "--quiet", *flags.split())


def write_attributes(path):
    """Sentences with many attributes, of which some have large and negative values."""
    rng, sentences = random.Random(1), []
    for _ in range(300):
        labels = rng.choices(["O", "B-é", "I-é", "X Y"], k=rng.randint(1, 9))
        items = [
            {
                f"w={label}{rng.randrange(200)}" if rng.random() < 0.7 else "東京": 1.0,
                "size": round(rng.gauss(len(label), 9), 2),
                "n" * rng.randint(1, 40): 0.5,
            }
            for label in labels
        ]
        sentences.append((items, labels))
    with path.open("w", encoding="utf-8") as file:
        for items, labels in sentences:
            for item, label in zip(items, labels, strict=True):
                print(label, *(f"{name}:{x}" for name, x in item.items()), sep="\t", file=file)
            print(file=file)
    return sentences


def assert_tags_as_crfsuite(aitken, ours, theirs, sentences):
    tagger = pycrfsuite.Tagger()
    tagger.open(str(theirs))
    found = predictions(aitken, ours, aitken.work / "data", "--probabilities")
    for (items, _), line in zip(sentences, found, strict=True):
        assert line["labels"] == tagger.tag(items)
        for token, marginals in enumerate(line["probabilities"]):
            expected = {label: tagger.marginal(label, token) for label in tagger.labels()}
            assert marginals == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("algorithm", "params"), [("lbfgs", {"c1": 0.1}), ("ap", {})])
def test_a_model_of_crfsuite_tags_as_it_does_there(aitken, algorithm, params):
    sentences = write_attributes(aitken.work / "data")
    trainer = pycrfsuite.Trainer(algorithm, {**params, "max_iterations": 30}, verbose=False)
    for sentence in sentences:
        trainer.append(*sentence)
    trainer.train(str(aitken.model))
    tagger = pycrfsuite.Tagger()
    tagger.open(str(aitken.model))
    found = predictions(aitken, aitken.model, aitken.work / "data")
    assert [line["labels"] for line in found] == [tagger.tag(items) for items, _ in sentences]
    # The perceptron's weights are so large that CRFsuite's marginals overflow.
    if algorithm == "lbfgs":
        assert_tags_as_crfsuite(aitken, aitken.model, aitken.model, sentences)
        assert_tags_as_crfsuite(aitken, aitken.model, export(aitken, "crfsuite"), sentences)


def test_crfsuite_tags_with_our_default_model_as_we_do(aitken):
    sentences = write_attributes(aitken.work / "data")
    train(aitken, "crf", aitken.work / "data")
    assert_tags_as_crfsuite(aitken, aitken.model, export(aitken, "crfsuite"), sentences)


def measurements(classes):
    """Columns of very different units. With no classes, the labels are amounts."""
    x, y = make_classification(600, 6, n_informative=4, n_classes=classes or 2, random_state=0)
    y = 3 * y - 1 if classes else 500 + x @ np.arange(6.0)
    return (x * [1, 100, 0.01, 1, 1, 1] + [0, 2000, 0, 5, 0, 0]).astype(np.float32), y


def documents(classes):
    """Sparse counts, with an empty row, and with columns that only the last rows have."""
    rng = np.random.default_rng(0)
    y = rng.integers(classes or 5, size=600)
    rates = 0.02 * rng.random((classes or 5, 900)) ** 4
    x = rng.poisson(4 * rates[y]).astype(np.float32)
    x[:500, 850:], x[-1] = 0, 0
    return x, y if classes else y + rng.random(600)


def write_rows(aitken, x, y):
    """Writes all rows to `data`, and the first 500 to `train`."""
    for name, end in [("data", None), ("train", 500)]:
        dump_svmlight_file(x[:end], y[:end], str(aitken.work / name), zero_based=False)


def assert_predicts_as_liblinear(aitken, ours, theirs, x):
    model = liblinear.load_model(str(theirs))
    chances = model.is_probability_model()
    rows = sparse.csr_matrix(x, dtype=np.float64)
    labels, _, values = liblinear.predict([], rows, model, f"-q -b {int(chances)}")
    found = predictions(aitken, ours, aitken.work / "data", *["--probabilities"] * chances)
    assert [float(line["label"]) for line in found] == pytest.approx(labels, rel=1e-5, abs=1e-5)
    if chances:
        order = [str(label) for label in model.get_labels()]
        table = [[line["probabilities"][label] for label in order] for line in found]
        np.testing.assert_allclose(table, values, atol=1e-4)
    return chances


@pytest.mark.parametrize(
    ("classes", "flags"),
    [
        *[(2, flags) for flags in ["-s 0", "-s 1 -B 2", "-s 3", "-s 4 -B 1", "-s 21"]],
        *[(4, flags) for flags in ["-s 2", "-s 4", "-s 5 -B 1", "-s 6 -B 0.5", "-s 7"]],
        *[(0, flags) for flags in ["-s 11 -B 1", "-s 12", "-s 13"]],
    ],
)
def test_a_model_of_liblinear_predicts_as_it_does_there(aitken, classes, flags):
    x, y = documents(classes)
    write_rows(aitken, x, y)
    rows = sparse.csr_matrix(x[:500, :850], dtype=np.float64)
    liblinear.save_model(str(aitken.model), liblinear.train(y[:500], rows, f"-q {flags}"))
    chances = assert_predicts_as_liblinear(aitken, aitken.model, aitken.model, x)
    again = export(aitken, "liblinear")
    assert assert_predicts_as_liblinear(aitken, aitken.model, again, x) == chances
    assert_predicts_as_onnxruntime(aitken, x)


LINEAR = [
    (documents, 2, ""),
    (documents, 4, "--loss logistic"),
    (documents, 4, "--intercept off"),
    (documents, 0, ""),
    (measurements, 2, "--loss logistic"),
    (measurements, 4, ""),
    (measurements, 0, ""),
]


@pytest.mark.parametrize(("make", "classes", "flags"), LINEAR)
def test_liblinear_and_onnxruntime_predict_with_our_model_as_we_do(aitken, make, classes, flags):
    x, y = make(classes)
    write_rows(aitken, x, y)
    train(aitken, "linear", aitken.work / "train", flags)
    chances = assert_predicts_as_liblinear(aitken, aitken.model, export(aitken, "liblinear"), x)
    assert chances == (classes == 2 and "logistic" in flags)
    assert_predicts_as_onnxruntime(aitken, x)
    write_rows(aitken, x[:, :5], y)
    assert_predicts_as_onnxruntime(aitken, x[:, :5])


def assert_predicts_as_onnxruntime(aitken, x, name="data"):
    path = export(aitken, "onnx")
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    outputs = session.run(None, {session.get_inputs()[0].name: x})
    if len(outputs) == 1:
        found = predictions(aitken, aitken.model, aitken.work / name)
        return np.testing.assert_allclose([line["label"] for line in found], outputs[0], 1e-5, 1e-5)
    found = predictions(aitken, aitken.model, aitken.work / name, "--probabilities")
    assert [line["label"] for line in found] == list(outputs[0])
    order = json.loads(session.get_modelmeta().custom_metadata_map["labels"])
    table = [[line["probabilities"][label] for label in order] for line in found]
    np.testing.assert_allclose(table, outputs[1], atol=1e-4)


@pytest.mark.parametrize("name", ["data.csv", "data.npy"])
def test_onnxruntime_takes_arrays_and_tables_with_gaps_as_we_do(aitken, name):
    x, y = measurements(3)
    flags = ""
    if name == "data.csv":
        x[(y == 2) & (np.arange(600) % 2 == 0), 1] = np.nan
        lines = (",".join(map(repr, row)) + "\n" for row in np.c_[x, y].tolist())
        (aitken.work / name).write_text("".join(lines).replace("nan", ""))
    else:
        np.save(aitken.work / name, x)
        np.savetxt(aitken.work / "labels", y, "%d")
        flags = f"--labels {aitken.work / 'labels'}"
    train(aitken, "linear", aitken.work / name, flags)
    assert_predicts_as_onnxruntime(aitken, x, name)


@pytest.mark.parametrize(
    "net",
    [
        "auto",
        "paper",
        "conv:5:3,norm,relu,pool:2,dense:9,norm,gelu",
        "conv:5:3x2:stride:2x1:pad:1x2,tanh,pool:3x2:stride:2,relu,dense:9,conv:4:3:pad:1,relu",
    ],
)
def test_onnxruntime_classifies_images_as_we_do(aitken, net):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=200)
    x = (60 * rng.random((3, 28, 30, 3))[y] + rng.random((200, 28, 30, 3)) * [200, 90, 9]).round()
    np.save(aitken.work / "data.npy", x.astype(np.float32))
    np.savetxt(aitken.work / "labels", y, "%d")
    train(aitken, "cnn", aitken.work / "data.npy", f"--labels {aitken.work}/labels --net {net}")
    assert_predicts_as_onnxruntime(aitken, x.astype(np.float32), "data.npy")

    small = export(aitken, "compact")
    assert 3 * small.stat().st_size < aitken.model.stat().st_size or net.startswith("conv")
    full, compact = (
        [list(line["probabilities"].values()) for line in lines]
        for model in [aitken.model, small]
        for lines in [predictions(aitken, model, aitken.work / "data.npy", "--probabilities")]
    )
    np.testing.assert_allclose(compact, full, atol=0.05)


def test_the_compact_chunking_model_is_small_and_as_good(aitken, tasks):
    task = tasks.chunking()
    whole = aitken.f1(task)
    small = export(aitken, "compact")
    assert small.stat().st_size < 2e6
    assert 100 * json.loads(aitken.run("eval", small, task.test, "--json"))["f1"] > whole - 0.05
