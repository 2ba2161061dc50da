"""The linear soft-margin SVM with a free bias, for all cross-validation folds of one pair at once.

A model is a row (w, b). Each fold starts from the solution on all of the pair's rows, and is solved to its own
optimum, so the rows that it holds out decide only how fast it gets there.

A row's sign y may have any size, which weighs its loss: |y| max(0, 1 - sign(y) f) = max(0, |y| - y f).
"""

import math

import numpy as np

from orderwood.jit.options import Floats
from orderwood.matrices.forms import Matrix, Rows, dense, is_sparse, used_columns
from orderwood.matrices.products import gram_of
from orderwood.ordinal.svm.ascent import TOLERANCE, Ascent
from orderwood.ordinal.svm.gram import fit_gram, fit_near_margin
from orderwood.ordinal.svm.held_out import HeldOut
from orderwood.ordinal.svm.kernels import WEAK
from orderwood.ordinal.svm.primal import INSIDE, ON_MARGIN
from orderwood.ordinal.svm.start import MANY_FEATURES, Start

# Part of every memo key: raise it when a change could alter a prediction.
VERSION = 2
# A decision within this of zero goes to the class that sorts first.
TIE = 1e-6
# From so many rows on, a wide pair is solved on those near its margin: within so many times a fold's drift.
MANY_ROWS, _DRIFTS = 1000, 3

_GRAM_COLUMNS = 2048
# The strength that weak values are magnified to.
_MAGNIFIED = 0.5


def centre_of(values: Matrix) -> Floats:
    """A point among the samples. Moving the origin there changes no model, and saves digits.

    The median of a few rows keeps whole numbers whole, and no outlier can move it far. Sparse rows stay as they are.
    """
    if is_sparse(values):
        return np.zeros(values.shape[1])
    return np.array(np.sort(values[np.arange(9) * (len(values) - 1) // 8], axis=0)[4], np.float64)


def gram_matrix(values: Matrix, centre: Floats) -> Floats:
    """The products of all centred rows, without a centred copy of the data."""
    if is_sparse(values):
        return gram_of(values, np.arange(values.shape[0]))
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
    elif rows >= MANY_ROWS:
        models, rest = _fit_large(values, np.arange(rows), signs, cost, held), fit_in_span
    else:
        models, rest = _from_duals(fit_gram(values @ values.T, signs, cost, held.training()), values), fit_in_span
    if (unproven := np.isnan(models[:, -1])).any():
        models[unproven] = rest(values, signs, cost, held.only(unproven))
    return models


def fit_sparse(values: Matrix, rows: Rows, signs: Floats, cost: float, held: HeldOut) -> Floats:
    """`fit` for some rows of a sparse matrix, which is not centred. What defeats the Gram solver is made dense."""
    models = _fit_large(values, rows, signs, cost, held)
    for model in np.flatnonzero(np.isnan(models[:, -1])).tolist():  # from a guess of its own, while that helps
        own = held.training(model)
        models[model] = _fit_large(values, rows[own], signs[own], cost, HeldOut.nothing(int(own.sum())))[0]
        if np.isnan(models[model, -1]):
            break
    if (unproven := np.flatnonzero(np.isnan(models[:, -1]))).size:
        used, own = used_columns(values[rows])
        centre = centre_of(own := dense(own))
        found, models[unproven] = fit(own - centre, signs, cost, held.only(unproven)), 0
        models[np.ix_(unproven, used)], models[unproven, -1] = found[:, :-1], found[:, -1] - found[:, :-1] @ centre
    return models


def is_weak(values: Floats, cost: float) -> bool:
    """Whether the values are so small that w . x could be lost beside the margin of 1."""
    return 0 < _strength(values, cost) < WEAK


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


def _pivot_near_margin(values: Floats, signs: Floats, cost: float, held: HeldOut, start: Start) -> Floats:
    """With many features, few enough rows may matter for the Gram solver to be quicker. NaN where it is not proven."""
    (rows, features), on_margin = values.shape, np.count_nonzero(start.side == ON_MARGIN)
    chosen = (np.arange(rows) < start.reach) | (start.side == INSIDE)
    if on_margin > (0.6 if start.is_crowded else 0.9) * features or chosen.sum() > 6 * features:
        return np.full((len(held.models), features + 1), np.nan)
    shares = (1 - start.side[chosen]) / 2
    return fit_near_margin(values, np.arange(rows), signs, cost, held.training(), start.order[chosen], shares)


def _fit_large(values: Matrix, rows: Rows, signs: Floats, cost: float, held: HeldOut) -> Floats:
    """A rough solution says which rows matter, and one rough fold how far from the margin they may lie."""
    rough, training = Ascent(values, rows, signs, cost).settle(), held.training()
    if np.count_nonzero(rough.alpha % cost) > 0.9 * values.shape[1]:
        return np.full((len(training), values.shape[1] + 1), np.nan)
    near = np.flatnonzero((rough.alpha > 0) | (rough.residuals < TOLERANCE + _DRIFTS * rough.drift(training[0])))
    return fit_near_margin(values, rows, signs, cost, training, near, rough.alpha[near] / cost)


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
