"""Generates the sample data: synthetic bibliographic references, labelled by field.

Every name, title and journal is put together at random from the word lists below, so the
references cite nothing and nobody. Run `python3 examples/make_references.py` to write them again.
"""

import random
import re
from pathlib import Path

Field = tuple[str, str]

SYLLABLES = "ba ber cas do el fer gan har i jo kow lin mar mü no or pe ré sa ta ul vi wen ya zo"
ENDINGS = "son ski ez ini ova berg ton ard u escu"
ADJECTIVES = (
    "adaptive sparse coastal thermal urban early robust seasonal marine neural linear rural"
)
TOPICS = (
    "sediment networks inference migration enzymes markets glaciers syntax alloys memory "
    "ecology optics trade soils algorithms vaccines turbulence policy"
)
LINKS = "of in for and under with"


def pick(rng: random.Random, words: str) -> str:
    return rng.choice(words.split())


def name(rng: random.Random) -> str:
    stem = "".join(pick(rng, SYLLABLES) for _ in range(rng.randint(1, 2)))
    return (stem + pick(rng, ENDINGS)).capitalize()


def phrase(rng: random.Random) -> str:
    return " ".join([pick(rng, ADJECTIVES)] * (rng.random() < 0.6) + [pick(rng, TOPICS)])


def authors(rng: random.Random) -> list[Field]:
    form = rng.choice(["{0}. {1}", "{1}, {0}.", "{1} {0}", "{2} {1}"])
    fields: list[Field] = []
    count = rng.randint(1, 3)
    for index in range(count):
        if index:
            fields.append(("O", pick(rng, "and &") if index == count - 1 else ","))
        fields.append(("AUTHOR", form.format(name(rng)[0], name(rng), name(rng))))
    return fields


def reference(rng: random.Random) -> list[Field]:
    title = f" {pick(rng, LINKS)} ".join(phrase(rng) for _ in range(rng.randint(1, 3)))
    title = title.title() if rng.random() < 0.3 else title.capitalize()
    venue = rng.choice(["Journal of {}", "{} Review", "Annals of {}", "Proc. {}", "{}"])
    stop = [("O", pick(rng, ". ,"))] if rng.random() < 0.85 else []
    year = ("YEAR", str(rng.randint(1950, 2025)))
    first = rng.randint(1, 2100)
    middle = [("TITLE", title), *stop, ("VENUE", venue.format(phrase(rng).title()))]
    if rng.random() < 0.8:
        middle += [("O", pick(rng, ", vol.")), ("VOLUME", str(rng.randint(1, 120)))]
    if rng.random() < 0.8:
        pages = f"{first}-{first + rng.randint(1, 30)}" if rng.random() < 0.8 else str(first)
        middle += [("O", pick(rng, ", : pp.")), ("PAGES", pages)]
    if rng.random() < 0.5:
        return [*authors(rng), ("O", "("), year, ("O", ")"), *middle, ("O", ".")]
    return [*authors(rng), *stop, *middle, ("O", ","), year, ("O", ".")]


def columns(fields: list[Field]) -> str:
    lines = []
    for kind, text in fields:
        for index, token in enumerate(re.findall(r"\w+|\S", text)):
            label = kind if kind == "O" else f"{'I' if index else 'B'}-{kind}"
            lines.append(f"{token}\t{label}\n")
    return "".join(lines) + "\n"


def main() -> None:
    rng = random.Random(2009)
    for part, count in [("train", 400), ("test", 100)]:
        text = "".join(columns(reference(rng)) for _ in range(count))
        Path(__file__).with_name(f"references.{part}.txt").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
