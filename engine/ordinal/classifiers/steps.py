"""Trained two-class classifiers, and a cascade of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orderwood.errors import OrderwoodError
from orderwood.jit.options import Floats
from orderwood.ordinal.svm.solver import TIE
from orderwood.ordinal.svm.standardise import Standardiser

Rows = NDArray[np.intp]
_CELLS_AT_ONCE = 1 << 22


@dataclass(frozen=True, eq=False)
class LinearStep:
    """Our SVM: `model` is (w, b) on the standardised features."""

    standardiser: Standardiser
    model: Floats

    @property
    def weights(self) -> Floats:
        """The decision's slope along each feature, in the feature's own unit."""
        return self.model[:-1] * self.standardiser.factor

    def decisions(self, values: NDArray[Any], rows: Rows, continuous: bool = False) -> Floats:
        """Above `TIE` for the second class."""
        return np.asarray(self.standardiser.apply(values, rows) @ self.model[:-1] + self.model[-1])


@dataclass(frozen=True, eq=False)
class Preparation:
    """What happens to the features before a scikit-learn classifier sees them."""

    standardiser: Standardiser | None
    scale: bool
    keeps_missing: bool

    def apply(self, values: NDArray[Any], rows: Rows) -> NDArray[np.floating]:
        given: NDArray[np.floating] = values[rows]
        if self.standardiser is None:
            return given
        if self.scale:
            scaled = self.standardiser.apply(values, rows)
            return np.where(np.isnan(given), np.nan, scaled) if self.keeps_missing else scaled
        if not self.keeps_missing:
            np.copyto(given, self.standardiser.mean, where=np.isnan(given), casting="same_kind")
        return given


@dataclass(frozen=True, eq=False)
class EstimatorStep:
    """A scikit-learn classifier, fitted to the classes 0 and 1."""

    preparation: Preparation
    estimator: Any

    @property
    def weights(self) -> Floats | None:
        """As `LinearStep.weights`; `None` unless the classifier is linear in the features."""
        # Naive Bayes and the like may have a `coef_` that is no slope; they have no decision function.
        if not (hasattr(self.estimator, "coef_") and hasattr(self.estimator, "decision_function")):
            return None
        standardiser = self.preparation.standardiser
        return np.asarray(np.ravel(self.estimator.coef_) * (1 if standardiser is None else standardiser.factor), float)

    def decisions(self, values: NDArray[Any], rows: Rows, continuous: bool = False) -> Floats:
        """-1 or 1 by its prediction; or, `continuous`, its decision function or probabilities if it has them."""
        estimator, prepared = self.estimator, self.preparation.apply(values, rows)
        try:
            if continuous and hasattr(estimator, "decision_function"):
                return np.ravel(estimator.decision_function(prepared)).astype(float)
            if continuous and hasattr(estimator, "predict_proba"):
                return np.asarray(2 * estimator.predict_proba(prepared)[:, 1] - 1, float)
            return np.where(np.asarray(estimator.predict(prepared)) == 1, 1.0, -1.0)
        except Exception as error:
            raise failure(estimator, error) from error


Step = LinearStep | EstimatorStep


def failure(estimator: Any, error: Exception) -> OrderwoodError:
    return OrderwoodError(f"{type(estimator).__name__} failed: {error!r}")


@dataclass(frozen=True, eq=False)
class TrainedCascade:
    """A step for each two neighbours in `order`. As in a screen, a step's first class is the one that sorts first."""

    order: tuple[str, ...]
    steps: Sequence[Step]

    def positions(self, values: NDArray[np.floating]) -> NDArray[np.intp]:
        """The place in `order` at which each sample stops."""
        position = np.zeros(len(values), np.intp)
        for flowing in np.array_split(np.arange(len(values)), 1 + values.size // _CELLS_AT_ONCE):
            for step, (earlier, later) in zip(self.steps, pairwise(self.order), strict=True):
                if len(flowing):
                    flowing = flowing[(step.decisions(values, flowing) > TIE) == (earlier < later)]
                    position[flowing] += 1
        return position
