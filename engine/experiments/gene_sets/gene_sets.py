"""Score an order on each of some sets of features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import pyarrow as pa

from orderwood.datasets.gene_sets import matched, read_gene_sets
from orderwood.errors import InputError, some
from orderwood.experiments.gene_sets.result import GeneSetTest
from orderwood.experiments.gene_sets.settings import GeneSetSettings
from orderwood.experiments.retraining.reopen import OfScreen, Retraining
from orderwood.experiments.screening.pairs import PairJob, Spec, enter
from orderwood.keys import digest, seed_from
from orderwood.matrices.forms import Matrix, Rows, dense, is_sparse
from orderwood.options import Option, takes
from orderwood.ordinal.cascades import enrichment
from orderwood.ordinal.cascades.confusion import confusion_rates
from orderwood.ordinal.cascades.enrichment import Merits, Tested
from orderwood.ordinal.cascades.trends import false_discovery_rates
from orderwood.ordinal.svm import solver
from orderwood.ordinal.table import PredictionTable
from orderwood.work import Unit

# A set's cascade is trained on at most so many samples of a class, in as many repeats as make so many predictions.
MOST_SAMPLES, MOST_PREDICTIONS = 250, 5000


@dataclass(frozen=True)
class _GeneSets(OfScreen, GeneSetSettings):
    classes: Annotated[Sequence[str], Option("An order. Default: the longest progression, or cascade.")] = ()


@takes(_GeneSets)
def gene_sets(given: _GeneSets) -> GeneSetTest:
    """Test which sets of features follow an order better than random sets of the same size and expression.

    Examples
    --------
    >>> sets = {"first": [f"g{at:04}" for at in range(50)]}
    >>> orderwood.gene_sets(orderwood.screen("counts", repeats=1), gmt=sets).scores()["found"].to_pylist()
    [50]
    """
    sets, parent = read_gene_sets(given.gmt), Retraining.open(given)
    order, found = parent.leading(given.classes), matched(sets, parent.feature_names)
    names, session = list(sets), parent.session
    if not (scored := [at for at, (count, _) in enumerate(found) if count >= given.min_genes]):
        raise InputError(
            f"No set has {given.min_genes} genes (--min-genes) among the features. The sets name them as in "
            f"{some(next(iter(sets.values()), ()), 3)}, and the data as in {some(parent.feature_names, 3)}."
        )
    draws = given.draws or max(9_999, 100 * len(scored))
    source = "SETS" if isinstance(given.gmt, Mapping) else str(Path(given.gmt).expanduser().absolute())
    settings = vars(GeneSetSettings.of(given, gmt=source, draws=draws)) | {"classes": parent.names(order)}
    with parent.recording("gene-sets", settings) as writer:
        job = SetJob.of(parent, order, [np.array(found[at][1]) for at in scored], draws, given.seed)
        results = np.empty((len(scored), len(Tested._fields) + len(order)))
        with session.monitor.stage("Scoring the sets") as report:
            for unit, result in session.train(job, job.units(parent.values_digest), report):
                results[unit.spec] = np.frombuffer(result)
        rows = dict(zip(scored, _rows(results), strict=True))
        ranked = sorted(scored, key=lambda at: (rows[at]["p_value"], -rows[at]["z"]))
        table = [
            {"rank": rank, "name": names[at], "genes": len(sets[names[at]]), "found": found[at][0], **rows.get(at, {})}
            for rank, at in enumerate([*ranked, *(at for at in range(len(sets)) if at not in rows)], 1)
        ]
        writer.write("set_scores", pa.Table.from_pylist(table))
        writer.write_arrays(folds_shape=np.array(job.pairs.folds.shape))
    return GeneSetTest(session.store, session.run_id)


def _rows(results: Any) -> list[dict[str, Any]]:
    tests = [Tested(*row[: len(Tested._fields)]) for row in results.tolist()]
    rates = false_discovery_rates(np.array([test.p_value for test in tests]))
    return [
        test._asdict() | {"draws": int(test.draws), "fdr": rate, "sensitivities": own, "min_sensitivity": min(own)}
        for test, rate, own in zip(tests, rates.tolist(), results[:, len(Tested._fields) :].tolist(), strict=True)
    ]


@dataclass(frozen=True, eq=False)
class SetJob:
    """A unit is one set, and its result a `Tested` and then each class's sensitivity in the cascade of its features.

    `by_feature` has a row for each feature of the samples of `pairs`, which are those of the order.
    """

    pairs: PairJob
    by_feature: Matrix
    order: list[int]
    merits: Merits
    sets: list[Rows]
    draws: int
    seed: int

    @classmethod
    def of(cls, parent: Retraining, order: list[int], sets: list[Rows], draws: int, seed: int) -> Self:
        job, merits = parent.job, Merits.of(parent.normalised, parent.places(order), seed)
        stream = np.random.default_rng(seed_from(seed, "samples"))
        rows = np.sort(np.concatenate([stream.permutation(job.members[at])[:MOST_SAMPLES] for at in sorted(order)]))
        folds, values = job.folds[: max(1, MOST_PREDICTIONS // len(rows))].take(rows, axis=1), parent.normalised[rows].T
        pairs = PairJob.of(
            np.empty((len(rows), 0)), np.array(job.classes)[job.labels[rows]], job.trainer.classifier, folds, job.seed
        )
        own = [pairs.classes.index(name) for name in parent.names(order)]
        return cls(pairs, values.tocsr() if is_sparse(values) else values.copy(), own, merits, sets, draws, seed)

    @property
    def memory(self) -> int:
        return 64 * len(self.pairs.labels) * (max(map(len, self.sets)) + len(self.pairs.labels))

    def warm_up(self) -> None:
        self._on(self.sets[0]).warm_up()

    def units(self, values_digest: bytes) -> list[Unit[int]]:
        pairs, identity = self.pairs, self.pairs.trainer.classifier.identity
        versions, seeds = (enrichment.VERSION, solver.VERSION), (self.seed, pairs.seed)
        names, merits = [pairs.classes[at] for at in self.order], self.merits.merits
        common = digest("gene set", versions, values_digest, identity, pairs.labels, pairs.folds, names, merits, seeds)
        return [Unit(digest(common, self.draws, own) if identity else None, at, at) for at, own in enumerate(self.sets)]

    def run(self, numbers: list[int]) -> list[bytes]:
        return [self._scored(self.sets[number]).tobytes() for number in numbers]

    def _scored(self, features: Rows) -> Any:
        job, steps = self._on(features), np.unique(np.sort(list(pairwise(self.order)), axis=1), axis=0)
        bits = np.empty((len(steps), len(job.folds), (len(job.labels) + 7) // 8), np.uint8)
        table = PredictionTable(job.classes, job.labels, steps.astype(np.int32), bits)
        for first, second in steps.tolist():
            specs: list[Spec] = [(first, second, repeat) for repeat in range(len(job.folds))]
            for spec, result in zip(specs, job.run(specs), strict=True):
                enter(table, spec, result)
        sensitivities = confusion_rates(table, self.order)[self.order].diagonal()
        return np.append(self.merits.test(features, self.draws, seed_from(self.seed, features)), sensitivities)

    def _on(self, features: Rows) -> PairJob:
        values = np.ascontiguousarray(dense(self.by_feature[features]).T)
        return replace(self.pairs, trainer=replace(self.pairs.trainer, values=values))
