"""Which column is the label, which name the samples, and which are features."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from orderwood.datasets import limits, names
from orderwood.datasets.cells import MISSING_NUMBER, Text
from orderwood.datasets.table import Matrix, Table
from orderwood.errors import InputError, some

# With fewer rows than this, a feature can count up by chance.
_COUNTING_ROWS = 10
# With this many, not even one among a million features is in order by chance.
_TELLING_ROWS = 20
_INDIVIDUALS = 5


@dataclass(frozen=True)
class Unclear:
    """No one column is evidently the label; `message` lists the candidates."""

    message: str


def evident_label(table: Table, taken: set[int], paths: bool = False) -> int | Unclear:
    """The column that is named like a label, else the one column that looks like one.

    With `paths`, cells may hold many labels, so they need not repeat.
    """
    free = [column for column in sorted(table.texts) if column not in taken]
    free = [column for column in free if not names.IDENTIFIER.fullmatch(table.names[column])]
    words = {column for column in free if _has_words(table.texts[column], table.decimal)}
    few = [column for column in free if _like_classes(table.texts[column], column in words, paths)]
    coordinates = "x" in table.names or "X" in table.names
    for strong, pattern in zip((True, False), names.LABELS, strict=True):
        named = [
            column
            for column in free
            if pattern.fullmatch(table.names[column])
            and (strong or column in few or not table.texts[column].levels)
            and (table.names[column].lower() != "y" or (column in few and not coordinates))
        ]
        if len(named) == 1 and (strong or named[0] == _last(table) or words.isdisjoint(set(few) - set(named))):
            return named[0]
        if named:
            return _unclear(table, named + [column for column in few if column not in named])
    if len(few) == 1 and (few[0] in words or few[0] in table.metadata or _lone_codes(table, few[0], taken)):
        return few[0]
    worded = [column for column in few if column in words]
    if len(worded) == 1 and worded[0] not in table.metadata and _at_edge(table, worded[0], few):
        return worded[0]
    return _unclear(table, worded + [column for column in reversed(few) if column not in words])


def _unclear(table: Table, candidates: list[int]) -> Unclear:
    if not candidates:
        advice = "Name it with --label (in Python, or give y). For genes in rows, give a sheet to --samples."
        return Unclear(f"{table.name}: no column looks like the label. {advice}")
    listed = some([table.title(column) for column in candidates], 8)
    return Unclear(f"{table.name}: the label column is not evident. Give --label; candidates: {listed}.")


def _has_words(text: Text, decimal: str) -> bool:
    known = text.without(MISSING_NUMBER)
    if text.nominal or not known.levels:
        return text.nominal
    sample = Text(known.levels[:2000], known.codes)
    return bool(np.isnan(sample.level_numbers(decimal)).mean() > 0.2)


def _like_classes(text: Text, words: bool, paths: bool) -> bool:
    distinct, known = len(text.levels), int(text.counts.sum())
    if words and paths and 2 * sum("/" in level for level in text.levels) > distinct:
        return True
    if words:
        return 2 <= distinct <= 0.8 * known
    return 2 <= distinct <= min(known / 2, limits.CATEGORIES) and all(len(level) < 8 for level in text.levels)


def _lone_codes(table: Table, column: int, taken: set[int]) -> bool:
    """Whether the column is the only one with few values, in a table of measurements."""
    others = [at for at in range(len(table.names)) if at not in table.texts and at not in taken][:200]
    if not others:
        return True
    ordered = np.sort(table.numbers(others), axis=0)
    distinct = (np.diff(ordered, axis=0) > 0).sum(axis=0) + 1
    return bool((distinct > min(table.rows / 2, limits.CATEGORIES)).all())


def _last(table: Table) -> int:
    return next((at for at in reversed(range(len(table.names))) if at not in table.metadata), 0)


def _at_edge(table: Table, column: int, few: list[int]) -> bool:
    """Whether a column of words stands where labels do, and no column of codes has a better claim."""
    last = _last(table)
    rivals = [other for other in few if other != column]
    return (column <= 1 or column == last) and not (len(rivals) == 1 and _lone_codes(table, rivals[0], {column}))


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
            found[column] = "an ID" if distinct else "an ID that repeats: see --group"
        elif distinct and words:
            # Among a few rows, categories may all differ too.
            if table.rows >= _COUNTING_ROWS or (not text.nominal and (column == 0 or names.COUNTER.fullmatch(name))):
                found[column] = "different text in every row"
        elif distinct and table.rows > 2:
            values = text.spread(numbers)
            first = column == 0 and not np.isnan(values).any()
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


def giveaways(
    table: Table, columns: list[int], values: Matrix, labels: Text | None, certain: set[int]
) -> dict[int, str]:
    """Those of the `columns`, packed in `values`, that number the rows or restate the classes, each with the reason.

    Where half of the features or more look so, that is the nature of the data, as in a table of ranks.
    """
    found = dict.fromkeys(_counting(values), "a row number")
    if len(values) >= _TELLING_ROWS and not table.positional:
        serial = _serial(values)
        for at in serial if 2 * len(serial) < len(columns) else ():
            if np.ptp(values[:, at]) >= 2 * len(values) and columns[at] not in certain:
                raise _undecided(table, columns[at])
            found[at] = "a row number"
        if labels is not None and 2 * len(restated := _restating(values, labels)) < len(columns):
            found |= dict.fromkeys(restated, "one value for each class, as in a copy of the label: see --feature")
    return {columns[at]: reason for at, reason in found.items() if columns[at] not in certain}


def _serial(values: Matrix) -> list[int]:
    """The columns of distinct whole numbers that are sorted, or that leave hardly a number out."""

    def serial(block: Matrix) -> NDArray[np.bool_]:
        steps, close = np.diff(block, axis=0), np.ptp(block, axis=0) < 1.1 * len(values)
        in_order = (steps > 0).all(axis=0) | (steps < 0).all(axis=0)
        distinct = (np.diff(np.sort(block, axis=0), axis=0) >= 1).all(axis=0) & (np.floor(block) == block).all(axis=0)
        return np.asarray(distinct & (in_order | close))

    with np.errstate(invalid="ignore", over="ignore"):
        whole = np.flatnonzero(np.floor(values[0]) == values[0])
        return [int(at) for at in whole[serial(values[:_TELLING_ROWS, whole])] if serial(values[:, [at]])[0]]


def _restating(values: Matrix, labels: Text) -> list[int]:
    """The columns with one value for each class, and another for each. Of two classes, a true marker may be such."""
    if not 3 <= len(labels.levels) <= len(values) / 2:
        return []
    by_class = values[np.unique(labels.codes, return_index=True)[1]]
    rows = np.linspace(0, len(values) - 1, _TELLING_ROWS).astype(np.intp)
    likely = np.flatnonzero((values[rows] == by_class[labels.codes[rows]]).all(axis=0))
    distinct = likely[(np.diff(np.sort(by_class[:, likely], axis=0), axis=0) > 0).all(axis=0)]
    return [int(at) for at in distinct if np.array_equal(values[:, at], by_class[labels.codes, at])]


def _counting(values: Matrix) -> list[int]:
    """The columns that go up, or down, by exactly one from each row to the next."""
    if len(values) < _COUNTING_ROWS or values.shape[1] < 2:
        return []
    with np.errstate(invalid="ignore"):
        start = np.flatnonzero((abs(np.diff(values[:_COUNTING_ROWS], axis=0)) == 1).all(axis=0))
        found = [int(column) for column in start if set(np.diff(values[:, column])) in ({1}, {-1})]
    return found if len(found) < values.shape[1] else []
