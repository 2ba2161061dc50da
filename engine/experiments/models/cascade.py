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
from orderwood.experiments.models.examples import (
    Features,
    check_features,
    check_training,
    features_of,
    read_examples,
    schema_of,
)
from orderwood.experiments.retraining.reopen import Retraining, ScreenRun
from orderwood.experiments.screening.choices import numeric_features
from orderwood.jit.progress import compile_progress
from orderwood.ordinal.steps import TrainedCascade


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

    def predict(self, data: Any, **options: Any) -> pa.Table:
        """Each sample's class, and that class's position in the order, from 1.

        `data` is a file, an array or a data frame, and `options` are those of `Reading`. Features are matched by name.
        A cascade rejects nothing: a sample of any other class also gets one of these.
        """
        values, ids = read_examples(data, self.features, self.training, options)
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
        features = check_features(contents.header["features"])
        width = sum(1 if levels is None else len(levels) for levels in features.values())
        cascade = cascade_file.from_contents(contents.header, contents.arrays, width, trusted)
        return cls(features, cascade, check_training(contents.header["training"]))


def fit_cascade(run: ScreenRun = "last", classes: Sequence[str] = (), **options: Any) -> CascadeModel:
    """Train a cascade with a screen's classifier, on all the samples that it screened.

    Parameters
    ----------
    run
        A `Screen`, a run's number, or ``"last"``.
    classes
        The cascade, in order. Default: the best of the longest.
    **options
        The fields of `Inputs`, `Reading` and `Resources`.

    Examples
    --------
    >>> orderwood.fit_cascade(orderwood.screen("line", repeats=1)).predict("line").num_rows
    400
    """
    again, _ = Retraining.open(run, options)
    [order] = again.orders(classes)
    with compile_progress(again.session.monitor.stage):
        steps = [again.job.fit(earlier, later) for earlier, later in pairwise(order)]
    # The run's names hold even if the same values came back as a bare array.
    dataset = again.dataset if again.dataset.categories else replace(again.dataset, feature_names=again.feature_names)
    record = again.screen.record
    training = {name: record[name] for name in ("run_id", "dataset", "data_digest")}
    training |= {name: record["settings"][name] for name in ("classifier", "params", "scale")}
    training["schema"] = record["schema"] or schema_of(dataset)
    return CascadeModel(features_of(dataset), TrainedCascade(again.names(order), steps), training)
