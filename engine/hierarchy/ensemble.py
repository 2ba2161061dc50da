"""The forests of one algorithm, grown and kept to annotate new examples."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from itertools import chain, count, pairwise, takewhile
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from orderwood.hierarchy import forest
from orderwood.hierarchy.dag import ROOT, Hierarchy
from orderwood.hierarchy.decompositions import Part, Task, join
from orderwood.hierarchy.forest import Features, Forest
from orderwood.hierarchy.forest_settings import ForestSettings

_CELLS_AT_ONCE = 2**22


def tree_blocks(trees: int) -> list[range]:
    """Split a forest at fixed places, so that a larger one has the whole blocks of a smaller."""
    starts = takewhile(lambda start: start < trees, chain([0, 10, 20, 50], count(100, 100)))
    return [range(start, stop) for start, stop in pairwise([*starts, trees])]


def forest_seed(seed: int, hierarchy: Hierarchy, part: Part, fold: int = 0) -> int:
    """The seed of one forest, from the user's seed, the fold, and the names of the labels that it is about."""
    names = [None if label == ROOT else hierarchy.names[label] for label in (part.given, *part.targets)]
    return int.from_bytes(blake2b(json.dumps([seed, fold, names]).encode(), digest_size=8).digest())


@dataclass(frozen=True, eq=False)
class Growing:
    """The job of growing forests on all examples. A piece is a part and a block of its trees."""

    features: Features
    task: Task
    settings: ForestSettings
    seed: int
    sample_weight: NDArray[np.float64] | None = None

    def pieces(self, parts: Sequence[Part]) -> list[tuple[Part, range]]:
        """Few forests are split into blocks, to share them among workers; many are grown whole."""
        blocks = tree_blocks(self.settings.trees) if len(parts) < 32 else [range(self.settings.trees)]
        return [(part, block) for part in parts for block in blocks]

    def run(self, piece: tuple[Part, range]) -> Forest:
        part, trees = piece
        rows, targets = part.training_set(self.task.truth, np.arange(len(self.task.truth)))
        seed = forest_seed(self.seed, self.task.hierarchy, part)
        weight = None if self.sample_weight is None else self.sample_weight[rows]
        return forest.Grower(self.features, rows, targets, part.weights, self.settings, seed, weight).grow(trees)

    def warm_up(self) -> None:
        forest.warm_up(self.features)

    @property
    def memory(self) -> int:
        return forest.working_bytes(self.features, self.task.label_sets)


@dataclass(frozen=True, eq=False)
class Ensemble:
    """A forest for each part."""

    hierarchy: Hierarchy
    n_features: int
    parts: tuple[Part, ...]
    forests: tuple[Forest, ...]

    @classmethod
    def assemble(cls, job: Growing, parts: Sequence[Part], grown: Iterable[tuple[tuple[Part, range], Forest]]) -> Self:
        """From the results of a job's pieces, in any order."""
        blocks: dict[Part, list[Forest]] = {part: [] for part in parts}
        for (part, _), block in sorted(grown, key=lambda result: result[0][1].start):
            blocks[part].append(block)
        forests = tuple(Forest.join(blocks[part]) for part in parts)
        return cls(job.task.hierarchy, job.features.n_features, tuple(parts), forests)

    def confidences(self, values: Any) -> NDArray[np.float64]:
        """Examples by labels, for a dense or sparse matrix of features. No label is below one of its children."""
        found = np.empty((values.shape[0], len(self.hierarchy)))
        step = max(1, _CELLS_AT_ONCE // max(len(self.hierarchy), 1 if issparse(values) else self.n_features))
        for start in range(0, len(found), step):
            batch = forest.for_prediction(values[start : start + step])
            outputs = (forest.confidences(forest.predict(grown, batch), grown.n_trees) for grown in self.forests)
            found[start : start + step] = self.hierarchy.lift(
                join(self.parts, outputs, (batch.n_rows, len(self.hierarchy)))
            )
        return found

    @property
    def importances(self) -> NDArray[np.float64]:
        """Each feature's share of the fall in the sum of squares, over all splits of all forests."""
        gains = sum((grown.importances for grown in self.forests), np.zeros(self.n_features))
        return gains / (gains.sum() or 1.0)

    def contents(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """What a model file holds: plain values, and named arrays."""
        header = {
            "labels": self.hierarchy.names,
            "parents": self.hierarchy.parents,
            "parts": [[part.given, part.targets, part.weights] for part in self.parts],
        }
        arrays = {f"{at}/{name}": array for at, one in enumerate(self.forests) for name, array in one.arrays().items()}
        return header, arrays

    @classmethod
    def from_contents(cls, header: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]], n_features: int) -> Self:
        """The reverse of `contents`. Raises `ValueError` for anything that `contents` cannot have given."""
        hierarchy = Hierarchy(tuple(header["labels"]), tuple(map(tuple, header["parents"])))
        parts = tuple(Part(given, tuple(targets), tuple(weights)) for given, targets, weights in header["parts"])
        by_forest: dict[str, dict[str, NDArray[Any]]] = {}
        for path, array in arrays.items():
            at, name = path.split("/")
            by_forest.setdefault(at, {})[name] = array
        forests = tuple(Forest.from_arrays(by_forest[str(at)]) for at in range(len(parts)))
        ensemble = cls(hierarchy, n_features, parts, forests)
        for fault in ensemble._faults():
            raise ValueError(fault)
        return ensemble

    def _faults(self) -> Iterator[str]:
        names, labels = self.hierarchy.names, len(self.hierarchy)
        if not names or not all(isinstance(name, str) for name in names) or len(set(names)) < labels:
            yield "its labels are not distinct names"
        for label, parents in zip(range(labels), self.hierarchy.parents, strict=True):
            if not parents or not all(type(parent) is int and ROOT <= parent < label for parent in parents):
                yield f"the parents of label {label} do not come before it"
        givens = [part.given for part in self.parts]
        if givens != sorted(givens) or not all(type(given) is int and given >= ROOT for given in givens):
            yield "its forests are out of order"
        for part, grown in zip(self.parts, self.forests, strict=True):
            if not all(type(target) is int and part.given < target < labels for target in part.targets):
                yield "a forest predicts a label that is not in the hierarchy"
            if (grown.width, grown.n_features) != (len(part.targets), self.n_features) or not grown.n_trees:
                yield "a forest does not fit the labels or the features"
