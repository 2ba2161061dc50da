"""Products and sums in double precision, with no copy of the matrix. SciPy's would first convert all of it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orderwood.jit.intrinsics import prefetch
from orderwood.jit.options import Floats, Ints, read_only, summing_kernel
from orderwood.jit.vectors import FLOAT_LANES, floats, load, store, vectors
from orderwood.matrices.forms import Matrix, Rows, is_sparse, row_blocks

_CACHED_CELLS, _LEAST_ROWS, _AHEAD = 1 << 18, 32, 32


class SparseRows(NamedTuple):
    starts: NDArray[Any]
    columns: NDArray[Any]
    numbers: NDArray[Any]

    @classmethod
    def of(cls, values: Matrix) -> "SparseRows":
        """Unsigned indices spare each access a test."""
        unsigned = (own.view(f"u{own.itemsize}") for own in (values.indptr, values.indices))
        return cls(*map(read_only, (*unsigned, values.data)))


def product(values: Matrix, other: NDArray[np.floating], rows: Rows | None = None) -> Floats:
    """``values[rows] @ other``, for a vector or a matrix."""
    rows = np.arange(values.shape[0]) if rows is None else np.ascontiguousarray(rows, np.int64)
    if not is_sparse(values):
        other = other.astype(np.float64, copy=False)
        return np.concatenate([values[some] @ other for some in row_blocks(rows, len(other))])
    if other.ndim == 2 and 0 < other.shape[1] < 3:
        return np.column_stack([product(values, vector, rows) for vector in other.T])
    result = np.empty((len(rows), *other.shape[1:]))
    if other.ndim == 1:
        _times_vector(SparseRows.of(values), rows, read_only(other, np.float64), False, result)
        return result
    table, part = _table(len(other), other.dtype), vectors(len(rows), np.float64)
    for lanes, width in _lanes(other.shape[1]):
        table[:, :width] = other[:, lanes]
        _times_table(SparseRows.of(values), rows, table, part)
        result[:, lanes] = part[:, :width]
    return result


def squared_lengths(values: Matrix, weights: Floats, rows: Rows) -> Floats:
    """``values[rows] ** 2 @ weights``, for a sparse matrix."""
    _times_vector(SparseRows.of(values), rows, read_only(weights), True, result := np.empty(len(rows)))
    return result


def weighted_sums(values: Matrix, weights: Floats, rows: Rows | None = None) -> Floats:
    """``weights @ values[rows]``, for a matrix of weights."""
    rows = np.arange(values.shape[0]) if rows is None else np.ascontiguousarray(rows, np.int64)
    result = np.zeros((len(weights), values.shape[1]))
    if not is_sparse(values):
        for some in row_blocks(np.arange(len(rows)), values.shape[1]):
            result += weights[:, some] @ values[rows[some]]
        return result
    for lanes, width in _lanes(len(weights)):
        own = np.flatnonzero(weights[lanes].any(axis=0))
        table, part = vectors(values.shape[1], np.float64), vectors(len(own), np.float64)
        part[:, :width] = weights[lanes, own].T
        _add_rows(SparseRows.of(values), rows[own], part, table)
        result[lanes] = table[:, :width].T
    return result


def gram_of(values: Matrix, rows: Rows, known: Floats | None = None) -> Floats:
    """The products of some rows with each other. Those among the first may be `known`."""
    if not is_sparse(values):
        return np.asarray((own := values[rows]) @ own.T)
    gram, done, matrix = np.empty((len(rows), len(rows))), 0, SparseRows.of(values)
    if known is not None:
        gram[: len(known), : len(known)], done = known, len(known)
    table, part = _table(values.shape[1], values.dtype), vectors(len(rows), np.float64)
    for start in range(done, len(rows), FLOAT_LANES):
        own = rows[start : (stop := min(start + FLOAT_LANES, len(rows)))]
        _spread(matrix, own, 1.0, table)
        _times_table(matrix, rows[:stop], table, part)
        _spread(matrix, own, 0.0, table)
        gram[:stop, start:stop] = block = part[:stop, : len(own)]
        gram[start:stop, :stop] = block.T
    return gram


def class_sums(values: Matrix, labels: NDArray[Any], classes: int, squared: bool = False) -> tuple[Floats, Floats]:
    """By class and feature: the sum of the known values, or of their squares; and their number. -1 is in no class."""
    sums, missing = np.zeros((2, classes, values.shape[1]))
    if is_sparse(values):
        _add_by_class(SparseRows.of(values), labels.astype(np.int64), squared, sums, missing)
    for label, rows in enumerate(() if is_sparse(values) else members(labels, classes)):
        step = cached_rows(values.shape[1])
        for block in (values[rows[start : start + step]] for start in range(0, len(rows), step)):
            block = np.square(block, dtype=np.float64) if squared else block
            if np.isnan(total := block.sum(axis=0, dtype=np.float64)).any():
                total = np.nansum(block, axis=0, dtype=np.float64)
                missing[label] += np.isnan(block).sum(axis=0)
            sums[label] += total
    return sums, np.bincount(labels[labels >= 0], minlength=classes)[:, None] - missing


def means(values: Matrix) -> Floats:
    """Of each feature's known values; 0 if it has none."""
    [sums], [counts] = class_sums(values, np.zeros(values.shape[0], np.intp), 1)
    return np.asarray(sums / np.maximum(counts, 1))


def members(labels: NDArray[Any], classes: int) -> list[Rows]:
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.searchsorted(labels[order], np.arange(classes)))[1:]


def cached_rows(features: int) -> int:
    """So many dense rows stay in the processor's cache, unless they would be too few to pay."""
    return max(_LEAST_ROWS, _CACHED_CELLS // features)


def _table(features: int, dtype: Any) -> NDArray[np.floating]:
    """A vector for each feature. Reading it is what bounds a product, so single precision stays single."""
    return np.reshape(vectors(features, dtype), (-1, FLOAT_LANES))[:features]


def _lanes(count: int) -> list[tuple[slice, int]]:
    return [(slice(at, at + FLOAT_LANES), min(FLOAT_LANES, count - at)) for at in range(0, count, FLOAT_LANES)]


@summing_kernel
def _times_vector(matrix: SparseRows, rows: Ints, vector: Floats, squared: bool, result: Floats) -> None:
    starts, columns, numbers = matrix
    for place in range(len(rows)):
        total = 0.0
        for at in range(np.uint64(starts[rows[place]]), np.uint64(starts[rows[place] + 1])):
            term = numbers[at] * vector[columns[at]]
            total += term * numbers[at] if squared else term
        result[place] = total


@summing_kernel
def _times_table(matrix: SparseRows, rows: Ints, table: Floats, result: Floats) -> None:
    starts, columns, numbers = matrix
    for place in range(len(rows)):
        total, stop = floats(0.0), np.uint64(starts[rows[place] + 1])
        ahead = np.uint64(_AHEAD if stop + _AHEAD < len(columns) else 0)
        for at in range(np.uint64(starts[rows[place]]), stop):
            if table.itemsize == 4:  # one cache line; with two it gains nothing
                prefetch(table, np.int64(columns[at + ahead]) * FLOAT_LANES)
            total = total + load(table, np.int64(columns[at])) * numbers[at]
        store(result, place, total)


@summing_kernel
def _add_rows(matrix: SparseRows, rows: Ints, weights: Floats, table: Floats) -> None:
    starts, columns, numbers = matrix
    for place in range(len(rows)):
        own = load(weights, place)
        for at in range(np.uint64(starts[rows[place]]), np.uint64(starts[rows[place] + 1])):
            store(table, np.int64(columns[at]), load(table, np.int64(columns[at])) + own * numbers[at])


@summing_kernel
def _spread(matrix: SparseRows, rows: Ints, factor: float, table: Floats) -> None:
    """Each row, times `factor`, into a lane of its own."""
    starts, columns, numbers = matrix
    for lane in range(len(rows)):
        for at in range(starts[rows[lane]], starts[rows[lane] + 1]):
            table[columns[at], lane] = factor * numbers[at]


@summing_kernel
def _add_by_class(matrix: SparseRows, labels: Ints, squared: bool, sums: Floats, missing: Floats) -> None:
    starts, columns, numbers = matrix
    for row in range(len(labels)):
        if labels[row] >= 0:
            own, lacking = sums[labels[row]], missing[labels[row]]
            for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                number = np.float64(numbers[at])
                if number == number:
                    own[columns[at]] += number * number if squared else number
                else:
                    lacking[columns[at]] += 1
