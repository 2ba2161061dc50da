"""The one door through which all data comes."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from orderwood.datasets import download, files, formats, generate, memory, samples
from orderwood.datasets.assemble import assemble, summary
from orderwood.datasets.dataset import Dataset
from orderwood.datasets.expected import Expected
from orderwood.datasets.named import BUNDLED_LABELS, catalogue
from orderwood.datasets.reading import Reading, Task
from orderwood.errors import InputError

_DEFAULT = Reading()


def load(
    data: Any,
    y: Any = None,
    *,
    task: Task,
    reading: Reading = _DEFAULT,
    groups: Any = None,
    features: Expected | None = None,
) -> Dataset:
    """Read a file, a named data set, an array or a data frame.

    Parameters
    ----------
    data
        A path, a name from `catalogue`, an array, a sparse matrix, a pandas, polars or Arrow table, or a `Dataset`.
        An array of float32 or float64 in C order is not copied.
    y, groups
        A label, and a group, for each row, or the name of the column that holds them. For a hierarchy, a row's
        label is a path or a list of paths.
    task
        ``"classes"`` gives `labels`, ``"hierarchy"`` gives `annotations`, ``"either"`` whichever the data has, and
        ``"unlabelled"`` neither, and keeps every row.
    features
        The features that a model expects: each name with its levels, or with `None` if it is numeric. The result
        has exactly these, in this order and with these codes.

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
    # Levels that read as numbers, such as 01, keep their spelling only if the reader knows them for text.
    categorical = [name for name, levels in (features or {}).items() if levels and not all(map(_is_plain, levels))]
    if isinstance(data, str | os.PathLike):
        data, source, reading = _resolve(os.fspath(data), reading, needs_label=y is None)
    if isinstance(data, Dataset):
        if y is None and groups is None and features is None and reading == _DEFAULT:
            return _for_task(data, task)
        table, source = memory.dataset_table(data), data.source
        y = data.annotations if y is None and reading.label is None else y
        groups = data.groups if groups is None and reading.group is None else groups
    elif isinstance(data, Path):
        table = formats.read_table(data, replace(reading, nominal=(*reading.nominal, *categorical)))
        table = table if source is None or Path(source).is_absolute() else replace(table, name=source)
    else:
        own_names = [str(name) for given in (y, groups) if (name := getattr(given, "name", None))]
        memory.check_order(data, "y", y)
        memory.check_order(data, "groups", groups)
        table = memory.read_object(data, reading, own_names)
    if reading.samples is not None:
        table, reading = samples.join(table, formats.read_sheet(reading.samples), reading)
    labels = None if y is None else memory.labels(y, table.rows)
    grouping = None if groups is None else memory.vector("groups", groups, table.rows)
    return replace(assemble(table, task, reading, labels, grouping, features), source=source)


def _resolve(name: str, reading: Reading, needs_label: bool) -> tuple[Path | Dataset, str, Reading]:
    """The file or generated data that `name` means, and its `Dataset.source`. A file goes before a named set."""
    entry = next((entry for entry in catalogue() if entry.name == name), None)
    if entry is None or Path(name).is_file():
        path = files.existing(name, "Give the path of a file, or a name from `orderwood datasets`.")
        return path, str(path.absolute()), reading
    if entry.origin == "generated":
        made = getattr(generate, name)()
        return replace(made, source=name, notices=(summary(made),)), name, reading
    if entry.origin == "download":
        return download.fetch(name), name, reading
    if needs_label and reading.label is None and reading.annotations is None:
        reading = replace(reading, label=BUNDLED_LABELS[name])
    return Path(__file__).with_name("data") / f"{name}.csv.gz", name, reading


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
