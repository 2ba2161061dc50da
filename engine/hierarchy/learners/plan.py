"""Train any learners: list their units, run each once and after those that it needs, and combine the results."""

import struct
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orderwood.errors import InputError, OrderwoodError
from orderwood.hierarchy.learners.fitted import Fitted, Section
from orderwood.hierarchy.learners.protocol import TRAINING_ONLY, Assignment, Learner, Problem, Training
from orderwood.hierarchy.measures.scores import Predictions
from orderwood.work import Pool, Unit, run_units

Units = Sequence[Unit[Assignment]]
# Yields every unit with its result, in any order.
Train = Callable[["LearningJob", Units], Iterable[tuple[Unit[Assignment], Any]]]

_SECONDS = struct.Struct("<d")


@dataclass(frozen=True, eq=False)
class LearningJob:
    """The result of a fold's unit is bytes for the memo, which begin with the CPU seconds that it took."""

    sections: Sequence[Problem]
    learners: Sequence[Learner]

    @property
    def memory(self) -> int:
        return max(learner.memory(problem) for learner, problem in product(self.learners, self.sections))

    def warm_up(self) -> None:
        for learner, problem in product(self.learners, self.sections):
            learner.warm_up(problem)

    def run(self, batch: list[Assignment]) -> list[Any]:
        results = []
        for (learner, section, fold), own in groupby(batch, lambda one: (one.learner, one.section, one.fold)):
            given = [(one.spec, [_opened(*needed) for needed in one.needs]) for one in own]
            started = time.thread_time()
            for result in learner.run(self.sections[section].shared(Training, fold), given):
                took = time.thread_time() - started
                results.append(result if fold is None else _SECONDS.pack(took) + learner.pack(result))
                started = time.thread_time()
        return results


def _opened(assignment: Assignment, result: Any) -> Any:
    return result if assignment.fold is None else assignment.learner.unpack(result[_SECONDS.size :])


class Plan:
    """The `units` of some learners in every fold. Those with the same key are one, and come after their needs."""

    def __init__(self, problem: Problem, learners: Sequence[Learner]) -> None:
        self._problem, folds = problem, problem.folds
        numbers = [None] if folds is None else np.unique(folds[folds != TRAINING_ONLY]).tolist()
        self._labels, self._sections = zip(*problem.sections(), strict=True)
        trainings = [section.shared(Training, fold) for section in self._sections for fold in numbers]
        trainings = [training for training in trainings if training.is_trained.any()]
        if not trainings:
            raise InputError("No example with a label is left to train on. Check the labels, and what is held out.")
        self._each = len(trainings)
        self._trainings = [(one, training, one.units(training)) for one, training in product(learners, trainings)]
        self._rounds: dict[int, list[Unit[Assignment]]] = defaultdict(list)
        self._round_of: dict[bytes | None, int] = {}
        self._readers: Counter[bytes | None] = Counter()
        self._results: dict[bytes | None, Any] = {}
        self._seconds: dict[bytes | None, float] = {}
        for _, _, units in self._trainings:
            self._add(units)
        self.units = [unit for number in sorted(self._rounds) for unit in self._rounds[number]]

    def cross_validate(self, train: Train) -> Iterator[Predictions]:
        """Yield each learner's predictions when its last unit is in."""
        assert self._problem.folds is not None
        folds, hierarchy = self._problem.folds[self._problem.folds != TRAINING_ONLY], self._problem.task.hierarchy
        joined: dict[Learner, NDArray[np.float32]] = {}
        spent: dict[Learner, list[float]] = defaultdict(list)
        for learner, training, units, found in self._combined(train):
            labels = self._labels[training.problem.section]
            if np.shape(found) != (len(training.held_out), labels.sum()) or not 0 <= found.min() <= found.max() <= 1:
                raise OrderwoodError(f"{learner.name} must give each example and label a confidence from 0 to 1.")
            if learner not in joined:
                joined[learner] = np.zeros((len(folds), len(hierarchy)), np.float32, order="F")
            joined[learner][np.ix_(folds == training.fold, labels)] = found
            del found
            spent[learner].append(sum(self._seconds[key] for key in dict.fromkeys(_keys_under(units))))
            if len(spent[learner]) == self._each:
                forests = sum(map(learner.forests, self._sections))
                yield Predictions(learner.name, hierarchy.lift(joined.pop(learner), True), sum(spent[learner]), forests)

    def fit(self, pool: Pool, report: Callable[[float], None] = lambda done: None) -> Fitted:
        """The model of the plan's one learner."""

        def train(job: LearningJob, units: Units) -> Iterator[tuple[Unit[Assignment], Any]]:
            for places, results in run_units(job, units, range(len(units)), pool):
                yield from zip((units[at] for at in places), results, strict=True)
                report(len(self._seconds) / len(self.units))

        models = {training.problem.section: model for _, training, _, model in self._combined(train)}
        sections = [Section(self._labels[at], models[at]) for at in sorted(models)]
        return Fitted(self._trainings[0][0], self._problem.task.hierarchy, self._problem.values.shape[1], sections)

    def _add(self, units: Units) -> int:
        """Returns the first round after theirs."""
        after = 0
        for unit in units:
            self._readers[unit.key] += 1
            if unit.key not in self._round_of:
                self._round_of[unit.key] = number = self._add(unit.spec.needs)
                self._rounds[number].append(unit)
            after = max(after, self._round_of[unit.key] + 1)
        return after

    def _read(self, unit: Unit[Assignment]) -> tuple[Assignment, Any]:
        """A result is held until its last reader has had it."""
        self._readers[unit.key] -= 1
        result = self._results[unit.key] if self._readers[unit.key] else self._results.pop(unit.key)
        return unit.spec._replace(needs=()) if unit.spec.needs else unit.spec, result

    def _combined(self, train: Train) -> Iterator[tuple[Learner, Training, Units, Any]]:
        for at in self._completed(train):
            learner, training, units = self._trainings[at]
            results = ((unit.spec.spec, _opened(*self._read(unit))) for unit in units)
            yield learner, training, units, learner.combine(training, results)

    def _completed(self, train: Train) -> Iterator[int]:
        """The number of each training, once all its units are in."""
        waiting, users = [len(units) for _, _, units in self._trainings], defaultdict(list)
        for at, (_, _, units) in enumerate(self._trainings):
            for unit in units:
                users[unit.key].append(at)
        yield from [at for at, count in enumerate(waiting) if not count]
        for number, units in sorted(self._rounds.items()):
            if number:
                units = [
                    one._replace(spec=one.spec._replace(needs=[*map(self._read, one.spec.needs)])) for one in units
                ]
            job = LearningJob(self._sections, list(dict.fromkeys(unit.spec.learner for unit in units)))
            for unit, result in train(job, units):
                self._results[unit.key] = result
                self._seconds[unit.key] = 0.0 if unit.spec.fold is None else _SECONDS.unpack_from(result)[0]
                for at in users.pop(unit.key, ()):
                    waiting[at] -= 1
                    if not waiting[at]:
                        yield at


def _keys_under(units: Units) -> Iterator[bytes | None]:
    for unit in units:
        yield unit.key
        if unit.spec.needs:
            yield from _keys_under(unit.spec.needs)
