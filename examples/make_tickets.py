"""Writes tickets.train.csv and tickets.test.csv: synthetic messages to a shop, with their teams.

Each message is put together at random from the phrases below, and some words get a typing error.
"""

import csv
import random
from pathlib import Path

PROBLEMS = {
    "billing": [
        "I was charged twice for the {item}",
        "the invoice for my {item} shows the wrong amount",
        "my card was declined at the checkout",
        "why did I pay more than the price of the {item}",
        "the discount code was not taken off my bill",
        "can I have a receipt for the payment",
        "there is a fee on my statement that I do not recognise",
    ],
    "delivery": [
        "where is my parcel",
        "the {item} has still not arrived",
        "the tracking number shows nothing",
        "the courier left my {item} at the wrong address",
        "my package is a week late",
        "when will you ship the {item}",
        "can the driver come on another day",
    ],
    "returns": [
        "the {item} arrived broken",
        "I want to send the {item} back",
        "the {item} is the wrong size",
        "can I exchange my {item} for another colour",
        "the {item} stopped working after a week",
        "where do I get a return label for the parcel",
        "I would like a refund for the damaged {item}",
    ],
    "account": [
        "I forgot my password",
        "I cannot log in to order the {item}",
        "how do I change my email address",
        "please delete my profile",
        "the code to sign in has not arrived",
        "my account is locked",
        "stop sending me the newsletter",
    ],
}
ITEMS = ["lamp", "kettle", "jacket", "desk", "phone", "tent", "rug", "printer", "chair", "watch"]
OPENINGS = ["", "", "Hello, ", "Hi, ", "Sorry to ask, but ", "This is urgent: ", "Once again, "]
ENDINGS = ["", ".", "!", ". Thanks", ". Please help", ". I ordered on Monday", ". Call me"]
# The share of words that lose a letter.
TYPING_ERRORS = 0.1
# The share of tickets that go to a random team, as some do in a real help desk.
MISFILED = 0.04


def typed(word: str, rng: random.Random) -> str:
    if len(word) < 4 or rng.random() > TYPING_ERRORS:
        return word
    lost = rng.randrange(1, len(word))
    return word[:lost] + word[lost + 1 :]


def ticket(rng: random.Random) -> list[str]:
    team = rng.choice(list(PROBLEMS))
    problem = rng.choice(PROBLEMS[team]).format(item=rng.choice(ITEMS))
    words = (rng.choice(OPENINGS) + problem + rng.choice(ENDINGS)).split()
    if rng.random() < MISFILED:
        team = rng.choice(list(PROBLEMS))
    return [" ".join(typed(word, rng) for word in words), team]


def main() -> None:
    rng = random.Random(2009)
    for part, count in [("train", 600), ("test", 150)]:
        with Path(__file__).with_name(f"tickets.{part}.csv").open("w", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(["message", "team"])
            writer.writerows(ticket(rng) for _ in range(count))


if __name__ == "__main__":
    main()
