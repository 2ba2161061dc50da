"""Each sample's held-out position along an order of a screen's classes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import pyarrow as pa

from orderwood.errors import InputError
from orderwood.experiments.positions.result import Positions
from orderwood.experiments.retraining.dichotomies import ONLY_PAIR, cuts
from orderwood.experiments.retraining.jobs import Jobs
from orderwood.experiments.retraining.reopen import OfScreen, Retraining
from orderwood.experiments.screening.prepared import numeric_features
from orderwood.experiments.trees.choosing import screen_and_tree
from orderwood.options import Option, takes
from orderwood.ordinal.classifiers.steps import TrainedCascade, position_from
from orderwood.ordinal.geometry.distances import Floats

_CLASSES = Option("An order; of a `Tree`, the ends of a path. Default: the longest progression, or the longest path.")


@dataclass(frozen=True)
class _Positions(OfScreen):
    classes: Annotated[Sequence[str], _CLASSES] = ()


@takes(_Positions)
def positions(given: _Positions) -> Positions:
    """Place each sample along a cascade, or a path of a screen's tree, by classifiers that never saw it.

    Examples
    --------
    >>> orderwood.positions(orderwood.screen("line", repeats=1)).correlation > 0.98
    True
    """
    screen, tree = screen_and_tree(given.run, given.store)
    classes = given.classes if tree is None else tree.path(*given.classes)
    parent = Retraining.open(replace(given, run=screen))
    order, dataset = parent.leading(classes), parent.dataset
    assert dataset.labels is not None
    names = parent.names(order)
    with parent.recording("positions", {"classes": names}) as writer:
        held, found = screen.held_out, np.empty(len(dataset.labels))
        found[slice(None) if held is None else ~held] = _cross_validated(parent, order)
        if held is not None:
            trained = TrainedCascade(names, (), [cut.job(parent).fit(0, 1) for cut in cuts(order)])
            found[held] = trained.positions(parent.transform.apply(numeric_features(dataset)[0][held]))
        kept = np.ones(len(found), np.bool_) if dataset.file_rows is None else dataset.file_rows
        place = {name: at for at, name in enumerate(names, 1)}
        columns = {"row": 1 + np.flatnonzero(kept), "class": dataset.labels, "position": found}
        columns["place"] = pa.array(map(place.get, dataset.labels.tolist()), pa.int32())
        writer.write("sample_positions", columns | ({} if dataset.ids is None else {"sample": dataset.ids}))
        writer.write_arrays(rows=len(kept))
    return Positions(parent.session.store, parent.session.run_id)


def _cross_validated(parent: Retraining, order: list[int]) -> Floats:
    """The mean over the repeats."""
    folds = parent.held_out_folds()
    for name in parent.names(replace(parent.job, folds=folds).untrainable(order)):
        raise InputError(f"The class {name!r} has one sample or group, so none can be held out. Leave it out.")
    jobs = [replace(cut.job(parent), folds=folds, everyone=True) for cut in cuts(order)]
    units = [unit for at, own in enumerate(jobs) for unit in Jobs.units(at, own.units(ONLY_PAIR, parent.values_digest))]
    with parent.session.monitor.stage("Training along the order") as report:
        results = {unit.spec: result for unit, result in parent.session.train(Jobs(jobs), units, report)}
    return 1 + (position_from(np.frombuffer(results[unit.spec]) for unit in units) - 1) / len(folds)
