"""Score cascades beside the reference architectures, training only what the screen's pair classifiers cannot answer."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from orderwood import capacity
from orderwood.experiments.baselines.result import ARCHITECTURES, Baselines
from orderwood.experiments.baselines.settings import BaselineSettings
from orderwood.experiments.retraining.dichotomies import ONLY_PAIR, Dichotomy
from orderwood.experiments.retraining.jobs import Jobs
from orderwood.experiments.retraining.reopen import OfOrder, Retraining
from orderwood.experiments.screening.pairs import PairJob
from orderwood.keys import digest, seed_from
from orderwood.options import takes
from orderwood.ordinal.classifiers import architectures, som
from orderwood.ordinal.classifiers.architectures import Places, Split
from orderwood.ordinal.svm.standardise import Standardiser
from orderwood.ordinal.table import PredictionTable
from orderwood.work import Unit


@dataclass(frozen=True)
class _Baselines(OfOrder, BaselineSettings):
    pass


@takes(_Baselines)
def baselines(given: _Baselines) -> Baselines:
    """Score the longest cascades, or `classes`, beside six other architectures, with the screen's folds and classifier.

    Examples
    --------
    >>> orderwood.baselines(orderwood.screen("line", repeats=1), top=1).scores().num_rows
    7
    """
    parent = Retraining.open(given)
    contests = [Contest(parent, tuple(order), given.seed) for order in parent.orders(given.classes, given.top)]
    needed = max(contest.map.memory for contest in contests)
    capacity.require_memory("The self-organising map, which is dense,", needed, "Screen with --components 50 first.")
    named = {"classes": parent.names(contests[0].order)} if len(given.classes) else {}
    with parent.recording("baselines", asdict(BaselineSettings.of(given)) | named) as writer:
        trained = train(parent, contests)
        rows = [row for contest in contests for row in contest.scores(trained)]
        writer.write("baseline_scores", pa.Table.from_pylist([row | {"position": at} for at, row in enumerate(rows)]))
    return Baselines(parent.session.store, parent.session.run_id)


@dataclass(frozen=True, eq=False)
class MapJob:
    """Cross-validates a self-organising map. A unit is a repeat, and its result the place given to each of `rows`."""

    pairs: PairJob
    rows: NDArray[np.intp]
    places: Places
    seed: int

    @property
    def memory(self) -> int:
        return 8 * len(self.rows) * (4 * int(self.pairs.trainer.values.shape[1]) + som.PASSES)

    def warm_up(self) -> None:
        self._fold(np.arange(2), np.arange(2), np.arange(2), np.random.default_rng(0))

    def run(self, repeats: list[int]) -> list[bytes]:
        return [self._repeat(repeat).tobytes() for repeat in repeats]

    def _repeat(self, repeat: int) -> NDArray[np.uint16]:
        folds, said = self.pairs.folds[repeat, self.rows], np.empty(len(self.rows), np.uint16)
        for fold in np.unique(folds).tolist():
            tested = folds == fold
            seen = tested if fold < 0 else ~tested
            stream = np.random.default_rng(seed_from(self.seed, repeat, fold))
            said[tested] = self._fold(self.rows[seen], self.places[seen], self.rows[tested], stream)
        return said

    def _fold(self, seen: NDArray[np.intp], places: Places, tested: NDArray[np.intp], stream: Any) -> Places:
        values = self.pairs.trainer.values
        own = Standardiser.fit(values, seen, self.pairs.trainer.classifier.scale)
        return som.classify(own.apply(values, seen), places, own.apply(values, tested), int(places.max()) + 1, stream)

    def units(self, values_digest: bytes) -> list[Unit[int]]:
        scale = self.pairs.trainer.classifier.scale
        common = digest("map", som.VERSION, values_digest, scale, self.rows, self.places, self.seed)
        return [Unit(digest(common, folds, repeat), repeat, repeat) for repeat, folds in enumerate(self.pairs.folds)]


# The result of each repeat: of a dichotomy, or of the map of an order.
Trained = dict[Dichotomy | tuple[int, ...], list[bytes]]


class Contest:
    """One order, the samples of its classes, and what the architectures need to label them."""

    def __init__(self, parent: Retraining, order: tuple[int, ...], seed: int) -> None:
        self.parent, self.order = parent, order
        place_of = np.full(len(parent.job.classes), -1)
        place_of[list(order)] = np.arange(len(order))
        self.rows = np.flatnonzero(np.isin(parent.job.labels, order))
        self.truth = place_of[parent.job.labels[self.rows]]
        self.map = MapJob(parent.job, self.rows, self.truth, seed_from(seed, "map", parent.names(order)))
        stream = np.random.default_rng(seed_from(seed, "dichotomies", parent.names(order)))
        self.trees = [
            list(architectures.draw_dichotomies(0, len(order), stream)) for _ in range(architectures.ENSEMBLE)
        ]
        # With two classes, one against all is their pair classifier.
        self.against_all = [Dichotomy(tuple(sorted({*order} - {one})), (one,), True) for one in order if len(order) > 2]

    def dichotomies(self) -> list[Dichotomy]:
        splits = (split for tree in self.trees for split in tree if split[2] - split[0] > 2)
        return [*self.against_all, *map(self._dichotomy, splits)]

    def _dichotomy(self, split: Split) -> Dichotomy:
        """The side with the class that sorts first comes first, so an order and its reverse share classifiers."""
        start, middle, stop = split
        first, second = sorted(tuple(sorted(side)) for side in (self.order[start:middle], self.order[middle:stop]))
        return Dichotomy(first, second)

    def predictions(self, trained: Trained) -> list[Places]:
        """``(repeats, rows)`` places, for each of `ARCHITECTURES`."""
        order, rows, by_name = self.order, self.rows, np.argsort(self.order)
        table = self.parent.screen.prediction_table(self.parent.names(order))

        def stacked(what: Dichotomy | tuple[int, ...], dtype: type[np.generic]) -> NDArray[Any]:
            return np.stack([np.frombuffer(result, dtype) for result in trained[what]])

        def duel(earlier: int, later: int) -> NDArray[np.bool_]:
            return table.flows_on(order[earlier], order[later])[:, rows]

        def says_later(split: Split) -> NDArray[np.bool_]:
            if split[2] - split[0] == 2:
                return duel(split[0], split[1])
            dichotomy = self._dichotomy(split)
            own = PredictionTable(("first", "second"), table.labels, ONLY_PAIR, stacked(dichotomy, np.uint8)[None])
            return own.flows_on(*((0, 1) if order[split[0]] in dichotomy.first else (1, 0)))[:, rows]

        votes = architectures.one_against_one(duel, by_name)
        decisions = [stacked(dichotomy, np.float64) for dichotomy in self.against_all]
        return [
            table.assign(order)[:, rows].astype(np.intp),
            votes,
            architectures.highest(np.stack(decisions), by_name) if decisions else votes,
            architectures.decision_dag(duel, len(order)),
            architectures.nested_dichotomies(self.trees, says_later, by_name),
            architectures.split_cascade(duel, len(order)),
            stacked(order, np.uint16),
        ]

    def scores(self, trained: Trained) -> Iterator[dict[str, Any]]:
        for name, said in zip(ARCHITECTURES, self.predictions(trained), strict=True):
            right = said == self.truth
            sensitivities = np.bincount(self.truth, right.sum(axis=0)) / (np.bincount(self.truth) * len(said))
            yield {
                "classes": self.parent.names(self.order),
                "architecture": name,
                "sensitivities": sensitivities.tolist(),
                "min_sensitivity": float(sensitivities.min()),
                "accuracy": float(right.mean()),
            }


def train(parent: Retraining, contests: Sequence[Contest]) -> Trained:
    """What several cascades share is trained once."""
    needed = dict.fromkeys(dichotomy for contest in contests for dichotomy in contest.dichotomies())
    splitters, maps = [dichotomy.job(parent) for dichotomy in needed], [contest.map for contest in contests]
    plans: list[list[Unit[Any]]] = [job.units(ONLY_PAIR, parent.values_digest) for job in splitters]
    plans += [job.units(parent.values_digest) for job in maps]
    units = [unit for number, plan in enumerate(plans) for unit in Jobs.units(number, plan)]
    jobs = Jobs([*splitters, *maps])
    with parent.session.monitor.stage("Training other architectures") as report:
        results = {unit.spec: result for unit, result in parent.session.train(jobs, units, report)}
    trained: Trained = {dichotomy: [] for dichotomy in needed}
    trained |= {contest.order: [] for contest in contests}
    lists = list(trained.values())
    for unit in units:
        lists[unit.spec[0]].append(results[unit.spec])
    return trained
