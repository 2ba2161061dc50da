"""A trained cascade in a model file: our SVM as arrays, and scikit-learn classifiers through skops."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orderwood.classifiers import saving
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
        saving.ARRAY: saving.dumped([step.estimator for step in steps], type(steps[0].estimator).__name__),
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
    if saving.ARRAY not in arrays:
        return list(map(LinearStep, standardisers, _numbers(arrays["models"], count, features + 1)))
    estimators = saving.loaded(arrays, trusted)
    preparations = [Preparation(own, bool(header["scale"]), bool(header["keeps_missing"])) for own in standardisers]
    return [EstimatorStep(*step) for step in zip(preparations, estimators, strict=True)]


def _numbers(array: NDArray[Any], *shape: int) -> NDArray[np.float64]:
    if array.shape != shape or array.dtype != np.float64 or not np.isfinite(array).all():
        raise ValueError("its arrays do not fit its order and features")
    return np.ascontiguousarray(array)
