"""The labelled data of a comparison or a model: one or more training sets, and perhaps a test set, as one."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from itertools import permutations
from typing import Annotated, Any

import numpy as np

from orderwood import capacity, datasets
from orderwood.datasets.copies import row_hashes
from orderwood.datasets.dataset import Annotations, Dataset
from orderwood.datasets.labels.given import read_targets
from orderwood.datasets.reading import Reading
from orderwood.errors import InputError, counted
from orderwood.experiments.core.settings import Groups
from orderwood.hierarchy.learners.decompositions import Task
from orderwood.keys import digest
from orderwood.matrices.forms import compressed, dense, is_sparse, stored
from orderwood.options import Option

_BYTES_PER_VALUE = 16


@dataclass(frozen=True, eq=False)
class Labelled:
    """`dataset` holds the rows of the `training` sets, then those of the `test` set."""

    dataset: Dataset
    training: tuple[Dataset, ...]
    test: Dataset | None
    reading: Reading

    @property
    def annotations(self) -> Annotations:
        assert self.dataset.annotations is not None
        return self.dataset.annotations

    def task(self, weight_base: float) -> Task:
        hierarchy, label_sets = self.annotations.hierarchy, self.annotations.label_sets
        if not len(label_sets.labels):
            raise InputError(f"{self.dataset.name}: no example has a label. New examples go to `orderwood predict`.")
        return Task(hierarchy, label_sets, hierarchy.weights(weight_base), self.annotations.namespaces)

    def check_size(self, what: str, bytes_per_label: int) -> None:
        """Refuse work that takes so many bytes for each example and label, beside the index of the features."""
        (examples, features), labels = self.dataset.values.shape, len(self.annotations.hierarchy)
        filled = np.count_nonzero(stored(self.dataset.values))
        capacity.require_memory(
            f"{what} of {examples:,} examples, {counted(features, 'feature')} and {counted(labels, 'label')}",
            capacity.RUN_BYTES + _BYTES_PER_VALUE * filled + bytes_per_label * examples * labels,
            "Leave out rare labels with --min-examples, or keep fewer examples or features.",
        )

    def digest(self) -> bytes:
        dataset, sets = self.dataset, self.annotations.label_sets
        return digest(
            dataset.values, dataset.categories, self.annotations.hierarchy, sets.starts, sets.labels, dataset.groups
        )


@dataclass(frozen=True)
class OfLabelled(Reading):
    """The arguments of whatever reads a hierarchy."""

    data: Annotated[Any, Option("A file, a bundled set's name, an array or a data frame; or files, which are pooled.")]
    y: Annotated[Any, Option("The label paths, or their column; with a `hierarchy`, names or a 0/1 matrix.")] = None
    _: KW_ONLY
    hierarchy: Annotated[Any, Option("A file, a `Hierarchy`, or (parent, child) pairs.")] = None


@dataclass(frozen=True, kw_only=True)
class OfGrouped(OfLabelled):
    groups: Groups = None


def load_labelled(
    given: OfLabelled, groups: Any = None, test: Any = None, task: datasets.Task = "hierarchy"
) -> Labelled:
    """Its `data` may be a list of files or data sets, and `test` a pair (X, y)."""
    data, y, is_file = given.data, given.y, isinstance(given.hierarchy, str | os.PathLike)
    path, hierarchy = (given.hierarchy, None) if is_file else (None, given.hierarchy)
    reading = Reading.of(given, hierarchy=path)
    if isinstance(y, str):
        reading, y = replace(reading, label=y), None
    if isinstance(groups, str):
        reading, groups = replace(reading, group=groups), None
    several = isinstance(data, list | tuple) and all(isinstance(one, str | os.PathLike | Dataset) for one in data)
    sets = [(one, y, groups) for one in (data if several else [data])]
    if len(sets) > 1 and (y is not None or groups is not None):
        raise InputError("With several training sets, each holds its own labels and groups. Leave out y and groups.")
    if test is not None:
        parts = test if isinstance(test, tuple) else (test,)
        if len(parts) not in (1, 2, 3):
            raise InputError("`test` is a file, a data set, (X, y) or (X, y, groups).")
        features, labels, own_groups, *_ = *parts, None, None
        sets.append((features, labels, own_groups))
    if len(sets) > 1 and reading.ids is not None:
        raise InputError("--ids names the rows of one file. With several, save each with its IDs, such as in an .npz.")
    # A label is rare or not in all the files together: dropped from one alone, its examples would become negatives.
    least = reading.min_examples if len(sets) > 1 or hierarchy is not None else None
    each = reading if least is None else replace(reading, min_examples=None)
    loaded = [
        datasets.load(one, _annotations(labels, hierarchy), task=task, reading=each, groups=own_groups)
        for one, labels, own_groups in sets
    ]
    dataset = datasets.concatenate(loaded)
    _check_distinct(loaded)
    if least and dataset.annotations is not None:
        annotations, set_aside = datasets.without_rare(dataset.annotations, least)
        notices = (*dataset.notices, *(f"Set aside: {labels}." for labels in set_aside))
        dataset = replace(dataset, annotations=annotations, notices=notices)
    if test is None:
        return Labelled(dataset, tuple(loaded), None, reading)
    _check_held_out(dataset, loaded[-1].rows)
    return Labelled(dataset, tuple(loaded[:-1]), loaded[-1], reading)


def _annotations(y: Any, hierarchy: Any) -> Any:
    if hierarchy is None:
        return y
    return read_targets(y, hierarchy)


def _check_distinct(parts: Sequence[Dataset]) -> None:
    """Refuse an example that comes twice, since a copy in the training set would give its labels away.

    Files often number their rows alike, and distinct examples may have equal features, so it takes both to match,
    or far more equal rows between two files than within one.
    """
    if len(parts) < 2:
        return
    seen: dict[object, int] = {}
    rows: list[Counter[int]] = []
    form = compressed if any(is_sparse(part.values) for part in parts) else dense
    for at, part in enumerate(parts):
        hashes = row_hashes(form(part.values[:, np.argsort(part.feature_names)]), np.arange(part.rows))
        ids = [] if part.ids is None else part.ids.tolist()
        marks = {digest(hashes): "the same examples"}
        marks |= {digest(name, hashes[row]): f"the example {name!r}" for row, name in enumerate(ids)}
        for mark, what in marks.items():
            if (first := seen.setdefault(mark, at)) != at:
                raise InputError(f"{parts[first].name} and {part.name} both hold {what}. Give each example once.")
        rows.append(Counter(hashes.tolist()))
    names = [part.name if part.source else f"set {at} ({part.name})" for at, part in enumerate(parts, 1)]
    for one, other in permutations(range(len(parts)), 2):
        if copies := _copies(rows[one], rows[other]):
            raise InputError(
                f"{copies:,} of the {rows[other].total():,} examples of {names[other]} have the same features as "
                f"one of {names[one]}, too many for chance. Give each example once."
            )


def _copies(known: Counter[int], new: Counter[int]) -> int:
    """How many `new` rows are `known`; 0 if chance explains them.

    A new row equals a known one about as often as a known row equals another (Good and Turing's estimate).
    """
    shared = sum(times for row, times in new.items() if row in known)
    chance = (sum(times for times in known.values() if times > 1) + 4) / (known.total() + 4)
    return shared if shared > 5 + new.total() * (2 * chance + 0.05) else 0


def _check_held_out(dataset: Dataset, tested: int) -> None:
    if dataset.groups is not None:
        for group in np.intersect1d(dataset.groups[:-tested], dataset.groups[-tested:])[:1]:
            raise InputError(f"The group {str(group)!r} is both trained on and tested. Keep each group on one side.")
