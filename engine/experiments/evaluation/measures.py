"""What each kind of model is scored by."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orderwood.datasets.dataset import Dataset
from orderwood.errors import InputError, some
from orderwood.experiments.comparing.settings import CompareSettings
from orderwood.experiments.core.classified import write_confusion
from orderwood.experiments.core.derived import Write
from orderwood.experiments.models.cascade import CascadeModel
from orderwood.experiments.models.hierarchy import HierarchyModel
from orderwood.hierarchy.measures import bootstrap
from orderwood.hierarchy.measures.scores import Curve, score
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


def of_hierarchy(model: HierarchyModel, dataset: Dataset, groups: Groups, notify: Notify) -> list[Measure]:
    """Over the model's leaves, and the labels that are most specific in the cohort."""
    hierarchy, truth = model.hierarchy, _truth(model, dataset, notify)
    skipped = np.isin(hierarchy.names, model.trivial)
    scored = np.isin(np.arange(len(hierarchy)), [*hierarchy.most_specific(truth), *_leaves(model)]) & ~skipped
    if not (own := truth[:, scored]).any():
        raise InputError(f"{dataset.name} has none of the model's labels, such as {some(hierarchy.names)}. Check them.")
    confidences = model.fitted.confidences(dataset.values).astype(np.float32)
    scores = score(confidences, truth, hierarchy, scored, skipped, ())
    codes = np.arange(len(truth)) if groups is None else np.unique(groups, return_inverse=True)[1]
    frequencies = np.broadcast_to(own.mean(axis=0), own.shape)
    floor, precision = Curve.of(frequencies, own), scores.curve.average_precision
    tally = bootstrap.tally(confidences[:, scored], own, scores.curve, codes)

    def lead(name: str, rival: float, its_tally: Any) -> Measure:
        pair = {"model": precision, "rival": rival}, {"model": tally, "rival": its_tally}
        [gap] = bootstrap.gaps(*pair, CompareSettings.resamples, LEVEL, 0)
        value, margin = precision - rival, gap.high - gap.gap
        bounds = np.clip([value - margin, value + margin], -1 if rival else 0, 1).tolist()
        return Measure(name, value, *(() if np.isnan(margin) else bounds))

    others = ((name, scores.overall[name]) for name in ("mean_auprc", "mean_auc", "fmax"))
    return [
        lead("pooled_ap", 0.0, 0 * tally),  # over predicting nothing
        lead("lead_over_frequency", floor.average_precision, bootstrap.tally(frequencies, own, floor, codes)),
        *(Measure(name, None if np.isnan(value) else value) for name, value in others),
    ]


def _truth(model: HierarchyModel, dataset: Dataset, notify: Notify) -> NDArray[np.bool_]:
    """Examples by the model's labels."""
    assert dataset.annotations is not None
    index, carried = model.hierarchy.index, dataset.annotations.label_sets.dense()
    truth, unknown = np.zeros((len(carried), len(index)), np.bool_, order="F"), []
    for name, column in zip(dataset.annotations.hierarchy.names, carried.T, strict=True):
        if name in index:
            truth[:, index[name]] = column
        elif column.any():
            unknown.append(name)
    if unknown:
        notify(f"Not scored, since the model does not have them: {some(unknown)}.")
    return model.hierarchy.lift(truth)


def _leaves(model: HierarchyModel) -> list[int]:
    """A leaf that no example has is scored too, so that predicting it costs."""
    return [label for label in range(len(model.hierarchy)) if label not in model.hierarchy.children]
