"""Compare the hierarchical algorithms on the same folds, and store the confidences and their measures."""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from orderwood import datasets
from orderwood.datasets.reading import Reading
from orderwood.errors import InputError
from orderwood.experiments import folds as folding
from orderwood.experiments.comparing.result import Comparison
from orderwood.experiments.comparing.scoring import Scoring
from orderwood.experiments.comparing.settings import FLOOR, CompareSettings
from orderwood.experiments.comparing.units import TRAINING_ONLY, CrossValidation, Predictions
from orderwood.experiments.derived import Write
from orderwood.experiments.describe import Description
from orderwood.experiments.keys import digest
from orderwood.experiments.labelled import Labelled, load_labelled
from orderwood.experiments.session import Session
from orderwood.experiments.settings import Resources, sort_options
from orderwood.hierarchy import bootstrap, measures
from orderwood.hierarchy.dag import ROOT
from orderwood.hierarchy.decompositions import Task
from orderwood.hierarchy.forest_settings import ForestSettings
from orderwood.storage.writer import RunWriter

_CURVE_POINTS = 1000
_CELLS_PER_WRITE = 1 << 22
_LIST_LENGTH = 64
_BYTES_PER_CONFIDENCE = 35


def compare(
    data: Any, y: Any = None, *, test: Any = None, groups: Any = None, hierarchy: Any = None, **options: Any
) -> Comparison:
    """Find which way of using a class hierarchy predicts best.

    Parameters
    ----------
    data
        A file, the name of a bundled set, an array or a data frame; or a list of files, which are pooled.
    y
        Each example's label path or paths, or the name of their column. With a `hierarchy` given in Python: the
        labels' names, or a 0/1 matrix with a column for each of ``hierarchy.names``.
    test
        A file, or ``(X, y)``, to score in place of cross-validation.
    groups
        Examples of one group stay in one fold, and are resampled together.
    hierarchy
        An OBO file or edge list, a `Hierarchy`, or (parent, child) pairs.
    **options
        The fields of `CompareSettings`, `ForestSettings`, `Reading` and `Resources`.

    Examples
    --------
    >>> result = compare("dag", trees=50, folds=5)
    >>> result.ranking()["algorithm"].to_pylist()[-1]
    'label-frequency'
    """
    settings, growth, reading, resources = sort_options(options, CompareSettings, ForestSettings, Reading, Resources)
    if test is not None and (settings.folds_file is not None or settings.folds != CompareSettings.folds):
        raise InputError("--test takes the place of cross-validation. Leave out --test, or --folds and --folds-file.")
    session = Session(resources)
    with session.monitor.stage("Reading"):
        labelled = load_labelled(data, y, groups, hierarchy, reading, test=test)
    labelled.check_size("A comparison", _BYTES_PER_CONFIDENCE)
    dataset, task = labelled.dataset, labelled.task(growth.weight_base)
    for notice in dataset.notices:
        session.monitor.notice(notice)
    joins = not (reading.split_copies or settings.folds_file or test is not None)
    groups = folding.kept_together(dataset, joins, session.monitor.notice)
    folds = _folds(labelled, task, groups, settings)
    scoring = Scoring.of(task, labelled.annotations.trivial(task.truth), folds, groups, settings)
    for notice in (*(folding.straddling(folds[None], dataset) if settings.folds_file else ()), *scoring.notices):
        session.monitor.notice(notice)
    recorded, data_digest = _recorded(labelled, settings, growth, folds), labelled.digest()
    first = labelled.training[0]
    with session.recording(
        "compare", dataset.name, recorded, source=first.source, schema=first.schema, data_digest=data_digest
    ):
        with session.monitor.stage("Planning"):
            _write_task(session.writer, labelled, task, folds, groups, scoring)
            validation = CrossValidation(dataset, task, folds, settings.algorithms, growth, settings.seed)
        inputs = digest(
            "scores", data_digest, folds, scoring.groups, scoring.skipped, replace(settings, folds_file=None), growth
        )
        session.derive(inputs, partial(_score, session, validation, scoring, settings), validation.units)
    return Comparison(session.store, session.run_id)


def _score(
    session: Session, validation: CrossValidation, scoring: Scoring, settings: CompareSettings, write: Write
) -> None:
    scores, tallies = {}, {}
    for algorithm, predictions in validation.run(session):
        with session.monitor.stage(f"Scoring {algorithm}"):
            scores[algorithm], tallies[algorithm] = _write_scores(write, algorithm, predictions, scoring)
    scores = {algorithm: scores[algorithm] for algorithm in (*settings.algorithms, FLOOR)}
    with session.monitor.stage("Resampling"):
        gaps = bootstrap.gaps(scores, tallies, settings.resamples, settings.level, settings.seed)
    _write_rows(write, "algorithm_gaps", [asdict(gap) for gap in gaps])


def _folds(
    labelled: Labelled, task: Task, groups: NDArray[np.str_] | None, settings: CompareSettings
) -> NDArray[np.int32]:
    """Each example's fold. A test set is the only fold."""
    dataset, examples = labelled.dataset, len(labelled.dataset.values)
    if labelled.test is not None:
        return np.where(np.arange(examples) < examples - len(labelled.test.values), TRAINING_ONLY, 0).astype(np.int32)
    if settings.folds_file is not None:
        folds = datasets.read_folds(settings.folds_file, dataset)
        if len(folds) > 1:
            raise InputError(f"{settings.folds_file} has {len(folds)} repeats, and a comparison takes one. Keep one.")
        if len(np.unique(folds)) < 2:
            raise InputError(f"{settings.folds_file} has one fold, which leaves nothing to train on. Give two or more.")
        folding.check_groups(folds, dataset.groups, settings.folds_file)
        folding.check_counts(folds, settings.folds_file, folds=(settings.folds, CompareSettings.folds))
    else:
        units, called = (examples, "examples") if groups is None else (len(set(groups)), "groups")
        if units < settings.folds:
            raise InputError(f"{settings.folds} folds need as many {called}, and there are {units}. Lower --folds.")
        if settings.stratify:
            folds = folding.stratify(task.truth, groups, settings.folds, settings.seed)
        else:
            folds = folding.draw(np.full(examples, ""), groups, settings.folds, 1, settings.seed)
    return np.asarray(folds[0], np.int32)


def _recorded(
    labelled: Labelled, settings: CompareSettings, growth: ForestSettings, folds: NDArray[np.int32]
) -> dict[str, Any]:
    reading = {name: value for name, value in asdict(labelled.reading).items() if value != getattr(Reading, name)}
    recorded = asdict(settings) | asdict(growth) | reading
    if len(labelled.training) > 1:
        recorded["data"] = [part.source or "DATA" for part in labelled.training]
    if labelled.test is not None:
        return recorded | {"folds": None, "test": labelled.test.source or "TEST"}
    return recorded | {"folds": len(np.unique(folds))}


def _write_task(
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


def _write_scores(write: Write, algorithm: str, predictions: Predictions, scoring: Scoring) -> tuple[float, Any]:
    """Store an algorithm's confidences and measures, and return what the bootstrap needs of it."""
    confidences, truth, scored = predictions.confidences, scoring.truth, scoring.scored
    scores = measures.score(
        confidences,
        truth,
        scoring.hierarchy,
        scored,
        scoring.skipped,
        scoring.thresholds,
        scoring.folds,
        scoring.learnable,
    )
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
        write_columns(
            "label_counts", {"member": members, "threshold": np.full(len(members), threshold), **counts}, scored
        )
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
