"""The drop-ins against the packages that they stand in for, and the faults that they must lack."""

import inspect
import pickle
import random
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pycrfsuite as original
import pytest
import sklearn_crfsuite as original_sklearn
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from aitken.compat import pycrfsuite, sklearn_crfsuite
from aitken.compat.pycrfsuite._logparser import TrainLogParser

ALGORITHMS = ["lbfgs", "l2sgd", "ap", "pa", "arow"]


def corpus(count, seed):
    rng, x, y = random.Random(seed), [], []
    for _ in range(count):
        labels = [rng.choice("CAB")]
        while rng.random() < 0.8:
            labels.append(rng.choice({"A": "AB", "B": "ABC", "C": "CCA"}[labels[-1]]))
        shown = [label if rng.random() < 0.8 else rng.choice("ABC") for label in labels]
        x.append(
            [
                {
                    "word": f"{label}é{rng.randrange(15)}",
                    "size": rng.random() * (3 if label == "A" else 1),
                    "next": {"odd": rng.random() < 0.5, "all": rng.sample("uvwxyz", 2)},
                }
                for label in shown
            ]
        )
        y.append(labels)
    return x, y


X, Y = corpus(150, 0)
X_TEST, Y_TEST = corpus(60, 1)


def trained(module, path, algorithm="lbfgs", params=None, holdout=-1):
    trainer = module.Trainer(algorithm, params, verbose=False)
    for index, (x, y) in enumerate(zip(X, Y, strict=True)):
        trainer.append(x, y, index % 5)
    trainer.train(str(path), holdout)
    return trainer


def opened(module, path):
    tagger = module.Tagger()
    tagger.open(str(path))
    return tagger


def accuracy(path):
    tagger = opened(original, path)
    return sklearn_crfsuite.metrics.flat_accuracy_score(Y_TEST, map(tagger.tag, X_TEST))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """One that the original trained."""
    path = tmp_path_factory.mktemp("compat") / "model.crfsuite"
    trained(original, path)
    return path


def test_every_public_name_is_there():
    def public(thing):
        return {name for name in dir(thing) if not name.startswith("_")}

    for name in ["BaseTrainer", "Trainer", "Tagger", "ItemSequence"]:
        ours = getattr(pycrfsuite, name)
        assert public(getattr(original, name)) <= public(ours([]) if "Item" in name else ours())
    assert pycrfsuite.CRFSUITE_VERSION == original.CRFSUITE_VERSION
    assert public(original_sklearn.CRF()) <= public(sklearn_crfsuite.CRF())
    ours, theirs = (
        inspect.signature(m.CRF).parameters for m in [sklearn_crfsuite, original_sklearn]
    )
    assert [(k, p.default) for k, p in ours.items()] == [(k, p.default) for k, p in theirs.items()]
    for algorithm in [*ALGORITHMS, "averaged-perceptron", "Passive-Aggressive"]:
        ours, theirs = (module.Trainer(algorithm) for module in [pycrfsuite, original])
        assert repr(ours.get_params()) == repr(theirs.get_params())
        assert all(ours.help(name) for name in theirs.params())


def test_items_are_converted_alike():
    items = [
        {"k": "v", b"b": b"v", "t": True, "f": False, "n": 3, "x": 0.1, "e": "", "cut\0": "v"},
        {"k": ["a", b"b"], "s": {"z"}, "d": {"n": {"m": "v"}}, "np": np.float32(2), "no": []},
        ["a:2", b"q"],
        ("u",),
        "abc",
        {},
    ]
    ours = pycrfsuite.ItemSequence(iter(items))
    assert ours.items() == original.ItemSequence(items).items()
    assert (len(ours), repr(ours)) == (6, repr(original.ItemSequence(items)))
    assert pickle.loads(pickle.dumps(ours)).items() == ours.items()


def test_a_tagger_answers_alike(model, tmp_path):
    ours, theirs = opened(pycrfsuite, model), opened(original, model)
    assert ours.labels() == theirs.labels()
    assert vars(ours.info()) == vars(theirs.info())
    ours.dump(tmp_path / "ours")
    theirs.dump(str(tmp_path / "theirs"))
    assert (tmp_path / "ours").read_bytes() == (tmp_path / "theirs").read_bytes()
    # With nothing to tell them apart, labels tie.
    for x, y in [
        *zip(X_TEST, Y_TEST, strict=True),
        ([{}], ["B"]),
        ([["A"] * 2, []], "AA"),
        ([], []),
    ]:
        assert ours.tag(x) == theirs.tag(x) == ours.tag() == ours.tag(pycrfsuite.ItemSequence(x))
        assert ours.probability(y) == pytest.approx(theirs.probability(y), rel=1e-4)
        for place, label in enumerate(y):
            assert ours.marginal(label, place) == pytest.approx(theirs.marginal(label, place), 1e-4)


@pytest.mark.parametrize(
    "call",
    [
        lambda m, tagger: m.Tagger().tag([]),
        lambda m, tagger: m.Tagger().labels(),
        lambda m, tagger: m.Tagger().info(),
        lambda m, tagger: m.Tagger().open("absent"),
        lambda m, tagger: m.Tagger().open(__file__),
        lambda m, tagger: m.Tagger().open_inmemory(b"junk"),
        lambda m, tagger: tagger.marginal("absent", 0),
        lambda m, tagger: tagger.marginal("A", -1),
        lambda m, tagger: tagger.marginal("A", 2),
        lambda m, tagger: tagger.probability(["A"]),
        lambda m, tagger: tagger.probability(["A", "absent"]),
        lambda m, tagger: m.Trainer("absent"),
        lambda m, tagger: m.Trainer("l2sgd", {"c1": 1}),
        lambda m, tagger: m.Trainer().get("absent"),
        lambda m, tagger: m.Trainer().append([["a"]], ["A", "B"]),
        lambda m, tagger: m.Trainer().append([["a"]], [1]),
    ],
)
def test_mistakes_raise_the_same_exceptions(model, call):
    def raised(module):
        tagger = opened(module, model)
        tagger.set([["a"], ["b"]])
        with pytest.raises((ValueError, TypeError, RuntimeError, OSError)) as error:
            call(module, tagger)
        return error.type

    assert raised(pycrfsuite) is raised(original)


def test_a_tagger_closes_pickles_and_serves_threads(model):
    with pycrfsuite.Tagger().open_inmemory(model.read_bytes()) as tagger:
        copy = pickle.loads(pickle.dumps(tagger))
    with pytest.raises(ValueError, match="not opened"):
        tagger.tag(X[0])
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(copy.tag, X)) == list(map(opened(original, model).tag, X))


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"c1": 0.3, "c2": 0.01},
        {"feature.possible_states": True, "feature.possible_transitions": 1, "c2": "0.2"},
        {"feature.minfreq": 3},
    ],
)
def test_lbfgs_finds_the_same_model(tmp_path, params):
    losses, infos = [], []
    for module in [pycrfsuite, original]:
        trainer = trained(module, tmp_path / "m", params={**params, "delta": 1e-7}, holdout=2)
        losses.append(trainer.logparser.last_iteration)
        infos.append(opened(original, tmp_path / "m").info())
    assert losses[0].keys() == losses[1].keys()
    for key in ["loss", "feature_norm", "item_accuracy_float", "avg_f1"]:
        assert losses[0][key] == pytest.approx(losses[1][key], rel=1e-5 if key == "loss" else 0.01)
    assert infos[0].labels == infos[1].labels
    assert infos[0].transitions == pytest.approx(infos[1].transitions, abs=0.02)
    if "c1" not in params:
        assert infos[0].state_features == pytest.approx(infos[1].state_features, abs=0.01)


@pytest.mark.parametrize(("params", "within"), [({}, 1e-4), ({"max_iterations": 20}, 0.02)])
def test_l2sgd_nears_the_optimum_of_the_same_objective(tmp_path, params, within):
    best = trained(original, tmp_path / "m", params={"c2": 0.5}).logparser.last_iteration["loss"]
    with pytest.warns(UserWarning, match="with averaged SGD" if params else "with L-BFGS"):
        log = trained(pycrfsuite, tmp_path / "m", "l2sgd", {"c2": 0.5, **params}).logparser
    tagger, loss = opened(original, tmp_path / "m"), 0
    for x, y in zip(X, Y, strict=True):
        tagger.set(x)
        loss -= np.log(tagger.probability(y))
    info = tagger.info()
    loss += 0.5 * sum(w * w for w in [*info.state_features.values(), *info.transitions.values()])
    assert log.last_iteration["loss"] == pytest.approx(loss, rel=1e-4)
    assert loss == pytest.approx(best, rel=within)


@pytest.mark.parametrize("algorithm", ["ap", "pa", "arow"])
def test_other_algorithms_warn_and_give_the_same_bytes_each_time(model, tmp_path, algorithm):
    for name in "ab":
        with pytest.warns(UserWarning, match="trains with PSA"):
            trained(pycrfsuite, tmp_path / name, algorithm)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert accuracy(tmp_path / "a") > accuracy(model) - 0.03


@pytest.mark.filterwarnings("ignore:aitken (has no|optimises)")
@pytest.mark.parametrize(
    ("algorithm", "params"),
    [
        ("lbfgs", {"linesearch": "Backtracking"}),
        ("l2sgd", {"period": 3, "calibration.eta": 0.5}),
        ("ap", {"epsilon": 0.1}),
        ("pa", {"type": 2, "c": 3}),
        ("arow", {"variance": 2}),
    ],
)
def test_parameters_without_effect_are_named(tmp_path, algorithm, params):
    with pytest.warns(UserWarning, match=f"have no effect: {', '.join(params)}$"):
        trained(pycrfsuite, tmp_path / "m", algorithm, {**params, "max_iterations": 2})


@pytest.mark.filterwarnings("error")
def test_psa_follows_its_seed_and_keeps_the_order_of_the_labels(model, tmp_path):
    for seed in [1, 2]:
        trained(pycrfsuite, tmp_path / str(seed), "psa", {"seed": seed})
        assert opened(original, tmp_path / str(seed)).labels() == opened(original, model).labels()
        assert accuracy(tmp_path / str(seed)) > accuracy(model) - 0.03
    assert (tmp_path / "1").read_bytes() != (tmp_path / "2").read_bytes()


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_the_originals_log_is_parsed_alike(tmp_path, algorithm):
    theirs = trained(original, tmp_path / "m", algorithm, {"max_iterations": 3}, 1).logparser
    ours = TrainLogParser()
    for line in theirs.log:
        ours.feed(line)
    # The original leaves out a time of 0, which is the usual one here.
    assert {**vars(ours), "storing_seconds": ours.storing_seconds or None} == vars(theirs)


def test_hooks_are_called_in_the_same_order(tmp_path):
    def calls(module):
        names, hooks = [], [name for name in dir(module.Trainer) if name.startswith("on_")]
        methods = {hook: lambda _, *args, h=hook: names.append((h, len(args))) for hook in hooks}
        trainer = type("Noting", (module.Trainer,), methods)(params={"max_iterations": 3})
        trainer.append(X[0], Y[0])
        trainer.train(str(tmp_path / "m"))
        return names

    assert calls(pycrfsuite) == calls(original)


def test_a_trainer_copies_what_it_is_given(tmp_path):
    trainer, item = pycrfsuite.Trainer(verbose=False), {}
    for item["word"] in "ab":
        trainer.append([item], [item["word"].upper().encode()])
    trainer.train(tmp_path / "m")
    assert opened(pycrfsuite, tmp_path / "m").tag([{"word": "a"}, {"word": "b"}]) == ["A", "B"]


def test_training_needs_sequences_and_a_folder_but_no_path(tmp_path):
    trainer = pycrfsuite.Trainer(verbose=False)
    trainer.append([], [])
    with pytest.raises(ValueError, match="no sequences"):
        trainer.train(tmp_path / "m")
    trainer.append([["x"], ["y"]], ["a", "b"])
    with pytest.raises(FileNotFoundError):
        trainer.train(tmp_path / "absent" / "m")
    trainer.train("")
    assert trainer.logparser.iterations
    assert not list(tmp_path.iterdir())


def test_a_damaged_or_empty_model_is_refused_by_name(model, tmp_path):
    (tmp_path / "cut").write_bytes(model.read_bytes()[:100])
    original.Trainer(verbose=False).train(str(tmp_path / "empty"))
    for name, cause in [("cut", "cut short"), ("empty", "0 labels")]:
        with pytest.raises(ValueError, match=f"{name}'.*{cause}"):
            opened(pycrfsuite, tmp_path / name)


def test_marginals_stay_finite_at_huge_values(model):
    tagger = opened(pycrfsuite, model)
    tagger.set([{"size": 10_000}, {"size": -10_000}])
    for place in [0, 1]:
        assert sum(tagger.marginal(label, place) for label in "ABC") == pytest.approx(1)
    assert tagger.probability(tagger.tag()) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("vector", [list, np.array])
def test_a_vector_is_a_feature_for_each_dimension_with_negatives_kept(vector):
    x = [[{"v": vector([-1.0, 0.5])}], [{"v": vector([1.0, 0.5])}]] * 5
    crf = sklearn_crfsuite.CRF().fit(x, [["low"], ["high"]] * 5)
    assert crf.state_features_["v:0", "low"] < 0 < crf.state_features_["v:0", "high"]


def test_bad_features_are_named():
    with pytest.raises(TypeError, match=r'X\[1\]\[0\]\["k"\]: a value cannot be of type NoneType'):
        sklearn_crfsuite.CRF().fit([[{"k": 1}], [{"k": None}]], [["a"], ["b"]])
    with pytest.raises(ValueError, match="NaN is not a number"):
        pycrfsuite.ItemSequence([{"k": float("nan")}])
    with pytest.raises(ValueError, match="shorter"):
        sklearn_crfsuite.CRF().fit(X, Y[:-1])


def test_the_estimator_answers_alike(model):
    ours, theirs = (m.CRF(model_filename=str(model)) for m in [sklearn_crfsuite, original_sklearn])
    for name in ["classes_", "size_", "num_attributes_", "attributes_", "state_features_"]:
        assert getattr(ours, name) == getattr(theirs, name)
        assert getattr(sklearn_crfsuite.CRF(), name) is None
    assert ours.transition_features_ == theirs.transition_features_
    assert ours.score(X_TEST, Y_TEST) == theirs.score(X_TEST, Y_TEST)
    for x in [X_TEST, X_TEST[:1], []]:
        assert repr(ours.predict(iter(x))) == repr(theirs.predict(x))
        assert ours.predict_marginals(x).shape == theirs.predict_marginals(x).shape
    for a, b in zip(*(crf.predict_marginals_single(X[0]) for crf in [ours, theirs]), strict=True):
        assert a == pytest.approx(b, abs=1e-5)


def test_metrics_are_alike(model):
    from sklearn_crfsuite import metrics

    found = sklearn_crfsuite.CRF(model_filename=model).predict(X_TEST)
    some = {"average": "weighted", "labels": ["A", "B"]}
    for name, args, kwargs in [
        ("flat_accuracy_score", [], {}),
        ("sequence_accuracy_score", [], {}),
        ("flat_classification_report", [["B", "A"]], {"digits": 3}),
        ("flat_fbeta_score", [2], some),
        *((f"flat_{name}_score", [], some) for name in ["precision", "recall", "f1"]),
    ]:
        ours, theirs = (getattr(module, name) for module in [sklearn_crfsuite.metrics, metrics])
        assert ours(Y_TEST, found, *args, **kwargs) == theirs(Y_TEST, found, *args, **kwargs)


def test_the_estimator_clones_searches_and_reports(capsys):
    assert repr(clone(sklearn_crfsuite.CRF(c1=0.5))) == "CRF(c1=0.5)"
    scoring = sklearn_crfsuite.scorers.sequence_accuracy
    search = GridSearchCV(sklearn_crfsuite.CRF(), {"c1": [1000, 0.1]}, scoring=scoring, cv=2)
    assert search.fit(X, Y).best_params_ == {"c1": 0.1}
    crf = sklearn_crfsuite.CRF(verbose=True, max_iterations=4)
    crf.fit(iter(X), iter(Y), X_TEST, Y_TEST)
    assert [iteration["num"] for iteration in crf.training_log_.iterations] == [1, 2, 3, 4]
    assert crf.training_log_.last_iteration["item_accuracy"] == pytest.approx(
        crf.score(X_TEST, Y_TEST)
    )
    assert "Iter 4 " in capsys.readouterr().out


def test_the_estimator_makes_a_file_only_when_asked(tmp_path, monkeypatch):
    class Own(pycrfsuite.Trainer):
        def train(self, model, holdout=-1):
            self.set("max_iterations", 2)
            super().train(model, holdout)

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert len(sklearn_crfsuite.CRF(trainer_cls=Own).fit(X, Y).training_log_.iterations) == 2
    crf = pickle.loads(pickle.dumps(sklearn_crfsuite.CRF().fit(X, Y)))
    labels = crf.predict_single(X[0])
    assert not list(tmp_path.iterdir())
    assert opened(original, crf.modelfile.name).tag(X[0]) == labels
    del crf
    assert not list(tmp_path.iterdir())
    sklearn_crfsuite.CRF(model_filename=tmp_path / "m").fit(X, Y)
    assert opened(original, tmp_path / "m").tag(X[0]) == labels


def test_the_estimator_predicts_through_its_methods_and_its_tagger_as_the_original(model):
    def observed(module):
        class Own(module.CRF):
            def predict_single(self, xseq):
                return [label.lower() for label in super().predict_single(xseq)]

            def predict_marginals_single(self, xseq):
                return [max(own, key=own.get) for own in super().predict_marginals_single(xseq)]

        crf = Own(model_filename=str(model))
        labels = crf.predict(X[:5]).tolist()
        probabilities = [crf.tagger_.probability(Y[4])]
        best = crf.predict_marginals(X[:3]).tolist()
        return (labels, best), [*probabilities, crf.tagger_.probability(Y[2])]

    ours, theirs = observed(sklearn_crfsuite), observed(original_sklearn)
    assert ours[0] == theirs[0]
    assert ours[1] == pytest.approx(theirs[1], rel=1e-3)


def test_the_name_of_the_model_file_can_be_set_as_in_the_original(model):
    def observed(module):
        crf = module.CRF()
        crf.modelfile.name = str(model)
        return [own.predict(X[:5]).tolist() for own in [crf, pickle.loads(pickle.dumps(crf))]]

    assert observed(sklearn_crfsuite) == observed(original_sklearn)
    assert model.exists()


def test_the_originals_pickle_loads_once_installed(tmp_path):
    crf = original_sklearn.CRF(c1=0.1).fit(X, Y, X_TEST, Y_TEST)
    (tmp_path / "pickle").write_bytes(pickle.dumps((crf, X_TEST, crf.predict(X_TEST).tolist())))
    script = """if True:
        import pickle, warnings, pycrfsuite as first, aitken.compat
        with warnings.catch_warnings(record=True) as caught:
            aitken.compat.install()
            aitken.compat.install()
        assert len(caught) == 1 and "pycrfsuite is already imported" in str(caught[0].message)
        import pycrfsuite
        from sklearn_crfsuite.metrics import flat_f1_score
        assert pycrfsuite is aitken.compat.pycrfsuite is not first
        crf, x, y = pickle.load(open("pickle", "rb"))
        assert type(crf) is aitken.compat.sklearn_crfsuite.CRF and repr(crf) == "CRF(c1=0.1)"
        assert crf.predict(x).tolist() == y and crf.training_log_.last_iteration["scores"]["A"].ref
    """
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
