"""Solve all folds on one Gram matrix: that of all the rows, or of those near the margin."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from orderwood.jit.options import Floats, Ints
from orderwood.matrices.forms import Matrix, Rows
from orderwood.matrices.products import gram_of, product, weighted_sums
from orderwood.ordinal.svm import dual
from orderwood.ordinal.svm.kernels import SLACK, WEAK

# A model whose margins settle more slowly than this in a round is quicker to solve on its own Gram matrix.
_SETTLING = 0.7
# Rows join in so many rounds at most. With those inside the margin come those that are this near it.
_ROUNDS, _CLOSE = 6, 0.01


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
    products, scratch, sizes = gram * signs, dual.Scratch.allocate(rows), np.abs(signs)[None]
    products *= signs[:, None]
    models = np.full((len(training), rows + 1), np.nan)
    if cost * gram.trace() < WEAK**4:  # the solver's tolerance could not tell its bias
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


def fit_near_margin(
    values: Matrix, rows: Rows, signs: Floats, cost: float, training: NDArray[np.bool_], near: Rows, shares: Floats
) -> Floats:
    """A model of `rows` for each row of `training`, or NaN. `near` are places in `rows`.

    `shares` is a guess at their alphas, over C. The others are taken to lie outside the margin. That is checked in
    each model, and those that do not are admitted.
    """
    models, unsolved = np.full((len(training), values.shape[1] + 1), np.nan), np.arange(len(training))
    free_first = np.argsort(shares % 1 == 0, kind="stable")
    gram = gram_of(values, rows[near := near[free_first]])
    states = _states(gram, signs[near], shares[free_first])
    for _ in range(_ROUNDS):
        gram = gram if len(gram) == len(near) else gram_of(values, rows[near], gram)
        duals = fit_gram(gram, signs[near], cost, training[unsolved][:, near], states)
        # Without a free row the bias is the middle of an interval, which the far rows could narrow.
        alpha = np.abs(duals[:, :-1] / signs[near])
        sound = ((alpha > SLACK * cost) & (alpha < (1 - SLACK) * cost)).any(axis=1)
        unsolved, duals, far = unsolved[sound], duals[sound], np.setdiff1d(np.arange(len(rows)), near)
        slopes = weighted_sums(values, duals[:, :-1], rows[near])
        margins = np.sign(signs[far]) * (product(values, slopes.T, rows[far]).T + duals[:, -1:])
        margins[~training[unsolved][:, far]] = np.inf
        done = (margins >= 1 - SLACK).all(axis=1)
        models[unsolved[done], :-1], models[unsolved[done], -1] = slopes[done], duals[done, -1]
        if done.all():
            break
        unsolved, joining = unsolved[~done], far[(margins[~done] < 1 + _CLOSE).any(axis=0)]
        near, states = np.append(near, joining), np.append(states, np.full(len(joining), dual.AT_ZERO))
    return models


def _states(gram: Floats, signs: Floats, shares: Floats) -> Ints:
    """Equal rows would make the tableau singular. So they fill up with their alpha in turn, and one at most is free."""
    shares, free = shares.copy(), np.flatnonzero(shares % 1)
    marks = np.column_stack([signs[free], gram[free, free], gram[free, :8]])
    _, kind, sizes = np.unique(marks, axis=0, return_inverse=True, return_counts=True)
    for own in (free[kind == at] for at in np.flatnonzero(sizes > 1)):
        twins = own[gram[own[0], own] == gram[own[0], own[0]]]
        shares[twins] = np.clip(shares[twins].sum() - np.arange(len(twins)), 0, 1)
    return np.select([shares == 0, shares == 1], [dual.AT_ZERO, dual.AT_COST], dual.FREE)
