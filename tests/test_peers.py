"""Our scores against seqeval's, and our features against a second implementation's."""

import json
import random

import pytest
from seqeval import scheme
from seqeval.metrics import accuracy_score, classification_report

from benchmarks.command import ROOT
from benchmarks.corpora import parse, read_text, write
from benchmarks.crf import span_f1
from benchmarks.crfsuite import attributes
from benchmarks.scoring import count_with_alternatives, mentions


def evaluate(aitken, gold, predicted):
    """Scores any predictions, through a model that copies its first column."""
    labels = sorted({label for sentence in gold + predicted for label in sentence})
    copies = write(aitken.work / "copies", [[[label, label]] for label in labels] * 20)
    (aitken.work / "template").write_text("U:%x[0,0]\n")
    flags = ["--template", aitken.work / "template", "--span-states", "off", "--quiet"]
    aitken.run("train", "crf", copies, "-o", aitken.model, *flags)
    rows = [list(zip(p, g, strict=True)) for p, g in zip(predicted, gold, strict=True)]
    return json.loads(aitken.run("eval", aitken.model, write(aitken.work / "test", rows), "--json"))


def assert_equal_scores(ours, report):
    theirs = {name: scores for name, scores in report.items() if not name.endswith(" avg")}
    assert ours["labels"].keys() == theirs.keys()
    for mine, other in [
        (ours, report["micro avg"]),
        *((ours["labels"][k], theirs[k]) for k in theirs),
    ]:
        expected = [other["precision"], other["recall"], other["f1-score"], other["support"]]
        assert [mine[key] for key in ["precision", "recall", "f1", "support"]] == pytest.approx(
            expected
        )


@pytest.mark.parametrize("prefixes", ["BI", "IE", "BIES"])
def test_any_tags_score_as_in_seqevals_default_mode(aitken, prefixes):
    rng = random.Random(1)
    tags = ["O", *(f"{prefix}-{kind}" for prefix in prefixes for kind in ["PER", "X-Y"])]
    gold = [rng.choices(tags, k=rng.randint(1, 12)) for _ in range(300)]
    predicted = [[t if rng.random() < 0.8 else rng.choice(tags) for t in tags_] for tags_ in gold]
    ours = evaluate(aitken, gold, predicted)
    assert_equal_scores(ours, classification_report(gold, predicted, output_dict=True))
    assert ours["accuracy"] == pytest.approx(accuracy_score(gold, predicted))
    if prefixes == "BI":
        assert span_f1([[[tag] for tag in s] for s in gold], predicted) == pytest.approx(
            100 * ours["f1"]
        )


def well_formed(rng, letters):
    """Ten tags, with letters for the first, middle, last and only token of a span."""
    tags = []
    while len(tags) < 10:
        kind, length = rng.choice(["A", "B", None]), rng.randint(1, min(3, 10 - len(tags)))
        places = letters[3] if length == 1 else letters[0] + letters[1] * (length - 2) + letters[2]
        tags += [f"{place}-{kind}" if kind else "O" for place in places]
    return tags


@pytest.mark.parametrize("letters", ["BIIB", "BIES", "BILU", "BMES"])
def test_well_formed_tags_score_as_in_seqevals_strict_mode(aitken, letters):
    def corpus(letters):
        rng = random.Random(2)
        gold = [well_formed(rng, letters) for _ in range(300)]
        return gold, [tags if rng.random() < 0.5 else well_formed(rng, letters) for tags in gold]

    # seqeval lacks BMES, so it gets the same spans in IOBES.
    known = letters.replace("M", "I")
    strict = {"BIIB": scheme.IOB2, "BIES": scheme.IOBES, "BILU": scheme.BILOU}[known]
    report = classification_report(*corpus(known), output_dict=True, mode="strict", scheme=strict)
    assert_equal_scores(evaluate(aitken, *corpus(letters)), report)


def test_a_template_and_its_attributes_give_the_same_model(aitken):
    template = aitken.work / "template"
    template.write_text("U0:%x[-2,0]\nU1:%x[0,0]\nU2:%x[0,0]/%x[1,0]\nU0:%x[2,0]\nB\n")
    columns, lines = ROOT / "examples" / "references.train.txt", []
    for sentence in parse(read_text(columns)):
        for row, names in zip(sentence, attributes(sentence, template), strict=True):
            lines.append("\t".join([row[-1], *(name.replace(":", "\\:") for name in names)]))
        lines.append("")
    (aitken.work / "attributes").write_text("\n".join(lines), encoding="utf-8")

    def predictions(data, *flags):
        aitken.run("train", "crf", data, "-o", aitken.model, "--span-states", "on", "-q", *flags)
        return aitken.run("predict", aitken.model, data, "--json", "--probabilities").splitlines()

    assert predictions(columns, "--template", template) == predictions(aitken.work / "attributes")


def test_biocreative_scoring_follows_the_rules_of_the_task():
    sentence = [["plasma", "O"], ["ACTH", "B-G"], ["-", "I-G"], ["a", "O"], ["p53", "I-G"]]
    assert mentions(sentence) == {(6, 10), (12, 14)}
    gold, alternatives = {(0, 9), (20, 25)}, {(6, 9), (30, 31)}
    assert count_with_alternatives({(6, 9), (30, 31), (20, 24)}, gold, alternatives) == (1, 1, 1)
