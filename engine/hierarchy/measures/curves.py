"""Precision-recall and ROC curves, and the areas under them. NaN means undefined."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from orderwood.hierarchy.measures.cells import Cells, Codes, from_above, place_among_levels
from orderwood.jit.options import Floats, read_only


def ratio(part: ArrayLike, whole: ArrayLike) -> Floats:
    """``part / whole``, and NaN for 0 / 0."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.true_divide(part, whole), np.float64)


@dataclass(frozen=True, eq=False)
class Curve:
    """The steps of a ranking at which recall rises: one for each distinct confidence of a positive, descending.

    A step has `gained` positives. `tp` and `fp` count the positives and negatives at or above its threshold, and
    `fp_above` the negatives strictly above it. Between steps only negatives are passed, which adds nothing to any area.
    """

    thresholds: NDArray[np.floating]
    gained: NDArray[np.int64]
    tp: NDArray[np.int64]
    fp: NDArray[Any]
    fp_above: NDArray[Any]
    negatives: Any

    @staticmethod
    def of(confidences: NDArray[np.floating], truth: NDArray[np.bool_]) -> "Curve":
        """Of all the cells of an array."""
        pooled = Pooled(confidences[truth])
        pooled.add(confidences[confidences > 0])
        return pooled.curve(truth.size)

    def heights(self) -> dict[str, Floats]:
        """For each area, its mean height over each step. The area is their mean, weighted by `gained`.

        Average precision is scikit-learn's. For AUPRC, true and false positives rise in proportion within a tie: a step
        that adds g positives among m cases to a positives among n has precision (a + gx) / (n + mx) at x in [0, 1],
        whose mean is g/m + (a - gn/m) ln(1 + m/n) / m. For AUC a tie counts half.
        """
        tp_before = self.tp - self.gained
        before, added = tp_before + self.fp_above, self.gained + self.fp - self.fp_above
        share = self.gained / added
        return {
            "ap": self.tp / (self.tp + self.fp),
            "auprc": share + (tp_before - share * before) * np.log1p(added / np.maximum(before, 1)) / added,
            "auc": ratio(self.negatives - (self.fp + self.fp_above) / 2, self.negatives),
        }

    def areas(self) -> dict[str, float]:
        return {
            name: float(ratio(np.sum(self.gained * own), self.gained.sum())) for name, own in self.heights().items()
        }

    @property
    def average_precision(self) -> float:
        return self.areas()["ap"]

    def points(self, limit: int) -> dict[str, Floats]:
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


class Pooled:
    """One curve, from the positives' confidences and then from all confidences above 0, a few at a time."""

    def __init__(self, positives: NDArray[np.floating]) -> None:
        levels, counts = np.unique(positives, return_counts=True)
        self.levels, self.gained = levels[::-1], counts[::-1]
        self._reached, self._passed = np.zeros((2, len(levels)), np.int64)
        self._waiting = [positives[:0]]

    def add(self, confidences: NDArray[np.floating]) -> None:
        """They wait until they outnumber the levels, each of which is then looked up among them."""
        self._waiting.append(confidences)
        if sum(map(len, self._waiting)) > 4 * len(self.levels):
            self._count()

    def _count(self) -> None:
        ordered, rising = np.concatenate(self._waiting), np.ascontiguousarray(self.levels[::-1])
        self._waiting = [rising[:0]]
        ordered.sort()
        self._reached += len(ordered) - np.searchsorted(ordered, rising, "left")[::-1]
        self._passed += len(ordered) - np.searchsorted(ordered, rising, "right")[::-1]

    def curve(self, cells: int) -> Curve:
        self._count()
        tp = np.cumsum(self.gained)
        fp = np.where(self.levels > 0, self._reached, cells) - tp
        return Curve(self.levels, self.gained, tp, fp, self._passed - tp + self.gained, cells - self.gained.sum())


class LabelAreas:
    """Each label's areas, likewise. No two confidences of different folds are compared.

    A positive is placed by the share of its own fold's negatives that are above it, and that share of all negatives are
    its false positives. Among several folds, a positive in one without negatives has no place.

    Parameters
    ----------
    sizes
        The number of examples, labels by folds.
    """

    def __init__(self, positives: Cells, folds: Codes, sizes: NDArray[np.int64]) -> None:
        self._sizes, owners = sizes, positives.labels.astype(np.int64) * sizes.shape[1] + folds[positives.examples]
        # The bits of a float that is not negative are in its order.
        keys, self._gained = np.unique(owners << 32 | np.abs(positives.values).view(np.int32), return_counts=True)
        self._owners, self._levels = keys >> 32, keys.astype(np.int32).view(np.float32)
        self._starts = np.searchsorted(self._owners, np.arange(sizes.size + 1))
        self._reached, self._equal = np.zeros((2, len(keys)), np.int64)

    def add(self, cells: Cells, folds: Codes) -> None:
        counts = self._reached, self._equal
        place_among_levels(cells, read_only(folds), self._sizes.shape[1], self._starts, self._levels, *counts)

    def areas(self) -> dict[str, Floats]:
        (width, n_folds), owners, gained = self._sizes.shape, self._owners, self._gained
        positives = np.bincount(owners, gained, self._sizes.size).reshape(width, n_folds)
        negatives, tp, reached = self._sizes - positives, self._from_above(gained), self._from_above(self._reached)
        own = negatives.ravel()[owners]
        placed = np.flatnonzero((own > 0) | (n_folds == 1))[::-1]
        above = ((reached - self._equal - tp + gained) / np.maximum(own, 1))[placed]
        down_to = (np.where(self._levels > 0, reached - tp, own) / np.maximum(own, 1))[placed]
        order = np.lexsort((above, above + down_to, labels := owners[placed] // n_folds))
        labels, above, down_to, running = labels[order], above[order], down_to[order], np.cumsum(gained[placed][order])
        # Positives that tie with the same stretch of negatives are one step.
        ends = np.ones(len(labels), np.bool_)
        ends[:-1] = np.diff([labels, above, down_to]).any(axis=0) | (above == down_to)[:-1]
        labels, running, totals = labels[ends], running[ends], negatives.sum(axis=1)[labels[ends]]
        gained, tp = np.diff(running, prepend=0), running - np.append(0, running)[np.searchsorted(labels, labels)]
        steps = Curve(np.empty(0), gained, tp, totals * down_to[ends], totals * above[ends], totals)
        counts = np.bincount(labels, gained, width)
        return {name: ratio(np.bincount(labels, gained * own, width), counts) for name, own in steps.heights().items()}

    def _from_above(self, counts: NDArray[np.int64]) -> NDArray[np.int64]:
        """Among the levels of one label and fold."""
        sums = np.append(from_above(counts), 0)
        return np.asarray(sums[:-1] - sums[self._starts[self._owners + 1]])
