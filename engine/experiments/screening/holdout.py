"""Set samples aside before a screen, and have the pair classifiers predict them."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from orderwood.errors import InputError
from orderwood.experiments.core.folds import RECLASSIFIED
from orderwood.experiments.screening.pairs import PairJob
from orderwood.keys import seed_from
from orderwood.matrices.forms import Matrix

# A class with fewer samples, or groups, than this could not be cross-validated, so the holdout leaves it this many.
_LEFT = 2
# Few groups make uneven splits, so they get several draws, of which the most even is taken.
_GROUPS_TRIED = 1000


def split(labels: NDArray[np.str_], groups: NDArray[np.str_] | None, fraction: float, seed: int) -> NDArray[np.bool_]:
    """True for about `fraction` of each class, in whole groups."""
    if groups is None:
        held = np.zeros(len(labels), np.bool_)
        for name in np.unique(labels).tolist():
            rows = np.random.default_rng(seed_from(seed, "holdout", name)).permutation(np.flatnonzero(labels == name))
            held[rows[: min(max(round(fraction * len(rows)), 1), max(len(rows) - _LEFT, 0))]] = True
    else:
        codes, group_codes = (np.unique(names, return_inverse=True)[1] for names in (labels, groups))
        counts = np.zeros((group_codes.max() + 1, codes.max() + 1))
        np.add.at(counts, (group_codes, codes), 1)
        stream, shares = np.random.default_rng(seed_from(seed, "holdout")), counts / counts.sum(axis=0)
        draws = (_split_groups(shares, fraction, stream) for _ in range(1 + _GROUPS_TRIED // len(counts)))
        held = min(draws, key=lambda draw: float(np.abs(draw @ shares - fraction).sum()))[group_codes]
    if not held.any():
        raise InputError(
            f"Nothing can be held out: each class keeps {_LEFT} {'samples' if groups is None else 'groups'} for the "
            "screen, and that takes them all. Leave out --holdout."
        )
    return held


def final_job(job: PairJob, values: Matrix, held: NDArray[np.bool_]) -> PairJob:
    """Trains each pair once, on the samples that `job` screens, and predicts all `values`. Has no held-out label."""
    labels = np.full(len(held), len(job.classes), np.int32)
    labels[~held] = job.labels
    folds = np.full((1, len(held)), RECLASSIFIED, np.int32)
    return replace(job, trainer=replace(job.trainer, values=values), labels=labels, folds=folds)


def _split_groups(shares: NDArray[np.float64], fraction: float, stream: np.random.Generator) -> NDArray[np.bool_]:
    """In random order, take each group that brings the classes' shares nearer; then one for each class with none."""
    present = shares > 0
    held, taken, left = np.zeros(len(shares), np.bool_), np.zeros(shares.shape[1]), present.sum(axis=0)
    order = stream.permutation(len(shares))
    for filling in (False, True):
        for group in order[~held[order]]:
            own = present[group]
            nearer = shares[group] @ (2 * (taken - fraction) + shares[group]) < 0
            if ((taken[own] == 0).any() if filling else nearer) and (left[own] > _LEFT).all():
                held[group] = True
                taken += shares[group]
                left -= own
    return held
