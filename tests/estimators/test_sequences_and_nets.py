"""CRFs and nets inside scikit-learn's tools, and their labels between Python and files."""

import numpy as np
import pytest
from seqeval.metrics import f1_score
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import KFold, cross_val_predict

from aitken import CRF, CNNClassifier, load


@pytest.mark.parametrize("method", ["predict", "predict_marginals"])
def test_cross_val_predict_gives_each_sequence_the_answer_of_its_fold(references, method):
    # The first fold has sequences of one length, and the second has not.
    X, y = (
        [tokens[: 5 + at // 25] for at, tokens in enumerate(all[:40])] for all in references[:2]
    )
    expected = []
    for train, test in KFold(2).split(X):
        model = CRF(passes=1).fit([X[at] for at in train], [y[at] for at in train])
        expected += getattr(model, method)([X[at] for at in test])
    if method == "predict":
        assert cross_val_predict(CRF(passes=1), X, y, cv=2).tolist() == expected
    joined = np.concatenate([getattr(model, method)(part) for part in [X[20:24], X[24:]]])
    assert joined.tolist() == expected[20:]


def test_predictions_are_plain_lists_to_the_rest_of_numpy(references):
    X, y = ([tokens[:5] for tokens in all[:20]] for all in references[:2])
    predicted = CRF(passes=1).fit(X, y).predict(X)
    assert np.array(predicted).shape == np.shape(predicted) == (20, 5)
    flat = [label for labels in predicted for label in labels]
    assert np.concatenate(predicted).tolist() == np.hstack(predicted).tolist() == flat


def test_suffix_tags_are_scored_as_seqeval_scores_them(references):
    words, labels, test_words, test_labels = references
    y, truth = (
        [[tag if tag == "O" else f"{tag[2:]}-{tag[0]}" for tag in tags] for tags in all]
        for all in [labels[:8], test_labels]
    )
    model = CRF(passes=1).fit(words[:8], y)
    expected = f1_score(truth, list(model.predict(test_words)), suffix=True)
    assert expected < 1
    assert model.evaluate(test_words, truth)["f1"] == pytest.approx(expected)


def test_a_model_of_a_table_of_tokens_labels_bare_words(tmp_path):
    rows = (f"{n},Ada,x,B-PER\n{n},wrote,y,O\n{n},it,z,O\n" for n in range(20))
    (tmp_path / "tokens.csv").write_text("Satz,Wort,Notiz,Klasse\n" + "".join(rows))
    model = CRF(sentence="Satz", word=2, ignore=["Notiz"]).fit(tmp_path / "tokens.csv")
    assert model.predict([["Ada", "wrote"]]) == [["B-PER", "O"]]
    with pytest.raises(ValueError, match="`word` applies only to files"):
        CRF(word=1).fit([["Ada"]], [["B-PER"]])


@pytest.mark.parametrize(
    ("X", "y", "start"),
    [
        ([["a"]], [[1.5]], r"y\[0\]\[0\]: a label cannot be of type float"),
        ([["a"], ["b", "c"]], [["A"], ["B", ""]], r"y\[1\]\[1\]: the label is empty"),
        ([["a"]], [1.5], r"y\[0\]: "),
        ([[1.5]], [["A"]], r"X\[0\]\[0\]: "),
    ],
)
def test_an_error_names_the_argument_that_is_at_fault(X, y, start):
    with pytest.raises((TypeError, ValueError), match=f"^{start}"):
        CRF().fit(X, y)


def test_a_label_with_a_line_end_stays_on_its_line(aitken, tmp_path):
    CRF().fit([["a", "b"]], [["two\nlines", "B"]]).save(aitken.model)
    (tmp_path / "words").write_text("a\nb\n")
    assert aitken.run("predict", aitken.model, tmp_path / "words") == "a\ttwo\\nlines\nb\tB\n"


def test_nets_can_be_bagged(digits):
    X, y = digits[0].reshape(-1, 64), digits[1]
    net = CNNClassifier(net="dense 32, relu", passes=3)
    bag = BaggingClassifier(net, n_estimators=2, random_state=0).fit(X[:800], y[:800])
    assert bag.score(X[800:], y[800:]) > 0.8


@pytest.mark.parametrize("classes", [[False, True], ["cafe\u0301", "the\u0301"]])
def test_labels_are_the_same_classes_in_memory_and_in_npy(digits, tmp_path, classes):
    X, y = digits[0][:300].astype(np.float16), np.array(classes)[digits[1][:300] % 2]
    files = tmp_path / "X.npy", tmp_path / "y.npy"
    for file, array in zip(files, [X, y], strict=True):
        np.save(file, array)
    net = CNNClassifier(net="dense 16, relu", passes=3).fit(X, y)
    assert net.score(*files) == pytest.approx(net.score(X, y))
    assert net.score(X, y) > 0.7
    net.fit(*files).save(tmp_path / "m")
    net = load(tmp_path / "m")
    assert net.evaluate(X, y)["accuracy"] == net.score(*files) > 0.7
