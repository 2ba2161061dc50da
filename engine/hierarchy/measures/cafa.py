"""The measures of the Critical Assessment of Functional Annotation, for one namespace. They are means over examples."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orderwood.hierarchy.dag import Hierarchy, LabelSets
from orderwood.hierarchy.measures.bootstrap import Estimate
from orderwood.hierarchy.measures.cells import from_above
from orderwood.jit.options import Floats

THRESHOLDS = np.arange(1, 100) / 100
# cafaeval adds up steps of 0.01, which leaves 23 thresholds a hair too high: a score of 0.35 does not reach its 0.35.
# Published figures come from it, so ours are the same.
EDGES = THRESHOLDS.astype(np.float32)
EDGES = np.where(np.arange(0.01, 1, 0.01) > THRESHOLDS, np.nextafter(EDGES, np.float32(1)), EDGES)
# The curve whose best point each measure is.
BEST_OF = {"fmax": "f", "weighted_fmax": "weighted_f", "smin": "s", "coverage": "coverage"}
_ENTRIES_AT_ONCE = 1 << 18


def information_accretion(
    hierarchy: Hierarchy, truth: LabelSets, subsets: Sequence[NDArray[np.bool_]] = ()
) -> list[Floats]:
    """-log2 P(label | all its parents), as if one more example had every label; in each subset, or in all examples."""
    parents, chosen = hierarchy.parent_sets, np.array(subsets or [np.ones(len(truth), np.bool_)], np.float32)
    carried, single, several = truth.matrix(), parents.sizes == 1, np.flatnonzero(parents.sizes > 1)
    counts = (chosen @ carried).astype(np.float64)
    above = np.where(parents.sizes, 0, chosen.sum(axis=1, keepdims=True, dtype=np.float64))
    above[:, single] = counts[:, parents.take(single).labels]
    edges, step = parents.take(several).matrix().T.tocsr(), 1 + _ENTRIES_AT_ONCE * len(truth) // max(carried.nnz, 1)
    for start in range(0, len(truth) if len(several) else 0, step):
        met = carried[start : start + step] @ edges
        met.data[:] = met.data == parents.sizes[several][met.indices]
        above[:, several] += chosen[:, start : start + step] @ met
    return list(np.log2((above + 1) / (counts + 1)))


class NamespaceSums:
    """Sums over a namespace's examples at each threshold, also in each resample.

    The arrays of `add` begin with an axis of two: the labels counted, and weighted by their information accretion.
    """

    def __init__(self, resamples: int) -> None:
        self.examples, self._drawn = 0, np.zeros((resamples, 1))
        self._sums = np.zeros((2, 6, len(THRESHOLDS)))
        self._resampled = np.zeros((resamples, *self._sums.shape))

    def add(self, predicted: Floats, right: Floats, true: Floats, draws: NDArray[np.float32]) -> None:
        """Some examples' histograms of their predicted labels and of the right ones, and the sum of their true ones."""
        predicted, right, true = from_above(predicted), from_above(right), true[..., None]
        parts = [_share(right, predicted), _share(right, true), predicted > 0, right, predicted - right, true - right]
        terms = np.stack(parts, axis=2).swapaxes(0, 1)
        self.examples, self._sums = self.examples + len(terms), self._sums + terms.sum(axis=0)
        if draws.size:
            self._drawn += draws.sum(axis=1, keepdims=True)
            flat = terms.astype(np.float32, order="C").reshape(len(terms), -1)
            self._resampled += (draws @ flat).reshape(self._resampled.shape)

    def curves(self) -> dict[str, Floats]:
        return _curves(self._sums, self.examples)

    def best(self) -> dict[str, Estimate]:
        """Each measure at its best threshold, which a resample chooses again."""
        curves, resampled = self.curves(), _curves(np.moveaxis(self._resampled, 0, 2), self._drawn)
        found = {}
        for measure, name in BEST_OF.items():
            best = np.min if measure == "smin" else np.max
            found[measure] = Estimate(float(best(curves[name])), best(resampled[name], axis=1))
        return found


def _share(part: Floats, whole: Any) -> Floats:
    return np.asarray(part / np.where(whole > 0, whole, np.inf))


def _curves(sums: Floats, examples: Any) -> dict[str, Floats]:
    """Precision is a mean over the examples with a prediction, and all else over all."""
    found: dict[str, Floats] = {}
    for prefix, (precision, recall, covered, *counts) in zip(("", "weighted_"), sums, strict=True):
        precision, recall = _share(precision, covered), _share(recall, examples)
        own = {"precision": precision, "recall": recall, "f": _share(2 * precision * recall, precision + recall)}
        for name, total in zip(("coverage", "tp", "fp", "fn"), (covered, *counts), strict=True):
            own[name] = np.maximum(_share(total, examples), 0)
        found |= {prefix + name: values for name, values in own.items()}
    misinformation, uncertainty = found.pop("weighted_fp"), found.pop("weighted_fn")
    return found | {
        "misinformation": misinformation,
        "uncertainty": uncertainty,
        "s": np.hypot(misinformation, uncertainty),
    }
