"""Give each column its role, from the options, the format and the names. `leaks` then looks at the values."""

from collections.abc import Collection

import numpy as np

from orderwood.datasets.cells import Text
from orderwood.datasets.reading import Reading, Task
from orderwood.datasets.schema import identifiers, roles
from orderwood.datasets.schema.expected import Expected, check_places, expected_columns
from orderwood.datasets.schema.schema import Column, Role, Schema
from orderwood.datasets.table import Table
from orderwood.errors import InputError, some

IGNORED = "--ignore"


def infer(
    table: Table, task: Task, reading: Reading, y: object, groups: Text | None, expected: Expected | None
) -> tuple[Schema, list[str]]:
    """The schema, and remarks on it. `y` and `groups` stand in for columns; `expected` features are found by name."""
    named = {"id": reading.id, "group": reading.group}
    id_column, group = (name and table.find_one(name, option) for option, name in named.items())
    id_column = table.id if reading.id is None else id_column
    ignored, nominal = (asked_for(table, reading, option) for option in ("ignore", "nominal"))
    certain = nominal | asked_for(table, reading, "feature")
    by_name = {} if expected is None else expected_columns(table, expected)
    certain |= set(by_name.values())
    nominal |= {column for name, column in by_name.items() if expected and expected[name] is not None}

    taken = ignored | {column for column in (id_column, group, table.id) if isinstance(column, int)}
    individuals = identifiers.individual_columns(table, ignored | certain)
    labels, remarks = _label_columns(table, task, reading, y is not None, taken | certain | set(individuals))
    for column in ignored.intersection(labels):
        raise InputError(f"{table.name}: {table.called(column)} is given to both --label and --ignore. Drop one.")
    found: dict[int, tuple[Role, str]] = dict.fromkeys(sorted(ignored), ("set aside", IGNORED))
    found |= {column: ("set aside", "the file's own label") for column in table.labels if column not in found}
    if group is None and groups is None and task != "unlabelled":
        found |= dict.fromkeys(_evident_group(table, individuals, labels), ("group", "its name is that of individuals"))
    taken |= {*found, *labels}
    for role, given in (("labels", y), ("groups", groups)):
        if isinstance(given, Text):
            found |= dict.fromkeys(_copies(table, given, taken | certain), ("set aside", f"the same as the {role}"))
    undecided = sorted(table.texts.keys() - {*taken, *certain, *found, *table.metadata})
    naming_rows = identifiers.identifier_columns(table, undecided)
    found |= {column: ("set aside", why) for column, why in naming_rows.items()}
    if id_column is None:
        id_column = next((column for column in naming_rows if table.texts[column].counts.max() == 1), None)

    columns = [Column(at + 1, table.title(at), role, why) for at, (role, why) in found.items()]
    given_roles: list[tuple[object, Role]] = [(id_column, "id"), (group, "group"), *((at, "label") for at in labels)]
    for at, role in given_roles:
        if isinstance(at, int):
            columns = [column for column in columns if (column.number - 1, column.role) != (at, "set aside")]
            columns.append(Column(at + 1, table.title(at), role))
    excluded = (taken | table.metadata | found.keys()) - (certain - taken)
    features = [column for column in range(len(table.names)) if column not in excluded]
    if expected is not None:
        extra = [column for column in features if column not in certain]
        check_places(table, list(by_name.values()), extra, taken)
        columns += [Column(at + 1, table.title(at), "set aside", "not among the features expected") for at in extra]
        features = list(by_name.values())
    schema = Schema(tuple(columns), tuple(features), frozenset(nominal), table.layer, table.naming, table.anonymous)
    return schema, remarks


def asked_for(table: Table, reading: Reading, option: str) -> set[int]:
    """The columns that a repeatable option names."""
    return {column for name in getattr(reading, option) for column in table.find(name, option)}


def _label_columns(
    table: Table, task: Task, reading: Reading, has_y: bool, taken: set[int]
) -> tuple[list[int], list[str]]:
    if reading.labels:
        if has_y or reading.annotations is not None:
            raise InputError("The labels are given twice. Give one of --label, --annotations and y.")
        present = set(map(str.casefold, table.names)) if task == "unlabelled" else None
        names = [name for name in reading.labels if present is None or name.casefold() in present]
        if len(set(columns := [table.find_one(name, "label") for name in names])) < len(columns):
            raise InputError(f"--label names one column twice: {some(names)}. Give each level once.")
        return columns, []
    if has_y or reading.annotations is not None:
        return [], []
    if table.labels:
        if task == "hierarchy":
            roles.check_not_multilabel(table)
        return list(table.labels), []
    found = roles.evident_label(table, taken, paths=task != "classes")
    if isinstance(found, int):
        return [found], []
    if task in ("classes", "hierarchy"):
        raise InputError(found.message)
    return [], [found.message] if task == "either" else []


def _evident_group(table: Table, individuals: list[int], labels: Collection[int]) -> list[int]:
    """Left ungrouped, one patient's samples would be on both sides of a fold."""
    if len(found := [column for column in individuals if column not in labels]) > 1:
        names = some([table.title(column) for column in found])
        raise InputError(f"{table.name}: {names} each name individuals with several samples. Give one to --group.")
    return found


def _copies(table: Table, given: Text, taken: set[int]) -> list[int]:
    """The columns that hold `given` itself, as when a whole data frame is passed beside one of its columns."""
    alike = [at for at, text in table.texts.items() if at not in taken and set(text.levels) == set(given.levels)]
    return [at for at in alike if np.array_equal(table.texts[at].strings(), given.strings())]
