"""Which features drive each step of a linear cascade."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from orderwood.errors import InputError
from orderwood.experiments.folds import RECLASSIFIED
from orderwood.experiments.keys import digest
from orderwood.experiments.retraining.reopen import Retraining, ScreenRun
from orderwood.experiments.retraining.results import CascadeFeatures
from orderwood.experiments.screening.pairs import PairJob, Spec
from orderwood.ordinal.standardise import Standardiser


def features(run: ScreenRun = "last", classes: Sequence[str] = (), **options: Any) -> CascadeFeatures:
    """Train each step of a cascade on all samples of its two classes, and rank the features by their effect.

    Parameters
    ----------
    run
        A `Screen` with a linear classifier, its number, or ``"last"``.
    classes
        The cascade, in order. Default: the best of the longest.
    **options
        The fields of `Inputs`, `Reading` and `Resources`.

    Examples
    --------
    >>> orderwood.features(orderwood.screen("line", repeats=1)).weights(top=2).num_rows
    14
    """
    again, _ = Retraining.open(run, options)
    [order] = again.orders(classes)
    pairs = replace(again.job, folds=np.full((1, len(again.job.labels)), RECLASSIFIED, np.int32))
    steps = list(pairwise(order))
    units = [
        unit._replace(key=unit.key and digest("weights", unit.key))
        for unit in pairs.units(np.sort(steps, axis=1), again.values_digest)
    ]
    with again.recording("features", {"classes": again.names(order)}) as writer:
        with again.session.monitor.stage("Training") as report:
            trained = {unit.spec[:2]: result for unit, result in again.session.train(_Weighing(pairs), units, report)}
        for number, (earlier, later) in enumerate(steps, 1):
            weights = np.frombuffer(trained[min(earlier, later), max(earlier, later)]) * (1 if earlier < later else -1)
            writer.write("step_weights", _ranked(again, number, earlier, later, weights))
    return CascadeFeatures(again.session.store, again.session.run_id)


@dataclass(frozen=True, eq=False)
class _Weighing:
    """A unit's result is the weights of a pair's classifier."""

    pairs: PairJob

    @property
    def memory(self) -> int:
        return self.pairs.memory

    def warm_up(self) -> None:
        """Each step is trained once, so nothing is worth sharing beforehand."""

    def run(self, specs: list[Spec]) -> list[bytes]:
        [(first, second, _)] = specs
        weights = self.pairs.fit(first, second).weights
        if weights is None:
            raise InputError(
                f"{type(self.pairs.trainer.learner.estimator).__name__} gives no weight to each feature. Screen with a "
                "linear classifier, such as linear-svm or logistic-regression."
            )
        return [weights.tobytes()]


def _ranked(again: Retraining, number: int, earlier: int, later: int, weights: Any) -> dict[str, Any]:
    values, members = again.job.trainer.values, again.job.members
    rows = np.concatenate([members[earlier], members[later]])
    centred = Standardiser.fit(values, rows, False).apply(values, rows)
    before, after = np.split(centred, [len(members[earlier])])
    effects, gaps = weights * centred.std(axis=0, ddof=1), weights * (after.mean(axis=0) - before.mean(axis=0))
    best = np.argsort(-np.abs(effects), kind="stable")
    step = {"step": number, "earlier_class": again.job.classes[earlier], "later_class": again.job.classes[later]}
    return {name: [value] * len(best) for name, value in step.items()} | {
        "rank": 1 + np.arange(len(best)),
        "feature": [again.feature_names[at] for at in best],
        # Adding 0 turns -0.0 into 0.0.
        "effect": effects[best] + 0.0,
        "share": gaps[best] / gaps.sum() + 0.0 if gaps.sum() > 0 else [None] * len(best),
        "weight": weights[best] + 0.0,
    }
