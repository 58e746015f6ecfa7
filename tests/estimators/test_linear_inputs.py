"""What the linear estimators and the net take, and how their models pass to the command."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.linear_model import LinearRegression

from aitken import CNNClassifier, File, LinearClassifier, LinearRegressor, load


def scores(X, y=None, *, on):
    return LinearClassifier(shuffle=False, passes=1).fit(X, y).decision_function(on)


def test_the_type_and_layout_of_an_array_do_not_change_the_model(blobs):
    X, y = np.abs(blobs[0]).round() % 200, blobs[1]
    expected = scores(X, y, on=X)
    forms = [X.astype(dtype) for dtype in ["f4", "i8", "i4", "u1", "u2", ">f8", object]]
    forms += [np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2], X.tolist(), pd.DataFrame(X)]
    for form in forms:
        np.testing.assert_array_equal(scores(form, y, on=form), expected)
    batches = ((X[at : at + 70], y[at : at + 70]) for at in range(0, len(X), 70))
    np.testing.assert_array_equal(scores(batches, on=iter([X[:9], X[9:]])), expected)
    np.testing.assert_array_equal(scores(iter(X), iter(y), on=iter(X)), expected)
    np.testing.assert_array_equal(scores(X, y, on=scipy.sparse.csr_array(X)), expected)


def test_the_form_of_a_sparse_matrix_does_not_change_the_model(documents):
    X, y = documents
    wide = X.copy()
    wide.indices, wide.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    halves = (np.repeat(X.data / 2, 2), np.repeat(X.indices, 2), 2 * X.indptr)
    repeats = scipy.sparse.csr_matrix(halves, shape=X.shape)
    expected = scores(X, y, on=X)
    for form in [wide, repeats, X.tocsc(), X.tocoo(), X.astype("f4"), X.astype("i8")]:
        np.testing.assert_array_equal(scores(form, y, on=form), expected)
    np.testing.assert_array_equal(scores(X, y, on=X.toarray()), expected)
    assert repeats.nnz == 2 * X.nnz


def test_python_copies_no_array():
    X = np.random.default_rng(0).random((5000, 400), dtype=np.float32)
    for form in [X, np.asfortranarray(X), scipy.sparse.csr_matrix(X)]:
        tracemalloc.start()
        LinearClassifier(passes=1).fit(form, X[:, 0] > 0.5)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < X.nbytes / 10


@pytest.mark.parametrize("zero_based", [False, True])
def test_a_matrix_and_its_libsvm_file_are_one_to_a_model(aitken, documents, tmp_path, zero_based):
    (X, y), path = documents, tmp_path / "rows.libsvm"
    dump_svmlight_file(X, y, str(path), zero_based=zero_based)
    ours = LinearClassifier(zero_based=zero_based).fit(X[:600], y[:600])
    ours.save(aitken.model)
    assert aitken.run("predict", aitken.model, path).split() == [*map(str, ours.predict(X))]
    assert ours.score(X[600:], y[600:]) > 0.9

    aitken.run("train", "linear", path, "-o", aitken.model, "--quiet")
    lines = aitken.run("predict", aitken.model, path, "--json", "--probabilities").splitlines()
    expected = [[json.loads(line)["probabilities"][c] for c in "0123"] for line in lines]
    theirs = load(aitken.model)
    for data in [load_svmlight_file(path)[0], path]:
        np.testing.assert_allclose(theirs.predict_proba(data), expected, atol=1e-6)
    assert theirs.classes_.tolist() == [0, 1, 2, 3]


def test_a_data_frame_and_its_csv_file_are_one_to_a_model(aitken, examples):
    train, test = (examples / f"customers.{part}.csv" for part in ["train", "test"])
    X, new = pd.read_csv(train), pd.read_csv(test)
    y = X.pop(X.columns[-1])
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    ours = LinearClassifier(ignore=["id"], text="note").fit(X, y)
    ours.save(aitken.model)
    printed = aitken.run("predict", aitken.model, test).split()
    assert printed == [*map(str, ours.predict(new[X.columns]))]
    assert ours.score(test) > new[y.name].value_counts(normalize=True).max() + 0.05

    flags = ["--ignore", "id", "--text", "note", "--quiet"]
    aitken.run("train", "linear", train, "-o", aitken.model, *flags)
    printed = aitken.run("predict", aitken.model, test).split()
    assert printed == [*map(str, load(aitken.model).predict(new[new.columns[::-1]]))]


def test_categories_and_gaps_of_a_data_frame_are_features():
    random = np.random.default_rng(0)
    code, gap = random.integers(3, size=2000), random.random(2000) < 0.3
    size = random.random(2000)
    X = pd.DataFrame({"code": pd.Categorical(code), "size": pd.array(size, dtype="Float64")})
    X.loc[gap, "size"] = pd.NA
    y = np.array([5, -5, 1])[code] + np.where(gap, 10, 4 * size)
    model = LinearRegressor().fit(X, y)
    assert model.score(X, y) > 0.99
    assert not hasattr(model, "coef_")
    with pytest.raises(TypeError, match="column 'phase' has the type complex"):
        model.fit(X.assign(phase=1j), y)


def test_coefficients_are_those_of_the_users_own_values(blobs, documents):
    X, y = blobs
    for target in [y, y == 0, y != y[0]]:
        model = LinearClassifier().fit(X, target)
        ours = np.squeeze(X @ model.coef_.T + model.intercept_)
        np.testing.assert_allclose(ours, model.decision_function(X), atol=1e-3)
    X = np.random.default_rng(0).normal(50, np.logspace(-2, 3, 12), X.shape)
    amounts = X @ (1 / X.std(axis=0)) + 1e6
    ours, exact = LinearRegressor().fit(X, amounts), LinearRegression().fit(X, amounts)
    np.testing.assert_allclose(ours.coef_, exact.coef_, rtol=0.02)
    np.testing.assert_allclose(X @ ours.coef_ + ours.intercept_, ours.predict(X), atol=1e-2)
    X, y = documents
    model = LinearClassifier().fit(X, y)
    assert ((X @ model.coef_.T + model.intercept_).argmax(axis=1) == model.predict(X)).all()


@pytest.mark.parametrize(
    "classes", [[True, False], [-1.0, 1.0], [2**60, 2**60 + 1], ["a,b", "é\n"]]
)
def test_classes_come_back_as_they_went_in(blobs, classes, tmp_path):
    X, y = blobs[0], np.array(classes)[blobs[1] % 2]
    model = LinearClassifier().fit(X, y)
    assert model.predict(X).dtype == y.dtype
    assert model.score(X, y) > 0.7
    model.save(tmp_path / "model")
    assert load(tmp_path / "model").predict(X).tolist() == model.predict(X).tolist()


def test_probabilities_are_a_distribution_when_every_score_is_hugely_negative(tmp_path):
    header = "solver_type L2R_LR\nnr_class 3\nlabel 1 2 3\nnr_feature 1\nbias -1\nw\n"
    (tmp_path / "liblinear").write_text(header + "-1 -1.0001 -1.0002\n")
    model = load(tmp_path / "liblinear")
    assert (model.decision_function([[1e4]]) < -9999).all()
    weights = np.exp([0, -1, -2])
    np.testing.assert_allclose(model.predict_proba([[1e4]])[0], weights / weights.sum(), atol=1e-2)


def test_probabilities_are_a_distribution_far_from_the_data(blobs):
    model = LinearClassifier().fit(*blobs)
    probabilities = model.predict_proba(np.array([[1e20] * 12, [-1e20] * 12]))
    assert (probabilities >= 0).all()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


def test_a_file_may_have_the_index_zero(tmp_path):
    (tmp_path / "rows").write_text("1 0:1\n-1 1:1\n" * 10)
    model = LinearClassifier().fit(tmp_path / "rows")
    assert model.predict(np.eye(2)).tolist() == [1, -1]


@pytest.mark.parametrize("label", ["z", "1-2"])
def test_a_label_that_is_no_number_in_vw_text_is_named_with_its_line(tmp_path, label):
    (tmp_path / "rows.vw").write_text(f"1 | a\n-1 | b\n{label} | c\n")
    with pytest.raises(ValueError, match=f'rows.vw:3: the label "{label}" is not a number'):
        LinearClassifier().fit(tmp_path / "rows.vw")


def test_a_bad_row_is_named(blobs, documents):
    X, y = blobs[0].copy(), blobs[1]
    X[700, 3] = np.nan
    for data in [(X, y), (scipy.sparse.csr_array(X), y), (iter([(X[:9], y[:9]), (X[9:], y[9:])]),)]:
        with pytest.raises(ValueError, match=r"X\[700\]: NaN in column 3"):
            LinearClassifier().fit(*data)
    with pytest.raises(ValueError, match=r"y\[1\] is NaN"):
        LinearClassifier().fit(X[:2], ["a", None])
    with pytest.raises(ValueError, match=r"sample_weight\[1\]: -1"):
        LinearClassifier().fit(X[:2], [0, 1], [1, -1])
    with pytest.raises(ValueError, match='"1" and "1.0" spell one number'):
        LinearClassifier().fit(X[:2], ["1", "1.0"])
    broken = documents[0].copy()
    broken.indices[broken.indptr[5]] = -1
    with pytest.raises(ValueError, match=r"X\[5\]: the sparse matrix's indices lie outside it"):
        LinearClassifier().fit(broken, documents[1])


def test_images_give_the_net_that_the_command_learns_from_their_file(aitken, digits, tmp_path):
    (X, y), files = digits, [tmp_path / "images.npy", tmp_path / "labels.npy"]
    np.save(files[0], X[:1400])
    np.save(files[1], y[:1400])
    flags = ["--labels", files[1], "--shuffle", "off", "--quiet"]
    aitken.run("train", "cnn", files[0], "-o", aitken.model, *flags)
    expected = load(aitken.model).predict_proba(X[1400:])
    colour = X[:1400, ..., None]
    for data in [
        (X[:1400], y[:1400]),
        (X[:1400].reshape(-1, 64), y[:1400]),
        (colour, y[:1400]),
        files,
    ]:
        ours = CNNClassifier(shuffle=False, passes=1).fit(*data)
        np.testing.assert_array_equal(ours.predict_proba(X[1400:]), expected)
    assert ours.score(X[1400:], y[1400:]) > 0.85
    ours.save(aitken.model)
    assert aitken.run("predict", aitken.model, files[0]).split() == [
        *map(str, ours.predict(X[:1400]))
    ]
    with pytest.raises(ValueError, match="these images are 8x4x1, and the net takes 8x8x1"):
        ours.predict(X[:, :, :4])
    with pytest.raises(ValueError, match=r"X\[1\]: a pixel is NaN"):
        ours.predict([X[0], X[1] * np.nan])


def test_a_generator_may_give_single_sparse_rows(documents):
    X, y = documents
    for form in [scipy.sparse.csr_matrix(X), scipy.sparse.csr_array(X)]:
        rows = zip(form, y, strict=True)
        np.testing.assert_array_equal(scores(rows, on=iter(form)), scores(X, y, on=X))


def test_score_takes_generators(blobs):
    X, y = blobs
    model = LinearClassifier().fit(X, y)
    assert model.score(iter(X), iter(y)) == model.score(X, y)


def test_the_class_weight_of_1_is_that_of_true(blobs):
    X, y = blobs[0], blobs[1] == blobs[1][0]
    weighted = [LinearClassifier(class_weight={key: 50}).fit(X, y) for key in [1, True]]
    np.testing.assert_array_equal(weighted[0].coef_, weighted[1].coef_)


def test_a_loaded_model_takes_the_digit_strings_that_it_learned_from(blobs, tmp_path):
    X, y = blobs[0], np.unique(blobs[1], return_inverse=True)[1].astype(str)
    model = LinearClassifier().fit(X, y)
    model.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.score(X, y) == model.score(X, y)
    assert len(loaded.partial_fit(X, y, classes=y).classes_) == len(model.classes_)


def test_a_model_stores_that_its_columns_start_at_zero(tmp_path):
    X, y = scipy.sparse.csr_array([[0, 1, 0], [0, 0, 1]] * 20), [0, 1] * 20
    LinearClassifier(zero_based=True).fit(X, y).save(tmp_path / "model")
    assert load(tmp_path / "model").score(X, y) == 1


def test_a_missing_file_in_a_list_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        LinearClassifier().fit([str(tmp_path / "absent.csv")])


def test_a_file_can_say_how_it_is_written(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("цена;label\n" + "1.250;много\n950;мало\n" * 200, encoding="cp1251")
    for given, lacking in [(path, "encoding"), (File(path, "cp1251"), "decimal")]:
        with pytest.raises(ValueError, match=f"File.path, {lacking}="):
            LinearClassifier().fit(given)
    model = LinearClassifier().fit(File(path, "cp1251", "comma"))
    assert model.predict(pd.DataFrame({"цена": [1250, 950]})).tolist() == ["много", "мало"]
