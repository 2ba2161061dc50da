"""Plan the training of a screen, and gather its prediction table. A unit is one pair of classes in one repeat."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, groupby
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from orderwood.datasets.dataset import Dataset
from orderwood.errors import InputError, OrderwoodError, some
from orderwood.experiments import folds as folding
from orderwood.experiments.folds import Folds
from orderwood.experiments.keys import digest, seed_from
from orderwood.experiments.screening.settings import ScreenSettings
from orderwood.experiments.session import Session, Unit
from orderwood.ordinal import svm
from orderwood.ordinal.learners import Learner
from orderwood.ordinal.steps import Step
from orderwood.ordinal.table import PredictionTable, pack
from orderwood.ordinal.training import Trainer
from orderwood.runtime.job import Job
from orderwood.runtime.monitor import Monitor

Spec = tuple[int, int, int]  # first class, second class, repeat


@dataclass(frozen=True, eq=False)
class PairJob:
    """Trains pair classifiers. A unit's result is one row of `PredictionTable.bits`.

    With `graded` it is instead the decision value of each sample of the two classes, in the order of the data.
    """

    trainer: Trainer
    classes: tuple[str, ...]
    labels: NDArray[np.int32]
    folds: Folds
    seed: int
    graded: bool = False

    @classmethod
    def of(
        cls, values: NDArray[np.floating], names: NDArray[np.str_], learner: Learner, folds: Folds, seed: int
    ) -> Self:
        """From each sample's class name."""
        classes, labels = np.unique(names, return_inverse=True)
        trainer = Trainer(values, learner, 2 * int(np.median(np.bincount(labels))))
        return cls(trainer, tuple(classes.tolist()), labels.astype(np.int32), folds, int(seed))

    @cached_property
    def members(self) -> list[NDArray[np.intp]]:
        return [np.flatnonzero(self.labels == label) for label in range(len(self.classes))]

    @property
    def memory(self) -> int:
        rows = int(np.sort(np.bincount(self.labels))[-2:].sum())
        return self.trainer.memory(rows, len(self.folds) * min(int(self.folds.max()) + 1, rows)) + 24 * self.folds.size

    def warm_up(self) -> None:
        self.trainer.warm_up()

    def run(self, specs: list[Spec]) -> list[bytes]:
        first, second, _ = specs[0]
        repeats, sides = [repeat for _, _, repeat in specs], (self.members[first], self.members[second])
        seeds = [self._seed(first, second, repeat) for repeat in repeats]
        with self._naming(first, second):
            decisions = self.trainer.decisions(*sides, self.folds[repeats], seeds, self.graded)
        results = decisions[:, np.union1d(*sides)] if self.graded else pack(decisions > svm.TIE)
        return [result.tobytes() for result in results]

    def fit(self, one: int, other: int) -> Step:
        """The classifier of all samples of two classes. Its first class is the lower."""
        first, second = sorted((one, other))
        with self._naming(first, second):
            return self.trainer.fit(self.members[first], self.members[second], self._seed(first, second, 0))

    def _seed(self, first: int, second: int, repeat: int) -> int:
        return seed_from(self.seed, (self.classes[first], self.classes[second]), repeat)

    @contextmanager
    def _naming(self, first: int, second: int) -> Iterator[None]:
        try:
            yield
        except OrderwoodError as error:
            names = f"{self.classes[first]!r} against {self.classes[second]!r}"
            raise OrderwoodError(f"Training {names} stopped. {error}") from error

    def untrainable(self, among: Sequence[int]) -> list[int]:
        """The classes that some training fold lacks."""
        held = ((at, self.folds[:, self.members[at]]) for at in among)
        return [at for at, folds in held if ((np.ptp(folds, axis=1) == 0) & (folds[:, 0] >= 0)).any()]

    def units(self, pairs: NDArray[np.int32], values_digest: bytes) -> list[Unit[Spec]]:
        learner = self.trainer.learner
        identity, seeded = learner.identity, learner.estimator is not None
        common = digest("decisions" if self.graded else "pair", svm.VERSION, values_digest, identity)
        of_class = [digest(rows, seeded and name) for rows, name in zip(self.members, self.classes, strict=True)]
        of_repeat = [digest(common, folds, seeded and (self.seed, at)) for at, folds in enumerate(self.folds)]
        return [
            Unit(digest(of_class[a] + of_class[b] + part) if identity else None, (a, b, repeat), (a, b))
            for a, b in pairs.tolist()
            for repeat, part in enumerate(of_repeat)
        ]


@dataclass(frozen=True, eq=False)
class Jobs:
    """Several jobs on the same samples as one, so that they share the workers. A spec is a job's number and its own."""

    jobs: Sequence[Job[list[Any], list[bytes]]]

    @cached_property
    def memory(self) -> int:
        return max(job.memory for job in self.jobs)

    def warm_up(self) -> None:
        for job in {type(job): job for job in self.jobs}.values():
            job.warm_up()

    def run(self, specs: list[tuple[int, Hashable, Any]]) -> list[bytes]:
        calls = groupby(specs, lambda spec: spec[:2])
        return [result for (number, _), own in calls for result in self.jobs[number].run([spec[2] for spec in own])]

    @staticmethod
    def units(number: int, own: Sequence[Unit[Any]], together: int = 1) -> list[Unit[Any]]:
        """The units of job `number`, with `together` of its batches to a piece of work."""
        return [
            Unit(unit.key, (number, batch, unit.spec), (number, place // together))
            for place, (batch, units) in enumerate(groupby(own, lambda unit: unit.batch))
            for unit in units
        ]


def train_table(session: Session, job: PairJob, screened: Sequence[int], values_digest: bytes) -> PredictionTable:
    table = empty_table(job, screened)
    for unit, result in session.train(job, job.units(table.pairs, values_digest), "Training pair classifiers"):
        enter(table, unit.spec, result)
    return table


def empty_table(job: PairJob, screened: Sequence[int]) -> PredictionTable:
    pairs = np.array(list(combinations(screened, 2)), np.int32)
    bits = np.empty((len(pairs), len(job.folds), (len(job.labels) + 7) // 8), np.uint8)
    return PredictionTable(job.classes, job.labels, pairs, bits)


def enter(table: PredictionTable, spec: Spec, result: bytes) -> None:
    first, second, repeat = spec
    table.bits[table.pair_index[first, second], repeat] = np.frombuffer(result, np.uint8)


def numeric_features(dataset: Dataset) -> tuple[NDArray[np.floating], tuple[str, ...]]:
    """The values and their names, with a 0/1 feature for each level of a nominal one."""
    if not dataset.categories:
        return dataset.values, dataset.feature_names
    numeric = [at for at in range(len(dataset.feature_names)) if at not in dataset.categories]
    blocks, names = [dataset.values[:, numeric]], [dataset.feature_names[at] for at in numeric]
    for at, levels in sorted(dataset.categories.items()):
        codes = dataset.values[:, [at]]
        blocks.append(np.where(np.isnan(codes), np.nan, codes == np.arange(len(levels))))
        names += [f"{dataset.feature_names[at]}={level}" for level in levels]
    return np.ascontiguousarray(np.hstack(blocks)), tuple(names)


def choose_folds(dataset: Dataset, labels: NDArray[np.str_], settings: ScreenSettings) -> Folds:
    if settings.reclassify:
        return np.full((1, len(labels)), folding.RECLASSIFIED, np.int32)
    if settings.leave_one_out:
        return folding.leave_one_out(len(labels), dataset.groups)
    if settings.draws_folds:
        return folding.draw(labels, dataset.groups, int(str(settings.folds)), settings.repeats, settings.seed)
    if settings.folds_file is not None:
        from orderwood.datasets import read_folds

        folds: Folds = read_folds(str(settings.folds_file), dataset)
    else:
        given = np.asarray(settings.folds)
        if given.ndim > 2 or len(given) != len(labels):
            raise InputError(f"`folds` has shape {given.shape}. Give a row for each of the {len(labels)} samples.")
        columns = given.reshape(len(labels), -1).T
        for _, sample in np.argwhere(columns != columns)[:1]:
            raise InputError(f"In `folds`, sample {sample + 1} has no fold. Give each sample one.")
        folds = np.array([np.unique(column, return_inverse=True)[1] for column in columns], np.int32)
    folding.check_groups(folds, dataset.groups, str(settings.folds_file or "`folds`"))
    return folds


def choose_classes(job: PairJob, wanted: Sequence[str], monitor: Monitor) -> list[int]:
    """The classes to screen: those wanted, less any that some training fold would lack."""
    for name in wanted:
        if name not in job.classes:
            raise InputError(f"--class {name!r} is not a class of the data. The classes are: {some(job.classes, 12)}.")
    asked = [at for at, name in enumerate(job.classes) if not wanted or name in wanted]
    lacking = job.untrainable(asked)
    reason = f"all samples of {some([job.classes[at] for at in lacking], 12)} fall in one fold"
    if len(asked) - len(lacking) < 2:
        raise InputError(
            f"A screen needs two classes to train on, and {reason}. Check --label and --group, or the folds."
            if lacking
            else f"A screen needs two classes, and has only {job.classes[asked[0]]!r}. Check --label and --class."
        )
    if lacking:
        monitor.notice(
            f"Left out of the screen, and kept as external classes: {reason}, which could not train on them."
        )
    return sorted(set(asked) - set(lacking))
