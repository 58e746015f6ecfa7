"""The command that writes the benchmarks' pages, and the paper's journal and cheapest table."""

import numpy as np
import pytest

from benchmarks.main import SUITES, chosen
from benchmarks.pages import publish, shown
from benchmarks.paper.journal import Journal, Scores
from benchmarks.paper.page import claim
from benchmarks.paper.quadratic import STEP, estimates
from benchmarks.sources import directions


def test_an_interrupted_table_goes_on_where_it_stopped(aitken):
    path, measured = aitken.work / "journal.jsonl", []

    def table(interrupt_at):
        def measure(_, seed):
            if seed == interrupt_at:
                raise InterruptedError
            measured.append(seed)
            return {"score": seed}

        return Journal(path, aitken).over_seeds("runs", measure)

    with pytest.raises(InterruptedError):
        table(2)
    path.write_text(path.read_text() + '{"runs, seed 2": {"sco')
    assert table(None) == table(0) == [{"score": seed} for seed in range(3)]
    assert sorted(measured) == [0, 1, 2]


def test_a_table_replaces_its_own_part_of_the_page_alone(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("A\n<!-- a -->\nold\n<!-- /a -->\n<!-- b -->\nkept\n<!-- /b -->\n")
    publish(page, "a", [["Claim", "Result"], claim("It wins", {"x": True, "y": False})])
    table = "| Claim | Result |\n|---|---|\n| It wins | **In part:** not on y |\n"
    assert (
        page.read_text()
        == f"A\n<!-- a -->\n\n{table}\n<!-- /a -->\n<!-- b -->\nkept\n<!-- /b -->\n"
    )


def test_every_table_on_a_page_belongs_to_a_suite():
    written = [name for suite in SUITES for name in chosen(suite, None, write=True)]
    assert "crf:speed" in written
    assert sorted(written) == sorted(shown()) == sorted(chosen("all", None, write=True))


def test_every_file_of_data_has_a_source():
    files = [file for files, _ in SUITES.values() for file in files]
    assert set(files) <= set(directions(files).splitlines())
    assert "teropa/nlp" in directions(["conll2000/test.txt.gz"])
    assert "teropa/nlp" not in directions(["conll2000/chunking.template"])


def test_a_lead_must_exceed_the_spread():
    leads = [Scores([first, first + 1, first + 2]).lead(Scores([1])) for first in [-2, 0.5, 2]]
    assert leads == [-1, 0, 1]


def test_aitkens_ratio_is_exact_on_a_diagonal_and_mixes_the_directions_of_any_other():
    values = np.array([0.1, 1, 4])
    assert np.allclose(estimates(np.diag(values), 3, 0, 1), values)
    turn = np.linalg.qr(np.random.default_rng(1).standard_normal((3, 3)))[0]
    found = estimates((turn * values) @ turn.T, 3, 0, 1)
    # Three steps multiply the weights by this matrix.
    steps = (turn * (1 - STEP * values) ** 3) @ turn.T
    first = np.random.default_rng(0).standard_normal(found.shape) @ (steps - np.eye(3))
    ratio = first @ steps / first
    assert np.array_equal(np.isnan(found), (ratio <= 0) | (ratio >= 1))
    assert np.allclose((1 - STEP * found[found > 0]) ** 3, ratio[found > 0])
