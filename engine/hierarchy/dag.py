"""The label hierarchy, a tree or DAG under an unnamed root, and the label sets of examples."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import chain
from math import fsum
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from orderwood.errors import InputError

ROOT = -1

Edges = Iterable[tuple[Any, Any]] | Mapping[Any, Any]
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

    def dense(self) -> NDArray[np.bool_]:
        """As a matrix of examples by labels. Each label's column is contiguous."""
        matrix = np.zeros((len(self), self.width), bool, order="F")
        matrix[np.repeat(np.arange(len(self)), np.diff(self.starts)), self.labels] = True
        return matrix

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
        above: dict[str | None, set[str | None]] = {None: set()}
        for parent, child in named_edges(edges):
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
    def lineages(self) -> tuple[frozenset[int], ...]:
        """Each label with all of its ancestors."""
        found: list[frozenset[int]] = []
        for label, parents in enumerate(self.parents):
            found.append(frozenset({label}).union(*(found[parent] for parent in parents if parent != ROOT)))
        return tuple(found)

    def close(self, rows: Sequence[Iterable[int]]) -> LabelSets:
        """Label sets closed under ancestors."""
        lineages = self.lineages
        return LabelSets.from_rows([set[int]().union(*(lineages[label] for label in row)) for row in rows], len(self))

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

    def path_ends(self, truth: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Where an example carries a label but none of its children, in a closed matrix of examples by labels."""
        ends = truth.copy(order="F")
        for parent, children in self.children.items():
            if parent != ROOT:
                ends[:, parent] &= ~truth[:, children].any(axis=1)
        return ends

    def most_specific(self, truth: NDArray[np.bool_]) -> tuple[int, ...]:
        """The labels that end a path of some example."""
        return tuple(np.flatnonzero(self.path_ends(truth).any(axis=0)).tolist())

    def lift(self, matrix: NDArray[Score]) -> NDArray[Score]:
        """A copy of a matrix of examples by labels in which each label has the most of itself and its descendants."""
        lifted = matrix.copy(order="F")
        for label in reversed(range(len(self))):
            for parent in self.parents[label]:
                if parent != ROOT:
                    np.maximum(lifted[:, parent], lifted[:, label], out=lifted[:, parent])
        return lifted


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
