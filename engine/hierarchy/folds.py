"""Folds for examples that have several labels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from orderwood.hierarchy.dag import LabelSets
from orderwood.keys import seed_from


def numbered(groups: NDArray[Any] | None, examples: int) -> NDArray[np.intp]:
    """Each example's group, from 0. Without groups, each is its own."""
    return np.arange(examples) if groups is None else np.unique(groups, return_inverse=True)[1]


def stratify(truth: LabelSets, groups: NDArray[Any] | None, folds: int, seed: int) -> NDArray[np.int32]:
    """Each example's fold, so that groups are whole and each label is spread evenly. Rare labels choose first."""
    codes = numbered(groups, len(truth))
    # A last label that all examples have keeps the folds alike in size.
    rows = np.append(truth.examples, np.arange(len(truth)))
    labels = np.append(truth.labels, np.full(len(truth), truth.width))
    totals, sizes = np.bincount(labels), np.bincount(codes)
    cells, counts = np.unique(codes[rows] * len(totals) + labels, return_counts=True)
    owners, labels = np.divmod(cells, len(totals))
    shares, starts = counts / totals[labels], np.searchsorted(owners, np.arange(len(sizes) + 1))
    stream = np.random.default_rng(seed_from(seed, "labels"))
    rarity = np.argsort(np.argsort(totals, kind="stable"))
    rarest = np.minimum.reduceat(rarity[labels], starts[:-1])
    held, assigned = np.zeros((len(totals), folds)), np.empty(len(sizes), np.int32)
    for group in np.lexsort((stream.random(len(sizes)), rarest, -np.frexp(sizes)[1])).tolist():
        own = slice(starts[group], starts[group + 1])
        carried, share = labels[own], shares[own]
        fold = assigned[group] = (share @ held.take(carried, axis=0)).argmin()
        held[carried, fold] += share
    return assigned[codes]
