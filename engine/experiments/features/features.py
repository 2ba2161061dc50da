"""Which features drive each step of a linear cascade, and which follow the whole order."""

from itertools import pairwise
from typing import Any

import numpy as np

from orderwood.errors import InputError
from orderwood.experiments.core.folds import RECLASSIFIED
from orderwood.experiments.features.result import CascadeFeatures
from orderwood.experiments.retraining.reopen import OfOrder, Retraining
from orderwood.experiments.screening.pairs import PairJob, Spec
from orderwood.keys import digest
from orderwood.matrices.products import class_sums
from orderwood.options import takes
from orderwood.ordinal.cascades.trends import trends
from orderwood.ordinal.svm.standardise import Standardiser


@takes(OfOrder)
def features(given: OfOrder) -> CascadeFeatures:
    """Rank the features by their effect on each step of a linear cascade, and by their trend along all of it.

    Examples
    --------
    >>> orderwood.features(orderwood.screen("line", repeats=1)).weights(top=2).num_rows
    14
    """
    parent = Retraining.open(given)
    [order] = parent.orders(given.classes)
    job = parent.job
    pairs = _Weighing(job.trainer, job.classes, job.labels, np.full_like(job.folds[:1], RECLASSIFIED), job.seed)
    steps = list(pairwise(order))
    units = [
        unit._replace(key=unit.key and digest("weights", unit.key))
        for unit in pairs.units(np.sort(steps, axis=1), parent.values_digest)
    ]
    with parent.recording("features", {"classes": parent.names(order)}) as writer:
        with parent.session.monitor.stage("Training") as report:
            trained = {unit.spec[:2]: result for unit, result in parent.session.train(pairs, units, report)}
        for number, (earlier, later) in enumerate(steps, 1):
            weights = np.frombuffer(trained[min(earlier, later), max(earlier, later)]) * (1 if earlier < later else -1)
            writer.write("step_weights", _ranked(parent, number, earlier, later, parent.transform.on_features(weights)))
        with parent.session.monitor.stage("Ranking the trends"):
            writer.write("trend_ranks", _trends(parent, order))
    return CascadeFeatures(parent.session.store, parent.session.run_id)


class _Weighing(PairJob):
    """A unit's result is the weights of a pair's classifier."""

    _together = 1

    def warm_up(self) -> None:
        """Each step is trained once, so nothing is worth sharing beforehand."""

    def run(self, specs: list[Spec]) -> list[bytes]:
        [(first, second, _)] = specs
        weights = self.fit(first, second).weights
        if weights is None:
            raise InputError(
                f"{type(self.trainer.classifier.estimator).__name__} gives no weight to each feature. Screen "
                "with a linear classifier, such as linear-svm or logistic-regression."
            )
        return [weights.tobytes()]


def _trends(parent: Retraining, order: list[int]) -> dict[str, Any]:
    columns = trends(parent.normalised, parent.places(order), parent.groups, parent.held_out_folds()[0])
    best = np.lexsort((-np.abs(columns["correlation"]), -np.abs(columns["trend"])))
    names = {"rank": 1 + np.arange(len(best)), "feature": [parent.feature_names[at] for at in best]}
    return names | {name: column[best] for name, column in columns.items()}


def _ranked(parent: Retraining, number: int, earlier: int, later: int, weights: Any) -> dict[str, Any]:
    values, labels = parent.normalised, parent.job.labels
    sides = np.select([labels == earlier, labels == later], [0, 1], -1)
    own, (sums, known) = Standardiser.fit(values, np.flatnonzero(sides >= 0), True), class_sums(values, sides, 2)
    before, after = (sums - known * own.mean) / np.bincount(sides + 1)[1:, None]
    # The factor of a constant feature is 1 too, and its weight may be rounding, or come from a component.
    varies = (own.factor != 1) | (class_sums(values, sides, 2, True)[0].sum(axis=0) - sums.sum(axis=0) * own.mean > 0.5)
    effects, gaps = weights * varies / own.factor, weights * varies * (after - before)
    best = np.argsort(-np.abs(effects), kind="stable")
    step = {"step": number, "earlier_class": parent.job.classes[earlier], "later_class": parent.job.classes[later]}
    return {name: [value] * len(best) for name, value in step.items()} | {
        "rank": 1 + np.arange(len(best)),
        "feature": [parent.feature_names[at] for at in best],
        # Adding 0 turns -0.0 into 0.0.
        "effect": effects[best] + 0.0,
        "share": gaps[best] / gaps.sum() + 0.0 if gaps.sum() > 0 else [None] * len(best),
        "weight": weights[best] + 0.0,
    }
