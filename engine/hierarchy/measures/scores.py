"""Measures of confidences against the truth. Both are matrices of examples by labels; NaN means undefined."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from orderwood.hierarchy.dag import Hierarchy

FMAX_THRESHOLDS = np.arange(1, 101) / 100
_CELLS_AT_ONCE = 2**21


def ratio(part: ArrayLike, whole: ArrayLike) -> NDArray[np.float64]:
    """``part / whole``, and NaN for 0 / 0."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.true_divide(part, whole), np.float64)


def mean_of_defined(values: NDArray[np.float64]) -> float:
    return float(ratio(np.nansum(values), np.count_nonzero(~np.isnan(values))))


@dataclass(frozen=True, eq=False)
class Curve:
    """The steps of a ranking at which recall rises: one for each distinct confidence of a positive, descending.

    `tp` and `fp` count the positives and negatives at or above a step's threshold, `fp_above` the negatives strictly
    above it. Between steps only negatives are passed, which adds nothing to any area, so they are merely counted.
    """

    thresholds: NDArray[np.floating]
    tp: NDArray[np.int64]
    fp: NDArray[Any]
    fp_above: NDArray[Any]
    negatives: int

    @classmethod
    def of(cls, confidences: NDArray[np.floating], truth: NDArray[np.bool_]) -> Self:
        """The curve of one label, or of all the cells of a matrix pooled."""
        confidences, truth = confidences.ravel("F"), truth.ravel("F")
        levels, counts = np.unique(confidences[truth], return_counts=True)
        negatives = confidences[~truth]
        negatives.sort()
        fp = len(negatives) - np.searchsorted(negatives, levels, "left")[::-1]
        fp_above = len(negatives) - np.searchsorted(negatives, levels, "right")[::-1]
        return cls(levels[::-1], np.cumsum(counts[::-1]), fp, fp_above, len(negatives))

    @classmethod
    def within_folds(
        cls, confidences: NDArray[np.floating], truth: NDArray[np.bool_], folds: NDArray[np.int32]
    ) -> Self:
        """One label's curve, in which no two confidences of different folds are compared. They must lie in [0, 1].

        A positive is placed by the share of its own fold's negatives that are above it, and that share of all negatives
        are its false positives. A positive in a fold without negatives has no place.
        """
        keys = confidences + 2.0 * folds
        levels, counts = np.unique(keys[truth], return_counts=True)
        negatives, floors = np.sort(keys[~truth]), levels // 2 * 2
        start, reached, end = np.searchsorted(negatives, [floors, levels, floors + 2])
        placed = np.flatnonzero(end > start)[::-1]
        above = (end - np.searchsorted(negatives, levels, "right"))[placed] / (end - start)[placed]
        down_to = (end - reached)[placed] / (end - start)[placed]
        order = np.lexsort((above, above + down_to))
        above, down_to, tp = above[order], down_to[order], np.cumsum(counts[placed][order])
        # Positives that tie with the same stretch of negatives are one step.
        ends = np.ones(len(tp), np.bool_)
        ends[:-1] = (above[:-1] != above[1:]) | (down_to[:-1] != down_to[1:]) | (above == down_to)[:-1]
        total = len(negatives)
        return cls((levels - floors)[placed][order][ends], tp[ends], total * down_to[ends], total * above[ends], total)

    @property
    def gained(self) -> NDArray[np.int64]:
        """The positives at each step."""
        return np.diff(self.tp, prepend=0)

    @property
    def average_precision(self) -> float:
        """The sum over steps of the rise in recall times the precision, as scikit-learn defines it."""
        gained = self.gained
        return float(ratio(np.sum(gained * (self.tp / (self.tp + self.fp))), gained.sum()))

    @property
    def auprc(self) -> float:
        """The area under the precision-recall curve, with true and false positives rising in proportion in a tie.

        A step that adds g positives among m cases to a positives among n has precision (a + gx) / (n + mx) at x in
        [0, 1], whose mean is g/m + (a - gn/m) ln(1 + m/n) / m. A constant confidence so scores the label's frequency.
        """
        gained = self.gained
        tp_before = self.tp - gained
        before = tp_before + self.fp_above
        added = gained + self.fp - self.fp_above
        share = gained / added
        precision = share + (tp_before - share * before) * np.log1p(added / np.maximum(before, 1)) / added
        return float(ratio(np.sum(gained * precision), gained.sum()))

    @property
    def auc(self) -> float:
        """The chance that a positive outranks a negative, a tie counting half."""
        gained = self.gained
        beaten = self.negatives - (self.fp + self.fp_above) / 2
        return float(ratio(np.sum(gained * beaten), float(gained.sum()) * self.negatives))

    def points(self, limit: int) -> dict[str, NDArray[np.float64]]:
        """Both ends of at most `limit` / 2 steps, evenly spread in recall, and the curves' common end."""
        if not len(self.tp):
            return {name: np.empty(0) for name in ("threshold", "recall", "precision", "false_positive_rate")}
        positives = self.tp[-1]
        kept = np.unique(np.searchsorted(self.tp, np.linspace(1, positives, max(limit // 2 - 1, 2))))
        tp = np.append(np.column_stack([self.tp - self.gained, self.tp])[kept], positives)
        fp = np.append(np.column_stack([self.fp_above, self.fp])[kept], self.negatives)
        precision = ratio(tp, tp + fp)
        return {
            "threshold": np.append(np.repeat(self.thresholds[kept], 2), 0.0),
            "recall": tp / positives,
            "precision": np.where(np.isnan(precision), precision[1], precision),
            "false_positive_rate": ratio(fp, self.negatives),
        }


def label_areas(
    confidences: NDArray[np.floating], truth: NDArray[np.bool_], folds: NDArray[np.int32] | None = None
) -> dict[str, NDArray[np.float64]]:
    """Each label's average precision, AUPRC and AUC. All need a positive example, and AUC a negative one too."""
    curve_of = Curve.of if folds is None or not np.ptp(folds) else partial(Curve.within_folds, folds=folds)
    curves = (curve_of(column, carried) for column, carried in zip(confidences.T, truth.T, strict=True))
    areas = np.array([(curve.average_precision, curve.auprc, curve.auc) for curve in curves]).reshape(-1, 3)
    return dict(zip(("ap", "auprc", "auc"), areas.T, strict=True))


def label_counts(
    confidences: NDArray[np.floating], truth: NDArray[np.bool_], threshold: float
) -> dict[str, NDArray[np.int64]]:
    """Each label's confusion table, where a confidence of `threshold` or more predicts the label."""
    predicted = confidences >= confidences.dtype.type(threshold)
    tp = np.count_nonzero(predicted & truth, axis=0)
    fp = np.count_nonzero(predicted, axis=0) - tp
    fn = np.count_nonzero(truth, axis=0) - tp
    return {"tp": tp, "fp": fp, "tn": len(truth) - tp - fp - fn, "fn": fn}


def rates(counts: dict[str, NDArray[np.int64]]) -> dict[str, NDArray[np.float64]]:
    """Precision, recall, F and accuracy of confusion tables.

    Predicting nothing for a label that has examples is a precision of 0, so that a mean does not reward silence.
    """
    tp, fp, tn, fn = (counts[name] for name in ("tp", "fp", "tn", "fn"))
    return {
        "precision": ratio(tp, np.where(tp + fp > 0, tp + fp, fn)),
        "recall": ratio(tp, tp + fn),
        "f": ratio(2 * tp, 2 * tp + fp + fn),
        "accuracy": ratio(tp + tn, tp + fp + tn + fn),
    }


def fmax(confidences: NDArray[np.floating], truth: NDArray[np.bool_]) -> tuple[float, float]:
    """The best example-centred F over the thresholds 0.01, 0.02, ... 1, and the lowest threshold that gives it.

    Precision is averaged over the examples with a prediction, and recall over those with a label.
    """
    thresholds = FMAX_THRESHOLDS.astype(confidences.dtype)
    precision, predicting, recall = np.zeros((3, len(thresholds)))
    step = max(1, _CELLS_AT_ONCE // max(confidences.shape[1], len(thresholds)))
    for start in range(0, len(truth), step):
        scores, carried = confidences[start : start + step], truth[start : start + step]
        rows, labels = np.nonzero(scores >= thresholds[0])
        cells = rows * len(thresholds) + np.searchsorted(thresholds, scores[rows, labels], "right") - 1
        predicted = _at_or_above(cells, (len(scores), len(thresholds)))
        right = _at_or_above(cells[carried[rows, labels]], predicted.shape)
        precision += np.sum(right / np.maximum(predicted, 1), axis=0)
        predicting += np.count_nonzero(predicted, axis=0)
        recall += np.sum(right / np.maximum(carried.sum(axis=1, keepdims=True), 1), axis=0)
    precision, recall = ratio(precision, predicting), ratio(recall, np.count_nonzero(truth.any(axis=1)))
    f = np.nan_to_num(ratio(2 * precision * recall, precision + recall))
    return float(f.max()), float(FMAX_THRESHOLDS[f.argmax()])


def _at_or_above(cells: NDArray[np.int64], shape: tuple[int, ...]) -> NDArray[np.int64]:
    counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
    return np.cumsum(counts[:, ::-1], axis=1)[:, ::-1]


@dataclass(frozen=True, eq=False)
class Scores:
    """Every measure of one algorithm's confidences.

    Attributes
    ----------
    overall
        The pooled areas and the means of the labels' areas, over the scored labels; and Fmax.
    areas
        The areas of every label; NaN for one that joins no mean.
    counts
        For each threshold, every label's confusion table and rates.
    at_thresholds
        For each threshold, the mean rates of the scored labels, and hierarchical precision, recall and F.
    curve
        The pooled curve of the scored labels.
    """

    overall: dict[str, float]
    areas: dict[str, NDArray[np.float64]]
    counts: dict[float, dict[str, NDArray[np.int64] | NDArray[np.float64]]]
    at_thresholds: dict[float, dict[str, float]]
    curve: Curve


def score(
    confidences: NDArray[np.floating],
    truth: NDArray[np.bool_],
    hierarchy: Hierarchy,
    scored: NDArray[np.bool_],
    skipped: NDArray[np.bool_],
    thresholds: Sequence[float],
    folds: NDArray[np.int32] | None = None,
    learnable: NDArray[np.bool_] | bool = True,
) -> Scores:
    """Measure confidences. A label with no positive example, or that is not `learnable`, is pooled but joins no mean.

    The hierarchical measures and Fmax take all labels but the `skipped`, with predictions closed under ancestors.
    A label's areas compare examples within `folds`.
    """
    averaged = scored & learnable & truth.any(axis=0)
    curve = Curve.of(confidences[:, scored], truth[:, scored])
    areas = {name: np.full(len(scored), np.nan) for name in ("ap", "auprc", "auc")}
    for name, values in label_areas(confidences[:, averaged], truth[:, averaged], folds).items():
        areas[name][averaged] = values
    closed, closed_truth = hierarchy.lift(confidences)[:, ~skipped], truth[:, ~skipped]
    best_f, best_threshold = fmax(closed, closed_truth)
    overall = {
        "pooled_ap": curve.average_precision,
        "pooled_auprc": curve.auprc,
        "pooled_auc": curve.auc,
        "mean_auprc": mean_of_defined(areas["auprc"][averaged]),
        "mean_auc": mean_of_defined(areas["auc"][averaged]),
        "fmax": best_f,
        "fmax_threshold": best_threshold,
    }
    scores = Scores(overall, areas, {}, {}, curve)
    for threshold in thresholds:
        counts = label_counts(confidences, truth, threshold)
        by_label = rates(counts)
        pooled = rates(
            {name: n.sum(keepdims=True) for name, n in label_counts(closed, closed_truth, threshold).items()}
        )
        scores.counts[threshold] = {**counts, **by_label}
        scores.at_thresholds[threshold] = {
            **{f"mean_{name}": mean_of_defined(values[averaged]) for name, values in by_label.items()},
            **{f"hierarchical_{name}": pooled[name].item() for name in ("precision", "recall", "f")},
        }
    return scores
