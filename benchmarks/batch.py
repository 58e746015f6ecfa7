"""The batch optimiser and several passes, against the peers that solve the same problems."""

import gzip
import json
import subprocess
from pathlib import Path

import numpy as np
from sklearn.datasets import load_svmlight_file

from benchmarks import linear_sets
from benchmarks.command import SEEDS, Aitken, Table, spread
from benchmarks.corpora import Task, Tasks, parse, read_text
from benchmarks.crf import span_f1
from benchmarks.crfsuite import Crfsuite
from benchmarks.linear_peers import seconds_of

SEEN = ["--state-weights", "seen", "--transition-weights", "seen"]


def crfsuite_row(peer: Crfsuite, task: Task, **penalties: float) -> tuple[float, list[str]]:
    seconds = peer.train(parse(read_text(task.train)), "lbfgs", **penalties)
    test = parse(read_text(task.test))
    f1 = span_f1(test, peer.tag(test)[0])
    figures = [f"{peer.last['loss']:.2f}", f"{f1:.2f}", str(peer.last["num"]), f"{seconds:.3g}"]
    return seconds, ["CRFsuite", *figures, "1×"]


def crfsuite(aitken: Aitken, data: Path) -> Table:
    tasks = Tasks(data, aitken.work)
    peer, chunking = Crfsuite(tasks.template, aitken.work / "peer.crfsuite"), tasks.chunking()
    for task, c1 in [(chunking, 0.0), (chunking, 1.0), (tasks.base_np(), 0.0)]:
        yield [f"{task.name}, c1 {c1:g}, c2 1", "Objective", "F1", "Passes", "Seconds", "Speed"]
        baseline, row = crfsuite_row(peer, task, c1=c1, c2=1.0)
        yield row
        for threads in [1, 2] if task is chunking else []:
            flags = ["--optimizer", "lbfgs", "--l1", c1, "--l2", 1, *SEEN, "--threads", threads]
            run = aitken.train(task, *flags)
            figures = [f"{run['objective']:.2f}", f"{100 * run['test']['f1']:.2f}", run["passes"]]
            speed = [f"{run['seconds']:.3g}", f"{baseline / run['seconds']:.1f}×"]
            yield [f"`lbfgs`, --threads {threads}", *map(str, figures), *speed]
        if c1 == 0:
            runs = [aitken.train(task, "--passes", "auto", "--seed", seed) for seed in SEEDS]
            f1, passes = spread([100 * run["test"]["f1"] for run in runs]), runs[0]["passes"]
            for threads in [1, 2]:
                flags = ["--passes", "auto", "--threads", threads]
                seconds = aitken.training_cost(task, *flags, repeats=3).seconds
                speed = [f"{seconds:.3g}", f"{baseline / seconds:.0f}×"]
                yield [f"`--passes auto`, --threads {threads}", "", f1, str(passes), *speed]
        yield []


def logistic_objective(train: Path, model: Path) -> float:
    """LIBLINEAR's objective at C = 1, worked out here from a model in its format."""
    head, _, rows = model.read_text().partition("\nw\n")
    first = float(dict(line.split(None, 1) for line in head.splitlines())["label"].split()[0])
    weights, (x, y) = np.array(rows.split(), float), load_svmlight_file(train, zero_based=False)
    margins = np.where(y == first, 1, -1) * (x @ np.resize(np.append(weights, 0), x.shape[1]))
    return float(weights @ weights / 2 + np.logaddexp(0, -margins).sum())


def liblinear(aitken: Aitken, data: Path) -> Table:
    yield [
        "Set",
        "LIBLINEAR's objective",
        "Ours",
        "Gap, %",
        "Its seconds",
        "Ours",
        "At its default",
    ]
    train, peer = aitken.work / "train", aitken.work / "peer.model"
    for name in ["a9a", "w8a", "ijcnn1", "reuters"]:
        train.write_bytes(gzip.decompress(linear_sets.paths(data, name)[0].read_bytes()))
        subprocess.run(["liblinear-train", "-q", "-s", "0", train, peer], check=True)
        loose = logistic_objective(train, peer)
        seconds = seconds_of("liblinear-train", "-q", "-s", 0, "-e", 1e-6, train, peer)
        theirs = logistic_objective(train, peer)
        flags = ["--optimizer", "lbfgs", "--intercept", "off", "--threads", 1, "--json", "-q"]
        run = json.loads(aitken.run("train", "linear", train, "-o", aitken.model, *flags))
        aitken.run("export", aitken.model, "-o", peer, "--to", "liblinear", "-q")
        ours = logistic_objective(train, peer)
        objectives = [f"{theirs:.4f}", f"{ours:.4f}", f"{100 * (ours / theirs - 1):.5f}"]
        yield [name, *objectives, f"{seconds:.2f}", f"{run['seconds']:.2f}", f"{loose:.4f}"]
