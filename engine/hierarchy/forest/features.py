"""A data set's features in the form that trees read: each column as a bit set or as ranks.

How a column is stored depends on all its rows, but decides only how fast a split is found, never which.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orderwood.jit.options import Records, inlined_step, read_only

# BITS: at most two values and none missing. DENSE: a cell for each row. SPARSE: a cell for each value but zero.
BITS, DENSE, SPARSE = range(3)

# A column's words or cells begin at `start`. A SPARSE column may also have a bit set of the rows with a cell, which
# begins at word `filled`; else that is -1. A numeric column with few distinct values
# has that many `bins`, and is also column `binned` of `Columns.bins`.
COLUMN = np.dtype(
    [
        ("start", "i8"),
        ("filled", "i8"),
        ("low", "f8"),
        ("high", "f8"),
        ("cells", "i4"),
        ("form", "i4"),
        ("nominal", "i4"),
        ("bins", "u4"),
        ("binned", "u4"),
    ]
)

# A binned column's values are numbered from 0, and the last bin stands for a missing one.
MOST_BINS = 32
MISSING_BIN = MOST_BINS - 1


class Columns(NamedTuple):
    """The arrays that kernels read.

    `bits` is set where a BITS column has its `high` value. `values` holds each other column's cells in the order
    of the rows, and `ranks` their places in ascending order, missing ones last. SPARSE columns come first,
    and `rows` names the row of each of their cells. ``bin_values[c, bins[row, c]]`` is a value of binned column c.
    """

    columns: Records
    bits: NDArray[np.uint32]
    rows: NDArray[np.uint32]
    ranks: NDArray[np.uint32]
    values: NDArray[np.float64]
    bins: NDArray[np.uint8]
    bin_values: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Features:
    """What `prepare` makes of a data set, once, for any number of forests.

    `most_levels` are those of any nominal column that is not BITS. The `incomplete` rows have a missing value: they can
    be predicted, and not trained on.
    """

    n_rows: int
    arrays: Columns
    most_levels: int
    incomplete: NDArray[np.bool_]

    @property
    def table(self) -> Columns:
        return Columns(*map(read_only, self.arrays))

    @property
    def n_features(self) -> int:
        return len(self.arrays.columns)

    @cached_property
    def has_bits(self) -> bool:
        return bool((self.arrays.columns["form"] == BITS).any())

    @cached_property
    def has_ranks(self) -> bool:
        return bool((self.arrays.columns["form"] != BITS).any())

    @property
    def has_bins(self) -> bool:
        return bool(len(self.arrays.bin_values))

    @cached_property
    def has_dense_numbers(self) -> bool:
        return bool(((self.arrays.columns["form"] == DENSE) & (self.arrays.columns["nominal"] == 0)).any())


@inlined_step
def bit_at(bits: NDArray[np.uint32], start: int, row: int) -> np.int64:
    return np.int64(bits[np.uint64(start + (row >> 5))]) >> (row & 31) & 1


@inlined_step
def find_cell(table: Columns, column: Any, row: int) -> int:
    """The cell of a SPARSE column that belongs to `row`, or -1."""
    if column.filled >= 0 and not bit_at(table.bits, column.filled, row):
        return -1
    rows = table.rows
    cell: int = column.start
    span = np.int64(column.cells)
    while span > 1:
        half = span >> 1
        cell += half * (rows[np.uint64(cell + half)] <= row)
        span -= half
    return cell if span and rows[np.uint64(cell)] == row else -1


@inlined_step
def value_at(table: Columns, column: Any, row: int) -> Any:
    if column.form == BITS:
        return column.high if bit_at(table.bits, column.start, row) else column.low
    if column.bins:
        return table.bin_values[column.binned, table.bins[np.uint64(row), column.binned]]
    cell = column.start + row if column.form == DENSE else find_cell(table, column, row)
    return 0.0 if cell < 0 else table.values[np.uint64(cell)]
