"""An active-set solver for the linear SVM, in the space of the features.

With z_i = y_i (x_i, k) and u = (w, b / k) it minimises |w|^2 / 2 + C sum_i max(0, -r_i), with r_i = z_i . u - |y_i|.
Each row is outside the margin (r > 0), inside it (r < 0), or held on it. With the sides fixed the objective is a
quadratic. A step heads for its minimum, and stops where the true objective is least: past any number of rows that
change sides, and perhaps at a row that then joins the margin. At the minimum, a margin row whose multiplier is
not in [0, C] is let go.

Steps see only a working set; the other rows are taken to stay on their sides. That is checked on all rows at the
end, and those that did not are admitted. Rows are numbered by slot, working set first.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orderwood.jit.options import Floats, Ints, ordered_step, summing_kernel, summing_step
from orderwood.ordinal.svm.basis import append, project_out, remove, solve, solve_transposed
from orderwood.ordinal.svm.kernels import SLACK, add_scaled, bias_shift, dot, fill

OUTSIDE, INSIDE, ON_MARGIN = 1.0, -1.0, 0.0
ABSENT = np.nan
_NOISE = 1e-12
_MOST_DOUBT = 1e-6


class Point(NamedTuple):
    """A model `u`, each slot's row and side, and the slots on the margin."""

    u: Floats
    order: Ints
    side: Floats
    margin: Ints


class Scratch(NamedTuple):
    columns: Floats  # the working rows, transposed
    residual: Floats
    change: Floats  # of each residual, along a whole step
    crossing: Ints  # the slots that a step would take across the margin
    when: Floats  # and at which fraction of it
    share: Floats  # each row's weight in `pull`: C inside the margin, 0 outside, and either on it
    pull: Floats
    step: Floats
    directions: Floats
    triangle: Floats
    parts: Floats

    @classmethod
    def allocate(cls, rows: int, width: int) -> "Scratch":
        # Strides that are a power of two would make the lines of a matrix compete for the same cache sets.
        columns, triangle = np.empty((width, (rows + 7) // 8 * 8 | 8)), np.empty((width, width | 8))
        residual, change, when, share = np.empty((4, rows))
        pull, step, parts = np.empty((3, width))
        crossing, directions = np.empty(rows, np.int64), np.empty((width, width))
        return cls(columns, residual, change, crossing, when, share, pull, step, directions, triangle, parts)


@summing_step
def _sweep(columns: Floats, vector: Floats, reach: int, products: Floats) -> None:
    """products[s] = z_s . vector for the working set, four features at a time to spare loads and stores."""
    fill(products, 0.0, reach)
    fours = len(vector) // 4 * 4
    for at in range(0, fours, 4):
        a, b, c, d = vector[at], vector[at + 1], vector[at + 2], vector[at + 3]
        first, second, third, fourth = columns[at], columns[at + 1], columns[at + 2], columns[at + 3]
        for slot in range(reach):
            products[slot] += a * first[slot] + b * second[slot] + c * third[slot] + d * fourth[slot]
    for at in range(fours, len(vector)):
        add_scaled(products, vector[at], columns[at], reach)


@summing_step
def _descent(u: Floats, pull: Floats, step: Floats) -> None:
    """Minus the gradient of the quadratic: pull - (w, 0)."""
    for at in range(len(u)):
        step[at] = pull[at] - u[at]
    step[-1] = pull[-1]


@summing_step
def _newton_step(directions: Floats, size: int, step: Floats, parts: Floats) -> None:
    """Turn the descent v into the step to the quadratic's minimum, d = P (v + d_last e).

    P projects off the margin rows and e is the bias's axis, along which there is no curvature.
    """
    project_out(directions, size, step, parts)
    along = 0.0
    for at in range(size):
        along += directions[at, -1] ** 2
    step[-1] += step[-1] / along  # step[-1] is (P v)_last, and d_last is that over 1 - e . P e
    project_out(directions, size, step, parts)


@summing_step
def _line_search(
    scratch: Scratch, side: Floats, reach: int, cost: float, slope: float, curve: float
) -> tuple[float, int, int]:
    """The t that minimises the objective along the step: where slope + t curve + C sum |change of rows crossed| = 0.

    Returns t, how many of `scratch.crossing` change sides, and the slot at which it stops, or -1. This is a weighted
    median, found by partitioning.
    """
    residual, change, crossing, when = scratch.residual, scratch.change, scratch.crossing, scratch.when
    high = 0
    for slot in range(reach):
        room, closing = side[slot] * residual[slot], -side[slot] * change[slot]
        crossing[high] = slot
        high += (closing > 0) & ((curve == 0) | (closing > room + _NOISE))
    for at in range(high):
        when[at] = -residual[crossing[at]] / change[crossing[at]]
    low = 0
    while low < high:
        middle = (low + high) // 2
        pivot, t = crossing[middle], when[middle]
        crossing[middle], when[middle] = crossing[high - 1], when[high - 1]
        split, gained = low, 0.0
        for at in range(low, high - 1):
            slot, time = crossing[at], when[at]
            earlier = (time < t) | ((time == t) & (slot < pivot))
            crossing[at], when[at] = crossing[split], when[split]
            crossing[split], when[split] = slot, time
            gained += abs(change[slot]) * earlier
            split += earlier
        crossing[high - 1], when[high - 1] = crossing[split], when[split]
        crossing[split], when[split] = pivot, t
        t = t if t > 0 else 0.0
        before = slope + cost * gained
        if before + t * curve >= 0 and (curve > 0 or split > low):
            high = split
            continue
        slope = before + cost * abs(change[pivot])
        if slope + t * curve >= 0:
            return t, split, pivot
        low = split + 1
    return -slope / curve, low, -1


@summing_step
def _set_side(rows: Floats, point: Point, scratch: Scratch, slot: int, side: float, cost: float) -> None:
    share = cost if side == INSIDE else 0.0
    if share != scratch.share[slot]:
        add_scaled(scratch.pull, share - scratch.share[slot], rows[point.order[slot]], len(point.u))
    point.side[slot], scratch.share[slot] = side, share


@summing_step
def _multipliers(scratch: Scratch, u: Floats, size: int) -> None:
    """Put in `scratch.parts` each margin row's alpha less its share, from (w, 0) = sum_i alpha_i z_i."""
    _descent(u, scratch.pull, scratch.step)
    for at in range(size):
        scratch.parts[at] = -dot(scratch.directions[at], scratch.step, len(u))
    solve(scratch.triangle, size, scratch.parts)


@ordered_step
def _worst_multiplier(point: Point, scratch: Scratch, size: int, cost: float, doubt: float) -> tuple[int, float]:
    """The place of the margin row whose alpha is farthest outside [0, C], or -1, and the side it wants to be on."""
    _multipliers(scratch, point.u, size)
    extra = scratch.parts
    worst, side, excess, largest = -1, OUTSIDE, 0.0, 0.0
    for at in range(size):
        share = scratch.share[point.margin[at]]
        below, above = -extra[at] - share, extra[at] - (cost - share)
        largest = abs(extra[at]) if abs(extra[at]) > largest else largest
        if below > excess:
            worst, side, excess = at, OUTSIDE, below
        if above > excess:
            worst, side, excess = at, INSIDE, above
    return (worst if excess > doubt + 1e-15 * largest else -1), side


@ordered_step
def _recount(rows: Floats, point: Point, scratch: Scratch, size: int, cost: float) -> None:
    """Sum `pull` afresh, with each margin row at the bound nearer to its alpha in `scratch.parts`.

    The sum is compensated, so that large rows that cancel, such as one sample under both labels, do so exactly
    before they meet the far smaller w.
    """
    share, pull, lost, width = scratch.share, scratch.pull, scratch.step, len(point.u)
    for at in range(size):
        share[point.margin[at]] = cost if 2 * (share[point.margin[at]] + scratch.parts[at]) > cost else 0.0
    fill(pull, 0.0, width)
    fill(lost, 0.0, width)
    for slot in range(len(rows)):
        if point.side[slot] != ON_MARGIN:
            share[slot] = cost if point.side[slot] == INSIDE else 0.0
        if share[slot]:
            row = rows[point.order[slot]]
            for at in range(width):
                total = pull[at] + row[at]
                added = total - pull[at]
                lost[at] += (pull[at] - (total - added)) + (row[at] - added)
                pull[at] = total
    for at in range(width):
        pull[at] = cost * (pull[at] + lost[at])


@summing_step
def _descend(rows: Floats, point: Point, scratch: Scratch, size: int, reach: int, cost: float) -> tuple[int, int]:
    """Minimise over the working set. Returns the margin's size (0 if the bias is unbounded, -1 if stuck) and the steps.

    A row that is let go cannot come straight back unless its multiplier was rounding error, so `doubt` then grows.
    """
    u, side, margin, step, pull = point.u, point.side, point.margin, scratch.step, scratch.pull
    width, steps, let_go, at_minimum = len(u), 0, -1, False
    doubt = _NOISE / (rows[0, -1] ** 2 + 1 / cost)  # an error in alpha too small to move any margin
    while doubt < _MOST_DOUBT * cost:
        steps += 1
        if steps % (20 * (reach + width)) == 0:
            doubt *= 100
        if at_minimum or size == width:
            place, wanted = _worst_multiplier(point, scratch, size, cost, doubt)
            if place < 0:
                return size, steps
            let_go = margin[place]
            _set_side(rows, point, scratch, let_go, wanted, cost)
            remove(scratch.directions, scratch.triangle, size, place)
            size -= 1
            for at in range(place, size):
                margin[at] = margin[at + 1]
        if size == 0:  # the objective is linear in the bias: slide it
            fill(step, 0.0, width)
            step[-1] = 1.0 if pull[-1] >= 0 else -1.0
            slope, curve = -abs(pull[-1]), 0.0
        else:
            _descent(u, pull, step)
            _newton_step(scratch.directions, size, step, scratch.parts)
            curve = dot(step, step, width - 1)
            slope = -curve
            if curve == 0:
                doubt, at_minimum = doubt * (10 if let_go >= 0 else 1), True
                continue
        _sweep(scratch.columns, step, reach, scratch.change)
        t, crossed, stop = _line_search(scratch, side, reach, cost, slope, curve)
        if size == 0 and stop < 0:
            return size, steps
        add_scaled(u, t, step, width)
        add_scaled(scratch.residual, t, scratch.change, reach)
        for at in range(crossed):
            _set_side(rows, point, scratch, scratch.crossing[at], -side[scratch.crossing[at]], cost)
        at_minimum = crossed == 0 and stop < 0
        if stop >= 0:
            if stop == let_go:
                doubt *= 10
            if append(scratch.directions, scratch.triangle, size, rows[point.order[stop]], scratch.parts):
                side[stop], margin[size] = ON_MARGIN, stop
                size += 1
            else:  # only rounding can bring a dependent row here
                at_minimum = True
        let_go = -1
    return -1, steps


@summing_step
def _onto_margin(rows: Floats, margins: Floats, point: Point, scratch: Scratch, size: int) -> None:
    """Move u the least way that gives each margin row its own of `margins`."""
    u, gaps = point.u, scratch.parts
    for at in range(size):
        row = point.order[point.margin[at]]
        gaps[at] = margins[row] - dot(rows[row], u, len(u))
    solve_transposed(scratch.triangle, size, gaps)
    for at in range(size):
        add_scaled(u, gaps[at], scratch.directions[at], len(u))


@summing_step
def _audit(rows: Floats, margins: Floats, point: Point, scratch: Scratch, reach: int, upto: int) -> tuple[int, int]:
    """Work out the residuals of `upto` slots afresh. Returns the new reach, and how many rows were on a wrong side.

    Those in the working set change sides, as do the ones admitted to it, which at most treble it.
    """
    order, side, residual = point.order, point.side, scratch.residual
    most, wrong = 3 * reach, 0
    for slot in range(upto):
        row = order[slot]
        residual[slot] = dot(rows[row], point.u, len(point.u)) - margins[row]
        if side[slot] * residual[slot] < -SLACK:
            wrong += 1
            if slot < reach:
                side[slot] = -side[slot]
            elif reach < most:
                order[slot], order[reach] = order[reach], row
                side[slot], side[reach] = side[reach], -side[slot]
                residual[slot], residual[reach] = residual[reach], residual[slot]
                reach += 1
    return reach, wrong


@summing_step
def _gather(rows: Floats, order: Ints, columns: Floats, start: int, stop: int) -> None:
    for slot in range(start, stop):
        row = rows[order[slot]]
        for at in range(len(row)):
            columns[at, slot] = row[at]


@summing_step
def _optimise(
    rows: Floats, margins: Floats, point: Point, scratch: Scratch, size: int, reach: int, cost: float
) -> tuple[int, int]:
    """Reach the optimum over all rows that are not absent. Returns the margin's size (-1 if stuck) and the steps."""
    slots, steps = len(rows), 0
    _onto_margin(rows, margins, point, scratch, size)
    _audit(rows, margins, point, scratch, reach, reach)
    fill(scratch.share, 0.0, slots)
    for _ in range(200):
        fill(scratch.parts, 0.0, size)
        for _ in range(2):  # the second time rids `pull` of the rounding that the first left in it
            _recount(rows, point, scratch, size, cost)
            size, taken = _descend(rows, point, scratch, size, reach, cost)
            steps += taken
            if size <= 0:
                break
        if size < 0:
            break
        _onto_margin(rows, margins, point, scratch, size)
        wider = reach if size else (2 * reach if 2 * reach < slots else slots)
        wider, wrong = _audit(rows, margins, point, scratch, wider, slots)
        if size and not wrong:
            return size, steps
        _gather(rows, point.order, scratch.columns, reach, wider)
        reach = wider
    return -1, steps


@summing_step
def _finish(rows: Floats, margins: Floats, point: Point, scratch: Scratch, size: int, cost: float) -> None:
    """Take the jitter off, and centre the bias."""
    alpha, signs = scratch.when, scratch.change
    _multipliers(scratch, point.u, size)
    extra, free = scratch.parts, False
    for at in range(size):
        extra[at] += scratch.share[point.margin[at]]
        free |= cost * SLACK < extra[at] < cost * (1 - SLACK)
    if not free:
        for slot in range(len(rows)):
            alpha[slot], signs[slot] = cost * (1 - point.side[slot]) / 2, rows[point.order[slot], -1]
        for at in range(size):
            alpha[point.margin[at]] = extra[at]
    _onto_margin(rows, margins, point, scratch, size)
    if not free:
        point.u[-1] += bias_shift(alpha, scratch.residual, signs, cost)


@summing_kernel
def solve_folds(
    rows: Floats,
    margins: Floats,
    jittered: Floats,
    cost: float,
    u: Floats,
    orders: Ints,
    sides: Floats,
    reach: int,
    folds: NDArray[np.int32],
    held: Ints,
    point: Point,
    scratch: Scratch,
    models: Floats,
) -> int:
    """For each (repeat, fold) of `held`, solve without that fold's rows, into a row of `models`.

    Each starts from its row of `u`, `orders` and `sides`, or all from one, whose margin lies within `reach`.
    A model that gets stuck is NaN. `point` is left at the last solution. Returns the number of steps.
    """
    total = 0
    for model in range(len(held)):
        fold_of, fold, own = folds[held[model, 0]], held[model, 1], model % len(u)
        order, side = orders[own], sides[own]
        if model < len(u):
            _gather(rows, order, scratch.columns, np.int64(0), reach)
        for at in range(len(point.u)):
            point.u[at] = u[own, at]
        for slot in range(len(rows)):
            point.order[slot] = order[slot]
            point.side[slot] = ABSENT if fold_of[order[slot]] == fold else side[slot]
        size: Any = np.int64(0)  # a literal 0 would have every callee compiled twice
        for slot in range(reach):
            if point.side[slot] == ON_MARGIN:
                if append(scratch.directions, scratch.triangle, size, rows[order[slot]], scratch.parts):
                    point.margin[size] = slot
                    size += 1
                else:
                    point.side[slot] = OUTSIDE
        size, steps = _optimise(rows, jittered, point, scratch, size, reach, cost)
        total += steps
        if size > 0:
            _finish(rows, margins, point, scratch, size, cost)
        for at in range(len(point.u)):
            models[model, at] = point.u[at] if size > 0 else np.nan
    return total
