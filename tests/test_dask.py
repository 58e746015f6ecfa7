"""`aitken.dask.fit` on a real cluster of processes."""

import gzip
import os
import signal
import threading
import time

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest

import aitken.dask
from aitken import CRF, CNNClassifier, LinearClassifier, LinearRegressor
from benchmarks.cluster import cluster
from benchmarks.command import ROOT


@pytest.fixture(scope="module")
def client():
    with cluster(4) as client:
        yield client


def rows(count, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.standard_normal((count, 3)) * [1, 100, 0.01], columns=list("abc"))
    frame["colour"] = random.choice(["red", "green"], count)
    frame["amount"] = frame.a + frame.b / 100 + 100 * frame.c + (frame.colour == "red")
    return frame


def labelled(count, seed):
    frame = rows(count, seed)
    return frame.drop(columns="amount").assign(label=np.digitize(frame.amount, [0, 1]))


def test_the_cluster_listens_on_loopback_alone(client):
    processes = [psutil.Process(), *map(psutil.Process, client.run(os.getpid).values())]
    sockets = [socket for process in processes for socket in process.net_connections()]
    assert {socket.laddr.ip for socket in sockets if socket.status == "LISTEN"} == {"127.0.0.1"}


def test_files_of_any_kind_are_each_read_once_by_the_workers(client, tmp_path):
    paths = [tmp_path / name for name in ["a.csv", "b.csv", "c.csv.gz"]]
    for seed, path in enumerate(paths):
        labelled(7001, seed).to_csv(path, index=False)
    test = labelled(2000, 9)
    X, y = test.drop(columns="label"), test.label
    model = aitken.dask.fit(LinearClassifier(), paths)
    assert model.inspect()["examples"] == model.report_["examples"] == 21_003
    assert (model.report_["rounds"], model.report_["workers"]) == (8, 4)
    assert model.score(X, y) > LinearClassifier().fit(paths).score(X, y) - 0.01
    paths[2].write_bytes(gzip.compress(b"a,b,c,colour,label\n1,2,x,red,1\n"))
    with pytest.raises(ValueError, match="c.csv.gz:2:"):
        aitken.dask.fit(LinearClassifier(), paths)


def test_long_quoted_cells_with_line_ends_are_shared_out_whole(client, tmp_path):
    frame = labelled(500, 0).assign(note="some, words, that, look, like, rows\n" * 140)
    frame.to_csv(tmp_path / "notes.csv", index=False)
    with pytest.warns(UserWarning, match="look like rows") as said:
        model = aitken.dask.fit(LinearClassifier(ignore="note"), [tmp_path / "notes.csv"])
    assert len(said) == 1
    assert (model.report_["examples"], model.report_["skipped"]) == (500, 0)


def test_a_data_frame_is_made_and_read_on_the_workers(client):
    driver = os.getpid()

    def partition(make):
        def made(seed):
            assert os.getpid() != driver
            return make(0 if seed == 3 else 600, seed)

        return dd.from_map(made, range(40), meta=make(0, 0))

    test = rows(1000, 99)
    regressor = aitken.dask.fit(LinearRegressor(), partition(rows), "amount")
    assert regressor.report_["examples"] == 39 * 600
    assert regressor.score(test.drop(columns="amount"), test.amount) > 0.999
    test = labelled(1000, 99)
    frame = partition(labelled).repartition(npartitions=2)
    classifier = aitken.dask.fit(LinearClassifier(), frame.drop(columns="label"), frame.label)
    assert classifier.classes_.tolist() == [0, 1, 2]
    assert classifier.score(test.drop(columns="label"), test.label) > 0.95


def test_four_workers_chunk_nearly_as_well_as_one_learner(client, tasks):
    task = tasks.chunking()
    alone = CRF(template=tasks.template).fit(task.train).evaluate(task.test)["f1"]
    model = aitken.dask.fit(CRF(template=tasks.template), [task.train])
    assert model.report_["examples"] == 8936
    assert model.evaluate(task.test)["f1"] > alone - 0.005


def test_what_cannot_be_shared_out_is_refused():
    for estimator, cause in [(CNNClassifier(), "nets"), (CRF(passes=2), "one pass")]:
        with pytest.raises(ValueError, match=cause):
            aitken.dask.fit(estimator, ["absent"])


def test_a_frame_of_lists_and_a_series_named_like_a_feature(client):
    lists = pd.DataFrame({"words": [["a", "b"]] * 50, "tags": [["X", "Y"]] * 50})
    with pytest.raises(TypeError, match="convert-string"):
        aitken.dask.fit(CRF(), dd.from_pandas(lists))
    with dask.config.set({"dataframe.convert-string": False}):
        assert aitken.dask.fit(CRF(), dd.from_pandas(lists)).predict([["a", "b"]]) == [["X", "Y"]]
    frame = dd.from_pandas(rows(500, 0))
    model = aitken.dask.fit(LinearClassifier(), frame[["a", "b"]], frame.a > 0)
    assert model.feature_names_in_.tolist() == ["a", "b"]
    with pytest.raises(TypeError, match="neither paths"):
        aitken.dask.fit(LinearClassifier(), rows(5, 0))


def test_the_first_of_some_compressed_files_settles_the_columns(client, tmp_path):
    paths = [tmp_path / f"{name}.csv.gz" for name in "ab"]
    pd.DataFrame({"x": ["u", "v"] * 20, "label": [0, 1] * 20}).to_csv(paths[0], index=False)
    pd.DataFrame({"x": range(400), "label": [0, 1] * 200}).to_csv(paths[1], index=False)
    assert aitken.dask.fit(LinearClassifier(), paths).report_["examples"] == 440


def test_a_worker_killed_in_mid_round_changes_nothing(client, tmp_path):
    data = tmp_path / "data"
    data.write_text((ROOT / "examples" / "references.train.txt").read_text() * 40)
    unbroken, killed = aitken.dask.fit(CRF(), [data]), []
    pids = client.run(os.getpid)

    def kill_a_busy_worker():
        deadline = time.monotonic() + 60
        while not killed and time.monotonic() < deadline:
            busy = [worker for worker, tasks in client.processing().items() if tasks]
            if len(busy) > 2:
                os.kill(pids[busy[-1]], signal.SIGKILL)
                killed.append(busy[-1])

    killer = threading.Thread(target=kill_a_busy_worker)
    killer.start()
    model = aitken.dask.fit(CRF(), [data])
    killer.join()
    assert killed and model.report_ == unbroken.report_
    assert model._model.bytes == unbroken._model.bytes
