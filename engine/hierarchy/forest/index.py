"""Index a matrix for the trees: choose each column's form, and rank or bin its values."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from orderwood.errors import InputError
from orderwood.hierarchy.forest.features import BITS, COLUMN, DENSE, MISSING_BIN, MOST_BINS, SPARSE, Columns, Features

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
    # A bit set has a bit for each zero too, which a large and very sparse matrix cannot afford.
    affordable = (n_rows * n_features <= _SMALL_BIT_TABLE) | (counts >= n_rows / 512) | is_nominal
    columns["low"], columns["high"], two_valued = _extremes(filled)
    mostly_zero = (counts < n_rows / 2) & ~is_nominal
    columns["form"] = np.select([two_valued & affordable & ~plain, mostly_zero], [BITS, SPARSE], DENSE)
    bits = _index_bits(columns, filled, affordable)
    rows, ranks, cells = _index_ranks(columns, matrix, filled)
    counted = np.flatnonzero((columns["form"] != BITS) & ~plain & (is_nominal | (counts >= n_rows / 32)))
    blocks = (counted[block] for block in _blocks(n_rows, len(counted) or 1))
    bins, bin_values, levels = zip(
        *(_index_bins(columns, own, rows, ranks, cells, n_rows) for own in blocks), strict=True
    )
    columns["binned"][columns["bins"] > 0] = np.arange(np.count_nonzero(columns["bins"]))
    arrays = Columns(columns, bits, rows, ranks, cells, np.vstack(bins).T.copy(), np.vstack(bin_values))
    return Features(n_rows, arrays, max(levels), _incomplete(matrix))


def for_prediction(values: Any) -> Features:
    """`prepare` for rows that no tree is grown on, which need no ranks."""
    matrix = _as_matrix(values)
    if sparse.issparse(matrix) or np.isinf(matrix).any():
        return prepare(matrix)
    n_rows, n_features = matrix.shape
    columns, nothing = np.zeros(n_features, COLUMN), np.empty(0, np.uint32)
    columns["form"], columns["start"] = DENSE, np.arange(n_features) * n_rows
    cells, no_bins = (
        np.array(matrix.T, np.float64, order="C").ravel(),
        (np.empty((n_rows, 0), np.uint8), np.empty((0, MOST_BINS))),
    )
    return Features(n_rows, Columns(columns, nothing, nothing, nothing, cells, *no_bins), 0, np.ones(n_rows, np.bool_))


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


def _incomplete(matrix: Any) -> NDArray[np.bool_]:
    if sparse.issparse(matrix):
        return np.bincount(matrix.indices[np.isnan(matrix.data)], minlength=matrix.shape[0]) > 0
    return np.asarray(np.isnan(matrix.min(axis=1)))


def _float_type(matrix: Any) -> type[np.floating]:
    return np.float32 if matrix.dtype == np.float32 else np.float64


def _plainly_continuous(matrix: Any) -> NDArray[np.bool_]:
    """The finite columns of an array in which a few rows already show too many values for any form but DENSE."""
    if sparse.issparse(matrix):
        return np.zeros(matrix.shape[1], np.bool_)
    some = np.sort(np.ascontiguousarray(matrix[:: max(1, len(matrix) // (2 * MOST_BINS))][: 2 * MOST_BINS].T))
    return np.asarray(((some[:, 1:] > some[:, :-1]).sum(axis=1) >= MOST_BINS) & ~np.isinf(matrix).any(axis=0))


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


def _index_bits(columns: NDArray[Any], filled: Any, affordable: NDArray[np.bool_]) -> NDArray[np.uint32]:
    """`Columns.bits`: the two-valued columns, then the rows with a cell in each SPARSE column that can afford it."""
    as_bits, sieved = np.flatnonzero(columns["form"] == BITS), np.flatnonzero((columns["form"] == SPARSE) & affordable)
    two_valued = _high_rows(filled[:, as_bits], columns["low"][as_bits], columns["high"][as_bits])
    bits = np.concatenate([two_valued, _bit_sets(filled[:, sieved], True)])
    starts, columns["filled"] = np.arange(len(bits)) * bits.shape[1], -1
    columns["start"][as_bits], columns["filled"][sieved] = np.split(starts, [len(as_bits)])
    return bits.ravel()


def _index_ranks(columns: NDArray[Any], matrix: Any, filled: Any) -> tuple[NDArray[Any], ...]:
    """`Columns.rows`, `ranks` and `values`. This is the one time that a column is sorted."""
    as_sparse, as_dense = (np.flatnonzero(columns["form"] == form) for form in (SPARSE, DENSE))
    ranked, thin, n_rows = np.concatenate([as_sparse, as_dense]), filled[:, as_sparse], matrix.shape[0]
    columns["cells"][as_sparse], columns["cells"][as_dense] = np.diff(thin.indptr), n_rows
    bounds = np.append(0, np.cumsum(columns["cells"][ranked]))
    ranks, values = np.empty(bounds[-1], np.uint32), np.empty(bounds[-1])
    starts = np.repeat(thin.indptr[:-1], np.diff(thin.indptr))
    ranks[np.lexsort((thin.data, starts))], values[: thin.nnz] = np.arange(thin.nnz) - starts, thin.data
    dense_ranks, dense_values = (array[thin.nnz :].reshape(len(as_dense), n_rows) for array in (ranks, values))
    for block in _blocks(n_rows, len(as_dense)):
        dense_values[block] = cells = _whole_columns(matrix, as_dense[block])
        np.put_along_axis(dense_ranks[block], np.argsort(cells), np.arange(n_rows, dtype=np.uint32)[None], axis=1)
    columns["start"][ranked] = bounds[:-1]
    return thin.indices.astype(np.uint32), ranks, values


def _index_bins(
    columns: NDArray[Any], counted: NDArray[np.intp], rows: Any, ranks: Any, values: Any, n_rows: int
) -> tuple[NDArray[np.uint8], NDArray[np.float64], int]:
    """The bins of the `counted` columns that have few values, each as a row; their values; the most nominal levels."""
    own = columns[counted]
    bounds, is_sparse = np.append(0, np.cumsum(own["cells"])), own["form"] == SPARSE
    each = partial(np.repeat, repeats=own["cells"])
    cells = np.arange(bounds[-1]) + each(own["start"] - bounds[:-1])
    found, places, ascending = values[cells], each(bounds[:-1]) + ranks[cells], np.empty(len(cells))
    ascending[places] = found
    new = np.zeros(len(cells) + 1, np.bool_)
    new[1:-1], new[bounds] = ascending[1:] > ascending[:-1], True
    distinct = _count_between(bounds, new)
    few = (distinct + is_sparse < MOST_BINS) & (own["nominal"] == 0)

    kept, each = each(few), partial(np.repeat, repeats=own["cells"][few])
    cells, found, is_sparse, column = cells[kept], found[kept], is_sparse[few], each(np.arange(few.sum()))
    # Zero has no cell in a SPARSE column, but a bin.
    number = (
        np.cumsum(new)[places[kept]] - each((np.cumsum(distinct) - distinct + 1)[few]) + (each(is_sparse) & (found > 0))
    )
    number[np.isnan(found)] = MISSING_BIN
    bin_values = np.full((len(is_sparse), MOST_BINS), np.nan)
    bin_values[column, number] = found
    zero = np.count_nonzero(bin_values < 0, axis=1)
    bin_values[is_sparse, zero[is_sparse]] = 0
    bins, row = np.repeat(zero.astype(np.uint8)[:, None], n_rows, axis=1), cells - each(own["start"][few])
    row[cells < len(rows)] = rows[cells[cells < len(rows)]]
    bins[column, row] = number
    columns["bins"][counted[few]] = distinct[few] + is_sparse
    return bins, bin_values, int(distinct[own["nominal"] == 1].clip(1).max(initial=0))
