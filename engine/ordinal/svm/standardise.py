"""Fill missing values and scale features, by the training rows alone."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orderwood.jit.options import Floats, read_only, summing_kernel
from orderwood.matrices.forms import Matrix, dense, is_sparse
from orderwood.matrices.products import means
from orderwood.ordinal.svm.kernels import fill


class Standardiser(NamedTuple):
    """x -> (x - mean) x factor, with a missing value taken as the mean."""

    mean: Floats
    factor: Floats

    @classmethod
    def fit(cls, values: Matrix, rows: NDArray[np.intp], scale: bool) -> "Standardiser":
        """With `scale`, the factor is 1 / standard deviation (with n - 1, as in R). It is 1 for a constant feature."""
        if is_sparse(values):
            mean, factor = _sparse_moments(values[rows])
            return cls(mean, factor if scale else np.ones_like(factor))
        mean, factor, known, first = np.empty((4, values.shape[1]))
        _moments(read_only(values), rows, mean, factor, known, first)
        return cls(mean, factor if scale else np.ones_like(factor))

    def apply(self, values: Matrix, rows: NDArray[np.intp]) -> Floats:
        if is_sparse(values):
            values, rows = dense(values[rows]), np.arange(len(rows))
        result = np.empty((len(rows), values.shape[1]))
        _apply(read_only(values), rows, self.mean, self.factor, result)
        return result


def _sparse_moments(values: Matrix) -> tuple[Floats, Floats]:
    """Here a constant feature is known by a spread that rounding explains."""
    count, mean = values.shape[0], means(values)
    zeros = count - np.bincount(values.indices, minlength=len(mean))
    squares = np.bincount(values.indices, np.nan_to_num(values.data - mean[values.indices]) ** 2, len(mean))
    varies = (squares := squares + zeros * mean**2) > 1e-24 * count * mean**2
    return mean, np.where(varies, np.sqrt((count - 1) / np.where(varies, squares, 1)), 1.0)


@summing_kernel
def _moments(
    values: NDArray[Any], rows: NDArray[np.intp], mean: Floats, factor: Floats, known: Floats, first: Floats
) -> None:
    """Sums are of the distance from the first known value, so that a constant feature has exactly no spread."""
    width = len(mean)
    fill(first, np.nan, width)
    fill(mean, 0.0, width)
    fill(factor, 0.0, width)
    fill(known, 0.0, width)
    for place in range(len(rows)):
        row = values[rows[place]]
        for at in range(width):
            origin = row[at] if math.isnan(first[at]) else first[at]
            first[at] = origin
            missing = math.isnan(row[at])
            distance = 0.0 if missing else row[at] - origin
            known[at] += 0.0 if missing else 1.0
            mean[at] += distance
            factor[at] += distance * distance
    for at in range(width):
        squares = factor[at] - mean[at] ** 2 / known[at]
        factor[at] = math.sqrt((len(rows) - 1) / squares) if squares > 0 else 1.0
        mean[at] = first[at] + mean[at] / known[at] if known[at] else 0.0


@summing_kernel
def _apply(values: NDArray[Any], rows: NDArray[np.intp], mean: Floats, factor: Floats, result: Floats) -> None:
    for place in range(len(rows)):
        row, scaled = values[rows[place]], result[place]
        for at in range(len(mean)):
            scaled[at] = 0.0 if math.isnan(row[at]) else (row[at] - mean[at]) * factor[at]
