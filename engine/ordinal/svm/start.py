"""Where the active-set solver begins, and the call of it."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from orderwood.errors import OrderwoodError
from orderwood.jit.options import Floats, Ints
from orderwood.ordinal.svm import admm, primal
from orderwood.ordinal.svm.ascent import Ascent
from orderwood.ordinal.svm.held_out import HeldOut
from orderwood.ordinal.svm.kernels import SLACK
from orderwood.ordinal.svm.primal import INSIDE, ON_MARGIN, OUTSIDE, Point

# From here on each step is dear: a rough answer comes first, and the Gram solver may be quicker for the folds.
MANY_FEATURES = 100
# Margins differ from 1 by up to this while solving, so that rows never reach the margin at the same moment.
_JITTER = 1e-9
# A margin is crowded if it holds so many rows, and such a share of all rows is near it.
_CROWD, _CROWDED_SHARE = 24, 0.3


@dataclass(frozen=True)
class Start:
    """A model, and the rows' order and sides; or a row of each for each fold. The first `reach` are at work."""

    model: Floats
    order: Ints
    side: Floats
    reach: int

    @classmethod
    def solve(cls, values: Floats, signs: Floats, cost: float) -> Self:
        """The solution on all rows, with those nearest its margin first."""
        (rows, features), held = values.shape, HeldOut.nothing(len(values))
        cold = cls(np.zeros(features + 1), _scattered(rows), np.full(rows, OUTSIDE), min(rows, 64))
        if features >= MANY_FEATURES:
            cold = cls._by_ascent(values, signs, cost)
        if features >= _CROWD and (cold.is_crowded if features >= MANY_FEATURES else _overlap(values, signs)):
            cold = cls._by_admm(values, signs, cost, held) or cold
        [model], point = cold._run(values, signs, cost, held)
        return cls._nearest_first(values, signs, model, point.order, point.side)

    def fit(self, values: Floats, signs: Floats, cost: float, held: HeldOut) -> Floats:
        pays = self.is_crowded and (len(held.models) > 2 or values.shape[1] >= MANY_FEATURES)
        start = self._by_admm(values, signs, cost, held) if pays and not held.are_slight else None
        near = np.flatnonzero((np.arange(len(signs)) < 2 * self.reach) | (self.side == INSIDE))
        if start or len(held.models) < 8 or len(signs) < 4 * len(near):
            return (start or self)._run(values, signs, cost, held)[0]
        models = self._fit_near(values, signs, cost, held, near)
        if (unproven := np.isnan(models[:, -1])).any():
            models[unproven] = self._run(values, signs, cost, held.only(unproven))[0]
        return models

    def _fit_near(self, values: Floats, signs: Floats, cost: float, held: HeldOut, slots: Ints) -> Floats:
        """On the rows in some slots, with one product to check all others in all folds. NaN where that fails.

        With no row on the margin the bias is the middle of an interval, which the others could narrow.
        """
        rows, training = self.order[slots], held.training()
        if not all(training[:, rows[side]].any(axis=1).all() for side in (signs[rows] > 0, signs[rows] < 0)):
            return np.full((len(training), len(self.model)), np.nan)
        own = Start(self.model, np.arange(len(rows)), self.side[slots], self.reach)
        models = own._run(values[rows], signs[rows], cost, HeldOut(held.folds.take(rows, axis=1), held.models))[0]
        margins = models @ (np.column_stack([values, np.ones(len(values))]) * np.sign(signs)[:, None]).T
        on_margin = ((np.abs(margins[:, rows] - 1) < SLACK) & training[:, rows]).any(axis=1)
        training[:, rows] = False
        models[((margins < 1 - SLACK) & training).any(axis=1) | ~on_margin] = np.nan
        return models

    @property
    def is_crowded(self) -> bool:
        many = np.count_nonzero(self.side == ON_MARGIN) >= max(_CROWD, len(self.model) / 2)
        return bool(many and self.reach >= _CROWDED_SHARE * len(self.order))

    @classmethod
    def _by_ascent(cls, values: Floats, signs: Floats, cost: float) -> Self:
        rough, order = Ascent(values, np.arange(len(values)), signs, cost).settle(), _scattered(len(values))
        side = np.select([rough.alpha == 0, rough.alpha == cost], [OUTSIDE, INSIDE], ON_MARGIN)
        # The margin cannot hold more rows than there are features: let go of those with the least alpha.
        free = np.flatnonzero(side == ON_MARGIN)
        side[free[np.argsort(-rough.alpha[free])[int(0.8 * values.shape[1]) :]]] = OUTSIDE
        return cls._nearest_first(values, signs, rough.model, order, side[order])

    @classmethod
    def _by_admm(cls, values: Floats, signs: Floats, cost: float, held: HeldOut) -> Self | None:
        """The rows whose alpha is farthest from its bounds come first, as the margin may not have room for all."""
        if (found := admm.guess(values, signs, cost, held.training())) is None:
            return None
        depth = np.minimum(found.shares, 1 - found.shares)
        order = np.argsort(np.where(depth > 0, -depth, np.abs(found.residuals)), axis=1)
        side = np.select([found.shares == 0, found.shares == 1], [OUTSIDE, INSIDE], ON_MARGIN)
        reach = min(len(values), 48 + 3 * int(np.count_nonzero(depth, axis=1).max()) // 2)
        return cls(found.models, order, np.take_along_axis(side, order, axis=1), reach)

    @classmethod
    def _nearest_first(cls, values: Floats, signs: Floats, model: Floats, order: Ints, side: Floats) -> Self:
        distance = np.abs(np.sign(signs) * (values @ model[:-1] + model[-1]) - 1)[order]
        nearest = np.argsort(np.where(side == ON_MARGIN, -1, distance))
        on_margin, inside = np.count_nonzero(side == ON_MARGIN), np.count_nonzero(side == INSIDE)
        reach = 32 + 3 * on_margin + 3 * int(np.sqrt(inside * on_margin))
        return cls(model, order[nearest], side[nearest], min(len(order), int(reach + 15) // 16 * 16))

    def _run(self, values: Floats, signs: Floats, cost: float, held: HeldOut) -> tuple[Floats, Point]:
        count, features = values.shape
        # The bias's column is about as long as a row, which conditions the margin rows well, and sums exactly.
        typical = values[self.order.ravel()[: self.reach]]
        unit = 2.0 ** (math.frexp(np.einsum("ij,ij->", typical, typical) / len(typical))[1] // 2)
        rows = np.empty((count, features + 1))
        np.multiply(values, signs[:, None], out=rows[:, :-1])
        rows[:, -1] = signs * unit
        u = np.array(self.model, order="C", ndmin=2)
        order, side = np.ascontiguousarray(np.atleast_2d(self.order)), np.ascontiguousarray(np.atleast_2d(self.side))
        u[:, -1] /= unit
        point = Point(u[0].copy(), order[0].copy(), side[0].copy(), np.empty(features + 1, np.int64))
        models, scratch = np.empty((len(held.models), features + 1)), primal.Scratch.allocate(*rows.shape)
        margins = np.abs(signs), np.abs(signs) + _JITTER * _scatter(count)
        primal.solve_folds(rows, *margins, cost, u, order, side, self.reach, *held, point, scratch, models)
        if np.isnan(models).any():
            raise OrderwoodError(
                "The linear SVM ran out of digits: the features differ too much in size. Use --scale pair."
            )
        models[:, -1] *= unit
        return models, point


def _overlap(values: Floats, signs: Floats) -> bool:
    """Whether the line between the class means leaves many of some rows on the wrong side."""
    some = slice(None, None, 1 + len(signs) // 512)
    values, second = values[some], signs[some] > 0
    if second.all() or not second.any():
        return False
    means = values[~second].mean(axis=0), values[second].mean(axis=0)
    along = (values - (means[0] + means[1]) / 2) @ (means[1] - means[0])
    return bool(np.mean((along > 0) != second) > 0.15)


@lru_cache(2)
def _scatter(count: int) -> Floats:
    """Fixed numbers in [0, 1) that follow no pattern."""
    return np.random.default_rng(0).random(count)


@lru_cache(2)
def _scattered(count: int) -> Ints:
    return np.argsort(_scatter(count))
