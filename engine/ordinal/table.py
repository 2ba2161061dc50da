"""The prediction table: what every pair classifier said about every held-out sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from orderwood.errors import InputError

_UNPACKED_BYTES = 1 << 20


@dataclass(frozen=True, eq=False)
class PredictionTable:
    """The paper's Table 1, as bits.

    Attributes
    ----------
    classes
        Every class name, sorted as text. A class that is in no pair is an external class.
    labels
        Each sample's class, as an index into `classes`.
    pairs
        ``(pairs, 2)`` class indices, first below second, sorted.
    bits
        ``(pairs, repeats, ceil(samples / 8))``, lowest bit first: set where the pair's classifier gave the
        sample to its second class.
    """

    classes: tuple[str, ...]
    labels: NDArray[np.int32]
    pairs: NDArray[np.int32]
    bits: NDArray[np.uint8]

    @property
    def repeats(self) -> int:
        return int(self.bits.shape[1])

    @cached_property
    def sizes(self) -> NDArray[np.int64]:
        """The number of samples in each class."""
        return np.bincount(self.labels, minlength=len(self.classes))

    @cached_property
    def screened(self) -> NDArray[np.int32]:
        """The classes that have pair classifiers."""
        return np.unique(self.pairs)

    @cached_property
    def pair_index(self) -> NDArray[np.int32]:
        """``[a, b]`` is the row of `bits` for classes a and b, in either order; -1 where there is none."""
        index = np.full((len(self.classes),) * 2, -1, np.int32)
        first, second = self.pairs.T
        index[first, second] = index[second, first] = np.arange(len(self.pairs))
        return index

    def flows_on(self, earlier: int, later: int) -> NDArray[np.bool_]:
        """``(repeats, samples)``: true where the classifier of the two classes says `later`."""
        row = self.pair_index[earlier, later]
        if row < 0:
            raise InputError(f"No classifier was trained for {self.classes[earlier]!r} and {self.classes[later]!r}.")
        says_second = np.unpackbits(self.bits[row], axis=-1, count=len(self.labels), bitorder="little").view(np.bool_)
        return says_second if earlier < later else ~says_second

    def second_rates(self, pairs: slice = slice(None)) -> NDArray[np.float64]:
        """``(pairs, classes)``: the share of each class's predictions that go to the pair's second class."""
        by_class = np.argsort(self.labels, kind="stable")
        starts = np.cumsum(self.sizes) - self.sizes
        bits = self.bits[pairs]
        counts = np.empty((len(bits), len(self.classes)))
        step = 1 + _UNPACKED_BYTES // (self.repeats * len(self.labels))
        for at in range(0, len(bits), step):
            says = np.unpackbits(bits[at : at + step], axis=-1, count=len(self.labels), bitorder="little")
            votes = says.sum(axis=1, dtype=np.min_scalar_type(self.repeats)).take(by_class, axis=1)
            counts[at : at + step] = np.add.reduceat(votes, starts, axis=1, dtype=np.int64)
        return counts / (self.sizes * self.repeats)

    def assign(self, order: Sequence[int]) -> NDArray[np.int32]:
        """``(repeats, samples)``: the position in `order` at which the cascade stops each sample (eq. 18)."""
        position = np.zeros((self.repeats, len(self.labels)), np.int32)
        flowing = np.ones(position.shape, np.bool_)
        for step in range(len(order) - 1):
            flowing &= self.flows_on(order[step], order[step + 1])
            position += flowing
        return position


def pack(says_second: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """Pack the last axis, the samples, as `PredictionTable.bits` holds it."""
    return np.packbits(says_second, axis=-1, bitorder="little")


def pack_words(flags: NDArray[np.bool_]) -> NDArray[np.uint64]:
    """`pack` into whole words, with zeros to fill the last."""
    packed = np.zeros((*flags.shape[:-1], -(-flags.shape[-1] // 64) * 8), np.uint8)
    packed[..., : -(-flags.shape[-1] // 8)] = pack(flags)
    return packed.view(np.uint64)
