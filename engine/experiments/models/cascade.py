"""Fit a chosen cascade of a screen, keep it in a file, and apply it to new samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from orderwood.datasets.dataset import Dataset
from orderwood.errors import InputError
from orderwood.estimators import cascade_file, model_file
from orderwood.experiments.models import examples
from orderwood.experiments.models.examples import Examples, Features, read_examples
from orderwood.experiments.models.saved import SavedModel
from orderwood.experiments.retraining.dichotomies import cuts
from orderwood.experiments.retraining.reopen import OfOrder, Retraining
from orderwood.experiments.screening.prepared import numeric_features
from orderwood.experiments.trees.choosing import rooted_edges, screen_and_tree
from orderwood.experiments.trees.settings import Rooted
from orderwood.jit.progress import compile_progress
from orderwood.matrices.forms import Matrix
from orderwood.options import method_takes, takes
from orderwood.ordinal.classifiers.steps import TrainedCascade
from orderwood.ordinal.preprocessing.counts import is_logged
from orderwood.ordinal.preprocessing.transform import NONE, Transform


@dataclass(frozen=True, eq=False)
class CascadeModel(SavedModel):
    """A cascade, or a tree of classes, whose steps are trained on all the screened samples of their classes.

    Attributes
    ----------
    training
        The screen's number, its data's name, digest and schema, and its classifier.
    transform
        The screen's normalisation and components, which new samples go through too.
    """

    kind: ClassVar[str] = "cascade"

    features: Features
    cascade: TrainedCascade
    training: Mapping[str, Any]
    transform: Transform = field(default_factory=Transform)

    def __repr__(self) -> str:
        return f"<CascadeModel {list(self.order)}: {len(self.features):,} features>"

    @property
    def order(self) -> tuple[str, ...]:
        return self.cascade.order

    @property
    def is_tree(self) -> bool:
        """If so, `order` has its classes depth first from the root."""
        return self.cascade.parents is not None

    @method_takes(Examples)
    def predict(self, given: Examples) -> pa.Table:
        """Each sample's class; that class's `position` in the order, from 1; and its own `continuous_position`.

        In a tree the position is the depth of the class. `data` is a file, an array or a data frame, whose features
        are matched by name. A cascade rejects nothing: a sample of any other class also gets one of these.
        """
        values, ids = read_examples(given, self)
        places, depths = self.cascade.places(values := self.numbers(values)), [1]
        for parent, _ in self.cascade.edges:
            depths.append(depths[parent] + 1)
        columns = {"sample": ids, "class": pa.array(self.order).take(places), "position": np.take(depths, places)}
        return pa.table(columns | ({} if self.is_tree else {"continuous_position": self.cascade.positions(values)}))

    @method_takes(Examples)
    def decision_function(self, given: Examples) -> NDArray[np.float64]:
        """Each sample's continuous position along the cascade: 1 at its first class, 2 at its second, and so on."""
        if self.is_tree:
            raise InputError("A tree has no one position. Fit a cascade of the classes on one of its paths.")
        return self.cascade.positions(self.numbers(read_examples(given, self)[0]))

    def numbers(self, values: Matrix) -> Matrix:
        """What the steps take, from a column for each of `features`."""
        if self.transform.sequencing and self.transform.normalisation != NONE and is_logged(values):
            raise InputError(
                "The model was fitted on raw counts, which it normalises itself, and these values look logged or "
                "scaled already. Give the counts, perhaps with --layer."
            )
        return self.transform.apply(self.expanded(values))

    def expanded(self, values: Matrix) -> Matrix:
        """With a 0/1 feature for each level of a nominal one."""
        levels = {at: tuple(own) for at, own in enumerate(self.features.values()) if own is not None}
        return numeric_features(Dataset("", None, values, tuple(self.features), levels))[0]

    def feature_shares(self) -> NDArray[np.float64] | None:
        """Each feature's mean share of a step's absolute weights, as the step sees them; `None` unless it is linear."""
        if any(step.weights is None for step in self.cascade.steps):
            return None
        sizes = np.abs(self._coefficients())
        shares = (sizes / np.maximum(sizes.sum(axis=1, keepdims=True), 1e-300)).mean(axis=0)
        levels = list(self.features.values())
        numeric = [at for at, own in enumerate(levels) if own is None]
        owners = [*numeric, *(at for at, own in enumerate(levels) for _ in own or ())]
        return np.bincount(owners, shares, len(levels)).astype(np.float64)

    def _coefficients(self) -> NDArray[np.float64]:
        if self.transform.components:
            return self.transform.on_features(np.array([step.weights for step in self.cascade.steps]))
        return np.array([step.coefficients for step in self.cascade.steps])

    @cached_property
    def _contents(self) -> model_file.Contents:
        header, arrays = cascade_file.contents(self.cascade)
        header |= {"features": self.features, "training": self.training}
        return model_file.Contents(self.kind, header, {**arrays, **self.transform.arrays()})

    @classmethod
    def from_contents(cls, contents: model_file.Contents, trusted: Sequence[str] = ()) -> Self:
        features = examples.check_features(contents.header["features"])
        width = sum(1 if levels is None else len(levels) for levels in features.values())
        transform = Transform.from_arrays(contents.arrays, width)
        cascade = cascade_file.from_contents(contents.header, contents.arrays, transform.components or width, trusted)
        return cls(features, cascade, examples.check_training(contents.header["training"]), transform)


@dataclass(frozen=True)
class _FitCascade(OfOrder, Rooted):
    pass


@takes(_FitCascade)
def fit_cascade(given: _FitCascade) -> CascadeModel:
    """Train a cascade with a screen's classifier, on all the samples that it screened.

    Given a screen's `Tree`, or a `root`, it trains the tree of the classes instead.

    Examples
    --------
    >>> orderwood.fit_cascade(orderwood.screen("line", repeats=1)).predict("line").num_rows
    400
    """
    screen, tree = screen_and_tree(given.run, given.store)
    parent = Retraining.open(replace(given, run=screen))
    if tree is None and given.root is None:
        [order] = parent.orders(given.classes)
        untrained = TrainedCascade(parent.names(order), ())
    elif given.classes:
        raise InputError("A tree has all the screened classes. Name the classes of a cascade, or a tree, not both.")
    else:
        edges = rooted_edges(screen, given.root if given.root is not None or tree is None else tree.root)[1]
        order = [edges[0][0], *(child for _, child in edges)]
        untrained = TrainedCascade(parent.names(order), (), (), tuple(order.index(above) for above, _ in edges))
    with compile_progress(parent.session.monitor.stage), parent.session.monitor.stage("Training"):
        steps = [parent.job.fit(order[first], order[second]) for first, second in untrained.pairs]
        along = [] if untrained.parents else [cut.job(parent).fit(0, 1) for cut in cuts(order)]
    # The run's names hold even if the same values came back as a bare array.
    dataset = (
        parent.dataset if parent.dataset.categories else replace(parent.dataset, feature_names=parent.feature_names)
    )
    record = parent.screen.record
    training = {name: record[name] for name in ("run_id", "dataset", "data_digest")}
    training |= {name: record["settings"][name] for name in ("classifier", "params", "scale")}
    training["schema"] = record["schema"] or examples.schema_of(dataset)
    training |= {"normalise": parent.transform.normalisation, "components": parent.transform.components}
    trained = replace(untrained, steps=steps, cuts=along)
    return CascadeModel(examples.features_of(dataset), trained, training, parent.transform)
