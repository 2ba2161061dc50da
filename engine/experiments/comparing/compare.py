"""Compare the hierarchical algorithms on the same folds, and store the confidences and their measures."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from orderwood import datasets
from orderwood.errors import InputError
from orderwood.experiments.comparing.result import Comparison
from orderwood.experiments.comparing.rows import write_scores, write_task
from orderwood.experiments.comparing.scoring import Scoring
from orderwood.experiments.comparing.settings import FLOOR, CompareSettings
from orderwood.experiments.core import folds as folding
from orderwood.experiments.core.labelled import Labelled, OfGrouped, load_labelled
from orderwood.experiments.core.session import Session
from orderwood.experiments.core.settings import Resources
from orderwood.hierarchy.forest.settings import ForestSettings
from orderwood.hierarchy.learners.decompositions import Task
from orderwood.hierarchy.learners.plan import Plan, Predictions
from orderwood.hierarchy.learners.protocol import TRAINING_ONLY, Problem, learner_named
from orderwood.keys import digest
from orderwood.options import Option, takes

_BYTES_PER_CONFIDENCE = 35


@dataclass(frozen=True, kw_only=True)
class _Compare(Resources, OfGrouped, ForestSettings, CompareSettings):
    test: Annotated[Any, Option("A file, or ``(X, y)``, to score in place of cross-validation.")] = None


@takes(_Compare)
def compare(given: _Compare) -> Comparison:
    """Find which way of using a class hierarchy predicts best.

    Examples
    --------
    >>> result = compare("dag", trees=50, folds=5)
    >>> result.ranking()["algorithm"].to_pylist()[-1]
    'label-frequency'
    """
    settings, growth, test = CompareSettings.of(given), ForestSettings.of(given), given.test
    learners = [learner_named(name) for name in settings.algorithms]
    if test is not None and (settings.folds_file is not None or settings.folds != CompareSettings.folds):
        raise InputError("--test takes the place of cross-validation. Leave out --test, or --folds and --folds-file.")
    session = Session(given)
    with session.monitor.stage("Reading"):
        labelled = load_labelled(given, given.groups, test)
    labelled.check_size("A comparison", _BYTES_PER_CONFIDENCE)
    dataset, task = labelled.dataset, labelled.task(growth.weight_base)
    for notice in dataset.notices:
        session.monitor.notice(notice)
    joins = not (given.split_copies or settings.folds_file or test is not None)
    groups = folding.kept_together(dataset, joins, session.monitor.notice)
    folds = _folds(labelled, task, groups, settings)
    scoring = Scoring.of(task, labelled.annotations.trivial(task.truth), folds, groups, settings)
    for notice in (*(folding.straddling(folds[None], dataset) if settings.folds_file else ()), *scoring.notices):
        session.monitor.notice(notice)
    recorded, data_digest = _recorded(labelled, settings, growth, folds), labelled.digest()
    first = labelled.training[0]
    with session.recording(
        "compare", dataset.name, recorded, source=first.source, schema=first.schema, data_digest=data_digest
    ):
        with session.monitor.stage("Planning"):
            write_task(session.writer, labelled, task, folds, groups, scoring)
            session.writer.write_arrays(methods=np.array([learner.method for learner in learners]))
            plan = Plan(
                Problem(dataset.values, sorted(dataset.categories), task, growth, settings.seed, folds), learners
            )
        inputs = digest(
            "scores", data_digest, folds, scoring.groups, scoring.skipped, replace(settings, folds_file=None), growth
        )
        predictions = _predictions(session, plan, task.truth, folds)
        session.derive(inputs, partial(write_scores, predictions, scoring, settings, session.monitor), plan.units)
    return Comparison(session.store, session.run_id)


def _predictions(
    session: Session, plan: Plan, truth: NDArray[np.bool_], folds: NDArray[np.int32]
) -> Iterator[Predictions]:
    """The learners', and then the floor: each label's frequency in the training set, if there is one, else overall.

    A fold's own training frequency would be lowest where the fold holds most of a label, and so score below chance.
    """
    with session.monitor.stage("Training") as report:
        yield from plan.cross_validate(partial(session.train, report=report))
    training = folds == TRAINING_ONLY
    frequencies = (truth[training] if training.any() else truth).mean(axis=0, keepdims=True).astype(np.float32)
    yield Predictions(FLOOR, np.repeat(frequencies.T, np.count_nonzero(~training), axis=1).T)


def _folds(
    labelled: Labelled, task: Task, groups: NDArray[np.str_] | None, settings: CompareSettings
) -> NDArray[np.int32]:
    """Each example's fold. A test set is the only fold."""
    dataset, examples = labelled.dataset, labelled.dataset.rows
    if labelled.test is not None:
        return np.where(np.arange(examples) < examples - labelled.test.rows, TRAINING_ONLY, 0).astype(np.int32)
    if settings.folds_file is not None:
        folds = datasets.read_folds(settings.folds_file, dataset)
        if len(folds) > 1:
            raise InputError(f"{settings.folds_file} has {len(folds)} repeats, and a comparison takes one. Keep one.")
        if len(np.unique(folds)) < 2:
            raise InputError(f"{settings.folds_file} has one fold, which leaves nothing to train on. Give two or more.")
        folding.check_groups(folds, dataset.groups, str(settings.folds_file))
        folding.check_counts(folds, str(settings.folds_file), folds=(settings.folds, CompareSettings.folds))
    else:
        units, called = (examples, "examples") if groups is None else (len(set(groups)), "groups")
        if units < settings.folds:
            raise InputError(f"{settings.folds} folds need as many {called}, and there are {units}. Lower --folds.")
        if settings.stratify:
            folds = folding.stratify(task.truth, groups, settings.folds, settings.seed)
        else:
            folds = folding.draw(np.full(examples, ""), groups, settings.folds, 1, settings.seed)
    return np.asarray(folds[0], np.int32)


def _recorded(
    labelled: Labelled, settings: CompareSettings, growth: ForestSettings, folds: NDArray[np.int32]
) -> dict[str, Any]:
    recorded = asdict(settings) | asdict(growth) | labelled.reading.changed()
    if len(labelled.training) > 1:
        recorded["data"] = [part.source or "DATA" for part in labelled.training]
    if labelled.test is not None:
        return recorded | {"folds": None, "test": labelled.test.source or "TEST"}
    return recorded | {"folds": len(np.unique(folds))}
