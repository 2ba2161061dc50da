"""Grow trees, depth first.

After a split the heavier child stays in place and takes its label totals from its parent's, less those of the
lighter child, which waits on a stack. So a row's labels are counted a logarithmic number of times in any tree.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from orderwood.hierarchy.forest.features import BITS, DENSE, Columns, bit_at, value_at
from orderwood.hierarchy.forest.node import MEMBER, Node, Split, Statistics
from orderwood.hierarchy.forest.random import random_below, random_bits, random_fraction
from orderwood.hierarchy.forest.splitters.bins import BinSplitter, best_bin, score_bins
from orderwood.hierarchy.forest.splitters.bits import BitSplitter, best_bit, score_bits
from orderwood.hierarchy.forest.splitters.levels import LevelSplitter, best_subset
from orderwood.hierarchy.forest.splitters.pairs import (
    MOST_MEMBERS,
    PairSplitter,
    ask_for_values,
    best_pair_cut,
    multiply_members,
)
from orderwood.hierarchy.forest.splitters.ranks import RankSplitter, best_threshold, sort_members
from orderwood.hierarchy.forest.splitters.terms import Whole, profile_members
from orderwood.hierarchy.forest.trees import ITEM, LEAF, LEFT, RIGHT, branch
from orderwood.jit.intrinsics import span
from orderwood.jit.options import Records, inlined_step, kernel, step

# Gains closer than this part of a node's sum of squares about zero are equal.
TOLERANCE = 1e-9
# Below this sum of squares the tolerance could underflow, so the node is a leaf.
_NEGLIGIBLE = 1e-280

# A node's key starts these streams, after the keys of its LEFT and RIGHT child.
FEATURES, THRESHOLDS, BOOTSTRAP = 2, 3, 5

_WAITING = np.dtype([("key", "u8"), ("at", "i8"), ("depth", "i8"), ("members", "i8")])


class Sample(NamedTuple):
    """The training rows as members, and the running sum of their weights in the bootstrap (empty if equal)."""

    members: Records
    chances: NDArray[np.float64]


class Rules(NamedTuple):
    drawn: int
    least: int
    max_depth: int
    random: bool


class Workspace(NamedTuple):
    """A workspace. The `waiting` nodes have their members, one after another, in `stack`."""

    draws: NDArray[np.int32]
    features: NDArray[np.uint32]
    waiting: Records
    stack: Records
    subset: Records

    @classmethod
    def allocate(cls, members: int, n_features: int) -> Self:
        return cls(
            np.empty(members, np.int32),
            np.empty(n_features, np.uint32),
            np.empty(members + 1, _WAITING),
            np.empty(members + 1, MEMBER),
            np.empty(members + 2, ITEM),
        )


@kernel
def grow_trees(
    table: Columns,
    sample: Sample,
    rules: Rules,
    node: Node,
    work: Workspace,
    bits: BitSplitter | None,
    bins: BinSplitter | None,
    ranks: RankSplitter | None,
    pairs: PairSplitter | None,
    levels: LevelSplitter | None,
    seed: np.uint64,
    trees: NDArray[np.int64],
    starts: NDArray[np.int64],
    nodes: Records,
    items: Records,
) -> Any:
    """Grow the `trees` with these numbers into a forest's arrays until they are full, and return how many fitted.

    A splitter that the data has no use for is `None`, and is not compiled.
    """
    for label in range(len(node.totals)):
        node.totals[label] = 0
    for done in span(0, len(trees)):
        root, first_item = starts[done, 0], starts[done, 1]
        # Stopping while there is room for two average trees saves growing one that will not fit.
        if done and (root + root // done * 2 > len(nodes) or first_item + first_item // done * 2 > len(items)):
            return done
        key = random_bits(random_bits(seed, 0), trees[done])
        stacked = _bootstrap(sample, random_bits(key, BOOTSTRAP), work)
        _wait(work.waiting[0], key, 0, 0, stacked)
        waiting, n_nodes, n_items = 1, 1, 0
        at = depth = size = present = weight = 0
        while size or waiting:
            if not size:
                waiting -= 1
                resumed = work.waiting[waiting]
                key, at, depth, size = resumed.key, resumed.at, resumed.depth, resumed.members
                stacked -= size
                for place in span(0, size):
                    node.members[place] = work.stack[np.uint64(stacked + place)]
                present, weight = _count_labels(work.stack, stacked, size, 1, node, 0)

            present, scale = _survey_labels(node, present, weight)
            split = Split(0.0, LEAF, 0, 0, 0.0, 0)
            if scale > _NEGLIGIBLE and weight >= 2 * rules.least and depth < rules.max_depth:
                thresholds = random_bits(key, THRESHOLDS)
                stats = Statistics(size, present, weight, rules.least, TOLERANCE * scale, rules.random, thresholds)
                _draw_features(work.features, rules.drawn, random_bits(key, FEATURES))
                split = _best_split(table, node, stats, rules.drawn, work, bits, bins, ranks, pairs, levels, split)

            needed = present if split.feature == LEAF else split.levels
            if root + n_nodes + 2 > len(nodes) or first_item + n_items + needed > len(items):
                return done
            grown = nodes[root + at]
            grown.feature, grown.threshold, grown.gain = split.feature, split.threshold, split.gain
            grown.first, grown.last, grown.child, grown.share = n_items, n_items + needed, 0, 0
            if split.feature == LEAF:
                _write_leaf(node, present, weight, items, first_item + n_items)
                size = 0
            else:
                grown.child, grown.share = n_nodes, split.left / (split.left + split.right)
                for place in span(0, needed):
                    items[first_item + n_items + place] = work.subset[place]
                light = LEFT if split.left < split.right else RIGHT
                column = table.columns[split.feature]
                if bits is not None and column.form == BITS:
                    size, leaving = _divide_by_bit(
                        table.bits, column.start, light, node.members, size, work.stack, stacked
                    )
                else:
                    size, leaving = _divide(table, grown, items, first_item, light, node, size, work.stack, stacked)
                present, lost = _count_labels(work.stack, stacked, leaving, -1, node, present)
                _wait(work.waiting[waiting], random_bits(key, light), n_nodes + light, depth + 1, leaving)
                key, at, depth, weight = random_bits(key, 1 - light), n_nodes + 1 - light, depth + 1, weight - lost
                waiting, stacked, n_nodes = waiting + 1, stacked + leaving, n_nodes + 2
            n_items += needed
        starts[done + 1, 0], starts[done + 1, 1] = root + n_nodes, first_item + n_items
    return len(trees)


@inlined_step
def _wait(waiting: Any, key: np.uint64, at: int, depth: int, size: int) -> None:
    waiting.key, waiting.at, waiting.depth, waiting.members = key, at, depth, size


@step
def _bootstrap(sample: Sample, key: np.uint64, work: Workspace) -> int:
    """Start a tree: draw as many rows as there are, stack those drawn, and return their number."""
    count, chances = len(sample.members), sample.chances
    for feature in range(len(work.features)):
        work.features[feature] = feature
    for place in range(count):
        work.draws[place] = 0
    for draw in span(0, count):
        if len(chances):
            point, drawn, length = random_fraction(key, draw) * chances[count - 1], 0, count
            while length > 1:
                half = length >> 1
                drawn += half * (chances[np.uint64(drawn + half - 1)] <= point)
                length -= half
        else:
            drawn = random_below(key, draw, count)
        work.draws[np.uint64(drawn)] += 1
    size = 0
    for place in span(0, count):
        work.stack[np.uint64(size)] = sample.members[place]
        work.stack[np.uint64(size)].weight = work.draws[place]
        size += work.draws[place] > 0
    return size


@inlined_step
def _count_labels(members: Records, start: int, size: int, sign: int, node: Node, present: int) -> tuple[int, int]:
    """Add these members to the node's totals, or take them away. Returns the labels listed and the members' weight."""
    weight = 0
    for place in span(start, start + size):
        member = members[place]
        weight += member.weight
        for entry in span(member.first, member.last):
            label = node.labels[entry]
            node.present[np.uint64(present)] = label
            present += node.totals[label] == 0
            node.totals[label] += sign * member.weight
    return present, weight


@inlined_step
def _survey_labels(node: Node, listed: int, weight: int) -> tuple[int, float]:
    """Drop the labels that have left. Returns how many remain, and sum_l w_l T_l over those that vary."""
    present, scale = 0, 0.0
    for place in span(0, listed):
        label = node.present[place]
        total = node.totals[label]
        node.present[np.uint64(present)] = label
        present += total > 0
        scale += node.label_weights[label] * (total * (total < weight))
    return present, scale


@inlined_step
def _draw_features(features: NDArray[np.uint32], drawn: int, key: np.uint64) -> None:
    """Shuffle a sample of the features to the front."""
    for turn in span(0, drawn):
        other = np.uint64(turn + random_below(key, turn, len(features) - turn))
        features[turn], features[other] = features[other], features[turn]


@step
def _best_split(
    table: Columns,
    node: Node,
    stats: Statistics,
    drawn: int,
    work: Workspace,
    bits: BitSplitter | None,
    bins: BinSplitter | None,
    ranks: RankSplitter | None,
    pairs: PairSplitter | None,
    levels: LevelSplitter | None,
    best: Split,
) -> Split:
    """The first of the best splits of the drawn features. A nominal one leaves its levels in `work.subset`."""
    if bits is not None:
        score_bits(table, node, stats, work.features, drawn, bits)
    by_bin = False
    if bins is not None:
        by_bin = score_bins(table, node, stats, work.features, drawn, bins)
    by_pairs = stats.size <= MOST_MEMBERS and not stats.random
    if pairs is not None and by_pairs and not by_bin:
        ask_for_values(table, node, stats.size, work.features, drawn)
    scored, binned, terms, square, multiplied = 0, 0, 0, 0.0, False
    for turn in span(0, drawn):
        feature: Any = np.int64(work.features[turn])
        column = table.columns[feature]
        if bits is not None and column.form == BITS:
            best, scored = best_bit(column, feature, scored, stats, best, work.subset, bits), scored + 1
        elif by_bin and column.bins:
            if bins is not None:
                best = best_bin(table, feature, binned, stats, best, bins)
            binned += 1
        elif ranks is not None:
            if not terms:
                terms, square = profile_members(node, stats, ranks.labels)
            if pairs is not None and by_pairs and column.form == DENSE and not column.nominal:
                if not multiplied:
                    multiply_members(stats.size, ranks.labels, pairs)
                best, multiplied = best_pair_cut(table, feature, node, stats, best, pairs), True
            else:
                best = _best_by_sorting(table, feature, node, stats, terms, square, best, work.subset, ranks, levels)
    return best


@inlined_step
def _best_by_sorting(
    table: Columns,
    feature: int,
    node: Node,
    stats: Statistics,
    terms: int,
    square: float,
    best: Split,
    subset: Records,
    ranks: RankSplitter,
    levels: LevelSplitter | None,
) -> Any:
    column = table.columns[feature]
    count = sort_members(table, column, node, stats.size, ranks)
    if not count:
        return best
    whole = Whole(count, float(stats.weight), square)
    if levels is not None and column.nominal:
        split = best_subset(table, feature, whole, terms, stats, ranks, levels)
        if split.gain <= best.gain + stats.tolerance:
            return best
        for place in span(0, split.levels):
            subset[place].key, subset[place].value = levels.codes[place], levels.sides[place]
        return split
    return best_threshold(table, feature, whole, count < stats.size, terms, stats, best, ranks)


@inlined_step
def _write_leaf(node: Node, present: int, weight: int, items: Records, start: int) -> None:
    for place in span(0, present):
        label, item = node.present[place], items[np.uint64(start + place)]
        item.key, item.value = label, node.totals[label] / weight
        node.totals[label] = 0


@inlined_step
def _divide_by_bit(
    bits: NDArray[np.uint32], start: int, light: int, members: Records, size: int, stack: Records, top: int
) -> tuple[int, int]:
    """Stack the members of the `light` side and close up the others. Returns how many stay and how many leave."""
    staying = 0
    for place in span(0, size):
        stays = bit_at(bits, start, np.int64(members[place].row)) ^ light
        stack[np.uint64(top + place - staying)] = members[place]
        members[np.uint64(staying)] = members[place]
        staying += stays
    return staying, size - staying


@step
def _divide(
    table: Columns,
    grown: Any,
    items: Records,
    first_item: int,
    light: int,
    node: Node,
    size: int,
    stack: Records,
    top: int,
) -> tuple[int, int]:
    """`_divide_by_bit` for any split."""
    column, members, staying = table.columns[grown.feature], node.members, 0
    for place in span(0, size):
        stays = branch(grown, items, first_item, value_at(table, column, np.int64(members[place].row))) != light
        stack[np.uint64(top + place - staying)] = members[place]
        members[np.uint64(staying)] = members[place]
        staying += stays
    return staying, size - staying
