"""Which column is the label, where no option says."""

from dataclasses import dataclass

import numpy as np

from orderwood.datasets import limits, names
from orderwood.datasets.cells import MISSING_NUMBER, Text
from orderwood.datasets.table import Table
from orderwood.errors import InputError, some
from orderwood.matrices.forms import dense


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
    ordered = np.sort(dense(table.numbers(others)), axis=0)
    distinct = (np.diff(ordered, axis=0) > 0).sum(axis=0) + 1
    return bool((distinct > min(table.rows / 2, limits.CATEGORIES)).all())


def _last(table: Table) -> int:
    return next((at for at in reversed(range(len(table.names))) if at not in table.metadata), 0)


def _at_edge(table: Table, column: int, few: list[int]) -> bool:
    """Whether a column of words stands where labels do, and no column of codes has a better claim."""
    last = _last(table)
    rivals = [other for other in few if other != column]
    return (column <= 1 or column == last) and not (len(rivals) == 1 and _lone_codes(table, rivals[0], {column}))


def check_not_multilabel(table: Table) -> None:
    """An ARFF file whose last attributes all hold 0 and 1 may have a label in each, and does not say how many."""
    last = table.labels[0]
    if len(table.labels) == 1 and all({*table.categories.get(at, "?")} == {"0", "1"} for at in (last, last - 1)):
        raise InputError(
            f"{table.name} looks like multi-label ARFF, but does not say which attributes are the labels. Give Mulan's "
            "XML file to --hierarchy, or each of those attributes to --label."
        )
