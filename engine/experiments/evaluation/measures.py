"""What each kind of model is scored by."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from orderwood.datasets.dataset import Annotations, Dataset
from orderwood.errors import InputError, some
from orderwood.experiments.comparing.rows import write_namespaces
from orderwood.experiments.comparing.scoring import scoring_of
from orderwood.experiments.comparing.settings import ScoreSettings
from orderwood.experiments.core.classified import write_confusion
from orderwood.experiments.core.derived import Write
from orderwood.experiments.models.cascade import CascadeModel
from orderwood.experiments.models.hierarchy import HierarchyModel
from orderwood.hierarchy.dag import ROOT, Hierarchy, LabelSets
from orderwood.hierarchy.measures.bootstrap import Estimate
from orderwood.hierarchy.measures.cafa import information_accretion
from orderwood.hierarchy.measures.scores import score
from orderwood.ordinal.cascades.trends import ranks
from orderwood.ordinal.cascades.trust import LEVEL, independent_samples, interval

Groups = NDArray[np.str_] | None
Notify = Callable[[str], None]


class Measure(NamedTuple):
    measure: str
    value: float | None
    lower: float | None = None
    upper: float | None = None


def of_cascade(model: CascadeModel, dataset: Dataset, groups: Groups, write: Write, notify: Notify) -> list[Measure]:
    assert dataset.labels is not None
    names, codes = np.unique(dataset.labels, return_inverse=True)
    classes, length = list(dict.fromkeys([*model.order, *names.tolist()])), len(model.order)
    truth = np.array([classes.index(name) for name in names])[codes]
    if not (own := truth < length).any():
        raise InputError(
            f"{dataset.name} has none of the model's classes, {some(model.order)}, but {some(classes[length:])}. "
            "Check --label, or rename them."
        )
    values, independent = model.numbers(dataset.values), independent_samples(truth, groups, len(classes))
    said = model.cascade.places(values)
    sensitivities = write_confusion(write, classes, truth, said[None], independent, length)
    seen = np.flatnonzero(~np.isnan(sensitivities))
    if len(seen) < length:
        notify(f"No sample has the class {some(sorted({*model.order} - {*names}))}, so no score covers it.")
    overall = independent_samples(np.zeros(own.sum(), np.int32), None if groups is None else groups[own], 1)
    rows = [
        _least("min_sensitivity", sensitivities[seen], independent[seen]),
        _least("accuracy", np.array([np.mean(said[own] == truth[own])]), overall),
    ]
    if not model.is_tree and len(seen) > 1:
        rows.append(_rank_correlation(model.cascade.positions(values)[own], truth[own], overall.item()))
    return rows


def _least(name: str, shares: NDArray[np.float64], independent: NDArray[np.float64]) -> Measure:
    lower, upper = interval(shares[None], independent[None])
    return Measure(name, float(shares.min()), lower.item(), upper.item())


def _rank_correlation(positions: NDArray[np.float64], places: NDArray[np.intp], independent: float) -> Measure:
    """Spearman's, with Bonett and Wright's interval."""
    from scipy.special import ndtri

    value = float(np.asarray(np.corrcoef(ranks(np.array([positions, places]))))[0, 1]) if np.ptp(positions) else 0.0
    if independent <= 3:
        return Measure("position_correlation", value, -1.0, 1.0)
    margin = ndtri((1 + LEVEL) / 2) * np.sqrt((1 + value**2 / 2) / (independent - 3))
    bounds = np.tanh(np.arctanh(np.clip(value, -1 + 1e-12, 1 - 1e-12)) + np.array([-margin, margin]))
    return Measure("position_correlation", value, *bounds.tolist())


def of_hierarchy(
    model: HierarchyModel, dataset: Dataset, groups: Groups, settings: ScoreSettings, write: Write, notify: Notify
) -> list[Measure]:
    """The areas cover the cohort's most specific labels, and all the model's leaves, so that predicting one costs."""
    annotations, own = _in_model(model, dataset, notify), len(model.hierarchy)
    hierarchy, truth = annotations.hierarchy, annotations.label_sets
    ends, wanted = model.hierarchy.path_ends(truth.only(is_own := np.arange(len(hierarchy)) < own)), is_own.copy()
    wanted[:own] = (ends.counts() > 0) | (model.hierarchy.parent_sets.counts() == 0)
    trivial = np.isin(hierarchy.names, model.trivial) | annotations.is_root
    if not (wanted & ~trivial)[truth.labels].any():
        raise InputError(f"{dataset.name} has none of the model's labels, such as {some(hierarchy.names)}. Check them.")
    scoring = scoring_of(
        annotations,
        truth,
        settings,
        notify,
        accretion=lambda: [_accretion(model, annotations)],
        wanted=wanted,
        trivial=trivial,
        ends=model.labels.ends * (model.labels.single_path and int(hierarchy.path_ends(truth).sizes.max()) == 1),
        groups=groups,
    )
    confidences = np.zeros(truth.shape, np.float32, order="F")
    for rows, block in model.fitted.blocks(dataset.values):
        confidences[rows, :own] = block
    scores = score(confidences, scoring)
    write_namespaces(write, model.algorithm, scores, scoring)
    frequencies = np.broadcast_to(annotations.namespaces.frequencies(truth).astype(np.float32), truth.shape)
    precision, floor = scores.estimates["pooled_ap"], score(frequencies, scoring, floor=True).estimates["pooled_ap"]
    lead = Estimate(precision.value - floor.value, precision.resampled - floor.resampled)

    def with_interval(name: str, estimate: Estimate, least: float, allowance: float = 0) -> Measure:
        bounds = scoring.bootstrap.interval(estimate, least, 1, allowance)
        return Measure(name, estimate.value, *(() if np.isnan(bounds[0]) else bounds))

    others = {name: scores.overall[name] for name in ("mean_auprc", "mean_auc", "fmax")}
    if scores.levels:
        others["leaf_accuracy"] = scores.overall["leaf_accuracy"]
        others |= {f"accuracy_at_level_{at}": value for at, value in enumerate(scores.levels["accuracy"], 1)}
    return [
        with_interval("pooled_ap", precision, 0),
        with_interval("lead_over_frequency", lead, -1, floor.allowance),
        *(Measure(name, None if np.isnan(value) else value) for name, value in others.items()),
    ]


def _in_model(model: HierarchyModel, dataset: Dataset, notify: Notify) -> Annotations:
    """The cohort's labels in the model's hierarchy, which is followed by those below it that the model lacks."""
    assert dataset.annotations is not None
    theirs, sets = dataset.annotations.hierarchy, dataset.annotations.label_sets
    index, parents, places, unknown = dict(model.hierarchy.index), list(model.hierarchy.parents), list[int](), []
    for name, above, count in zip(theirs.names, theirs.parents, sets.counts(), strict=True):
        known = tuple(sorted(places[parent] for parent in above if parent != ROOT and places[parent] != ROOT))
        if name not in index and count:
            if known:
                index[name] = len(index)
                parents.append(known)
            else:
                unknown.append(name)
        places.append(index.get(name, ROOT))
    if unknown:
        notify(f"Not scored, since the model does not have them: {some(unknown)}.")
    if added := list(index)[len(model.hierarchy) :]:
        notify(f"Labels that the model does not have count as missed, but not in the areas: {some(added)}.")
    hierarchy, sets = Hierarchy(tuple(index), tuple(parents)), sets.where(np.array(places)[sets.labels] != ROOT)
    truth = hierarchy.close(LabelSets.from_cells(sets.examples, np.array(places)[sets.labels], (len(sets), len(index))))
    return Annotations(hierarchy, truth, None, dataset.annotations.roots, model.labels.tops or dataset.annotations.tops)


def _accretion(model: HierarchyModel, annotations: Annotations) -> NDArray[np.float64]:
    """That of training, where a label that it lacked had as many chances as the rarest of its parents."""
    hierarchy, own = annotations.hierarchy, len(model.hierarchy)
    if not model.labels.accretion:
        return information_accretion(hierarchy, annotations.label_sets)[0]
    counts = [*model.labels.counts, *[0] * (len(hierarchy) - own)]
    chances = [min(counts[parent] for parent in parents) for parents in hierarchy.parents[own:]]
    return np.append(model.labels.accretion, np.log2(np.add(chances, 1)))
