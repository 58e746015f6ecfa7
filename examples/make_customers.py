"""Writes the synthetic table of customers: `python examples/make_customers.py`."""

import csv
import math
import random
from pathlib import Path

PLANS = {"monthly": 1.2, "yearly": -0.6, "family": -1.2}
NOTES = {
    "": 0.0,
    "Asked for a refund": 2.5,
    "Slow, again": 2.0,
    "Too expensive for what it does": 1.5,
    "Changed address": 0.0,
    "Happy with the support": -2.0,
}


def customer(number: int, chance: random.Random) -> list[object]:
    plan, note = chance.choice(list(PLANS)), chance.choice(list(NOTES))
    months, spent = chance.randint(1, 60), round(chance.lognormvariate(6, 0.7), 2)
    risk = PLANS[plan] + NOTES[note] - 0.09 * months + spent / 500
    left = chance.random() < 1 / (1 + math.exp(-2 * risk))
    known = chance.random() > 0.05
    return [number, plan, months, spent if known else "", note, "left" if left else "stayed"]


def main() -> None:
    chance = random.Random(1)
    for part, numbers in [("train", range(1, 801)), ("test", range(801, 1001))]:
        with (Path(__file__).parent / f"customers.{part}.csv").open("w", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(["id", "plan", "months", "spent", "note", "outcome"])
            writer.writerows(customer(number, chance) for number in numbers)


if __name__ == "__main__":
    main()
