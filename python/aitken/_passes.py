"""How many passes data in memory gets by default. Its length is known, unlike a stream's."""

# By kind of model: passes go on until about this many examples have been learned from.
ENOUGH_EXAMPLES = {"crf": 15_000, "linear": 10_000, "cnn": 20_000}
MOST_PASSES = 10


def for_small_data(kind: str, count: int) -> int:
    return min(max(round(ENOUGH_EXAMPLES[kind] / max(count, 1)), 1), MOST_PASSES)
