"""The five decompositions as learners. A unit is a block of one forest's trees."""

import json
import struct
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from hashlib import blake2b
from itertools import chain, count, groupby, pairwise, takewhile
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orderwood.hierarchy.dag import ROOT, Hierarchy
from orderwood.hierarchy.forest import growing, index
from orderwood.hierarchy.forest.features import Features
from orderwood.hierarchy.forest.settings import KERNEL_VERSION
from orderwood.hierarchy.forest.trees import ONE, Forest
from orderwood.hierarchy.learners.decompositions import ALGORITHMS, Part, decompose, join
from orderwood.hierarchy.learners.protocol import Arrays, Assignment, Learner, Problem, Training
from orderwood.keys import digest
from orderwood.registry import LEARNERS
from orderwood.work import Unit

# A batch takes units until they come to this many (row, drawn feature, label) visits: about a second.
_WORK_PER_BATCH = 30_000_000
_SHAPE = struct.Struct("<QQQ")


class Forests(NamedTuple):
    """A model: a forest for each part."""

    labels: int
    parts: Sequence[Part]
    forests: Sequence[Forest]


def tree_blocks(trees: int) -> list[range]:
    """Split a forest at fixed places, so that a larger one has the whole blocks of a smaller."""
    starts = takewhile(lambda start: start < trees, chain([0, 10, 20, 50], count(100, 100)))
    return [range(start, stop) for start, stop in pairwise([*starts, trees])]


def forest_seed(seed: int, hierarchy: Hierarchy, part: Part, fold: int) -> int:
    """The seed of one forest, from the user's seed, the fold, and the names of the labels that it is about."""
    names = [None if label == ROOT else hierarchy.names[label] for label in (part.given, *part.targets)]
    return int.from_bytes(blake2b(json.dumps([seed, fold, names]).encode(), digest_size=8).digest())


@dataclass(eq=False)
class Decomposition(Learner):
    """A unit's spec is a part's number and some trees. Its result is those trees, or their sums for a fold.

    Keys do not name the algorithm, so two that need the same forest share it.
    """

    name: str

    def identity(self, problem: Problem) -> bytes:
        return problem.shared(_identity)

    def units(self, training: Training) -> list[Unit[Assignment]]:
        problem, fold, parts = training.problem, training.fold, training.problem.shared(_parts, self.name)
        blocks = tree_blocks(problem.settings.trees)
        if fold is None:  # few forests are split, to share them among workers
            blocks = blocks if len(parts) < 32 else [range(problem.settings.trees)]
            return [self.unit(training, (at, trees)) for at in range(len(parts)) for trees in blocks]
        drawn, split = problem.settings.features_drawn(problem.values.shape[1]), digest(training.is_trained)
        units, batch, work = [], 0, 0
        for at, (part, described) in enumerate(zip(parts, problem.shared(_described, self), strict=True)):
            size, positives = _count(training, part)
            if np.all((positives == 0) | (positives == size)):  # `combine` knows the answer
                continue
            forest = digest(described, split, forest_seed(problem.seed, problem.task.hierarchy, part, fold))
            for trees in blocks:
                cost = len(trees) * ((size + int(positives.sum())) * drawn + 4 * len(training.held_out))
                batch, work = (batch + 1, cost) if work + cost > _WORK_PER_BATCH else (batch, work + cost)
                units.append(Unit(digest(forest, trees), Assignment(self, fold, (at, trees), ()), (self, fold, batch)))
        return units

    def run(self, training: Training, batch: Sequence[tuple[Any, list[Any]]]) -> Iterator[Any]:
        problem, fold = training.problem, training.fold
        for at, blocks in groupby((spec for spec, _ in batch), lambda spec: spec[0]):
            part = problem.shared(_parts, self.name)[at]
            rows, targets = part.training_set(problem.task.truth, np.flatnonzero(training.is_trained))
            seed = forest_seed(problem.seed, problem.task.hierarchy, part, fold or 0)
            weight = None if problem.sample_weight is None else problem.sample_weight[rows]
            grower = growing.Grower(problem.shared(_index), rows, targets, part.weights, problem.settings, seed, weight)
            for _, trees in blocks:
                yield grower.grow(trees) if fold is None else grower.grow_and_predict(training.held_out, trees)

    def combine(self, training: Training, results: Iterator[tuple[Any, Any]]) -> Any:
        problem, parts = training.problem, training.problem.shared(_parts, self.name)
        labels, trees = len(problem.task.hierarchy), problem.settings.trees
        by_part = ((at, (result for _, result in own)) for at, own in groupby(results, lambda one: one[0][0]))
        if training.fold is None:
            return Forests(labels, parts, [Forest.join(list(blocks)) for _, blocks in by_part])
        sums: dict[int, Any] = {at: sum(blocks) for at, blocks in by_part}
        totals = (
            sums.pop(at) if at in sums else (_count(training, part)[1] > 0)[None] * np.int64(ONE * trees)
            for at, part in enumerate(parts)
        )
        return join(parts, (growing.confidences(own, trees) for own in totals), (len(training.held_out), labels))

    def predict(self, model: Forests, values: Any) -> NDArray[np.float64]:
        features = index.for_prediction(values)
        outputs = (growing.confidences(growing.predict(one, features), one.n_trees) for one in model.forests)
        return join(model.parts, outputs, (features.n_rows, model.labels))

    def importances(self, model: Forests) -> NDArray[np.float64] | None:
        """Of the fall in the sum of squares, over all splits of all forests."""
        gains = np.sum([forest.importances for forest in model.forests], axis=0)
        return gains / (gains.sum() or 1.0) if model.forests else None

    def pack(self, result: NDArray[np.int64]) -> bytes:
        """Which sums are not zero, then those sums byte by byte, since their high bytes compress to little."""
        import pyarrow as pa

        cells = result.ravel("F")
        present = cells != 0
        planes = cells[present].astype("<i8", copy=False).view(np.uint8).reshape(-1, 8).T
        raw = np.packbits(present).tobytes() + planes.tobytes()
        return _SHAPE.pack(*result.shape, len(raw)) + bytes(pa.compress(raw, "zstd", asbytes=True))

    def unpack(self, packed: bytes) -> NDArray[np.int64]:
        import pyarrow as pa

        rows, width, size = _SHAPE.unpack_from(packed)
        raw = np.frombuffer(pa.decompress(packed[_SHAPE.size :], size, "zstd"), np.uint8)
        flags = -(-rows * width // 8)
        cells = np.zeros(rows * width, np.int64)
        present = np.unpackbits(raw[:flags], count=len(cells)).view(bool)
        cells[present] = np.ascontiguousarray(raw[flags:].reshape(8, -1).T).view("<i8").ravel()
        return cells.reshape((rows, width), order="F")

    def save(self, model: Forests) -> tuple[dict[str, Any], Arrays]:
        arrays = {f"{at}/{name}": array for at, one in enumerate(model.forests) for name, array in one.arrays().items()}
        return {"parts": [[part.given, part.targets, part.weights] for part in model.parts]}, arrays

    def load(self, header: Mapping[str, Any], arrays: Arrays, hierarchy: Hierarchy, features: int) -> Forests:
        parts = [Part(given, tuple(targets), tuple(weights)) for given, targets, weights in header["parts"]]
        by_forest: dict[str, dict[str, NDArray[Any]]] = defaultdict(dict)
        for path, array in arrays.items():
            at, name = path.split("/")
            by_forest[at][name] = array
        forests, givens = [Forest.from_arrays(by_forest[str(at)]) for at in range(len(parts))], [p.given for p in parts]
        if givens != sorted(givens) or not all(type(given) is int and given >= ROOT for given in givens):
            raise ValueError("its forests are out of order")
        for part, forest in zip(parts, forests, strict=True):
            if not all(type(target) is int and part.given < target < len(hierarchy) for target in part.targets):
                raise ValueError("a forest predicts a label that is not in the hierarchy")
            if (forest.width, forest.n_features) != (len(part.targets), features) or not forest.n_trees:
                raise ValueError("a forest does not fit the labels or the features")
        return Forests(len(hierarchy), parts, forests)

    def forests(self, problem: Problem) -> int:
        return len(problem.shared(_parts, self.name))

    def warm_up(self, problem: Problem) -> None:
        growing.warm_up(problem.shared(_index))

    def memory(self, problem: Problem) -> int:
        task, folds = problem.task, problem.folds
        sums = 0 if folds is None else 8 * int(np.bincount(folds[folds >= 0]).max()) * len(task.hierarchy)
        return growing.working_bytes(problem.shared(_index), task.label_sets) + 2 * task.truth.size + 4 * sums


LEARNERS.update({name: Decomposition(name) for name in ALGORITHMS})


def _parts(problem: Problem, algorithm: str) -> tuple[Part, ...]:
    return decompose(algorithm, problem.task)


def _index(problem: Problem) -> Features:
    return index.prepare(problem.values, problem.nominal)


def _identity(problem: Problem) -> bytes:
    """Trees are keyed by their numbers, and the weight base by the weights that it gives."""
    growth = astuple(replace(problem.settings, trees=1, weight_base=1))
    return digest("forest", KERNEL_VERSION, problem.values, sorted(problem.nominal), growth)


def _described(problem: Problem, learner: Decomposition) -> list[bytes]:
    """For each part, a digest of all that it learns from."""
    columns = {ROOT: b""} | dict(enumerate(map(digest, problem.task.truth.T)))
    return [
        digest(learner.identity(problem), part.weights, *(columns[label] for label in (part.given, *part.targets)))
        for part in problem.shared(_parts, learner.name)
    ]


def _count(training: Training, part: Part) -> tuple[int, NDArray[np.intp]]:
    """A part's training examples, and how many of them have each target."""
    truth = training.problem.task.truth
    rows = training.is_trained if part.given == ROOT else training.is_trained & truth[:, part.given]
    return int(np.count_nonzero(rows)), np.count_nonzero(truth[:, part.targets] & rows[:, None], axis=0)
