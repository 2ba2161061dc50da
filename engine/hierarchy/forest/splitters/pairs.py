"""Score a numeric feature in a small node from all pairs of members, with no sorting and no branches.

Let P_ij be the two members' weights times sum_l w_l over the labels that they share. For the members up to a value,
square is the sum of P_ij over all pairs of them, and cross its sum over those i and all j. Each member has a
lane, in which its own value is tried as the cut.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from orderwood.hierarchy.forest.features import DENSE, Columns
from orderwood.hierarchy.forest.node import Node, Split, Statistics, threshold_between
from orderwood.hierarchy.forest.splitters.terms import UNROLL, Terms, Whole, gains_of
from orderwood.jit import vectors
from orderwood.jit.intrinsics import prefetch, span
from orderwood.jit.options import Floats, inlined_step, step
from orderwood.jit.vectors import FLOAT_LANES, blocks_of, float_rows, floats, load, store, where

# In a larger node, sorting is quicker.
MOST_MEMBERS = 48
_CACHED_VALUES = 1 << 18


class PairSplitter(NamedTuple):
    """A workspace, in vectors of a block of members each.

    `carried` has a vector for each term, and `products` P for each block and member. `squares` and
    `crosses` hold what each member adds to those sums, `gains` and `moved` its cut.
    """

    carried: Floats
    products: Floats
    values: Floats
    weights: Floats
    squares: Floats
    crosses: Floats
    gains: Floats
    moved: Floats

    @classmethod
    def allocate(cls, width: int) -> Self:
        [carried], [products] = float_rows(1, (width + UNROLL) * FLOAT_LANES), float_rows(1, MOST_MEMBERS**2)
        return cls(carried, products, *float_rows(6, MOST_MEMBERS))


@inlined_step
def ask_for_values(table: Columns, node: Node, size: int, features: NDArray[np.uint32], drawn: int) -> None:
    """In a table that outgrows the cache, a small node would else wait for each feature in turn."""
    for turn in span(0, drawn if len(table.values) > _CACHED_VALUES else 0):
        column = table.columns[features[turn]]
        for place in span(0, size if column.form == DENSE else 0):
            prefetch(table.values, column.start + node.members[place].row)


@step
def multiply_members(size: int, labels: Terms, work: PairSplitter) -> None:
    """Fill `work.products`."""
    for block in span(0, blocks_of(size)):
        first = block * FLOAT_LANES
        last, products = min(first + FLOAT_LANES, size), work.products[first * size :]
        for member in span(first, last):
            profile, lane = labels.profiles[member], member - first
            for entry in span(profile.first, profile.last):
                term = labels.entries[entry]
                work.carried[np.uint64(term * FLOAT_LANES + lane)] = labels.terms[term].weight * profile.weight
        for member in span(0, size):
            profile = labels.profiles[member]
            store(products, member, _sum_of_terms(profile, labels, work) * profile.weight)
        for member in span(first, last):
            profile, lane = labels.profiles[member], member - first
            products[np.uint64(member * FLOAT_LANES + lane)] = profile.own * profile.weight**2
            work.weights[member] = profile.weight
        for entry in span(labels.profiles[first].first, labels.profiles[last - 1].last):
            store(work.carried, labels.entries[entry], 0.0)


@inlined_step
def _sum_of_terms(profile: Any, labels: Terms, work: PairSplitter) -> Any:
    first, count = np.int64(profile.first), np.int64(profile.last) - np.int64(profile.first)
    if count == 1:
        return load(work.carried, labels.entries[profile.first])
    total = floats(0.0)
    for turn in span(0, count // UNROLL):
        for entry in range(UNROLL):
            total = total + load(work.carried, labels.entries[np.uint64(first + turn * UNROLL + entry)])
    return total


@inlined_step
def best_pair_cut(
    table: Columns, feature: int, node: Node, stats: Statistics, best: Split, work: PairSplitter
) -> Split:
    """The split of a DENSE numeric feature that beats `best` by most, or `best`."""
    blocks = blocks_of(stats.size)
    _fetch_values(table.values, table.columns[feature].start, node, stats.size, work)
    _weigh_members(stats.size, work)
    square = 0.0
    for place in span(0, stats.size):
        square += work.crosses[place]
    highest = _cut_at_each_member(blocks, Whole(stats.size, float(stats.weight), square), stats, work)
    if not vectors.any_lane(highest > best.gain + stats.tolerance):
        return best
    gain = vectors.greatest_lane(highest)
    low = _least(work.values, work.gains, gain - stats.tolerance, blocks)
    left = int(_least(work.moved, work.gains, gain - stats.tolerance, blocks))
    threshold = threshold_between(low, _least(work.values, work.values, low, blocks), stats, feature)
    return Split(gain, feature, left, stats.weight - left, threshold, 0)


@inlined_step
def _fetch_values(values: Floats, start: int, node: Node, size: int, work: PairSplitter) -> None:
    """Spare lanes hold NaN, which no value is below."""
    store(work.values, blocks_of(size) - 1, np.nan)
    for place in span(0, size):
        work.values[place] = values[np.uint64(start + node.members[place].row)]


@inlined_step
def _weigh_members(size: int, work: PairSplitter) -> None:
    """A member adds to square its P with each lower member twice, and with each equal one, itself too, once."""
    for block in span(0, blocks_of(size)):
        values = load(work.values, block)
        below, up_to, every = floats(0.0), floats(0.0), floats(0.0)
        for other in span(0, size):
            value, products = work.values[other], load(work.products, block * size + other)
            below = where(values > value, below + products, below)
            up_to = where(values >= value, up_to + products, up_to)
            every = every + products
        store(work.squares, block, below + up_to)
        store(work.crosses, block, every)


@inlined_step
def _cut_at_each_member(blocks: int, whole: Whole, stats: Statistics, work: PairSplitter) -> Any:
    """Fill `work.gains`, with 0 for a cut that is not allowed, and `work.moved`. Returns each lane's highest gain."""
    highest = floats(0.0)
    for block in span(0, blocks):
        values = load(work.values, block)
        moved, square, cross = floats(0.0), floats(0.0), floats(0.0)
        for other in span(0, whole.cells):
            left = values >= work.values[other]
            moved = where(left, moved + work.weights[other], moved)
            square = where(left, square + work.squares[other], square)
            cross = where(left, cross + work.crosses[other], cross)
        gains = gains_of(moved, square, cross, whole, stats)
        store(work.gains, block, gains)
        store(work.moved, block, moved)
        highest = vectors.higher(gains, highest)
    return highest


@inlined_step
def _least(numbers: Floats, tested: Floats, floor: float, blocks: int) -> Any:
    """The least of `numbers` where `tested` is above `floor`."""
    least = floats(np.inf)
    for block in span(0, blocks):
        own = load(numbers, block)
        least = where((load(tested, block) > floor) & (least > own), own, least)
    return vectors.least_lane(least)
