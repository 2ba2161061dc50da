"""The arrangement test: do the class means lie along paths more than means at random places would?

Under the null, means differ only as the samples of one class do, magnified. The statistic is the length of their
minimum spanning tree, over the mean distance of all pairs. That is short for a star or for clades too, so the same
draws also say how straight a path of the tree gets by chance, which those do not exceed.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orderwood.ordinal.geometry.distances import Distances, Floats, distances_of
from orderwood.ordinal.geometry.tree import spanning_edges

ALPHA = 0.05
# Draws of the null for up to so many classes.
_DRAWS = {12: 999, 32: 199}
_LEAST_DRAWS, _VALUES_AT_ONCE = 99, 1 << 20
# The means lie in a subspace if one axis has this many times the variance of the next, and the rest this share in all.
_CLIFF, _REST = 10, 0.03


class Arrangement(NamedTuple):
    """`critical` is the straightness that a path must exceed to be unlikely, even as the best of all paths."""

    p_value: float
    critical: float


def arrangement(distances: Distances, seed: int) -> Arrangement:
    """Where the means fill only a few of the dimensions, they must also beat random places in those few."""
    if len(distances.noise) < 3:
        return Arrangement(np.nan, np.inf)
    length, stream = _statistics(distances.squared[None])[0, 0], np.random.default_rng(seed)
    nulls = [(distances.spectrum, distances.noise)]
    if 2 <= (rank := _subspace(distances.unbiased)) < 1 / np.square(distances.spectrum).sum():
        nulls.append((np.full(rank, 1 / rank), np.zeros_like(distances.noise)))
    p_value = critical = 0.0
    for spectrum, noise in nulls:
        null = np.hstack([_statistics(squared) for squared in _draws(distances, spectrum, noise, stream)])
        draws = null.shape[1]
        p_value = max(p_value, (1 + int((null[0] <= length).sum())) / (1 + draws))
        critical = max(critical, float(np.sort(null[1])[-round(ALPHA * (1 + draws))]))
    return Arrangement(p_value, critical)


def advance(across: NDArray[Any], first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    """How much farther two steps lead than the longer of them: log 4 on an even line, log 2 at a right angle.

    Unlike the gain, it is near 0 where one step is far the shorter, whichever way that points. So clades score little.
    """
    return np.asarray(np.log(across / np.maximum(first, second)))


def straightness(advances: Floats) -> Floats:
    """Of each row, the sum over the root of their number, so that a long path does not win by its length.

    The largest is left out, since the centre of a star gives one too. Among three classes it is all there is.
    """
    if advances.shape[1] == 1:
        return advances[:, 0]
    return np.asarray((advances.sum(axis=1) - advances.max(axis=1)) / np.sqrt(advances.shape[1] - 1))


def _statistics(squared: NDArray[Any]) -> Floats:
    """For a stack of matrices: the tree's length, and the best straightness of its paths.

    As each class joins the tree, its path to every other is its parent's and one step more.
    """
    count, classes = squared.shape[:2]
    each, others = np.arange(count), np.arange(classes)
    # For the path from i to j: the class after i, its turns, the sum of their advances, and the largest.
    (following, turns), inside = np.zeros((2, *squared.shape), np.int16), np.zeros((count, classes), np.bool_)
    sums, tops = np.zeros(squared.shape, np.float32), np.full(squared.shape, -np.inf, np.float32)
    length, best = np.zeros((2, count))
    inside[:, 0] = True
    for new, parent in spanning_edges(squared):
        step, onward = squared[each, new, parent], following[each, parent]
        beyond = inside & (others != parent[:, None])
        advances = advance(squared[each, new], step[:, None], squared[each, parent])
        advances = np.take_along_axis(advances, onward, axis=1)
        total = sums[each, new] = sums[each, :, new] = np.where(beyond, sums[each, parent] + advances, 0)
        top = tops[each, new] = tops[each, :, new] = np.where(beyond, np.maximum(tops[each, parent], advances), -np.inf)
        many = turns[each, new] = turns[each, :, new] = (turns[each, parent] + 1) * beyond
        following[each, :, new] = np.where(beyond, following[each, :, parent], new[:, None])
        following[each, new] = parent[:, None]
        inside[each, new] = True
        length += step
        trimmed = total - np.where(beyond & (classes > 3), top, 0)
        best = np.maximum(best, (trimmed / np.sqrt(np.maximum(many - 1, 1))).max(axis=1))
    return np.array([length / (squared.sum(axis=(1, 2)) - np.trace(squared, axis1=1, axis2=2)), best])


def _draws(
    distances: Distances, spectrum: Floats, noise: Floats, stream: np.random.Generator
) -> Iterator[NDArray[np.float32]]:
    """Stacks of distances as they would be estimated for Gaussian means, as far apart on average as the true ones."""
    classes, floor = len(noise), distances.floor.astype(np.float32)
    draws = next((draws for most, draws in _DRAWS.items() if classes <= most), _LEAST_DRAWS)
    variance = max(distances.unbiased.sum() / (2 * classes * (classes - 1)), 0)
    deviations = np.sqrt(np.outer(variance + noise, spectrum)).astype(np.float32)
    bias, step = np.add.outer(noise, noise).astype(np.float32), 1 + _VALUES_AT_ONCE // classes**2
    for start in range(0, draws, step):
        means = stream.standard_normal((min(step, draws - start), *deviations.shape), np.float32) * deviations
        yield np.maximum(distances_of(means @ means.swapaxes(1, 2)) - bias, floor)


def _subspace(squared: Floats) -> int:
    """The few dimensions that hold the means, or 0."""
    products = (squared.mean(axis=0) + squared.mean(axis=1, keepdims=True) - squared.mean() - squared) / 2
    variances = np.linalg.eigvalsh(products)[::-1]
    holding = np.cumsum(variances)[:-1] >= (1 - _REST) * variances.sum()
    ranks = np.flatnonzero((holding & (variances[:-1] > _CLIFF * np.abs(variances[1:])))[: len(squared) - 3])
    return int(ranks[0]) + 1 if len(ranks) else 0
