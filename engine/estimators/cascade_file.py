"""A trained cascade in a model file: our SVM as arrays, and scikit-learn classifiers through skops."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orderwood.errors import InputError
from orderwood.estimators.model_file import Refusal
from orderwood.ordinal.classifiers.steps import EstimatorStep, LinearStep, Preparation, Step, TrainedCascade
from orderwood.ordinal.svm.standardise import Standardiser

Arrays = Mapping[str, NDArray[Any]]


def contents(cascade: TrainedCascade) -> tuple[dict[str, Any], Arrays]:
    """The header and the arrays."""
    header: dict[str, Any] = {"order": cascade.order, "parents": cascade.parents, "cuts": bool(cascade.cuts)}
    if linear := [step for step in (*cascade.steps, *cascade.cuts) if isinstance(step, LinearStep)]:
        standardisers = np.array([step.standardiser for step in linear])
        return header, {"standardisers": standardisers, "models": np.array([step.model for step in linear])}
    steps = [step for step in (*cascade.steps, *cascade.cuts) if isinstance(step, EstimatorStep)]
    header |= {"scale": steps[0].preparation.scale, "keeps_missing": steps[0].preparation.keeps_missing}
    return header, {
        "standardisers": np.array([step.preparation.standardiser for step in steps]),
        "skops": np.frombuffer(_dumped([step.estimator for step in steps]), np.uint8),
    }


def from_contents(header: Mapping[str, Any], arrays: Arrays, features: int, trusted: Sequence[str]) -> TrainedCascade:
    """Raises `ValueError` for contents that make no sense."""
    order = tuple(map(str, header["order"]))
    if len(set(order)) < max(len(order), 2):
        raise ValueError("its order is not two or more distinct classes")
    parents = header.get("parents") and tuple(header["parents"])
    for at, parent in zip(range(1, len(order)), parents, strict=True) if parents is not None else ():
        if type(parent) is not int or not 0 <= parent < at:
            raise ValueError("a class's parent does not come before it")
    pairs = len(TrainedCascade(order, (), (), parents).pairs)
    steps = _steps(header, arrays, pairs + (len(order) - 1) * bool(header.get("cuts")), features, trusted)
    return TrainedCascade(order, steps[:pairs], steps[pairs:], parents)


def _steps(header: Mapping[str, Any], arrays: Arrays, count: int, features: int, trusted: Sequence[str]) -> list[Step]:
    standardisers = [Standardiser(*own) for own in _numbers(arrays["standardisers"], count, 2, features)]
    if "skops" not in arrays:
        return list(map(LinearStep, standardisers, _numbers(arrays["models"], count, features + 1)))
    if unasked := sorted(set(untrusted_types(arrays)) - set(trusted)):
        raise Refusal(
            "This model holds types that could run code, so it was not loaded. If you trust whoever made the file, "
            f"add {trust_options(unasked)} (from Python, `trusted`)."
        )
    estimators = _loaded(arrays["skops"].tobytes(), trusted)
    preparations = [Preparation(own, bool(header["scale"]), bool(header["keeps_missing"])) for own in standardisers]
    return [EstimatorStep(*step) for step in zip(preparations, estimators, strict=True)]


def untrusted_types(arrays: Arrays) -> list[str]:
    """The types that skops loads only when asked to."""
    if "skops" not in arrays:
        return []
    import skops.io

    return list(skops.io.get_untrusted_types(data=arrays["skops"].tobytes()))


def trust_options(types: Sequence[str]) -> str:
    return shlex.join(word for name in types for word in ("--trust", name))


def _dumped(estimators: list[Any]) -> bytes:
    """Read back at once, since skops writes a lambda or a local class by a name that leads nowhere."""
    import skops.io

    try:
        dumped: bytes = skops.io.dumps(estimators)
        _loaded(dumped, skops.io.get_untrusted_types(data=dumped))
    except Exception as error:
        raise InputError(
            f"skops cannot save this {type(estimators[0]).__name__} ({error}). Build it from classes and functions "
            "that can be imported by name."
        ) from None
    return dumped


def _loaded(dumped: bytes, trusted: Sequence[str]) -> Any:
    import skops.io

    try:
        return skops.io.loads(dumped, trusted=list(trusted))
    except (ImportError, AttributeError) as error:
        raise Refusal(f"This model needs code that cannot be imported here: {error}.") from None


def _numbers(array: NDArray[Any], *shape: int) -> NDArray[np.float64]:
    if array.shape != shape or array.dtype != np.float64 or not np.isfinite(array).all():
        raise ValueError("its arrays do not fit its order and features")
    return np.ascontiguousarray(array)
