"""Score the numeric features with few distinct values that a node drew: one count of the members, and no sorting.

Each feature has a lane. With M_l the weight of label l among the members up to a grade, m their weight, and K_l and k
the same for all members whose value is known, a cut after that grade gains sum_l w_l (k M_l - m K_l)^2 / (k m (k - m)).
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from orderwood.hierarchy.forest_features import MISSING_GRADE, MOST_GRADES, Table
from orderwood.hierarchy.forest_node import Facts, Node, Split, threshold_between
from orderwood.jit.intrinsics import span
from orderwood.jit.options import inlined_step
from orderwood.jit.vectors import LANES, as_floats, load, store, vectors, zeros

_MOST_LABELS = 127


class GradeScorer(NamedTuple):
    """Working room. Each label present has a slot, from 1, of `MOST_GRADES` rows of `counts`.

    Slot 0 makes up the difference between the other slots' sum and the members' weight, so that a member with one
    label, which is the usual kind, is counted once. `gains` and `sizes` (m) are the results, by block and grade;
    the size at `MISSING_GRADE` is k.
    """

    columns: NDArray[np.uint32]
    slot_of: NDArray[np.uint32]
    counts: NDArray[np.int32]
    gains: NDArray[np.float64]
    sizes: NDArray[np.int32]

    @classmethod
    def allocate(cls, width: int, drawn: int) -> Self:
        results, counts = -(-drawn // LANES) * MOST_GRADES, vectors((min(width, _MOST_LABELS) + 1) * MOST_GRADES)
        return cls(
            np.empty(drawn, np.uint32), np.empty(width, np.uint32), counts, np.empty((results, LANES)), vectors(results)
        )


@inlined_step
def score_grades(
    table: Table, node: Node, facts: Facts, features: NDArray[np.uint32], drawn: int, work: GradeScorer
) -> bool:
    """False, and nothing scored, where the node has so few members for its labels that sorting them is quicker."""
    count = 0
    grades: Any = 0
    for turn in span(0, drawn):
        column = table.columns[features[turn]]
        work.columns[np.uint64(count)] = column.graded
        count, grades = count + (column.grades > 0), max(grades, np.int64(column.grades))
    if facts.random or facts.present > _MOST_LABELS or grades * facts.present > 4 * count * (facts.size + 4):
        return False
    for place in span(0, facts.present):
        work.slot_of[node.present[place]] = place + 1
    for block in span(0, (count + LANES - 1) // LANES):
        columns = work.columns[block * LANES : min(count, (block + 1) * LANES)]
        for place in span(0, facts.size):
            member = node.members[place]
            grades_of, entries = table.grades[member.row], np.int64(member.last) - np.int64(member.first)
            slot = work.slot_of[node.labels[member.first]] if entries else 0
            _count(grades_of, slot, member.weight, columns, work.counts)
            if entries > 1:
                _count(grades_of, 0, member.weight * (1 - entries), columns, work.counts)
                for entry in span(member.first + 1, member.last):
                    _count(grades_of, work.slot_of[node.labels[entry]], member.weight, columns, work.counts)
        _cut_after_each_grade(node, facts, grades, block * MOST_GRADES, work)
    return True


@inlined_step
def _count(
    grades: NDArray[np.uint8], slot: Any, weight: Any, columns: NDArray[np.uint32], counts: NDArray[np.int32]
) -> None:
    own = counts[np.int64(slot) * MOST_GRADES :]
    for lane in span(0, len(columns)):
        own[grades[columns[lane]], lane] += weight


@inlined_step
def _cut_after_each_grade(node: Node, facts: Facts, grades: int, results: int, work: GradeScorer) -> None:
    """Each grade's counts are added to the next one's, which leaves `counts` zero for the next node."""
    known = (_sum_slots(facts, MISSING_GRADE, work) - facts.weight) * -1
    store(work.sizes, results + MISSING_GRADE, known)
    whole = as_floats(known)
    for grade in span(0, grades):
        sizes = _sum_slots(facts, grade, work)
        moved, squares = as_floats(sizes), as_floats(zeros())
        for slot in span(0, facts.present + 1):
            at = slot * MOST_GRADES
            counts = load(work.counts, at + grade)
            store(work.counts, at + grade, 0)
            if grade + 1 < grades:
                store(work.counts, at + grade + 1, load(work.counts, at + grade + 1) + counts)
            if slot and grade + 1 < grades:
                label = node.present[slot - 1]
                gap = as_floats(counts) * whole + moved * as_floats(
                    load(work.counts, at + MISSING_GRADE) - node.totals[label]
                )
                squares = squares + gap * gap * node.label_weights[label]
        store(work.gains, results + grade, squares / (whole * moved * (whole - moved)))
        store(work.sizes, results + grade, sizes)
    for slot in span(0, facts.present + 1):
        store(work.counts, slot * MOST_GRADES + MISSING_GRADE, 0)


@inlined_step
def _sum_slots(facts: Facts, grade: int, work: GradeScorer) -> Any:
    total = zeros()
    for slot in span(0, facts.present + 1):
        total = total + load(work.counts, slot * MOST_GRADES + grade)
    return total


@inlined_step
def best_grade(table: Table, feature: int, turn: int, facts: Facts, best: Split, work: GradeScorer) -> Split:
    """The cut of the node's graded feature number `turn` that beats `best` by most, or `best`."""
    column, results, lane = table.columns[feature], np.uint64(turn // LANES * MOST_GRADES), np.uint64(turn % LANES)
    gain, chosen, known = best.gain, -1, np.int64(work.sizes[results + np.uint64(MISSING_GRADE), lane])
    for grade in span(0, column.grades - 1):
        at = results + np.uint64(grade)
        left = work.sizes[at, lane]
        if (work.gains[at, lane] > gain + facts.tolerance) & (facts.least <= left) & (left <= known - facts.least):
            gain, chosen = work.gains[at, lane], grade
    if chosen < 0:
        return best
    moved, above = np.int64(work.sizes[results + np.uint64(chosen), lane]), chosen + 1
    while work.sizes[results + np.uint64(above), lane] == moved:
        above += 1
    low, high = table.grade_values[column.graded, chosen], table.grade_values[column.graded, above]
    return Split(gain, feature, int(moved), int(known - moved), threshold_between(low, high, facts, feature), 0)
