"""Every measure of some confidences, in one pass over their cells. NaN means undefined."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orderwood.hierarchy.dag import ROOT, Hierarchy, LabelSets, Namespaces
from orderwood.hierarchy.measures import cafa
from orderwood.hierarchy.measures.bootstrap import Bootstrap, Estimate
from orderwood.hierarchy.measures.cells import CONFIDENCE, COUNT, WEIGHT, Cells, Listed, Singles, from_above, values_at
from orderwood.hierarchy.measures.curves import Curve, LabelAreas, Pooled, ratio
from orderwood.hierarchy.paths import Paths
from orderwood.jit.options import Floats
from orderwood.matrices.forms import Rows

# For its resamples, a ranking is cut into at most so many steps of about equal recall.
STEPS = 256
_BINS = (np.arange(10) / 10).astype(np.float32)
_CELLS_AT_ONCE = 1 << 20

Mask = NDArray[np.bool_]


class Predictions(NamedTuple):
    """Confidences for the held-out examples, and what they cost, whenever their units were trained."""

    name: str
    confidences: Singles | Listed
    seconds: float = 0.0
    forests: int = 0


@dataclass(frozen=True, eq=False)
class Scoring:
    """What confidences are measured against: the held-out examples' `truth`, and their `folds`, numbered from 0.

    Attributes
    ----------
    scored
        The labels of the curves. One with no positive example, or that is not `learnable`, is pooled but joins no mean.
    counted
        The labels of the hierarchical measures and of CAFA's.
    accretion
        Each label's information accretion: one row, or one for each fold.
    paths
        The paths to choose from, if each example has one.
    """

    hierarchy: Hierarchy
    namespaces: Namespaces
    truth: LabelSets
    folds: NDArray[np.int32]
    scored: Mask
    counted: Mask
    learnable: Mask
    accretion: Floats
    bootstrap: Bootstrap
    thresholds: Sequence[float] = ()
    paths: Paths | None = None

    @cached_property
    def known(self) -> Mask:
        return self.namespaces.known(self.truth)

    @cached_property
    def annotated(self) -> Mask:
        return self.namespaces.annotated(self.truth)

    @cached_property
    def sizes(self) -> NDArray[np.int64]:
        """The number of examples for which a label is known, labels by folds."""
        by_fold = np.array([np.bincount(self.folds, own) for own in self.known.T], np.int64)
        return by_fold[self.namespaces.of_label]


@dataclass(frozen=True, eq=False)
class Scores:
    """Every measure of one algorithm's confidences.

    Attributes
    ----------
    overall
        The pooled areas and the means of the labels' areas; CAFA's measures, as means over the namespaces.
    estimates
        Those that may decide a ranking, with their resamples.
    areas
        The areas of every label; NaN for one that joins no mean.
    counts, at_thresholds
        For each threshold: every label's confusion table and rates; and their means, with the hierarchical rates.
    reliability
        The scored cells in ten bins: their number, their mean confidence, and the share that is true.
    levels
        The accuracy of the best paths at each level.
    """

    overall: dict[str, float]
    estimates: dict[str, Estimate]
    curve: Curve
    areas: dict[str, Floats]
    counts: dict[float, dict[str, NDArray[Any]]]
    at_thresholds: dict[float, dict[str, float]]
    namespaces: dict[str, cafa.NamespaceSums]
    reliability: dict[str, NDArray[Any]]
    levels: dict[str, list[Any]] | None


def score(confidences: Singles | Listed, scoring: Scoring, *, floor: bool = False) -> Scores:
    """Measure the confidences of the held-out examples. No label's is below that of one of its children.

    Average precision counts a tie at its worst end, so mere noise on top of constant confidences raises it. To show
    skill, others must therefore beat what the `floor` would score with its ties in random order: its AUPRC.
    """
    counter, truth = _Counter(confidences, scoring), scoring.truth
    for rows, draws in scoring.bootstrap.blocks(max(128, _CELLS_AT_ONCE // max(truth.width, 1024))):
        counter.add(rows, draws)
    positives, sizes = truth.counts(), scoring.sizes.sum(axis=1)
    averaged, cells = scoring.scored & scoring.learnable & (positives > 0), int(sizes[scoring.scored].sum())
    curve = counter.pooled.curve(cells)
    areas = {name: np.where(averaged, values, np.nan) for name, values in counter.areas.areas().items()}
    namespaces = {name: own for name, own in zip(scoring.namespaces.names, counter.sums, strict=True) if own.examples}
    best = [own.best() for own in namespaces.values()]
    luck = max(0.0, curve.areas()["auprc"] - curve.average_precision) if floor else 0.0
    estimates = {"pooled_ap": Estimate(curve.average_precision, average_precisions(*counter.steps), luck)}
    for name in ("fmax", "weighted_fmax", "smin"):
        values, resampled, _ = zip(*(own[name] for own in best), strict=True)
        estimates[name] = Estimate(float(np.mean(values)), np.mean(resampled, axis=0))
    overall = {f"pooled_{name}": area for name, area in curve.areas().items()}
    overall |= {f"mean_{name}": _mean_of_defined(areas[name]) for name in ("auprc", "auc")}
    overall |= {name: estimate.value for name, estimate in estimates.items()}
    chosen = [cafa.THRESHOLDS[own.curves()["f"].argmax()] for own in namespaces.values()]
    overall |= {"fmax_threshold": chosen[0] if len(chosen) == 1 else np.nan, "leaf_accuracy": np.nan}
    levels = None
    if scoring.paths:
        ends = scoring.hierarchy.path_ends(truth)
        said = counter.ends[ends.sizes > 0]
        overall["leaf_accuracy"] = float(np.mean(said == ends.labels))
        levels = scoring.paths.accuracies(said, ends.labels.astype(np.intp))
    counts, at_thresholds = {}, {}
    for threshold, predicted, tp in zip(scoring.thresholds, *from_above(counter.reached).swapaxes(1, 2), strict=True):
        table = {"tp": tp, "fp": predicted - tp, "tn": sizes - positives - predicted + tp, "fn": positives - tp}
        by_label, pooled = rates(**table), rates(**{name: own[scoring.counted].sum() for name, own in table.items()})
        counts[threshold] = table | by_label
        at_thresholds[threshold] = {
            **{f"mean_{name}": _mean_of_defined(values[averaged]) for name, values in by_label.items()},
            **{f"hierarchical_{name}": pooled[name].item() for name in ("precision", "recall", "f")},
        }
    reliability = _reliability(counter.bins, cells)
    return Scores(overall, estimates, curve, areas, counts, at_thresholds, namespaces, reliability, levels)


class _Counter:
    """Counts all cells above 0, and the positives among all cells. The negatives are the difference."""

    def __init__(self, confidences: Singles | Listed, scoring: Scoring) -> None:
        self.confidences, self.scoring, truth = confidences, scoring, scoring.truth
        examples, resamples = truth.examples.astype(np.int32), scoring.bootstrap.resamples
        values = values_at(confidences, truth)
        self.pooled = Pooled(values[scoring.scored[truth.labels]])
        self.areas = LabelAreas(Cells(examples, truth.labels, values), scoring.folds, scoring.sizes)
        self.sums = [cafa.NamespaceSums(resamples) for _ in scoring.namespaces.names]
        self.reached = np.zeros((2, truth.width, len(scoring.thresholds)), np.int64)
        self.bins, self.ends = np.zeros((2, 3, len(_BINS))), np.full(len(truth), ROOT)
        cuts, tp = self.pooled.levels, np.cumsum(self.pooled.gained)
        if len(cuts) > STEPS:
            cuts = cuts[np.unique(np.searchsorted(tp, np.arange(1, STEPS + 1) * tp[-1] / STEPS))]
        self._cuts, self.steps = cuts[::-1], np.zeros((2, resamples, len(cuts)))
        self._pooling = np.where(scoring.scored, 0, -1)
        self._spaces = np.where(scoring.counted, scoring.namespaces.of_label, -1)
        self._scored_in = np.bincount(scoring.namespaces.of_label, scoring.scored)

    def add(self, rows: Rows, draws: NDArray[np.float32]) -> None:
        scoring, truth, folds = self.scoring, self.scoring.truth.take(rows), self.scoring.folds[rows]
        given = self.confidences
        block, places = (given[rows], np.arange(len(rows))) if isinstance(given, Listed) else (given, rows)
        cells = Cells.of(block, places, scoring.known[rows], scoring.namespaces.of_label)
        both = cells, Cells(truth.examples.astype(np.int32), truth.labels, block[places[truth.examples], truth.labels])
        self.pooled.add(cells.values[scoring.scored[cells.labels]])
        self.areas.add(cells, folds)
        edges, together, labels = np.array(scoring.thresholds, np.float32), 0 * rows, np.arange(truth.width)
        for own, reached, bins in zip(both, self.reached, self.bins, strict=True):
            reached += own.histogram(edges, together, labels, truth.width)[COUNT].astype(np.int64)
            bins += own.histogram(_BINS, together, self._pooling, 1)[:, 0]
        self._add_namespaces(rows, both, draws)
        if draws.size:
            predicted, right = (
                own.histogram(self._cuts, np.arange(len(rows)), self._pooling, len(rows))[COUNT] for own in both
            )
            if self._cuts[0] == 0:
                predicted[:, 0] += scoring.known[rows] @ self._scored_in - predicted.sum(axis=1)
            self.steps += draws @ np.array([predicted, right], np.float32)
        if scoring.paths:
            self.ends[rows] = scoring.paths.best(block[places])

    def _add_namespaces(self, rows: Rows, both: tuple[Cells, Cells], draws: NDArray[np.float32]) -> None:
        scoring, count = self.scoring, len(self.sums)
        weights = scoring.accretion, scoring.folds[rows] % np.int32(len(scoring.accretion))
        keys = np.arange(len(rows)) * count, self._spaces, len(rows) * count, weights
        predicted, right = (own.histogram(cafa.EDGES, *keys)[: WEIGHT + 1] for own in both)
        true = both[1].histogram(np.zeros(1, np.float32), *keys)[: WEIGHT + 1, :, 0]
        for at, (sums, annotated) in enumerate(zip(self.sums, scoring.annotated[rows].T, strict=True)):
            own = np.flatnonzero(annotated) * count + at
            sums.add(predicted[:, own], right[:, own], true[:, own], draws[:, annotated])


def average_precisions(predicted: Floats, right: Floats) -> Floats:
    """Of each row of counts by ascending step; 0 for one with no positives."""
    areas = np.sum(right * from_above(right) / np.maximum(from_above(predicted), 1), axis=1)
    return np.asarray(areas / np.maximum(right.sum(axis=1), 1))


def rates(tp: Any, fp: Any, tn: Any, fn: Any) -> dict[str, Floats]:
    """Predicting nothing for a label that has examples is a precision of 0, so that a mean does not reward silence."""
    return {
        "precision": ratio(tp, np.where(tp + fp > 0, tp + fp, fn)),
        "recall": ratio(tp, tp + fn),
        "f": ratio(2 * tp, 2 * tp + fp + fn),
        "accuracy": ratio(tp + tn, tp + fp + tn + fn),
    }


def _mean_of_defined(values: Floats) -> float:
    return float(ratio(np.nansum(values), np.count_nonzero(~np.isnan(values))))


def _reliability(bins: Floats, cells: int) -> dict[str, NDArray[Any]]:
    sizes = bins[0, COUNT].astype(np.int64)
    sizes[0] += cells - sizes.sum()
    found = {"bin": np.arange(1, len(sizes) + 1), "cells": sizes}
    found |= {"confidence": ratio(bins[0, CONFIDENCE], sizes), "frequency": ratio(bins[1, COUNT], sizes)}
    return {name: values[sizes > 0] for name, values in found.items()}
