"""Small kernels that both SVM solvers use."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from orderwood.jit.options import Floats, Ints, summing_kernel, summing_step

# A margin this close to 1 satisfies the optimality conditions from either side.
SLACK = 1e-9
_ROUNDS = 160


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
def approximate(
    values: Floats, signs: Floats, cost: float, squares: Floats, visits: Ints, alpha: Floats, model: Floats
) -> None:
    """Some rounds of coordinate ascent on the dual, with the bias as a small feature: a start, and never an answer.

    `squares` holds the rows' squared lengths. Most rounds visit only the rows whose alpha is between its bounds.
    """
    width, unit = values.shape[1], squares[visits[0]] / 16
    for turn in range(_ROUNDS):
        for place in range(len(visits)):
            row = visits[place]
            if turn % 8 == 0 or 0 < alpha[row] < cost:
                shortfall = abs(signs[row]) - signs[row] * (dot(values[row], model, width) + model[width])
                wanted = alpha[row] + shortfall / ((squares[row] + unit) * signs[row] * signs[row])
                wanted = cost if wanted > cost else wanted if wanted > 0 else 0.0
                if wanted != alpha[row]:
                    add_scaled(model, signs[row] * (wanted - alpha[row]), values[row], width)
                    model[width] += signs[row] * (wanted - alpha[row]) * unit
                    alpha[row] = wanted


@summing_kernel
def decide(values: NDArray[Any], centre: Floats, models: Floats, chosen: Ints, row: Floats, decisions: Floats) -> None:
    """Add (values[i] - centre) . models[chosen[r, i]] to decisions[r, i]. A missing value counts as the centre.

    Features are taken as many at a time as the scratch `row` holds, so that the models stay in the cache.
    """
    for start in range(0, len(centre), len(row)):
        middle = centre[start : start + len(row)]
        for sample in range(len(values)):
            given = values[sample, start:]
            for at in range(len(middle)):
                distance = given[at] - middle[at]
                row[at] = distance if distance == distance else 0.0
            for repeat in range(len(chosen)):
                decisions[repeat, sample] += dot(row, models[chosen[repeat, sample], start:], len(middle))
