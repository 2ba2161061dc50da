"""Fit a hierarchical model, keep it in a file, and annotate new examples with it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from itertools import compress
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from orderwood.classifiers.given import GivenClassifier
from orderwood.errors import InputError, Refusal
from orderwood.estimators import model_file
from orderwood.experiments.comparing.settings import FitSettings
from orderwood.experiments.core.folds import kept_together
from orderwood.experiments.core.labelled import OfGrouped, load_labelled
from orderwood.experiments.core.settings import Resources
from orderwood.experiments.models import examples
from orderwood.experiments.models.examples import Examples, Features, read_examples
from orderwood.experiments.models.labels import TrainingLabels
from orderwood.experiments.models.saved import SavedModel
from orderwood.experiments.models.tables import CAFA_TERMS, Tables
from orderwood.hierarchy.dag import Hierarchy
from orderwood.hierarchy.forest.settings import ForestSettings
from orderwood.hierarchy.learners.classifiers import ClassifierDecomposition, learners_of
from orderwood.hierarchy.learners.fitted import Fitted
from orderwood.hierarchy.learners.plan import Plan
from orderwood.hierarchy.learners.protocol import Problem
from orderwood.jit.progress import compile_progress
from orderwood.options import Option, method_takes, takes
from orderwood.registry import LEARNERS
from orderwood.runtime.monitor import Monitor
from orderwood.runtime.runtime import Runtime

# The tables of `stream`, each with its usual threshold. CAFA scores none below its lowest.
_THRESHOLDS = {"confidences": 0.0, "labels": 0.5, "paths": 0.0, "cafa": 0.01}


@dataclass(frozen=True)
class _Annotate(Examples):
    threshold: float = _THRESHOLDS["labels"]


@dataclass(frozen=True)
class _Paths(Examples):
    threshold: float = _THRESHOLDS["paths"]


@dataclass(frozen=True)
class _Stream(Examples):
    table: Annotated[str, Option("Which table.", flag="table", choices=tuple(_THRESHOLDS))] = "confidences"
    threshold: float | None = None
    max_terms: Annotated[int, Option("For CAFA, the most terms of an example.", least=1)] = CAFA_TERMS


@dataclass(frozen=True)
class _Fit(Resources, OfGrouped, ForestSettings, FitSettings):
    pass


@dataclass(frozen=True, eq=False)
class HierarchyModel(SavedModel):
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
    labels
        What else it knows of its training labels, such as whether each example had one path: ``single_path``.
    """

    kind: ClassVar[str] = "hierarchy"

    algorithm: str
    features: Features
    fitted: Fitted
    titles: tuple[str, ...] | None
    training: Mapping[str, Any]
    trivial: tuple[str, ...]
    labels: TrainingLabels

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
        return pa.concat_tables(self._stream(given, "confidences"))

    @method_takes(_Annotate)
    def annotate(self, given: _Annotate) -> pa.Table:
        """A row for each example and label with a confidence of `threshold` or more, the surest first.

        An example with no such label has one row, with a null label.
        """
        return pa.concat_tables(self._stream(given, "labels", given.threshold))

    @method_takes(_Paths)
    def paths(self, given: _Paths) -> pa.Table:
        """Each example's best `path`, with its last `label`. It stops at the last label that reaches `threshold`."""
        return pa.concat_tables(self._stream(given, "paths", given.threshold))

    @method_takes(_Stream)
    def stream(self, given: _Stream) -> Iterator[pa.Table]:
        """A `table` for a few examples at a time, so that its size does not matter.

        It is ``confidences``, as from `predict`; ``labels``, as from `annotate`; ``paths``; or ``cafa``.
        """
        return self._stream(given, given.table, given.threshold, given.max_terms)

    def _stream(
        self, given: Examples, table: str, threshold: float | None = None, max_terms: int = CAFA_TERMS
    ) -> Iterator[pa.Table]:
        if not 0 <= (threshold := _THRESHOLDS[table] if threshold is None else threshold) <= 1:
            raise InputError(f"--threshold must be from 0 to 1, not {threshold}.")
        values, ids = read_examples(given, self, needs_ids=table == "cafa")
        hidden = np.isin(self.hierarchy.names, self.trivial)
        if table == "cafa":  # which scores all but the roots
            hidden &= self.hierarchy.parent_sets.sizes == 0
        tables = Tables(self.hierarchy, self.titles, np.flatnonzero(~hidden), self.labels.ends, threshold, max_terms)
        return (getattr(tables, table)(ids[rows], block) for rows, block in self.fitted.blocks(values))

    def feature_shares(self) -> NDArray[np.float64] | None:
        return self.fitted.importances()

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
        """Write one file, for `load_model`. If it holds training examples, the logger says so."""
        super().save(path)
        if self.fitted.learner.caution:
            Monitor().say(self.fitted.learner.caution)

    @cached_property
    def _contents(self) -> model_file.Contents:
        header, arrays = self.fitted.contents()
        own = {name: getattr(self, name) for name in ("algorithm", "features", "titles", "training", "trivial")}
        return model_file.Contents(self.kind, header | own | {"training_labels": vars(self.labels)}, arrays)

    @classmethod
    def from_contents(cls, contents: model_file.Contents, trusted: Sequence[str] = ()) -> Self:
        header, name = contents.header, str(contents.header["algorithm"])
        learner = (
            ClassifierDecomposition(name, GivenClassifier(), trusted=trusted) if "+" in name else LEARNERS.find(name)
        )
        if learner is None:
            raise Refusal(f"This model needs the algorithm {name!r}. Install its package.")
        features = examples.check_features(header["features"])
        fitted = Fitted.from_contents(learner, header, contents.arrays, len(features))
        titles = header["titles"] and tuple(map(str, header["titles"]))
        if titles and len(titles) != len(fitted.hierarchy):
            raise ValueError("its titles do not fit its labels")
        trivial = tuple(header.get("trivial", ()))
        if not set(trivial) < set(fitted.hierarchy.names):
            raise ValueError("its trivial labels do not fit its labels")
        labels = TrainingLabels.read(header.get("training_labels"), fitted.hierarchy)
        return cls(name, features, fitted, titles, examples.check_training(header["training"]), trivial, labels)


@takes(_Fit)
def fit(given: _Fit) -> HierarchyModel:
    """Train one algorithm on all the examples. `data`, `y` and `hierarchy` are as in `compare`. The store is not used.

    Examples
    --------
    >>> fit("dag", algorithm="label-specialization", trees=20).confidences("dag").shape
    (600, 40)
    """
    growth, monitor = ForestSettings.of(given), Monitor(given.progress)
    [learner] = learners_of([given.algorithm], [given.classifier], given.params)
    given.refuse(["split_copies"] * (not learner.uses_groups), f"{learner.name} makes no folds")
    with Runtime(given.ray, given.workers, monitor) as runtime, compile_progress(monitor.stage):
        with monitor.stage("Reading"):
            labelled = load_labelled(given, given.groups)
        labelled.check_size("A model", 0)
        dataset, task = labelled.dataset, labelled.task(growth.weight_base)
        for notice in dataset.notices:
            monitor.notice(notice)
        groups = kept_together(dataset, learner.uses_groups and not given.split_copies, monitor.notice)
        plan = Plan(
            Problem(dataset.values, sorted(dataset.categories), task, growth, given.seed, groups=groups), [learner]
        )
        with monitor.stage("Training") as report:
            fitted = plan.fit(partial(runtime.map, actors=True), report)
    training = {"dataset": dataset.name, "examples": dataset.rows, "data_digest": labelled.digest().hex()}
    trivial = labelled.annotations.trivial
    return HierarchyModel(
        learner.name,
        examples.features_of(dataset),
        fitted,
        labelled.annotations.titles,
        training | {"seed": given.seed, "schema": examples.schema_of(dataset), **asdict(growth)},
        () if trivial.all() else tuple(compress(task.hierarchy.names, trivial)),
        TrainingLabels.of(labelled.annotations, task),
    )
