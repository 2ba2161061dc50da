"""One path for each example, where examples have only one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orderwood.errors import InputError
from orderwood.hierarchy.dag import ROOT, Hierarchy

Labels = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Paths:
    """The paths to the labels `ends`, each named by its last label. In a DAG a path goes through the deepest parent."""

    hierarchy: Hierarchy
    ends: Sequence[int]

    @cached_property
    def _above(self) -> Labels:
        """Each label's parent on its path. The last entry, like that of `depths`, is the root's."""
        depths = self.depths.tolist()
        return np.array([*(max(parents, key=depths.__getitem__) for parents in self.hierarchy.parents), ROOT])

    @cached_property
    def depths(self) -> Labels:
        return np.array([*self.hierarchy.depths, 0])

    @cached_property
    def _own_less_children(self) -> Any:
        from scipy import sparse

        edges = self.hierarchy.parent_sets.matrix()
        return (sparse.eye_array(len(self.hierarchy), dtype=np.float32) - edges).tocsc()[:, list(self.ends)]

    def best(self, confidences: NDArray[np.floating], threshold: float = 0.0) -> Labels:
        """Where each example's path most likely ends: by a label's confidence, less those of its children.

        It is cut back to the last label whose confidence reaches `threshold`, which may leave only `ROOT`.
        """
        if not 0 <= threshold <= 1:
            raise InputError(f"--threshold must be from 0 to 1, not {threshold}.")
        found: Labels = np.asarray(self.ends)[(confidences @ self._own_less_children).argmax(axis=1)]
        for _ in range(self.depths.max() if threshold else 0):
            unsure = confidences[np.arange(len(found)), found].astype(np.float32) < np.float32(threshold)
            found = np.where(unsure, self._above[found], found)
        return found

    def at_depth(self, ends: Labels, depth: int) -> Labels:
        """The label at this depth on the path to each end; the end itself if it is higher."""
        while (deeper := self.depths[ends] > depth).any():
            ends = np.where(deeper, self._above[ends], ends)
        return ends

    def names(self, end: int) -> list[str]:
        """From the top down."""
        return [] if end == ROOT else [*self.names(int(self._above[end])), self.hierarchy.names[end]]

    def accuracies(self, said: Labels, true: Labels) -> dict[str, list[Any]]:
        """At each level, among the examples whose true path goes so deep."""
        levels = range(1, self.depths[true].max() + 1)
        right = [(self.at_depth(said, at) == self.at_depth(true, at))[self.depths[true] >= at] for at in levels]
        return {"level": list(levels), "examples": list(map(len, right)), "accuracy": list(map(np.mean, right))}
