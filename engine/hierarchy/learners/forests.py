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
from orderwood.hierarchy.learners.decompositions import ALGORITHMS, Part, join, read_parts, written_parts
from orderwood.hierarchy.learners.encoding import fillings
from orderwood.hierarchy.learners.protocol import Arrays, Assignment, Learner, Problem, Training, parts_of
from orderwood.keys import digest
from orderwood.matrices.forms import filled, has_missing
from orderwood.registry import LEARNERS
from orderwood.work import Unit

# A batch takes units until they come to this many (row, drawn feature, label) visits: about a second.
_WORK_PER_BATCH = 30_000_000
_FILLINGS = "missing/fillings"
_SHAPE = struct.Struct("<QQQ")


class Forests(NamedTuple):
    """A model: a forest for each part, and what stands for each feature's missing values, if training had any."""

    labels: int
    parts: Sequence[Part]
    forests: Sequence[Forest]
    fillings: NDArray[np.float32] | None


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
    uses_groups = False

    def identity(self, problem: Problem) -> bytes:
        return problem.shared(_identity, of_features=True)

    def units(self, training: Training) -> list[Unit[Assignment]]:
        problem, fold, parts = training.problem, training.fold, training.problem.shared(parts_of, self.name)
        blocks = tree_blocks(problem.settings.trees)
        if fold is None:  # few forests are split, to share them among workers
            blocks = blocks if len(parts) < 32 else [range(problem.settings.trees)]
            return [self.unit(training, (at, trees)) for at in range(len(parts)) for trees in blocks]
        drawn, split = problem.settings.features_drawn(problem.values.shape[1]), training.digest
        units, batch, work, place = [], 0, 0, (problem.section, fold)
        for at, (part, described) in enumerate(zip(parts, problem.shared(_described, self), strict=True)):
            size, positives = _count(training, part)
            if np.all((positives == 0) | (positives == size)):  # `combine` knows the answer
                continue
            forest = digest(described, split, forest_seed(problem.seed, problem.task.hierarchy, part, fold))
            for trees in blocks:
                cost = len(trees) * ((size + int(positives.sum())) * drawn + 4 * len(training.held_out))
                batch, work = (batch + 1, cost) if work + cost > _WORK_PER_BATCH else (batch, work + cost)
                units.append(
                    Unit(digest(forest, trees), Assignment(self, *place, (at, trees), ()), (self, place, batch))
                )
        return units

    def run(self, training: Training, batch: Sequence[tuple[Any, list[Any]]]) -> Iterator[Any]:
        problem, fold = training.problem, training.fold
        for at, blocks in groupby((spec for spec, _ in batch), lambda spec: spec[0]):
            part = problem.shared(parts_of, self.name)[at]
            rows, targets = part.training_set(problem.task.label_sets, training.is_trained)
            seed = forest_seed(problem.seed, problem.task.hierarchy, part, fold or 0)
            weight = None if problem.sample_weight is None else problem.sample_weight[rows]
            grower = growing.Grower(_features(training), rows, targets, part.weights, problem.settings, seed, weight)
            for _, trees in blocks:
                yield grower.grow(trees) if fold is None else grower.grow_and_predict(training.held_out, trees)

    def combine(self, training: Training, results: Iterator[tuple[Any, Any]]) -> Any:
        problem, parts = training.problem, training.problem.shared(parts_of, self.name)
        labels, trees = len(problem.task.hierarchy), problem.settings.trees
        by_part = ((at, (result for _, result in own)) for at, own in groupby(results, lambda one: one[0][0]))
        if training.fold is None:
            return Forests(labels, parts, [Forest.join(list(blocks)) for _, blocks in by_part], _fillings(training))
        sums: dict[int, Any] = {at: sum(blocks) for at, blocks in by_part}
        totals = (
            sums.pop(at) if at in sums else (_count(training, part)[1] > 0)[None] * np.int64(ONE * trees)
            for at, part in enumerate(parts)
        )
        return join(parts, (growing.confidences(own, trees) for own in totals), (len(training.held_out), labels))

    def predict(self, model: Forests, values: Any) -> NDArray[np.float64]:
        features = index.for_prediction(values if model.fillings is None else filled(values, model.fillings))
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
        return {"parts": written_parts(model.parts)}, arrays | (
            {} if model.fillings is None else {_FILLINGS: model.fillings}
        )

    def load(self, header: Mapping[str, Any], arrays: Arrays, hierarchy: Hierarchy, features: int) -> Forests:
        parts, filling = read_parts(header["parts"], len(hierarchy)), arrays.get(_FILLINGS)
        if filling is not None and (filling.shape != (features,) or filling.dtype != np.float32):
            raise ValueError("its fillings do not fit the features")
        by_forest: dict[str, dict[str, NDArray[Any]]] = defaultdict(dict)
        for path, array in arrays.items():
            at, name = path.split("/")
            by_forest[at][name] = array
        forests = [Forest.from_arrays(by_forest[str(at)]) for at in range(len(parts))]
        for part, forest in zip(parts, forests, strict=True):
            if (forest.width, forest.n_features) != (len(part.targets), features) or not forest.n_trees:
                raise ValueError("a forest does not fit the labels or the features")
        return Forests(len(hierarchy), parts, forests, filling)

    def forests(self, problem: Problem) -> int:
        return len(problem.shared(parts_of, self.name))

    def warm_up(self, problem: Problem) -> None:
        growing.warm_up(_any_features(problem))

    def memory(self, problem: Problem) -> int:
        task, folds = problem.task, problem.folds
        sums = 0 if folds is None else 8 * int(np.bincount(folds[folds >= 0]).max()) * len(task.hierarchy)
        own_index = 24 * int(problem.values.size) * problem.shared(_has_missing, of_features=True)
        return growing.working_bytes(_any_features(problem), task.label_sets) + own_index + 4 * sums


LEARNERS.update({name: Decomposition(name) for name in ALGORITHMS})


def _index(problem: Problem) -> Features:
    return index.prepare(problem.values, problem.nominal)


def _has_missing(problem: Problem) -> bool:
    return has_missing(problem.values)


def _fillings(training: Training) -> NDArray[np.float32] | None:
    problem = training.problem
    return fillings(training.values, problem.nominal) if problem.shared(_has_missing, of_features=True) else None


def _filled_index(training: Training) -> Features:
    problem = training.problem
    return index.prepare(filled(problem.values, fillings(training.values, problem.nominal)), problem.nominal)


def _features(training: Training) -> Features:
    """One index serves all folds, unless each has its own fillings."""
    if training.problem.shared(_has_missing, of_features=True):
        return training.recent(_filled_index)
    return training.problem.shared(_index, of_features=True)


def _any_features(problem: Problem) -> Features:
    return _features(problem.shared(Training, None if problem.folds is None else int(problem.folds.max())))


def _identity(problem: Problem) -> bytes:
    """Trees are keyed by their numbers, and the weight base by the weights that it gives."""
    growth = astuple(replace(problem.settings, trees=1, weight_base=1))
    filling = ["filled"] * problem.shared(_has_missing, of_features=True)
    return digest("forest", KERNEL_VERSION, problem.values, sorted(problem.nominal), growth, *filling)


def _described(problem: Problem, learner: Decomposition) -> list[bytes]:
    """For each part, a digest of all that it learns from."""
    carriers, columns = problem.task.label_sets.transposed, {ROOT: b""}
    for label in range(len(carriers)):
        column = np.zeros(carriers.width, np.bool_)
        column[carriers[label]] = True
        columns[label] = digest(column)
    return [
        digest(learner.identity(problem), part.weights, *(columns[label] for label in (part.given, *part.targets)))
        for part in problem.shared(parts_of, learner.name)
    ]


def _count(training: Training, part: Part) -> tuple[int, NDArray[np.intp]]:
    """A part's training examples, and how many of them have each target."""
    return int(training.counts[part.given]), training.counts[list(part.targets)]
