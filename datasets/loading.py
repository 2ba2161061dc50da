"""The one door through which all data comes: parse it into a table, infer a schema, and apply that."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from orderwood.datasets import generate
from orderwood.datasets.catalogue import download
from orderwood.datasets.catalogue.entries import BUNDLED, BUNDLED_LABELS, catalogue
from orderwood.datasets.cells import Text
from orderwood.datasets.dataset import Annotations, Dataset
from orderwood.datasets.formats import anndata, choose, embeddings, files, memory, samples
from orderwood.datasets.labels import given
from orderwood.datasets.labels.from_table import read_labels
from orderwood.datasets.reading import Reading, Task
from orderwood.datasets.schema import leaks
from orderwood.datasets.schema.apply import apply, summary
from orderwood.datasets.schema.expected import Expected, among_columns
from orderwood.datasets.schema.infer import asked_for, infer
from orderwood.datasets.table import Table
from orderwood.errors import InputError, some

_DEFAULT = Reading()


def load(
    data: Any,
    y: Any = None,
    *,
    task: Task,
    reading: Reading = _DEFAULT,
    groups: Any = None,
    features: Expected | None = None,
    trained: Mapping[str, Any] | None = None,
    allow_missing: bool = False,
) -> Dataset:
    """Read a file, a named data set, an array or a data frame.

    Parameters
    ----------
    data
        A path, a name from `catalogue`, an array, a sparse matrix, a pandas, polars or Arrow table, or a `Dataset`.
        An array of float32 or float64 in C order is not copied.
    y, groups
        A label, and a group, for each row, or the name of the column that holds them. For a hierarchy, a row's
        label is a path or a list of paths; a matrix has a column for each level, or of 0 and 1 for each label.
    task
        ``"classes"`` gives `labels`, ``"hierarchy"`` gives `annotations`, ``"either"`` whichever the data has, and
        ``"unlabelled"`` neither, and keeps every row.
    features
        The features that a model expects: each name with its levels, or with `None` if it is numeric. The result
        has exactly these, in this order and with these codes.
    trained
        The recorded schema of that model's training data, whose layer is read again; empty if it has none.
    allow_missing
        The result has only those of `features` that the data has.

    Examples
    --------
    >>> load("optdigits", task="classes").values.shape
    (5620, 64)
    """
    if task not in get_args(Task):
        raise InputError(f"The task {task!r} is not one of {', '.join(get_args(Task))}.")
    if isinstance(y, str):
        y, reading = None, replace(reading, label=y)
    if isinstance(groups, str):
        groups, reading = None, replace(reading, group=groups)
    if groups is not None and reading.group is not None:
        raise InputError("The groups are given twice. Give `group` or `groups`.")
    source = None
    if isinstance(data, str | os.PathLike):
        data, source, reading = _resolve(os.fspath(data), reading, needs_label=y is None)
    if isinstance(data, Dataset):
        if y is None and groups is None and features is None and replace(reading, split_copies=False) == _DEFAULT:
            return _for_task(data, task)
        y = data.annotations if y is None and reading.label is None and task != "unlabelled" else y
        groups = data.groups if groups is None and reading.group is None else groups
        source = data.source
    if trained is not None and reading.layer is None and anndata.is_anndata(data):
        reading = replace(reading, layer=trained.get("layer"))
    table = _parse(data, reading, y, groups, features or {})
    if isinstance(data, Path) and not Path(str(source)).is_absolute():
        table = replace(table, name=str(source))
    if trained == {} and table.layers and reading.layer is None:
        raise InputError(
            f"{table.name} has layers ({some(table.layers)}), and the model is too old to say which it was fitted on. "
            "Give --layer NAME, or --layer X."
        )
    if reading.ids is not None:
        table = embeddings.read_ids(table, reading.ids)
    if reading.samples is not None:
        table, reading = samples.join(table, choose.read_sheet(reading.samples), reading, features or ())
    if features is not None and allow_missing:
        features = among_columns(table, features)
    labels = None if y is None else given.read_given(y, table.rows)
    grouping = None if groups is None else memory.vector("groups", groups, table.rows)
    return replace(_from_table(table, task, reading, labels, grouping, features), source=source)


def _parse(data: Any, reading: Reading, y: Any, groups: Any, features: Expected) -> Table:
    if isinstance(data, Path):
        # Levels that read as numbers, such as 01, keep their spelling only if the reader knows them for text.
        categorical = [name for name, levels in features.items() if levels and not all(map(_is_plain, levels))]
        return choose.read_table(data, replace(reading, nominal=(*reading.nominal, *categorical)))
    is_cells = anndata.is_anndata(data)
    choose.check_options(reading, f"the data is a {type(data).__name__} in memory", *["layer"] * is_cells)
    if isinstance(data, Dataset):
        return memory.dataset_table(data)
    memory.check_order(data, "y", y)
    memory.check_order(data, "groups", groups)
    if is_cells:
        return anndata.read_object("AnnData", data, reading.layer)
    return memory.read_object(data, reading, [str(name) for own in (y, groups) if (name := getattr(own, "name", None))])


def _from_table(
    table: Table, task: Task, reading: Reading, y: given.Given | None, groups: Text | None, expected: Expected | None
) -> Dataset:
    if not table.rows:
        raise InputError(f"{table.name} has no samples. Give a table with a row for each.")
    schema, remarks = infer(table, task, reading, y, groups, expected)
    labels, table, kept = read_labels(table, schema, task, reading, y)
    table = replace(table, notices=(*table.notices, *remarks))
    if expected is None:
        certain = asked_for(table, reading, "feature") | asked_for(table, reading, "nominal")
        needs_groups = groups is None and not schema.with_role("group")
        schema = leaks.guard(table, schema, _classes(labels), certain, needs_groups)
    return apply(table, schema, labels, None if groups is None else groups.take(kept), expected)


def _classes(labels: Text | Annotations | None) -> NDArray[np.intp] | None:
    """A number for each row's class, or set of labels."""
    if not isinstance(labels, Annotations):
        return None if labels is None else labels.codes
    sets, numbers = labels.label_sets, dict[bytes, int]()
    return np.array([numbers.setdefault(sets[row].tobytes(), len(numbers)) for row in range(len(sets))], np.intp)


def _resolve(name: str, reading: Reading, needs_label: bool) -> tuple[Path | Dataset, str, Reading]:
    """The file or generated data that `name` means, and its `Dataset.source`. A file goes before a named set."""
    entry = next((entry for entry in catalogue() if entry.name == name), None)
    if entry is None or Path(name).is_file():
        path = files.existing(name, "Give the path of a file, or a name from `orderwood datasets`.", or_folder=True)
        return path, str(path.absolute()), reading
    if entry.origin == "generated":
        made = getattr(generate, name)()
        return replace(made, source=name, notices=(summary(made),)), name, reading
    if entry.origin == "download":
        return download.fetch(name), name, reading
    if needs_label and reading.label is None and reading.annotations is None:
        reading = replace(reading, label=BUNDLED_LABELS[name])
    return BUNDLED / f"{name}.csv.gz", name, reading


def _is_plain(level: str) -> bool:
    return level.isdecimal() and len(level) < 10 and level == str(int(level))


def _for_task(dataset: Dataset, task: Task) -> Dataset:
    if task == "classes" and dataset.labels is None:
        advice = "Use `orderwood compare`." if dataset.annotations else "Give the classes as y."
        raise InputError(f"{dataset.name} does not have one class for each sample. {advice}")
    if task == "hierarchy" and dataset.annotations is None:
        advice = "Give the labels as y." if dataset.labels is None else "Use `orderwood screen`."
        raise InputError(f"{dataset.name} has no hierarchy of labels. {advice}")
    return dataset
