"""The features that a model expects, and new examples read to match them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orderwood import datasets
from orderwood.datasets.dataset import Dataset
from orderwood.datasets.reading import Reading
from orderwood.datasets.schema.schema import Schema
from orderwood.experiments.core.settings import Progress
from orderwood.runtime.monitor import Monitor

# Each feature's name, in the model's order, with its levels if it is nominal.
Features = Mapping[str, Sequence[str] | None]


@dataclass(frozen=True)
class Examples(Reading):
    """The arguments of a model's methods."""

    data: Any
    progress: Progress = field(default=False, kw_only=True)


def features_of(dataset: Dataset) -> Features:
    return {name: dataset.categories.get(column) for column, name in enumerate(dataset.feature_names)}


def schema_of(dataset: Dataset) -> dict[str, Any]:
    """What a model keeps of how its training data was read."""
    return (dataset.schema or Schema((), tuple(range(len(dataset.feature_names))))).recorded()


def check_training(training: Any) -> dict[str, Any]:
    """What a model file says of its training."""
    schema = dict(training).get("schema", {})
    if not isinstance(schema, dict) or not isinstance(schema.get("layer"), str | None):
        raise ValueError("its schema names no layer")
    return dict(training)


def check_features(features: Any) -> Features:
    """Features as a model file holds them."""
    if not isinstance(features, dict) or not all(levels is None or _are_names(levels) for levels in features.values()):
        raise ValueError("its features are not names with lists of distinct levels")
    return {name: levels and tuple(levels) for name, levels in features.items()}


def read_examples(
    given: Examples, features: Features, training: Mapping[str, Any]
) -> tuple[NDArray[np.floating], list[str]]:
    """New examples' values, matched to `features` by name, and their IDs, which are row numbers if they have none."""
    reading = Reading.of(given)
    reading.refuse(["split_copies"], "a model makes no folds")
    dataset = datasets.load(
        given.data, task="unlabelled", reading=reading, features=features, trained=training.get("schema", {})
    )
    monitor = Monitor(given.progress)
    for notice in dataset.notices:
        monitor.notice(notice)
    ids = np.arange(1, len(dataset.values) + 1).astype(str) if dataset.ids is None else dataset.ids
    return dataset.values, ids.tolist()


def _are_names(names: Any) -> bool:
    return isinstance(names, list) and all(isinstance(name, str) for name in names) and len(set(names)) == len(names)
