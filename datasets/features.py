"""The feature matrix of a table: numbers as they are, categories as codes, and a named error for all else."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from orderwood.datasets import limits
from orderwood.datasets.cells import MISSING, MISSING_NUMBER, quantities
from orderwood.datasets.table import Table
from orderwood.errors import InputError, quoted, some
from orderwood.matrices.forms import Matrix, compressed, dense, is_sparse, row_blocks

Categories = dict[int, tuple[str, ...]]

_NUMBERED = re.compile(r"(.*) \(\d+\)", re.DOTALL)


def pack(table: Table, columns: list[int], nominal: Collection[int] = ()) -> tuple[Matrix, Categories]:
    """The `columns` as one matrix, and the levels of its nominal features by position in it."""
    key = tuple(columns), frozenset(nominal)
    if key not in table.packed:
        table.packed.clear()
        table.packed[key] = _pack(table, columns, nominal)
    packed: tuple[Matrix, Categories] = table.packed[key]
    return packed


def _pack(table: Table, columns: list[int], nominal: Collection[int]) -> tuple[Matrix, Categories]:
    categories = {at: table.categories[own] for at, own in enumerate(columns) if own in table.categories}
    converted: dict[int, NDArray[np.float64]] = {}
    for at, column in enumerate(columns):
        is_text = column in table.texts and column not in table.typed
        if is_text or (column in nominal and column not in table.categories):
            numbers = None if column in nominal else _as_numbers(table, column)
            if numbers is None:
                numbers, categories[at] = _as_codes(table, column, column in nominal)
            converted[at] = numbers
    stand_in = next((column for at, column in enumerate(columns) if at not in converted), None)
    if stand_in is None:
        limits.check_memory(table.name, table.rows, len(columns))
        values: Matrix = np.empty((table.rows, len(columns)))
    else:
        # Any numeric column holds the place of a converted one, so that the matrix is made once, in its final shape.
        values = table.numbers([stand_in if at in converted else column for at, column in enumerate(columns)])
    return with_columns(values, converted), dict(sorted(categories.items()))


def with_columns(values: Matrix, converted: Mapping[int, NDArray[np.float64]]) -> Matrix:
    """With some columns replaced; an array in place, unless it needs more digits."""
    if not converted:
        return values
    if not all(map(_fits_float32, converted.values())):
        values = values.astype(np.float64, copy=False)
    if not is_sparse(values):
        for at, numbers in converted.items():
            values[:, at] = numbers
        return values
    from scipy import sparse

    order = np.arange(values.shape[1])
    order[list(converted)] = len(order) + np.arange(len(converted))
    added = [sparse.csr_array(numbers[:, None], dtype=values.dtype) for numbers in converted.values()]
    return compressed(sparse.hstack([values, *added], format="csr")[:, order])


def count_missing(table: Table, columns: Sequence[int], values: Matrix) -> int:
    """The number of NaNs. An infinite value is an error."""
    with np.errstate(all="ignore"):
        if is_sparse(values) and np.isfinite(values.data.sum()):
            return 0
        suspects = np.flatnonzero(~np.isfinite(values.sum(axis=1)))
    missing = 0
    for rows in row_blocks(suspects, values.shape[1]):
        block = dense(values[rows])
        if (infinite := np.isinf(block)).any():
            row, at = np.argwhere(infinite)[0]
            problem = f"{block[row, at]} is not finite. Replace it with a number, or mark it as missing."
            raise table.error(int(rows[row]), columns[at], problem)
        missing += int(np.count_nonzero(np.isnan(block)))
    return missing


def distinct_names(names: Sequence[str]) -> tuple[str, ...]:
    """The second ``a`` becomes ``a (2)``."""
    taken = set(names)
    if len(taken) == len(names):
        return tuple(names)
    seen, found = Counter[str](), []
    for name in names:
        seen[name] += 1
        while seen[name] > 1 and f"{name} ({seen[name]})" in taken:
            seen[name] += 1
        found.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return tuple(found)


def ambiguous_names(names: Sequence[str]) -> list[str]:
    """Those that `distinct_names` told apart only by their order, and those that stand for a missing name."""
    present = set(names)
    twins = (found[1] for name in names if name.endswith(")") and (found := _NUMBERED.fullmatch(name)))
    unnamed = [name for name in names if name.startswith("column ") and name[7:].isdecimal()]
    return [*dict.fromkeys(name for name in twins if name in present), *unnamed * (1 < len(unnamed) < len(names))]


def recode(codes: Matrix, own: Sequence[str], index: Mapping[str, int]) -> Matrix:
    """Codes of the levels `own` as those of `index`; NaN for a level that it lacks."""
    lookup = np.array([*(index.get(level, np.nan) for level in own), np.nan])
    return lookup[np.nan_to_num(codes, nan=-1).astype(np.intp)]


def _fits_float32(numbers: NDArray[np.float64]) -> bool:
    with np.errstate(over="ignore"):
        return np.array_equal(numbers, numbers.astype(np.float32), equal_nan=True)


def _as_numbers(table: Table, column: int) -> NDArray[np.float64] | None:
    """A column of text as numbers; None if it holds words. A mix of the two is an error."""
    if table.texts[column].nominal:
        return None
    text = table.texts[column].without(MISSING_NUMBER)
    numbers = text.level_numbers(table.decimal)
    stray = np.isnan(numbers)
    if not stray.any():
        return text.spread(numbers)
    numeric = ~stray | quantities(text.levels)
    if 2 * numeric.sum() <= len(numeric) and 2 * text.counts[numeric].sum() < text.counts.sum():
        return None
    row = int(np.argmax(text.spread(stray) == 1))
    remedy = "Correct it, or leave it empty if it is missing"
    if numeric[text.codes[row]]:
        remedy = f"Write it plainly, as in 1234{table.decimal}5 (see --decimal)"
    raise table.error(
        row, column, f"{quoted(text[row])} is not a number. {remedy}; or give the column to --ignore or --nominal."
    )


def _as_codes(table: Table, column: int, asked: bool) -> tuple[NDArray[np.float64], tuple[str, ...]]:
    declared = table.categories.get(column)
    text = table.text(column) if declared else table.text(column).without(MISSING)
    levels = declared or tuple(sorted(text.levels))
    if not asked and not declared and len(levels) > min(limits.CATEGORIES, max(10, table.rows // 2)):
        raise InputError(
            f"{table.name}: {table.called(column)} holds {len(levels):,} different texts ({some(text.levels, 3)}), "
            "too many for categories. Give it to --ignore, --id or --group, or to --nominal if it is a feature."
        )
    code = {level: at for at, level in enumerate(levels)}
    return text.spread([code[level] for level in text.levels]), levels
