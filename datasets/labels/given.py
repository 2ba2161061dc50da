"""Labels as users hold them: in cells of text, in a column for each level or label, or in Python's lists and arrays."""

import ast
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orderwood.datasets.cells import EMPTY, MISSING, Text, spell
from orderwood.datasets.dataset import Annotations
from orderwood.datasets.formats.memory import SEVERAL, series, vector
from orderwood.datasets.labels.annotate import Rows, Written, attach
from orderwood.datasets.labels.ontology import Ontology, split_outside_brackets, upright
from orderwood.errors import InputError, quoted
from orderwood.hierarchy.dag import ROOT, Edges, Hierarchy, LabelSets, named_edges
from orderwood.matrices.forms import compressed, is_sparse

# A cell for each example; labels that are already in a hierarchy; or each example's labels as they were written.
Given = Text | Annotations | Rows

# How pandas writes a cell that holds a list, tuple, set or array of names; JSON's lists look the same.
_STRING = r"""'[^']++'|"[^"]++\""""
_PYTHON_LIST = re.compile(rf"[\[({{]\s*+(?:(?:{_STRING})[,\s]*+)*+[\])}}]")
_FLAGS = {"0": False, "1": True, "0.0": False, "1.0": True, "false": False, "true": True}


def read_given(y: Any, rows: int | None = None) -> Given:
    """`y` as a Python caller gave it, for so many `rows`."""
    found = y if isinstance(y, Annotations) else _read(y, rows)
    if rows not in (None, size := len(found.label_sets if isinstance(found, Annotations) else found)):
        raise InputError(f"`y` has {size:,} entries, but the data has {rows:,} rows. Give one for each row.")
    return found


def _read(y: Any, rows: int | None) -> Given:
    if is_sparse(y) and y.ndim == 2 and y.shape[1] > 1 and np.isin((y := compressed(y)).data, 1).all():
        sets = LabelSets(y.indptr.astype(np.int64), y.indices.astype(np.int32), y.shape[1])
        return _unrelated(list(map(str, range(sets.width))), sets)
    y = y.toarray() if is_sparse(y) else y.to_pylist() if hasattr(y, "null_count") and hasattr(y, "type") else y
    if len(names := [spell(name) for name in getattr(y, "column_names", None) or getattr(y, "columns", ())]) > 1:
        columns = (
            series(y.iloc[:, at]) if hasattr(y, "iloc") else vector("y", y[name], len(y))
            for at, name in enumerate(names)
        )
        return from_columns("y", dict(zip(names, columns, strict=True)))
    y = y.to_list() if hasattr(y, "to_list") and not hasattr(y, "iloc") else y
    if (
        isinstance(y, Collection)
        and getattr(y, "ndim", 1) == 1
        and not names
        and any(isinstance(own, SEVERAL) for own in y)
    ):
        nested = [list(own) if isinstance(own, SEVERAL) else [own] for own in y]
        if not _is_matrix_of_flags(nested):
            return _nested_rows(nested, ordered=not any(isinstance(own, set | frozenset) for own in y))
        y = nested
    array = y if isinstance(y, list | tuple) and not isinstance(y[0] if y else 0, list) else np.asarray(y)
    if getattr(array, "ndim", 1) == 3:
        return _nested_rows(np.asarray(array).tolist(), ordered=False)
    if isinstance(array, np.ndarray) and array.ndim == 2 and array.shape[1] > 1:
        if array.dtype.kind in "biuf" and ((array == 0) | (array == 1)).all():
            return _unrelated(list(map(str, range(array.shape[1]))), array == 1)
        return from_columns("y", {str(at): Text.of_array(column) for at, column in enumerate(array.T)})
    return vector("y", y, len(np.atleast_1d(array)) if rows is None else rows)


def _is_matrix_of_flags(nested: list[list[Any]]) -> bool:
    flags = all(
        isinstance(cell, int | float | np.number | np.bool_) and cell in (0, 1) for row in nested for cell in row
    )
    return flags and len({len(row) for row in nested}) == 1 and len(nested[0]) > 1


def _nested_rows(nested: list[list[Any]], ordered: bool) -> Rows:
    """An inner list is a path. A plain list is a set of labels, unless all those lists fit one tree as its paths."""
    rows = [[label for label in map(_written, row) if label] for row in nested]
    above: dict[Written, Written | None] = {}
    fits = ordered and all(
        isinstance(label, str) and "/" not in label and above.setdefault(label, parent) == parent
        for row in rows
        for parent, label in pairwise([None, *row])
    )
    parents = [parent for parent in above.values() if parent is not None]
    forks = len(set(parents)) < len(parents)
    return [[tuple(map(str, row))] if row else [] for row in rows] if fits and forks else rows


def _written(label: Any) -> Written:
    return _path([spell(step).strip() for step in label]) if isinstance(label, SEVERAL) else spell(label).strip()


def _path(steps: Sequence[str]) -> tuple[str, ...]:
    """Without the empty levels at its end."""
    return tuple(steps[: max((at for at, step in enumerate(steps, 1) if step not in MISSING), default=0)])


def from_columns(place: str, columns: Mapping[str, Text]) -> Annotations | Rows:
    """A column for each level of one path; or, if all hold 0 and 1, for each label."""
    if all(level.lower() in _FLAGS or level in MISSING for text in columns.values() for level in text.levels):
        flags = [text.spread([_FLAGS.get(level.lower(), np.nan) for level in text.levels]) for text in columns.values()]
        for column, row in np.argwhere(np.isnan(flags))[:1]:
            raise InputError(
                f"{place}, row {row + 1}: the label {quoted(list(columns)[column])} is not 0 or 1. Give one."
            )
        return _unrelated(list(columns), np.transpose(flags) == 1)
    levels = [text.without(MISSING).strings().tolist() for text in columns.values()]
    return [[path] if (path := _path(steps)) else [] for steps in zip(*levels, strict=True)]


def _unrelated(names: list[str], truth: NDArray[np.bool_] | LabelSets) -> Annotations:
    sets = truth if isinstance(truth, LabelSets) else LabelSets.from_dense(truth)
    return Annotations(Hierarchy(tuple(names), ((ROOT,),) * len(names)), sets)


def names_in(annotations: Annotations) -> Rows:
    names, sets = annotations.hierarchy.names, annotations.label_sets
    return [[names[label] for label in sets[row].tolist()] for row in range(len(sets))]


def rows_of(y: Text | Rows, known: set[str | None]) -> Rows:
    if not isinstance(y, Text):
        return y
    cells = [split_labels(level, known) for level in y.levels]
    return [[] if code == EMPTY else cells[code] for code in y.codes]


def last_steps(rows: Rows) -> set[str]:
    return {label if isinstance(label, str) else label[-1] for row in rows for label in row}


def are_paths(names: Sequence[str]) -> bool:
    """Whether class names are paths: most have a slash, and some start alike."""
    tops = [steps[0] for name in names if len(steps := split_outside_brackets(name, "/")) > 1]
    return 2 * len(tops) > len(names) and len(set(tops)) < len(tops)


def split_labels(cell: str, known: set[str | None]) -> list[Written]:
    """The labels in one cell. A comma parts them only between known labels, or between whole paths."""
    if cell in known:
        return [cell]
    if cell.startswith(("[[", '["', "[(")) and len(cell) < 1 << 20:
        with suppress(ValueError, SyntaxError, RecursionError, MemoryError, TypeError):
            if '" "' not in cell and "' '" not in cell:  # NumPy writes no commas, and Python would join those
                return [label for label in map(_written, ast.literal_eval(cell)) if label]
    if _PYTHON_LIST.fullmatch(cell):
        return [quoted_name[1:-1].strip() for quoted_name in re.findall(_STRING, cell)]
    names = [name for name in map(str.strip, split_outside_brackets(cell, "@;|")) if name]
    if len(names) == 1 and "," in cell:
        parts = [name for name in map(str.strip, split_outside_brackets(cell, ",")) if name]
        if any(name in known for name in parts) if known else all("/" in name for name in parts):
            return list(parts)
    return list(names)


def read_targets(y: Any, given: Hierarchy | Edges | None = None) -> Annotations:
    """Every example's labels, in the hierarchy that is `given` or else in the one that their paths make.

    With a `Hierarchy`, a matrix of 0 and 1 has a column for each of its names, and a data frame is matched by name.
    """
    if y is None or isinstance(y, str):
        raise InputError("A hierarchy given in Python needs y: each example's labels, or a matrix of 0 and 1.")
    found = read_given(y)
    if given is None:
        return found if isinstance(found, Annotations) else attach("y", rows_of(found, set()), None, _place)[0]
    edges = _edges_of(given) if isinstance(given, Hierarchy) else named_edges(given)
    hierarchy = given if isinstance(given, Hierarchy) else Hierarchy.from_edges(edges)
    if isinstance(found, Annotations) and found.hierarchy.names == tuple(map(str, range(len(found.hierarchy)))):
        return _by_place(found, hierarchy, isinstance(given, Hierarchy))
    rows = names_in(found) if isinstance(found, Annotations) else rows_of(found, set(hierarchy.names))
    ontology = Ontology("The hierarchy", edges, declared=True, direction="stated")
    return attach("y", rows, upright(ontology, last_steps(rows))[0], _place, hierarchy)[0]


def _by_place(found: Annotations, hierarchy: Hierarchy, has_order: bool) -> Annotations:
    if not has_order:
        raise InputError(
            "Edges do not say which column of y is which label. Give y as names, or give hierarchy = "
            "Hierarchy.from_edges(edges) and y = hierarchy.indicator(names)."
        )
    if len(found.hierarchy) != len(hierarchy):
        raise InputError(f"y has {len(found.hierarchy)} columns. Give one for each of the {len(hierarchy)} labels.")
    return Annotations(hierarchy, hierarchy.close(found.label_sets))


def _edges_of(hierarchy: Hierarchy) -> list[tuple[str | None, str]]:
    names = [*hierarchy.names, None]
    return [
        (names[parent], name)
        for name, above in zip(hierarchy.names, hierarchy.parents, strict=True)
        for parent in above
    ]


def _place(row: int) -> str:
    return f"y, row {row + 1}"
