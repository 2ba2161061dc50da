"""What a search knows between rounds: the branches still to walk, and the best cascades of each length."""

import math
from dataclasses import dataclass

from orderwood.ordinal.search.batches import Branch, Count, Outcome, Rows, Walk

BELOW_ONE = math.nextafter(1, 0)
# Each trial bar lies this many times as far below 1 as the one before.
_TRIAL_STEP, _TRIALS = 1.4, 14
# A memo that saves this many times the work of its batch is worth more than further workers.
_MEMO_GAIN = 16


@dataclass(frozen=True)
class Pace:
    """How the work is cut up. It changes no proven result.

    Attributes
    ----------
    first_ticks, batch_ticks, memo_ticks
        The ticks of a tree's first batch, of a full batch, and of the longest batch that lives off its memo.
    round_batches, split_parts
        How many batches a round aims at, and the fewest parts into which an unfinished one is cut.
    batch_cells, heap_cells
        The most members in the cascades of a batch that streams them, and of one that keeps the best.
    first_beam, widest_beam, beams
        The widths of the beam searches, and how many run side by side.
    """

    first_ticks: int = 2**20
    batch_ticks: int = 2**24
    memo_ticks: int = 2**30
    round_batches: int = 256
    split_parts: int = 8
    batch_cells: int = 2**18
    heap_cells: int = 2**22
    first_beam: int = 16
    widest_beam: int = 2**14
    beams: int = 12


class Frontier:
    """One walk over the tree of prefixes.

    Attributes
    ----------
    pending
        The branches still to do, in class order, each with the ticks that it is to get.
    done
        The share of the tree that is finished.
    """

    def __init__(self, root: Branch, pace: Pace) -> None:
        self.root, self.pace = root, pace
        self.pending = [(root, pace.first_ticks)]
        self.done = 0.0
        self._width = self._parts = self._place = 0

    def take(self, most: int, ticks: int) -> list[tuple[Branch, int]]:
        """The first branches, at most `most` and for at most `ticks` in all. Put their outcomes back in order."""
        taken: list[tuple[Branch, int]] = []
        while self.pending and len(taken) < most and ticks > 0:
            branch, wanted = self.pending.pop(0)
            taken.append((branch, min(wanted, ticks)))
            ticks -= wanted
        self._width, self._place = most, 0
        self._parts = max(self.pace.split_parts, most // 4 // max(len(taken), 1))
        return taken

    def put_back(self, batch: Walk | Count, outcome: Outcome) -> None:
        """Queue what is left of a batch: for longer if it was short, and cut up if the next round has room."""
        pace = self.pace
        branches, ticks = outcome.rest, min(max(8 * batch.ticks, pace.first_ticks), pace.batch_ticks)
        full = batch.ticks >= pace.batch_ticks or outcome.spent < batch.ticks
        if not branches:
            self.done += batch.branch.share
        elif outcome.saved > _MEMO_GAIN * outcome.spent:
            # Parts of this branch would each work out the same states again.
            ticks = max(ticks, min(4 * batch.ticks, pace.memo_ticks))
        elif full and len(self.pending) < self._width:
            branches = branches[0].split(self._parts)
        self.pending[self._place : self._place] = [(branch, ticks) for branch in branches]
        self._place += len(branches)


class LengthSearch(Frontier):
    """The search for the cascades of one length that lie above `floor`. Once nothing is pending, it is proven.

    Attributes
    ----------
    best
        Up to `room` cascades, best first. `room` is one more than is kept, which tells whether the kept are all.
    seen
        How many cascades `best` holds or, where there is no `room`, how many were passed on.
    """

    def __init__(self, length: int, floor: float, room: int | None, root: Branch, pace: Pace) -> None:
        super().__init__(root, pace)
        self.length, self.floor, self.room = length, floor, room
        self.best: Rows | None = None
        self.seen = 0
        self._unsorted: list[Rows] = []
        self._trials: list[float] = []

    def aim_high(self) -> None:
        """Try falling bars, from 1 down, until one leaves enough cascades.

        A walk under too high a bar ends quickly, whereas one under too low a bar wades through poor cascades.
        """
        self._trials = [1 - (1 - self.floor) / _TRIAL_STEP**step for step in range(1, _TRIALS)] + [BELOW_ONE]

    def bar(self, branch: Branch) -> float:
        """What a cascade in `branch` must exceed to be kept. A tie will do only ahead of the worst in class order."""
        if self.best is None or len(self.best) != self.room:
            return self.floor
        worst = float(self.best.value[-1])
        return worst if branch.first > tuple(self.best.members[-1].tolist()) else math.nextafter(worst, 0)

    def walks(self, most: int, ticks: int, found: int | None) -> list[Walk]:
        """The next batches. `found`, the number of cascades where it is known, saves room."""
        rows, stream = max(self.pace.batch_cells // self.length, 1), True
        if self.room and self.room * self.length <= self.pace.heap_cells:
            rows, stream = self.room, False
        if found is not None:
            rows = min(rows, found + 1)
        return [
            Walk(branch, allowed, self.length, max([self.bar(branch), *self._trials[-1:]]), rows, stream)
            for branch, allowed in self.take(most, ticks)
        ]

    def add(self, rows: Rows) -> None:
        if self.room is None:
            self.seen += len(rows)
            return
        self._unsorted.append(rows)
        if sum(map(len, self._unsorted)) >= self.room:
            self._sort()

    def review(self, found: int | None) -> None:
        """After a round, drop the branches that can no longer matter, and go on to the next trial if need be."""
        self._sort()
        self.pending = [(branch, ticks) for branch, ticks in self.pending if self.bar(branch) < 1]
        if self.seen == found:
            self.pending = []
        elif not self.pending and self._trials and self._trials.pop() > self.bar(self.root):
            self.pending, self.done = [(self.root, 8 * self.pace.first_ticks)], 0.0

    def _sort(self) -> None:
        if self._unsorted and self.room:
            self.best = Rows.best(self._unsorted if self.best is None else [self.best, *self._unsorted], self.room)
            self._unsorted, self.seen = [], len(self.best)
