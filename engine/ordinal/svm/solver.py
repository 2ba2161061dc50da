"""The linear soft-margin SVM with a free bias, for all cross-validation folds of one pair at once.

A model is a row (w, b). Each fold starts from the solution on all of the pair's rows, and is solved to its own
optimum, so the rows that it holds out decide only how fast it gets there.

A row's sign y may have any size, which weighs its loss: |y| max(0, 1 - sign(y) f) = max(0, |y| - y f).
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from orderwood.errors import OrderwoodError
from orderwood.jit.options import Floats, Ints
from orderwood.ordinal.svm import dual, primal
from orderwood.ordinal.svm.kernels import SLACK, approximate
from orderwood.ordinal.svm.primal import INSIDE, ON_MARGIN, OUTSIDE, Point

# Part of every memo key: raise it when a change could alter a prediction.
VERSION = 2
# A decision within this of zero goes to the class that sorts first.
TIE = 1e-6

# Margins differ from 1 by up to this while solving, so that rows never reach the margin at the same moment.
_JITTER = 1e-9
_GRAM_COLUMNS = 2048
# Values whose strength is below the first are magnified to the second.
_WEAK, _MAGNIFIED = 0.05, 0.5
# A model whose margins settle more slowly than this in a round is quicker to solve on its own Gram matrix.
_SETTLING = 0.7
# From here on, a pair with more rows than features may still use the Gram solver for its folds.
MANY_FEATURES = 100


class HeldOut(NamedTuple):
    """Which rows each model goes without: for each (repeat, fold) in `models`, where ``folds[repeat] == fold``."""

    folds: NDArray[np.int32]
    models: Ints

    @classmethod
    def nothing(cls, rows: int) -> "HeldOut":
        return cls(np.zeros((1, rows), np.int32), np.array([[0, 1]]))

    def only(self, chosen: Any) -> "HeldOut":
        return HeldOut(self.folds, self.models[chosen])

    def training(self, chosen: int | slice = slice(None)) -> NDArray[np.bool_]:
        """True for the rows that one model, or each of several, is trained on."""
        models = self.models[chosen]
        return np.asarray(self.folds[models[..., 0]] != models[..., 1:])

    def balanced(self, signs: Floats) -> Iterator[tuple[Ints, Floats]]:
        """The models that train on equal class sizes, with signs by which the two classes weigh the same in them."""
        sizes = np.array([np.bincount(signs[self.training(at)] > 0, minlength=2) for at in range(len(self.models))])
        for own in np.unique(sizes, axis=0):
            weights = own.mean() / np.maximum(own, 1)
            yield np.flatnonzero((sizes == own).all(axis=1)), signs * weights.take(signs > 0)


def centre_of(values: NDArray[Any]) -> Floats:
    """A point among the samples. Moving the origin there changes no model, and saves digits.

    The median of a few rows keeps whole numbers whole, and no outlier can move it far.
    """
    return np.array(np.sort(values[np.arange(9) * (len(values) - 1) // 8], axis=0)[4], np.float64)


def gram_matrix(values: NDArray[Any], centre: Floats) -> Floats:
    """The products of all centred rows, without a centred copy of the data."""
    gram, part = np.zeros((2, len(values), len(values)))
    width = min(max(_GRAM_COLUMNS, len(centre) // 8 + 1), 4 * _GRAM_COLUMNS)
    buffer = np.empty((len(values), min(width, len(centre))))
    for start in range(0, len(centre), width):
        columns = slice(start, start + width)
        block = np.subtract(values[:, columns], centre[columns], out=buffer[:, : len(centre[columns])])
        gram += np.matmul(block, block.T, out=part)
    return gram


def fit(values: Floats, signs: Floats, cost: float, held: HeldOut) -> Floats:
    """A model for each fold. `values` should be centred, and `signs` average 1 in size."""
    rows, features = values.shape
    if is_weak(values, cost):
        return _fit_magnified(values, signs, cost, held)
    if rows > features:
        start = Start.solve(values, signs, cost)
        if features < MANY_FEATURES or len(held.models) == 1:
            return start.fit(values, signs, cost, held)
        models, rest = _pivot_near_margin(values, signs, cost, held, start), start.fit
    else:
        models, rest = _from_duals(fit_gram(values @ values.T, signs, cost, held.training()), values), fit_in_span
    if (unproven := np.isnan(models[:, -1])).any():
        models[unproven] = rest(values, signs, cost, held.only(unproven))
    return models


def is_weak(values: Floats, cost: float) -> bool:
    """Whether the values are so small that w . x could be lost beside the margin of 1."""
    return 0 < _strength(values, cost) < _WEAK


def _strength(values: Floats, cost: float) -> float:
    """The root of a bound on w . x."""
    return math.sqrt(cost * values.size) * float(max(values.max(), -values.min()))


def _fit_magnified(values: Floats, signs: Floats, cost: float, held: HeldOut) -> Floats:
    """While no w . x comes near 1, the alphas do not depend on the scale of the values.

    So w is linear in that scale, and b lies a multiple of its square from the larger class's sign.
    """
    factor = _MAGNIFIED / _strength(values, cost)
    models = fit(values * factor, signs, cost, held)
    larger = np.sign(np.round([held.training(model) @ signs for model in range(len(models))], 6))
    return np.column_stack([models[:, :-1] / factor, larger + (models[:, -1] - larger) / factor / factor])


def _from_duals(duals: Floats, values: Floats) -> Floats:
    return np.column_stack([duals[:, :-1] @ values, duals[:, -1]])


def _pivot_near_margin(values: Floats, signs: Floats, cost: float, held: HeldOut, start: "Start") -> Floats:
    """With many features, few enough rows may matter for the Gram solver to be quicker. NaN where it is not proven."""
    features, on_margin = values.shape[1], np.count_nonzero(start.side == ON_MARGIN)
    chosen = (np.arange(len(values)) < start.reach) | (start.side == INSIDE)
    near, far = start.order[chosen], start.order[~chosen]
    if on_margin > 0.9 * features or len(near) > 6 * features:
        return np.full((len(held.models), features + 1), np.nan)
    states = np.select([start.side == ON_MARGIN, start.side == INSIDE], [dual.FREE, dual.AT_COST])[chosen]
    training = held.training()
    duals = fit_gram(values[near] @ values[near].T, signs[near], cost, training[:, near], states)
    models = _from_duals(duals, values[near])
    inside = np.sign(signs[far]) * (models[:, :-1] @ values[far].T + models[:, -1:]) < 1 - SLACK
    # Without a free row the bias is the middle of an interval, which the far rows could narrow.
    alpha = np.abs(duals[:, :-1] / signs[near])
    free = (alpha > SLACK * cost) & (alpha < (1 - SLACK) * cost)
    models[(inside & training[:, far]).any(axis=1) | ~free.any(axis=1)] = np.nan
    return models


def fit_gram(
    gram: Floats,
    signs: Floats,
    cost: float,
    training: NDArray[np.bool_],
    states: Ints | None = None,
    own_products: Callable[[Floats], Floats] | None = None,
) -> Floats:
    """For each row of `training`, the weight of each sample in w, then b; NaN where no optimum was proven.

    `states` are those of the solution on all samples, if it is known. Where each model has a Gram matrix of its own
    that is near `gram`, `own_products` multiplies each row of weights by it. The difference between the two is then
    moved into the margins that the samples need, and the models are solved again until those settle.
    """
    rows = len(signs)
    products, scratch, sizes = gram * np.outer(signs, signs), dual.Scratch.allocate(rows), np.abs(signs)[None]
    models = np.full((len(training), rows + 1), np.nan)
    if cost * gram.trace() < _WEAK**4:  # the solver's tolerance could not tell its bias
        return models

    def solve(base: dual.Tableau, margins: Floats, states: Ints, models: Floats) -> None:
        dual.solve_folds(products, signs, margins, cost, base, base.outputs(margins, cost), states, scratch, models)

    with suppress(np.linalg.LinAlgError):
        if states is None:
            one_free = np.where(np.arange(rows) == 0, dual.FREE, dual.AT_ZERO)
            states = np.full(rows, dual.FREE)
            solve(dual.Tableau.build(products, signs, one_free), sizes, states[None], models[:1])
            if np.isnan(models[0, -1]) or (training.shape == sizes.shape and training.all() and not own_products):
                return models
            models[0] = np.nan
        base = dual.Tableau.build(products, signs, states)
        by_model = np.ascontiguousarray(np.where(training, states, dual.ABSENT))
        solve(base, margins := sizes, by_model, models)
        unsettled = np.full(len(models), np.inf)
        while own_products:
            needed = sizes - signs * (own_products(models[:, :-1]) - models[:, :-1] @ gram)
            before, unsettled = unsettled, np.abs((needed - margins) * training).max(axis=1)
            models[(unsettled > SLACK) & (unsettled > _SETTLING * before)] = np.nan
            if not (unsettled[~np.isnan(models[:, -1])] > SLACK).any():
                break
            solve(base, margins := np.where(np.isnan(models[:, -1:]), np.nan, needed), by_model, models)
    return models


def fit_in_span(values: Floats, signs: Floats, cost: float, held: HeldOut) -> Floats:
    """`fit` for wide rows that defeat the Gram matrix, such as duplicates: in coordinates of the rows' own span."""
    first_seen: dict[bytes, int] = {}
    distinct, which = np.unique(
        [first_seen.setdefault(row.tobytes(), at) for at, row in enumerate(values)], return_inverse=True
    )
    axes, triangle = np.linalg.qr(values[distinct].T)
    coordinates = triangle.T[which]  # equal rows stay exactly equal
    models = Start.solve(coordinates, signs, cost).fit(coordinates, signs, cost, held)
    return np.column_stack([models[:, :-1] @ axes.T, models[:, -1]])


@dataclass(frozen=True)
class Start:
    """Where the active-set solver begins: a model, and the rows' order and sides. The first `reach` are at work."""

    model: Floats
    order: Ints
    side: Floats
    reach: int

    @classmethod
    def solve(cls, values: Floats, signs: Floats, cost: float) -> Self:
        """The solution on all rows, with those nearest its margin first."""
        rows, features = values.shape
        scattered = np.argsort(_scatter(rows))
        cold = cls(np.zeros(features + 1), scattered, np.full(rows, OUTSIDE), min(rows, 64))
        if features >= MANY_FEATURES:
            cold = cls._guess(values, signs, cost, scattered)
        [model], point = cold._run(values, signs, cost, HeldOut.nothing(rows))
        return cls._nearest_first(values, signs, model, point.order, point.side)

    @classmethod
    def _guess(cls, values: Floats, signs: Floats, cost: float, order: Ints) -> Self:
        """With many features each step is dear, and a rough answer saves most of them."""
        alpha, model = np.zeros(len(values)), np.zeros(values.shape[1] + 1)
        approximate(values, signs, cost, np.einsum("ij,ij->i", values, values), order, alpha, model)
        side = np.select([alpha == 0, alpha == cost], [OUTSIDE, INSIDE], ON_MARGIN)
        # The margin cannot hold more rows than there are features: let go of those with the least alpha.
        free = np.flatnonzero(side == ON_MARGIN)
        side[free[np.argsort(-alpha[free])[int(0.8 * values.shape[1]) :]]] = OUTSIDE
        return cls._nearest_first(values, signs, model, order, side[order])

    @classmethod
    def _nearest_first(cls, values: Floats, signs: Floats, model: Floats, order: Ints, side: Floats) -> Self:
        distance = np.abs(np.sign(signs) * (values @ model[:-1] + model[-1]) - 1)[order]
        nearest = np.argsort(np.where(side == ON_MARGIN, -1, distance))
        on_margin, inside = np.count_nonzero(side == ON_MARGIN), np.count_nonzero(side == INSIDE)
        reach = 32 + 3 * on_margin + 3 * int(np.sqrt(inside * on_margin))
        return cls(model, order[nearest], side[nearest], min(len(order), int(reach + 15) // 16 * 16))

    def fit(self, values: Floats, signs: Floats, cost: float, held: HeldOut) -> Floats:
        return self._run(values, signs, cost, held)[0]

    def _run(self, values: Floats, signs: Floats, cost: float, held: HeldOut) -> tuple[Floats, Point]:
        count, features = values.shape
        # The bias's column is about as long as a row, which conditions the margin rows well, and sums exactly.
        typical = values[self.order[: self.reach]]
        unit = 2.0 ** (math.frexp(np.einsum("ij,ij->", typical, typical) / len(typical))[1] // 2)
        rows = np.empty((count, features + 1))
        np.multiply(values, signs[:, None], out=rows[:, :-1])
        rows[:, -1] = signs * unit
        start = Point(
            np.append(self.model[:-1], self.model[-1] / unit),
            self.order,
            self.side,
            np.flatnonzero(self.side == ON_MARGIN),
        )
        point = Point(start.u.copy(), self.order.copy(), self.side.copy(), np.empty(features + 1, np.int64))
        models, scratch = np.empty((len(held.models), features + 1)), primal.Scratch.allocate(*rows.shape)
        margins = np.abs(signs), np.abs(signs) + _JITTER * _scatter(count)
        primal.solve_folds(rows, *margins, cost, start, self.reach, *held, point, scratch, models)
        if np.isnan(models).any():
            raise OrderwoodError(
                "The linear SVM ran out of digits: the features differ too much in size. Use --scale pair."
            )
        models[:, -1] *= unit
        return models, point


@lru_cache(2)
def _scatter(count: int) -> Floats:
    """Fixed numbers in [0, 1) that follow no pattern."""
    return np.random.default_rng(0).random(count)
