"""Score the two-valued features that a node drew, `LANES` of them at once.

With H_l the weight of label l among the members that have a feature's high value, n_H their weight, and T_l and n the
same for the whole node, the gain is  sum_l w_l (n H_l - n_H T_l)^2 / (n n_H (n - n_H)).
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from orderwood.hierarchy.forest.features import BITS, Columns
from orderwood.hierarchy.forest.node import Node, Split, Statistics, threshold_between
from orderwood.hierarchy.forest.trees import LEFT, RIGHT
from orderwood.jit.intrinsics import span
from orderwood.jit.options import Records, inlined_step
from orderwood.jit.vectors import LANES, any_lane, as_floats, load, store, vectors, zeros


class BitSplitter(NamedTuple):
    """A workspace. `gains` and `sizes` (n_H) are the results, for the drawn BITS features in turn."""

    starts: NDArray[np.int64]
    words: NDArray[np.int32]
    sums: NDArray[np.int32]
    gains: NDArray[np.float64]
    sizes: NDArray[np.int32]

    @classmethod
    def allocate(cls, n_rows: int, width: int, drawn: int) -> Self:
        blocks = -(-drawn // LANES)
        words = vectors((n_rows + 31) // 32)
        return cls(np.empty(drawn, np.int64), words, vectors(width), np.empty((blocks, LANES)), vectors(blocks))


@inlined_step
def score_bits(
    table: Columns, node: Node, stats: Statistics, features: NDArray[np.uint32], drawn: int, work: BitSplitter
) -> None:
    count = 0
    for turn in span(0, drawn):
        column = table.columns[features[turn]]
        work.starts[np.uint64(count)] = column.start
        count += column.form == BITS
    for block in span(0, (count + LANES - 1) // LANES):
        by_member = stats.size < len(work.words)
        _fetch_words(table.bits, node, stats.size, by_member, block * LANES, min(LANES, count - block * LANES), work)
        if len(node.totals) == 1:
            sizes = _sum_one_label(node, stats.size, by_member, work)
        else:
            sizes = _sum_labels(node, stats.size, by_member, work)
        high = as_floats(sizes)
        squares = as_floats(zeros())
        for place in span(0, stats.present):
            label = node.present[place]
            gap = as_floats(load(work.sums, label)) * stats.weight - high * node.totals[label]
            squares = squares + gap * gap * node.label_weights[label]
            store(work.sums, label, 0)
        store(work.gains, block, squares / (high * (high - stats.weight) * -stats.weight))
        store(work.sizes, block, sizes)


@inlined_step
def best_bit(
    column: Any, feature: int, turn: int, stats: Statistics, best: Split, subset: Records, work: BitSplitter
) -> Split:
    """The split of the node's BITS feature number `turn` if it beats `best`. A nominal one fills `subset`."""
    gain = work.gains[turn // LANES, turn % LANES]
    high: Any = np.int64(work.sizes[turn // LANES, turn % LANES])
    if not (gain > best.gain + stats.tolerance and stats.least <= high <= stats.weight - stats.least):
        return best
    if not column.nominal:
        return Split(
            gain, feature, stats.weight - high, high, threshold_between(column.low, column.high, stats, feature), 0
        )
    subset[LEFT].key, subset[LEFT].value = column.low, LEFT
    subset[RIGHT].key, subset[RIGHT].value = column.high, RIGHT
    return Split(gain, feature, stats.weight - high, high, 0.0, 2)


@inlined_step
def _fetch_words(
    bits: NDArray[np.uint32], node: Node, size: int, by_member: bool, first: int, lanes: int, work: BitSplitter
) -> None:
    """Lay the features' bit sets side by side: all their words, or for a small node the word of each member."""
    for place in range(size if by_member else len(work.words)):
        word = np.int64(node.members[place].row >> 5) if by_member else place
        store(work.words, place, 0)
        for lane in range(lanes):
            work.words[place, lane] = np.int32(bits[np.uint64(work.starts[np.uint64(first + lane)] + word)])


@inlined_step
def _sum_labels(node: Node, size: int, by_member: bool, work: BitSplitter) -> Any:
    """Put each H_l into `work.sums`, and return n_H."""
    sizes = zeros()
    for place in span(0, size):
        member = node.members[place]
        row = np.int64(member.row)
        weights = (load(work.words, place if by_member else row >> 5) >> (row & 31) & 1) * member.weight
        if any_lane(weights):
            sizes = sizes + weights
            for entry in span(member.first, member.last):
                label = node.labels[entry]
                store(work.sums, label, load(work.sums, label) + weights)
    return sizes


@inlined_step
def _sum_one_label(node: Node, size: int, by_member: bool, work: BitSplitter) -> Any:
    """`_sum_labels` for a single target, in registers and with no branch."""
    sizes, sums = zeros(), zeros()
    for place in span(0, size):
        member = node.members[place]
        row = np.int64(member.row)
        weights = (load(work.words, place if by_member else row >> 5) >> (row & 31) & 1) * member.weight
        sizes = sizes + weights
        sums = sums + (weights & (member.first - member.last))
    store(work.sums, 0, sums)
    return sizes
