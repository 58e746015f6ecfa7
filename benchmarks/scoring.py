"""Scores that `aitken eval` does not give."""

import json
from collections import defaultdict
from pathlib import Path

from benchmarks.command import Aitken
from benchmarks.corpora import MENTIONS, Sentence, Task, parse, read_text

Mention = tuple[int, int]


def mentions(sentence: Sentence) -> set[Mention]:
    """The spans of the last column, as first and last offsets among non-blank characters."""
    found: list[Mention] = []
    offset, inside = 0, False
    for token, *_, label in sentence:
        end = offset + len(token) - 1
        if label != "O":
            found.append((found.pop()[0] if inside and label[0] == "I" else offset, end))
        offset, inside = end + 1, label != "O"
    return set(found)


def count_with_alternatives(
    predicted: set[Mention], gold: set[Mention], alternatives: set[Mention]
) -> tuple[int, int, int]:
    """BioCreative 2's true positives, false positives and false negatives in one sentence."""
    accepted = predicted & alternatives
    found = sum(
        mention in predicted or any(a <= mention[1] and mention[0] <= b for a, b in accepted)
        for mention in gold
    )
    return found, len(predicted - gold - alternatives), len(gold) - found


def biocreative_f1(aitken: Aitken, task: Task, data: Path) -> float:
    """F1 of the last model trained, with the alternatives that the annotators accepted.

    `aitken eval` does not use those, so its F1 is lower. `test.in` gives the sentences' IDs in the
    order of `test.tsv`. `GENE.eval` lists the true mentions and `ALTGENE.eval` the alternatives, as
    `id|first last|text`. A true mention is found if it was predicted exactly, or if it overlaps an
    alternative that was. A prediction is wrong if it is in neither list.
    """

    def annotations(name: str) -> dict[str, set[Mention]]:
        table: dict[str, set[Mention]] = defaultdict(set)
        for line in read_text(data / MENTIONS / name).splitlines():
            key, offsets, _ = line.split("|", 2)
            first, last = offsets.split()
            table[key].add((int(first), int(last)))
        return table

    gold, alternatives = annotations("GENE.eval.gz"), annotations("ALTGENE.eval.gz")
    keys = [line.split()[0] for line in read_text(data / MENTIONS / "test.in.gz").splitlines()]
    tagged = parse(aitken.run("predict", aitken.model, task.test))
    counts = [
        count_with_alternatives(mentions(sentence), gold[key], alternatives[key])
        for key, sentence in zip(keys, tagged, strict=True)
    ]
    right, wrong, missed = map(sum, zip(*counts, strict=True))
    return float(200 * right / (2 * right + wrong + missed))


def calibration_error(aitken: Aitken, task: Task, bins: int = 15) -> float:
    """Expected calibration error of each token's likeliest label, in bins of equal width."""
    lines = aitken.run("predict", aitken.model, task.test, "--probabilities", "--json").splitlines()
    gaps, tokens = [0.0] * bins, 0
    for line, sentence in zip(lines, parse(read_text(task.test)), strict=True):
        for marginals, row in zip(json.loads(line)["probabilities"], sentence, strict=True):
            label = max(marginals, key=marginals.get)
            confidence = marginals[label]
            gaps[min(int(confidence * bins), bins - 1)] += confidence - (label == row[-1])
            tokens += 1
    return sum(map(abs, gaps)) / tokens


def resumed_f1(aitken: Aitken, task: Task, *flags: object) -> float:
    """F1 after training on the first half, saving, and resuming on the second."""
    blocks = read_text(task.train).strip("\n").split("\n\n")
    half, path = len(blocks) // 2, aitken.work / "half.train"
    path.write_text("\n\n".join(blocks[:half]), encoding="utf-8")
    aitken.train(Task(task.name, path, task.test, task.flags), *flags)
    path.write_text("\n\n".join(blocks[half:]), encoding="utf-8")
    return aitken.f1(Task(task.name, path, task.test, ()), "--resume", aitken.model)
