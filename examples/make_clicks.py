"""Prints a synthetic stream of adverts as CSV, with whether each one was clicked.

The readers' tastes are reversed at row 20,000, so a model has to adapt. The stream is the same in
every run, and `--start` takes it up at any row.
"""

import argparse
import itertools
import math
import random
import signal
from collections.abc import Iterator

TOPICS = {"games": 2.5, "travel": 1.0, "food": 0.0, "cars": -1.0, "loans": -2.5}
DEVICES = {"phone": 0.5, "tablet": 0.0, "laptop": -0.5}
ROW_OF_CHANGE = 20_000


def adverts() -> Iterator[dict[str, str | float]]:
    rng = random.Random(2009)
    for number in itertools.count():
        topic = rng.choice(list(TOPICS))
        device = rng.choice(list(DEVICES))
        seconds = round(rng.uniform(0, 30), 1)
        taste = TOPICS[topic] if number < ROW_OF_CHANGE else -TOPICS[topic]
        log_odds = 1.5 * taste + DEVICES[device] + 0.2 * seconds - 4
        clicked = rng.random() < 1 / (1 + math.exp(-log_odds))
        label = "yes" if clicked else "no"
        yield {"topic": topic, "device": device, "seconds": seconds, "clicked": label}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--start", type=int, default=0, help="the first row, counted from 0")
    parser.add_argument("--stop", type=int, help="the row to stop before; by default, none")
    arguments = parser.parse_args()
    # An endless producer ends quietly when its reader does. Windows has no such signal.
    if hasattr(signal, "SIGPIPE"):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    print("topic,device,seconds,clicked")
    for advert in itertools.islice(adverts(), arguments.start, arguments.stop):
        print(",".join(map(str, advert.values())))


if __name__ == "__main__":
    main()
