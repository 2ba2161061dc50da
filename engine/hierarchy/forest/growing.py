"""Random forests of predictive clustering trees: one grower for any set of 0/1 targets.

Predictions are integer sums over trees, in units of `ONE`, and tree i depends only on the seed and i. So blocks of
trees, grown anywhere, add up to exactly what one forest gives.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from orderwood.errors import InputError
from orderwood.hierarchy.dag import LabelSets
from orderwood.hierarchy.forest.features import Features
from orderwood.hierarchy.forest.index import for_prediction
from orderwood.hierarchy.forest.kernel import Rules, Sample, Workspace, grow_trees
from orderwood.hierarchy.forest.node import MEMBER, Node
from orderwood.hierarchy.forest.settings import ForestSettings
from orderwood.hierarchy.forest.splitters.bins import BinSplitter
from orderwood.hierarchy.forest.splitters.bits import BitSplitter
from orderwood.hierarchy.forest.splitters.levels import LevelSplitter
from orderwood.hierarchy.forest.splitters.pairs import PairSplitter
from orderwood.hierarchy.forest.splitters.ranks import RankSplitter
from orderwood.hierarchy.forest.trees import ITEM, LEAF, NODE, ONE, Forest
from orderwood.jit.options import read_only
from orderwood.jit.vectors import FLOAT_LANES

# Trees are grown into arrays of at least this many nodes, and four times as many items, which are emptied when full.
_CHUNK = 1 << 14
# With heavier labels a gain could overflow.
_HEAVIEST = 1e200


@dataclass(frozen=True, eq=False)
class Grower:
    """Grows a forest on some `rows` of `features`. No other row has any influence.

    The methods take the numbers of the `trees` to grow; by default all that `settings` asks for.

    Attributes
    ----------
    rows
        Distinct row numbers. `targets` and `sample_weight` have an entry for each.
    label_weights
        The weight of each label in the sum of squares.
    seed
        From 0 up to 2**64.
    sample_weight
        Each row's relative chance in the bootstrap. A row of weight 0 is left out altogether.
    """

    features: Features
    rows: ArrayLike
    targets: LabelSets
    label_weights: ArrayLike
    settings: ForestSettings
    seed: int
    sample_weight: ArrayLike | None = None

    def grow(self, trees: range | None = None) -> Forest:
        return Forest.join([Forest.join([chunk]) for chunk in self._chunks(trees)])

    def grow_and_predict(self, test_rows: ArrayLike, trees: range | None = None) -> NDArray[np.int64]:
        """What `grow` and `predict` give for `test_rows` of `features`, holding only a few trees at a time."""
        tested = _row_numbers(test_rows, self.features)
        sums = np.zeros((len(tested), self.targets.width), np.int64)
        for chunk in self._chunks(trees):
            chunk.add_votes(self.features, tested, sums)
        return sums

    def _chunks(self, trees: range | None) -> Iterator[Forest]:
        """The trees, a few at a time. Each chunk overwrites the arrays of the one before."""
        features, targets, settings = self.features, self.targets, self.settings
        trees = range(settings.trees) if trees is None else trees
        numbers = np.arange(trees.start, trees.stop, trees.step, dtype=np.int64)
        weights = read_only(np.asarray(self.label_weights), np.float64)
        if weights.shape != (targets.width,) or not ((weights >= 0) & (weights <= _HEAVIEST)).all():
            raise InputError(f"Give one weight, from 0 to {_HEAVIEST:g}, for each of the {targets.width} labels.")
        sample = _sample(features, self.rows, targets, self.sample_weight)
        if features.incomplete[sample.members["row"]].any():
            raise ValueError("The missing values of the training rows must be filled.")
        count, entries, width = len(sample.members), len(targets.labels), targets.width
        carriers = np.bincount(targets.labels, minlength=width)
        if len(carriers) > width:
            raise ValueError(f"The targets name a label beyond their width of {width}.")
        if not count or not len(numbers) or ((carriers == 0) | (carriers == len(targets))).all():
            yield _constant(features.n_features, width, np.flatnonzero(carriers * count), len(numbers))
            return

        drawn = settings.features_drawn(features.n_features)
        depth = count if settings.max_depth is None else settings.max_depth
        rules = Rules(drawn, settings.min_leaf, depth, settings.random_thresholds)
        labels = read_only(targets.labels, np.int32).view(np.uint32)
        node = Node(np.empty(count, MEMBER), np.empty(width, np.int32), np.empty(width + 1, np.uint32), labels, weights)
        work = Workspace.allocate(count, features.n_features)
        splitters = (
            BitSplitter.allocate(features.n_rows, width, drawn) if features.has_bits else None,
            BinSplitter.allocate(width, drawn) if features.has_bins else None,
            RankSplitter.allocate(features.n_rows, count, entries, width) if features.has_ranks else None,
            PairSplitter.allocate(width) if features.has_dense_numbers else None,
            LevelSplitter.allocate(features.most_levels, width) if features.most_levels else None,
        )
        nodes, items = np.empty(_CHUNK + 2 * count, NODE), np.empty(4 * _CHUNK + entries, ITEM)
        starts = np.zeros((len(numbers) + 1, 2), np.int64)
        while len(numbers):
            grown = numbers, starts, nodes, items
            done = grow_trees(features.table, sample, rules, node, work, *splitters, np.uint64(self.seed), *grown)
            if done:
                yield Forest(
                    features.n_features, width, starts[: done + 1], nodes[: starts[done, 0]], items[: starts[done, 1]]
                )
                numbers = numbers[done:]
            else:
                items = np.empty(2 * len(items), ITEM)


def predict(forest: Forest, values: Any) -> NDArray[np.int64]:
    """Sums over the trees, rows by labels, for a matrix. Several forests can share `for_prediction`."""
    features = values if isinstance(values, Features) else for_prediction(values)
    if features.n_features != forest.n_features:
        raise InputError(
            f"The data has {features.n_features} features, but the forest was grown on {forest.n_features}. "
            "Give the same features, in the same order."
        )
    sums = np.zeros((features.n_rows, forest.width), np.int64)
    forest.add_votes(features, np.arange(features.n_rows, dtype=np.uint32), sums)
    return sums


def confidences(sums: NDArray[np.int64], trees: int) -> NDArray[np.float64]:
    """The mean frequencies, from sums over this many trees."""
    return sums / (ONE * trees)


def warm_up(features: Features) -> None:
    """Compile the kernels that this data needs, or load them."""
    if len(rows := np.flatnonzero(~features.incomplete)[:2]) == 2:
        Grower(features, rows, LabelSets.from_rows([[], [0]], 1), [1.0], ForestSettings(trees=1), 0).grow_and_predict(
            [0]
        )


def working_bytes(features: Features, targets: LabelSets) -> int:
    """About the most that `grow_and_predict` needs beside its arguments and its result."""
    by_row = features.n_rows * (384 + MEMBER.itemsize)
    by_entry = len(targets.labels) * (32 + 2 * ITEM.itemsize)
    chunk = _CHUNK * (NODE.itemsize + 4 * ITEM.itemsize)
    by_label = 328 + 8 * (features.most_levels + FLOAT_LANES)
    return by_row + by_entry + chunk + by_label * targets.width + 32 * features.n_features


def _row_numbers(rows: ArrayLike, features: Features) -> NDArray[np.uint32]:
    numbers = np.asarray(rows)
    if numbers.ndim != 1 or (
        len(numbers) and (numbers.dtype.kind not in "iu" or numbers.min() < 0 or numbers.max() >= features.n_rows)
    ):
        raise ValueError(f"Rows must be a list of numbers from 0 to {features.n_rows - 1}.")
    return numbers.astype(np.uint32)


def _sample(features: Features, rows: ArrayLike, targets: LabelSets, sample_weight: ArrayLike | None) -> Sample:
    numbers = _row_numbers(rows, features)
    if len(numbers) != len(targets) or np.bincount(numbers).max(initial=0) > 1:
        raise ValueError("The training rows must be distinct, and as many as the targets.")
    members = np.zeros(len(numbers), MEMBER)
    members["row"], members["first"], members["last"] = numbers, targets.starts[:-1], targets.starts[1:]
    if sample_weight is None:
        return Sample(members, np.empty(0))
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape != numbers.shape or not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError(f"Give one finite sample weight, 0 or more, for each of the {len(numbers)} examples.")
    members, weights = members[weights > 0], weights[weights > 0]
    return Sample(members, np.empty(0) if (weights == weights[:1]).all() else np.cumsum(weights / weights.max()))


def _constant(n_features: int, width: int, labels: NDArray[np.intp], trees: int) -> Forest:
    """Trees that are one leaf, which is sure of these labels."""
    nodes, items = np.zeros(trees, NODE), np.ones(trees * len(labels), ITEM)
    nodes["feature"], nodes["last"], items["key"] = LEAF, len(labels), np.tile(labels, trees)
    return Forest(n_features, width, np.outer(np.arange(trees + 1), [1, len(labels)]), nodes, items)
