"""The labels of a table's rows: classes, or labels in a hierarchy. A row with none is set aside."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from orderwood.datasets import limits
from orderwood.datasets.cells import EMPTY, Text
from orderwood.datasets.dataset import Annotations
from orderwood.datasets.formats import choose, declared, files, mulan
from orderwood.datasets.labels import annotation_files, given
from orderwood.datasets.labels.annotate import attach, without_rare
from orderwood.datasets.labels.edge_lists import read_edge_list
from orderwood.datasets.labels.given import Given
from orderwood.datasets.labels.obo import read_obo
from orderwood.datasets.labels.ontology import Ontology, upright
from orderwood.datasets.reading import Reading, Task
from orderwood.datasets.schema.schema import Schema
from orderwood.datasets.table import Table
from orderwood.errors import InputError, counted, some

HIERARCHY_OPTIONS = ("hierarchy", "annotations", "evidence", "namespace", "min_examples")


def read_labels(
    table: Table, schema: Schema, task: Task, reading: Reading, y: Given | None
) -> tuple[Text | Annotations | None, Table, NDArray[np.bool_]]:
    """The labels of the rows that have any, the table of those rows, and which they are."""
    everything, columns = np.ones(table.rows, np.bool_), schema.with_role("label")
    if task == "unlabelled" or (y is None and not columns and reading.annotations is None):
        reading.refuse(HIERARCHY_OPTIONS, "no labels are read")
        return None, table, everything
    if columns:
        texts = {table.title(column): table.text(column) for column in columns}
        y = given.from_columns(table.name, texts) if len(columns) > 1 else table.text(columns[0])
    found: Text | Annotations
    if _is_hierarchical(table, task, reading, y):
        found, keep, table = _annotate(table, reading, y, next(iter(schema.with_role("id")), None))
    else:
        assert isinstance(y, Text)
        reading.refuse(HIERARCHY_OPTIONS, f"{table.name} has one class for each sample, and no hierarchy")
        text = y.without(frozenset({"?"}))
        found = text.take(keep := text.codes != EMPTY)
        _check_classes(table, found, table.called(columns[0]) if columns else "y")
    if not keep.any():
        if task == "either":
            return None, table, everything
        raise InputError(f"{table.name}: no sample has a label. Check --label; new samples go to `orderwood predict`.")
    if not keep.all():
        lacking = f"{counted(int((~keep).sum()), 'row')} with no label (first: {table.place(int(np.argmin(keep)))})"
        table = replace(table, set_aside=(*table.set_aside, lacking))
    return found, table.take(keep), keep


def _is_hierarchical(table: Table, task: Task, reading: Reading, y: Given | None) -> bool:
    stated = table.ontology or reading.hierarchy or reading.annotations or not isinstance(y, Text)
    if stated and task == "classes":
        raise InputError(
            f"{table.name} has hierarchical labels, and this needs one class for each sample. "
            "Use `orderwood compare`, or give one column of classes to --label."
        )
    if stated or task != "either":
        return task != "classes"
    assert isinstance(y, Text)
    return given.are_paths(y.levels)


def _annotate(
    table: Table, reading: Reading, y: Given | None, id_column: int | None
) -> tuple[Annotations, NDArray[np.bool_], Table]:
    for option, needed in (("evidence", "annotations"), ("namespace", "hierarchy")):
        reading.refuse([option] * (getattr(reading, needed) is None), f"it filters the file given to --{needed}")
    ontology, set_aside, remarks = _ontology(table, reading), list[str](), list[str]()
    keeps_all = isinstance(y, Annotations)
    if isinstance(y, Annotations) and ontology is not None:
        y = given.names_in(y)
    if not isinstance(y, Annotations):
        known = set() if ontology is None else {name for edge in ontology.edges for name in edge}
        if y is None:
            cells, set_aside = annotation_files.read_annotations(table, id_column, reading, known)
            y = [[label for cell in row for label in given.split_labels(cell, known)] for row in cells]
        rows = given.rows_of(y, known)
        if ontology is not None:
            ontology, remarks = upright(ontology, given.last_steps(rows))
        y, left = attach(
            table.name, rows, ontology, lambda row: str(reading.annotations or f"{table.name}, {table.place(row)}")
        )
        set_aside += left
    declares = keeps_all or (ontology is not None and ontology.declared)
    annotations, rare = without_rare(y, int(not declares) if reading.min_examples is None else reading.min_examples)
    starts = annotations.label_sets.starts
    keep = (np.diff(starts) > 0) | keeps_all
    label_sets = replace(annotations.label_sets, starts=np.append(starts[:-1][keep], starts[-1]))
    table = replace(table, set_aside=(*table.set_aside, *set_aside, *rare), notices=(*table.notices, *remarks))
    return replace(annotations, label_sets=label_sets), keep, table


def _ontology(table: Table, reading: Reading) -> Ontology | None:
    if reading.hierarchy is None or (table.ontology is not None and mulan.is_label_file(reading.hierarchy)):
        return table.ontology
    return read_ontology(reading)


def read_ontology(reading: Reading) -> Ontology:
    path = files.existing(str(reading.hierarchy))
    content = b"" if files.suffix(path) in choose.BINARY else files.read_text(path)
    if declared.format_of(path, content) == declared.OBO:
        return read_obo(path.name, content, reading.namespace)
    reading.refuse(["namespace"], f"{path.name} is no .obo file")
    return read_edge_list(choose.read_sheet(path, header=False))


def _check_classes(table: Table, labels: Text, called: str) -> None:
    distinct = len(labels.levels)
    if distinct > limits.CLASSES or distinct == len(labels) > 20:
        raise InputError(
            f"{table.name}: {called} has {distinct:,} distinct values in "
            f"{len(labels):,} rows ({some(labels.levels, 3)}), so it is probably not the label. Classes must repeat, "
            f"and the limit is {limits.CLASSES:,}. Give the column of classes to --label."
        )
