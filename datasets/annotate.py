"""Attach examples to a hierarchy: from a column of labels or paths, or from an annotation file."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from orderwood.datasets import hierarchy_files, label_files, limits
from orderwood.datasets.cells import MISSING, Text
from orderwood.datasets.dataset import Annotations
from orderwood.datasets.ontology import ROOT_NAME, Ontology, build, path_edges, path_steps
from orderwood.datasets.reading import Reading, Task
from orderwood.datasets.table import Table
from orderwood.errors import InputError, counted, quoted, some
from orderwood.hierarchy.dag import ROOT, Hierarchy, LabelSets

Given = Text | Annotations | Sequence[Sequence[str]] | None

_BETWEEN_LABELS = re.compile(r"[@;|]")
# How pandas writes a cell that holds a list, tuple, set or array of names; JSON's lists look the same.
_STRING = r"""'[^']++'|"[^"]++\""""
_PYTHON_LIST = re.compile(rf"[\[({{]\s*+(?:(?:{_STRING})[,\s]*+)*+[\])}}]")


def is_hierarchical(table: Table, task: Task, reading: Reading, y: Given) -> bool:
    stated = table.ontology or reading.hierarchy or reading.annotations or not isinstance(y, Text)
    if stated and task == "classes":
        raise InputError(
            f"{table.name} has hierarchical labels, and this needs one class for each sample. "
            "Use `orderwood compare`, or give a column of classes to --label."
        )
    if stated or task != "either":
        return task != "classes"
    assert isinstance(y, Text)
    tops = [level.partition("/")[0] for level in y.levels if "/" in level]
    return 2 * len(tops) > len(y.levels) and len(set(tops)) < len(tops)


def annotate(
    table: Table, reading: Reading, y: Given, id_column: int | None
) -> tuple[Annotations, NDArray[np.bool_], Table]:
    """The annotations of the rows that have any, which rows those are, and the table with what was set aside."""
    if isinstance(y, Annotations):
        y, rare = without_rare(y, reading.min_examples or 0)
        return y, np.ones(table.rows, np.bool_), replace(table, set_aside=(*table.set_aside, *rare))
    label_files.check_options(reading)
    ontology = table.ontology if reading.hierarchy is None else hierarchy_files.read_hierarchy(reading)
    known = set() if ontology is None else {name for edge in ontology.edges for name in edge}
    set_aside: list[str] = []
    if y is None:
        y, set_aside = label_files.read_annotations(table, id_column, reading, known)
    if isinstance(y, Text):
        cells = [*(split_labels(level, known) for level in y.levels), []]
        rows = [cells[code] for code in y.codes]
    else:
        from_file = reading.annotations is not None
        rows = [
            [name for cell in row for name in (split_labels(cell, known) if from_file else [cell]) if name] for row in y
        ]
    written = Counter(name for row in rows for name in row)

    def place(name: str) -> str:
        at = table.place(next(at for at, row in enumerate(rows) if name in row))
        return reading.annotations or f"{table.name}, {at}"

    if ontology is None:
        paths = {name: _steps(partial(place, name), name) for name in written if name not in MISSING}
        if (tops := len({steps[0] for steps in paths.values() if steps})) > limits.CLASSES:
            raise InputError(
                f"{table.name}: {tops:,} distinct top labels ({some(paths, 3)}) are over the limit of "
                f"{limits.CLASSES:,}, so this is probably the wrong column. Give the column of paths to --label."
            )
        aliases = {name: ("/".join(steps),) if steps else () for name, steps in paths.items()}
        ontology = Ontology(table.name, path_edges(paths.values()), aliases=aliases)
    hierarchy = build(ontology.name, ontology.edges)
    meanings = {name: _meaning(name, hierarchy, ontology) for name in written}
    unknown = [name for name, labels in meanings.items() if labels is None]
    if unknown and ontology.declared:
        raise InputError(
            f"{place(unknown[0])}: the label {quoted(unknown[0])} is not in the hierarchy. Declare it, or correct it."
        )
    if unknown and not any(meanings.values()):
        raise InputError(
            f"None of the labels ({some(unknown, 3)}) is in {ontology.name} ({some(hierarchy.names, 3)}). "
            "Give the hierarchy that they come from."
        )
    for reason in dict.fromkeys(ontology.left_out.get(name, "unknown") for name in unknown):
        names = [name for name in unknown if ontology.left_out.get(name, "unknown") == reason]
        uses = counted(sum(written[name] for name in names), "annotation")
        set_aside.append(f"{uses} to {counted(len(names), f'{reason} term')} ({some(names, 3)})")

    label_sets = hierarchy.close([[label for name in row for label in meanings[name] or ()] for row in rows])
    least = int(not ontology.declared) if reading.min_examples is None else reading.min_examples
    titles = tuple(ontology.titles.get(name, name) for name in hierarchy.names) if ontology.titles else None
    annotations, rare = without_rare(Annotations(hierarchy, label_sets, titles), least)
    starts = annotations.label_sets.starts
    keep = np.diff(starts) > 0
    label_sets = replace(annotations.label_sets, starts=np.append(starts[:-1][keep], starts[-1]))
    table = replace(table, set_aside=(*table.set_aside, *set_aside, *rare))
    return replace(annotations, label_sets=label_sets), keep, table


def without_rare(annotations: Annotations, least: int) -> tuple[Annotations, list[str]]:
    """Only the labels with at least `least` examples, which includes their ancestors, and what that set aside."""
    hierarchy, label_sets = annotations.hierarchy, annotations.label_sets
    examples = np.bincount(label_sets.labels, minlength=len(hierarchy))
    keep = examples >= least
    if keep.all():
        return annotations, []
    if examples.any() and not keep.any():
        raise InputError(f"No label has {least:,} examples; the most is {examples.max():,}. Lower --min-examples.")
    position = np.append(np.cumsum(keep) - 1, ROOT)
    labels = np.flatnonzero(keep).tolist()
    smaller = Hierarchy(
        tuple(hierarchy.names[label] for label in labels),
        tuple(tuple(position[list(hierarchy.parents[label])].tolist()) for label in labels),
    )
    stays = keep[label_sets.labels]
    starts = np.append(0, np.cumsum(stays))[label_sets.starts]
    label_sets = LabelSets(starts, position[label_sets.labels[stays]].astype(np.int32), len(labels))
    titles = annotations.titles and tuple(annotations.titles[label] for label in labels)
    lack = "no example" if least == 1 else f"fewer than {least:,} examples"
    return Annotations(smaller, label_sets, titles), [f"{counted(len(keep) - len(labels), 'label')} with {lack}"]


def split_labels(cell: str, known: set[str | None]) -> list[str]:
    """The labels in one cell. A comma parts them only between known labels, or between whole paths."""
    if cell in known:
        return [cell]
    if _PYTHON_LIST.fullmatch(cell):
        return [quoted_name[1:-1].strip() for quoted_name in re.findall(_STRING, cell)]
    names = [name for name in map(str.strip, _BETWEEN_LABELS.split(cell)) if name]
    if len(names) == 1 and "," in cell:
        parts = [name for name in map(str.strip, cell.split(",")) if name]
        if any(name in known for name in parts) if known else all("/" in name for name in parts):
            return parts
    return names


def _steps(place: Callable[[], str], path: str) -> list[str]:
    try:
        return path_steps(path)
    except InputError as error:
        raise InputError(f"{place()}: {error}") from None


def _meaning(name: str, hierarchy: Hierarchy, ontology: Ontology) -> list[int] | None:
    """The labels that a written name stands for; None if it is unknown."""
    index = hierarchy.index
    if name in index:
        return [index[name]]
    if name in ontology.aliases:
        return [index[own] for own in ontology.aliases[name]]
    if name == ROOT_NAME or name in MISSING:
        return []
    # A path through a hierarchy that names its labels by their last step.
    steps = [index.get(step.strip()) for step in name.removeprefix(f"{ROOT_NAME}/").split("/")]
    if len(steps) > 1 and None not in steps:
        return [step for step in steps if step is not None]
    return None
