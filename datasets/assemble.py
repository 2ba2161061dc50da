"""From a table to a data set: give each column its role, set aside what has none, and say so."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from orderwood.datasets import features, limits, roles
from orderwood.datasets.annotate import Given, annotate, is_hierarchical
from orderwood.datasets.cells import EMPTY, MISSING, Text
from orderwood.datasets.dataset import Annotations, Dataset
from orderwood.datasets.expected import Expected, as_expected, check_places, expected_columns
from orderwood.datasets.reading import Reading, Task
from orderwood.datasets.table import Table
from orderwood.errors import InputError, counted, quoted, some
from orderwood.hierarchy.dag import ROOT


def assemble(
    table: Table,
    task: Task,
    reading: Reading,
    y: Given = None,
    groups: Text | None = None,
    expected: Expected | None = None,
) -> Dataset:
    """`y` and `groups` stand in for columns. With `expected`, the features are those, found by name."""
    if not table.rows:
        raise InputError(f"{table.name} has no samples. Give a table with a row for each.")
    id_column = table.id if reading.id is None else table.find_one(reading.id, "id")
    group_column = None if reading.group is None else table.find_one(reading.group, "group")
    ignored = {column for name in reading.ignore for column in table.find(name, "ignore")}
    nominal = {column for name in reading.nominal for column in table.find(name, "nominal")}
    certain = nominal | {column for name in reading.feature for column in table.find(name, "feature")}
    if expected is not None:
        by_name = expected_columns(table, expected)
        certain |= set(by_name.values())
        nominal |= {column for name, column in by_name.items() if expected[name] is not None}
    taken = ignored | {column for column in (id_column, group_column, table.id) if column is not None}
    individuals = roles.individual_columns(table, ignored | certain)
    label_column, remarks = _label_column(table, task, reading, y, taken | certain | set(individuals))
    if group_column is None and groups is None and task != "unlabelled":
        group_column = _evident_group(table, [column for column in individuals if column != label_column])
        if group_column is not None:
            taken.add(group_column)
            remarks.append(
                f"Samples of one {table.title(group_column)!r} stay in one fold; --ignore it if they are independent."
            )
    taken |= {column for column in (label_column, table.label) if column is not None}
    if label_column is not None and label_column in ignored:
        raise InputError(f"{table.name}: {table.called(label_column)} is given to both --label and --ignore. Drop one.")

    reasons = dict.fromkeys(sorted(ignored), "--ignore")
    if table.label not in (None, label_column, group_column):
        reasons.setdefault(table.label, "the file's own label")
    for role, given in (("labels", y), ("groups", groups)):
        if isinstance(given, Text):
            reasons |= dict.fromkeys(_copies(table, given, taken | certain), f"the same as the {role}")
    undecided = sorted(table.texts.keys() - {*taken, *certain, *reasons, *table.metadata})
    identifiers = roles.identifier_columns(table, undecided)
    if id_column is None:
        id_column = next((column for column in identifiers if table.texts[column].counts.max() == 1), None)
    if id_column is not None and id_column not in table.metadata:
        reasons[id_column] = "the samples' IDs"
    reasons = identifiers | reasons
    excluded = (taken | table.metadata | set(reasons)) - (certain - taken)
    columns = [column for column in range(len(table.names)) if column not in excluded]

    if y is None and label_column is not None:
        y = table.text(label_column)
    found, table, keep = _labelled(table, task, reading, y, label_column, id_column)
    if group_column is not None:
        groups = table.text(group_column)
    elif groups is not None:
        groups = groups.take(keep)

    if expected is not None:
        extra = [column for column in columns if column not in certain]
        check_places(table, list(by_name.values()), extra, taken)
        reasons |= dict.fromkeys(extra, "not among the features expected")
        columns = list(by_name.values())
    if not columns:
        raise InputError(f"{table.name} has no feature columns. Check its separator, and the columns that you named.")
    values, categories = features.pack(table, columns, nominal)
    written = y.take(keep) if isinstance(y, Text) and found is not None else None
    if giveaways := roles.giveaways(table, columns, values, written, certain):
        reasons |= giveaways
        columns = [column for column in columns if column not in reasons]
        values, categories = features.pack(table, columns, nominal)
    missing = features.count_missing(table, columns, values)
    names = features.distinct_names([table.title(column) for column in columns])
    if expected is not None:
        names = tuple(expected)
        values, categories, unseen = as_expected(table, columns, values, categories, expected)
        remarks += unseen

    dataset = Dataset(
        table.name,
        None,
        values,
        names,
        categories,
        labels=_names(table, found, label_column) if isinstance(found, Text) else None,
        annotations=found if isinstance(found, Annotations) else None,
        groups=None if groups is None else _groups(table, groups, group_column),
        ids=None if id_column is None else _names(table, table.text(id_column), id_column),
        file_rows=table.kept,
    )
    origin = "" if label_column is None or found is None else f" from {table.called(label_column)}"
    set_aside = [*_by_reason(table, reasons), *table.set_aside]
    remarks = [*table.notices, *remarks, *_class_remarks(found)]
    lines = summary(dataset, missing, origin), set_aside and f"Set aside: {'; '.join(set_aside)}.", " ".join(remarks)
    return replace(dataset, notices=tuple(line for line in lines if line))


def summary(dataset: Dataset, missing: int = 0, origin: str = "") -> str:
    nominal = [dataset.feature_names[column] for column in dataset.categories]
    details = [f"{len(nominal):,} nominal" + (f": {some(nominal)}" if len(nominal) <= 5 else "")] if nominal else []
    details += [counted(missing, "missing value")] if missing else []
    parts = [
        counted(len(dataset.values), "sample"),
        counted(dataset.values.shape[1], "feature") + (f" ({'; '.join(details)})" if details else ""),
    ]
    if dataset.labels is not None:
        parts.append(counted(len(np.unique(dataset.labels)), "class") + origin)
    if dataset.annotations is not None:
        parts.append(f"a hierarchy of {counted(len(dataset.annotations.hierarchy), 'label')}{origin}")
    if dataset.groups is not None:
        parts.append(counted(len(np.unique(dataset.groups)), "group"))
    return f"{dataset.name}: {', '.join(parts)}."


def _label_column(
    table: Table, task: Task, reading: Reading, y: Given, taken: set[int]
) -> tuple[int | None, list[str]]:
    if reading.label is not None:
        if y is not None or reading.annotations is not None:
            raise InputError("The labels are given twice. Give one of --label, --annotations and y.")
        if task == "unlabelled" and reading.label.casefold() not in map(str.casefold, table.names):
            return None, []
        return table.find_one(reading.label, "label"), []
    if y is not None or reading.annotations is not None:
        return None, []
    if table.label is not None:
        return table.label, []
    found = roles.evident_label(table, taken, paths=task != "classes")
    if isinstance(found, int):
        return found, []
    if task in ("classes", "hierarchy"):
        raise InputError(found.message)
    return None, [found.message] if task == "either" else []


def _evident_group(table: Table, individuals: list[int]) -> int | None:
    """Left ungrouped, one patient's samples would be on both sides of a fold."""
    if len(individuals) > 1:
        names = some([table.title(column) for column in individuals])
        raise InputError(f"{table.name}: {names} each name individuals with several samples. Give one to --group.")
    return individuals[0] if individuals else None


def _labelled(
    table: Table, task: Task, reading: Reading, y: Given, label_column: int | None, id_column: int | None
) -> tuple[Text | Annotations | None, Table, NDArray[np.bool_]]:
    """The labels of the rows that have any, the table of those rows, and which they are."""
    everything = np.ones(table.rows, np.bool_)
    if task == "unlabelled" or (y is None and reading.annotations is None):
        aside = () if label_column is None else (f"{table.called(label_column)} (labels)",)
        return None, replace(table, set_aside=table.set_aside + aside), everything
    found: Text | Annotations
    if is_hierarchical(table, task, reading, y):
        found, keep, table = annotate(table, reading, y, id_column)
    else:
        assert isinstance(y, Text)
        text = y.without(frozenset({"?"}))
        keep = text.codes != EMPTY
        found = text.take(keep)
        _check_classes(table, found, label_column)
    if not keep.any():
        if task == "either":
            return None, table, everything
        raise InputError(f"{table.name}: no sample has a label. Check --label; new samples go to `orderwood predict`.")
    if not keep.all():
        lacking = f"{counted(int((~keep).sum()), 'row')} with no label (first: {table.place(int(np.argmin(keep)))})"
        table = replace(table, set_aside=(*table.set_aside, lacking))
    return found, table.take(keep), keep


def _check_classes(table: Table, labels: Text, column: int | None) -> None:
    distinct = len(labels.levels)
    if distinct > limits.CLASSES or distinct == len(labels) > 20:
        raise InputError(
            f"{table.name}: {'y' if column is None else table.called(column)} has {distinct:,} distinct values in "
            f"{len(labels):,} rows ({some(labels.levels, 3)}), so it is probably not the label. Classes must repeat, "
            f"and the limit is {limits.CLASSES:,}. Give the column of classes to --label."
        )


def _class_remarks(labels: Text | Annotations | None) -> list[str]:
    if labels is None:
        return []
    names = labels.levels if isinstance(labels, Text) else labels.hierarchy.names
    alike = defaultdict(list)
    for name in sorted(names):
        alike[" ".join(normalize("NFKC", name).casefold().split())].append(name)
    remarks = []
    if twins := [name for group in alike.values() if len(group) > 1 for name in group]:
        remarks.append(f"Names that differ only in case or spacing stay distinct: {some(twins, 8)}.")
    if isinstance(labels, Annotations) and set(labels.hierarchy.parents) == {(ROOT,)}:
        remarks.append("No label has a parent: write paths as a/b/c, or give --hierarchy.")
    if odd := sorted(MISSING.intersection(names)):
        remarks.append(f"{some(odd)} is taken as a class; a missing label is an empty cell.")
    return remarks


def _names(table: Table, text: Text, column: int | None) -> NDArray[np.str_]:
    if text.levels and len(longest := max(text.levels, key=len)) > limits.NAME_LENGTH:
        problem = f"{quoted(longest)} is no name: it has over {limits.NAME_LENGTH:,} characters. Shorten it."
        raise _error(table, text.first_row(text.levels.index(longest)), column, problem)
    return text.strings()


def _groups(table: Table, groups: Text, column: int | None) -> NDArray[np.str_]:
    if (groups.codes == EMPTY).any():
        raise _error(
            table,
            groups.first_row(EMPTY),
            column,
            "the sample has no group. Give every sample one, or --ignore the column.",
        )
    return _names(table, groups, column)


def _error(table: Table, row: int, column: int | None, problem: str) -> InputError:
    return (
        InputError(f"{table.name}, {table.place(row)}: {problem}")
        if column is None
        else table.error(row, column, problem)
    )


def _copies(table: Table, given: Text, taken: set[int]) -> list[int]:
    """The columns that hold `given` itself, as when a whole data frame is passed beside one of its columns."""
    alike = [at for at, text in table.texts.items() if at not in taken and set(text.levels) == set(given.levels)]
    return [at for at in alike if np.array_equal(table.texts[at].strings(), given.strings())]


def _by_reason(table: Table, reasons: Mapping[int, str]) -> list[str]:
    grouped = defaultdict(list)
    for column in sorted(reasons):
        grouped[reasons[column]].append(table.title(column))
    return [f"{some(titles)} ({reason})" for reason, titles in grouped.items()]
