"""Grown trees as flat arrays, and the way of a row through them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from orderwood.errors import InputError
from orderwood.hierarchy.forest.features import Columns, Features, value_at
from orderwood.jit.intrinsics import span
from orderwood.jit.options import Records, inlined_step, kernel, read_only

# What one tree adds to a sum for a frequency of 1. Sums are integers, so that no grouping of trees can change them.
ONE = 2**32

LEAF = -1
LEFT, RIGHT, BOTH = range(3)

# `child` is the left child, and the right one follows it. `share` is the left's part of the weight. A leaf's items
# `first:last` are labels with their frequencies; a nominal split's are ascending codes, each with LEFT or RIGHT; a
# numeric split has none, and sends values up to `threshold` left. Positions count from the start of the tree.
NODE = np.dtype(
    [
        ("threshold", "<f8"),
        ("feature", "<i4"),
        ("child", "<u4"),
        ("first", "<u4"),
        ("last", "<u4"),
        ("share", "<f4"),
        ("gain", "<f4"),
    ]
)
ITEM = np.dtype([("key", "<u4"), ("value", "<f4")])

_WALKER = np.dtype([("place", "u4"), ("at", "u4"), ("mass", "i8")])
# So many rows' sums and so many trees fit in the cache together.
_ROWS_TOGETHER, _TREES_TOGETHER = 64, 16


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees over `n_features` features that predict `width` labels.

    Row i of `starts` says where tree i begins in `nodes` and in `items`; the last row holds their lengths.
    """

    n_features: int
    width: int
    starts: NDArray[np.int64]
    nodes: Records
    items: Records

    @property
    def n_trees(self) -> int:
        return len(self.starts) - 1

    @property
    def importances(self) -> NDArray[np.float64]:
        """The fall in the weighted sum of squares that each feature's splits bring, summed over the trees."""
        splits = self.nodes[self.nodes["feature"] != LEAF]
        return np.bincount(splits["feature"], splits["gain"], self.n_features).astype(np.float64)

    @classmethod
    def join(cls, blocks: Sequence[Self]) -> Self:
        """One forest with the trees of all `blocks`, in order."""
        sizes = np.concatenate([np.zeros((1, 2), np.int64), *(np.diff(block.starts, axis=0) for block in blocks)])
        nodes, items = np.concatenate([b.nodes for b in blocks]), np.concatenate([b.items for b in blocks])
        return cls(blocks[0].n_features, blocks[0].width, sizes.cumsum(axis=0), nodes, items)

    def arrays(self) -> dict[str, NDArray[Any]]:
        """The forest as `numpy.savez` takes it, with no pickle."""
        shape = np.array([self.n_features, self.width], np.int64)
        return {"shape": shape, "starts": self.starts, "nodes": self.nodes, "items": self.items}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """The forest that `arrays` saved, validated."""
        _require({"shape", "starts", "nodes", "items"} <= set(arrays), "an array is absent")
        shape = arrays["shape"]
        _require(shape.dtype == np.int64 and shape.shape == (2,), "its shape is not two numbers")
        (forest := cls.of(arrays)).validate()
        return forest

    @classmethod
    def of(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """The same, for arrays that are known to be sound."""
        return cls(int(arrays["shape"][0]), int(arrays["shape"][1]), arrays["starts"], arrays["nodes"], arrays["items"])

    def validate(self) -> None:
        """Raise `InputError` unless these are trees that prediction, which checks no index, can safely follow."""
        starts, nodes, items = self.starts, self.nodes, self.items
        _require(0 <= self.n_features < 2**31 and 0 <= self.width < 2**31, "its shape is out of range")
        _require(
            (starts.dtype, nodes.dtype, items.dtype) == (np.dtype(np.int64), NODE, ITEM), "an array has the wrong type"
        )
        _require(starts.shape[1:] == (2,) and nodes.ndim == items.ndim == 1, "an array has the wrong shape")
        _require(len(starts) > 1 and not starts[0].any() and (starts >= 0).all(), "it has no first tree")
        sizes = np.diff(starts, axis=0)
        _require(tuple(starts[-1]) == (len(nodes), len(items)) and (sizes >= (1, 0)).all(), "its trees overlap")

        tree = np.repeat(np.arange(self.n_trees), sizes[:, 0])
        _require((nodes["feature"] >= LEAF) & (nodes["feature"] < self.n_features), "a split has no such feature")
        splits = np.flatnonzero(nodes["feature"] != LEAF)
        left = starts[tree[splits], 0] + nodes["child"][splits]
        _require((left > splits) & (left + 1 < starts[tree[splits] + 1, 0]), "a child is outside its tree")
        parents = np.bincount(np.concatenate([starts[:-1, 0], left, left + 1]), minlength=len(nodes))
        _require(parents == 1, "a node does not have one parent")
        _require((nodes["share"] >= 0) & (nodes["share"] <= 1), "a share is not between 0 and 1")
        _require(np.isfinite(nodes["threshold"]) & np.isfinite(nodes["gain"]), "a split is not finite")

        _require((nodes["first"] <= nodes["last"]) & (nodes["last"] <= sizes[tree, 1]), "items are outside their tree")
        _require((items["value"] >= 0) & (items["value"] <= 1), "a frequency is not between 0 and 1")
        leaves = nodes["feature"] == LEAF
        first, last = (starts[tree[leaves], 1] + nodes[end][leaves] for end in ("first", "last"))
        no_labels = np.flatnonzero(items["key"] >= self.width)
        _require(np.searchsorted(no_labels, first) == np.searchsorted(no_labels, last), "a leaf has no such label")

    def add_votes(self, features: Features, rows: NDArray[np.uint32], sums: NDArray[np.int64]) -> None:
        """Add every tree's frequencies for these `rows` of `features` to `sums`."""
        leaves = np.diff(self.starts[:, 0]).max(initial=0) // 2 + 1
        walking, arrived = np.empty((2, _ROWS_TOGETHER * leaves + 1), _WALKER)
        trees = read_only(self.starts), read_only(self.nodes), read_only(self.items)
        _add_votes(features.table, read_only(rows), *trees, walking, arrived, sums)


def _require(holds: Any, otherwise: str) -> None:
    if not np.all(holds):
        raise InputError(f"A forest in the model is damaged: {otherwise}. Fit the model again.")


@inlined_step
def branch(split: Any, items: Records, first_item: int, value: float) -> int:
    """LEFT, RIGHT, or BOTH for a missing value and for a level that the split has not seen."""
    if split.first == split.last:
        return BOTH if np.isnan(value) else int(value > split.threshold)
    at, length = first_item + split.first, np.int64(split.last) - split.first
    while length > 1:
        half = length >> 1
        if items[np.uint64(at + half)].key <= value:
            at += half
        length -= half
    level = items[np.uint64(at)]
    if level.key != value:
        return BOTH
    return RIGHT if level.value else LEFT


@kernel
def _add_votes(
    table: Columns,
    rows: NDArray[np.uint32],
    starts: NDArray[np.int64],
    nodes: Records,
    items: Records,
    walking: Records,
    arrived: Records,
    sums: NDArray[np.int64],
) -> None:
    """A row enters each tree with a mass of `ONE`, which a missing value divides, and adds mass x frequency.

    Rounding never reverses an order, so a label's sum cannot exceed that of a label whose examples include its own.
    """
    trees = len(starts) - 1
    for first_tree in range(0, trees, _TREES_TOGETHER):
        for first in range(0, len(rows), _ROWS_TOGETHER):
            for tree in span(first_tree, min(first_tree + _TREES_TOGETHER, trees)):
                root, first_item, count = starts[tree, 0], starts[tree, 1], min(_ROWS_TOGETHER, len(rows) - first)
                for place in span(0, count):
                    walking[place].place, walking[place].at, walking[place].mass = first + place, 0, ONE
                for place in span(0, _walk(table, rows, nodes[root:], items, first_item, count, walking, arrived)):
                    walker = arrived[place]
                    leaf = nodes[np.uint64(root + walker.at)]
                    for item in span(first_item + leaf.first, first_item + leaf.last):
                        label = items[item]
                        sums[walker.place, label.key] += int(walker.mass * np.float64(label.value))


@inlined_step
def _walk(
    table: Columns,
    rows: NDArray[np.uint32],
    nodes: Records,
    items: Records,
    first_item: int,
    count: int,
    walking: Records,
    arrived: Records,
) -> int:
    """Bring `count` walkers to their leaves, and return how many arrive.

    They take one step each in turn, so that the processor can overlap their waits for memory.
    """
    done = 0
    while count:
        staying = 0
        for place in span(0, count):
            at_leaf = nodes[walking[place].at].feature == LEAF
            arrived[np.uint64(done)], walking[np.uint64(staying)] = walking[place], walking[place]
            done, staying = done + at_leaf, staying + 1 - at_leaf
        count = staying
        for place in span(0, staying):
            walker = walking[place]
            node = nodes[walker.at]
            value = value_at(table, table.columns[np.uint32(node.feature)], np.int64(rows[walker.place]))
            side = branch(node, items, first_item, value)
            walker.at = node.child + (side == RIGHT)
            if side == BOTH:
                fork, left_mass = walking[np.uint64(count)], int(walker.mass * np.float64(node.share))
                fork.place, fork.at, fork.mass = walker.place, walker.at + 1, walker.mass - left_mass
                walker.mass, count = left_mass, count + 1
    return done
