"""Small kernels that both SVM solvers use."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from orderwood.jit.options import Floats, Ints, summing_kernel, summing_step

# A margin this close to 1 satisfies the optimality conditions from either side.
SLACK = 1e-9
# Values whose strength is below this are magnified.
WEAK = 0.05


@summing_step
def dot(left: Floats, right: Floats, size: int) -> float:
    total = 0.0
    for at in range(size):
        total += left[at] * right[at]
    return total


@summing_step
def add_scaled(target: Floats, factor: float, source: Floats, size: int) -> None:
    for at in range(size):
        target[at] += factor * source[at]


@summing_step
def fill(target: Floats, value: float, size: int) -> None:
    for at in range(size):
        target[at] = value


@summing_step
def bias_shift(alpha: Floats, residual: Floats, signs: Floats, cost: float) -> float:
    """How far to move the bias to the middle of its optimal interval, which is where libsvm puts it.

    With residual_i = y_i f(x_i) - |y_i|, a shift d stays optimal while residual_i + y_i d is at least 0 wherever
    alpha_i < C, and at most 0 wherever alpha_i > 0. A row that is not trained on has alpha NaN.
    """
    largest = 0.0
    for row in range(len(alpha)):
        if alpha[row] > largest:
            largest = alpha[row]
    low, high = -np.inf, np.inf
    for row in range(len(alpha)):
        below_cost, above_zero = alpha[row] < cost * (1 - SLACK), alpha[row] > largest * SLACK
        if below_cost and above_zero:
            return 0.0
        if below_cost or above_zero:
            limit = -residual[row] / signs[row]
            if below_cost == (signs[row] > 0):
                low = limit if limit > low else low
            else:
                high = limit if limit < high else high
    return (low + high) / 2 if high - low < np.inf else 0.0


@summing_kernel
def decide(
    values: NDArray[Any], centre: Floats, models: Floats, folds: Ints, model_of: Ints, row: Floats, decisions: Floats
) -> None:
    """Add the decision on values[i] - centre of the model of folds[r, i] to decisions[r, i]. NaN counts as the centre.

    Features are taken as many at a time as the scratch `row` holds, so that the models stay in the cache.
    """
    for start in range(0, max(len(centre), 1), len(row)):
        middle = centre[start : start + len(row)]
        for sample in range(len(values)):
            given = values[sample, start:]
            for at in range(len(middle)):
                distance = given[at] - middle[at]
                row[at] = distance if distance == distance else 0.0
            for repeat in range(len(folds)):
                model = models[model_of[repeat, folds[repeat, sample]]]
                decisions[repeat, sample] += dot(row, model[start:], len(middle)) + (0.0 if start else model[-1])
