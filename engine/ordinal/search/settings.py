"""What a search is asked and what it answers."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from orderwood.errors import InputError, whole_number
from orderwood.options import Option, Options

_KEEP = Option(
    "Keep this many of the best cascades of each length. In Python, None keeps all.",
    "N|all",
    typed=str,
    parse=lambda text: int(text) if text.isdecimal() else text,
    spell=lambda keep: "all" if keep is None else keep,
)


@dataclass(frozen=True, kw_only=True)
class SearchSettings(Options):
    """Which cascades to look for, and how hard.

    A node is about the work of trying one prefix on a small table; one that takes many samples counts as several.
    """

    title = "Search"

    threshold: Annotated[float, Option("The sensitivity that every class must reach; at 0, exceed.", "T")] = 0.5
    keep: Annotated[int | None, _KEEP] = 10_000
    count: Annotated[bool, Option("Count every passing cascade, kept or not.")] = False
    max_nodes: Annotated[int, Option("End the search after this much work, as not proven.", "N", least=1)] = 5 * 10**9
    min_length: Annotated[int, Option("The fewest classes in a cascade.", "N", least=2)] = 2
    max_length: Annotated[int | None, Option("The most classes in a cascade.", "N")] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.threshold, bool) or not isinstance(self.threshold, Real) or not 0 <= self.threshold <= 1:
            raise InputError(
                f"The threshold is {self.threshold!r}. It is a sensitivity: give a number from 0 to 1, such as 0.7."
            )
        keep = None if str(self.keep) in ("None", "all") else whole_number("--keep", self.keep, 1)
        self._set(threshold=float(str(self.threshold)), keep=keep)
        if self.max_length is not None:
            self._set(max_length=whole_number("--max-length", self.max_length, self.min_length))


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
