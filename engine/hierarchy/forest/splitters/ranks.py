"""Score a numeric feature by sorting a node's members and moving them, one by one, to one side."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from orderwood.hierarchy.forest.features import DENSE, Columns, find_cell
from orderwood.hierarchy.forest.node import Node, Split, Statistics, threshold_between
from orderwood.hierarchy.forest.splitters.terms import UNROLL, Terms, Whole, allowed, gain_of, gains_of, shift
from orderwood.jit import vectors
from orderwood.jit.intrinsics import count_bits, span
from orderwood.jit.options import Floats, Records, inlined_step
from orderwood.jit.vectors import FLOAT_LANES, blocks_of, float_rows, floats, load, store, where

_CELL = np.dtype([("rank", "u4"), ("member", "u4")])
_WORD = np.dtype([("marks", "u8"), ("bits", "u8"), ("before", "i8")])


class RankSplitter(NamedTuple):
    """A workspace. `cell_of` a member counts from the start of the column.

    `moved`, `squares`, `crosses` and `gains` are those of the cut at each place in the `order`.
    """

    labels: Terms
    cell_of: NDArray[np.uint32]
    cells: Records
    order: Records
    words: Records
    used_words: NDArray[np.uint64]
    values: Floats
    moved: Floats
    squares: Floats
    crosses: Floats
    gains: Floats

    @classmethod
    def allocate(cls, n_rows: int, members: int, entries: int, width: int) -> Self:
        return cls(
            Terms.allocate(n_rows, members, entries, width),
            np.empty(members + 1, np.uint32),
            np.empty(members + 1, _CELL),
            np.empty(members, _CELL),
            np.zeros(n_rows // 64 + 1, _WORD),
            np.zeros(n_rows // 4096 + 1, np.uint64),
            *float_rows(5, members + FLOAT_LANES),
        )


@inlined_step
def sort_members(table: Columns, column: Any, node: Node, size: int, work: RankSplitter) -> int:
    """List in `work.order` the members that have a cell in `column`, by rank, and return how many do.

    Ranks are distinct, so when each has set its bit, a rank's place is the number of bits below its own.
    """
    count = _find_cells(table, column, node, size, work)
    if not count:
        return 0
    for place in span(0, count):
        rank = np.uint64(work.cells[place].rank)
        work.words[rank >> np.uint64(6)].marks |= np.uint64(1) << (rank & np.uint64(63))
    before, words = 0, (column.cells + 63) >> 6
    if count >= words:
        for index in span(0, words):
            before = _close_word(work.words[index], before)
    else:
        for place in span(0, count):
            index = np.int64(work.cells[place].rank) >> 6
            work.used_words[index >> 6] |= np.uint64(1) << np.uint64(index & 63)
        for group in span(0, (words + 63) >> 6):
            used, work.used_words[group] = work.used_words[group], 0
            while used:
                below = used - np.uint64(1)
                before = _close_word(work.words[group * 64 + count_bits(below & ~used)], before)
                used &= below
    for place in span(0, count):
        rank = np.uint64(work.cells[place].rank)
        word = work.words[rank >> np.uint64(6)]
        lower = count_bits(word.bits & ((np.uint64(1) << (rank & np.uint64(63))) - np.uint64(1)))
        work.order[np.uint64(word.before + lower)] = work.cells[place]
    return int(count)


@inlined_step
def _close_word(word: Any, before: int) -> Any:
    word.bits, word.before, word.marks = word.marks, before, 0
    return before + count_bits(word.bits)


@inlined_step
def _find_cells(table: Columns, column: Any, node: Node, size: int, work: RankSplitter) -> int:
    count, start = 0, column.start
    if column.form == DENSE:
        for place in span(0, size):
            found, row = work.cells[place], node.members[place].row
            found.rank, found.member, work.cell_of[place] = table.ranks[np.uint64(start + row)], place, row
        return size
    if column.cells < (8 if column.filled < 0 else 1) * size:
        for cell in span(start, start + column.cells):
            row, found = table.rows[cell], work.cells[np.uint64(count)]
            member: Any = min(np.int64(work.labels.member_of[row]), size - 1)
            here = node.members[np.uint64(member)].row == row
            found.rank, found.member = table.ranks[cell], member
            work.cell_of[np.uint64(member if here else size)] = cell - start
            count += here
    else:
        for place in span(0, size):
            cell = find_cell(table, column, np.int64(node.members[place].row))
            if cell >= 0:
                work.cells[count].rank, work.cells[count].member = table.ranks[cell], place
                work.cell_of[place] = cell - start
                count += 1
    return count


@inlined_step
def value_in_order(table: Columns, column: Any, place: int, work: RankSplitter) -> Any:
    return table.values[np.uint64(column.start + work.cell_of[work.order[np.uint64(place)].member])]


@inlined_step
def best_threshold(
    table: Columns,
    feature: int,
    whole: Whole,
    zero: bool,
    terms: int,
    stats: Statistics,
    best: Split,
    work: RankSplitter,
) -> Split:
    """The split of a numeric feature that beats `best` by most, or `best`.

    If some members are `zero` and have no cell, they are never moved: the members below them are moved from the low
    end, and those above from the high end.
    """
    column, cells = table.columns[feature], whole.cells
    low, high = value_in_order(table, column, 0, work), value_in_order(table, column, cells - 1, work)
    if zero:
        low, high = min(low, 0.0), max(high, 0.0)
    if low == high:
        return best
    threshold = threshold_between(low, high, stats, feature) if stats.random else 0.0
    rising = _count_up_to(table, column, cells, threshold, work) if zero or stats.random else cells
    falling = cells - rising
    if stats.random:
        from_low = threshold < 0 if zero else rising < falling
        rising, falling = (rising, 0) if from_low else (0, falling)
    _move_from_both_ends(cells, rising, falling, terms, work)
    if stats.random:
        place = rising - 1 if rising else cells - falling
        moved = work.moved[place]
        gain = gain_of(moved, work.squares[place], work.crosses[place], whole) if allowed(moved, whole, stats) else 0.0
    else:
        gain = _score_cuts(whole, stats, work)
        if gain > best.gain + stats.tolerance:
            gain = _drop_cuts_within_ties(table, column, cells, rising, work)
    if gain <= best.gain + stats.tolerance:
        return best
    if not stats.random:
        place = vectors.first_above(work.gains, gain - stats.tolerance)
        threshold = threshold_between(work.values[place], work.values[place + 1], stats, feature)
    left = work.moved[place] if place < rising else whole.weight - work.moved[place]
    return Split(gain, feature, int(left), int(whole.weight - left), threshold, 0)


@inlined_step
def _count_up_to(table: Columns, column: Any, cells: int, threshold: float, work: RankSplitter) -> int:
    low, high = 0, cells
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if value_in_order(table, column, middle, work) <= threshold else (low, middle)
    return low


@inlined_step
def _move_from_both_ends(cells: int, rising: int, falling: int, terms: int, work: RankSplitter) -> None:
    """Spare lanes move nothing, which no cut is allowed to."""
    store(work.moved, blocks_of(cells) - 1, 0.0)
    for from_high in span(0, 1 + (falling > 0)):
        start, count, direction = (cells - 1, falling, -1) if from_high else (0, rising, 1)
        if terms == UNROLL + 1:
            _move_one_label(start, count, direction, work)
            continue
        for index in span(0, terms if count else 0):
            work.labels.terms[index].moved = 0.0
        _move(start, count, direction, work)


@inlined_step
def _move(start: int, count: int, direction: int, work: RankSplitter) -> None:
    """Move `count` members of the order, noting m, square and cross after each."""
    moved, square, cross = 0.0, 0.0, 0.0
    for done in span(0, count):
        place = np.uint64(start + direction * done)
        profile = work.labels.profiles[work.order[place].member]
        weight = profile.weight
        with_moved, with_total = shift(profile, work.labels)
        moved += weight
        square += weight * (2 * with_moved + weight * profile.own)
        cross += weight * (with_total + profile.alone * weight)
        work.moved[place], work.squares[place], work.crosses[place] = moved, square, cross


@inlined_step
def _move_one_label(start: int, count: int, direction: int, work: RankSplitter) -> None:
    """`_move` where only one label varies, whose term can stay in a register."""
    term = work.labels.terms[UNROLL]
    total, unweighted, moved, with_label = term.total, 1 / term.weight, 0.0, 0.0
    for done in span(0, count):
        place = np.uint64(start + direction * done)
        profile = work.labels.profiles[work.order[place].member]
        moved, with_label = moved + profile.weight, with_label + profile.weight * profile.own
        carried = with_label * unweighted
        work.moved[place], work.squares[place], work.crosses[place] = moved, carried * with_label, carried * total


@inlined_step
def _score_cuts(whole: Whole, stats: Statistics, work: RankSplitter) -> Any:
    """Fill `work.gains`, and return the highest."""
    highest = floats(0.0)
    for block in span(0, blocks_of(whole.cells)):
        gains = gains_of(load(work.moved, block), load(work.squares, block), load(work.crosses, block), whole, stats)
        store(work.gains, block, gains)
        highest = vectors.higher(gains, highest)
    return vectors.greatest_lane(highest)


@inlined_step
def _drop_cuts_within_ties(table: Columns, column: Any, cells: int, rising: int, work: RankSplitter) -> Any:
    """Returns the highest gain left. The cut at a place lies between that place of `work.values` and the next."""
    for place in span(0, cells):
        work.values[np.uint64(place + (place >= rising))] = value_in_order(table, column, place, work)
    work.values[rising] = 0.0
    highest = floats(0.0)
    for block in span(0, blocks_of(cells)):
        gains = where(load(work.values[1:], block) > load(work.values, block), load(work.gains, block), 0.0)
        store(work.gains, block, gains)
        highest = vectors.higher(gains, highest)
    return vectors.greatest_lane(highest)
