"""Find, by their values, the columns that would give the label away or that name individuals.

A column whose repeating levels each lie within one class is a copy of the label, a finer label, or a group. One that
the class determines is a parent level. Either counts only if chance does not explain it. Empty cells are passed over.
"""

import math
import re
from collections.abc import Iterator
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orderwood.datasets import features, names
from orderwood.datasets.cells import EMPTY, MISSING, Text
from orderwood.datasets.schema import identifiers
from orderwood.datasets.schema.schema import Column, Schema
from orderwood.datasets.table import Table
from orderwood.errors import InputError, some
from orderwood.matrices.forms import Matrix, columns_of, dense, is_sparse

Codes = NDArray[np.intp]

# How seldom chance may give such a column, among all those of the table.
_CHANCE = 1e-3
# Individuals are at least so many, and most rows are of one that has several.
_INDIVIDUALS, _REPEATING = 10, 0.8
_FEW_SAMPLES = 12
# Of a table's columns of whole numbers, all are tried as codes up to so many; else only so many at each edge.
_CODES_TRIED, _EDGE = 200, 5
_SERIAL = re.compile(r"(?!chr)(\D{1,20})\d{1,9}", re.IGNORECASE)


class Verdict(StrEnum):
    COPY = "one value for each class, as in a copy of the label: see --feature"
    PARENT = "the label decides it, as it does a parent level: see --feature"
    FINER = "each value lies within one class, as in a finer label: see --group and --feature"
    GROUP = "its values repeat as those of individuals do"
    UNCLEAR = "its values repeat as those of individuals may"


def guard(table: Table, schema: Schema, classes: Codes | None, certain: set[int], needs_groups: bool) -> Schema:
    """The schema without the features that leak. `classes` numbers each row's class, or its set of labels."""
    if table.positional:
        return schema
    found: dict[int, Verdict] = {}
    if classes is not None:
        found = dict(_among_texts(table, schema, classes, certain))
    rest = [column for column in schema.features if column not in found]
    if not rest:
        return schema
    values = features.pack(table, rest, schema.nominal)[0]
    counting = identifiers.row_numbers(table, rest, values, certain)
    if classes is not None:
        found |= _among_numbers(table, rest, values, classes, certain | set(counting))
    group = _choose_group(table, found) if needs_groups else None
    reasons = dict.fromkeys(counting, "a row number") | {at: str(verdict) for at, verdict in found.items()}
    return schema.assign(
        {
            at: Column(at + 1, table.title(at), "group" if at == group else "set aside", why)
            for at, why in reasons.items()
            if at == group or at not in table.metadata
        }
    )


def _among_texts(table: Table, schema: Schema, classes: Codes, certain: set[int]) -> Iterator[tuple[int, Verdict]]:
    """Features of words, the columns that describe the samples, and the IDs that repeat."""
    repeating = {column.number - 1 for column in schema.columns if column.reason == identifiers.REPEATING}
    roled = {column.number - 1 for column in schema.columns} - repeating
    own = set(schema.features)
    open_columns = [at for at in sorted(table.texts) if at not in certain and at not in roled]
    texts = {
        at: table.texts[at].without(MISSING)
        for at in open_columns
        if at in own or at in table.metadata or at in repeating
    }
    serial = {at for at, text in texts.items() if at not in table.categories and _is_serial(text)}
    for at, text in texts.items():
        numbers = Text(text.levels[:2000], text.codes).level_numbers(table.decimal)
        is_number = not text.nominal and not np.isnan(numbers).any()
        if is_number and (at in own or (numbers % 1).any()):
            continue
        name, spread = table.names[at], np.bincount(text.codes + 1)[1:]
        verdict = _nested(text.codes, classes, name, len(table.names), at in serial or at in repeating)
        if verdict is None and at in own and _determines(classes, text.codes, len(table.names)):
            verdict = Verdict.PARENT
        if verdict is None and at in repeating and len(spread) >= 5 and 2 * spread.max() <= table.rows:
            verdict = Verdict.GROUP
        if verdict is None and at not in table.categories and not names.LEVEL.search(name):
            if _is_repeated_design(text.codes, classes):
                verdict = Verdict.GROUP
            elif at in serial and len(serial & own) < 3 and _mostly_repeats(text.codes):
                few = np.median(spread) <= _FEW_SAMPLES or at in table.metadata
                verdict = Verdict.GROUP if few else Verdict.UNCLEAR
        if verdict is not None and 2 * spread.sum() > table.rows * (at in table.metadata):
            yield at, verdict


def _among_numbers(
    table: Table, columns: list[int], values: Matrix, classes: Codes, spared: set[int]
) -> dict[int, Verdict]:
    """A feature with few values may be a true marker where the others have few too, and then only a copy counts."""
    sample = np.sort(dense(values[:: 1 + table.rows // 200][:, :: 1 + len(columns) // 200]), axis=0)
    distinct = 1 + (np.diff(sample, axis=0) > 0).sum(axis=0)
    measured, binary = 2 * (distinct > min(10, len(sample) / 3)).sum() >= len(distinct), np.median(distinct) <= 2
    found: dict[int, Verdict] = {}
    constant = _constant_within(values, classes)
    for at, codes in zip(constant, map(_codes, columns_of(values, constant)), strict=True):
        if codes.max() > 0 and _determines(classes, codes, len(columns)):
            if not _determines(codes, classes, len(columns)):
                found |= {at: Verdict.PARENT} if measured else {}
            elif codes.max() > 1 or not binary or len(columns) < 3:
                found[at] = Verdict.COPY
    whole = np.flatnonzero(identifiers.is_whole(dense(values[:20])))
    tried = (whole if len(whole) <= _CODES_TRIED else np.append(whole[:_EDGE], whole[-_EDGE:])).tolist()
    for at, column in zip(tried, columns_of(values, tried), strict=True):
        if at not in found and columns[at] not in table.categories and identifiers.is_whole(column):
            codes, name = _codes(column), table.names[columns[at]]
            if measured or codes.max() + 1 >= _INDIVIDUALS:
                verdict = _nested(codes, classes, name, len(columns), False)
                if verdict is not None and _are_codes(column, codes, classes):
                    found[at] = verdict
                elif measured and not names.LEVEL.search(name) and _is_repeated_design(codes, classes):
                    found[at] = Verdict.GROUP
    found = {at: verdict for at, verdict in found.items() if columns[at] not in spared}
    is_its_nature = len(found) == len(columns) or (len(found) > 2 and 2 * len(found) > len(columns))
    return {} if is_its_nature else {columns[at]: verdict for at, verdict in found.items()}


def _choose_group(table: Table, found: dict[int, Verdict]) -> int | None:
    """Of several, the one that holds each of the others whole, as patients do their samples."""
    groups, unclear = ([at for at in found if found[at] is verdict] for verdict in (Verdict.GROUP, Verdict.UNCLEAR))
    codes = {at: table.text(at).codes for at in groups}
    for at in groups:
        if all(_is_function(codes[other], codes[at]) for other in groups):
            return at
    if groups or unclear:
        titles = some([table.title(column) for column in groups or unclear])
        raise InputError(
            f"{table.name}: {titles} may name individuals with several samples, who must stay in one fold. If so, "
            "give that column to --group; if not, to --ignore, or to --feature if it is one."
        )
    return None


def _nested(codes: Codes, classes: Codes, name: str, columns: int, named_as_ids: bool) -> Verdict | None:
    """What a column is whose repeating levels each lie within one class; `None` for any other."""
    if not (_mostly_repeats(codes, 0.5 if named_as_ids else _REPEATING) and _determines(codes, classes, columns)):
        return None
    known = codes != EMPTY
    _, first, sizes = np.unique(codes[known], return_index=True, return_counts=True)
    by_class = np.bincount(classes[known][first])
    levels, by_class = len(first), by_class[by_class > 0]
    many_and_small = levels >= _INDIVIDUALS and (named_as_ids or np.median(sizes) <= _FEW_SAMPLES)
    if levels == len(by_class) and not (many_and_small and named_as_ids and np.median(sizes) <= _FEW_SAMPLES):
        return Verdict.COPY
    if names.LEVEL.search(name):
        return Verdict.FINER
    if many_and_small or np.median(by_class) >= 3:
        return Verdict.GROUP
    return Verdict.UNCLEAR if np.median(by_class) > 1 else Verdict.FINER


def _is_function(given: Codes, then: Codes) -> bool:
    known = (given != EMPTY) & (then != EMPTY)
    image = np.zeros(given.max() + 2, np.intp)
    image[given[known]] = then[known]
    return bool((image[given[known]] == then[known]).all())


def _determines(given: Codes, then: Codes, columns: int) -> bool:
    """Whether equal values of one column always go with equal values of the other, and not by chance.

    By chance, m rows agree with probability sum p^m, over the shares p of the other column's values.
    """
    if not _is_function(given, then):
        return False
    known = (given != EMPTY) & (then != EMPTY)
    sizes = np.bincount(given[known])
    shares = np.bincount(then[known][sizes[given[known]] > 1]) / max(sizes[sizes > 1].sum(), 1)
    logs = np.log(shares[shares > 0])
    rows, levels = np.unique(sizes[sizes > 1], return_counts=True)
    return bool(levels @ np.logaddexp.reduce(np.outer(rows, logs), axis=1) < math.log(_CHANCE / columns))


def _mostly_repeats(codes: Codes, share: float = _REPEATING) -> bool:
    sizes = np.bincount(codes + 1)[1:]
    return bool(sizes[sizes > 1].sum() >= share * sizes.sum() > 0)


def _is_repeated_design(codes: Codes, classes: Codes) -> bool:
    """Whether many levels each have the same classes, or each class at most once, as individuals over time do."""
    known, width = codes != EMPTY, int(classes.max()) + 1
    sizes = np.bincount(codes[known])
    if len(sizes) < _INDIVIDUALS or (sizes.max() > width and np.ptp(sizes)) or not _mostly_repeats(codes):
        return False
    cells, counts = np.unique(codes[known] * width + classes[known], return_counts=True)
    same_class = np.sum((np.bincount(classes) / len(classes)) ** 2)
    once = counts.max() == 1 and (sizes * (sizes - 1) / 2).sum() * same_class > -3 * math.log(_CHANCE) / 2
    return bool(once or (len(cells) == len(sizes) * width and np.ptp(counts) == 0))


def _is_serial(text: Text) -> bool:
    """Whether there are many levels, spelt as P01, P02, ... are."""
    stems = (found and found[1] for found in map(_SERIAL.fullmatch, text.levels[:200]))
    return len(text.levels) >= _INDIVIDUALS and len(distinct := set(stems)) == 1 and None not in distinct


def _are_codes(numbers: NDArray[Any], codes: Codes, classes: Codes) -> bool:
    """As opposed to a count that parts the classes, whose values lie apart, unevenly often, and in no order of rows."""
    known = codes != EMPTY
    _, first, sizes = np.unique(codes[known], return_index=True, return_counts=True)
    owners, runs = classes[known][first], 1 + np.count_nonzero(np.diff(codes[known]))
    interleaved = 1 + np.count_nonzero(np.diff(owners)) > 2 * len(set(owners.tolist()))
    gapless = np.ptp(numbers[known]) + 1 == len(first)
    return bool(interleaved or gapless or runs == len(first) or np.mean(sizes == np.median(sizes)) >= _REPEATING)


def _codes(numbers: NDArray[Any]) -> Codes:
    numbers = np.ascontiguousarray(numbers)
    return np.where(np.isnan(numbers), EMPTY, np.unique(numbers).searchsorted(numbers))


def _constant_within(values: Matrix, classes: Codes) -> list[int]:
    """The columns that do not vary between neighbours in one class. Most drop out after a few rows."""
    order = np.argsort(classes, kind="stable")
    alike = np.flatnonzero(np.diff(classes[order]) == 0)
    alike, alive, start = np.random.default_rng(0).permutation(alike), np.arange(values.shape[1]), 0
    if is_sparse(values):  # most columns are 0 in most pairs, but one that matters is not in some class's first row
        firsts = np.flatnonzero(np.diff(classes[order], prepend=-2))
        alike, alive = (
            alike[np.argsort(~np.isin(alike, firsts), kind="stable")],
            np.unique(values[order[firsts]].indices),
        )
    while start < len(alike) and len(alive):
        some_pairs = alike[start : (start := start + min(start + 4, 1 + (1 << 22) // len(alive)))]
        one, other = (dense(values[np.ix_(order[some_pairs + shift], alive)]) for shift in (0, 1))
        alive = alive[~((one < other) | (one > other)).any(axis=0)]
    return alive.tolist() if len(alike) else []
