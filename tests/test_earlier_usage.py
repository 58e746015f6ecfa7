"""Command lines and Python names that the docs of 0.1.0 showed must keep working."""

import shutil
import subprocess

import pytest

import aitken
from benchmarks.command import ROOT

# Each list runs in order, in a folder that has the example files.
COMMANDS = {
    "crf": [
        "train crf references.train.txt -o refs.model --passes 1 --test references.test.txt",
        "train crf references.test.txt --resume refs.model -o refs.model",
        "predict refs.model references.test.txt --probabilities --nbest 2 --json --threads 1",
        "inspect refs.model --template",
        "export refs.model -o small.model --to compact",
        "eval small.model references.test.txt --json",
        "train crf references.test.txt -o live.model --shuffle off --checkpoint-every 1m"
        " --max-memory 1G --log live.log",
    ],
    "table": [
        "train linear customers.train.csv -o first.model --ignore id --text note",
        "train linear customers.test.csv -o second.model --ignore id --text note",
        "merge first.model second.model -o both.model",
        "predict both.model customers.test.csv --probabilities",
        "inspect both.model --top 3 --json",
    ],
    "peers": [
        "train linear rows.libsvm -o rows.model --passes 20",
        "export rows.model -o rows.liblinear --to liblinear",
        "export rows.model -o rows.onnx --to onnx",
        "train linear rows.libsvm -o exact.model --optimizer lbfgs --loss squared-hinge --l2 0.5"
        " --scaling off --intercept off",
        "train linear clicks.vw -o clicks.model --loss logistic --cross ui",
        "train crf attributes.txt -o m.model --optimizer lbfgs --l2 1 --state-weights seen"
        " --transition-weights seen",
        "export m.model -o m.crfsuite --to crfsuite",
        "eval m.crfsuite attributes.txt",
    ],
}
FILES = {
    "rows.libsvm": "+1 1:1 3:0.5\n-1 2:1 3:0.5\n" * 50,
    "clicks.vw": "1 |user young |item hat\n-1 |user old |item hat\n" * 50,
    "attributes.txt": "DET\tw=the\nNOUN\tw=cat\n\nNOUN\tw=cats\nVERB\tw=sleep\n\n",
}

SHARED = "fit partial_fit predict score evaluate inspect save export"
PROBABILITIES = "predict_proba predict_log_proba decision_function"
NAMES = {
    "CRF": f"{SHARED} predict_marginals predict_nbest predict_single predict_marginals_single"
    " attributes_ state_features_ transition_features_ template psa_alpha lambda_",
    "LinearClassifier": f"{SHARED} {PROBABILITIES} coef_ intercept_ ignore text cross loss"
    " class_weight random_state n_jobs format header label max_memory drift",
    "LinearRegressor": f"{SHARED} coef_ intercept_ delta l1 l2 scaling intercept",
    "CNNClassifier": f"{SHARED} {PROBABILITIES} passes seed threads",
}


@pytest.mark.parametrize("topic", COMMANDS)
def test_the_commands_still_work(binary, tmp_path, topic):
    shutil.copytree(ROOT / "examples", tmp_path, dirs_exist_ok=True)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    for line in COMMANDS[topic]:
        done = subprocess.run([binary, *line.split()], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, f"{line}\n{done.stderr}"


@pytest.mark.parametrize("estimator", NAMES)
def test_the_estimators_still_have_their_methods_and_options(estimator):
    kind = getattr(aitken, estimator)
    assert set(NAMES[estimator].split()) - {*dir(kind), *kind().get_params()} == set()
