"""Writes bookings.train.jsonl and bookings.test.jsonl: synthetic requests, with their spans."""

import json
import random
import re
from pathlib import Path

FORMS = [
    "A table for {PEOPLE} {DAY} at {TIME}, please",
    "Do you have room {DAY}? We are {PEOPLE}.",
    "hi, this is {NAME} 👋 could we come at {TIME}",
    "Book it under {NAME}, for {TIME} {DAY}.",
    "{PEOPLE} of us, {DAY}, around {TIME}. Thanks! {NAME}",
    "Please move my booking from {TIME} to {TIME}",
    "Is the terrace open {DAY}?",
    "What is on the menu for children under {AGE}?",
    "My name is {NAME} and I'd like to cancel",
]
SYLLABLES = [
    "an",
    "bel",
    "cor",
    "da",
    "é",
    "fin",
    "gor",
    "ha",
    "is",
    "jo",
    "ka",
    "lu",
    "mö",
    "ne",
    "or",
    "pa",
    "ri",
    "sa",
    "to",
    "vi",
]
WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]


def value(kind: str, rng: random.Random) -> str:
    def name() -> str:
        return "".join(rng.choices(SYLLABLES, k=rng.randint(2, 3))).capitalize()

    hour, weekday = rng.randint(1, 11), rng.choice(WEEKDAYS)
    choices = {
        "PEOPLE": [str(rng.randint(2, 12)), "two", "four", f"{rng.randint(2, 6)} adults"],
        "DAY": ["tonight", "tomorrow", weekday, f"next {weekday}", f"May {rng.randint(1, 31)}"],
        "TIME": [f"{hour}pm", f"{hour}:30", f"{hour + 12}:15", "noon", f"half past {hour}"],
        "NAME": [name(), f"{name()} {name()}"],
        "AGE": [str(rng.randint(3, 14))],
    }
    return rng.choice(choices[kind])


def request(rng: random.Random) -> str:
    text, spans = "", []
    for index, part in enumerate(re.split("[{}]", rng.choice(FORMS))):
        start = len(text)
        text += value(part, rng) if index % 2 else part
        if index % 2 and part != "AGE":
            spans.append({"start": start, "end": len(text), "label": part})
    return json.dumps({"text": text, "spans": spans}, ensure_ascii=False) + "\n"


def main() -> None:
    rng = random.Random(2009)
    for part, count in [("train", 200), ("test", 50)]:
        text = "".join(request(rng) for _ in range(count))
        Path(__file__).with_name(f"bookings.{part}.jsonl").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
