"""Make the data set that a schema describes, and say what was understood."""

from collections import defaultdict
from dataclasses import replace
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from orderwood.datasets import features, limits
from orderwood.datasets.cells import EMPTY, MISSING, Text
from orderwood.datasets.dataset import Annotations, Dataset
from orderwood.datasets.schema.expected import Expected, as_expected
from orderwood.datasets.schema.schema import Schema
from orderwood.datasets.table import Table
from orderwood.errors import InputError, counted, quoted, some
from orderwood.hierarchy.dag import ROOT


def apply(
    table: Table, schema: Schema, labels: Text | Annotations | None, groups: Text | None, expected: Expected | None
) -> Dataset:
    """`labels` and `groups` have a value for each row of the table. The groups of the schema go first."""
    if not (columns := list(schema.features)):
        raise InputError(f"{table.name} has no feature columns. Check its separator, and the columns that you named.")
    values, categories = features.pack(table, columns, schema.nominal)
    missing, remarks = features.count_missing(table, columns, values), [*table.notices]
    names = features.distinct_names([table.title(column) for column in columns])
    if expected is not None:
        names = tuple(expected)
        values, categories, unseen = as_expected(table, columns, values, categories, expected)
        remarks += unseen
    label, id_column, group = (next(iter(schema.with_role(role)), None) for role in ("label", "id", "group"))
    groups = groups if group is None else table.text(group)
    dataset = Dataset(
        table.name,
        None,
        values,
        names,
        categories,
        labels=_names(table, labels, label) if isinstance(labels, Text) else None,
        annotations=labels if isinstance(labels, Annotations) else None,
        groups=None if groups is None else _groups(table, groups, group),
        ids=None if id_column is None else _names(table, table.text(id_column), id_column),
        file_rows=table.kept,
        schema=schema,
    )
    origin = _origin(table, schema) if labels is not None else ""
    set_aside = [*_set_aside(table, schema, labels is None), *table.set_aside]
    remarks += [*_schema_remarks(schema, names), *_class_remarks(labels)]
    lines = summary(dataset, missing, origin), set_aside and f"Set aside: {'; '.join(set_aside)}.", " ".join(remarks)
    return replace(dataset, notices=tuple(line for line in lines if line))


def summary(dataset: Dataset, missing: int = 0, origin: str = "") -> str:
    nominal = [dataset.feature_names[column] for column in dataset.categories]
    details = [f"{len(nominal):,} nominal" + (f": {some(nominal)}" if len(nominal) <= 5 else "")] if nominal else []
    details += [counted(missing, "missing value")] if missing else []
    details += [f"layer {quoted(layer)}"] if (layer := dataset.schema and dataset.schema.layer) else []
    parts = [
        counted(dataset.rows, "sample"),
        counted(dataset.values.shape[1], "feature") + (f" ({'; '.join(details)})" if details else ""),
    ]
    if dataset.labels is not None:
        parts.append(counted(len(np.unique(dataset.labels)), "class") + origin)
    if dataset.annotations is not None:
        parts.append(f"a hierarchy of {counted(len(dataset.annotations.hierarchy), 'label')}{origin}")
    if dataset.groups is not None:
        parts.append(counted(len(np.unique(dataset.groups)), "group"))
    return f"{dataset.name}: {', '.join(parts)}."


def _origin(table: Table, schema: Schema) -> str:
    columns = schema.with_role("label")
    if len(columns) > 1:
        return f" from the columns {some([table.title(column) for column in columns])}"
    return f" from {table.called(columns[0])}" if columns else ""


def _set_aside(table: Table, schema: Schema, unlabelled: bool) -> list[str]:
    grouped = defaultdict(list)
    for column in sorted(schema.columns, key=lambda column: column.number):
        if column.role == "set aside":
            grouped[column.reason].append(column.name)
        elif column.role == "id" and column.number - 1 not in table.metadata:
            grouped["the samples' IDs"].append(column.name)
        elif column.role == "label" and unlabelled:
            grouped["labels"].append(column.name)
    return [f"{some(titles)} ({reason})" for reason, titles in grouped.items()]


def _schema_remarks(schema: Schema, names: tuple[str, ...]) -> list[str]:
    remarks = [
        f"Samples of one {column.name!r} stay in one fold, since {column.reason}; --ignore it if they are independent."
        for column in schema.columns
        if column.role == "group" and column.reason
    ]
    if schema.naming:
        remarks.append(f"Features are named by {quoted(schema.naming)}.")
    if schema.anonymous:
        remarks.append("No column names the features, so a model could not find them in other data.")
    if twins := features.ambiguous_names(names):
        remarks.append(
            f"Names of several features: {some(twins)}. Other data must list all features in the same order."
        )
    return remarks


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
