"""Plan the training of a screen, and gather its prediction table. A unit is one pair of classes in one repeat."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, groupby
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from orderwood.errors import OrderwoodError
from orderwood.experiments.core.columns import named, table_of
from orderwood.experiments.core.folds import Folds
from orderwood.experiments.core.session import Session
from orderwood.experiments.screening.forecast import Forecast
from orderwood.keys import digest, seed_from
from orderwood.matrices.forms import Matrix
from orderwood.ordinal.classifiers.choice import Classifier
from orderwood.ordinal.classifiers.steps import Step
from orderwood.ordinal.classifiers.training import Trainer
from orderwood.ordinal.svm import solver
from orderwood.ordinal.table import PredictionTable, pack
from orderwood.work import Unit

Spec = tuple[int, int, int]  # first class, second class, repeat


@dataclass(frozen=True, eq=False)
class PairJob:
    """Trains pair classifiers. A unit's result is one row of `PredictionTable.bits`.

    With `continuous` it is instead the decision value of each sample of the two classes, in the order of the data;
    with `everyone` too, of all samples.
    """

    trainer: Trainer
    classes: tuple[str, ...]
    labels: NDArray[np.int32]
    folds: Folds
    seed: int
    continuous: bool = False
    everyone: bool = False

    @classmethod
    def of(cls, values: Matrix, names: NDArray[np.str_], classifier: Classifier, folds: Folds, seed: int) -> Self:
        """From each sample's class name."""
        classes, labels = np.unique(names, return_inverse=True)
        trainer = Trainer(values, classifier, 2 * int(np.median(np.bincount(labels))))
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
        repeats = {pair: tuple(spec[2] for spec in own) for pair, own in groupby(specs, lambda spec: spec[:2])}
        results = []
        for own, alike in groupby(repeats, repeats.__getitem__):
            for pair, decisions in zip(pairs := list(alike), self._decisions(pairs, list(own)), strict=True):
                rows = slice(None) if self.everyone or not self.continuous else np.union1d(*self._sides(pair))
                found = decisions[:, rows] if self.continuous else pack(decisions > solver.TIE)
                results += [result.tobytes() for result in found]
        return results

    def _decisions(self, pairs: list[tuple[int, int]], repeats: list[int]) -> Iterable[NDArray[np.floating]]:
        if self._together > 1:
            return self.trainer.decisions_together(list(map(self._sides, pairs)), self.folds[repeats])
        [pair], folds = pairs, self.folds if len(repeats) == len(self.folds) else self.folds[repeats]
        with self._naming(*pair):
            seeds = [self._seed(*pair, repeat) for repeat in repeats]
            return [self.trainer.decisions(*self._sides(pair), folds, seeds, self.continuous)]

    def _sides(self, pair: tuple[int, int]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        return self.members[pair[0]], self.members[pair[1]]

    @cached_property
    def _together(self) -> int:
        """The pairs in a batch."""
        return 1 if self.continuous else self.trainer.pairs_together(len(self.folds) * (int(self.folds.max()) + 1) or 1)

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

    def units(self, pairs: NDArray[np.int32], values_digest: bytes, version: int | None = None) -> list[Unit[Spec]]:
        """With the keys that this `version` of the solver gives them; by default the current one."""
        classifier = self.trainer.classifier
        identity, seeded = classifier.identity, classifier.estimator is not None
        kind = "all decisions" if self.everyone else "decisions" if self.continuous else "pair"
        common = digest(kind, version or solver.VERSION, values_digest, identity)
        of_class = [digest(rows, seeded and name) for rows, name in zip(self.members, self.classes, strict=True)]
        of_repeat = [digest(common, folds, seeded and (self.seed, at)) for at, folds in enumerate(self.folds)]
        together = min(self._together, 1 + len(pairs) // 2)
        return [
            Unit(digest(of_class[a] + of_class[b] + part) if identity else None, (a, b, repeat), at // together)
            for at, (a, b) in enumerate(pairs.tolist())
            for repeat, part in enumerate(of_repeat)
        ]


def train_table(
    session: Session, job: PairJob, screened: Sequence[int], values_digest: bytes, part: str
) -> PredictionTable:
    table = empty_table(job, screened)
    units = job.units(table.pairs, values_digest)
    with session.monitor.stage("Training pair classifiers") as report:
        watched = Forecast(session, job.trainer.values, units, report).report
        for unit, result in session.train(job, units, watched, places(table, part)):
            enter(table, unit.spec, result)
    return table


def places(table: PredictionTable, part: str) -> pa.Table:
    """Where the units of a table belong, in the order of its pairs and their repeats."""
    pair, repeat = np.indices(table.bits.shape[:2], np.int32).reshape(2, -1)
    return table_of({"part": named([part], np.zeros_like(pair)), "pair": pair, "repeat": repeat})


def empty_table(job: PairJob, screened: Sequence[int]) -> PredictionTable:
    pairs = np.array(list(combinations(screened, 2)), np.int32)
    bits = np.empty((len(pairs), len(job.folds), (len(job.labels) + 7) // 8), np.uint8)
    return PredictionTable(job.classes, job.labels, pairs, bits)


def enter(table: PredictionTable, spec: Spec, result: bytes) -> None:
    first, second, repeat = spec
    table.bits[table.pair_index[first, second], repeat] = np.frombuffer(result, np.uint8)
