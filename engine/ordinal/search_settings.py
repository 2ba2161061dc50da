"""What a search is asked and what it answers."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from orderwood.errors import InputError, whole_number


@dataclass(frozen=True)
class SearchSettings:
    """Which cascades to look for, and how hard.

    Attributes
    ----------
    threshold
        The sensitivity that every class of a cascade must reach. At 0 it must be above 0.
    keep
        How many of the best cascades to keep at each length; None keeps all.
    count
        Count every passing cascade, kept or not.
    max_nodes
        The work after which the search ends with what it has found, marked as not proven. A node is about the work
        of trying one prefix on a small table; a prefix that takes many samples to decide counts as several.
    min_length, max_length
        The numbers of classes that a cascade may have.
    """

    threshold: float = 0.5
    keep: int | None = 10_000
    count: bool = False
    max_nodes: int = 5_000_000_000
    min_length: int = 2
    max_length: int | None = None

    def __post_init__(self) -> None:
        if isinstance(self.threshold, bool) or not isinstance(self.threshold, Real) or not 0 <= self.threshold <= 1:
            raise InputError(
                f"The threshold is {self.threshold!r}. It is a sensitivity: give a number from 0 to 1, such as 0.7."
            )
        object.__setattr__(self, "threshold", float(str(self.threshold)))
        self._require_whole("max_nodes", 1)
        self._require_whole("min_length", 2)
        if str(self.keep) == "all":
            object.__setattr__(self, "keep", None)
        if self.keep is not None:
            self._require_whole("keep", 1)
        if self.max_length is not None:
            self._require_whole("max_length", self.min_length)

    def _require_whole(self, name: str, least: int) -> None:
        object.__setattr__(self, name, whole_number(f"--{name.replace('_', '-')}", getattr(self, name), least))


@dataclass(frozen=True, eq=False)
class Cascades:
    """Passing cascades of one length.

    Attributes
    ----------
    members
        ``(cascades, length)`` indices into the table's classes, in cascade order.
    hits
        ``(cascades, length)``: how many of each member's samples the cascade labels correctly, over all repeats.
    """

    members: NDArray[np.int32]
    hits: NDArray[np.int64]


@dataclass(frozen=True)
class LengthCount:
    """What a search knows about one length.

    Attributes
    ----------
    kept
        How many cascades it gave.
    found
        How many pass; None where they were not all counted.
    complete
        Every passing cascade is among the kept.
    exact
        The kept cascades are proven to be the best.
    """

    length: int
    kept: int
    found: int | None
    complete: bool
    exact: bool


def needed(threshold: float, total: int) -> int:
    """The fewest hits out of `total` that pass `threshold`.

    A fraction that rounds to the threshold passes it, so 7 of 10 pass 0.7 and 5 of 6 pass 5 / 6.

    >>> needed(0.7, 10), needed(0.0, 10)
    (7, 1)
    """
    nearest = round(threshold * int(total))
    return max(nearest + int(nearest / total < threshold), 1)


def orders(classes: int, min_length: int = 2, max_length: int | None = None) -> int:
    """How many orders of `min_length` to `max_length` classes can be drawn from `classes` classes."""
    longest = classes if max_length is None else min(classes, max_length)
    return sum(math.perm(classes, length) for length in range(min_length, longest + 1))
