"""Which cascades to list."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from orderwood.errors import InputError, some, whole_number
from orderwood.ordinal.orders import Orders
from orderwood.ordinal.search_settings import SearchSettings


@dataclass(frozen=True)
class CascadeFilter:
    """A cascade is selected if it meets every condition.

    Attributes
    ----------
    threshold, below
        Its minimal sensitivity is at least `threshold` (default: the run's), and less than `below`.
    length, min_length, max_length
        Its number of classes, or limits on that. Default: the run's limits.
    keep_sets, drop_sets
        Lists of class lists. It matches one of `keep_sets`, and none of `drop_sets`.
    match
        What a cascade that matches is of the set: a ``superset``, a ``subset``, or both (``exact``).
    ordered, adjacent
        The classes of the smaller must stand in the larger in the same order; side by side.
    all_sets
        Keep, or drop, only what matches every set.
    maximal
        It is a subsequence of no longer cascade that passes.
    reverse
        Its reverse passes (True) or fails (False).
    union, difference
        Another screen in the store: add what the filter selects there; remove what passes there.
    longest
        Only the greatest length at which the other conditions leave any.
    complete
        Where the run did not keep all that the answer needs, search its prediction table again.
    """

    matches: ClassVar[tuple[str, ...]] = ("superset", "subset", "exact")

    threshold: float | None = None
    below: float | None = None
    length: int | None = None
    min_length: int | None = None
    max_length: int | None = None
    keep_sets: Sequence[Sequence[str]] = ()
    drop_sets: Sequence[Sequence[str]] = ()
    match: str = matches[0]
    ordered: bool = False
    adjacent: bool = False
    all_sets: bool = False
    maximal: bool = False
    reverse: bool | None = None
    union: int | str | None = None
    difference: int | str | None = None
    longest: bool = False
    complete: bool = False

    def __post_init__(self) -> None:
        for name in ("threshold", "below"):
            object.__setattr__(self, name, checked_threshold(getattr(self, name)))
        if self.length is not None:
            if {self.min_length, self.max_length} - {None, self.length}:
                raise InputError("Give either --length, or --min-length and --max-length.")
            for name in ("min_length", "max_length"):
                object.__setattr__(self, name, whole_number("--length", self.length, 2))
        SearchSettings(min_length=2 if self.min_length is None else self.min_length, max_length=self.max_length)
        for name in ("keep_sets", "drop_sets"):
            object.__setattr__(self, name, tuple(class_list(name, names) for names in getattr(self, name) or ()))
        if self.match not in self.matches:
            raise InputError(f"--match must be one of {', '.join(self.matches)}, not {self.match!r}.")
        if self.reverse not in (None, True, False):
            raise InputError(f"`reverse` must be True, False or None, not {self.reverse!r}.")
        modified = self.match != self.matches[0] or self.ordered or self.adjacent or self.all_sets
        if modified and not (self.keep_sets or self.drop_sets):
            raise InputError("--match, --ordered, --adjacent and --all-sets need a --keep-set or a --drop-set.")

    def allows_length(self, length: int) -> bool:
        """Whether the sets to keep leave any cascade of this length."""
        fitting = [self._fits(length, len(names)) for names in self.keep_sets]
        return all(fitting) or (any(fitting) and not self.all_sets)

    def admits(self, orders: Orders, scores: NDArray[np.float64], classes: Sequence[str]) -> NDArray[np.bool_]:
        """Which cascades meet the conditions that depend on no other cascade: `below` and the class sets."""
        admitted = scores < (np.inf if self.below is None else self.below)
        for sets, wanted in ((self.keep_sets, True), (self.drop_sets, False)):
            if sets:
                each = (self._matches(orders, indices(names, classes), len(classes)) for names in sets)
                admitted &= reduce(np.logical_and if self.all_sets else np.logical_or, each) == wanted
        return admitted

    def _fits(self, length: int, size: int) -> bool:
        return {"superset": length >= size, "subset": length <= size, "exact": length == size}[self.match]

    def _matches(self, orders: Orders, members: list[int], classes: int) -> NDArray[np.bool_]:
        """One test serves all cases: the shared classes' places in the larger of the cascade and the set."""
        length, size = orders.shape[1], len(members)
        found = np.zeros(len(orders), np.bool_)
        if not self._fits(length, size):
            return found
        rank = np.zeros(classes, np.int16)
        rank[members] = np.arange(1, size + 1)
        ranks, shared = rank[orders], min(length, size)
        rows = np.flatnonzero(np.einsum("ij->i", np.sign(ranks)) == shared)
        found[rows] = True
        if self.ordered or self.adjacent:
            ranks = ranks[rows]
            in_set = ranks[ranks > 0].reshape(-1, shared)
            if self.ordered:
                found[rows] &= (in_set[:, 1:] > in_set[:, :-1]).all(axis=1)
            if self.adjacent and length > size:
                found[rows] &= length - (ranks[:, ::-1] > 0).argmax(axis=1) - (ranks > 0).argmax(axis=1) == shared
            elif self.adjacent:
                found[rows] &= np.ptp(in_set, axis=1) == shared - 1
        return found


def checked_threshold(threshold: float | None) -> float | None:
    return None if threshold is None else SearchSettings(threshold=threshold).threshold


def class_list(what: str, names: Iterable[Any]) -> tuple[str, ...]:
    """Distinct class names, as text."""
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise InputError(f"`{what}` needs a list of classes where it has {names!r}.")
    listed = tuple(str(name).strip() for name in names)
    if not listed or len(set(listed)) < len(listed):
        raise InputError(f"Name at least one class, and each only once, not {list(listed)}.")
    return listed


def indices(names: Iterable[str], classes: Sequence[str]) -> list[int]:
    for name in names:
        if name not in classes:
            raise InputError(f"The run has no class {name!r}. Its classes are: {some(classes, 30)}.")
    return [classes.index(name) for name in names]
