"""The node that is being split, as every splitter sees it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from orderwood.hierarchy.forest.random import random_fraction
from orderwood.jit.options import Records, inlined_step

# A training row in a node, weighted by its draws in the bootstrap. Its labels are `Node.labels[first:last]`.
MEMBER = np.dtype([("row", "u4"), ("weight", "i4"), ("first", "u4"), ("last", "u4")])


class Node(NamedTuple):
    """`totals` is the weight of the `members` that carry each label, and `present` lists the labels with any."""

    members: Records
    totals: NDArray[np.int32]
    present: NDArray[np.uint32]
    labels: NDArray[np.uint32]
    label_weights: NDArray[np.float64]


class Statistics(NamedTuple):
    """A node's number of members, of labels present and of draws, and the rules for splitting it.

    Each side needs `least` draws. A gain counts as higher only by more than `tolerance`, so the first of equal splits
    wins however its splitter rounds. `key` starts the stream of random thresholds, if they are `random`.
    """

    size: int
    present: int
    weight: int
    least: int
    tolerance: float
    random: bool
    key: np.uint64


class Split(NamedTuple):
    """`left` and `right` weigh the two sides. A nominal split has `levels`, not a threshold."""

    gain: float
    feature: int
    left: int
    right: int
    threshold: float
    levels: int


@inlined_step
def threshold_between(low: float, high: float, stats: Statistics, feature: int) -> float:
    """The middle, or a random point, that has `low` on its left and `high` on its right."""
    fraction = random_fraction(stats.key, feature) if stats.random else 0.5
    threshold = low * (1 - fraction) + high * fraction
    return threshold if low <= threshold < high else low
