"""What a comparison writes to the store: its examples and labels, and the scores of any named confidences."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from orderwood.datasets.dataset import Dataset
from orderwood.experiments.comparing.settings import FLOOR
from orderwood.experiments.core.columns import column_of, named, table_of, text_column
from orderwood.experiments.core.derived import Write
from orderwood.experiments.describe import Description
from orderwood.hierarchy.dag import Hierarchy, LabelSets
from orderwood.hierarchy.measures.bootstrap import Estimate
from orderwood.hierarchy.measures.cafa import BEST_OF, THRESHOLDS
from orderwood.hierarchy.measures.cells import Listed
from orderwood.hierarchy.measures.scores import Predictions, Scores, Scoring, score
from orderwood.runtime.monitor import Monitor
from orderwood.storage.writer import RunWriter

_CURVE_POINTS = 1000
_CELLS_PER_WRITE = 1 << 22
_LIST_LENGTH = 64


def write_scores(
    predictions: Iterable[Predictions],
    names: Sequence[str],
    scoring: Scoring,
    rank_by: str,
    monitor: Monitor,
    write: Write,
) -> None:
    """Score each matrix as it comes, and then the gaps between them. Of equals, the first of `names` leads."""
    overall: dict[str, Any] = dict.fromkeys(names)
    by_namespace: dict[tuple[str, str], dict[str, Any]] = defaultdict(lambda: dict.fromkeys(names))
    for one in predictions:
        with monitor.stage(f"Scoring {one.name}"):
            scores = _write_one(write, one, scoring)
            measure = rank_by.replace("-", "_")
            overall[one.name] = _higher_is_better(measure, scores.estimates[measure])
            for (namespace, measure), estimate in write_namespaces(write, one.name, scores, scoring).items():
                by_namespace[namespace, measure][one.name] = _higher_is_better(measure, estimate)
        del one, scores  # before the next is trained
    _write_rows(write, "algorithm_gaps", list(map(asdict, scoring.bootstrap.gaps(overall))))
    rows = [
        {"namespace": namespace, "measure": measure, **asdict(gap)}
        for (namespace, measure), estimates in by_namespace.items()
        for gap in scoring.bootstrap.gaps(estimates)
    ]
    _write_rows(write, "namespace_gap_rows", rows)


def _higher_is_better(measure: str, estimate: Estimate) -> Estimate:
    return -estimate if measure == "smin" else estimate


def write_namespaces(write: Write, name: str, scores: Scores, scoring: Scoring) -> dict[tuple[str, str], Estimate]:
    """CAFA's measures and curves. Returns them by namespace and measure."""
    found, rows = {}, []
    for namespace, sums in scores.namespaces.items():
        row: dict[str, Any] = {"algorithm": name, "namespace": namespace, "examples": sums.examples}
        curves = sums.curves()
        for measure, estimate in sums.best().items():
            low, high = scoring.bootstrap.interval(estimate, 0, np.inf if measure == "smin" else 1)
            row |= {measure: estimate.value, f"{measure}_low": low, f"{measure}_high": high}
            if measure != "coverage":
                row[f"{measure}_threshold"] = THRESHOLDS[np.argmax(curves[BEST_OF[measure]] == estimate.value)]
            found[namespace, measure] = estimate
        rows.append(row)
        _write_columns(
            write, "namespace_points", {"threshold": THRESHOLDS, **curves}, algorithm=name, namespace=namespace
        )
    _write_rows(write, "namespace_rows", rows)
    return found


def write_task(
    writer: RunWriter,
    dataset: Dataset,
    scoring: Scoring,
    most_specific: Sequence[int],
    ids: NDArray[np.str_] | None,
    folds: NDArray[np.int32],
    groups: NDArray[np.str_] | None,
) -> None:
    """The labels, and the held-out examples with their `ids`, `folds` and `groups`."""
    assert dataset.annotations is not None
    hierarchy, positions, titles = scoring.hierarchy, np.arange(1, len(folds) + 1), dataset.annotations.titles
    examples = {"position": positions, "example": positions.astype(str) if ids is None else ids, "fold": folds + 1}
    writer.write("compared_examples", table_of(examples | ({} if groups is None else {"group_name": groups})))
    members, names, above = np.arange(len(hierarchy)), text_column(hierarchy.names), hierarchy.parent_sets
    with_root = np.cumsum([0, *map(len, hierarchy.parents)]), np.fromiter(chain(*hierarchy.parents), np.int32)
    labels = {
        "member": members,
        "label": names,
        **({"title": text_column(titles)} if titles else {}),
        "parents": _lists(above.starts, names.take(column_of(above.labels))),
        "parent_members": _lists(with_root[0], column_of(with_root[1])),
        "depth": np.array(hierarchy.depths),
        "positives": scoring.truth.counts(),
        "most_specific": np.isin(members, most_specific),
        "scored": scoring.scored,
        "learnable": scoring.learnable,
        "namespace": named(scoring.namespaces.names, scoring.namespaces.of_label),
    }
    writer.write("compared_labels", table_of(labels))
    writer.write("compared_data", {"description": text_column([json.dumps(asdict(Description.of(dataset)))])})
    writer.write_arrays(feature_names=dataset.feature_names)


def _write_one(write: Write, predictions: Predictions, scoring: Scoring) -> Scores:
    algorithm, scored = predictions.name, scoring.scored
    scores = score(predictions.confidences, scoring, floor=algorithm == FLOOR)
    write_columns, members = partial(_write_columns, write, algorithm=algorithm), np.flatnonzero(scored)
    cost = {"seconds": predictions.seconds, "forests": predictions.forests}
    _write_rows(write, "algorithm_scores", [{"algorithm": algorithm, **scores.overall, **cost}])
    by_threshold = [{"algorithm": algorithm, "threshold": at, **row} for at, row in scores.at_thresholds.items()]
    _write_rows(write, "algorithm_thresholds", by_threshold)
    points = scores.curve.points(_CURVE_POINTS)
    write_columns("curve_points", {"point": np.arange(len(points["recall"])), **points})
    write_columns("label_areas", {"member": members} | {name: own[scored] for name, own in scores.areas.items()})
    for threshold, counts in scores.counts.items():
        leading = {"member": members, "threshold": np.full(len(members), threshold)}
        write_columns("label_counts", leading | {name: own[scored] for name, own in counts.items()})
    write_columns("reliability_bins", scores.reliability)
    if scores.levels:
        write_columns("level_accuracies", {name: np.array(own) for name, own in scores.levels.items()})
    if isinstance(matrix := predictions.confidences, Listed):
        write_sets(write, matrix.entries, matrix.values, algorithm=algorithm)
    else:
        write_matrix(write, "confidence_lists", matrix, algorithm=algorithm)
    return scores


def _write_columns(write: Write, table: str, columns: Mapping[str, Any], **constants: str) -> None:
    """NaN is stored as NULL."""
    rows = np.zeros(len(next(iter(columns.values()))), np.int32)
    write(table, table_of({name: named([value], rows) for name, value in constants.items()} | {**columns}))


def _write_rows(write: Write, table: str, rows: list[dict[str, Any]]) -> None:
    if rows:
        _write_columns(write, table, {name: np.array([row[name] for row in rows]) for name in rows[0]})


def _lists(starts: NDArray[Any], items: pa.Array) -> pa.Array:
    return pa.LargeListArray.from_arrays(column_of(starts.astype(np.int64)), items)


def write_matrix(write: Write, table: str, matrix: NDArray[Any] | LabelSets, **constants: str) -> None:
    """Store all the cells of a matrix of examples by labels, as short lists."""
    examples, labels = matrix.shape
    skipped, step = np.arange(0, examples, _LIST_LENGTH), max(1, _CELLS_PER_WRITE // examples)
    for first in range(0, labels, step):
        some = slice(first, first + step)
        if isinstance(matrix, LabelSets):
            cells = matrix.transposed.take(np.arange(labels)[some]).dense(order="C").ravel()
        else:
            cells = matrix[:, some].ravel("F")
        starts = np.add.outer(np.arange(0, len(cells), examples), skipped).ravel()
        rows = {"member": first + starts // examples, "skipped": starts % examples}
        _write_columns(
            write, table, rows | {"cells": _lists(np.append(starts, len(cells)), column_of(cells))}, **constants
        )


def write_sets(write: Write, sets: LabelSets, confidences: NDArray[np.float32] | None = None, **constants: str) -> None:
    """Store only the labels that end each example's paths, or those that it is given `confidences` for."""
    step = 1 + _CELLS_PER_WRITE // 4 * len(sets) // max(len(sets.labels), 1)
    for first in range(0, len(sets), step):
        starts = sets.starts[first : first + step + 1]
        items = {"members": sets.labels} | ({} if confidences is None else {"cells": confidences})
        lists = {
            name: _lists(starts - starts[0], column_of(own[starts[0] : starts[-1]])) for name, own in items.items()
        }
        table = "truth_sets" if confidences is None else "confidence_sets"
        _write_columns(write, table, {"position": first + np.arange(1, len(starts)), **lists}, **constants)


def write_lineages(write: Write, hierarchy: Hierarchy) -> None:
    """Each label with its ancestors, by which a query adds those to what `write_sets` stored."""
    members = np.arange(len(hierarchy))
    lineages = hierarchy.close(LabelSets.from_cells(members, members, (len(members), len(members))))
    _write_columns(
        write, "label_lineages", {"member": members, "lineage": _lists(lineages.starts, column_of(lineages.labels))}
    )
