"""A typed data set, whatever file or table it came from."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from orderwood.datasets.schema.schema import Schema
from orderwood.hierarchy.dag import Hierarchy, LabelSets
from orderwood.matrices.forms import Matrix

# Known by name, since ARFF files and edge lists do not say that they hold an ontology.
_GO_ROOTS = frozenset(f"GO{mark}{number}" for mark in ("", ":", "_") for number in ("0003674", "0005575", "0008150"))


@dataclass(frozen=True, eq=False)
class Annotations:
    """Each example's labels in a hierarchy, closed under ancestors.

    `titles` gives readable names by label. `roots` names those of an ontology, which say nothing about an example.
    """

    hierarchy: Hierarchy
    label_sets: LabelSets
    titles: tuple[str, ...] | None = None
    roots: frozenset[str] = frozenset()

    def trivial(self, truth: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The labels that take no skill: roots, and those that every example of `truth` has."""
        names = self.hierarchy.names
        return np.asarray(truth.all(axis=0) | np.array([name in self.roots or name in _GO_ROOTS for name in names]))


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
