"""`aitken.CRF`."""

import itertools
import math

import eli5
import numpy as np
import pycrfsuite
import pytest

from aitken import CRF, load


def test_words_give_the_model_that_the_command_learns_from_their_file(
    aitken, examples, references, tmp_path
):
    words, labels, test_words, test_labels = references
    train, test = examples / "references.train.txt", examples / "references.test.txt"
    aitken.run("train", "crf", train, "-o", aitken.model, "--shuffle", "off", "--quiet")
    theirs, ours = load(aitken.model), CRF(shuffle=False, passes=1).fit(words, labels)
    assert ours.predict_marginals(test_words) == theirs.predict_marginals(test_words)
    assert ours.score(test_words, test_labels) == theirs.score(test) > 0.95

    ours.save(tmp_path / "saved")
    printed = aitken.run("predict", tmp_path / "saved", test).split("\n")
    predicted = ours.predict(test_words)
    assert [line.split()[-1] for line in printed if line] == [*itertools.chain(*predicted)]
    assert CRF(shuffle=False).fit(train).predict([test]) == predicted


def test_features_get_the_names_and_values_that_python_crfsuite_gives_them(tmp_path):
    items = [
        {"s": "v", "b": b"w", "t": True, "f": False, "n": 3, "x": np.float32(0.5), "e": ""},
        {"list": ["a", "b"], "set": {"c"}, "deep": {"n": {"m": "v"}}, "tab\t:": "é\n"},
        ["a:2", "plain", "plain"],
    ]
    model = CRF().fit([items] * 5, [["A", "B", "C"]] * 5)
    model.export(tmp_path / "exported", to="crfsuite")
    names = {name for item in pycrfsuite.ItemSequence(items).items() for name in item} - {"f"}
    assert {feature["name"] for feature in model.inspect(50)["features"]} == names
    tagger = pycrfsuite.Tagger()
    tagger.open(str(tmp_path / "exported"))
    tagger.set(items)
    for place, marginals in enumerate(model.predict_marginals_single(items)):
        theirs = {label: tagger.marginal(label, place) for label in "ABC"}
        assert marginals == pytest.approx(theirs, abs=1e-4)


@pytest.mark.parametrize("form", [list, tuple, np.array])
def test_a_vector_is_one_feature_for_each_dimension_and_keeps_its_negatives(form):
    vectors = -np.random.default_rng(0).random((400, 5, 3))
    y = [["a" if v[0] > v[2] else "b" for v in sequence] for sequence in vectors]
    X = [[{"v": form(v.tolist())} for v in sequence] for sequence in vectors]
    model = CRF().fit(X, y)
    assert model.score(X, y) > 0.93
    spelled_out = [{f"v:{at}": value for at, value in enumerate(v)} for v in vectors[0]]
    assert model.predict_marginals_single(spelled_out) == model.predict_marginals_single(X[0])


def test_generators_give_the_model_of_lists(featured):
    X, y, test, _ = featured
    for passes in [1, 2]:
        marginals = [
            CRF(shuffle=False, passes=passes).fit(*data).predict_marginals(iter(test))
            for data in [(X, y), (map(iter, X), map(iter, y)), (zip(X, y, strict=True),)]
        ]
        assert marginals[0] == marginals[1] == marginals[2]


def test_a_template_reads_the_columns_of_tuples(tmp_path):
    X = [[(f"word{n}", "xy"[n % 2]), ("end", "z")] for n in range(40)]
    y = [["XY"[n % 2], "Z"] for n in range(40)]
    (tmp_path / "template").write_text("U0:%x[0,1]\nB\n")
    for template in ["U0:%x[0,1]\nB\n", tmp_path / "template"]:
        model = CRF(template=template).fit(X, y)
        assert model.predict_single([("word0", "y"), ["word1", "z"]]) == ["Y", "Z"]
    with pytest.raises(ValueError, match=r"X\[1\]: token 0 has 1 column, not 2"):
        model.predict([X[0], ["word"]])


def test_ranked_lists_and_known_labels_agree_with_the_marginals(featured):
    model, tokens = CRF(passes=1).fit(*featured[:2]), featured[2][0][:2]
    [ranked] = model.predict_nbest([tokens], len(model.classes_) ** 2)
    assert ranked[0][0] == model.predict_single(tokens)
    for label, marginal in model.predict_marginals_single(tokens)[1].items():
        assert sum(p for labels, p in ranked if labels[1] == label) == pytest.approx(marginal, 1e-3)
        best = next(labels for labels, _ in ranked if labels[1] == label)
        assert model.predict([tokens], given=[[None, label]]) == [best]


def test_a_sequence_of_weight_zero_teaches_nothing():
    X, y = [[{"w": "a"}]] * 30, [["right"]] * 10 + [["wrong"]] * 20
    assert CRF().fit(X, y).predict(X[:1]) == [["wrong"]]
    assert CRF().fit(X, y, [1] * 10 + [0] * 20).predict(X[:1]) == [["right"]]


def test_eli5_explains_a_model_of_attributes():
    model = CRF().fit([[{"w": "a", "bias": 1}, {"w": "b", "bias": 1}]] * 9, [["A", "B"]] * 9)
    explained = eli5.explain_weights(model)
    strongest = {t.target: t.feature_weights.pos[0].feature for t in explained.targets}
    assert strongest == {"A": "w:a", "B": "w:b"}
    assert explained.transition_features.coef.argmax() == 1
    assert not hasattr(CRF().fit([["a", "b"]], [["A", "B"]]), "state_features_")


def looped():
    features = {}
    features["self"] = features
    return features


@pytest.mark.parametrize(
    ("tokens", "labels", "error", "message"),
    [
        ([{"k": {"n": None}}], ["A"], TypeError, r'X\[1\]\[0\]\["k"\]\["n"\]: .* NoneType'),
        ([{}, {"k": math.nan}], ["A", "A"], ValueError, r'X\[1\]\[1\]\["k"\]: NaN'),
        ([{"k": [0, math.inf]}], ["A"], ValueError, r"X\[1\]\[0\].*inf"),
        ([{3: "v"}], ["A"], TypeError, r"X\[1\]\[0\]: a key cannot be of type int"),
        ([{"k": b"\xff"}], ["A"], ValueError, "not UTF-8"),
        ([looped()], ["A"], ValueError, "nested too deeply"),
        ([{}], [1], TypeError, r"y\[1\]\[0\]: a label cannot be of type int"),
        ([{}], ["A", "B"], ValueError, r"X\[1\]: the numbers of items and labels differ"),
        (["word"], ["A"], ValueError, r"X\[1\]: these tokens are words"),
        ([{}, "word"], ["A", "A"], TypeError, r"X\[1\]\[1\]: this token cannot be of type str"),
        ("text", list("text"), TypeError, r"X\[1\]: a sequence cannot be of type str"),
    ],
)
def test_a_bad_item_is_named(tokens, labels, error, message):
    with pytest.raises(error, match=message):
        CRF(shuffle=False).fit([[{"k": "v"}], tokens], [["A"], labels])


def test_no_data_and_too_few_labels_are_refused():
    for X in [[], [[]], iter([])]:
        with pytest.raises(ValueError, match="no tokens"):
            CRF().fit(X, list(X))
    with pytest.raises(ValueError, match="nothing to score"):
        CRF().fit([["a", "b"]], [["A", "B"]]).score([], [])
    with pytest.raises(ValueError, match="y ends after 1 items"):
        CRF().fit([["a"], ["b"]], [["A"]])
    with pytest.raises(FileNotFoundError, match="absent.txt"):
        CRF().fit("absent.txt")


def test_a_tag_of_none_is_unknown(references):
    words, labels, test_words, test_labels = references
    draws = np.random.default_rng(0)
    hidden = [[tag if draws.random() < 0.5 else None for tag in tags] for tags in labels]
    model = CRF().fit(words, hidden)
    assert set(model.classes_) == {tag for tags in hidden for tag in tags} - {None}
    assert model.score(test_words, test_labels) > 0.95
    given = sum(tag is not None for tags in hidden for tag in tags)
    assert model.evaluate(words, hidden)["tokens"] == given
