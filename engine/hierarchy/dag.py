"""The label hierarchy, a tree or DAG under an unnamed root, and the label sets of examples."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import chain, compress
from math import fsum
from typing import Any, Literal, Self, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from orderwood.errors import InputError

ROOT = -1
WHOLE = "all"

Edges = Iterable[tuple[Any, Any]] | Mapping[Any, Any]
Numbers = NDArray[np.integer[Any]]
Score = TypeVar("Score", bound=np.generic)


@dataclass(frozen=True, eq=False)
class LabelSets:
    """A sparse 0/1 matrix of examples by labels: example i has ``labels[starts[i]:starts[i + 1]]``, ascending."""

    starts: NDArray[np.int64]
    labels: NDArray[np.int32]
    width: int

    @classmethod
    def from_rows(cls, rows: Sequence[Iterable[int]], width: int) -> Self:
        ordered = [sorted(set(row)) for row in rows]
        starts = np.cumsum([0, *map(len, ordered)], dtype=np.int64)
        return cls(starts, np.fromiter(chain.from_iterable(ordered), np.int32, int(starts[-1])), width)

    @classmethod
    def from_dense(cls, matrix: NDArray[np.bool_]) -> Self:
        """From a matrix of examples by labels."""
        starts = np.concatenate([[0], np.cumsum(np.count_nonzero(matrix, axis=1))]).astype(np.int64)
        return cls(starts, np.nonzero(matrix)[1].astype(np.int32), matrix.shape[1])

    @classmethod
    def from_cells(cls, examples: Numbers, labels: Numbers, shape: tuple[int, int]) -> Self:
        """From pairs of an example and a label, in any order and perhaps repeated."""
        keys = np.sort(examples.astype(np.int64) * shape[1] + labels)
        rows, columns = np.divmod(keys[np.diff(keys, prepend=-1) > 0], max(shape[1], 1))
        return cls(np.searchsorted(rows, np.arange(shape[0] + 1)), columns.astype(np.int32), shape[1])

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.width

    @property
    def sizes(self) -> NDArray[np.int64]:
        """The number of labels of each example."""
        return np.diff(self.starts)

    @property
    def examples(self) -> NDArray[np.intp]:
        """The example of each entry of `labels`."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def counts(self, weights: NDArray[Any] | None = None) -> NDArray[Any]:
        """The number of examples of each label, or the sum of their weights."""
        return np.bincount(self.labels, None if weights is None else np.repeat(weights, self.sizes), self.width)

    def dense(self, dtype: DTypeLike = np.bool_, order: Literal["C", "F"] = "F") -> NDArray[Any]:
        """As a matrix of examples by labels. By default each label's column is contiguous."""
        matrix = np.zeros(self.shape, dtype, order)
        matrix[self.examples, self.labels] = 1
        return matrix

    def matrix(self, dtype: DTypeLike = np.float32) -> Any:
        """As SciPy's `csr_array`."""
        from scipy import sparse

        return sparse.csr_array((np.ones(len(self.labels), dtype), self.labels, self.starts), self.shape)

    @cached_property
    def transposed(self) -> "LabelSets":
        """The examples of each label."""
        examples = self.examples[np.argsort(self.labels, kind="stable")].astype(np.int32)
        return LabelSets(np.append(0, np.cumsum(self.counts())), examples, len(self))

    def take(self, examples: NDArray[Any]) -> "LabelSets":
        """Some examples, by their numbers or by a mask."""
        firsts, lasts = self.starts[:-1][examples], self.starts[1:][examples]
        starts = np.append(0, np.cumsum(lasts - firsts))
        entries = np.repeat(firsts - starts[:-1], lasts - firsts) + np.arange(starts[-1])
        return LabelSets(starts, self.labels[entries], self.width)

    def where(self, entries: NDArray[np.bool_]) -> "LabelSets":
        """Only some entries of `labels`."""
        return LabelSets(np.append(0, np.cumsum(entries))[self.starts], self.labels[entries], self.width)

    def only(self, labels: NDArray[np.bool_]) -> "LabelSets":
        """Only some labels, numbered again from 0."""
        kept, places = self.where(labels[self.labels]), np.cumsum(labels, dtype=np.int32) - 1
        return LabelSets(kept.starts, places[kept.labels], int(labels.sum()))

    def within(self, other: "LabelSets") -> NDArray[np.bool_]:
        """Whether `other` has each entry too."""
        own, theirs = (sets.examples * self.width + sets.labels for sets in (self, other))
        return np.asarray(np.append(theirs, -1)[np.searchsorted(theirs, own)] == own)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, example: int) -> NDArray[np.int32]:
        return self.labels[self.starts[example] : self.starts[example + 1]]


@dataclass(frozen=True)
class Hierarchy:
    """Labels in topological order: every parent of label i has an index below i, or is `ROOT`."""

    names: tuple[str, ...]
    parents: tuple[tuple[int, ...], ...]

    @classmethod
    def from_edges(cls, edges: Edges) -> Self:
        """Build from (parent, child) pairs, a ``{parent: children}`` dict, or a networkx graph directed that way.

        `None` is the root, which also adopts any label without a parent.

        Labels are ordered by their longest distance from the root, then by name, whatever the order of the edges.
        """
        return cls.from_named_edges(named_edges(edges))

    @classmethod
    def from_named_edges(cls, edges: Iterable[tuple[str | None, str]]) -> Self:
        above: dict[str | None, set[str | None]] = {None: set()}
        for parent, child in edges:
            above.setdefault(parent, set())
            above.setdefault(child, set()).add(parent)
        sorter = TopologicalSorter({name: found or {None} for name, found in above.items() if name is not None})
        try:
            sorter.prepare()
        except CycleError as cycle:
            raise InputError(f"The hierarchy has a cycle: {' > '.join(cycle.args[1])}. Remove one edge.") from None
        names: list[str] = []
        while level := sorter.get_ready():
            names += sorted(name for name in level if name is not None)
            sorter.done(*level)
        index: dict[str | None, int] = {None: ROOT} | {name: at for at, name in enumerate(names)}
        return cls(tuple(names), tuple(tuple(sorted(index[p] for p in above[name] or {None})) for name in names))

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.names)}

    @cached_property
    def parent_sets(self) -> LabelSets:
        """The parents of each label, without `ROOT`."""
        return LabelSets.from_rows([set(above) - {ROOT} for above in self.parents], len(self))

    def close(self, rows: Sequence[Iterable[int]] | LabelSets) -> LabelSets:
        """Label sets closed under ancestors."""
        levels = [rows if isinstance(rows, LabelSets) else LabelSets.from_rows(rows, len(self))]
        while len((above := self._parents_of(levels[-1])).labels):
            levels.append(above.where(~above.within(levels[-1])))
        examples, labels = (np.concatenate([getattr(own, name) for own in levels]) for name in ("examples", "labels"))
        return LabelSets.from_cells(examples, labels, levels[0].shape)

    def _parents_of(self, sets: LabelSets) -> LabelSets:
        above = self.parent_sets.take(sets.labels)
        return LabelSets.from_cells(np.repeat(sets.examples, above.sizes), above.labels, sets.shape)

    def only(self, labels: NDArray[np.bool_]) -> "Hierarchy":
        """Only some labels, among which are all their ancestors."""
        places = [*(np.cumsum(labels) - 1).tolist(), ROOT]
        parents = (tuple(places[parent] for parent in above) for above in compress(self.parents, labels))
        return Hierarchy(tuple(compress(self.names, labels)), tuple(parents))

    def indicator(self, rows: Iterable[Any]) -> NDArray[np.bool_]:
        """The matrix of examples by `names` for each example's label or labels, closed under ancestors."""
        try:
            found = [[self.index[_name(name)] for name in (row if _is_several(row) else [row])] for row in rows]
        except KeyError as unknown:
            raise InputError(f"The label {unknown} is not in the hierarchy. Add it there, or remove it.") from None
        return self.close(found).dense()

    @cached_property
    def children(self) -> dict[int, tuple[int, ...]]:
        """The children of `ROOT` and of each inner label, in topological order."""
        below: dict[int, list[int]] = {}
        for label, parents in enumerate(self.parents):
            for parent in parents:
                below.setdefault(parent, []).append(label)
        return {parent: tuple(below[parent]) for parent in sorted(below)}

    @cached_property
    def depths(self) -> tuple[int, ...]:
        """The number of labels on the longest path from the root to each label."""
        found = {ROOT: 0}
        for label, parents in enumerate(self.parents):
            found[label] = 1 + max(found[parent] for parent in parents)
        return tuple(found.values())[1:]

    def weights(self, base: float) -> tuple[float, ...]:
        """A top label weighs 1, any other `base` times the mean weight of its parents."""
        found: list[float] = []
        for parents in self.parents:
            above = [1.0 if parent == ROOT else base * found[parent] for parent in parents]
            found.append(fsum(above) / len(above))
        return tuple(found)

    def path_ends(self, sets: LabelSets) -> LabelSets:
        """Of closed label sets, the labels that an example carries with none of their children."""
        return sets.where(~sets.within(self._parents_of(sets)))

    def lift(self, matrix: NDArray[Score], in_place: bool = False) -> NDArray[Score]:
        """A matrix of examples by labels in which each label has the most of itself and its descendants."""
        lifted = matrix if in_place else matrix.copy(order="F")
        for label in reversed(range(len(self))):
            for parent in self.parents[label]:
                if parent != ROOT:
                    np.maximum(lifted[:, parent], lifted[:, label], out=lifted[:, parent])
        return lifted


@dataclass(frozen=True, eq=False)
class Namespaces:
    """The separate parts of an ontology, such as the Gene Ontology's three. Any other hierarchy is one, `WHOLE`."""

    names: tuple[str, ...]
    of_label: NDArray[np.int32]

    @classmethod
    def of(cls, hierarchy: Hierarchy, tops: Mapping[str, str]) -> Self:
        """From the namespace of each top label. They count only if no label lies under two, or under none."""
        found: list[str | None] = []
        for name, parents in zip(hierarchy.names, hierarchy.parents, strict=True):
            above = {found[parent] for parent in parents if parent != ROOT} or {tops.get(name)}
            found.append(above.pop() if len(above) == 1 else None)
        names, codes = np.unique([WHOLE] * len(found) if None in found else list(map(str, found)), return_inverse=True)
        return cls(tuple(names.tolist()), codes.astype(np.int32))

    def annotated(self, sets: LabelSets) -> NDArray[np.bool_]:
        """Examples by namespaces: whether it has a label there."""
        found = np.zeros((len(sets), len(self.names)), np.bool_)
        found[sets.examples, self.of_label[sets.labels]] = True
        return found

    def known(self, sets: LabelSets) -> NDArray[np.bool_]:
        """Likewise, where the lack of a label makes a negative. Among several, that needs some label there."""
        return self.annotated(sets) | (len(self.names) == 1)

    def frequencies(self, sets: LabelSets) -> NDArray[np.float64]:
        """Of each label, among the examples for which it is known."""
        return np.asarray(sets.counts() / np.maximum(self.known(sets).sum(axis=0), 1)[self.of_label])


def named_edges(given: Edges) -> list[tuple[str | None, str]]:
    """(parent, child) pairs of names, from any form that `Hierarchy.from_edges` takes."""
    graph: Any = given
    if hasattr(graph, "is_directed"):
        if not graph.is_directed():
            raise InputError("The graph has no direction. Give a DiGraph whose edges lead from parent to child.")
        pairs = [*graph.edges(), *((None, node) for node in graph if not graph.degree(node))]
        if leaning(edges := named_edges(pairs)) < 0:
            raise InputError(
                "The graph has more tops than leaves, as if its edges led to the parents. Give .reverse()."
            )
        return edges
    found: list[Any] = list(given) if _is_several(given) else [given]
    if isinstance(given, Mapping):
        found = list(_mapped_edges(given))
        below = {child for parent, child in found if parent is not None and not _is_several(child)}
        found = [(parent, child) for parent, child in found if parent is not None or child not in below]
    for pair in found:
        if not _is_several(pair) or len(pair) != 2 or pair[1] is None or any(map(_is_several, pair)):
            raise InputError(f"A hierarchy is (parent, child) pairs or a {{parent: children}} dict, not {pair!r:.60}.")
    return [(None if parent is None else _name(parent), _name(child)) for parent, child in found]


def leaning(edges: Sequence[tuple[str | None, str]], among: Container[str] | None = None) -> int:
    """1 if more labels, or more `among` those given, are leaves than tops; -1 if fewer, as in edges read backwards."""
    parents = {parent for parent, _ in edges if parent is not None}
    children = {child for parent, child in edges if parent is not None}
    leaves, tops = (
        sum(among is None or name in among for name in own) for own in (children - parents, parents - children)
    )
    return (leaves > tops) - (leaves < tops)


def _mapped_edges(children_of: Mapping[Any, Any]) -> Iterator[tuple[Any, Any]]:
    """The children may be a dict in turn."""
    for parent, children in children_of.items():
        below = list(children) if _is_several(children) else [] if children is None else [children]
        yield from [(parent, child) for child in below] or [(None, parent)]
        if isinstance(children, Mapping):
            yield from ((above, child) for above, child in _mapped_edges(children) if above is not None)


def _is_several(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _name(label: object) -> str:
    """The number 7 and 7.0 are both the label "7"."""
    return str(label).removesuffix(".0") if isinstance(label, float | np.floating) else str(label)
