"""Kernel ridge regression of all the labels at once, on the directions of the examples' features."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, cho_factor, cho_solve, cholesky, solve_triangular

from orderwood.hierarchy.learners.blending.inner import Inner
from orderwood.hierarchy.learners.blending.member import Member, Trained
from orderwood.hierarchy.learners.encoding import Singles
from orderwood.hierarchy.learners.protocol import Arrays
from orderwood.matrices.forms import Rows, row_blocks

# The solution is exact up to so many rows. Beyond, it is a sum of kernels at so many of them (Nyström's method).
LANDMARKS = 4000
_TUNING_ROWS, _CHECKED_ROWS, _METRIC_ROWS = 1600, 500, 3000
_LABEL_PENALTY, _SHRINKAGE = 0.3, 0.12
_PENALTIES = (0.3, 0.02, 0.1, 1.0, 3.0, 10.0)


class Kernel(NamedTuple):
    """exp(-(d^2 / width) ^ power) of a distance d: Laplace's for the power 1/2, and Gauss's for 1."""

    power: float
    width: float

    def of(self, squares: Singles) -> Singles:
        scaled = squares * np.float32(1 / self.width)
        if self.power != 1:
            np.sqrt(scaled, out=scaled)
        return np.asarray(np.exp(np.negative(np.minimum(scaled, 20, out=scaled), out=scaled), out=scaled))


# Their widths are in units of the mean squared distance.
_KERNELS = (Kernel(0.5, 1 / 16), Kernel(0.5, 1 / 2), Kernel(1, 1 / 8), Kernel(1, 1 / 4), Kernel(1, 1 / 2), Kernel(1, 1))


@dataclass(eq=False)
class Ridge(Member):
    """If `discriminant`, distances stress the directions in which labels differ most, for the spread within them."""

    name: str
    discriminant: bool
    version, one_for_each_fold = 1, False

    def train(self, inner: Inner, folds: Sequence[int]) -> Iterator[Trained]:
        spaces = {fold: self._space(inner, inner.without(fold)) for fold in folds if len(inner.sampled(fold))}
        kernel, penalty = _tuned(inner, spaces)
        for fold, space in spaces.items():
            yield Trained(_solved(inner, inner.without(fold), space, kernel, penalty), fold, None)
        yield Trained(_solved(inner, inner.order, self._space(inner, inner.order), kernel, penalty), None, 0)

    def apply(self, arrays: Arrays, inputs: Singles) -> NDArray[Any]:
        near = Kernel(*arrays["kernel"]).of(squared_distances(_placed(arrays, inputs), arrays["landmarks"]))
        return np.asarray(near @ arrays["coefficients"] + arrays["means"])

    def terms(self, scores: Singles, frequencies: Singles) -> list[Singles]:
        """Its scores are no chances, and may be negative."""
        excess = (scores - frequencies) / np.sqrt(frequencies * (1 - frequencies))
        return [np.arcsinh(scores * 50), scores.clip(0, 1), np.arcsinh(excess * 3)]

    def _space(self, inner: Inner, rows: Rows) -> Arrays:
        rows = rows[:_METRIC_ROWS]
        inputs, space = inner.encoded[rows], {}
        if self.discriminant:
            space["metric"] = _discriminant(inputs, inner.targets.take(rows).matrix())
            inputs = inputs @ space["metric"]
        dimensions = min(inputs.shape[1], inner.targets.width if self.discriminant else np.inf)
        height = np.sqrt(2 * np.mean(np.sum(inputs**2, axis=1)) / dimensions)
        return space | {"height": np.array(height or 1, np.float32)}


def squared_distances(first: Singles, second: Singles) -> Singles:
    """Between rows of length 1."""
    squares = first @ second.T
    squares *= -2
    squares += 2
    return np.asarray(np.maximum(squares, 0, out=squares))


def _placed(space: Arrays, inputs: Singles) -> Singles:
    """On the unit sphere. A constant coordinate keeps a row's length from being lost where there are few features."""
    inputs = inputs @ space["metric"] if "metric" in space else inputs
    raised = np.column_stack([inputs, np.full(len(inputs), space["height"], np.float32)])
    return np.asarray(raised / np.linalg.norm(raised, axis=1, keepdims=True))


def _discriminant(inputs: Singles, targets: Any) -> Singles:
    """T with TT' = inv(W) B inv(W), where B is the scatter that the labels explain, and W the rest, shrunk."""
    inputs, shared = inputs - inputs.mean(axis=0), (targets @ targets.T).toarray()
    shared -= shared.mean(axis=0)
    shared -= shared.mean(axis=1, keepdims=True)
    left = _LABEL_PENALTY * _solve(shared, _LABEL_PENALTY + 1e-6 * np.trace(shared), inputs)
    within, between = (np.asarray(own.T @ own, np.float64) for own in (left, inputs - left))
    between[np.diag_indices_from(between)] += 1e-5 * np.trace(between) + 1e-20
    metric = _solve(within, _SHRINKAGE * np.trace(within) / len(within) + 1e-20, cholesky(between, lower=True))
    return np.asarray(metric / np.abs(metric).max(), np.float32)


def _solve(matrix: NDArray[Any], diagonal: Any, right: NDArray[Any]) -> NDArray[Any]:
    """With a symmetric `matrix`, which is overwritten, plus a `diagonal`."""
    matrix[np.diag_indices_from(matrix)] += diagonal
    return np.asarray(cho_solve(cho_factor(matrix.T, overwrite_a=True, check_finite=False), right, check_finite=False))


def _own_distances(placed: Singles) -> Singles:
    """In double precision, since Laplace's kernel magnifies the rounding of near rows until it is not definite."""
    squares = squared_distances(wide := placed / np.linalg.norm(placed.astype(np.float64), axis=1)[:, None], wide)
    np.fill_diagonal(squares, 0)
    return squares.astype(np.float32)


def _penalties(penalty: float, weights: Singles) -> Singles:
    return np.asarray((penalty / weights.clip(1e-6)).clip(min(_PENALTIES) / 2))


def _tuned(inner: Inner, spaces: dict[int, Arrays]) -> tuple[Kernel, float]:
    """The kernel, and then the penalty, with the least squared error on the first inner folds."""
    trials = []
    for fold, space in spaces.items():
        rows, checked = inner.without(fold)[:_TUNING_ROWS], inner.within(fold)[:_CHECKED_ROWS]
        own, other = _placed(space, inner.encoded[rows]), _placed(space, inner.encoded[checked])
        trials.append((rows, checked, _own_distances(own), squared_distances(own, other)))
        if sum(len(trial[1]) for trial in trials) >= _CHECKED_ROWS * 0.6:
            break

    def error(kernel: Kernel, penalty: float) -> float:
        total = 0.0
        for rows, checked, among, across in trials:
            shares = _solve(kernel.of(among), _penalties(penalty, inner.weights[rows]), kernel.of(across))
            said = inner.targets.take(rows).matrix().T @ shares + np.outer(inner.frequencies(rows), 1 - shares.sum(0))
            total += np.sum((said - inner.targets.take(checked).dense(np.float32).T) ** 2 @ inner.weights[checked])
        return total

    unit = max(float(trials[0][2].mean()), 1e-3)
    kernels = (Kernel(power, width * unit) for power, width in _KERNELS)
    errors = {kernel: error(kernel, _PENALTIES[0]) for kernel in kernels}
    kernel = min(errors, key=errors.__getitem__)
    by_penalty = [errors[kernel], *(error(kernel, penalty) for penalty in _PENALTIES[1:])]
    return kernel, _PENALTIES[int(np.argmin(by_penalty))]


def _solved(inner: Inner, rows: Rows, space: Arrays, kernel: Kernel, penalty: float) -> Arrays:
    means, landmarks = inner.frequencies(rows), _placed(space, inner.encoded[rows[:LANDMARKS]])
    among = kernel.of(_own_distances(landmarks))
    if len(rows) <= LANDMARKS:
        centred = inner.targets.take(rows).dense(np.float32) - means
        coefficients = _solve(among, _penalties(penalty, inner.weights[rows]), centred)
    else:
        # Ridge regression on features whose products approximate the kernel, summed a block of rows at a time.
        among[np.diag_indices_from(among)] += min(_PENALTIES) / 4
        root = cholesky(among.T, lower=True, overwrite_a=True, check_finite=False)
        products, sums = np.zeros(root.shape, np.float32, "F"), np.zeros((len(means), len(root)), np.float32)
        totals = np.zeros(len(root), np.float32)
        for block in row_blocks(rows, len(root) // 2):
            near = kernel.of(squared_distances(_placed(space, inner.encoded[block]), landmarks))
            scales = np.sqrt(inner.weights[block])
            mapped = solve_triangular(root, near.T, lower=True, overwrite_b=True, check_finite=False)
            mapped *= scales
            products = blas.ssyrk(1.0, mapped, 1.0, products, overwrite_c=True)
            sums += inner.targets.take(block).matrix().T @ (mapped.T * scales[:, None])
            totals += mapped @ scales
        sums -= np.outer(means, totals)
        weights = _solve(products.T, penalty + 1e-7 * np.trace(products), sums.T)
        coefficients = solve_triangular(root, weights, lower=True, trans="T", overwrite_b=True, check_finite=False)
    own = {"kernel": np.array(kernel), "landmarks": landmarks, "coefficients": coefficients, "means": means}
    return {**space, **own}
