"""The cascades that pass in one run, a length at a time: those it kept, or all of them, found again."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orderwood.errors import InputError
from orderwood.experiments.core.columns import values_of
from orderwood.experiments.screening.answers.predictions import StoredPredictions
from orderwood.ordinal.cascades import orders
from orderwood.ordinal.cascades.filters import CascadeFilter
from orderwood.ordinal.cascades.graph import spans
from orderwood.ordinal.cascades.orders import Orders
from orderwood.ordinal.search.settings import Cascades, LengthCount, SearchSettings
from orderwood.ordinal.table import PredictionTable

_MOST_CELLS = 1 << 27
_NARROW = "Raise --threshold, choose a --length, or confine the classes with --keep-set and --match subset."


class Scored(NamedTuple):
    """Cascades of one length, each with its minimal sensitivity."""

    members: Orders
    scores: NDArray[np.float64]

    @staticmethod
    def empty(length: int) -> "Scored":
        return Scored(np.empty((0, length), np.uint16), np.empty(0))

    @staticmethod
    def join(blocks: Sequence["Scored"]) -> "Scored":
        return blocks[0] if len(blocks) == 1 else Scored(*map(np.concatenate, zip(*blocks, strict=True)))

    def only(self, rows: NDArray[Any]) -> "Scored":
        return self if rows.dtype == np.bool_ and rows.all() else Scored(self.members[rows], self.scores[rows])


class Passing:
    """`names` are the classes of all the runs in a selection, and every order going in or out is in their indices."""

    def __init__(self, stored: StoredPredictions, wanted: CascadeFilter, names: tuple[str, ...]) -> None:
        self.stored, self.run, self.wanted, self.names = stored, stored.run, wanted, names
        self.settings = self.run.settings
        self.threshold: float = self.settings["threshold"] if wanted.threshold is None else wanted.threshold
        self._classes = int(stored.screened.sum())
        self._shared = np.array([names.index(name) for name in stored.classes], np.uint16)
        self._own = np.full(len(names), -1, np.int32)
        self._own[self._shared[stored.screened]] = np.flatnonzero(stored.screened)
        self._kept_blocks: dict[int, Scored] = {}
        self._found_blocks: dict[int, Scored] = {}
        self._maximal: dict[int, Orders] = {}

    def own(self, members: Orders) -> Orders:
        """Orders in the run's own indices; -1 for a class that it did not screen."""
        return self._own[members]

    def lengths(self) -> list[int]:
        """The lengths that may have selected cascades."""
        return [length for length in self._asked if length <= self._longest]

    def selected(self, length: int) -> Scored:
        whole = self._block(length)
        block = whole.only(self.wanted.admits(*whole, self.names))
        if self.wanted.maximal and len(block.scores):
            sifted, block = block is whole, block.only(orders.maximal(block.members, self._rivals(length)))
            if sifted:
                self._maximal[length] = block.members
        if self.wanted.shape is not None:
            block = block.only(self.stored.required_shapes().of(self.own(block.members)) == self.wanted.shape)
        if self.wanted.reverse is not None and len(block.scores):
            block = block.only(self.passes(block.members[:, ::-1]) == self.wanted.reverse)
        return block

    def passes(self, members: Orders, *, look_up: bool = True) -> NDArray[np.bool_]:
        """Exact, whatever the run kept. For a few orders it is quicker not to `look_up` the kept ones."""
        length, look_up = members.shape[1], look_up and len(members) > 0
        found = orders.among(members, self._kept(length).members) if look_up else np.zeros(len(members), np.bool_)
        if not (look_up and self._is_whole(length)):
            unknown = np.flatnonzero(~found & (self._own >= 0)[members].all(axis=1))
            if len(unknown):
                found[unknown] = self.stored.passes(self.own(members[unknown]), self.threshold)
        return found

    def gap(self, shortest: int) -> str | None:
        """Why the selection from this length up may be incomplete."""
        needed = [length for length in self._asked if length >= shortest]
        if self.wanted.maximal and needed:
            needed = list(range(needed[0], self._classes + 1))
        missing = [length for length in needed if not self._is_whole(length)]
        if self.wanted.complete or not missing:
            return None
        if self.threshold < self.settings["threshold"]:
            cause = f"kept only cascades that reach {self.settings['threshold']:g}"
        else:
            cause = f"did not keep every passing cascade of length {spans(missing)}"
        return f"run {self.run.run_id} {cause}" + (", so one shown may not be maximal" if self.wanted.maximal else "")

    @cached_property
    def _asked(self) -> list[int]:
        """The run's own limit holds unless the filter's other limit lies beyond it."""
        low, high = self.wanted.min_length, self.wanted.max_length
        run_low, run_high = self.settings["min_length"], self.settings["max_length"] or self._classes
        low = low or (run_low if (high or run_low) >= run_low else 2)
        high = high or (run_high if low <= run_high else self._classes)
        return list(filter(self.wanted.allows_length, range(low, min(high, self._classes) + 1)))

    @cached_property
    def _counts(self) -> dict[int, LengthCount]:
        rows = self.run.query("SELECT * EXCLUDE run_id FROM length_counts WHERE run_id = $1")
        return {row["length"]: LengthCount(**row) for row in rows.to_pylist()}

    @cached_property
    def _worst_kept(self) -> dict[int, float]:
        rows = self.run.query("SELECT length, min(min_sensitivity) FROM kept_cascades WHERE run_id = $1 GROUP BY 1")
        return dict(zip(*rows.to_pydict().values(), strict=True))

    def _is_whole(self, length: int) -> bool:
        """Whether the run kept every cascade of this length that reaches the threshold."""
        if self.threshold < self.settings["threshold"] or length < self.settings["min_length"]:
            return False
        if (limit := self.settings["max_length"]) is not None and length > limit:
            return limit not in self._counts
        if (count := self._counts.get(length)) is None or count.complete:
            return True
        return count.exact and self.threshold > self.settings["threshold"] and self._worst_kept[length] < self.threshold

    @cached_property
    def _longest(self) -> int:
        kept = max((length for length, count in self._counts.items() if count.kept), default=0)
        top = self._classes if self.wanted.maximal else max(self._asked, default=0)
        if not self.wanted.complete or all(map(self._is_whole, range(max(kept + 1, 2), top + 1))):
            return kept
        counts = self._search(lambda found: None, keep=1, max_length=max(top, 2))
        return max((count.length for count in counts), default=0)

    def _block(self, length: int) -> Scored:
        if not self.wanted.complete or self._is_whole(length):
            return self._kept(length)
        if length not in self._found_blocks:
            self._found_blocks[length] = self._find(length)
        return self._found_blocks[length]

    def _kept(self, length: int) -> Scored:
        if length not in self._kept_blocks:
            rows = self.run.query(
                "SELECT members, min_sensitivity FROM kept_cascades"
                " WHERE run_id = $1 AND length = $2 AND min_sensitivity >= $3::DOUBLE",
                length,
                self.threshold,
            )
            members = values_of(rows[0], np.uint16).reshape(-1, length)
            members = members if len(self.names) == len(self._shared) else self._shared[members]
            self._kept_blocks[length] = Scored(members, values_of(rows[1], np.float64))
        return self._kept_blocks[length]

    def _rivals(self, length: int) -> Iterator[Orders]:
        """The longer cascades, nearest first; of a length that was sifted whole, the maximal ones will do."""
        for size in range(length + 1, self._longest + 1):
            yield self._maximal[size] if size in self._maximal else self._block(size).members

    @cached_property
    def _table(self) -> PredictionTable:
        """What a new search reads: only the classes that a selected cascade can have."""
        wanted = self.wanted
        self.run.store.notify(f"Searching the stored predictions of run {self.run.run_id} again.")
        if wanted.maximal or wanted.match == "superset" or not wanted.keep_sets:
            return self.stored.table()
        members = {int(self._own[self.names.index(name)]) for names in wanted.keep_sets for name in names}
        return self.stored.table(sorted(members - {-1}))

    def _search(self, emit: Callable[[Cascades], None], **settings: Any) -> list[LengthCount]:
        from orderwood.ordinal.search.rounds import search

        nodes = max(self.settings["max_nodes"], SearchSettings.max_nodes)
        return search(self._table, SearchSettings(threshold=self.threshold, max_nodes=nodes, **settings), emit)

    def _find(self, length: int) -> Scored:
        """Search again, filtering on the way, so that only the answer has to fit in memory."""
        blocks, cells = [Scored.empty(length)], 0
        totals = self._table.sizes * self._table.repeats

        def collect(found: Cascades) -> None:
            nonlocal cells
            block = Scored(self._shared[found.members], (found.hits / totals[found.members]).min(axis=1))
            blocks.append(block if self.wanted.maximal else block.only(self.wanted.admits(*block, self.names)))
            cells += blocks[-1].members.size
            if cells > _MOST_CELLS:
                raise InputError(f"Over {cells // length:,} cascades of length {length} pass: too many. {_NARROW}")

        if not all(count.complete for count in self._search(collect, keep=None, min_length=length, max_length=length)):
            raise InputError(f"The search for all cascades of length {length} reached its node limit. {_NARROW}")
        return Scored.join(blocks)
