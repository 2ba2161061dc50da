"""Trained two-class classifiers, and a cascade or a tree of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orderwood.errors import OrderwoodError
from orderwood.jit.options import Floats
from orderwood.matrices.forms import Matrix, dense, filled, is_sparse, row_blocks
from orderwood.matrices.products import product
from orderwood.ordinal.geometry import tree
from orderwood.ordinal.svm.solver import TIE
from orderwood.ordinal.svm.standardise import Standardiser

Rows = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class LinearStep:
    """Our SVM: `model` is (w, b) on the standardised features."""

    standardiser: Standardiser
    model: Floats

    @property
    def coefficients(self) -> Floats:
        """Of the features as they are after any scaling."""
        return self.model[:-1]

    @property
    def weights(self) -> Floats:
        """The decision's slope along each feature, in the feature's own unit."""
        return self.coefficients * self.standardiser.factor

    def decisions(self, values: Matrix, rows: Rows, continuous: bool = False) -> Floats:
        """Above `TIE` for the second class."""
        own, weights = self.standardiser, self.weights
        if is_sparse(values):
            return np.asarray(product(filled(values[rows], own.mean), weights) + (self.model[-1] - own.mean @ weights))
        parts = [own.apply(values, some) @ self.model[:-1] for some in row_blocks(rows, len(weights))]
        return np.asarray(np.concatenate(parts) + self.model[-1])


@dataclass(frozen=True, eq=False)
class Preparation:
    """What happens to the features before a scikit-learn classifier sees them."""

    standardiser: Standardiser | None
    scale: bool
    keeps_missing: bool

    def apply(self, values: Matrix, rows: Rows) -> NDArray[np.floating]:
        given: NDArray[np.floating] = dense(values[rows])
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
    def coefficients(self) -> Floats:
        return np.ravel(self.estimator.coef_).astype(float)

    @property
    def weights(self) -> Floats | None:
        """As `LinearStep.weights`; `None` unless the classifier is linear in the features."""
        # Naive Bayes and the like may have a `coef_` that is no slope; they have no decision function.
        if not (hasattr(self.estimator, "coef_") and hasattr(self.estimator, "decision_function")):
            return None
        standardiser = self.preparation.standardiser
        return self.coefficients * (1 if standardiser is None else standardiser.factor)

    def decisions(self, values: Matrix, rows: Rows, continuous: bool = False) -> Floats:
        """-1 or 1 by its prediction; or, `continuous`, its decision function or probabilities if it has them."""
        blocks = (self.preparation.apply(values, some) for some in row_blocks(rows, values.shape[1]))
        return np.concatenate([self._decisions(block, continuous) for block in blocks])

    def _decisions(self, prepared: NDArray[np.floating], continuous: bool) -> Floats:
        estimator = self.estimator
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


def position_from(decisions: Iterable[Floats]) -> Floats:
    """1, plus for each cut of an order how surely a sample lies beyond it: 0.5 on the boundary, 0.88 on the margin."""
    return np.asarray(1 + sum((1 + np.tanh(own)) / 2 for own in decisions))


@dataclass(frozen=True, eq=False)
class TrainedCascade:
    """A step for each two neighbours in `order`. As in a screen, a step's first class is the one that sorts first.

    Attributes
    ----------
    cuts
        For each place but the last, the classifier of all the classes up to it against all those after it.
    parents
        For a tree: the place of the parent of each class after the first. There is then a step for each of its `pairs`.
    """

    order: tuple[str, ...]
    steps: Sequence[Step]
    cuts: Sequence[Step] = ()
    parents: tuple[int, ...] | None = None

    @property
    def edges(self) -> list[tuple[int, int]]:
        return [(parent, at) for at, parent in enumerate(self.parents or range(len(self.order) - 1), 1)]

    @cached_property
    def pairs(self) -> dict[tuple[int, int], int]:
        """The number of the step of each two places."""
        return {pair: at for at, pair in enumerate(tree.duels(self.edges))}

    def places(self, values: Matrix) -> Rows:
        """The place in `order` at which each sample stops."""

        def says_second(first: int, second: int, rows: Rows) -> NDArray[np.bool_]:
            decisions = self.steps[self.pairs[first, second]].decisions(values, rows, False)
            return np.asarray((decisions > TIE) == (self.order[first] < self.order[second]))

        return tree.descend(self.edges, says_second, values.shape[0])

    def onward(self, values: Matrix) -> Floats:
        """``(steps, samples)`` decision values of a cascade, above 0 where a sample goes on."""
        rows, signs = np.arange(values.shape[0]), [1 if one < other else -1 for one, other in pairwise(self.order)]
        return np.array(
            [(step.decisions(values, rows, True) - TIE) * sign for step, sign in zip(self.steps, signs, strict=True)]
        )

    def positions(self, values: Matrix) -> Floats:
        """Along a cascade, from 1 to its length. A model of 0.1.0 has no cuts, and its steps stand in."""
        cuts = [cut.decisions(values, np.arange(values.shape[0]), True) for cut in self.cuts]
        return position_from(cuts or self.onward(values))
