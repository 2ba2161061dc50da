"""A typed data set, whatever file or table it came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from orderwood.datasets.schema.schema import Schema
from orderwood.hierarchy.dag import Hierarchy, LabelSets, Namespaces
from orderwood.matrices.forms import Matrix

# Known by name, since ARFF files and edge lists do not say that they hold an ontology.
_GO = {"0003674": "molecular_function", "0005575": "cellular_component", "0008150": "biological_process"}
_GO_ROOTS = {f"GO{mark}{number}": namespace for mark in ("", ":", "_") for number, namespace in _GO.items()}


@dataclass(frozen=True, eq=False)
class Annotations:
    """Each example's labels in a hierarchy, closed under ancestors.

    `titles` gives readable names by label. `roots` names those of an ontology, which say nothing about an example, and
    `tops` gives the namespace of each of its terms that has no parent.
    """

    hierarchy: Hierarchy
    label_sets: LabelSets
    titles: tuple[str, ...] | None = None
    roots: frozenset[str] = frozenset()
    tops: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def namespaces(self) -> Namespaces:
        return Namespaces.of(self.hierarchy, {**_GO_ROOTS, **self.tops})

    @property
    def is_root(self) -> NDArray[np.bool_]:
        return np.array([name in self.roots or name in _GO_ROOTS for name in self.hierarchy.names])

    @property
    def trivial(self) -> NDArray[np.bool_]:
        """The labels that take no skill: roots, and those that every example has, of those known in their namespace."""
        return np.asarray(self.is_root | (self.namespaces.frequencies(self.label_sets) == 1))

    def only(self, labels: NDArray[np.bool_]) -> "Annotations":
        """Only some labels, among which are all their ancestors."""
        titles = self.titles and tuple(compress(self.titles, labels))
        return replace(
            self, hierarchy=self.hierarchy.only(labels), label_sets=self.label_sets.only(labels), titles=titles
        )


@dataclass(frozen=True, eq=False)
class Dataset:
    """Samples in rows.

    Attributes
    ----------
    name
        The file's name, the name of a bundled set, or ``"arrays"``.
    source
        An absolute path or a bundled name from which the same data can be read again; `None` for data in memory.
    values
        ``(samples, features)`` in C order, float32 or float64, never infinite. NaN is a missing value. Where the source
        is sparse it is a SciPy `csr_array`.
    feature_names
        Distinct names.
    categories
        For each nominal feature, by column, the names of the codes 0, 1, ... that `values` holds.
    labels, groups, ids
        Text, one for each sample. Flat data has `labels`, hierarchical data `annotations`, new samples neither.
    file_rows
        Where rows were set aside: true for each row of the source that is a sample here.
    notices
        What the reader understood and what it set aside, to be shown to the user.
    schema
        The role that each column of the source was given; `None` for generated data.
    """

    name: str
    source: str | None
    values: Matrix
    feature_names: tuple[str, ...]
    categories: dict[int, tuple[str, ...]]
    labels: NDArray[np.str_] | None = None
    annotations: Annotations | None = None
    groups: NDArray[np.str_] | None = None
    ids: NDArray[np.str_] | None = None
    file_rows: NDArray[np.bool_] | None = None
    notices: tuple[str, ...] = ()
    schema: Schema | None = None

    @property
    def rows(self) -> int:
        return int(self.values.shape[0])
