"""Trains a CRF or a linear model on Dask, in one pass over data that stays on the workers."""

import os
import re
import warnings
from collections.abc import Callable, Hashable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from aitken import _native, _shards
from aitken._data import Data, Files
from aitken._estimator import Estimator, Self
from aitken._inputs import listed

try:
    import dask
except ImportError as error:
    raise ImportError("aitken.dask needs Dask\nhelp: pip install 'aitken[dask]'") from error

__all__ = ["fit"]

MOST_ROUNDS = 8
MOST_WARNINGS = 10

# These need all the data at once, so they cannot learn from a part of it.
BATCH_OPTIMIZERS = ("gd", "lbfgs")

# A task that takes the outcome so far, and gives the next.
Step = Callable[[Any], Any]


@dataclass(frozen=True)
class _Outcome:
    """All that passes between tasks. It holds no example."""

    file: bytes | None = None
    examples: int = 0
    skipped: int = 0
    warnings: tuple[str, ...] = ()
    # What an estimator has noted of a data frame, and the classes that it has seen there.
    attributes: dict[str, Any] = field(default_factory=dict)
    classes: tuple[Any, ...] = ()


def _distinct(*lists: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(item for items in lists for item in items))


def _learn(estimator: Estimator, data: Data, before: _Outcome | None) -> _Outcome:
    before, texts = before or _Outcome(), []
    options = {"threads": "1", **estimator._spelled(), "passes": "1"}
    if not isinstance(data, Files):
        options.pop("label", None)
    file, report = _native.train(
        estimator._kind,
        data,
        options,
        lambda event, facts: texts.append(facts["text"]) if event == "warning" else None,
        estimator._template(),
        _native.Model(before.file) if before.file else None,
        None if before.file else estimator._resources().read(),
    )
    return replace(
        before,
        file=file,
        examples=before.examples + report["examples"],
        skipped=before.skipped + report["skipped"],
        warnings=_distinct(before.warnings, texts)[:MOST_WARNINGS],
    )


def _learn_frame(estimator: Any, label: str, frame: Any, before: _Outcome | None) -> Any:
    if not len(frame):
        return before
    local, X = clone(estimator), frame.drop(columns=label)
    blank = set(vars(local))
    data = local._labelled(X.iloc[:, 0] if local._kind == "crf" else X, frame[label], None)
    after = _learn(local, data, before)
    noted = {name: value for name, value in vars(local).items() if name not in blank}
    classes = _distinct(after.classes, noted.pop("classes_", []))
    return replace(after, attributes=noted, classes=classes)


def _merge(base: _Outcome | None, *lanes: _Outcome | None) -> _Outcome | None:
    start = base or _Outcome()
    moved = [
        lane
        for lane in lanes
        if lane and lane.examples + lane.skipped > start.examples + start.skipped
    ]
    if len(moved) < 2:
        return moved[0] if moved else base
    return _Outcome(
        _native.merge([lane.file for lane in moved if lane.file], start.file),
        start.examples + sum(lane.examples - start.examples for lane in moved),
        start.skipped + sum(lane.skipped - start.skipped for lane in moved),
        _distinct(*(lane.warnings for lane in moved))[:MOST_WARNINGS],
        moved[0].attributes,
        _distinct(*(lane.classes for lane in moved)),
    )


def _places(workers: int | None) -> list[str | None]:
    """For each lane, the worker that it should run on, if there is a cluster."""
    try:
        from distributed import get_client

        threads = get_client().nthreads()
    except (ImportError, ValueError):
        threads = {}
    turns = range(max(threads.values(), default=0))
    places: list[str | None] = [at for turn in turns for at in threads if turn < threads[at]]
    count = workers or len(places) or dask.config.get("num_workers", None) or os.cpu_count() or 1
    return [places[lane % len(places)] if places else None for lane in range(count)]


def _file_steps(
    estimator: Estimator, collection: Any, y: Any, lanes: int, rounds: int
) -> tuple[list[Step], list[list[list[Step]]]]:
    def steps(piece: Files) -> list[Step]:
        return [dask.delayed(partial(_learn, estimator, piece))] * bool(piece.paths)

    paths = listed(collection)
    labels = [None] * len(paths) if y is None else listed(y)
    if not paths or len(labels) != len(paths):
        raise ValueError(
            f"there are {len(paths)} files of data, and {len(labels)} of labels\n"
            "help: give at least one file, and as y nothing or a file of labels for each array"
        )
    measure = partial(_shards.measure, list(zip(paths, labels, strict=True)))
    first, plan = _shards.cut(dask.delayed(measure)().compute(), lanes, rounds)
    return steps(first), [list(map(steps, pieces)) for pieces in plan]


def _frame_steps(
    estimator: Any, frame: Any, y: Any, lanes: int, rounds: int
) -> tuple[list[Step], list[list[list[Step]]]]:
    if dask.is_dask_collection(y):
        name = str(y.name or "label")
        while name in frame.columns:
            name += "_"
        frame, y = frame.assign(**{name: y}), name
    elif not isinstance(y, Hashable):
        raise TypeError("y is not on Dask\nhelp: give the name of a column, or a Dask series")
    usual = [name for name in ["label", "target", frame.columns[-1]] if name in frame.columns]
    label = next(name for name in [y, estimator.label, *usual] if name is not None)
    if label not in frame.columns or (estimator._kind == "crf" and len(frame.columns) != 2):
        raise ValueError(
            f"the frame has no column {label!r} with features beside it\n"
            "help: name the column of labels as y; a CRF takes just one more, of lists of tokens"
        )
    if estimator._kind == "crf" and any(str(kind).startswith("str") for kind in frame.dtypes):
        raise TypeError(
            "the frame holds strings, and a CRF takes lists: Dask turns those into strings\n"
            'help: make the frame after dask.config.set({"dataframe.convert-string": False})'
        )
    if frame.npartitions <= lanes * rounds:
        frame = frame.repartition(npartitions=lanes * rounds + 1)
    learn = dask.delayed(partial(_learn_frame, estimator, label))
    first, *rest = (partial(learn, partition) for partition in frame.to_delayed())
    cuts = [len(rest) * at // (lanes * rounds) for at in range(lanes * rounds + 1)]
    pieces: list[list[Step]] = [
        list(rest[low:high]) for low, high in zip(cuts, cuts[1:], strict=False)
    ]
    return [first], [pieces[number::rounds] for number in range(rounds)]


def fit(
    estimator: Self,
    collection: Any,
    y: Any = None,
    *,
    rounds: int = MOST_ROUNDS,
    workers: int | None = None,
) -> Self:
    """Fits the estimator anew on Dask's current scheduler, and returns it.

    In each round every worker goes on from the same model with its own data, and the results are
    merged. Each example is learned from once, even if a worker dies and its tasks run again. With
    no `Client`, the same job runs on threads.

    One worker first learns from a small piece, or from the smallest compressed file, which decides
    the format and the columns. An uncompressed file is cut at the ends of records, and each piece
    of a large one is drawn from all over it. Parquet is cut between rows. A compressed file goes
    whole to one worker, so there are no more rounds than such files for each worker. Frames and
    compressed files are read in their stored order: shuffle them first if they are sorted by label.

    A frame for a CRF has two columns, of lists of tokens and of lists of labels. Make it after
    `dask.config.set({"dataframe.convert-string": False})`, or Dask turns the lists into strings.

    One worker does all the merging, so give fewer `rounds` for a large model on many workers.

    Parameters
    ----------
    estimator : CRF, LinearClassifier or LinearRegressor
    collection : list of paths, or a Dask data frame
        The workers must be able to open the paths.
    y : list of paths, name of a column, or Dask series
        The labels of arrays, or those of a frame. A frame's default is the estimator's `label`,
        then a column called `label` or `target`, and then the last.
    rounds : int, from 1 to 8
    workers : int, default None
        How many models learn side by side. None is one for each thread of the cluster.
    """
    options = estimator._spelled()
    if estimator._kind == "cnn":
        raise ValueError(
            "nets cannot be merged, since their units come in no fixed order\nhelp: use fit"
        )
    if options.get("passes", "1") != "1" or options.get("optimizer") in BATCH_OPTIMIZERS:
        raise ValueError(
            "Dask makes one pass\nhelp: leave `passes` out, and give an online `optimizer`"
        )
    if not 1 <= rounds <= MOST_ROUNDS or (workers is not None and workers < 1):
        raise ValueError(
            f"these are no `rounds` and `workers`\nhelp: give 1 to {MOST_ROUNDS}, and 1 or more"
        )
    is_frame = dask.is_dask_collection(collection)
    if is_frame != hasattr(collection, "columns") or hasattr(collection, "__array_function__"):
        raise TypeError(
            "the data is neither paths nor a Dask data frame\n"
            "help: give data in memory to the estimator's own `fit`"
        )
    # The workers may not have the template's file.
    sent = clone(estimator)
    if (template := estimator._template()) is not None:
        sent.set_params(template=template + "\n" * (not template.endswith("\n")))
    places = _places(workers)
    if len(places) > 1 and not {"preset", "optimizer"} & set(options):
        suited = _native.options_for_merging(estimator._kind)
        sent.set_params(**{key: value for key, value in suited.items() if key not in options})
    first, plan = (_frame_steps if is_frame else _file_steps)(
        sent, collection, y, len(places), rounds
    )

    def lane(place: str | None, steps: list[Step], outcome: Any) -> Any:
        # Left alone, Dask would put all of a round's tasks where the merged model lies.
        with dask.annotate(workers=[place], allow_other_workers=True) if place else nullcontext():
            for step in steps:
                outcome = step(outcome)
        return outcome

    merged, plan = lane(places[0], first, None), [pieces for pieces in plan if any(pieces)]
    for pieces in plan:
        lanes = [
            lane(place, steps, merged) for place, steps in zip(places, pieces, strict=True) if steps
        ]
        merged = dask.delayed(_merge)(merged, *lanes)
    outcome = merged.compute(optimize_graph=False)
    if outcome is None:
        raise ValueError("the frame has no rows\nhelp: give at least one example")
    _adopt(estimator, outcome, {"rounds": len(plan), "workers": len(places)}, is_frame)
    return estimator


def _adopt(estimator: Any, outcome: _Outcome, report: dict[str, int], is_frame: bool) -> None:
    assert outcome.file is not None
    with estimator._fitting() as twin:
        vars(twin).update(outcome.attributes)
        if outcome.classes:
            twin._add_classes(np.unique(outcome.classes))
        twin._take_model(outcome.file)
        if not is_frame:
            twin._describe()
        counts = {"examples": outcome.examples, "skipped": outcome.skipped, "passes": 1}
        twin.report_ = {**counts, **report}
        # Each piece of a file has given the first warning of a kind, with its own line and count.
        kinds = {
            re.sub(r" \(\d+ more like.*|\d+", "", text): text for text in outcome.warnings[::-1]
        }
        for text in reversed(kinds.values()):
            warnings.warn(text, stacklevel=3)
