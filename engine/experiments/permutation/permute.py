"""The permutation test: screen again and again under shuffled labels."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from math import comb
from typing import Any

import numpy as np
import pyarrow as pa

from orderwood.experiments.core import folds as folding
from orderwood.experiments.permutation.result import PermutationTest
from orderwood.experiments.permutation.settings import PermuteSettings
from orderwood.experiments.retraining.jobs import Jobs
from orderwood.experiments.retraining.reopen import OfScreen, Retraining
from orderwood.experiments.screening.pairs import PairJob, empty_table, enter
from orderwood.keys import seed_from
from orderwood.options import takes
from orderwood.ordinal.cascades.chance import Chance, Shuffler
from orderwood.ordinal.search.rounds import search
from orderwood.ordinal.search.settings import Cascades, SearchSettings
from orderwood.ordinal.table import PredictionTable
from orderwood.runtime.monitor import Report
from orderwood.work import UNIT_BYTES

# Permutations are taken in rounds of about this many bytes.
_ROUND_BYTES = 1 << 28
# Pairs of one permutation go to a worker together until they make this many predictions.
_PREDICTIONS_PER_BATCH = 100_000
# The part of the progress bar that training fills.
_TRAINING = 0.9

# For each length that has a passing cascade or might have one: the best minimal sensitivity, and whether it is proven.
Bests = dict[int, tuple[float | None, bool]]


@dataclass(frozen=True)
class _Permute(OfScreen, PermuteSettings):
    pass


@takes(_Permute)
def permute(given: _Permute) -> PermutationTest:
    """Test whether a screen's cascades are better than the best that it finds with chance labels.

    That is all it tests: classes that merely differ pass too, whether or not their order has a meaning.

    Examples
    --------
    >>> screened = orderwood.screen("line", threshold=0.8, repeats=1)
    >>> orderwood.permute(screened, permutations=19).p_values()["p_adjusted"][-1].as_py()
    0.05
    """
    parent, settings = Retraining.open(given), PermuteSettings.of(given)
    screen, session, recorded = parent.screen, parent.session, parent.screen.settings
    longest = min(len(screen.screened), recorded["max_length"] or len(screen.screened))
    lengths = range(recorded["min_length"], longest + 1)
    wanted = SearchSettings.of(recorded, keep=1, count=False, max_nodes=settings.max_nodes, max_length=longest)
    permuter, searcher = Permuter.of(parent, int(settings.seed)), BestSearch(wanted)
    if parent.groups is not None:
        session.monitor.notice(f"Labels are permuted {permuter.shuffler.scheme}.")

    bests: dict[int, Bests] = {}
    with parent.recording("permute", asdict(settings)) as writer:
        with session.monitor.stage("Permutations") as report:
            for numbers in _rounds(parent, settings.permutations):
                bests |= _screen_permuted(parent, permuter, searcher, numbers, settings.permutations, report)
        rows = [
            {"permutation": number, "length": length, "min_sensitivity": value, "exact": exact}
            for number, best in sorted(bests.items())
            for length, (value, exact) in best.items()
        ]
        if rows:
            writer.write("permutation_bests", pa.Table.from_pylist(rows))
        observed = {row["length"]: row["min_sensitivity"] for row in screen.best().to_pylist()}
        chance = chance_of(observed, list(bests.values()), lengths)
        for length in observed:
            writer.write("permutation_steps", _steps(chance, lengths.index(length), length))
    return PermutationTest(session.store, session.run_id)


@dataclass(frozen=True, eq=False)
class Permuter:
    """Makes each permutation's labels and folds from its number, so more permutations leave the first as they were."""

    original: PairJob
    shuffler: Shuffler
    screened: list[int]
    drawn_folds: int | None
    seed: int

    @classmethod
    def of(cls, parent: Retraining, seed: int) -> "Permuter":
        job, screened = parent.job, parent.screened
        shuffler = Shuffler(job.labels, np.flatnonzero(np.isin(job.labels, screened)), parent.groups)
        return cls(job, shuffler, screened, parent.screen.settings["folds"], seed)

    def job(self, number: int) -> PairJob:
        """Folds are drawn as the screen drew them. Those that were not drawn move with the labels.

        Left in place, folds that are balanced for the true labels alone would handicap every permutation.
        """
        original, seed = self.original, seed_from(self.seed, "permutation", number)
        donors = self.shuffler.donors(np.random.default_rng(seed))
        moved = replace(original, labels=original.labels[donors], folds=original.folds.take(donors, axis=1))
        if self.drawn_folds is None:
            return moved
        names = np.array(original.classes)[moved.labels]
        drawn = replace(
            moved, folds=folding.draw(names, self.shuffler.groups, self.drawn_folds, len(moved.folds), seed)
        )
        return moved if drawn.untrainable(self.screened) else drawn


def _rounds(parent: Retraining, permutations: int) -> Iterator[range]:
    folds = parent.job.folds
    each = folds.nbytes + comb(len(parent.screened), 2) * (folds.size // 8 + len(folds) * 2 * UNIT_BYTES)
    size, numbers = 1 + _ROUND_BYTES // each, range(1, permutations + 1)
    return (numbers[start : start + size] for start in range(0, permutations, size))


def _screen_permuted(
    parent: Retraining, permuter: Permuter, searcher: "BestSearch", numbers: range, permutations: int, report: Report
) -> dict[int, Bests]:
    def reach(share_of_round: float) -> None:
        report((numbers[0] - 1 + share_of_round * len(numbers)) / permutations)

    jobs, bests = {number: permuter.job(number) for number in numbers}, {}
    tables = _train(parent, jobs, lambda done: reach(_TRAINING * done))
    for (number, _), best in parent.session.runtime.map(searcher, list(tables.items())):
        bests[number] = best
        reach(_TRAINING + (1 - _TRAINING) * len(bests) / len(numbers))
    return bests


def _train(parent: Retraining, jobs: dict[int, PairJob], report: Report) -> dict[int, PredictionTable]:
    screened, together = parent.screened, 1 + _PREDICTIONS_PER_BATCH // parent.job.folds.size
    tables = [empty_table(job, screened) for job in jobs.values()]
    units = [
        unit
        for at, job in enumerate(jobs.values())
        for unit in Jobs.units(at, job.units(tables[at].pairs, parent.values_digest), together)
    ]
    for unit, result in parent.session.train(Jobs(list(jobs.values())), units, report):
        at, _, spec = unit.spec
        enter(tables[at], spec, result)
    return dict(zip(jobs, tables, strict=True))


@dataclass(frozen=True)
class BestSearch:
    """A job that searches one permutation's table in each batch."""

    wanted: SearchSettings
    memory: int = _ROUND_BYTES

    def warm_up(self) -> None:
        labels = np.arange(2, dtype=np.int32)
        toy = PredictionTable(("a", "b"), labels, labels[None], np.full((1, 1, 1), 2, np.uint8))
        search(toy, SearchSettings(), lambda _: None)

    def run(self, batch: tuple[int, PredictionTable]) -> Bests:
        table = batch[1]
        found: list[Cascades] = []
        counts = search(table, self.wanted, found.append)
        totals = table.sizes * table.repeats
        best = {one.members.shape[1]: float((one.hits / totals[one.members]).min()) for one in found if len(one.hits)}
        return {count.length: (best.get(count.length), count.exact) for count in counts}


def chance_of(observed: dict[int, float], bests: list[Bests], lengths: range) -> Chance:
    cells = [[best.get(length, (None, True)) for length in lengths] for best in bests]
    return Chance(
        np.array([observed.get(length, 0.0) for length in lengths]),
        np.array([[value or 0.0 for value, _ in row] for row in cells]),
        np.array([[exact for _, exact in row] for row in cells]),
    )


def _steps(chance: Chance, column: int, length: int) -> dict[str, Any]:
    """The p-values of a length change only where a sensitivity passes that of some permutation."""
    edges = np.union1d([0.0, 1.0], chance.permuted[:, column])
    as_good = chance.as_good(column, edges[1:])
    steps = {"length": [length] * len(as_good), "above": edges[:-1], "up_to": edges[1:], "as_good": as_good}
    return steps | {"p_value": chance.p_value(as_good), "p_adjusted": chance.p_adjusted(as_good)}
