"""A beam search. It proves nothing, but finds long and good cascades early, and they raise the exact search's bars."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from orderwood.ordinal.search.batches import Branch, Outcome, Rows, new_stack
from orderwood.ordinal.search.bits import PASSES, ClassBits
from orderwood.ordinal.search.kernels import SPENT, Stack, expand

_PREFIXES_PER_CALL = 256


@dataclass(frozen=True)
class Beam:
    """Grow cascades above `bar` class by class, going on from the `width` that leave the most candidates.

    Of each length in `wanted` it returns the best `keep` that reach the value given there.
    """

    bar: float
    width: int
    ticks: int
    keep: int
    wanted: Mapping[int, float]

    def run(self, bits: ClassBits) -> Outcome:
        stack = new_stack(bits, self.bar, Branch((), (0,)), 0)
        widest_edge = np.bitwise_count(bits.edges[:, :, PASSES]).sum(axis=2, dtype=np.float64).max(axis=1)
        singles = _highest(widest_edge, np.bitwise_count(bits.follows).sum(axis=1) > 0, self.width).astype(np.uint16)[
            :, None
        ]
        # Here a row's value leaves out the last member, whose hits fall when a class is appended.
        beam = Rows(singles, np.zeros(singles.shape, np.int32), np.ones(len(singles)))
        found = {}
        for length in range(2, max(self.wanted) + 1):
            if not len(beam) or stack.meter[SPENT] >= self.ticks:
                break
            children = np.hstack(list(self._children(bits, stack, beam.members)))
            parent, child, left, stay, arrive = children
            settled = np.minimum(beam.value[parent], stay / bits.total[beam.members[parent, -1]])
            value = np.minimum(settled, arrive / bits.total[child])
            if len(best := _highest(value, value >= self.wanted.get(length, np.inf), self.keep)):
                found[length] = _appended(beam, children[:, best], value[best])
            promising = _highest(left + value / 2, left > 0, self.width)
            beam = _appended(beam, children[:, promising], settled[promising])
            stack.meter[SPENT] += 4 * len(child)
        return Outcome(max(int(stack.meter[SPENT]), 1), rows=found)

    def _children(self, bits: ClassBits, stack: Stack, prefixes: NDArray[np.uint16]) -> Iterator[NDArray[np.int32]]:
        """A column for each passing child: its parent's row, its class, the candidates left and the last two hits."""
        for first in range(0, len(prefixes), _PREFIXES_PER_CALL):
            some = prefixes[first : first + _PREFIXES_PER_CALL]
            tried = np.full((len(some), len(bits.total), 3), -1, np.int32)
            expand(bits, stack, some, tried)
            parent, child = np.nonzero(tried[..., 0] >= 0)
            yield np.vstack([first + parent, child, tried[parent, child].T], dtype=np.int32)
            stack.meter[SPENT] += tried.size // 16
            if stack.meter[SPENT] >= self.ticks:
                return


def _highest(score: NDArray[np.float64], allowed: NDArray[np.bool_], most: int) -> NDArray[np.intp]:
    """The places, in order, of the `most` highest allowed scores. The earlier of two equal scores wins."""
    places = np.flatnonzero(allowed)
    if len(places) <= most:
        return places
    score = score[places]
    least = np.partition(score, -most)[-most]
    chosen = score > least
    chosen[np.flatnonzero(score == least)[: most - chosen.sum()]] = True
    return places.compress(chosen)


def _appended(beam: Rows, children: NDArray[np.int32], value: NDArray[np.float64]) -> Rows:
    parent, child, _, stay, arrive = children
    members = np.column_stack([beam.members[parent], child.astype(np.uint16)])
    return Rows(members, np.column_stack([beam.hits[parent, :-1], stay, arrive]), value)
