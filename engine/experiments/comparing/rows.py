"""What a comparison writes to the store: its examples and labels, and the scores of any named confidences."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from orderwood.experiments.comparing.scoring import Scoring
from orderwood.experiments.comparing.settings import CompareSettings
from orderwood.experiments.core.derived import Write
from orderwood.experiments.core.labelled import Labelled
from orderwood.experiments.describe import Description
from orderwood.hierarchy.dag import ROOT
from orderwood.hierarchy.learners.decompositions import Task
from orderwood.hierarchy.learners.plan import Predictions
from orderwood.hierarchy.learners.protocol import TRAINING_ONLY
from orderwood.hierarchy.measures import bootstrap
from orderwood.hierarchy.measures.scores import score
from orderwood.runtime.monitor import Monitor
from orderwood.storage.writer import RunWriter

_CURVE_POINTS = 1000
_CELLS_PER_WRITE = 1 << 22
_LIST_LENGTH = 64


def write_scores(
    predictions: Iterable[Predictions], scoring: Scoring, settings: CompareSettings, monitor: Monitor, write: Write
) -> None:
    """Score each matrix as it comes, and then the gaps between them. Of equals, the one named first leads."""
    scores, tallies = dict.fromkeys(settings.algorithms, 0.0), {}
    for one in predictions:
        with monitor.stage(f"Scoring {one.name}"):
            scores[one.name], tallies[one.name] = _write_one(write, one, scoring)
    with monitor.stage("Resampling"):
        gaps = bootstrap.gaps(scores, tallies, settings.resamples, settings.level, settings.seed)
    _write_rows(write, "algorithm_gaps", [asdict(gap) for gap in gaps])


def write_task(
    writer: RunWriter,
    labelled: Labelled,
    task: Task,
    folds: NDArray[np.int32],
    groups: NDArray[np.str_] | None,
    scoring: Scoring,
) -> None:
    dataset, hierarchy, held_out = labelled.dataset, task.hierarchy, folds != TRAINING_ONLY
    ids, positions = (labelled.test or dataset).ids, np.arange(1, len(scoring.truth) + 1)
    writer.write(
        "compared_examples",
        {
            "position": positions,
            "example": positions.astype(str) if ids is None else ids,
            "fold": folds[held_out] + 1,
            "group_name": pa.nulls(len(positions), pa.string()) if groups is None else groups[held_out],
        },
    )
    members = np.arange(len(hierarchy))
    parents = [[hierarchy.names[parent] for parent in above if parent != ROOT] for above in hierarchy.parents]
    writer.write(
        "compared_labels",
        {
            "member": members,
            "label": hierarchy.names,
            "title": pa.array(labelled.annotations.titles or [None] * len(members), pa.string()),
            "parents": pa.array(parents, pa.list_(pa.string())),
            "parent_members": hierarchy.parents,
            "depth": hierarchy.depths,
            "positives": np.count_nonzero(scoring.truth, axis=0),
            "most_specific": np.isin(members, task.most_specific),
            "scored": scoring.scored,
            "learnable": scoring.learnable,
        },
    )
    _write_matrix(writer.write, "truth_lists", scoring.truth)
    writer.write("compared_data", {"description": [json.dumps(asdict(Description.of(dataset)))]})
    writer.write_arrays(feature_names=dataset.feature_names)


def _write_one(write: Write, predictions: Predictions, scoring: Scoring) -> tuple[float, Any]:
    """Store an algorithm's confidences and measures, and return what the bootstrap needs of it."""
    algorithm, confidences, truth, scored = predictions.name, predictions.confidences, scoring.truth, scoring.scored
    labels = scoring.hierarchy, scored, scoring.skipped
    scores = score(confidences, truth, *labels, scoring.thresholds, scoring.folds, scoring.learnable)
    members = np.arange(len(scored))

    def write_columns(table: str, columns: Mapping[str, Any], rows: Any = slice(None)) -> None:
        arrays = {name: pa.array(values[rows], from_pandas=True) for name, values in columns.items()}
        write(table, {"algorithm": [algorithm] * len(next(iter(arrays.values()))), **arrays})

    cost = {"seconds": predictions.seconds, "forests": predictions.forests}
    _write_rows(write, "algorithm_scores", [{"algorithm": algorithm, **scores.overall, **cost}])
    by_threshold = [{"algorithm": algorithm, "threshold": at, **row} for at, row in scores.at_thresholds.items()]
    _write_rows(write, "algorithm_thresholds", by_threshold)
    points = scores.curve.points(_CURVE_POINTS)
    write_columns("curve_points", {"point": np.arange(len(points["recall"])), **points})
    write_columns("label_areas", {"member": members, **scores.areas}, scored)
    for threshold, counts in scores.counts.items():
        leading = {"member": members, "threshold": np.full(len(members), threshold)}
        write_columns("label_counts", leading | counts, scored)
    _write_matrix(write, "confidence_lists", confidences, algorithm=algorithm)
    tally = bootstrap.tally(confidences[:, scored], truth[:, scored], scores.curve, scoring.groups)
    return scores.overall["pooled_ap"], tally


def _write_rows(write: Write, table: str, rows: list[dict[str, Any]]) -> None:
    """NaN is stored as NULL."""
    write(table, {name: pa.array(np.array([row[name] for row in rows]), from_pandas=True) for name in rows[0]})


def _write_matrix(write: Write, table: str, matrix: NDArray[Any], **constants: str) -> None:
    """Store a matrix of examples by labels as short lists."""
    examples, labels = matrix.shape
    skipped, step = np.arange(0, examples, _LIST_LENGTH), max(1, _CELLS_PER_WRITE // examples)
    for first in range(0, labels, step):
        cells = matrix[:, first : first + step].ravel("F")
        starts = np.add.outer(np.arange(0, len(cells), examples), skipped).ravel()
        rows = {name: pa.repeat(value, len(starts)) for name, value in constants.items()}
        rows |= {"member": first + starts // examples, "skipped": starts % examples}
        write(table, rows | {"cells": pa.LargeListArray.from_arrays(np.append(starts, len(cells)), cells)})
