"""How the package lives in a Python process: threads, signals, imports and its command."""

import itertools
import os
import signal
import subprocess
import sys
import threading
import time
import warnings

import pytest

from aitken import CRF, CNNClassifier, LinearClassifier


def test_ctrl_c_from_a_thread_that_needs_the_gil_stops_training(blobs, digits, examples):
    endless = itertools.repeat((["a", "b"], ["A", "B"]))
    for model, data in [
        (LinearClassifier(passes=10**6), blobs),
        (CNNClassifier(passes=10**6), digits),
        (CRF(passes=10**6), [examples / "references.train.txt"]),
        (CRF(), [endless]),
    ]:
        start = time.monotonic()
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            model.fit(*data)
        assert time.monotonic() - start < 10


def test_a_generator_runs_on_the_callers_thread_and_its_error_is_raised_as_it_is():
    def pairs():
        for word in "ab" * 999:
            assert threading.current_thread() is threading.main_thread()
            yield [word], [word.upper()]
        raise LookupError("from the generator")

    with pytest.raises(LookupError, match="from the generator"):
        CRF(shuffle=False).fit(pairs())


def test_threads_may_share_a_model(featured):
    model = CRF().partial_fit(*featured[:2])
    results = []
    threads = [
        threading.Thread(target=lambda: results.append(model.predict(featured[2])))
        for _ in range(4)
    ]
    for step in [threading.Thread.start, threading.Thread.join]:
        for thread in threads:
            step(thread)
    assert results == [model.predict(featured[2])] * 4


def test_the_librarys_warnings_are_pythons_and_point_at_the_caller(blobs):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        LinearClassifier().fit(blobs[0], blobs[1] * 0)
    assert [(w.filename, "same label" in str(w.message)) for w in caught] == [(__file__, True)]


def test_the_command_runs_from_the_package_without_scikit_learn(examples, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "aitken", "train", "crf", "-o", "model"]
    done = subprocess.run(
        [*command, examples / "references.train.txt"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, (tmp_path / "model").exists()) == (0, True)
    assert "numpy" not in done.stderr
    assert subprocess.run(command, capture_output=True).returncode == 2


def test_ctrl_c_ends_the_packages_command_at_once(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    command = [sys.executable, "-m", "aitken", "train", "crf", "pipe", "-o", "model"]
    # Opening the pipe waits until the command is reading it.
    with subprocess.Popen(command, cwd=tmp_path) as process, (tmp_path / "pipe").open("w"):
        process.send_signal(signal.SIGINT)
        assert process.wait(10) == -signal.SIGINT
