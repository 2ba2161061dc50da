"""Cross-validation folds, as ``(repeats, samples)`` arrays of the fold in which each sample is held out."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from orderwood.datasets.copies import copied_rows, fold_groups
from orderwood.datasets.dataset import Dataset
from orderwood.errors import InputError, counted
from orderwood.keys import seed_from

Folds = NDArray[np.int32]
# In place of a fold: the sample is predicted by a model trained on all samples.
RECLASSIFIED = -1
# More groups of one sample than this are dealt all at once.
_MANY_SINGLES = 256


def draw(strata: NDArray[np.str_], groups: NDArray[np.str_] | None, folds: int, repeats: int, seed: int) -> Folds:
    """Random folds that spread each stratum evenly and keep each group together.

    Each repeat has a stream of its own, so more repeats leave the earlier ones as they were.
    """
    names, codes = np.unique(strata, return_inverse=True)
    if groups is None:
        members = {str(name): np.flatnonzero(codes == code) for code, name in enumerate(names)}
        return np.stack([_deal(members, folds, seed, repeat) for repeat in range(repeats)])
    group_names, group_codes = np.unique(groups, return_inverse=True)
    if len(group_names) < 2:
        raise InputError(
            "All samples are one group, or copies of one row, so nothing could be held out. Check --group."
        )
    counts = np.zeros((len(group_names), len(names)))
    np.add.at(counts, (group_codes, codes), 1)
    streams = (np.random.default_rng(seed_from(seed, "groups", repeat)) for repeat in range(repeats))
    return np.stack([_deal_groups(counts, folds, stream)[group_codes] for stream in streams])


def kept_together(dataset: Dataset, wanted: bool, notify: Callable[[str], None]) -> NDArray[np.str_] | None:
    """The data's groups, joined where they hold copies of a row if that is `wanted`."""
    groups, notices = fold_groups(dataset) if wanted else (dataset.groups, [])
    for notice in notices:
        notify(notice)
    return groups


def straddling(folds: Folds, dataset: Dataset) -> list[str]:
    """A notice, if given folds part the copies of a row."""
    first = copied_rows(dataset.values)
    if first is None or not (parted := np.count_nonzero((folds != folds[:, first]).any(axis=0))):
        return []
    return [f"The given folds part {counted(int(parted), 'sample')} from a copy of it, which flatters the scores."]


def check_counts(folds: Folds, origin: str, /, **asked: tuple[int, int]) -> None:
    """Refuse a number of `folds` or `repeats`, each as (given, default), that folds which were not drawn belie."""
    actual = {"repeats": len(folds), "folds": len(np.unique(folds[0]))}
    for name, (given, default) in asked.items():
        if given not in (default, actual[name]):
            raise InputError(f"--{name} does not apply: {origin} decides the folds. Leave it out.")


def leave_one_out(samples: int, groups: NDArray[np.str_] | None) -> Folds:
    """A fold for each sample, or for each group."""
    codes = np.arange(samples) if groups is None else np.unique(groups, return_inverse=True)[1]
    return codes.astype(np.int32)[None]


def check_groups(folds: Folds, groups: NDArray[np.str_] | None, origin: str) -> None:
    """Refuse folds that put one group on both sides."""
    if groups is None:
        return
    _, first, codes = np.unique(groups, return_index=True, return_inverse=True)
    for repeat, sample in np.argwhere(folds != folds[:, first[codes]])[:1]:
        raise InputError(
            f"{origin} splits the group {str(groups[sample])!r} between folds in repeat {repeat + 1}. "
            "Give each group one fold, or leave out --folds-file."
        )


def _deal(members: dict[str, NDArray[np.intp]], folds: int, seed: int, repeat: int) -> Folds:
    """Deal each stratum's shuffled samples round the folds, going on from where the last stratum ended."""
    assigned = np.empty(sum(map(len, members.values())), np.int32)
    dealt = 0
    for name in sorted(members, key=lambda name: seed_from(seed, "order", name, repeat)):
        rows = np.random.default_rng(seed_from(seed, name, repeat)).permutation(members[name])
        assigned[rows] = (dealt + np.arange(len(rows))) % folds
        dealt += len(rows)
    return assigned


def _deal_groups(counts: NDArray[np.float64], folds: int, stream: np.random.Generator) -> Folds:
    """Give each group to the fold that has least of its strata so far; among equals, to the smallest.

    Large groups tend to go first, since small ones can even out what they leave, but never in a fixed order,
    which would make every repeat the same.
    """
    shares = counts / counts.sum(axis=0)
    sizes = counts.sum(axis=1)
    held, filled = np.zeros((folds, counts.shape[1])), np.zeros(folds)
    assigned = np.empty(len(counts), np.int32)
    order = np.argsort(-sizes * stream.random(len(sizes)))
    single = (sizes[order] == 1) & (np.count_nonzero(sizes == 1) > _MANY_SINGLES)
    for group in order[~single]:
        fold = assigned[group] = np.argmin(held @ shares[group] + filled)
        held[fold] += shares[group]
        filled[fold] += sizes[group] * 1e-9 / len(sizes) ** 2
    singles, totals = order[single], counts.sum(axis=0)
    strata = counts[singles].argmax(axis=1)
    for stratum in np.unique(strata):
        own = singles[strata == stratum]
        ties = np.argsort(np.argsort(filled, kind="stable")) / folds
        places = np.round(held[:, stratum] * totals[stratum]) + np.arange(len(own))[:, None] + ties
        assigned[own] = np.argsort(places.ravel(), kind="stable")[: len(own)] % folds
        filled += np.bincount(assigned[own], minlength=folds) * 1e-9 / len(sizes) ** 2
    return assigned
