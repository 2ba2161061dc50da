"""Which cascades to list."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from orderwood.errors import InputError, some
from orderwood.options import Option, Options
from orderwood.ordinal.cascades.orders import Orders
from orderwood.ordinal.geometry.names import SHAPES
from orderwood.ordinal.search.settings import SearchSettings

_MATCHES = ("superset", "subset", "exact")
_REVERSE = Option(
    "Only cascades whose reverse does this. In Python, True or False.",
    "passes|fails",
    typed=str,
    parse=lambda text: {"passes": True, "fails": False}.get(text, text),
)


@dataclass(frozen=True, kw_only=True)
class CascadeFilter(Options):
    """A cascade is selected if it meets every condition. The limits on length are by default the run's."""

    title = "Filter"

    threshold: Annotated[float | None, Option("The least minimal sensitivity. Default: the run's.", "T")] = None
    below: Annotated[float | None, Option("A minimal sensitivity under this.", "T")] = None
    length: Annotated[int | None, Option("Exactly this many classes.", "N", least=2)] = None
    min_length: Annotated[int | None, Option("The fewest classes.", "N")] = None
    max_length: Annotated[int | None, Option("The most classes.", "N")] = None
    keep_sets: Annotated[Sequence[Sequence[str]], Option("Keep what matches these classes.", "A,B", "--keep-set")] = ()
    drop_sets: Annotated[Sequence[Sequence[str]], Option("Drop what matches these classes.", "A,B", "--drop-set")] = ()
    match: Annotated[str, Option("What a matching cascade is of a set.", choices=_MATCHES)] = _MATCHES[0]
    ordered: Annotated[bool, Option("A match has the classes in the set's order.")] = False
    adjacent: Annotated[bool, Option("A match has the classes side by side.")] = False
    all_sets: Annotated[bool, Option("Match every set, not just one.")] = False
    maximal: Annotated[bool, Option("Only cascades that are a subsequence of no longer one.")] = False
    reverse: Annotated[bool | None, _REVERSE] = None
    shape: Annotated[str | None, Option("Only cascades of this shape.", choices=SHAPES)] = None
    union: Annotated[int | str | None, Option("Add what the filter selects in another screen.", "RUN")] = None
    difference: Annotated[int | str | None, Option("Remove what passes in another screen.", "RUN")] = None
    longest: Annotated[bool, Option("Only the longest of what the other filters leave.")] = False
    complete: Annotated[bool, Option("Search again for cascades that the run did not keep.")] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(threshold=checked_threshold(self.threshold), below=checked_threshold(self.below))
        if self.length is not None:
            if {self.min_length, self.max_length} - {None, self.length}:
                raise InputError("Give either --length, or --min-length and --max-length.")
            self._set(min_length=self.length, max_length=self.length)
        SearchSettings(min_length=2 if self.min_length is None else self.min_length, max_length=self.max_length)
        for name in ("keep_sets", "drop_sets"):
            self._set(**{name: tuple(class_list(name, names) for names in getattr(self, name))})
        if self.reverse not in (None, True, False):
            raise InputError(f"--reverse is passes or fails (in Python, True or False), not {self.reverse!r}.")
        modified = self.match != _MATCHES[0] or self.ordered or self.adjacent or self.all_sets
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
