"""The tree of the classes: the shortest that joins their means. From a root it is a classifier too."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orderwood.ordinal.geometry.distances import Distances, Floats, Rows

Edges = Sequence[tuple[int, int]]
# Whether the classifier of two places gives each of some samples to the second.
Duel = Callable[[int, int, Rows], NDArray[np.bool_]]


def spanning_edges(squared: NDArray[Any]) -> Iterator[tuple[Rows, Rows]]:
    """Prim's algorithm on a stack of matrices, from class 0: the class that joins each tree next, and its parent."""
    each = np.arange(len(squared))
    nearest, parents = squared[:, 0].copy(), np.zeros(squared.shape[:2], np.intp)
    outside = np.ones(nearest.shape, np.bool_)
    outside[:, 0] = False
    for _ in range(squared.shape[1] - 1):
        joining = np.where(outside, nearest, np.inf).argmin(axis=1)
        yield joining, parents[each, joining]
        outside[each, joining] = False
        offered = squared[each, joining]
        parents = np.where(offered < nearest, joining[:, None], parents)
        np.minimum(nearest, offered, out=nearest)


def class_tree(distances: Distances) -> list[tuple[int, int]]:
    """The minimum spanning tree, less the forks that the data does not ask for.

    A branch moves from a fork to a leaf if that makes its edge longer by less than one standard error.
    """
    squared, errors = distances.unbiased, distances.errors
    edges = [(int(parent[0]), int(child[0])) for child, parent in spanning_edges(squared[None])]
    for at, edge in enumerate(edges):
        for fork, branch in (edge, edge[::-1]):
            around = neighbours(edges)
            if len(around[fork]) > 2 and edges[at] == edge:
                side = directed(edges[:at] + edges[at + 1 :], fork)
                leaf = min((child for _, child in side if len(around[child]) == 1), key=squared[branch].__getitem__)
                if squared[branch, leaf] - squared[branch, fork] < np.std(errors[branch, leaf] - errors[branch, fork]):
                    edges[at] = leaf, branch
    return edges


def support(distances: Distances, edges: Edges) -> Floats:
    """The share of the resamples whose minimum spanning tree has each edge; NaN where a class cannot be resampled."""
    resampled = np.moveaxis(distances.errors, -1, 0) + distances.unbiased.astype(np.float32)
    counts = np.zeros(distances.unbiased.shape)
    for ends in spanning_edges(resampled):
        np.add.at(counts, ends, 1)
    first, second = np.transpose(edges)
    known = np.minimum(distances.independent[first], distances.independent[second]) > 1
    return np.where(known, (counts + counts.T)[first, second] / len(resampled), np.nan)


def neighbours(edges: Edges) -> dict[int, list[int]]:
    around = defaultdict(list)
    for first, second in edges:
        around[first].append(second)
        around[second].append(first)
    return around


def directed(edges: Edges, root: int) -> list[tuple[int, int]]:
    """(parent, child) for the classes that `root` reaches: depth first, and siblings in their own order."""
    around, found, waiting = neighbours(edges), [], [(root, root)]
    while waiting:
        found.append(waiting.pop())
        parent, child = found[-1]
        waiting += [(child, below) for below in sorted(around[child], reverse=True) if below != parent]
    return found[1:]


def paths_from(edges: Edges, start: int) -> dict[int, list[int]]:
    """The path to each class."""
    paths = {start: [start]}
    for parent, child in directed(edges, start):
        paths[child] = [*paths[parent], child]
    return paths


def longest_path(edges: Edges) -> list[int]:
    """From the lower of its ends."""
    end = max(paths_from(edges, edges[0][0]).values(), key=len)[-1]
    path = max(paths_from(edges, end).values(), key=len)
    return min(path, path[::-1])


def duels(edges: Edges) -> list[tuple[int, int]]:
    """The pairs whose classifiers `descend` needs: the directed edges, then the siblings."""
    return [*edges, *(pair for children in _children(edges).values() for pair in combinations(children, 2))]


def descend(edges: Edges, says_second: Duel, samples: int) -> Rows:
    """The class at which each sample stops, on directed edges that begin at the root. A cascade is a tree of one path.

    A sample moves to a child whose classifier with the present class says so. If several do, their own classifiers
    decide, the winner meeting the next.
    """
    reached = np.full(samples, edges[0][0], np.intp)
    for parent, children in _children(edges).items():
        here = np.flatnonzero(reached == parent)
        for child in children if len(here) else ():
            moving = here[says_second(parent, child, here)]
            rivals = reached[moving]
            for rival in np.unique(rivals).tolist():
                own = moving[rivals == rival]
                reached[own if rival == parent else own[says_second(rival, child, own)]] = child
    return reached


def _children(edges: Edges) -> dict[int, list[int]]:
    below = defaultdict(list)
    for parent, child in edges:
        below[parent].append(child)
    return below
