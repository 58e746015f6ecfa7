"""The estimators behave as scikit-learn expects."""

import inspect
import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

from aitken import CRF, CNNClassifier, LinearClassifier, LinearRegressor

KINDS = {CRF: "crf", LinearClassifier: "linear", LinearRegressor: "linear", CNNClassifier: "cnn"}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [LinearClassifier(), LinearRegressor()], ids=repr)
def test_linear_estimators_pass_scikit_learns_checks(estimator):
    results = check_estimator(estimator, on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert failed == {}
    assert len(results) > 50


@pytest.mark.parametrize("kind", KINDS)
def test_every_option_of_the_library_is_an_argument_that_clones_and_has_help(kind, aitken):
    estimator = clone(kind(l2=0.5, passes="auto"))
    assert repr(estimator) == f"{kind.__name__}(l2=0.5, passes='auto')"
    assert repr(kind()) == f"{kind.__name__}()"
    assert estimator.get_params().keys() == inspect.signature(kind).parameters.keys()
    usage = aitken.run("train", KINDS[kind], "--help")
    for name in estimator.get_params().keys() - {"random_state", "n_jobs", "zero_based"}:
        flag = "lexicon" if name == "lexicons" else name.strip("_").removeprefix("psa_")
        assert f"--{flag.replace('_', '-')}" in usage
        assert f"\n{name} : " in kind.__doc__


@pytest.mark.parametrize("kind", KINDS)
def test_an_estimator_that_has_not_learned_says_so(kind, tmp_path):
    for call in [lambda: kind().predict([[1.0]]), lambda: kind().save(tmp_path / "model")]:
        with pytest.raises(NotFittedError):
            call()


def test_arguments_of_other_libraries_and_bad_values_are_refused_with_advice(blobs):
    with pytest.raises(TypeError, match="no argument 'max_iter'\nhelp: give passes"):
        LinearClassifier(max_iter=5)
    with pytest.raises(ValueError, match='"0" is not a value for `batch_size`'):
        LinearClassifier(batch_size=0).fit(*blobs)
    with pytest.raises(ValueError, match="one option"):
        LinearClassifier(seed=1, random_state=2).fit(*blobs)
    with pytest.raises(ValueError, match="no `loss` for LinearClassifier"):
        LinearClassifier(loss="huber").fit(*blobs)


def test_options_reach_the_library(blobs):
    options = {"optimizer": "lbfgs", "loss": "squared_hinge", "l2": 2, "random_state": 7}
    model = LinearClassifier(**options, intercept=False).fit(*blobs)
    settings = model.inspect()["settings"]
    names = ["optimizer", "loss", "l2", "seed", "intercept"]
    assert [settings[name] for name in names] == ["lbfgs", "squared-hinge", 2, 7, False]
    assert model.report_["objective"] > 0


def test_little_data_gets_more_passes_unless_told_otherwise(documents):
    X, y = documents
    passes = [
        LinearClassifier().fit(X, y),
        LinearClassifier(passes=2).fit(X, y),
        LinearClassifier().fit(iter([(X, y)])),
        LinearClassifier().fit(sparse.vstack([X] * 50), np.tile(y, 50)),
    ]
    usual, *others = [model.report_["passes"] for model in passes]
    assert usual > 2
    assert others == [2, usual, 1]


def test_a_parallel_search_over_a_pipeline_finds_the_penalty_that_works(featured):
    texts = [f"{word} word{n % 7}" for n in range(60) for word in ["good", "bad", "fine"]]
    pipeline = make_pipeline(CountVectorizer(), LinearClassifier())
    search = GridSearchCV(pipeline, {"linearclassifier__l1": [1e6, 0]}, cv=2, n_jobs=2)
    search.fit(texts, ["yes", "no", "yes"] * 60)
    assert search.best_params_ == {"linearclassifier__l1": 0}
    assert search.predict(["bad", "good"]).tolist() == ["no", "yes"]

    X, y, *test = featured
    pipeline = make_pipeline(FunctionTransformer(), CRF(passes=2))
    search = GridSearchCV(pipeline, {"crf__l1": [1e6, 0]}, cv=2, n_jobs=2).fit(X, y)
    assert search.best_params_ == {"crf__l1": 0}
    assert search.score(*test) > 0.9


def test_pickles_predict_the_same(featured, blobs, digits):
    for model, X, y in [
        (CRF(passes=1), *featured[:2]),
        (LinearClassifier(), *blobs),
        (CNNClassifier(passes=1), *digits),
    ]:
        before = list(model.fit(X, y).predict(X))
        assert list(pickle.loads(pickle.dumps(model)).predict(X)) == before
