"""The shape of an order: a progression, a peeling of classes that merely differ, or unclear."""

import io
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from orderwood.ordinal.geometry.arrangement import ALPHA, Arrangement, advance, straightness
from orderwood.ordinal.geometry.distances import Distances, Floats, Rows
from orderwood.ordinal.geometry.names import PEELING, PROGRESSION, SHAPES, UNCLEAR

# Part of the memo's key: raise it whenever the same data could give other distances or another test.
VERSION = 1
LEAST_GAIN = 0.5
# The cosine of the most that a straight turn bends, about 30 degrees; and the rivals that rule out any other turn.
_STRAIGHT, _RIVALS = 0.87, 3
_VALUES_AT_ONCE = 1 << 21

Flags = NDArray[np.bool_]
Orders = NDArray[Any]


def gain(across: Floats, first: Floats, second: Floats) -> Floats:
    """How far the distance across two steps exceeds the longer, in units of the shorter. All three are squared.

    It is 0 or less for classes that merely differ, 1 where a step keeps the changes before it, and 3 on an even line.
    """
    return np.asarray((across - np.maximum(first, second)) / np.minimum(first, second))


@dataclass(frozen=True, eq=False)
class Geometry:
    """Orders here are rows of the classes' numbers in `distances`, and a *turn* is an order of three.

    `stretches` has a row for each stretch of the tree that a progression spans: each class's place in it, or -1.
    """

    distances: Distances
    arrangement: Arrangement
    stretches: Rows

    def packed(self) -> bytes:
        arrays = {field.name: getattr(self.distances, field.name) for field in fields(Distances)}
        arrays["errors"] = arrays["errors"][np.triu_indices(len(self), 1)]
        np.savez(buffer := io.BytesIO(), arrangement=self.arrangement, stretches=self.stretches, **arrays)
        return buffer.getvalue()

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        arrays = dict(np.load(io.BytesIO(packed), allow_pickle=False))
        errors = np.zeros((*arrays["unbiased"].shape, arrays["errors"].shape[1]), np.float32)
        first, second = np.triu_indices(len(errors), 1)
        errors[first, second] = errors[second, first] = arrays.pop("errors")
        test, stretches = Arrangement(*arrays.pop("arrangement").tolist()), arrays.pop("stretches")
        return cls(Distances(errors=errors, **arrays), test, stretches)

    def __len__(self) -> int:
        return len(self.distances.noise)

    @property
    def is_arranged(self) -> bool:
        return self.arrangement.p_value <= ALPHA

    @property
    def shortest(self) -> int:
        """The fewest classes that show a progression. Three need only a class near the centre of the others."""
        return 3 if len(self) == 3 else 4

    def gains(self, orders: Orders) -> Floats:
        """At each inner class."""
        return gain(*self._sides(orders))

    def straightness(self, orders: Orders) -> Floats:
        return straightness(advance(*self._sides(orders)))

    def shapes(self, orders: Orders, shown: bool) -> NDArray[np.str_]:
        """An order too short to show a progression by itself is one only where a longer one was `shown`."""
        codes = np.full(len(orders), SHAPES.index(UNCLEAR))
        if orders.shape[1] > 2:
            rows, places = np.nonzero(self.gains(orders) < 0)
            tail = ALPHA / (2 * (orders.shape[1] - 2))
            outside = self._each(_turns(orders)[rows, places], lambda turns: self._is_outside(turns, tail))
            codes[rows[outside]] = SHAPES.index(PEELING)
            if shown or orders.shape[1] >= self.shortest:
                codes[self.is_progression(orders)] = SHAPES.index(PROGRESSION)
        return np.asarray(np.array(SHAPES)[codes])

    def is_progression(self, orders: Orders) -> Flags:
        """The classes are arranged, and the order is straighter than chance, never curls back, and has sure ends."""
        found = np.asarray((self.gains(orders) > LEAST_GAIN).all(axis=1) & self.is_arranged)
        unlikely = (self.straightness(orders) > self.arrangement.critical) & (orders.shape[1] >= self.shortest)
        found[found] = unlikely[found] | self._follows_a_stretch(orders[found])
        found[found] = self._never_returns(orders[found])
        for ends in (orders[:, :3], orders[:, -3:]):
            found[found] = self.is_sure(ends[found])
        found[found] = self.goes_on(_turns(orders[found]).reshape(-1, 3)).reshape(-1, orders.shape[1] - 2).all(axis=1)
        return found

    def _follows_a_stretch(self, orders: Orders) -> Flags:
        """A part of a progression need not beat chance again."""
        follows = np.zeros(len(orders), np.bool_)
        for places in (stretch[orders] for stretch in self.stretches):
            follows |= (places >= 0).all(axis=1) & (np.abs(np.sign(np.diff(places)).sum(axis=1)) == orders.shape[1] - 1)
        return follows

    def _never_returns(self, orders: Orders) -> Flags:
        """Whether any two classes are farther apart than each step between them: the order is their spanning tree."""
        squared, clear = self.distances.squared, np.ones(len(orders), np.bool_)
        longest = steps = squared[orders[:, :-1], orders[:, 1:]]
        for gap in range(2, orders.shape[1] if len(orders) else 0):
            longest = np.maximum(longest[:, :-1], steps[:, gap - 1 :])
            clear &= (squared[orders[:, :-gap], orders[:, gap:]] > longest).all(axis=1)
        return clear

    def is_sure(self, turns: Orders) -> Flags:
        """Whether the lower confidence bound of each turn's gain is above `LEAST_GAIN`."""
        one, other = (1, -1, -LEAST_GAIN), (1, -LEAST_GAIN, -1)
        return self._each(turns, lambda own: self._is_above(own, one, ALPHA) & self._is_above(own, other, ALPHA))

    def is_straight(self, turns: Orders) -> Flags:
        across, first, second = (side[:, 0] for side in self._sides(turns))
        return np.asarray(across - first - second > 2 * _STRAIGHT * np.sqrt(first * second))

    def goes_on(self, turns: Orders) -> Flags:
        """Whether each turn is straight, or one of few ways on. Past the end of a path, any stranger would do."""
        found = self.is_straight(turns)
        found[~found] = self._each(
            turns[~found], lambda own: np.maximum(self._rivals(own), self._rivals(own[:, ::-1])) < _RIVALS
        )
        return found

    def _rivals(self, turns: Orders) -> Rows:
        """In how many other directions classes go on from the middle class, at least half as far as the last does."""
        squared, (first, middle, last) = self.distances.squared, turns.T
        each, onward, step = np.arange(len(turns)), squared[middle], squared[middle, last][:, None]
        sides = squared[first], squared[first, middle][:, None], onward
        advances = advance(*sides)
        rivals = (gain(*sides) > LEAST_GAIN) & (2 * advances >= advances[each, last][:, None])
        rivals &= np.maximum(gain(onward, step, squared[last]), gain(step, onward, squared[last])) <= LEAST_GAIN
        rivals[each, last] = False
        nearest = np.argsort(np.where(rivals, onward, np.inf), axis=1)[:, : 4 * _RIVALS]
        rivals, onward = (np.take_along_axis(own, nearest, axis=1) for own in (rivals, onward))
        behind = gain(onward[:, None], onward[:, :, None], squared[nearest[:, :, None], nearest[:, None]]) > LEAST_GAIN
        return np.asarray((rivals & ~(behind & rivals[:, :, None]).any(axis=1)).sum(axis=1))

    def _is_outside(self, turns: Orders, tail: float) -> Flags:
        """Whether one step is surely longer than the distance across both."""
        return self._is_above(turns, (-1, 1, 0), tail) | self._is_above(turns, (-1, 0, 1), tail)

    def _is_above(self, turns: Orders, weights: tuple[float, float, float], tail: float) -> Flags:
        """Whether a weighted sum of the distance across and the two steps is above 0, by a one-sided t test."""
        from scipy.special import stdtr

        distances = self.distances
        value, errors = (
            sum(weight * side[:, 0] for weight, side in zip(weights, self._sides(turns, matrix), strict=True))
            for matrix in (distances.unbiased, distances.errors)
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            freedom = 1 / (1 / (distances.independent[turns] - 1).sum(axis=1) + 1 / distances.errors.shape[2])
            return np.asarray(stdtr(freedom, -value / np.std(errors, axis=1)) < tail)

    def _sides(self, orders: Orders, matrix: NDArray[Any] | None = None) -> tuple[Floats, Floats, Floats]:
        """At each inner class: the distance across it, the step before, and the step after."""
        matrix = self.distances.squared if matrix is None else matrix
        steps = matrix[orders[:, :-1], orders[:, 1:]]
        return matrix[orders[:, :-2], orders[:, 2:]], steps[:, :-1], steps[:, 1:]

    def _each(self, turns: Orders, test: Callable[[Orders], Flags]) -> Flags:
        """Orders share most of their turns, so each distinct one is tested once."""
        if not len(turns):
            return np.zeros(0, np.bool_)
        size = (len(self),) * 3
        distinct, turn_of = np.unique(np.ravel_multi_index(tuple(turns.T), size), return_inverse=True)
        parts = np.array_split(distinct, 1 + len(distinct) * max(len(self), 256) // _VALUES_AT_ONCE)
        return np.concatenate([test(np.transpose(np.unravel_index(part, size))) for part in parts])[turn_of]


def _turns(orders: Orders) -> Orders:
    """``(orders, inner classes, 3)``."""
    return np.lib.stride_tricks.sliding_window_view(orders, 3, axis=1)
