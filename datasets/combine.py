"""Several data sets as one: training files, or training files and a test file."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from orderwood.datasets import features, limits
from orderwood.datasets.dataset import Annotations, Dataset
from orderwood.datasets.labels.ontology import Edge, build
from orderwood.datasets.table import array_numbers
from orderwood.errors import InputError, quoted, some
from orderwood.hierarchy.dag import ROOT, LabelSets
from orderwood.matrices.forms import Matrix, columns_of, compressed, is_sparse


def concatenate(parts: Sequence[Dataset]) -> Dataset:
    """The samples of all `parts`, in order, so that a test set given last is the last ``test.rows`` rows.

    Features are matched by name and take the order of the first part. Levels and hierarchies are united.
    """
    if not parts:
        raise InputError("No data is given. Give at least one file.")
    first = parts[0]
    if len(parts) == 1:
        return first
    name = " + ".join(part.name for part in parts)
    orders = [_feature_order(first, part) for part in parts]
    pairs, categories = list(zip(parts, orders, strict=True)), {}
    for column, levels in first.categories.items():
        owns = [part.categories[order[column]] for part, order in pairs]
        categories[column] = levels if all(own == levels for own in owns) else tuple(sorted(set().union(*owns)))
    values = _stacked(name, [_recoded(part, order, categories) for part, order in pairs])
    if any(part.groups is not None for part in parts):  # where no patient repeats, that column became the IDs
        parts = [part if part.groups is not None else replace(part, groups=part.ids) for part in parts]
    for role in ("labels", "annotations", "groups"):
        having = [getattr(part, role) is not None for part in parts]
        if any(having) and not all(having):
            one, other = parts[having.index(True)], parts[having.index(False)]
            raise InputError(f"{one.name} has {role}, but {other.name} has none. Give files of the same kind.")
    kept = [np.ones(part.rows, np.bool_) if part.file_rows is None else part.file_rows for part in parts]
    annotated = [part.annotations for part in parts if part.annotations is not None]
    return replace(
        first,
        name=name,
        source=None,
        values=values,
        categories=categories,
        labels=_joined([part.labels for part in parts]),
        annotations=_united(name, annotated) if annotated else None,
        groups=_joined([part.groups for part in parts]),
        ids=_joined([part.ids for part in parts]),
        file_rows=None if all(rows.all() for rows in kept) else np.concatenate(kept),
        notices=tuple(notice for part in parts for notice in part.notices),
    )


def _recoded(part: Dataset, order: list[int], categories: features.Categories) -> Matrix:
    """Its values, with the features in this `order` and the codes of these `categories`."""
    changed = [at for at, levels in categories.items() if part.categories[order[at]] != levels]
    values, recoded = array_numbers(part.values, order), {}
    for at, codes in zip(changed, columns_of(values, changed), strict=True):
        index = {level: code for code, level in enumerate(categories[at])}
        recoded[at] = features.recode(codes, part.categories[order[at]], index)
    return features.with_columns(values.copy(), recoded) if recoded else values


def _stacked(name: str, blocks: list[Matrix]) -> Matrix:
    if any(map(is_sparse, blocks)):
        from scipy import sparse

        return compressed(sparse.vstack(list(map(compressed, blocks))))
    limits.check_memory(name, sum(map(len, blocks)), blocks[0].shape[1])
    return np.concatenate(blocks)


def _joined(columns: list[NDArray[np.str_] | None]) -> NDArray[np.str_] | None:
    present = [column for column in columns if column is not None]
    return np.concatenate(present) if len(present) == len(columns) else None


def _feature_order(first: Dataset, part: Dataset) -> list[int]:
    """Where `part` has each feature of `first`."""
    for one, other in ((first, part), (part, first)):
        if absent := sorted(set(one.feature_names) - set(other.feature_names)):
            raise InputError(
                f"{other.name} lacks features that {one.name} has: {some(absent)}. Add them, or --ignore them."
            )
    unsure = features.ambiguous_names(first.feature_names) if part.feature_names != first.feature_names else []
    if unsure or any(one.schema and one.schema.anonymous for one in (first, part)):
        raise InputError(
            f"The features of {first.name} and {part.name} cannot be matched: "
            f"{f'{some(unsure)} name several each' if unsure else 'no column names them'}. Give each a name of its own."
        )
    position = {name: column for column, name in enumerate(part.feature_names)}
    order = [position[name] for name in first.feature_names]
    for column, own in enumerate(order):
        if (column in first.categories) != (own in part.categories):
            nominal, numeric = (first, part) if column in first.categories else (part, first)
            raise InputError(
                f"The feature {quoted(first.feature_names[column])} is nominal in {nominal.name}, but numeric in "
                f"{numeric.name}. Correct one of them, or give it to --nominal."
            )
    return order


def _united(name: str, parts: list[Annotations]) -> Annotations:
    edges: list[Edge] = []
    titles: dict[str, str] = {}
    for part in parts:
        names = part.hierarchy.names
        for child, parents in zip(names, part.hierarchy.parents, strict=True):
            edges += [(None if parent == ROOT else names[parent], child) for parent in parents]
        titles.update(zip(names, part.titles or (), strict=False))
    hierarchy = build(name, edges)
    rows: list[list[int]] = []
    for part in parts:
        position = np.array([hierarchy.index[own] for own in part.hierarchy.names])
        rows += [position[part.label_sets[row]].tolist() for row in range(len(part.label_sets))]
    same = all(part.hierarchy == hierarchy for part in parts)
    label_sets = LabelSets.from_rows(rows, len(hierarchy)) if same else hierarchy.close(rows)
    named = tuple(titles.get(own, own) for own in hierarchy.names) if titles else None
    tops = {top: namespace for part in parts for top, namespace in part.tops.items()}
    return Annotations(hierarchy, label_sets, named, frozenset().union(*(part.roots for part in parts)), tops)
