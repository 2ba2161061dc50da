"""Score a model on labelled samples that it was not trained on."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from orderwood.datasets.dataset import Dataset
from orderwood.datasets.reading import Reading
from orderwood.errors import InputError
from orderwood.experiments.comparing.settings import ScoreSettings
from orderwood.experiments.core import folds as folding
from orderwood.experiments.core.labelled import Labelled
from orderwood.experiments.core.session import Session
from orderwood.experiments.evaluation import measures
from orderwood.experiments.evaluation.arguments import Evaluate
from orderwood.experiments.evaluation.result import Evaluation
from orderwood.experiments.models.cascade import CascadeModel
from orderwood.experiments.models.examples import load_examples
from orderwood.experiments.models.hierarchy import HierarchyModel
from orderwood.experiments.models.loading import load_model
from orderwood.keys import digest


def score_model(given: Evaluate, session: Session) -> Evaluation:
    is_file, scoring = isinstance(given.model, str | os.PathLike), ScoreSettings.of(given)
    model = load_model(given.model, trusted=given.trusted) if is_file else given.model
    if not isinstance(model, CascadeModel | HierarchyModel):
        raise InputError(f"`model` is a model from `fit` or `fit_cascade`, or its file, not a {type(model).__name__}.")
    for name in scoring.changed().keys() - (
        {"ia", "resamples", "seed", "skip_labels"} if isinstance(model, HierarchyModel) else set()
    ):
        raise InputError(f"{scoring.options()[name].flag} does not apply to this model. Leave it out.")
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
    settings |= {"allow_missing": given.allow_missing} | Reading.of(given).changed() | scoring.changed() | columns
    data_digest = _digest(dataset, model)
    with session.recording(
        "evaluate", dataset.name, settings, source=dataset.source, schema=dataset.schema, data_digest=data_digest
    ) as writer:
        if data_digest.hex() == model.training.get("data_digest"):
            session.monitor.notice("This is the data that the model came from, so its scores are too high.")
        rows = _scores(model, dataset, groups, scoring, session)
        if given.allow_missing:
            rows.append(measures.Measure("missing_weight", lacking))
        writer.write(
            "measure_scores", pa.Table.from_pylist([row._asdict() | {"number": at} for at, row in enumerate(rows)])
        )
    return Evaluation(session.store, session.run_id)


def _load(given: Evaluate, model: CascadeModel | HierarchyModel) -> tuple[Dataset, float | None]:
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
    model: CascadeModel | HierarchyModel,
    dataset: Dataset,
    groups: NDArray[np.str_] | None,
    scoring: ScoreSettings,
    session: Session,
) -> list[measures.Measure]:
    if isinstance(model, CascadeModel):
        return measures.of_cascade(model, dataset, groups, session.writer.write, session.monitor.notice)
    return measures.of_hierarchy(model, dataset, groups, scoring, session.writer.write, session.monitor.notice)
