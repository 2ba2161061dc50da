"""Cross-validate hierarchical algorithms. A unit is one block of one forest's trees in one fold."""

import struct
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from orderwood.datasets.dataset import Dataset
from orderwood.experiments.comparing.settings import FLOOR
from orderwood.experiments.keys import digest
from orderwood.experiments.session import Session, Unit
from orderwood.hierarchy import forest
from orderwood.hierarchy.dag import ROOT
from orderwood.hierarchy.decompositions import Part, Task, decompose, join
from orderwood.hierarchy.ensemble import forest_seed, tree_blocks
from orderwood.hierarchy.forest_settings import KERNEL_VERSION, ForestSettings
from orderwood.runtime.monitor import Report

# In place of a fold: the example is only ever trained on.
TRAINING_ONLY = -1
# Units go to a worker together until they come to this many (row, drawn feature, label) visits: about a second.
_WORK_PER_BATCH = 30_000_000
_HEADER = struct.Struct("<dQQQ")


class Block(NamedTuple):
    """What a unit trains. `part` indexes the job's parts."""

    fold: int
    part: int
    trees: range


class Predictions(NamedTuple):
    """An algorithm's confidences for the held-out examples, and the CPU seconds of its forests, whenever grown."""

    confidences: NDArray[np.float32]
    seconds: float
    forests: int


def pack(sums: NDArray[np.int64], seconds: float) -> bytes:
    """Which sums are not zero, then those sums byte by byte, since their high bytes compress to little."""
    cells = sums.ravel("F")
    present = cells != 0
    planes = cells[present].astype("<i8", copy=False).view(np.uint8).reshape(-1, 8).T
    raw = np.packbits(present).tobytes() + planes.tobytes()
    return _HEADER.pack(seconds, *sums.shape, len(raw)) + bytes(pa.compress(raw, "zstd", asbytes=True))


def unpack(result: bytes) -> tuple[NDArray[np.int64], float]:
    seconds, rows, width, size = _HEADER.unpack_from(result)
    raw = np.frombuffer(pa.decompress(result[_HEADER.size :], size, "zstd"), np.uint8)
    flags = -(-rows * width // 8)
    cells = np.zeros(rows * width, np.int64)
    present = np.unpackbits(raw[:flags], count=len(cells)).view(bool)
    cells[present] = np.ascontiguousarray(raw[flags:].reshape(8, -1).T).view("<i8").ravel()
    return cells.reshape((rows, width), order="F"), seconds


@dataclass(frozen=True, eq=False)
class ForestJob:
    """Grows blocks of trees and keeps only their sums for the held-out examples."""

    features: forest.Features
    task: Task
    folds: NDArray[np.int32]
    parts: tuple[Part, ...]
    settings: ForestSettings
    seed: int

    @property
    def memory(self) -> int:
        sums = 8 * int(np.bincount(self.folds[self.folds >= 0]).max()) * len(self.task.hierarchy)
        return forest.working_bytes(self.features, self.task.label_sets) + 2 * self.task.truth.size + 4 * sums

    def warm_up(self) -> None:
        forest.warm_up(self.features)

    def run(self, blocks: list[Block]) -> list[bytes]:
        results = []
        for (fold, at), same_forest in groupby(blocks, lambda block: (block.fold, block.part)):
            part, held_out = self.parts[at], np.flatnonzero(self.folds == fold)
            rows, targets = part.training_set(self.task.truth, np.flatnonzero(self.folds != fold))
            seed = forest_seed(self.seed, self.task.hierarchy, part, fold)
            grower = forest.Grower(self.features, rows, targets, part.weights, self.settings, seed)
            for block in same_forest:
                started = time.thread_time()
                sums = grower.grow_and_predict(held_out, block.trees)
                results.append(pack(sums, time.thread_time() - started))
        return results


class CrossValidation:
    """Plans the units of some algorithms, and joins their results. Algorithms that need the same forest share it."""

    def __init__(
        self,
        dataset: Dataset,
        task: Task,
        folds: NDArray[np.int32],
        algorithms: Sequence[str],
        settings: ForestSettings,
        seed: int,
    ) -> None:
        self._parts = {algorithm: decompose(algorithm, task) for algorithm in algorithms}
        distinct = tuple(dict.fromkeys(part for parts in self._parts.values() for part in parts))
        self._number = {part: at for at, part in enumerate(distinct)}
        self._users: list[list[str]] = [[] for _ in distinct]
        for algorithm, parts in self._parts.items():
            for part in parts:
                self._users[self._number[part]].append(algorithm)
        self._dataset, self._task, self._folds, self._distinct = dataset, task, folds, distinct
        self._settings, self._seed = settings, seed
        self._held_out = folds[folds != TRAINING_ONLY]
        # Trees are keyed by their indices, and the base by the weights that it gives.
        growth = astuple(replace(settings, trees=1, weight_base=1))
        self._setup = digest("forest", KERNEL_VERSION, dataset.values, sorted(dataset.categories), growth)
        self._label_digests = {ROOT: b""} | dict(enumerate(map(digest, task.truth.T)))
        self._sums: dict[tuple[int, int], NDArray[np.int64]] = {}
        self._unread: Counter[tuple[int, int]] = Counter()
        self.units = self._plan()

    def _floor(self) -> Predictions:
        """Each label's frequency, the same in every fold: in the training set if there is one, else in all examples.

        A fold's own training frequency would be lowest where the fold holds most of a label, and so score below chance.
        """
        truth, training = self._task.truth, self._folds == TRAINING_ONLY
        confidences = self._empty()
        confidences[:] = (truth[training] if training.any() else truth).mean(axis=0)
        return Predictions(confidences, 0.0, 0)

    def run(self, session: Session) -> Iterator[tuple[str, Predictions]]:
        """Yield each algorithm when its last unit is in, then the floor. Sums are held until their fold is joined."""
        units, features = self.units, forest.prepare(self._dataset.values, self._dataset.categories)
        job = ForestJob(features, self._task, self._folds, self._distinct, self._settings, self._seed)
        folds: list[int] = np.unique(self._held_out).tolist()
        waiting = Counter((name, unit.spec.fold) for unit in units for name in self._users[unit.spec.part])
        folds_left = dict.fromkeys(self._parts, len(folds))
        seconds = dict.fromkeys(self._parts, 0.0)
        joined: dict[str, NDArray[np.float32]] = {}

        def complete(report: Report) -> Iterator[tuple[str, int]]:
            yield from [(name, fold) for name in self._parts for fold in folds if not waiting[name, fold]]
            for (_, (fold, part, _), _), result in session.train(job, units, report):
                sums, took = unpack(result)
                self._sums[fold, part] = sums + self._sums.get((fold, part), 0)
                for name in self._users[part]:
                    seconds[name] += took
                    waiting[name, fold] -= 1
                    if not waiting[name, fold]:
                        yield name, fold

        with session.monitor.stage("Growing forests") as report:
            for name, fold in complete(report):
                if name not in joined:
                    joined[name] = self._empty()
                joined[name][self._held_out == fold] = self._join(self._parts[name], fold)
                folds_left[name] -= 1
                if not folds_left[name]:
                    lifted = self._task.hierarchy.lift(joined.pop(name))
                    yield name, Predictions(lifted, seconds[name], len(self._parts[name]))
        yield FLOOR, self._floor()

    def _empty(self) -> NDArray[np.float32]:
        return np.empty((len(self._held_out), len(self._task.hierarchy)), np.float32, order="F")

    def _join(self, parts: Sequence[Part], fold: int) -> NDArray[np.float64]:
        def output(part: Part) -> NDArray[np.float64]:
            key = fold, self._number[part]
            self._unread[key] -= 1
            sums = self._sums[key] if self._unread[key] else self._sums.pop(key)
            return forest.confidences(sums, self._settings.trees)

        shape = int(np.count_nonzero(self._held_out == fold)), len(self._task.hierarchy)
        return join(parts, map(output, parts), shape)

    def _plan(self) -> list[Unit[Block]]:
        """The units by algorithm, fold, forest and block. A forest with constant targets is answered here."""
        units, truth, blocks = list[Unit[Block]](), self._task.truth, tree_blocks(self._settings.trees)
        drawn = self._settings.features_drawn(self._dataset.values.shape[1])
        batch = work = 0
        for _, group in groupby(enumerate(self._distinct), lambda entry: self._users[entry[0]][0]):
            parts = [(at, part, self._describe(part)) for at, part in group]
            for fold in np.unique(self._held_out).tolist():
                training = self._folds != fold
                split, held_out = digest(training), len(training) - int(np.count_nonzero(training))
                for at, part, description in parts:
                    self._unread[fold, at] = len(self._users[at])
                    rows = training if part.given == ROOT else training & truth[:, part.given]
                    size = int(np.count_nonzero(rows))
                    positives = np.count_nonzero(truth[:, part.targets] & rows[:, None], axis=0)
                    if np.all((positives == 0) | (positives == size)):
                        self._sums[fold, at] = (positives > 0)[None] * np.int64(forest.ONE * self._settings.trees)
                        continue
                    name = digest(description, split, forest_seed(self._seed, self._task.hierarchy, part, fold))
                    for trees in blocks:
                        cost = len(trees) * ((size + int(positives.sum())) * drawn + 4 * held_out)
                        batch, work = (batch + 1, cost) if work + cost > _WORK_PER_BATCH else (batch, work + cost)
                        units.append(Unit(digest(name, trees), Block(fold, at, trees), batch))
        return units

    def _describe(self, part: Part) -> bytes:
        return digest(self._setup, part.weights, *(self._label_digests[label] for label in (part.given, *part.targets)))
