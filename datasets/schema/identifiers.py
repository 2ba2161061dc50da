"""The columns that name or number the rows. In a file sorted by class, a row number gives a perfect cascade."""

import numpy as np
from numpy.typing import NDArray

from orderwood.datasets import names
from orderwood.datasets.cells import MISSING_NUMBER, quantities
from orderwood.datasets.table import Table
from orderwood.errors import InputError
from orderwood.matrices.forms import Matrix, columns_of, dense

REPEATING = "an ID that repeats: see --group"

# With fewer rows than this, a feature can count up by chance.
_COUNTING_ROWS = 10
# With this many, not even one among a million features is in order by chance.
_TELLING_ROWS = 20
_INDIVIDUALS = 5


def individual_columns(table: Table, taken: set[int]) -> list[int]:
    """The columns that name patients, donors and the like, of whom some gave several samples."""
    named = [at for at in sorted(table.texts) if at not in taken and names.INDIVIDUAL.fullmatch(table.names[at])]
    return [at for at in identifier_columns(table, named) if table.texts[at].without(MISSING_NUMBER).counts.max() > 1]


def identifier_columns(table: Table, columns: list[int]) -> dict[int, str]:
    """Those of the text `columns` that name or number the rows, each with the reason."""
    found = {}
    for column in columns:
        name, text = table.names[column], table.texts[column].without(MISSING_NUMBER)
        counts = text.counts
        if not len(counts):
            continue
        numbers = text.level_numbers(table.decimal)
        words = np.isnan(numbers).mean() > 0.5
        if not words and (numbers[np.isfinite(numbers)] % 1).any():
            continue
        distinct = counts.max() == 1 and 2 * len(counts) > table.rows
        # A column of counts, of the word "id" or the gene ID, is mostly one value.
        named = names.IDENTIFIER.fullmatch(name) and (distinct or len(name) > 2 or 2 * counts.max() <= table.rows)
        # With few values, `patient` is a yes or no, and `animal` a species.
        individuals = len(counts) >= _INDIVIDUALS and 2 * counts.max() <= table.rows
        if named or (individuals and names.INDIVIDUAL.fullmatch(name)):
            found[column] = "an ID" if distinct else REPEATING
        elif distinct and words and 2 * quantities(text.levels[:200]).sum() > len(text.levels[:200]):
            if names.COUNTER.fullmatch(name):  # else they are numbers in a form that is refused
                found[column] = "an ID"
        elif distinct and words:
            # Among a few rows, categories may all differ too.
            if table.rows >= _COUNTING_ROWS or (not text.nominal and (column == 0 or names.COUNTER.fullmatch(name))):
                found[column] = "different text in every row"
        elif distinct and table.rows > 2:
            values = text.spread(numbers)
            first, values = column == 0 and not np.isnan(numbers).any(), values[~np.isnan(values)]
            # With no header at all, an empty name says nothing.
            if names.COUNTER.fullmatch(name) and (name or (first and any(table.names))):
                found[column] = "an ID"
            elif first and _numbers_rows(table, values):
                found[column] = "a row number"
    return found


def _numbers_rows(table: Table, values: NDArray[np.float64]) -> bool:
    """Whether a first column of distinct whole numbers is a row number, perhaps shuffled or with rows removed."""
    steps = np.diff(values)
    if (steps == 1).all() and (values[0] in (0, 1) or table.rows >= _COUNTING_ROWS):
        return True
    if table.rows < _COUNTING_ROWS:
        return False
    sorted_rows = bool((steps > 0).all() or (steps < 0).all())
    if np.ptp(values) < 2 * table.rows and (sorted_rows or table.rows >= 3 * _COUNTING_ROWS):
        return not _ranked(table)
    if sorted_rows:
        raise _undecided(table, 0)
    return False


def _undecided(table: Table, column: int) -> InputError:
    return InputError(
        f"{table.name}: {table.called(column)} holds distinct whole numbers in sorted order, as an ID does. "
        "If it is one, give it to --id or --ignore; if it is a feature, to --feature."
    )


def _ranked(table: Table) -> bool:
    """Whether the second column is as free of repeats as the first, as in a table of ranks."""
    if len(table.names) < 2:
        return False
    second = table.text(1)
    if len(second.levels) < table.rows or names.has_role(table.names[1]):
        return False
    return bool(np.ptp(second.level_numbers(table.decimal)) == table.rows - 1)


def row_numbers(table: Table, columns: list[int], values: Matrix, certain: set[int]) -> list[int]:
    """Those of the `columns`, packed in `values`, that number the rows.

    Where more than half of the features look so, that is the nature of the data, as in a table of ranks.
    """
    if table.rows < _COUNTING_ROWS or len(columns) < 2:
        return []
    head = dense(values[:_TELLING_ROWS])
    with np.errstate(invalid="ignore", over="ignore"):
        whole = np.flatnonzero(is_whole(head))
        distinct = whole[~(np.diff(np.sort(head[:, whole], axis=0), axis=0) == 0).any(axis=0)]
        spans = np.fmax.reduce(head[:, distinct]) - np.fmin.reduce(head[:, distinct])
        steps = np.diff(head[:, distinct], axis=0)
        likely = distinct[(spans < 1.1 * table.rows) | ~(steps < 0).any(axis=0) | ~(steps > 0).any(axis=0)]
        kinds = dict(zip(likely.tolist(), map(_serial_kind, columns_of(values, likely.tolist())), strict=True))
    kinds = {at: kind for at, kind in kinds.items() if kind}
    counting = [at for at, kind in kinds.items() if kind == "counts"]
    found = counting if len(counting) < len(columns) else []
    if table.rows >= _TELLING_ROWS and 2 * len(kinds) <= len(columns):
        found = list(kinds)
        for at in found:
            if kinds[at] == "far apart" and columns[at] not in certain:
                raise _undecided(table, columns[at])
    return [columns[at] for at in found if columns[at] not in certain]


def is_whole(values: Matrix) -> NDArray[np.bool_]:
    """Which columns hold no fraction."""
    return np.asarray(~(np.floor(values) < values).any(axis=0))


def _serial_kind(column: Matrix) -> str | None:
    """For distinct whole numbers that go up by one, that are sorted, or that leave hardly a number out."""
    rows = np.flatnonzero(~np.isnan(column))
    numbers = column[rows]
    if 2 * len(rows) <= len(column) or not is_whole(numbers) or len(np.unique(numbers)) < len(rows):
        return None
    steps, span = np.diff(numbers), np.ptp(numbers)
    in_order = (steps > 0).all() or (steps < 0).all()
    if in_order and (np.abs(steps) == np.diff(rows)).all():
        return "counts"
    if in_order:
        return "close" if span < 2 * len(column) else "far apart"
    return "close" if span < 1.1 * len(column) else None
