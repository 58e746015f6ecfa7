"""Real packages that depend on CRFsuite's bindings give the same answers on the drop-ins."""

import json
import subprocess
import sys

import numpy as np
import pytest

from benchmarks.command import ROOT


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    """Those with the drop-ins, and those with the originals."""
    runs = [
        subprocess.Popen(
            [sys.executable, ROOT / "tests" / "clients.py", which],
            cwd=tmp_path_factory.mktemp(which),
            stdout=subprocess.PIPE,
        )
        for which in ["ours", "theirs"]
    ]
    outputs = [run.communicate()[0] for run in runs]
    assert [run.returncode for run in runs] == [0, 0]
    ours, theirs = (json.loads(output.splitlines()[-1]) for output in outputs)
    assert ours["modules"] == [f"aitken.compat.{name}" for name in theirs["modules"]]
    return ours, theirs


@pytest.mark.parametrize("client", ["usaddress", "probablepeople", "pyvi"])
def test_shipped_models_give_identical_output(answers, client):
    assert answers[0][client] == answers[1][client]


def test_a_shipped_model_has_the_same_marginals(answers):
    np.testing.assert_allclose(answers[0]["marginals"], answers[1]["marginals"], rtol=0, atol=1e-4)


@pytest.mark.parametrize("client", ["nltk", "parserator"])
def test_trained_models_tag_alike(answers, client):
    ours, theirs = ([token for tokens in run[client] for token in tokens] for run in answers)
    assert len(ours) > 1000
    assert np.mean([a == b for a, b in zip(ours, theirs, strict=True)]) > 0.99


def test_eli5_explains_the_same_weights(answers):
    assert len(answers[0]["eli5"]) > 100
    assert answers[0]["eli5"] == pytest.approx(answers[1]["eli5"], abs=0.01)
