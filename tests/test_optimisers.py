"""The batch optimiser against peers on the same objective, and the paper's other rows."""

import json

import numpy as np
import pycrfsuite
import pytest
from sklearn.datasets import dump_svmlight_file, make_classification

from benchmarks import linear_peers
from benchmarks.batch import SEEN, logistic_objective
from benchmarks.command import ROOT
from benchmarks.corpora import Task, parse, read_text, write
from benchmarks.crfsuite import Crfsuite
from benchmarks.paper.logistic import Problem


@pytest.mark.parametrize(
    ("params", "flags"),
    [
        ({}, SEEN),
        ({"c1": 0.3}, [*SEEN, "--l1", 0.3]),
        ({"feature.minfreq": 3}, [*SEEN, "--min-count", 3]),
        ({"feature.possible_transitions": 1}, ["--state-weights", "seen"]),
        ({"feature.possible_states": 1, "feature.possible_transitions": 1}, []),
    ],
)
def test_lbfgs_finds_crfsuites_optimum(aitken, params, flags):
    sentences = parse(read_text(ROOT / "examples" / "references.train.txt"))[:150]
    data, template = write(aitken.work / "data", sentences), aitken.work / "template"
    template.write_text("U0:%x[0,0]\nU1:%x[-1,0]\nU2:%x[1,0]\nB\n")
    peer = Crfsuite(template, aitken.work / "peer")
    peer.train(sentences, "lbfgs", c2=0.7, delta=1e-8, **params)
    task = Task("references", data, data, ("--template", template))
    ours = aitken.train(task, "--optimizer", "lbfgs", "--l2", 0.7, "--tolerance", 1e-7, *flags)
    assert ours["objective"] == pytest.approx(peer.last["loss"], rel=2e-5)
    with pycrfsuite.Tagger().open(str(peer.model)) as tagger:
        theirs = tagger.info().transitions
    steps = json.loads(aitken.run("inspect", aitken.model, "--json"))["transitions"]
    for step in steps:
        assert step["weight"] == pytest.approx(theirs.get((step["from"], step["to"]), 0), abs=0.02)
    assert len(steps) >= len(theirs)


def test_lbfgs_finds_liblinears_optimum_on_columns_of_many_scales(aitken):
    x, y = make_classification(2000, 20, random_state=0)
    x *= np.geomspace(0.01, 100, 20)
    data, model = aitken.work / "data", aitken.work / "liblinear"
    dump_svmlight_file(x, y, str(data), zero_based=False)
    tools = linear_peers.liblinearutil
    tools.save_model(str(model), tools.train(y, x, "-s 0 -e 1e-8 -q"))
    theirs = logistic_objective(data, model)
    flags = ["--optimizer", "lbfgs", "--intercept", "off", "--json", "-q"]
    ours = json.loads(aitken.run("train", "linear", data, "-o", aitken.model, *flags))
    aitken.run("export", aitken.model, "-o", model, "--to", "liblinear")
    assert ours["objective"] == pytest.approx(logistic_objective(data, model), rel=1e-6)
    assert ours["objective"] == pytest.approx(theirs, rel=1e-4)


def test_one_pass_nears_the_batch_optimum_of_a_known_truth(aitken):
    rows = 200_000
    problem = Problem(0, rows)
    best, learn = problem.excess(problem.optimum(rows)), problem.learner(aitken, rows)
    # In theory the optimum's excess is half the number of weights over the number of rows.
    assert best == pytest.approx(51 / 2 / rows, rel=0.5)
    assert problem.excess(learn("--optimizer 2sgd")) < 1.5 * best
    assert problem.excess(learn("--loss logistic")) < 3 * best


def test_base_np_with_smd_and_with_as_many_passes_as_help(aitken, tasks):
    task = tasks.base_np()
    # The preset ignores the seed, so this floor is about 0.1 under its F1. The paper reports 91.81.
    assert aitken.f1(task, "--preset", "paper", "--optimizer", "smd") > 92.6
    # This floor is three standard deviations under the mean of eight seeds.
    assert aitken.f1(task, "--passes", "auto") > 94.18
