"""Score the numeric features with few distinct values that a node drew: one count of the members, and no sorting.

Each feature has a lane. With M_l the weight of label l among the members up to a bin, m their weight, and K_l and k
the same for all members, a cut after that bin gains sum_l w_l (k M_l - m K_l)^2 / (k m (k - m)).
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from orderwood.hierarchy.forest.features import MOST_BINS, Columns
from orderwood.hierarchy.forest.node import Node, Split, Statistics, threshold_between
from orderwood.jit.intrinsics import span
from orderwood.jit.options import inlined_step
from orderwood.jit.vectors import LANES, as_floats, load, store, vectors, zeros

_MOST_LABELS = 127


class BinSplitter(NamedTuple):
    """A workspace. Each label present has a slot, from 1, of `MOST_BINS` rows of `counts`.

    Slot 0 makes up the difference between the other slots' sum and the members' weight, so that a member with one
    label, which is the usual kind, is counted once. `gains` and `sizes` (m) are the results, by block and bin.
    """

    columns: NDArray[np.uint32]
    slot_of: NDArray[np.uint32]
    counts: NDArray[np.int32]
    gains: NDArray[np.float64]
    sizes: NDArray[np.int32]

    @classmethod
    def allocate(cls, width: int, drawn: int) -> Self:
        results, counts = -(-drawn // LANES) * MOST_BINS, vectors((min(width, _MOST_LABELS) + 1) * MOST_BINS)
        return cls(
            np.empty(drawn, np.uint32), np.empty(width, np.uint32), counts, np.empty((results, LANES)), vectors(results)
        )


@inlined_step
def score_bins(
    table: Columns, node: Node, stats: Statistics, features: NDArray[np.uint32], drawn: int, work: BinSplitter
) -> bool:
    """False, and nothing scored, where the node has so few members for its labels that sorting them is quicker."""
    count = 0
    bins: Any = 0
    for turn in span(0, drawn):
        column = table.columns[features[turn]]
        work.columns[np.uint64(count)] = column.binned
        count, bins = count + (column.bins > 0), max(bins, np.int64(column.bins))
    if stats.random or stats.present > _MOST_LABELS or bins * stats.present > 4 * count * (stats.size + 4):
        return False
    for place in span(0, stats.present):
        work.slot_of[node.present[place]] = place + 1
    for block in span(0, (count + LANES - 1) // LANES):
        columns = work.columns[block * LANES : min(count, (block + 1) * LANES)]
        for place in span(0, stats.size):
            member = node.members[place]
            bins_of, entries = table.bins[member.row], np.int64(member.last) - np.int64(member.first)
            slot = work.slot_of[node.labels[member.first]] if entries else 0
            _count(bins_of, slot, member.weight, columns, work.counts)
            if entries > 1:
                _count(bins_of, 0, member.weight * (1 - entries), columns, work.counts)
                for entry in span(member.first + 1, member.last):
                    _count(bins_of, work.slot_of[node.labels[entry]], member.weight, columns, work.counts)
        _cut_after_each_bin(node, stats, bins, block * MOST_BINS, work)
    return True


@inlined_step
def _count(
    bins: NDArray[np.uint8], slot: Any, weight: Any, columns: NDArray[np.uint32], counts: NDArray[np.int32]
) -> None:
    own = counts[np.int64(slot) * MOST_BINS :]
    for lane in span(0, len(columns)):
        own[bins[columns[lane]], lane] += weight


@inlined_step
def _cut_after_each_bin(node: Node, stats: Statistics, bins: int, results: int, work: BinSplitter) -> None:
    """Each bin's counts are added to the next one's, which leaves `counts` zero for the next node."""
    for bin in span(0, bins):
        sizes = _sum_slots(stats, bin, work)
        moved, squares = as_floats(sizes), as_floats(zeros())
        for slot in span(0, stats.present + 1):
            at = slot * MOST_BINS
            counts = load(work.counts, at + bin)
            store(work.counts, at + bin, 0)
            if bin + 1 < bins:
                store(work.counts, at + bin + 1, load(work.counts, at + bin + 1) + counts)
            if slot and bin + 1 < bins:
                label = node.present[slot - 1]
                gap = as_floats(counts) * stats.weight - moved * node.totals[label]
                squares = squares + gap * gap * node.label_weights[label]
        store(work.gains, results + bin, squares / (moved * (moved - stats.weight) * -stats.weight))
        store(work.sizes, results + bin, sizes)


@inlined_step
def _sum_slots(stats: Statistics, bin: int, work: BinSplitter) -> Any:
    total = zeros()
    for slot in span(0, stats.present + 1):
        total = total + load(work.counts, slot * MOST_BINS + bin)
    return total


@inlined_step
def best_bin(table: Columns, feature: int, turn: int, stats: Statistics, best: Split, work: BinSplitter) -> Split:
    """The cut of the node's binned feature number `turn` that beats `best` by most, or `best`."""
    column, results, lane = table.columns[feature], np.uint64(turn // LANES * MOST_BINS), np.uint64(turn % LANES)
    gain, chosen, whole = best.gain, -1, stats.weight
    for bin in span(0, column.bins - 1):
        at = results + np.uint64(bin)
        left = work.sizes[at, lane]
        if (work.gains[at, lane] > gain + stats.tolerance) & (stats.least <= left) & (left <= whole - stats.least):
            gain, chosen = work.gains[at, lane], bin
    if chosen < 0:
        return best
    moved, above = np.int64(work.sizes[results + np.uint64(chosen), lane]), chosen + 1
    while work.sizes[results + np.uint64(above), lane] == moved:
        above += 1
    low, high = table.bin_values[column.binned, chosen], table.bin_values[column.binned, above]
    return Split(gain, feature, int(moved), int(whole - moved), threshold_between(low, high, stats, feature), 0)
