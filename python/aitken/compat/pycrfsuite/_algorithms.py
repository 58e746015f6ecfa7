"""CRFsuite's algorithms and parameters, and the options of aitken that they become."""

from typing import NamedTuple

from aitken._native import crf_passes

Value = bool | int | float | str

ALIASES = {"averaged-perceptron": "ap", "passive-aggressive": "pa"}
UNLIMITED = 2**31 - 1

# Given more passes than this, `l2sgd` is meant to converge, and L-BFGS gets there sooner.
MOST_SGD_PASSES = 50

# Those that train with PSA in their place.
REPLACED = ["ap", "pa", "arow"]


class Parameter(NamedTuple):
    default: Value
    help: str


_NO_EFFECT = "Accepted for CRFsuite's sake, and without effect."


def _unused(default: Value) -> Parameter:
    return Parameter(default, _NO_EFFECT)


def _features(every_pair: bool) -> dict[str, Parameter]:
    return {
        "feature.minfreq": Parameter(0.0, "Pairs that are seen less often get no weight."),
        "feature.possible_states": Parameter(
            every_pair, "Give a weight to every pair of an attribute and a label, seen or not."
        ),
        "feature.possible_transitions": Parameter(
            every_pair, "Give a weight to every pair of labels, seen or not."
        ),
    }


_L1 = "The factor of the L1 penalty on the summed loss."
_L2 = "The factor of the L2 penalty on the summed loss."
_PERIOD = Parameter(10, "The number of iterations over which `delta` is measured.")
_DELTA = "Stop when the objective falls by less than this share in `period` iterations."
_ONLINE = {
    "max_iterations": Parameter(100, "The most passes; PSA chooses how many it needs."),
    "epsilon": _unused(0.0),
}

PARAMETERS = {
    "lbfgs": {
        **_features(False),
        "c1": Parameter(0.0, _L1),
        "c2": Parameter(1.0, _L2),
        "max_iterations": Parameter(UNLIMITED, "The most iterations."),
        "num_memories": Parameter(6, "How many past iterations estimate the curvature."),
        "epsilon": Parameter(1e-5, "Stop when the gradient is this small beside the weights."),
        "period": _PERIOD,
        "delta": Parameter(1e-5, _DELTA),
        "linesearch": _unused("MoreThuente"),
        "max_linesearch": _unused(20),
    },
    "l2sgd": {
        **_features(False),
        "c2": Parameter(1.0, _L2),
        "max_iterations": Parameter(1000, "The most passes."),
        "period": _PERIOD,
        "delta": Parameter(1e-6, _DELTA),
        "calibration.eta": _unused(0.1),
        "calibration.rate": _unused(2.0),
        "calibration.samples": _unused(1000.0),
        "calibration.candidates": _unused(10),
        "calibration.max_trials": _unused(20),
    },
    "ap": {**_features(False), **_ONLINE},
    "pa": {
        **_features(False),
        "type": _unused(1),
        "c": _unused(1.0),
        "error_sensitive": _unused(True),
        "averaging": _unused(True),
        **_ONLINE,
    },
    "arow": {**_features(False), "variance": _unused(1.0), "gamma": _unused(1.0), **_ONLINE},
    "psa": {
        **_features(True),
        "c1": Parameter(0.0, _L1),
        "c2": Parameter(0.0, _L2),
        "max_iterations": Parameter(0, "The passes; 0 is one, or more if there is little data."),
        "seed": Parameter(0, "The seed of the shuffle."),
    },
}


def cast(name: str, value: object, default: Value) -> Value:
    """A value in the type of the parameter's default. Numbers may come as text."""
    if isinstance(default, str):
        return value.decode() if isinstance(value, bytes) else str(value)
    try:
        number = float(value)  # type: ignore[arg-type]
        return bool(int(number)) if isinstance(default, bool) else type(default)(number)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"{value!r} is not a value for {name}\nhelp: give a number") from None


def options(algorithm: str, params: dict[str, Value], sequences: int) -> dict[str, str]:
    """The library's options for training on this many sequences."""
    chosen: dict[str, Value] = {
        "normalize": "off",
        "span-states": "off",
        "centre": "off",
        "min-count": max(float(params["feature.minfreq"]), 0.0),
        "state-weights": "all" if params["feature.possible_states"] else "seen",
        "transition-weights": "all" if params["feature.possible_transitions"] else "seen",
        "l1": params.get("c1", 0.0),
        "l2": params.get("c2", 0.0),
    }
    most = int(params["max_iterations"]) or UNLIMITED
    if algorithm == "l2sgd" and most <= MOST_SGD_PASSES:
        chosen |= {"preset": "paper", "optimizer": "sgd", "shuffle": "auto", "passes": most}
        # In this form the penalty also makes the step fall, as it does in CRFsuite.
        chosen |= {"lambda": 2 * float(chosen.pop("l2")) / sequences, "average": "on"}
    elif algorithm in ("lbfgs", "l2sgd"):
        chosen |= {
            "optimizer": "lbfgs",
            "shuffle": "off",
            "iterations": most,
            "memories": params.get("num_memories", 6),
            "epsilon": params.get("epsilon", 1e-5),
            # A period of 0 turns the test off.
            "tolerance": params["delta"] if params["period"] else 0,
            "window": params["period"] or 1,
        }
    else:
        exact = algorithm == "psa" and params["max_iterations"]
        chosen["passes"] = most if exact else min(most, crf_passes(sequences))
        chosen["seed"] = params.get("seed", 0)
    return {name: str(value) for name, value in chosen.items()}


def differences(algorithm: str, params: dict[str, Value], chosen: dict[str, str]) -> list[str]:
    """Says where training with the `chosen` options is not what CRFsuite would do."""
    said, optimizer = [], chosen.get("optimizer")
    if algorithm in REPLACED:
        said.append(
            f"aitken has no {algorithm!r}, and trains with PSA in its place; "
            "choose the algorithm 'psa' to say so"
        )
    elif algorithm == "l2sgd":
        method = (
            "L-BFGS" if optimizer == "lbfgs" else "averaged SGD, without CRFsuite's calibration"
        )
        said.append(
            f"aitken optimises the objective of 'l2sgd' with {method}; "
            "choose the algorithm 'lbfgs' or 'psa' to run exactly what is named"
        )
    # SGD makes all its passes, and tests no convergence.
    idle = ["period", "delta"] if optimizer == "sgd" else []
    changed = [
        name
        for name, parameter in PARAMETERS[algorithm].items()
        if (parameter.help == _NO_EFFECT or name in idle) and params[name] != parameter.default
    ]
    if changed:
        said.append(f"these parameters of {algorithm!r} have no effect: {', '.join(changed)}")
    return said
