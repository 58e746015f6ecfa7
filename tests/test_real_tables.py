"""With no flags, the public tables score as well as with roles that a person has set."""

import json

import pytest

CENSUS = "linear/census-income/census_income_1994_1995_{}.csv.gz"
AMAZON = ["--label", "ACTION"]

# For each table: its files, the flags that it needs, the score, and the roles worth trying.
TABLES = {
    "amazon": ("tables/amazon.{}.csv.gz", AMAZON, "auc", [["--categories", "2-10"]]),
    "bike": (
        "tables/bike.{}.csv.gz",
        [],
        "rmse",
        [["--categories", "season,mnth,weekday,weathersit"], ["--numbers", "1-3,5-12"]],
    ),
    "diamonds": ("tables/diamonds.{}.csv.gz", [], "rmse", [["--numbers", "1,5-9"]]),
    "sea-ice": ("tables/sea-ice.{}.csv.gz", [], "rmse", [["--numbers", "1-14"]]),
    "segment": ("tables/segment.{}.csv.gz", [], "accuracy", [["--numbers", "1-18"]]),
    "shuttle": ("tables/shuttle.{}.csv.gz", [], "accuracy", [["--numbers", "1-9"]]),
    "census": (CENSUS, [], "accuracy", [["--ignore", "25", "--categories", "3,4,37,39,41"]]),
    "banking77": ("text/banking77/{}.csv.gz", [], "accuracy", [["--text", "text"]]),
}


@pytest.mark.parametrize("name", TABLES)
def test_the_inferred_roles_are_as_good_as_set_ones(aitken, tasks, name):
    files, needed, measure, choices = TABLES[name]
    train, test = (tasks.data / files.format(part) for part in ["train", "test"])

    def score(flags):
        command = ["train", "linear", train, "--test", test, "-o", aitken.model, "--json", "-q"]
        return json.loads(aitken.run(*command, *needed, *flags))["test"][measure]

    inferred, by_hand = score([]), [score(flags) for flags in choices]
    if measure == "rmse":
        assert inferred <= 1.005 * min(by_hand)
    else:
        assert inferred >= max(by_hand) - 0.005
