"""Index a matrix for the trees: choose each column's form, and rank or grade its values."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from orderwood.errors import InputError
from orderwood.hierarchy.forest_features import (
    BITS,
    COLUMN,
    DENSE,
    MISSING_GRADE,
    MOST_GRADES,
    SPARSE,
    Features,
    Table,
)

MOST_ROWS = 100_000_000
_BLOCK_CELLS = 1 << 20
_SMALL_BIT_TABLE = 1 << 29


def prepare(values: Any, nominal: Iterable[int] = ()) -> Features:
    """Index a dense or SciPy sparse matrix of rows by features, in which NaN is a missing value.

    The columns listed in `nominal` hold codes 0, 1, ... that have no order.
    """
    matrix = _as_matrix(values)
    n_rows, n_features = matrix.shape
    listed = np.fromiter(nominal, np.int64)
    if ((listed < 0) | (listed >= n_features)).any():
        raise InputError(f"Nominal features must be column numbers from 0 to {n_features - 1}.")
    columns = np.zeros(n_features, COLUMN)
    columns["nominal"][listed] = True
    is_nominal = columns["nominal"] == 1
    plain = _plainly_continuous(matrix) & ~is_nominal
    filled = _filled_cells(matrix, ~plain)
    _check_values(filled, is_nominal)
    counts = np.where(plain, n_rows, np.diff(filled.indptr))
    columns["low"], columns["high"], two_valued = _extremes(filled)
    # A bit set has a bit for each zero too, which a large and very sparse matrix cannot afford.
    affordable = (n_rows * n_features <= _SMALL_BIT_TABLE) | (counts >= n_rows / 512) | is_nominal
    mostly_zero = (counts < n_rows / 2) & ~is_nominal
    columns["form"] = np.select([two_valued & affordable & ~plain, mostly_zero], [BITS, SPARSE], DENSE)
    as_bits, as_dense, as_sparse = (np.flatnonzero(columns["form"] == form) for form in (BITS, DENSE, SPARSE))

    sieved = as_sparse[affordable[as_sparse]]
    two_valued_sets = _high_rows(filled[:, as_bits], columns["low"][as_bits], columns["high"][as_bits])
    bits = np.concatenate([two_valued_sets, _bit_sets(filled[:, sieved], True)])
    columns["filled"] = -1
    columns["start"][as_bits], columns["filled"][sieved] = np.split(
        np.arange(len(bits)) * bits.shape[1], [len(as_bits)]
    )
    ranked, thin = np.concatenate([as_sparse, as_dense]), filled[:, as_sparse]
    columns["cells"][as_sparse], columns["cells"][as_dense] = counts[as_sparse], n_rows
    columns["start"][ranked] = np.cumsum(columns["cells"][ranked]) - columns["cells"][ranked]
    ranks, cells = _rank(thin, matrix, as_dense)
    bounds = np.append(columns["start"][ranked], len(cells))
    columns["known"][ranked] = columns["cells"][ranked] - _count_between(bounds, np.isnan(cells))

    distinct = np.full(n_features, MOST_GRADES)
    counted = ranked[~plain[ranked]]
    distinct[counted] = _count_distinct(columns[counted], ranks, cells)
    few = (distinct + (columns["form"] == SPARSE) < MOST_GRADES) & (columns["known"] > 0)
    graded = np.flatnonzero(few & ~is_nominal & (counts >= n_rows / 32))
    grades, grade_values = _grade(matrix, graded)
    columns["graded"][graded], columns["grades"][graded] = np.arange(len(graded)), (~np.isnan(grade_values)).sum(axis=1)
    table = Table(columns, bits.ravel(), thin.indices.astype(np.uint32), ranks, cells, grades, grade_values)
    return Features(n_rows, table, int(distinct[counted][is_nominal[counted]].clip(1).max(initial=0)))


def for_prediction(values: Any) -> Features:
    """`prepare` for rows that no tree is grown on, which need no ranks."""
    matrix = _as_matrix(values)
    if sparse.issparse(matrix) or np.isinf(matrix).any():
        return prepare(matrix)
    n_rows, n_features = matrix.shape
    columns, nothing = np.zeros(n_features, COLUMN), np.empty(0, np.uint32)
    columns["form"], columns["start"] = DENSE, np.arange(n_features) * n_rows
    cells, no_grades = np.array(matrix.T, np.float64, order="C").ravel(), _grade(matrix, np.empty(0, np.intp))
    return Features(n_rows, Table(columns, nothing, nothing, nothing, cells, *no_grades), 0)


def _as_matrix(values: Any) -> Any:
    """An array, or a canonical CSC matrix that stores no zero and shares nothing with `values`."""
    if not sparse.issparse(values):
        values = np.asarray(values)
    if values.ndim != 2 or values.dtype.kind not in "biuf":
        raise InputError("The features must be a matrix of numbers, with a row for each example.")
    if (n_rows := values.shape[0]) > MOST_ROWS:
        raise InputError(f"There are {n_rows:,} examples, and a forest takes at most {MOST_ROWS:,}. Use a sample.")
    if not sparse.issparse(values) and values.size:
        return values
    matrix = sparse.csc_array(values, dtype=_float_type(values), copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def _float_type(matrix: Any) -> type[np.floating]:
    return np.float32 if matrix.dtype == np.float32 else np.float64


def _plainly_continuous(matrix: Any) -> NDArray[np.bool_]:
    """The finite columns of an array in which a few rows already show too many values for any form but DENSE."""
    if sparse.issparse(matrix):
        return np.zeros(matrix.shape[1], np.bool_)
    some = np.sort(np.ascontiguousarray(matrix[:: max(1, len(matrix) // (2 * MOST_GRADES))][: 2 * MOST_GRADES].T))
    return np.asarray(((some[:, 1:] > some[:, :-1]).sum(axis=1) >= MOST_GRADES) & ~np.isinf(matrix).any(axis=0))


def _filled_cells(matrix: Any, wanted: NDArray[np.bool_]) -> Any:
    """As CSC, with no cells in the columns that are not `wanted`."""
    if sparse.issparse(matrix):
        return matrix
    blocks, n_rows = [], len(matrix)
    for block in _blocks(*matrix.shape):
        filled = np.ascontiguousarray(((matrix[:, block] != 0) & wanted[block]).T)
        column, row = np.divmod(np.flatnonzero(filled).astype(np.int32), np.int32(n_rows))
        starts = np.searchsorted(column, np.arange(len(filled) + 1, dtype=np.int32)).astype(np.int32)
        cells = matrix[:, block][row, column]
        blocks.append(sparse.csc_array((cells, row, starts), shape=(n_rows, len(filled)), dtype=_float_type(matrix)))
    return sparse.hstack(blocks, format="csc")


def _whole_columns(matrix: Any, columns: NDArray[np.intp]) -> NDArray[np.floating]:
    """Each as a row."""
    cells = matrix[:, columns].T
    return np.ascontiguousarray(cells.toarray() if sparse.issparse(cells) else cells, _float_type(matrix))


def _blocks(n_rows: int, n_columns: int) -> list[slice]:
    width = max(1, _BLOCK_CELLS // max(n_rows, 1))
    return [slice(first, first + width) for first in range(0, n_columns, width)]


def _count_between(bounds: NDArray[Any], chosen: NDArray[np.bool_]) -> Any:
    return np.diff(np.searchsorted(np.flatnonzero(chosen), bounds))


def _check_values(matrix: Any, nominal: NDArray[np.bool_]) -> None:
    cells = matrix.data
    wrong = np.isinf(cells)
    if nominal.any():
        wrong |= np.repeat(nominal, np.diff(matrix.indptr)) & (
            (cells < 0) | (cells >= 2**31) | (cells > np.floor(cells))
        )
    if wrong.any():
        cell = int(wrong.argmax())
        column = np.searchsorted(matrix.indptr, cell, side="right") - 1
        wanted = "a nominal feature's code, 0, 1, ...," if nominal[column] else "a finite number,"
        raise InputError(
            f"Row {matrix.indices[cell]}, column {column} (counting from 0) holds {cells[cell]}. "
            f"Give {wanted} or NaN for a missing value."
        )


def _extremes(matrix: Any) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.bool_]]:
    """Each column's lowest and highest value (NaN if one is missing), and whether it has no other."""
    filled = np.diff(matrix.indptr)
    low, high = np.zeros((2, matrix.shape[1]), matrix.dtype)
    for extreme, choose in ((low, np.minimum), (high, np.maximum)):
        extreme[filled > 0] = choose.reduceat(matrix.data, matrix.indptr[:-1][filled > 0])
        choose(extreme, 0, out=extreme, where=filled < matrix.shape[0])
    others = (matrix.data != np.repeat(low, filled)) & (matrix.data != np.repeat(high, filled))
    zero_between = (filled < matrix.shape[0]) & (low < 0) & (high > 0)
    return low, high, (_count_between(matrix.indptr, others) == 0) & ~zero_between


def _bit_sets(matrix: Any, marked: Any) -> NDArray[np.uint32]:
    """For each column, the rows of its `marked` cells."""
    n_rows, n_columns = matrix.shape
    bits, rows = np.zeros((n_columns, (n_rows + 31) // 32), np.uint32), matrix.indices.astype(np.uint32)
    words = np.repeat(np.arange(n_columns) * bits.shape[1], np.diff(matrix.indptr)) + (rows >> 5)
    np.add.at(bits.ravel(), words, np.asarray(marked, np.uint32) << (rows & 31))
    return bits


def _high_rows(matrix: Any, low: NDArray[np.float64], high: NDArray[np.float64]) -> NDArray[np.uint32]:
    """Where zero is the high value it has no cells, so the low cells are marked and the column is inverted."""
    wanted = np.where(high == 0, low, high).astype(matrix.dtype)
    bits = _bit_sets(matrix, matrix.data == np.repeat(wanted, np.diff(matrix.indptr)))
    bits[(high == 0) & (low < 0)] ^= np.uint32(0xFFFFFFFF)
    return bits


def _rank(thin: Any, matrix: Any, as_dense: NDArray[np.intp]) -> tuple[NDArray[np.uint32], NDArray[np.float64]]:
    """`Table.ranks` and `Table.values`, of the columns of `thin` and then of some of `matrix`."""
    n_rows = matrix.shape[0]
    ranks = np.empty(thin.nnz + len(as_dense) * n_rows, np.uint32)
    values = np.empty(len(ranks))
    starts = np.repeat(thin.indptr[:-1], np.diff(thin.indptr))
    ranks[np.lexsort((thin.data, starts))], values[: thin.nnz] = np.arange(thin.nnz) - starts, thin.data
    dense_ranks, dense_values = (array[thin.nnz :].reshape(len(as_dense), n_rows) for array in (ranks, values))
    for block in _blocks(n_rows, len(as_dense)):
        dense_values[block] = cells = _whole_columns(matrix, as_dense[block])
        np.put_along_axis(dense_ranks[block], np.argsort(cells), np.arange(n_rows, dtype=np.uint32)[None], axis=1)
    return ranks, values


def _count_distinct(columns: NDArray[Any], ranks: NDArray[np.uint32], values: NDArray[np.float64]) -> Any:
    """How many different values the cells of each ranked column hold."""
    bounds = np.append(0, np.cumsum(columns["cells"]))
    cells = np.arange(bounds[-1]) + np.repeat(columns["start"] - bounds[:-1], columns["cells"])
    ascending = np.empty(len(cells))
    ascending[np.repeat(bounds[:-1], columns["cells"]) + ranks[cells]] = values[cells]
    new = np.zeros(len(cells) + 1, np.bool_)
    new[1:-1], new[bounds] = ascending[1:] > ascending[:-1], True
    return _count_between(bounds, new)


def _grade(matrix: Any, graded: NDArray[np.intp]) -> tuple[NDArray[np.uint8], NDArray[np.float64]]:
    """`Table.grades` and `Table.grade_values`."""
    grades, values = np.empty((matrix.shape[0], len(graded)), np.uint8), np.full((len(graded), MOST_GRADES), np.nan)
    for block in _blocks(*grades.shape):
        cells = _whole_columns(matrix, graded[block])
        order = np.argsort(cells)
        ascending = np.take_along_axis(cells, order, axis=1)
        steps = np.cumsum(np.diff(ascending, prepend=ascending[:, :1]) > 0, axis=1, dtype=np.intp)
        steps[np.isnan(ascending)] = MISSING_GRADE
        np.put_along_axis(grades.T[block], order, steps, axis=1)
        np.put_along_axis(values[block], steps, ascending, axis=1)
    return grades, values
