"""Coordinate ascent on the SVM's dual, on dense or sparse rows: a guess at the solution, and never an answer."""

from copy import copy
from typing import Self

import numpy as np
from numpy.typing import NDArray

from orderwood.jit.options import Floats, Ints, read_only, summing_kernel
from orderwood.matrices.forms import Matrix, Rows, is_sparse
from orderwood.matrices.products import SparseRows, product, squared_lengths, weighted_sums
from orderwood.ordinal.svm.kernels import add_scaled, dot

# It ends once no margin is wrong by more than this, or after so many rounds. Only every fourth visits the far rows.
TOLERANCE, _ROUNDS, _FAR = 0.02, 160, 0.1


class Ascent:
    """The dual variable `alpha` of each of some rows, and its `residuals`: its margin less 1, when last visited.

    Dense rows should be centred. Sparse ones are, by keeping count of their mean's part in every product. The bias is
    the multiplier of an augmented Lagrangian.
    """

    def __init__(self, values: Matrix, rows: Rows, signs: Floats, cost: float) -> None:
        self._values, self._rows, self._signs, self._stream = values, rows, signs, np.random.default_rng(0)
        self.alpha, self.residuals, self._offsets = np.zeros((3, len(rows)))
        self._costs, self._slopes, self._sums = np.full(len(rows), cost), np.zeros(values.shape[1]), np.zeros(4)
        if is_sparse(values):
            some = rows[:: 1 + len(rows) // 256]
            [mean] = weighted_sums(values, np.full((1, len(some)), 1 / len(some)), some)
            self._offsets = product(values, mean, rows) - mean @ mean / 2
            self._matrix, squares = SparseRows.of(values), squared_lengths(values, np.ones(len(mean)), rows)
        else:
            self._matrix = SparseRows(*map(read_only, (*np.empty((2, 0), np.uint32), values.reshape(-1))))
            squares = np.einsum("ij,ij->i", values, values)[rows]
        self._squares = np.maximum(squares - 2 * self._offsets, 0)
        self._sums[3] = self._squares.mean() / 16 or 1.0

    @property
    def model(self) -> Floats:
        """Of dense rows."""
        return np.append(self._slopes, self._sums[2] + self._sums[0] * self._sums[3])

    def settle(self, tolerance: float = TOLERANCE) -> Self:
        error = np.inf
        for turn in range(_ROUNDS):
            everyone = turn % 4 == 0 or error < tolerance
            near = np.where(self.alpha < self._costs, self.residuals, -self.residuals) < _FAR
            visits = self._stream.permutation(np.flatnonzero(near | everyone | (self.alpha % self._costs.max() > 0)))
            constants = self._rows, self._signs, self._costs, self._offsets, self._squares
            error = _visit(self._matrix, visits, *constants, self.alpha, self.residuals, self._slopes, self._sums)
            if everyone and error < tolerance:
                break
        return self

    def drift(self, training: NDArray[np.bool_]) -> float:
        """By about how much the margins of the rows outside it move, when only these rows are trained on."""
        outside = (self.alpha == 0) & training
        if training.all() or not outside.any():
            return 0.0
        fold = copy(self)
        vars(fold).update({name: getattr(self, name).copy() for name in ("alpha", "residuals", "_slopes", "_sums")})
        fold._costs = self._costs * training
        return float(np.sqrt(np.mean(np.square(fold.settle(2 * TOLERANCE).residuals - self.residuals)[outside])))


@summing_kernel
def _visit(
    matrix: SparseRows,
    visits: Ints,
    rows: Ints,
    signs: Floats,
    costs: Floats,
    offsets: Floats,
    squares: Floats,
    alpha: Floats,
    residuals: Floats,
    slopes: Floats,
    sums: Floats,
) -> float:
    """Returns the largest error in a margin. A `matrix` without columns is dense.

    `sums` holds the sum of the weights, that of the weighted offsets, the bias, and the penalty on the first.
    """
    (starts, columns, numbers), width, worst = matrix, len(slopes), 0.0
    for turn in range(len(visits)):
        place = visits[turn]
        row, sign, decision = rows[place], signs[place], 0.0
        if len(starts):
            for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                decision += numbers[at] * slopes[columns[at]]
        else:
            decision = dot(numbers[row * width :], slopes, width)
        decision += sums[2] + sums[0] * (sums[3] - offsets[place]) - sums[1]
        residuals[place] = (decision if sign > 0 else -decision) - 1
        wanted = alpha[place] - residuals[place] / ((squares[place] + sums[3]) * abs(sign))
        wanted = costs[place] if wanted > costs[place] else wanted if wanted > 0 else 0.0
        if wanted != alpha[place]:
            change, alpha[place] = sign * (wanted - alpha[place]), wanted
            worst = max(worst, abs(change) * (squares[place] + sums[3]))
            sums[0] += change
            sums[1] += change * offsets[place]
            if len(starts):
                for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                    slopes[columns[at]] += change * numbers[at]
            else:
                add_scaled(slopes, change, numbers[row * width :], width)
    sums[2] += sums[0] * sums[3]
    return worst
