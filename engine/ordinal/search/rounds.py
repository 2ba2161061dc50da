"""The exact search for passing cascades: which batches to hand out, round after round, and what their results prove.

Each round is planned from the whole of the rounds before it, and from ticks of work and never from time, so the answer
does not depend on the pool.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from orderwood.errors import InputError
from orderwood.ordinal.search.batches import Batch, Branch, Count, Outcome, Rows, SearchJob, Walk
from orderwood.ordinal.search.beam import Beam
from orderwood.ordinal.search.bits import class_bits
from orderwood.ordinal.search.kernels import UNCOUNTABLE
from orderwood.ordinal.search.settings import Cascades, LengthCount, SearchSettings
from orderwood.ordinal.search.state import BELOW_ONE, Frontier, LengthSearch, Pace
from orderwood.ordinal.table import PredictionTable
from orderwood.work import Pool

TICKS_PER_NODE = 4
_PACE = Pace()
_UNSTORABLE = 10**12


def in_process(job: Any, batches: Sequence[Any]) -> Iterator[tuple[Any, Any]]:
    """The pool that runs the batches here, one after another."""
    return ((batch, job.run(batch)) for batch in batches)


def search(
    table: PredictionTable,
    settings: SearchSettings,
    emit: Callable[[Cascades], None],
    pool: Pool = in_process,
    progress: Callable[[float], None] = lambda done: None,
    pace: Pace = _PACE,
) -> list[LengthCount]:
    """Find the best passing cascades of each length among `table.screened`.

    Parameters
    ----------
    emit
        Takes the kept cascades: each length's in one call, best first with ties in class order, or with
        ``keep=None`` in many small calls as they are found. Lengths come as they are finished.
    progress
        Takes an estimate of the fraction done, which never falls.

    Returns
    -------
    list of LengthCount
        One for each length that has cascades or that is not proven to have none, shortest first.
    """
    counts = []
    if len(table.screened) >= settings.min_length:
        counts = _Search(table, settings, emit, pool, progress, pace).run()
    progress(1.0)
    return counts


@dataclass(eq=False)
class _Search:
    table: PredictionTable
    settings: SearchSettings
    emit: Callable[[Cascades], None]
    pool: Pool
    progress: Callable[[float], None]
    pace: Pace

    def __post_init__(self) -> None:
        table, settings, pace = self.table, self.settings, self.pace
        self.classes = table.screened.astype(np.int32)
        self.job = SearchJob(class_bits(table, settings.threshold))
        self.floor = math.nextafter(settings.threshold, 0)  # sensitivities above this pass
        self.room = None if settings.keep is None else settings.keep + 1
        self.budget = self.left = settings.max_nodes * TICKS_PER_NODE
        self.root = Branch((), (2 ** len(self.classes) - 1,))
        self.longest = min(len(self.classes), settings.max_length or len(self.classes))
        self.lengths = [
            LengthSearch(length, self.floor, self.room, self.root, pace)
            for length in range(settings.min_length, self.longest + 1)
        ]
        self.census, self.counts = Frontier(self.root, pace), [0] * (self.longest + 1)
        self.beam_width = pace.first_beam
        self.walk_ticks = self.beam_ticks = self.last_beam = 0
        self.shown = 0.0

    def run(self) -> list[LengthCount]:
        self._count_if_cheap()
        self._refuse_to_fill_the_disk()
        if self.settings.count:
            self._count(self.left // 2)
        for state in self.lengths:
            if self.room and self.counts[state.length] > 4 * self.room + self.pace.first_ticks // 8:
                state.aim_high()

        reserve = self.left // 64
        self.left -= reserve
        while self.left > 0 and self._open():
            self._walk_round()
            while self._open() and self._beam_is_due():
                self._beam_round()
        self.left += reserve
        self._rule_out_by_bisection()

        if self.settings.count and not all(self._length_count(state).complete for state in self.lengths):
            self._count(self.left)
        for state in self.lengths:
            if state.pending:
                state.review(self._found(state))
            self._hand_over(state)
        return [count for count in map(self._length_count, self.lengths) if count.found != 0]

    def _outcomes(self, batches: Sequence[Batch]) -> Iterator[Outcome]:
        """Run a round. The outcomes come in the batches' order."""
        early: dict[int, Outcome] = {}
        turn = 0
        for (number, _), outcome in self.pool(self.job, list(enumerate(batches))):
            early[number] = outcome
            while turn in early:
                self.left -= early[turn].spent
                self._show_progress()
                yield early.pop(turn)
                turn += 1

    def _show_progress(self) -> None:
        wanted = [state for state in self.lengths if state.seen or state.pending]
        done = sum(state.done for state in wanted) / max(len(wanted), 1)
        if self.settings.count:
            done = 0.1 * done + 0.9 * self.census.done
        self.shown = min(max(self.shown, done, 1 - self.left / self.budget), 1.0)
        self.progress(self.shown)

    def _count_if_cheap(self) -> None:
        """Count with a little work, and then with some more in proportion to the rows that are asked for."""
        first = self.pace.first_ticks
        for ticks in (first, min(first * (self.room or self.budget) // 256, 2 * self.pace.batch_ticks)):
            if self.census.pending and ticks >= first:
                self.census.pending[0] = (self.census.pending[0][0], ticks)
                self._count_round(min(ticks, self.left // 4))

    def _refuse_to_fill_the_disk(self) -> None:
        passing = sum(self.counts[self.settings.min_length :])
        if self.room is None and passing > _UNSTORABLE and self.settings.max_nodes >= SearchSettings.max_nodes:
            raise InputError(
                f"At least {passing:,} cascades pass, too many to store with --keep all. Keep the best with "
                "--keep N and add --count, lower --max-length, or lower --max-nodes to store only a part."
            )

    def _count(self, ticks: int) -> None:
        stop = self.left - ticks
        while self.census.pending and self.left > stop:
            self._count_round(self.left - stop)

    def _count_round(self, ticks: int) -> None:
        taken = self.census.take(self.pace.round_batches, ticks)
        batches = [Count(branch, allowed, self.longest, self.floor) for branch, allowed in taken]
        for outcome, batch in zip(self._outcomes(batches), batches, strict=True):
            self.counts = [known + more for known, more in zip(self.counts, outcome.counts, strict=True)]
            self.census.put_back(batch, outcome)
        if not self.census.pending:
            self._rule_out([*self.counts, 0].index(0, 2))

    def _found(self, state: LengthSearch) -> int | None:
        count = self.counts[state.length]
        return None if self.census.pending or count >= UNCOUNTABLE else count

    def _open(self) -> list[LengthSearch]:
        """The lengths to work on. No cascade is longer by two than the longest known unless one is longer by one."""
        known = [state.length for state in self.lengths if state.seen or self.counts[state.length]]
        reach = max(known, default=self.settings.min_length - 1) + 1
        return [state for state in self.lengths if state.pending and state.length <= reach]

    def _walk_round(self) -> None:
        """Work on every open length, most on the shortest, which are the likeliest to be proven within the budget."""
        walks: dict[LengthSearch, list[Walk]] = {}
        ticks = min(self.left, self.budget // 4)
        for rank, state in enumerate(self._open()[: self.pace.round_batches], 1):
            walks[state] = state.walks(max(self.pace.round_batches >> rank, 1), ticks, self._found(state))
            ticks -= sum(walk.ticks for walk in walks[state])
        outcomes = self._outcomes([walk for some in walks.values() for walk in some])
        for state, some in walks.items():
            for walk, outcome in zip(some, islice(outcomes, len(some)), strict=True):
                self.walk_ticks += outcome.spent
                self._collect(outcome)
                state.put_back(walk, outcome)
            self._review(state)
        next(outcomes, None)  # lets the pool finish its round

    def _collect(self, outcome: Outcome) -> None:
        for length, rows in outcome.rows.items():
            self.lengths[length - self.settings.min_length].add(rows)
            if self.room is None:
                self.left -= TICKS_PER_NODE * rows.members.size  # storing a cascade takes longer than finding it
                self._emit(rows)

    def _review(self, state: LengthSearch) -> None:
        state.review(self._found(state))
        if not state.pending:
            state.done = 1.0
            self._hand_over(state)
            if not state.seen:
                self._rule_out(state.length)

    def _hand_over(self, state: LengthSearch) -> None:
        if state.best is not None:
            self._emit(state.best)
            state.best = None

    def _emit(self, rows: Rows) -> None:
        keep = self.settings.keep
        self.emit(Cascades(self.classes[rows.members[:keep]], rows.hits[:keep].astype(np.int64)))

    def _rule_out(self, shortest: int) -> None:
        """No cascade has `shortest` classes, so none has more: its prefix would pass."""
        for state in self.lengths:
            if state.length >= shortest:
                state.pending = []

    def _rule_out_by_bisection(self) -> None:
        """Where the budget ended the search, find from which length on it is quickly shown that there is no cascade."""
        low = max((state.length for state in self._open()), default=self.longest)
        high = max((state.length for state in self.lengths if state.pending), default=0)
        while low < high and self.left > 0:
            length = (low + high + 1) // 2
            ticks = min(self.left // (high - low).bit_length() + 1, self.pace.batch_ticks)
            [outcome] = self._outcomes([Walk(self.root, ticks, length, self.floor, 1, stream=True)])
            if outcome.rest or outcome.rows:
                low = length
            else:
                self._rule_out(length)
                high = length - 1

    def _beam_is_due(self) -> bool:
        """Beams, each four times as wide as the last, get more of the work as a proof grows doubtful.

        While most of the budget is left they get half as much as the walks, or none where all cascades could be
        counted, since those are nearly always proven too. Later they get as much as the walks.
        """
        cost = 4 * self.last_beam
        share = 1 if 4 * self.walk_ticks > self.left else 0.5 if self.census.pending else 0
        useful = self.room is not None and self.beam_width <= self.pace.widest_beam
        return useful and cost < self.left and self.beam_ticks + cost < share * self.walk_ticks

    def _beam_round(self) -> None:
        """Run beams at the values that the unproven lengths have to beat: those of their worst and of their best."""
        unproven = [state for state in self.lengths if state.pending]
        wanted = {state.length: state.bar(self.root) for state in unproven}
        if self.beam_ticks:
            tops = [math.nextafter(state.best.value[0], 0) for state in unproven if state.best is not None]
            bars = np.unique([*wanted.values(), *tops])
            bars = bars[np.linspace(0, len(bars) - 1, self.pace.beams).round().astype(int)]
        else:
            self.job.run((0, Beam(self.floor, 1, 1, 1, wanted)))  # compiles here, not in every worker
            bars = np.linspace(self.floor, BELOW_ONE, self.pace.beams)
        distinct, before = np.unique(bars).tolist(), self.left
        ticks = self.left // (len(distinct) + 1) + 1
        for outcome in self._outcomes([Beam(bar, self.beam_width, ticks, self.room or 0, wanted) for bar in distinct]):
            self._collect(outcome)
        for state in unproven:
            self._review(state)
        self.last_beam = before - self.left
        self.beam_ticks += self.last_beam
        self.beam_width *= 4

    def _length_count(self, state: LengthSearch) -> LengthCount:
        kept = min(state.seen, self.settings.keep or state.seen)
        exact = not state.pending
        complete = exact and kept == state.seen
        return LengthCount(state.length, kept, kept if complete else self._found(state), complete, exact)
