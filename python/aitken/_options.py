"""The library's training options as keyword arguments. None leaves an option at its default."""

import functools
import inspect
import json
import os
import textwrap
from collections.abc import Callable, Iterable, Mapping, Set
from typing import Any, NamedTuple, TypeVar

import numpy as np

from aitken import _native
from aitken._labels import spell

T = TypeVar("T", bound=type)


class Spec(NamedTuple):
    flag: str
    keyword: str
    value: str
    default: str
    help: str


# scikit-learn's names for two of the options.
ALIASES = {"random_state": "seed", "n_jobs": "threads"}

# What to give in place of the arguments of other libraries.
ADVICE = {
    "C": "l2=1 / (2 * C)",
    "alpha": "lambda_ for a penalty, or psa_alpha for PSA's factor",
    "c1": "l1",
    "c2": "l2",
    "algorithm": "optimizer",
    "fit_intercept": "intercept",
    "max_iter": "passes",
    "max_iterations": "passes",
    "penalty": "l1, l2 or lambda_",
}


@functools.cache
def specs(kind: str) -> dict[str, Spec]:
    """By keyword. An estimator's class says what the task is."""
    options = map(Spec._make, _native.specs(kind))
    return {spec.keyword: spec for spec in options if spec.flag != "task"}


def keywords(kind: str) -> list[str]:
    return [*specs(kind), *ALIASES]


def refuse_unknown(estimator: str, kind: str, given: Iterable[str]) -> None:
    for name in sorted(set(given) - set(keywords(kind))):
        advice = ADVICE.get(name, f"one of those that help(aitken.{estimator}) lists")
        raise TypeError(f"{estimator} has no argument {name!r}\nhelp: give {advice}")


def with_options(kind: str) -> Callable[[T], T]:
    """Spells out a constructor's `**options`, for `help`, for editors and for scikit-learn."""

    def describe(spec: Spec) -> str:
        head = f"{spec.keyword} : {spec.value or 'on|off'}, default {spec.default or 'none'}"
        return "\n".join([head, *(f"    {line}" for line in textwrap.wrap(f"{spec.help}.", 90))])

    def decorate(cls: T) -> T:
        init: Any = vars(cls)["__init__"]
        *own, _ = inspect.signature(init).parameters.values()
        only = inspect.Parameter.KEYWORD_ONLY
        options = [inspect.Parameter(name, only, default=None) for name in keywords(kind)]
        init.__signature__ = inspect.Signature([*own, *options])
        aliases = [f"{alias}\n    The same as `{name}`." for alias, name in ALIASES.items()]
        lines = [*map(describe, specs(kind).values()), *aliases]
        cls.__doc__ = "\n".join([inspect.cleandoc(cls.__doc__ or ""), *lines])
        cls.__module__ = "aitken"
        # A pickle of an earlier release lacks the options that came later.
        for name in keywords(kind):
            if not hasattr(cls, name):
                setattr(cls, name, None)
        return cls

    return decorate


def class_weights(pairs: Iterable[tuple[Any, Any]]) -> str:
    """A label is put in quotes if the list's own syntax would change it."""

    def name(label: str) -> str:
        is_plain = label == label.strip() and "," not in label and not label.startswith('"')
        return label if is_plain else json.dumps(label, ensure_ascii=False)

    return ",".join(f"{name(spell(label))}={weight}" for label, weight in pairs)


def _text(spec: Spec, value: Any) -> str:
    if spec.flag == "positive-class":
        return spell(value)
    if isinstance(value, bool | np.bool_):
        return "off" if not value else "on" if spec.flag != "shuffle" else "auto"
    if isinstance(value, Mapping):
        return class_weights(value.items())
    if spec.flag == "cross" and isinstance(value, list | tuple | Set):
        crosses = [
            ":".join(map(str, own)) if isinstance(own, list | tuple) else own for own in value
        ]
        value = set(crosses) if isinstance(value, Set) else crosses
    if isinstance(value, Set):
        return ",".join(sorted(map(str, value)))
    if isinstance(value, list | tuple) or getattr(value, "ndim", None) == 1:
        return ",".join(map(str, value))
    if isinstance(value, np.random.RandomState):
        return str(value.randint(2**31))
    if spec.flag == "threads" and isinstance(value, int | np.integer) and value < 0:
        return "0" if value == -1 else str(max(1, (os.cpu_count() or 1) + 1 + int(value)))
    if str(value).replace("_", "-") in spec.value.split("|"):
        return str(value).replace("_", "-")
    return str(value)


def spelled(estimator: object, kind: str, names: Iterable[str] | None = None) -> dict[str, str]:
    """The options that are set, or those among `names`, as the command would take them."""
    given = {}
    for name in names or keywords(kind):
        if (value := getattr(estimator, name)) is None:
            continue
        spec = specs(kind)[ALIASES.get(name, name)]
        if spec.flag in given:
            raise ValueError(f"`{name}` and `{spec.keyword}` are one option\nhelp: give only one")
        text = _text(spec, value)
        # A choice of columns, such as `select_dtypes` makes, may well be empty.
        if text or spec.value != "COLS":
            given[spec.flag] = text
    return given
