"""The two forms of a matrix: an array in C order, or SciPy's `csr_array`, as `compressed` leaves it.

Either holds float32 or float64, and NaN is a missing value. Importing this is cheap.
"""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

# SciPy's arrays carry no types.
Matrix: TypeAlias = Any
Rows = NDArray[np.intp]

_CELLS_AT_ONCE = 1 << 22


def is_sparse(values: Any) -> bool:
    return hasattr(values, "tocsr")


def compressed(values: Any) -> Matrix:
    """Sparse rows with ascending columns, each once, and no stored zero. It may share memory, and changes none.

    Raises `ValueError` for indices out of range, which kernels would not check.
    """
    from scipy import sparse

    if hasattr(values, "indptr"):
        values = type(values)((values.data, values.indices, values.indptr), values.shape)
        values.check_format()
    matrix = sparse.csr_array(values)
    exact = matrix.dtype.kind != "f" and max(int(matrix.data.max(initial=0)), -int(matrix.data.min(initial=0))) <= 2**24
    kind = np.float32 if exact or matrix.dtype == np.float32 else np.float64
    index = np.int32 if max(matrix.nnz, *matrix.shape) < 2**31 else np.int64
    matrix.data = matrix.data.astype(kind, copy=False)
    matrix.indices, matrix.indptr = (own.astype(index, copy=False) for own in (matrix.indices, matrix.indptr))
    if not (matrix.has_canonical_format and matrix.data.all()):
        matrix = matrix.copy()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    return matrix


def dense(values: Matrix) -> NDArray[Any]:
    return np.asarray(values.toarray() if is_sparse(values) else values)


def stored(values: Matrix) -> NDArray[Any]:
    """The numbers that a matrix holds in memory."""
    return np.asarray(values.data if is_sparse(values) else values)


def with_stored(values: Matrix, numbers: NDArray[Any]) -> Matrix:
    """The same cells with other numbers."""
    return type(values)((numbers, values.indices, values.indptr), values.shape) if is_sparse(values) else numbers


def has_missing(values: Matrix) -> bool:
    return bool(np.isnan(stored(values).min(initial=0)))


def filled(values: Matrix, fillings: NDArray[Any]) -> Matrix:
    """With each feature's filling in place of its missing values."""
    if not has_missing(values):
        return values
    numbers = stored(values)
    return with_stored(
        values, np.where(np.isnan(numbers), fillings[values.indices] if is_sparse(values) else fillings, numbers)
    )


def row_blocks(rows: Rows, features: int) -> list[Rows]:
    """Few enough at a time to be made dense."""
    return np.array_split(rows, max(1, min(1 + len(rows) * features // _CELLS_AT_ONCE, len(rows))))


def stored_blocks(values: Matrix) -> Iterator[tuple[slice, slice]]:
    """Stretches of whole rows, each with its part of `stored`."""
    count = values.shape[0]
    step = 1 + _CELLS_AT_ONCE // 8 * count // max(values.size, 1)
    for start in range(0, count, step):
        rows = slice(start, min(start + step, count))
        yield rows, slice(*values.indptr[[rows.start, rows.stop]]) if is_sparse(values) else rows


def for_stored(values: Matrix, rows: slice, by_row: NDArray[Any]) -> NDArray[Any]:
    """A number for each row, lined up with what a stretch of rows stores."""
    if is_sparse(values):
        return np.repeat(by_row[rows], np.diff(values.indptr[rows.start : rows.stop + 1]))
    return by_row[rows, None]


def columns_of(values: Matrix, wanted: Sequence[int]) -> Iterator[NDArray[Any]]:
    """Each of some columns in turn, whole."""
    if not (is_sparse(values) and len(wanted)):
        return (values[:, at] for at in wanted)
    some = values[:, wanted].T.tocsr()
    return (some[at : at + 1].toarray()[0] for at in range(len(wanted)))


def used_columns(values: Matrix) -> tuple[Rows, Matrix]:
    """The columns in which a sparse matrix stores anything, and the matrix of those alone."""
    used = np.zeros(values.shape[1], np.bool_)
    used[values.indices] = used[0] = True
    if not used.all():
        places = np.cumsum(used, dtype=values.indices.dtype) - 1
        values = type(values)((values.data, places[values.indices], values.indptr), (values.shape[0], places[-1] + 1))
    return np.flatnonzero(used), values
