"""Fit a chosen cascade of a screen, keep it in a file, and apply it to new samples."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar, Self

import pyarrow as pa

from orderwood.datasets.dataset import Dataset
from orderwood.estimators import cascade_file, model_file
from orderwood.experiments.models import examples
from orderwood.experiments.models.examples import Examples, Features, read_examples
from orderwood.experiments.retraining.reopen import OfOrder, Retraining
from orderwood.experiments.screening.choices import numeric_features
from orderwood.jit.progress import compile_progress
from orderwood.options import method_takes, takes
from orderwood.ordinal.classifiers.steps import TrainedCascade


@dataclass(frozen=True, eq=False)
class CascadeModel:
    """A cascade whose steps are trained on all the screened samples of their classes.

    Attributes
    ----------
    training
        The screen's number, its data's name, digest and schema, and its classifier.
    """

    kind: ClassVar[str] = "cascade"

    features: Features
    cascade: TrainedCascade
    training: Mapping[str, Any]

    def __repr__(self) -> str:
        return f"<CascadeModel {list(self.order)}: {len(self.features):,} features>"

    @property
    def order(self) -> tuple[str, ...]:
        return self.cascade.order

    @method_takes(Examples)
    def predict(self, given: Examples) -> pa.Table:
        """Each sample's class, and that class's position in the order, from 1.

        `data` is a file, an array or a data frame. Features are matched by name.
        A cascade rejects nothing: a sample of any other class also gets one of these.
        """
        values, ids = read_examples(given, self.features, self.training)
        levels = {at: tuple(own) for at, own in enumerate(self.features.values()) if own is not None}
        places = self.cascade.positions(numeric_features(Dataset("", None, values, tuple(self.features), levels))[0])
        return pa.table({"sample": ids, "class": pa.array(self.order).take(places), "position": places + 1})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, for `load_model`."""
        model_file.write(path, self._contents)

    @property
    def untrusted_types(self) -> list[str]:
        """What `load_model` must be told to trust before it loads this model."""
        return cascade_file.untrusted_types(self._contents.arrays)

    @property
    def trust_options(self) -> str:
        """The same as options of `orderwood predict`."""
        return cascade_file.trust_options(self.untrusted_types)

    @cached_property
    def _contents(self) -> model_file.Contents:
        header, arrays = cascade_file.contents(self.cascade)
        return model_file.Contents(self.kind, header | {"features": self.features, "training": self.training}, arrays)

    @classmethod
    def from_contents(cls, contents: model_file.Contents, trusted: Sequence[str] = ()) -> Self:
        features = examples.check_features(contents.header["features"])
        width = sum(1 if levels is None else len(levels) for levels in features.values())
        cascade = cascade_file.from_contents(contents.header, contents.arrays, width, trusted)
        return cls(features, cascade, examples.check_training(contents.header["training"]))


@takes(OfOrder)
def fit_cascade(given: OfOrder) -> CascadeModel:
    """Train a cascade with a screen's classifier, on all the samples that it screened.

    Examples
    --------
    >>> orderwood.fit_cascade(orderwood.screen("line", repeats=1)).predict("line").num_rows
    400
    """
    parent = Retraining.open(given)
    [order] = parent.orders(given.classes)
    with compile_progress(parent.session.monitor.stage):
        steps = [parent.job.fit(earlier, later) for earlier, later in pairwise(order)]
    # The run's names hold even if the same values came back as a bare array.
    dataset = (
        parent.dataset if parent.dataset.categories else replace(parent.dataset, feature_names=parent.feature_names)
    )
    record = parent.screen.record
    training = {name: record[name] for name in ("run_id", "dataset", "data_digest")}
    training |= {name: record["settings"][name] for name in ("classifier", "params", "scale")}
    training["schema"] = record["schema"] or examples.schema_of(dataset)
    return CascadeModel(examples.features_of(dataset), TrainedCascade(parent.names(order), steps), training)
