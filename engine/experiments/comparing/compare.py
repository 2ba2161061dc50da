"""Compare the hierarchical algorithms on the same folds, and store the confidences and their measures."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from orderwood import datasets
from orderwood.datasets.dataset import Annotations
from orderwood.errors import InputError
from orderwood.experiments.comparing.result import Comparison
from orderwood.experiments.comparing.rows import write_matrix, write_scores, write_task
from orderwood.experiments.comparing.scoring import scoring_of
from orderwood.experiments.comparing.settings import FLOOR, CompareSettings, ScoreSettings
from orderwood.experiments.core import folds as folding
from orderwood.experiments.core.labelled import Labelled, OfGrouped, load_labelled
from orderwood.experiments.core.session import Session
from orderwood.experiments.core.settings import Resources
from orderwood.hierarchy.folds import stratify
from orderwood.hierarchy.forest.settings import ForestSettings
from orderwood.hierarchy.learners.classifiers import learners_of
from orderwood.hierarchy.learners.decompositions import Task
from orderwood.hierarchy.learners.plan import Plan
from orderwood.hierarchy.learners.protocol import TRAINING_ONLY, Problem
from orderwood.hierarchy.measures.cafa import information_accretion
from orderwood.hierarchy.measures.scores import Predictions, Scoring
from orderwood.keys import digest
from orderwood.options import Option, takes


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
    learners = learners_of(settings.algorithms, settings.classifier, settings.params)
    if test is not None and (settings.folds_file is not None or settings.folds != CompareSettings.folds):
        raise InputError("--test takes the place of cross-validation. Leave out --test, or --folds and --folds-file.")
    session = Session(given)
    with session.monitor.stage("Reading"):
        labelled = load_labelled(given, given.groups, test)
    labelled.check_size(
        "A comparison", max(learner.waiting_bytes() for learner in learners) + (4 if test is None else 8)
    )
    dataset, task, notify = labelled.dataset, labelled.task(growth.weight_base), session.monitor.notice
    for notice in dataset.notices:
        notify(notice)
    joins = not (given.split_copies or settings.folds_file or test is not None)
    groups = folding.kept_together(dataset, joins, notify)
    folds = _folds(labelled, task, groups, settings)
    for notice in folding.straddling(folds[None], dataset) if settings.folds_file else ():
        notify(notice)
    scoring, held_out = _scoring(labelled, task, folds, groups, settings, notify), folds != TRAINING_ONLY
    names, data_digest, first = [learner.name for learner in learners], labelled.digest(), labelled.training[0]
    recorded = _recorded(labelled, settings, growth, folds) | {"ranked": names}
    with session.recording(
        "compare", dataset.name, recorded, source=first.source, schema=first.schema, data_digest=data_digest
    ):
        with session.monitor.stage("Planning"):
            examples = (labelled.test or dataset).ids, folds[held_out], None if groups is None else groups[held_out]
            write_task(session.writer, dataset, scoring, task.most_specific, *examples)
            write_matrix(session.writer.write, "truth_lists", scoring.truth)
            session.writer.write_arrays(methods=np.array([learner.method for learner in learners]))
            problem = Problem(
                dataset.values, sorted(dataset.categories), task, growth, settings.seed, folds, groups=groups
            )
            plan = Plan(problem, learners)
        scored = scoring.bootstrap.groups, scoring.scored, scoring.counted, scoring.accretion, scoring.namespaces.names
        inputs = digest(
            "scores", data_digest, folds, *scored, replace(ScoreSettings.of(settings), ia=None), growth, names
        )
        predictions = _predictions(session, plan, labelled.annotations, folds)
        work = partial(write_scores, predictions, names, scoring, settings.rank_by or "pooled-ap", session.monitor)
        session.derive(inputs, work, plan.units)
    return Comparison(session.store, session.run_id)


def _scoring(
    labelled: Labelled,
    task: Task,
    folds: NDArray[np.int32],
    groups: NDArray[np.str_] | None,
    settings: CompareSettings,
    notify: Callable[[str], None],
) -> Scoring:
    """A label is learnable if training had an example of it whenever one was held out."""
    sets, held_out = task.label_sets, folds != TRAINING_ONLY
    truth = sets.take(held_out)
    spread = sum(np.sign(sets.take(folds == fold).counts()) for fold in np.unique(folds))
    tested = np.unique(folds[held_out])
    return scoring_of(
        labelled.annotations,
        truth,
        settings,
        notify,
        accretion=lambda: information_accretion(task.hierarchy, sets, [folds != fold for fold in tested]),
        wanted=settings.score_labels == "all" or np.isin(np.arange(sets.width), task.most_specific),
        ends=task.most_specific * task.is_single_path,
        folds=folds[held_out],
        groups=None if groups is None else groups[held_out],
        learnable=spread - np.sign(truth.counts()) > 0,
    )


def _predictions(
    session: Session, plan: Plan, annotations: Annotations, folds: NDArray[np.int32]
) -> Iterator[Predictions]:
    """The learners', and then the floor: each label's frequency in the training set, if there is one, else overall.

    A fold's own training frequency would be lowest where the fold holds most of a label, and so score below chance.
    """
    with session.monitor.stage("Training") as report:
        yield from plan.cross_validate(partial(session.train, report=report))
    training, sets = folds == TRAINING_ONLY, annotations.label_sets
    frequencies = annotations.namespaces.frequencies(sets.take(training) if training.any() else sets)
    yield Predictions(FLOOR, np.broadcast_to(frequencies.astype(np.float32), (np.sum(~training), sets.width)))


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
            folds = stratify(task.label_sets, groups, settings.folds, settings.seed)[None]
        else:
            folds = folding.draw(np.full(examples, ""), groups, settings.folds, 1, settings.seed)
    return np.asarray(folds[0], np.int32)


def _recorded(
    labelled: Labelled, settings: CompareSettings, growth: ForestSettings, folds: NDArray[np.int32]
) -> dict[str, Any]:
    given = [one if isinstance(one, str) else " ".join(repr(one).split()) for one in settings.classifier]
    recorded = vars(settings) | {"classifier": given} | asdict(growth) | labelled.reading.changed()
    if len(labelled.training) > 1:
        recorded["data"] = [part.source or "DATA" for part in labelled.training]
    if labelled.test is not None:
        return recorded | {"folds": None, "test": labelled.test.source or "TEST"}
    return recorded | {"folds": len(np.unique(folds))}
