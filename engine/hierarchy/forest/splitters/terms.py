"""The labels of a node's members, as the terms of the gain that each member takes part in.

With M_l the weight of label l among the members moved to one side, m their weight, and K_l and k the same for all
members, the gain is

    sum_l w_l (k M_l - m K_l)^2 / (k m (k - m))  =  (k^2 square - 2 k m cross + m^2 whole_square) / (k m (k - m))

where square = sum_l w_l M_l^2, cross = sum_l w_l M_l K_l and whole_square = sum_l w_l K_l^2. Moving a member changes
only the terms of its own labels, so the cost does not grow with the number of labels.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from orderwood.hierarchy.forest.node import Node, Statistics
from orderwood.jit.intrinsics import span
from orderwood.jit.options import Records, inlined_step, step
from orderwood.jit.vectors import where

# A member's labels that vary in the node weigh `own`. Those that no other member has weigh `alone` and need no term;
# the terms of the others are `entries[first:last]`.
_PROFILE = np.dtype([("weight", "f8"), ("own", "f8"), ("alone", "f8"), ("first", "u4"), ("last", "u4")])
# w_l, and w_l times the label's weight in the node and among the moved members.
_TERM = np.dtype([("weight", "f8"), ("total", "f8"), ("moved", "f8")])
# Terms below this weigh nothing. They fill out a member's entries to whole turns of an unrolled loop, which spares most
# members the mispredicted end of a loop. Only where few labels vary does a member with one entry go without.
UNROLL = 8


class Terms(NamedTuple):
    """A workspace. `member_of` a row is right if that member has that row, and stale otherwise."""

    profiles: Records
    entries: NDArray[np.uint32]
    terms: Records
    term_of: NDArray[np.uint32]
    member_of: NDArray[np.uint32]

    @classmethod
    def allocate(cls, n_rows: int, members: int, entries: int, width: int) -> Self:
        return cls(
            np.empty(members, _PROFILE),
            np.empty(entries + UNROLL * (members + 1), np.uint32),
            np.zeros(width + UNROLL, _TERM),
            np.empty(width, np.uint32),
            np.zeros(n_rows, np.uint32),
        )


class Whole(NamedTuple):
    """A node's members: how many have cells in a column, the weight of all, and their whole_square."""

    cells: int
    weight: float
    square: float


@inlined_step
def gain_of(moved: Any, square: Any, cross: Any, whole: Whole) -> Any:
    """Of one split, or of a vector of them."""
    spread = (square * whole.weight - moved * cross * 2) * whole.weight + moved * moved * whole.square
    return spread / (moved * (moved - whole.weight) * -whole.weight)


@inlined_step
def allowed(moved: Any, whole: Whole, stats: Statistics) -> Any:
    return (moved >= stats.least) & (moved <= whole.weight - stats.least)


@inlined_step
def gains_of(moved: Any, square: Any, cross: Any, whole: Whole, stats: Statistics) -> Any:
    """A vector of gains, with 0 for a split that is not allowed."""
    return where(allowed(moved, whole, stats), gain_of(moved, square, cross, whole), 0.0)


@step
def profile_members(node: Node, stats: Statistics, work: Terms) -> tuple[int, float]:
    """Give each label that varies a term. Returns the end of the terms, and sum_l w_l T_l^2."""
    terms, square = UNROLL, 0.0
    for place in span(0, stats.present):
        label = node.present[place]
        weight, total = node.label_weights[label], node.totals[label]
        work.term_of[label] = 0
        if total < stats.weight:
            work.term_of[label] = terms
            work.terms[terms].weight, work.terms[terms].total = weight, weight * total
            terms, square = terms + 1, square + weight * total * total
    end, few = 0, terms < UNROLL + 4
    for place in span(0, stats.size):
        member, profile = node.members[place], work.profiles[place]
        first, own, alone, weight = end, 0.0, 0.0, member.weight
        for entry in span(member.first, member.last):
            label = node.labels[entry]
            term, shared = work.term_of[label], node.totals[label] > weight
            own += work.terms[term].weight
            alone += work.terms[term].weight * (1 - shared)
            work.entries[np.uint64(end)] = term
            end += shared & (term > 0)
        for filler in range(UNROLL):
            work.entries[np.uint64(end + filler)] = filler
        end = first + (1 if few & (end - first <= 1) else (max(end - first, 1) + UNROLL - 1) & -UNROLL)
        profile.weight, profile.own, profile.alone, profile.first, profile.last = weight, own, alone, first, end
        work.member_of[member.row] = place
    return terms, square


@inlined_step
def shift(profile: Any, work: Terms) -> tuple[float, float]:
    """Add a member to `moved` in its terms. Returns their sums of `moved`, from before, and of `total`."""
    first, count = np.int64(profile.first), np.int64(profile.last) - np.int64(profile.first)
    weight = profile.weight
    if count == 1:
        moved, total = _shift_term(work.terms[work.entries[profile.first]], weight)
        return moved, total
    with_moved, with_total = 0.0, 0.0
    for turn in span(0, count // UNROLL):
        for entry in range(UNROLL):
            moved, total = _shift_term(work.terms[work.entries[np.uint64(first + turn * UNROLL + entry)]], weight)
            with_moved, with_total = with_moved + moved, with_total + total
    return with_moved, with_total


@inlined_step
def _shift_term(term: Any, weight: float) -> tuple[float, float]:
    moved = term.moved
    term.moved = moved + term.weight * weight
    return moved, term.total
