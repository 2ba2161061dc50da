"""The search for the longest progression: among the passing cascades, or along the paths of the tree.

Orders grow a class at a time, and geometry leaves few ways on. Where it leaves too many, as on a long line, those with
the most classes still ahead go on: a beam search.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orderwood.ordinal.geometry import tree
from orderwood.ordinal.geometry.arrangement import advance, arrangement
from orderwood.ordinal.geometry.distances import Floats, Rows
from orderwood.ordinal.geometry.means import class_distances
from orderwood.ordinal.geometry.shape import LEAST_GAIN, Flags, Geometry, Orders, gain
from orderwood.ordinal.search.settings import needed
from orderwood.ordinal.table import PredictionTable, pack_words

Bits = NDArray[np.uint64]
TurnTest = Callable[[Orders], Flags]

# The beam holds this many orders over the cube of their length, and at least so many.
_BEAM, _NARROWEST, _BYTES = 1 << 16, 32, 1 << 25


class Flow:
    """Passes samples down cascades of the screened classes, numbered from 0, a step at a time."""

    def __init__(self, table: PredictionTable, threshold: float) -> None:
        self._table, screened = table, table.screened
        self._own = np.array([pack_words(table.labels == label) for label in screened])[:, None]
        self._needed = np.array([needed(threshold, size * table.repeats) for size in table.sizes[screened]])
        self.everyone = ~np.zeros((1, table.repeats, self._own.shape[-1]), np.uint64)

    def step(self, flowing: Bits, earlier: Rows, later: Rows) -> tuple[Bits, Flags]:
        """The samples that flow on, and whether both classes then reach the threshold."""
        table = self._table
        pairs, says_later = (
            table.pair_index[table.screened[earlier], table.screened[later]],
            np.zeros(flowing.shape, np.uint64),
        )
        says_later.view(np.uint8)[..., : table.bits.shape[-1]] = table.bits[pairs]
        says_later ^= -(earlier > later).astype(np.uint64)[:, None, None]
        onward = flowing & says_later
        return onward, self._reaches(flowing ^ onward, earlier) & self._reaches(onward, later)

    def _reaches(self, bits: Bits, labels: Rows) -> Flags:
        hits = np.bitwise_count(bits & self._own[labels]).reshape(len(bits), -1).sum(axis=1, dtype=np.uint32)
        return np.asarray(hits >= self._needed[labels])


class Found(NamedTuple):
    """The longest progressions, straightest first; `exhaustive` unless the beam dropped an order."""

    orders: Orders
    exhaustive: bool


class _Beam(NamedTuple):
    orders: Orders
    advances: Floats  # summed
    # For each class still ahead, its distance from the nearest class before the last; 0 for any other. A class is ahead
    # if it is farther from each class of the order than every step since. The order could not reach it otherwise.
    reach: Floats
    flowing: Bits


def longest_progressions(geometry: Geometry, flow: Flow | None = None, steps: Flags | None = None) -> Found:
    """Among the cascades that pass under `flow`, or among all orders. `steps` says which class may follow which.

    Among many strangers a few will lengthen any line, with a bend. So an order that leaves most classes out gives way
    to a straight one of over half its length.
    """
    steps = ~np.eye(len(geometry), dtype=np.bool_) if steps is None else steps
    found = _search(geometry, flow, steps, geometry.goes_on)
    if 2 * (length := found.orders.shape[1]) < len(geometry):
        straight = _search(geometry, flow, steps, geometry.is_straight)
        if len(straight.orders) and 2 * straight.orders.shape[1] > length:
            return straight._replace(orders=straight.orders[:1])
    return found


def geometry_of(values: NDArray[Any], labels: Rows, groups: NDArray[Any] | None, scale: bool, seed: int) -> Geometry:
    """From the arguments of `class_distances`."""
    distances = class_distances(values, labels, groups, scale, seed)
    bare = Geometry(distances, arrangement(distances, seed + 1), np.empty((0, len(distances.noise)), np.intp))
    edges = tree.class_tree(distances) if bare.is_arranged else []
    paths = [tree.paths_from(edges, order[0])[order[-1]] for order in tree_progressions(bare, edges)]
    stretches = np.full((len(paths), len(bare)), -1)
    for places, path in zip(stretches, paths, strict=True):
        places[path] = np.arange(len(path))
    return replace(bare, stretches=stretches)


def _search(geometry: Geometry, flow: Flow | None, steps: Flags, turns_allowed: TurnTest) -> Found:
    levels, exhaustive = [], True
    flowing = np.zeros((1, 0, 0), np.uint64) if flow is None else flow.everyone
    starts = np.flatnonzero(steps.any(axis=1) & geometry.is_arranged)
    flows, reach = np.broadcast_to(flowing, (len(starts), *flowing[0].shape)), np.where(steps[starts], np.inf, 0)
    beam = _Beam(starts[:, None], np.zeros(len(starts)), reach, flows)
    while len(beam.orders):
        length = beam.orders.shape[1] + 1
        width = max(_NARROWEST, min(_BEAM // length**3, _BYTES // (1 + flowing.nbytes)))
        beam, whole = _extended(beam, geometry, flow, steps, turns_allowed, width)
        levels += [beam[:2]] * (length >= geometry.shortest)
        exhaustive &= whole
    for orders, advances in reversed(levels):
        if (fit := geometry.is_progression(orders)).any():
            return Found(orders[fit][np.argsort(-advances[fit].round(9), kind="stable")], exhaustive)
    return Found(np.empty((0, geometry.shortest), np.intp), exhaustive)


def _extended(
    beam: _Beam, geometry: Geometry, flow: Flow | None, steps: Flags, turns_allowed: TurnTest, width: int
) -> tuple[_Beam, bool]:
    """The best `width` orders that are longer by one, and whether those are all."""
    squared, orders = geometry.distances.squared, beam.orders
    last, length = orders[:, -1], orders.shape[1]
    allowed, advances = steps[last] & (squared[last] < beam.reach), np.zeros(beam.reach.shape)
    if length > 1:
        sides = squared[orders[:, -2]], squared[orders[:, -2], last][:, None], squared[last]
        allowed &= gain(*sides) > LEAST_GAIN
        advances = beam.advances[:, None] + advance(*sides)
    rows, added = np.nonzero(allowed)
    reach = np.minimum(beam.reach, squared[last])
    reach[np.arange(len(last)), last] = 0
    behind = _ranks(reach, squared[last])[rows, added]
    ranked = np.lexsort((-advances[rows, added], behind))

    kept, flows = [ranked[:0]], [beam.flowing[:0]]
    for start in range(0, len(ranked), 2 * width):
        if sum(map(len, kept)) > width:
            break
        some = ranked[start : start + 2 * width]
        if length > 1:
            turns = np.column_stack([orders[rows[some], -2:], added[some]])
            some = some[fit := turns_allowed(turns)]
            some = some if length > 2 else some[geometry.is_sure(turns[fit])]
        flowing, passes = beam.flowing[rows[some]], np.ones(len(some), np.bool_)
        if flow is not None and len(some):
            flowing, passes = flow.step(flowing, last[rows[some]], added[some])
        kept.append(some[passes])
        flows.append(flowing[passes])
    best = np.concatenate(kept)[:width]
    longer = np.column_stack([orders[rows[best]], added[best]])
    reach = reach[rows[best]]
    reach[reach <= squared[longer[:, -2], longer[:, -1]][:, None]] = 0
    grown = _Beam(longer, advances[rows[best], added[best]], reach, np.concatenate(flows)[:width])
    return grown, sum(map(len, kept)) <= width


def _ranks(values: Floats, bars: Floats) -> Rows:
    """For each bar, how many values of its row are not above it."""
    order = np.argsort(np.hstack([values, bars]), axis=1, kind="stable")
    counts = np.empty(order.shape, np.intp)
    np.put_along_axis(counts, order, np.cumsum(order < values.shape[1], axis=1), axis=1)
    return counts[:, values.shape[1] :]


def tree_progressions(geometry: Geometry, edges: tree.Edges) -> Iterator[list[int]]:
    """Progressions along the paths of a tree, which may pass over a class. Each spans an edge that none before did."""
    untried, spanned = {frozenset(edge) for edge in edges if geometry.is_arranged}, set[frozenset[int]]()

    def farthest(start: int) -> list[int]:
        worth = {start: (0, 0)}
        for parent, child in tree.directed(edges, start):
            worth[child] = worth[parent][0] + (frozenset((parent, child)) in untried), worth[parent][1] + 1
        return tree.paths_from(edges, start)[max(worth, key=worth.__getitem__)]

    while untried:
        pieces = [farthest(farthest(edges[0][0])[-1])]
        untried -= set(map(frozenset, pairwise(pieces[0])))
        while pieces:
            path, steps = pieces.pop(), np.zeros((len(geometry),) * 2, np.bool_)
            steps[np.ix_(path, path)] = np.triu(np.ones((len(path),) * 2, np.bool_), 1)
            for order in longest_progressions(geometry, steps=steps).orders[:1].tolist():
                first, last = path.index(order[0]), path.index(order[-1])
                pieces += [piece for piece in (path[: first + 1], path[last:]) if len(piece) >= geometry.shortest]
                if (own := set(map(frozenset, pairwise(path[first : last + 1])))) - spanned:
                    spanned |= own
                    yield order
