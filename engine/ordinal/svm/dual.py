"""A block-pivoting solver for the linear SVM on a Gram matrix, for pairs with more features than samples.

With Q_ij = y_i y_j x_i . x_j and r = Q alpha + y b - margins, the optimum has y . alpha = 0, and each row is at zero
(alpha = 0, r >= 0), free (r = 0) or at cost (alpha = C, r <= 0). Given the states, that is a linear system. It is
solved once for a base set of states, as a tableau of how the solution responds to each row. A fold differs from the
base in few rows, so its system is only that small. All rows in a wrong state change at once, until none is.
"""

from typing import NamedTuple

import numpy as np

from orderwood.jit.options import Floats, Ints, summing_kernel, summing_step
from orderwood.jit.vectors import FLOAT_LANES, load, store, vectors
from orderwood.ordinal.svm.kernels import SLACK, add_scaled, bias_shift, dot, fill

AT_ZERO, FREE, AT_COST, ABSENT = range(4)
_ROUNDS, _INVERTED_WHOLE = 60, 200
_TRUSTED = 1e-8
# A row whose pivot falls to this share of the longest squared length depends on the rows before it.
_DEPENDENT = 1e-12


class Tableau(NamedTuple):
    """A row that is free in `states` has the input -r and the output alpha; any other has the input alpha and the
    output r. The last output is the bias. ``outputs + changes of the inputs @ response`` are the new outputs."""

    states: Ints
    response: Floats

    @classmethod
    def build(cls, products: Floats, signs: Floats, states: Ints) -> "Tableau":
        """Quickest where the free rows come first."""
        order, free, rows = np.argsort(states != FREE, kind="stable"), np.count_nonzero(states == FREE), len(signs)
        if moved := bool((states[:free] != FREE).any()):
            products, signs = products[order].take(order, axis=1), signs[order]
        inverse = np.zeros((free + 1, free + 1))
        inverse[:-1, :-1], inverse[-1, :-1], inverse[:-1, -1] = products[:free, :free], signs[:free], signs[:free]
        # Adding y y^T changes only the inverse's corner, and keeps each half regular even if a row is all zeros.
        weight = float(inverse.trace()) / free**2 if free >= _INVERTED_WHOLE else 0.0
        if weight:
            inverse[:-1, :-1] += np.outer(weight * signs[:free], signs[:free])
        _invert(inverse)
        inverse[-1, -1] += weight
        coupling, response = np.vstack([products[:free, free:], signs[free:]]), np.empty((rows, rows + 1))
        reaction = np.negative(inverse, out=inverse) @ coupling
        response[:free, :free], response[:free, free:-1], response[:free, -1] = (
            inverse[:-1, :-1],
            reaction[:-1],
            inverse[:-1, -1],
        )
        response[free:, :free], response[free:, -1] = reaction[:-1].T, reaction[-1]
        np.add(products[free:, free:], coupling.T @ reaction, out=response[free:, free:-1])
        back = np.argsort(order)
        return cls(states, response[back].take(np.append(back, rows), axis=1) if moved else response)

    def outputs(self, margins: Floats, cost: float) -> Floats:
        """For each row of `margins`. At alpha = 0 and b = 0, r is minus the margin."""
        free = self.states == FREE
        outputs = np.where(free, -margins, cost * (self.states == AT_COST)) @ self.response
        outputs[:, :-1] -= margins * ~free
        return outputs


def _invert(matrix: Floats) -> None:
    """In place, by halves, which for a symmetric matrix takes half the work of LAPACK's general inverse."""
    if len(matrix) <= _INVERTED_WHOLE:
        matrix[:] = np.linalg.inv(matrix)
        return
    half = len(matrix) // 2
    first, coupling, second = matrix[:half, :half], matrix[:half, half:], matrix[half:, half:]
    _invert(first)
    reaction = first @ coupling
    second -= coupling.T @ reaction
    _invert(second)
    np.negative(reaction @ second, out=coupling)
    first -= coupling @ reaction.T
    matrix[half:, :half] = coupling.T


class Scratch(NamedTuple):
    states: Ints
    turned: Ints  # the rows whose input and output have changed roles
    system: Floats
    panel: Floats
    inputs: Floats
    outputs: Floats
    alpha: Floats
    residual: Floats

    @classmethod
    def allocate(cls, rows: int) -> "Scratch":
        states, turned = np.empty((2, rows), np.int64)
        inputs, alpha, residual = np.empty((3, rows))
        return cls(
            states,
            turned,
            np.empty((rows, rows | 8)),
            vectors(rows, np.float64),
            inputs,
            np.empty(rows + 1),
            alpha,
            residual,
        )


@summing_step
def _factorise(response: Floats, scratch: Scratch, size: int, least: float) -> None:
    """L D L^T of the turned rows' responses to each other, with 1 / D on the diagonal. This order needs no pivoting.

    A panel has a lane for each of several lines of L D. A row that joins, and depends on others, is left as it was.
    """
    turned, system, panel = scratch.turned, scratch.system, scratch.panel
    for first in range(0, size, FLOAT_LANES):
        last = min(first + FLOAT_LANES, size)
        for line in range(first, last):
            own = response[turned[line]]
            for at in range(last):
                panel[at, line - first] = own[np.uint64(turned[at])]
        for at in range(last):
            total, entries = load(panel, at), system[at]
            for earlier in range(at):
                total = total - load(panel, earlier) * entries[np.uint64(earlier)]
            store(panel, at, total)
            if at >= first:
                pivot = panel[at, at - first]
                entries[at] = 0.0 if scratch.states[turned[at]] == FREE and pivot < least else 1 / pivot
            for line in range(max(first, at + 1), last):
                system[line, at] = panel[at, line - first] * entries[at]


@summing_step
def _solve(system: Floats, size: int, values: Floats) -> None:
    """values <- (L D L^T)^-1 values"""
    for line in range(size):
        values[line] -= dot(system[line], values, line)
    for line in range(size):
        values[line] *= system[line, line]
    for line in range(size - 1, 0, -1):
        add_scaled(values, -values[line], system[line], line)


@summing_step
def _evaluate(base: Tableau, start: Floats, scratch: Scratch, cost: float, least: float) -> None:
    """Set alpha, the residuals and the bias (the last output) for `scratch.states`, from the base's outputs."""
    states, turned, inputs, outputs = scratch.states, scratch.turned, scratch.inputs, scratch.outputs
    rows, size = len(states), 0
    for at in range(rows + 1):
        outputs[at] = start[at]
    # The rows that leave come first, to make room; but some row must stay free, or the bias could not be solved for.
    last_free, staying = -1, False
    for row in range(rows):
        if base.states[row] == FREE and states[row] != FREE:
            turned[size] = last_free = row
            size += 1
        staying |= base.states[row] == FREE and states[row] == FREE
    size -= not staying
    for row in range(rows):
        if base.states[row] != FREE:
            if states[row] == FREE:
                turned[size] = row
                size += 1
            elif (states[row] == AT_COST) != (base.states[row] == AT_COST):
                add_scaled(outputs, cost if states[row] == AT_COST else -cost, base.response[row], rows + 1)
    if not staying:
        turned[size] = last_free
        size += 1
    for line in range(size):
        inputs[line] = cost * (states[turned[line]] == AT_COST) - outputs[turned[line]]
    _factorise(base.response, scratch, size, least)
    _solve(scratch.system, size, inputs)
    for line in range(size):
        add_scaled(outputs, inputs[line], base.response[turned[line]], rows + 1)
    for row in range(rows):
        free = states[row] == FREE
        scratch.alpha[row] = outputs[row] if free else cost * (states[row] == AT_COST)
        scratch.residual[row] = 0.0 if free else outputs[row]
    for line in range(size):
        row = turned[line]
        if states[row] == FREE:
            scratch.alpha[row] = cost * (base.states[row] == AT_COST) + inputs[line]
        else:
            scratch.residual[row] = -inputs[line]


@summing_step
def _right_state(state: int, alpha: float, residual: float, cost: float, tiny: float) -> int:
    if state == FREE:
        return AT_ZERO if alpha < -tiny else AT_COST if alpha > cost + tiny else FREE
    if (state == AT_ZERO and residual < -SLACK) or (state == AT_COST and residual > SLACK):
        return FREE
    return state


@summing_step
def _pivot(base: Tableau, start: Floats, scratch: Scratch, cost: float, tiny: float, least: float) -> bool:
    """Change states until all are right. Where that stops making progress, change one row a round."""
    states = scratch.states
    fewest, patience = len(states) + 1, 0
    for turn in range(_ROUNDS):
        _evaluate(base, start, scratch, cost, least)
        wrong = 0
        for row in range(len(states)):
            right = _right_state(states[row], scratch.alpha[row], scratch.residual[row], cost, tiny)
            if right != states[row]:
                wrong += 1
                if patience < 4 or wrong == 1:
                    states[row] = right
        if wrong == 0:
            return True
        if patience >= 4 and wrong > 2 * (_ROUNDS - turn):
            break
        fewest, patience = (wrong, 0) if wrong < fewest else (fewest, patience + 1)
    return False


@summing_step
def _is_optimal(products: Floats, signs: Floats, margins: Floats, scratch: Scratch, longest: float) -> bool:
    """Check the optimality conditions on the Gram matrix itself, and that its rounding cannot matter."""
    alpha, residual, rows = scratch.alpha, scratch.residual, len(signs)
    total = 0.0
    for row in range(rows):
        residual[row] = signs[row] * scratch.outputs[rows] - margins[row]
    for row in range(rows):
        if alpha[row] != 0:
            add_scaled(residual, alpha[row], products[row], rows)
            total += abs(alpha[row])
    sound = 2e-16 * longest * total < _TRUSTED and abs(dot(alpha, signs, rows)) * longest < _TRUSTED
    for row in range(rows):
        state = scratch.states[row]
        if state != ABSENT:
            sound &= (state == AT_COST or residual[row] > -_TRUSTED) and (state == AT_ZERO or residual[row] < _TRUSTED)
    return sound


@summing_kernel
def solve_folds(
    products: Floats,
    signs: Floats,
    margins: Floats,
    cost: float,
    base: Tableau,
    starts: Floats,
    states: Ints,
    scratch: Scratch,
    models: Floats,
) -> None:
    """Solve each model from its row of `states`, which is left at the solution. `starts` are the base's outputs.

    A row of `models` gets (y alpha, b), or NaN if no optimum was proven. One row of `margins` may serve them all.
    """
    rows, longest = len(signs), 0.0
    for row in range(rows):
        longest = products[row, row] if products[row, row] > longest else longest
    tiny = SLACK / longest if SLACK / longest < SLACK * cost else SLACK * cost
    for model in range(len(models)):
        own = model % len(margins)
        for row in range(rows):
            scratch.states[row] = states[model, row]
        solved = _pivot(base, starts[own], scratch, cost, tiny, _DEPENDENT * longest)
        if not (solved and _is_optimal(products, signs, margins[own], scratch, longest)):
            fill(models[model], np.nan, rows + 1)
            continue
        for row in range(rows):
            models[model, row], states[model, row] = signs[row] * scratch.alpha[row], scratch.states[row]
            if scratch.states[row] == ABSENT:
                scratch.alpha[row] = np.nan
        models[model, rows] = scratch.outputs[rows] + bias_shift(scratch.alpha, scratch.residual, signs, cost)
