"""Fit a hierarchical model, keep it in a file, and annotate new examples with it."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import partial
from itertools import compress
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from orderwood.errors import InputError
from orderwood.estimators import model_file
from orderwood.experiments.comparing.result import wide_table
from orderwood.experiments.comparing.settings import FitSettings
from orderwood.experiments.core.labelled import OfLabelled, load_labelled
from orderwood.experiments.core.settings import Resources
from orderwood.experiments.models import examples
from orderwood.experiments.models.examples import Examples, Features, read_examples
from orderwood.hierarchy.dag import Hierarchy
from orderwood.hierarchy.forest.settings import ForestSettings
from orderwood.hierarchy.learners.fitted import Fitted
from orderwood.hierarchy.learners.plan import Plan
from orderwood.hierarchy.learners.protocol import Problem, learner_named
from orderwood.jit.progress import compile_progress
from orderwood.options import method_takes, takes
from orderwood.registry import LEARNERS
from orderwood.runtime.monitor import Monitor
from orderwood.runtime.runtime import Runtime


@dataclass(frozen=True)
class _Annotate(Examples):
    threshold: float = 0.5


@dataclass(frozen=True)
class _Fit(Resources, OfLabelled, ForestSettings, FitSettings):
    pass


@dataclass(frozen=True, eq=False)
class HierarchyModel:
    """An algorithm, trained on all of a data set.

    The methods that take `data` take a file, an array or a data frame. Features are
    matched by name, and a row gets the same answer alone as among others.

    Attributes
    ----------
    titles
        Readable names of the labels, if the hierarchy had any.
    training
        The data's name, size, digest and schema, the seed and the forests' settings.
    trivial
        An ontology's roots and the labels that every example had, which `predict` and `annotate` leave out.
    """

    kind: ClassVar[str] = "hierarchy"

    algorithm: str
    features: Features
    fitted: Fitted
    titles: tuple[str, ...] | None
    training: Mapping[str, Any]
    trivial: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"<HierarchyModel {self.algorithm}: {len(self.features):,} features, {len(self.hierarchy):,} labels>"

    @property
    def hierarchy(self) -> Hierarchy:
        return self.fitted.hierarchy

    @method_takes(Examples)
    def confidences(self, given: Examples) -> NDArray[np.float64]:
        """Examples by ``hierarchy.names``."""
        return self.fitted.confidences(read_examples(given, self)[0])

    @method_takes(Examples)
    def predict(self, given: Examples) -> pa.Table:
        """A row for each example, and a column of confidences for each label."""
        ids, shown, confidences = self._informative(given)
        names = [self.hierarchy.names[label] for label in shown]
        return wide_table({"example": ids}, names, confidences.astype(np.float32))

    @method_takes(_Annotate)
    def annotate(self, given: _Annotate) -> pa.Table:
        """A row for each example and label with a confidence of `threshold` or more, the surest first.

        An example with no such label has one row, with a null label.
        """
        if not 0 <= (threshold := given.threshold) <= 1:
            raise InputError(f"--threshold must be from 0 to 1, not {threshold}.")
        ids, shown, confidences = self._informative(given)
        reached = confidences.astype(np.float32) >= np.float32(threshold)
        unreached = np.count_nonzero(reached, axis=1) == 0
        reached[unreached, 0] = True
        rows, labels = np.nonzero(reached)
        order = np.lexsort((-confidences[rows, labels], rows))
        rows, labels = rows[order], labels[order]
        found = pa.array(shown[labels], mask=unreached[rows])
        return pa.table(
            {
                "example": pa.array(ids).take(rows),
                "label": pa.array(self.hierarchy.names).take(found),
                **({"title": pa.array(self.titles).take(found)} if self.titles else {}),
                "confidence": pa.array(confidences[rows, labels], mask=unreached[rows]),
            }
        )

    def _informative(self, given: Examples) -> tuple[list[str], NDArray[np.intp], NDArray[np.float64]]:
        """The examples' IDs, the labels that are not trivial, and their confidences."""
        values, ids = read_examples(given, self)
        shown = np.flatnonzero([name not in self.trivial for name in self.hierarchy.names])
        confidences = self.fitted.confidences(values)
        return ids, shown, confidences[:, shown] if self.trivial else confidences

    def feature_shares(self) -> NDArray[np.float64] | None:
        return self.fitted.learner.importances(self.fitted.model)

    def importances(self) -> pa.Table:
        """Each feature's share of the fall in the sum of squares, the largest first; null if the learner has none."""
        shares = self.feature_shares()
        table = pa.table(
            {
                "feature": list(self.features),
                "importance": pa.nulls(len(self.features), "f8") if shares is None else shares,
            }
        )
        return table.sort_by([("importance", "descending")])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, for `load_model`."""
        header, arrays = self.fitted.contents()
        own = {name: getattr(self, name) for name in ("algorithm", "features", "titles", "training", "trivial")}
        model_file.write(path, model_file.Contents(self.kind, header | own, arrays))

    @classmethod
    def from_contents(cls, contents: model_file.Contents) -> Self:
        header = contents.header
        if (learner := LEARNERS.find(str(header["algorithm"]))) is None:
            raise model_file.Refusal(f"This model needs the algorithm {header['algorithm']!r}. Install its package.")
        features = examples.check_features(header["features"])
        fitted = Fitted.from_contents(learner, header, contents.arrays, len(features))
        titles = header["titles"] and tuple(map(str, header["titles"]))
        if titles and len(titles) != len(fitted.hierarchy):
            raise ValueError("its titles do not fit its labels")
        trivial = tuple(header.get("trivial", ()))
        if not set(trivial) < set(fitted.hierarchy.names):
            raise ValueError("its trivial labels do not fit its labels")
        return cls(learner.name, features, fitted, titles, examples.check_training(header["training"]), trivial)


@takes(_Fit)
def fit(given: _Fit) -> HierarchyModel:
    """Train one algorithm on all the examples. `data`, `y` and `hierarchy` are as in `compare`. The store is not used.

    Examples
    --------
    >>> fit("dag", algorithm="label-specialization", trees=20).confidences("dag").shape
    (600, 40)
    """
    growth, learner, monitor = ForestSettings.of(given), learner_named(given.algorithm), Monitor(given.progress)
    given.refuse(["split_copies"], "a model makes no folds")
    with Runtime(given.ray, given.workers, monitor) as runtime, compile_progress(monitor.stage):
        with monitor.stage("Reading"):
            labelled = load_labelled(given)
        labelled.check_size("A model", 4)
        dataset, task = labelled.dataset, labelled.task(growth.weight_base)
        for notice in dataset.notices:
            monitor.notice(notice)
        plan = Plan(Problem(dataset.values, sorted(dataset.categories), task, growth, given.seed), [learner])
        with monitor.stage("Training") as report:
            fitted = plan.fit(partial(runtime.map, actors=True), report)
    training = {"dataset": dataset.name, "examples": dataset.rows, "data_digest": labelled.digest().hex()}
    trivial = labelled.annotations.trivial(task.truth)
    return HierarchyModel(
        learner.name,
        examples.features_of(dataset),
        fitted,
        labelled.annotations.titles,
        training | {"seed": given.seed, "schema": examples.schema_of(dataset), **asdict(growth)},
        () if trivial.all() else tuple(compress(task.hierarchy.names, trivial)),
    )
