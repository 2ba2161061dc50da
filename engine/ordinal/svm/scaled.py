"""The linear SVM where each fold fills and scales the features by its own training rows.

A fold sees the sample x as (x - origin) x factor, with its own shift in place of a missing x - origin. The origin is
shared, since with a free bias it changes no decision. So sums over samples are matrix products for all folds at once.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from orderwood.jit.options import Floats
from orderwood.ordinal.svm import solver
from orderwood.ordinal.svm.gram import fit_gram
from orderwood.ordinal.svm.held_out import HeldOut
from orderwood.ordinal.svm.standardise import Standardiser
from orderwood.ordinal.svm.start import Start

# A variance below this share of the mean square about the origin has lost too many digits.
_CANCELLED = 1e-4


@dataclass(frozen=True, eq=False)
class ScaledFolds:
    """The samples of one pair, and each fold's standardiser.

    Attributes
    ----------
    centred, gaps
        The samples less the origin, with 0 for a missing value; and 1 for those, if there are any.
    shifts, factors
        ``(folds, features)``: the mean less the origin, and the factor. That is 0 for a feature that is constant away
        from the origin, so that rounding gives it no slope.
    """

    values: NDArray[Any]
    held: HeldOut
    whole: Standardiser
    origin: Floats
    centred: Floats
    gaps: Floats | None
    shifts: Floats
    factors: Floats

    @classmethod
    def of(cls, values: NDArray[Any], held: HeldOut, scale: bool) -> Self:
        whole, origin = Standardiser.fit(values, np.arange(len(values)), scale), solver.centre_of(values)
        origin = np.where(np.isnan(origin), whole.mean, origin)
        centred, missing, training = values - origin, np.isnan(values), held.training().astype(np.float64)
        known = sizes = training.sum(axis=1, keepdims=True)
        gaps = missing.astype(np.float64) if missing.any() else None
        if gaps is not None:
            centred[missing], known = 0.0, sizes - training @ gaps
        sums = training @ centred
        shifts, factors = sums / np.maximum(known, 1), np.ones_like(sums)
        if scale:
            about_origin = training @ np.square(centred)
            squares = about_origin - np.multiply(sums, shifts, out=sums)
            doubtful = squares < np.multiply(about_origin, _CANCELLED, out=about_origin)
            np.sqrt(np.divide(sizes - 1, squares, out=factors, where=squares > 0), out=factors)
            for fold in np.flatnonzero(doubtful.any(axis=1)):
                features = np.flatnonzero(doubtful[fold])
                own = values[np.ix_(training[fold] > 0, features)]
                mean, factor = Standardiser.fit(own, np.arange(len(own)), scale)
                varies = np.fmax.reduce(own) > np.fmin.reduce(own)
                shifts[fold, features], factors[fold, features] = mean - origin[features], factor * varies
        return cls(values, held, whole, origin, centred, gaps, shifts, factors)

    def fit(self, signs: Floats, cost: float) -> Floats:
        """For each fold, the slopes along the features in their own units, then the decision at the origin."""
        rows, features = self.values.shape
        scaled = self.centred if self.gaps is None else self.centred + self.gaps * (self.whole.mean - self.origin)
        training, scaled = self.held.training(), scaled * self.whole.factor
        if solver.is_weak(scaled, cost):
            models = np.full((len(training), features + 1), np.nan)
        else:
            models = (self._fit_narrow if rows > features else self._fit_together)(scaled, signs, cost)
        for fold in np.flatnonzero(np.isnan(models[:, -1])).tolist():
            own = np.flatnonzero(training[fold])
            [model] = solver.fit(self._own(fold).apply(self.values, own), signs[own], cost, HeldOut.nothing(len(own)))
            models[fold] = self._unscaled(fold, model)
        return models

    def _fit_narrow(self, scaled: Floats, signs: Floats, cost: float) -> Floats:
        """Each fold starts from the solution on all rows, moved into its own features."""
        rows = np.arange(len(signs))
        start = Start.solve(scaled, signs, cost)
        slopes = start.model[:-1] * self.whole.factor
        biases = start.model[-1] + self.shifts @ slopes
        models = np.column_stack([slopes / np.where(self.factors > 0, self.factors, np.inf), biases])
        for fold, moved in enumerate(models):
            own = self._own(fold).apply(self.values, rows)
            [model] = replace(start, model=moved).fit(own, signs, cost, self.held.only([fold]))
            models[fold] = self._unscaled(fold, model)
        return models

    def _fit_together(self, scaled: Floats, signs: Floats, cost: float) -> Floats:
        """From one Gram matrix, that of all rows, which those of the folds are near. NaN where one is too far."""
        duals = fit_gram(scaled @ scaled.T, signs, cost, self.held.training(), own_products=self._products)
        return np.column_stack([self._slopes(duals[:, :-1]), duals[:, -1]])

    def _slopes(self, weights: Floats) -> Floats:
        slopes = weights @ self.centred
        if self.gaps is not None:
            slopes += (weights @ self.gaps) * self.shifts
        slopes *= self._squared_factors
        return slopes

    def _products(self, weights: Floats) -> Floats:
        """Each fold's weights times its own Gram matrix, which is never formed."""
        slopes = self._slopes(weights)
        products = slopes @ self.centred.T
        return products if self.gaps is None else products + (slopes * self.shifts) @ self.gaps.T

    @cached_property
    def _squared_factors(self) -> Floats:
        return np.square(self.factors)

    def _own(self, fold: int) -> Standardiser:
        return Standardiser(self.origin + self.shifts[fold], self.factors[fold])

    def _unscaled(self, fold: int, model: Floats) -> Floats:
        slopes = model[:-1] * self.factors[fold]
        return np.append(slopes, model[-1] - slopes @ self.shifts[fold])
