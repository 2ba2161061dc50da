"""The features that a model expects, and new examples read to match them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from orderwood import datasets
from orderwood.datasets import limits
from orderwood.datasets.dataset import Dataset
from orderwood.datasets.features import with_columns
from orderwood.datasets.reading import Reading
from orderwood.datasets.schema.schema import Schema
from orderwood.datasets.table import array_numbers
from orderwood.errors import InputError, some
from orderwood.experiments.core.settings import Matching, Progress
from orderwood.matrices.forms import Matrix
from orderwood.runtime.monitor import Monitor

# Each feature's name, in the model's order, with its levels if it is nominal.
Features = Mapping[str, Sequence[str] | None]


@dataclass(frozen=True)
class Examples(Reading, Matching):
    """The arguments of a model's methods."""

    data: Any
    progress: Progress = field(default=False, kw_only=True)


class Model(Protocol):
    @property
    def features(self) -> Features: ...

    @property
    def training(self) -> Mapping[str, Any]: ...

    def feature_shares(self) -> NDArray[np.float64] | None: ...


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


def read_examples(given: Examples, model: Model, needs_ids: bool = False) -> tuple[Matrix, list[str]]:
    """New examples' values, and their IDs, which are row numbers if they have none."""
    given.refuse(["split_copies"], "a model makes no folds")
    dataset = load_examples(given, model)[0]
    if needs_ids and dataset.ids is None:
        raise InputError(
            f"{dataset.name} has no evident IDs for its examples. Give their column to --id, or a file to --ids."
        )
    monitor = Monitor(given.progress)
    for notice in dataset.notices:
        monitor.notice(notice)
    ids = np.arange(1, dataset.rows + 1).astype(str) if dataset.ids is None else dataset.ids
    return dataset.values, ids.tolist()


def load_examples(
    given: Examples, model: Model, task: datasets.Task = "unlabelled", y: Any = None, groups: Any = None
) -> tuple[Dataset, float | None]:
    """With a column for each of the model's features; and the share of its weight that is missing, if it has any."""
    features, schema = model.features, model.training.get("schema", {})
    wanted: dict[str, Any] = {"features": features, "trained": schema, "allow_missing": given.allow_missing}
    dataset = datasets.load(given.data, y, task=task, reading=Reading.of(given), groups=groups, **wanted)
    if len(dataset.feature_names) == len(features):
        return dataset, 0.0
    present, shares = np.isin(list(features), dataset.feature_names), model.feature_shares()
    limits.check_memory(dataset.name, dataset.rows, len(features) - len(dataset.feature_names), 32)
    widened = array_numbers(dataset.values, np.maximum(np.cumsum(present) - 1, 0).tolist())
    values = with_columns(widened, dict.fromkeys(np.flatnonzero(~present).tolist(), np.full(dataset.rows, np.nan)))
    share = None if shares is None else float(shares[~present].sum())
    lacking = list(compress(features, ~present))
    weight = (
        "The model gives its features no weights" if share is None else f"They carry {share:.1%} of the model's weight"
    )
    notice = f"Taken as missing values: {len(lacking):,} of {len(features):,} features ({some(lacking)}). {weight}."
    return replace(dataset, values=values, feature_names=tuple(features), notices=(*dataset.notices, notice)), share


def _are_names(names: Any) -> bool:
    return isinstance(names, list) and all(isinstance(name, str) for name in names) and len(set(names)) == len(names)
