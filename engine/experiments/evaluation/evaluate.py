"""Score a model on labelled samples that it was not trained on."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from orderwood.datasets.dataset import Dataset
from orderwood.datasets.reading import Reading
from orderwood.errors import InputError
from orderwood.experiments.core import folds as folding
from orderwood.experiments.core.labelled import Labelled
from orderwood.experiments.core.session import Session
from orderwood.experiments.core.settings import Groups, Resources
from orderwood.experiments.evaluation import measures
from orderwood.experiments.evaluation.result import Evaluation
from orderwood.experiments.models.cascade import CascadeModel
from orderwood.experiments.models.examples import Examples, load_examples
from orderwood.experiments.models.hierarchy import HierarchyModel
from orderwood.experiments.models.loading import load_model
from orderwood.keys import digest
from orderwood.options import Option, takes


@dataclass(frozen=True)
class _OfModel:
    model: Annotated[Any, Option("A model, or its file.")]


@dataclass(frozen=True)
class _Evaluate(Resources, Examples, _OfModel):
    y: Annotated[Any, Option("Each sample's class or labels, or their column. Default: the model's column.")] = None
    groups: Groups = field(default=None, kw_only=True)
    trusted: Annotated[Sequence[str], Option("As in `load_model`.")] = field(default=(), kw_only=True)


@takes(_Evaluate)
def evaluate(given: _Evaluate) -> Evaluation:
    """Score a model on a second cohort, with intervals. Features and classes are matched by name.

    Examples
    --------
    >>> model = orderwood.fit_cascade(orderwood.screen("line", repeats=1))
    >>> orderwood.evaluate(model, "line").sensitivities().num_rows
    8
    """
    is_file, session = isinstance(given.model, str | os.PathLike), Session(given)
    model = load_model(given.model, trusted=given.trusted) if is_file else given.model
    if not isinstance(model, CascadeModel | HierarchyModel):
        raise InputError(f"`model` is a model from `fit` or `fit_cascade`, or its file, not a {type(model).__name__}.")
    with session.monitor.stage("Reading"):
        dataset, lacking = _load(given, model)
    for text in dataset.notices:
        session.monitor.notice(text)
    groups = folding.kept_together(dataset, not given.split_copies, session.monitor.notice)
    columns = {name: own for name, own in (("label", given.y), ("group", given.groups)) if isinstance(own, str)}
    settings: dict[str, Any] = {
        "model": str(Path(given.model).absolute()) if is_file else "MODEL",
        "trust": given.trusted,
    }
    settings |= {"allow_missing": given.allow_missing} | Reading.of(given).changed() | columns
    data_digest = _digest(dataset, model)
    with session.recording(
        "evaluate", dataset.name, settings, source=dataset.source, schema=dataset.schema, data_digest=data_digest
    ) as writer:
        if data_digest.hex() == model.training.get("data_digest"):
            session.monitor.notice("This is the data that the model came from, so its scores are too high.")
        rows = _scores(model, dataset, groups, session)
        if given.allow_missing:
            rows.append(measures.Measure("missing_weight", lacking))
        writer.write(
            "measure_scores", pa.Table.from_pylist([row._asdict() | {"number": at} for at, row in enumerate(rows)])
        )
    return Evaluation(session.store, session.run_id)


def _load(given: _Evaluate, model: CascadeModel | HierarchyModel) -> tuple[Dataset, float | None]:
    """The labels are in the column that held those of training, if the data has it and no other is named."""
    arguments: Any = model, "classes" if isinstance(model, CascadeModel) else "hierarchy", given.y, given.groups
    trained = [own["name"] for own in model.training.get("schema", {}).get("columns", ()) if own["role"] == "label"]
    if trained and given.y is None and given.label is None and given.annotations is None:
        with suppress(InputError):
            return load_examples(replace(given, label=trained), *arguments)
    return load_examples(given, *arguments)


def _digest(dataset: Dataset, model: CascadeModel | HierarchyModel) -> bytes:
    """As that of the model's own data was made."""
    if isinstance(model, CascadeModel):
        return digest(digest(model.expanded(dataset.values)), dataset.labels, dataset.groups)
    return Labelled(dataset, (), None, Reading()).digest()


def _scores(
    model: CascadeModel | HierarchyModel, dataset: Dataset, groups: NDArray[np.str_] | None, session: Session
) -> list[measures.Measure]:
    if isinstance(model, CascadeModel):
        return measures.of_cascade(model, dataset, groups, session.writer.write, session.monitor.notice)
    return measures.of_hierarchy(model, dataset, groups, session.monitor.notice)
