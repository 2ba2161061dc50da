"""Match a table to the features that a model expects."""

from collections.abc import Mapping, Sequence

import numpy as np

from orderwood.datasets import features
from orderwood.datasets.schema import identifiers
from orderwood.datasets.table import Table
from orderwood.errors import InputError, counted, some
from orderwood.matrices.forms import Matrix, columns_of

Expected = Mapping[str, Sequence[str] | None]


def expected_columns(table: Table, expected: Expected) -> dict[str, int]:
    if table.anonymous:
        raise InputError(f"No column of {table.name} names its features, and order is never used. Add their names.")
    own = _named_columns(table)
    if absent := [name for name in expected if name not in own]:
        others = [name for name in own if name not in expected]
        raise InputError(
            f"{table.name} lacks {len(absent):,} of the {counted(len(expected), 'feature')} expected: {some(absent)}. "
            + (f"Its other columns are {some(others)}. " if others else "")
            + "Features are matched by name: add or rename those columns, or give --allow-missing."
        )
    spare = (table.title(column) for name, column in own.items() if name not in expected)
    if doubled := [title for title in spare if title in expected]:
        raise InputError(f"{table.name} has more columns named {some(doubled)} than expected. Keep the right one.")
    if (twins := features.ambiguous_names(list(expected))) and [name for name in own if name in expected] != list(
        expected
    ):
        raise InputError(
            f"The name {some(twins)} stands for several features, which can be told apart only if {table.name} lists "
            "exactly the features of training, in the same order. Order them so, or fit again with distinct names."
        )
    if table.positional and list(own)[-1] not in expected:
        raise InputError(
            f"{table.name} has {counted(len(own), 'column')} with no names, and {counted(len(expected), 'feature')} "
            "are expected. Give the same columns as in training."
        )
    return {name: own[name] for name in expected}


def among_columns(table: Table, expected: Expected) -> Expected:
    """Those that the table has. A name that stands for several features cannot be matched once any is lacking."""
    own, twins = _named_columns(table), tuple(features.ambiguous_names(list(expected)))
    if table.anonymous or table.positional or all(name in own for name in expected):
        return expected
    numbered = tuple(f"{name} (" for name in twins)
    kept = {
        name: expected[name] for name in expected if name in own and not (name in twins or name.startswith(numbered))
    }
    if not kept:
        raise InputError(
            f"{table.name} has none of the model's features, such as {some(expected)}. Rename its columns."
        )
    return kept


def _named_columns(table: Table) -> dict[str, int]:
    declared = table.metadata | {*table.labels, table.id}
    columns = [column for column in range(len(table.names)) if column not in declared]
    return dict(zip(features.distinct_names([table.title(column) for column in columns]), columns, strict=True))


def check_places(table: Table, matched: list[int], extra: list[int], taken: set[int]) -> None:
    """With no header, features are matched by place, which one more column in front would shift unseen."""
    if any(table.names) or len(table.names) == len(matched):
        return
    texts = [column for column in matched if column in table.texts]
    if extra or not taken.isdisjoint(matched) or identifiers.identifier_columns(table, texts):
        raise InputError(
            f"{table.name} has {counted(len(table.names), 'column')} with no names, and "
            f"{counted(len(matched), 'feature')} are expected. Put each where it stood in training, and give the "
            "columns after them to --ignore."
        )


def as_expected(
    table: Table, columns: list[int], values: Matrix, categories: features.Categories, expected: Expected
) -> tuple[Matrix, features.Categories, list[str]]:
    """The matrix with the expected codes, their levels, and a remark on the levels that have none."""
    wanted = {at: tuple(levels) for at, levels in enumerate(expected.values()) if levels is not None}
    unseen, recoded = [], {}
    for (at, own), column in zip(categories.items(), columns_of(values, list(categories)), strict=True):
        if at not in wanted:
            row = int(np.argmin(np.isnan(column)))
            raise table.error(row, columns[at], f"numbers are expected, not categories ({some(own, 3)}). Correct it.")
        if own != wanted[at]:
            recoded[at] = features.recode(column, own, {level: code for code, level in enumerate(wanted[at])})
            lost = np.unique(column[np.isnan(recoded[at]) & ~np.isnan(column)])
            unseen += [f"{table.title(columns[at])}: {own[int(code)]}" for code in lost]
    remarks = [f"Categories not seen before count as missing: {some(unseen)}."] if unseen else []
    return features.with_columns(values, recoded), wanted, remarks
