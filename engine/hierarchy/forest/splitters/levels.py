"""Score a nominal feature: count the labels of each level, and try all levels at once as the next to move left."""

from typing import Any, NamedTuple, Self

import numpy as np

from orderwood.hierarchy.forest.features import Columns
from orderwood.hierarchy.forest.node import Split, Statistics
from orderwood.hierarchy.forest.random import random_bits
from orderwood.hierarchy.forest.splitters.ranks import RankSplitter, value_in_order
from orderwood.hierarchy.forest.splitters.terms import UNROLL, Terms, Whole, allowed, gain_of, gains_of
from orderwood.hierarchy.forest.trees import LEFT, RIGHT
from orderwood.jit import vectors
from orderwood.jit.intrinsics import span
from orderwood.jit.options import Floats, inlined_step, step
from orderwood.jit.vectors import FLOAT_LANES, blocks_of, float_rows, floats, load, store, where


class LevelSplitter(NamedTuple):
    """A workspace, with a lane for each level in the node.

    `counts` has a vector for each block of levels and each term. A level adds its `weights`, `squares` and `crosses`
    to those sums if it is moved next, which gives `gains`.
    """

    counts: Floats
    codes: Floats
    sides: Floats
    weights: Floats
    squares: Floats
    crosses: Floats
    gains: Floats

    @classmethod
    def allocate(cls, levels: int, width: int) -> Self:
        by_level = float_rows(6, levels)
        return cls(float_rows(width + UNROLL, levels).ravel(), *by_level)


@step
def best_subset(
    table: Columns, feature: int, whole: Whole, terms: int, stats: Statistics, ranks: RankSplitter, work: LevelSplitter
) -> Split:
    """Move left the level that raises the gain most, as long as one does. The sides are left in `work.sides`.

    A random subset has the first level, each other one by a coin, and never all.
    """
    count = _count_levels(table, table.columns[feature], whole, terms, ranks, work)
    blocks = blocks_of(count)
    _weigh_levels(blocks, terms, ranks.labels, work)
    gain, moved, square, cross, left = 0.0, 0.0, 0.0, 0.0, 0
    coins = random_bits(stats.key, feature)
    for turn in span(0, count):
        if left == count - 1:
            break
        level = turn
        if not stats.random:
            level = _best_level(blocks, gain, moved, square, cross, whole, stats, work)
            if level < 0:
                break
        elif turn and random_bits(coins, np.int64(work.codes[turn])) & np.uint64(1):
            continue
        moved, square, cross = moved + work.weights[level], square + work.squares[level], cross + work.crosses[level]
        gain, left, work.sides[level] = gain_of(moved, square, cross, whole), left + 1, LEFT
        _move_level(level, blocks, terms, ranks.labels, work)
    for vector in span(0, blocks * terms):
        store(work.counts, vector, 0.0)
    gain = gain if allowed(moved, whole, stats) else 0.0
    return Split(gain, feature, int(moved), int(whole.weight - moved), 0.0, count)


@inlined_step
def _cell(level: int, term: Any, terms: int) -> np.uint64:
    return np.uint64((level // FLOAT_LANES * terms + term) * FLOAT_LANES + level % FLOAT_LANES)


@inlined_step
def _count_levels(
    table: Columns, column: Any, whole: Whole, terms: int, ranks: RankSplitter, work: LevelSplitter
) -> int:
    """Returns the number of levels. `work.squares` starts with the labels that have no term."""
    for block in span(0, blocks_of(min(whole.cells, len(work.codes)))):
        store(work.weights, block, 0.0)
        store(work.squares, block, 0.0)
        store(work.sides, block, RIGHT)
    level, previous, labels = -1, -1.0, ranks.labels
    for place in span(0, whole.cells):
        code, profile = value_in_order(table, column, place, ranks), labels.profiles[ranks.order[place].member]
        level, previous, weight = level + (code != previous), code, profile.weight
        at = np.uint64(level)
        work.codes[at] = code
        work.weights[at] += weight
        work.squares[at] += profile.alone * weight * weight
        for entry in span(profile.first, profile.last):
            work.counts[_cell(level, labels.entries[entry], terms)] += weight
    return level + 1


@inlined_step
def _weigh_levels(blocks: int, terms: int, labels: Terms, work: LevelSplitter) -> None:
    for block in span(0, blocks):
        square = cross = load(work.squares, block)
        for index in span(UNROLL, terms):
            term, counts = labels.terms[index], load(work.counts, block * terms + index)
            square, cross = square + counts * counts * term.weight, cross + counts * term.total
        store(work.squares, block, square)
        store(work.crosses, block, cross)


@inlined_step
def _best_level(
    blocks: int,
    gain: float,
    moved: float,
    square: float,
    cross: float,
    whole: Whole,
    stats: Statistics,
    work: LevelSplitter,
) -> int:
    """The first of the levels that raise `gain` most, or -1."""
    highest = floats(0.0)
    for block in span(0, blocks):
        weights, squares, crosses = load(work.weights, block), load(work.squares, block), load(work.crosses, block)
        gains = gains_of(weights + moved, squares + square, crosses + cross, whole, stats)
        gains = where((load(work.sides, block) >= RIGHT) & (weights > 0), gains, 0.0)
        store(work.gains, block, gains)
        highest = vectors.higher(gains, highest)
    top = vectors.greatest_lane(highest)
    return int(vectors.first_above(work.gains, top - stats.tolerance)) if top > gain + stats.tolerance else -1


@inlined_step
def _move_level(level: int, blocks: int, terms: int, labels: Terms, work: LevelSplitter) -> None:
    """From now on, each other level also adds to square twice its product with this one."""
    for block in span(0, blocks):
        product = floats(0.0)
        for index in span(UNROLL, terms):
            own = labels.terms[index].weight * work.counts[_cell(level, index, terms)]
            product = product + load(work.counts, block * terms + index) * own
        store(work.squares, block, load(work.squares, block) + product * 2)
