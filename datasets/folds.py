"""Folds from a file."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from orderwood.datasets.cells import EMPTY, MISSING
from orderwood.datasets.dataset import Dataset
from orderwood.datasets.formats import choose
from orderwood.datasets.formats.layout import is_word
from orderwood.datasets.table import Table
from orderwood.errors import InputError, counted, quoted, some

_FOLD = re.compile("fold|repeat|split", re.IGNORECASE)


def read_folds(path: str | Path, dataset: Dataset) -> NDArray[np.int32]:
    """Each sample's fold, from 0, in the shape ``(repeats, samples)``.

    The file has a column for each repeat. Its rows are those of the data, in order, or start with the samples' IDs.
    """
    table = choose.read_sheet(path)
    sizes = {dataset.rows, dataset.rows if dataset.file_rows is None else len(dataset.file_rows)}
    if table.rows + 1 in sizes and any(table.names) and not any(map(is_word, table.names)):
        table = choose.read_sheet(path, header=False)
    columns = [column for column in range(len(table.names)) if column not in table.metadata]
    if not columns:
        raise InputError(f"{table.name} is empty. Give a row for each sample and a column for each repeat.")
    # The IDs, if there are any, are the column with the most values, and the first of equals.
    key = max(columns, key=lambda column: len(table.text(column).levels))
    first, others = table.text(key), [column for column in columns if column != key]
    distinct = len(first.levels) > table.rows / 2 and not _FOLD.search(table.names[key])
    keyed = distinct and any(len(table.text(column).levels) < len(first.levels) for column in others)
    counting = bool((np.diff(first.spread(first.level_numbers())) == 1).all())
    # The row numbers that pandas and R add have no name in a header that names the rest.
    added = counting and any(table.names) and not table.names[key]
    if keyed and dataset.ids is not None and not (added and set(first.levels).isdisjoint(dataset.ids.tolist())):
        rows = _rows_by_id(table, key, dataset.ids)
    elif keyed and not counting:
        raise InputError(
            f"{table.name} gives folds by ID, but {dataset.name} has no IDs. Give their column to --id, "
            "or list the folds alone, in the order of the data."
        )
    elif table.rows not in sizes:
        raise InputError(
            f"{table.name} has {counted(table.rows, 'row')}, but {dataset.name} has {max(sizes):,}. "
            "Give a row for each sample and a column for each repeat."
        )
    else:
        whole = dataset.file_rows is not None and table.rows == len(dataset.file_rows)
        rows = np.flatnonzero(np.asarray(dataset.file_rows)) if whole else np.arange(table.rows)
    repeats = others if keyed else columns
    folds = np.array([_folds(table, column, rows) for column in repeats], np.int32)
    _check_repeats(table, repeats, folds, dataset)
    return folds


def _check_repeats(table: Table, columns: list[int], folds: NDArray[np.int32], dataset: Dataset) -> None:
    """Any column with few values could pass for folds. Repeats are named alike and have as many folds each."""
    named = [bool(_FOLD.search(table.names[column])) for column in columns]
    counts = folds.max(axis=1).tolist()
    usual = Counter(counts).most_common(1)[0][0]
    for column, is_named, count, own in zip(columns, named, counts, folds, strict=True):
        if any(named):
            why = "" if is_named else "it is not named like the others"
        else:
            why = "" if count == usual else f"it has {count + 1:,} values, and the others {usual + 1:,}"
        if dataset.labels is not None and len(set(zip(own.tolist(), dataset.labels, strict=True))) == count + 1:
            why = why or ("" if is_named or count + 1 > len(set(dataset.labels)) else "it holds the classes")
        if why:
            raise InputError(f"{table.name}: {table.called(column)} is not a column of folds: {why}. Remove it.")


def _rows_by_id(table: Table, column: int, ids: NDArray[np.str_]) -> NDArray[np.intp]:
    listed = table.text(column).strings().tolist()
    for place, names in ((table.name, listed), ("The data", ids.tolist())):
        if repeated := [name for name, times in Counter(names).items() if times > 1]:
            raise InputError(f"{place} repeats the IDs {some(repeated)}. Folds by ID need each ID once.")
    position = {name: row for row, name in enumerate(listed)}
    if absent := [name for name in ids.tolist() if name not in position]:
        raise InputError(f"{table.name} has no fold for {counted(len(absent), 'sample')}: {some(absent)}. Add them.")
    return np.array([position[name] for name in ids.tolist()])


def _folds(table: Table, column: int, rows: NDArray[np.intp]) -> NDArray[np.intp]:
    text = table.text(column).without(MISSING).take(rows)
    if (text.codes == EMPTY).any():
        raise table.error(int(rows[text.first_row(EMPTY)]), column, "the sample has no fold. Give it one.")
    numbers = text.level_numbers()
    whole = np.isfinite(numbers) & (np.floor(numbers) == numbers)
    if not whole.all() and not (all(map(is_word, text.levels)) and len(text.levels) < len(rows)):
        level = int(np.argmin(whole))
        problem = f"{quoted(text.levels[level])} is not the number of a fold. Give whole numbers."
        raise table.error(int(rows[text.first_row(level)]), column, problem)
    names, folds = np.unique(numbers if whole.all() else text.levels, return_inverse=True)
    if len(names) < 2:
        raise InputError(f"{table.name}, {table.called(column)}: all samples are in one fold. Give at least two.")
    return folds[text.codes]
