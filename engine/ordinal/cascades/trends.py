"""The features that rise or fall along the whole of an order.

A marker of one end correlates with the order too. So each half of the order is tested alone, the middle class being in
both, and a feature counts only as much as in its weaker half.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orderwood.matrices.forms import Matrix, dense, is_sparse
from orderwood.ordinal.cascades.trust import Floats

FDR = 0.05
_MOST_FOLDS, _VALUES_AT_ONCE = 10, 1 << 21


def trends(
    values: Matrix, places: NDArray[Any], groups: NDArray[Any] | None, folds: NDArray[Any]
) -> dict[str, NDArray[Any]]:
    """Columns with a row for each feature. `places` count from 0, and are -1 for a sample outside the order.

    A sample's value is its rank, and a missing one is passed over. The samples of a class in one group count as one,
    with their mean rank. Stability is the share of `folds` without which the feature is found too, the same way round.
    """
    rows, length = np.flatnonzero(places >= 0), int(places.max()) + 1
    fold_of = np.unique(folds[rows], return_inverse=True)[1] % _MOST_FOLDS
    group_of = np.arange(len(rows)) if groups is None else np.unique(groups[rows], return_inverse=True)[1]
    _, first, cell_of = np.unique(group_of * length + places[rows], return_index=True, return_inverse=True)
    count = int(fold_of.max()) + 1
    parts = _sums(values, rows, cell_of, (fold_of * length + places[rows])[first], count * length)
    sums = np.concatenate(list(parts), axis=2).reshape(3, count, length, -1)
    total = sums.sum(axis=1)
    trend, p_value = _weaker_half(total)
    others = [_weaker_half(total - sums[:, fold]) for fold in range(count)]
    found = [(own * trend > 0) & (false_discovery_rates(p) <= FDR) for own, p in others]
    correlation = correlations(total)[0]
    with np.errstate(invalid="ignore"):
        steps = (np.diff(total[1] / total[0], axis=0) * correlation > 1e-9).sum(axis=0)
    columns = {"trend": trend, "correlation": correlation, "steps": steps, "stability": np.mean(found, axis=0)}
    return columns | {"p_value": p_value, "fdr": false_discovery_rates(p_value)}


def false_discovery_rates(p_values: Floats) -> Floats:
    """Benjamini and Hochberg's."""
    falling, rates = np.argsort(-p_values), np.empty(len(p_values))
    rates[falling] = np.minimum.accumulate(p_values[falling] * len(rates) / np.arange(len(rates), 0, -1))
    return rates


def _sums(
    values: Matrix, rows: NDArray[Any], cell_of: NDArray[Any], part_of: NDArray[Any], parts: int
) -> Iterator[Floats]:
    """For some features at a time, ``(3, parts, features)``: the cells that have a value, its sum, and its squares'."""
    from scipy import sparse

    cells = sparse.csr_array((np.ones(len(rows)), (cell_of, np.arange(len(rows)))))
    gather = sparse.csr_array((np.ones(len(part_of)), (part_of, np.arange(len(part_of)))), (parts, len(part_of)))
    step, own = 1 + _VALUES_AT_ONCE // len(rows), values[rows].tocsc() if is_sparse(values) else values
    for start in range(0, values.shape[1], step):
        block = dense(own[:, start : start + step]) if is_sparse(values) else values[rows, start : start + step]
        known = block == block
        sizes = cells @ known.astype(float)
        means = cells @ np.where(known, ranks(np.ascontiguousarray(block.T)).T, 0) / np.maximum(sizes, 1)
        yield np.array([gather @ (sizes > 0).astype(float), gather @ means, gather @ means**2])


def ranks(rows: NDArray[np.floating]) -> Floats:
    """Within each row, from 0, with the mean rank for equals. NaN comes last."""
    order, found = np.argsort(rows, axis=1), np.empty(rows.shape)
    ascending, is_first = np.take_along_axis(rows, order, axis=1), np.ones(rows.shape, np.bool_)
    is_first[:, 1:] = ascending[:, 1:] != ascending[:, :-1]
    starts = np.flatnonzero(is_first)
    sizes = np.diff(starts, append=rows.size)
    np.put_along_axis(found, order, np.repeat(starts % rows.shape[1] + (sizes - 1) / 2, sizes).reshape(rows.shape), 1)
    return found


def halves(sums: Floats) -> tuple[Floats, Floats]:
    """Of ``(3, places, features)``: how many values there are, their sum, and their squares'."""
    return sums[:, : sums.shape[1] // 2 + 1], sums[:, (sums.shape[1] - 1) // 2 :]


def _weaker_half(sums: Floats) -> tuple[Floats, Floats]:
    """The lesser correlation of the two halves, or 0 if they disagree; and the p-value that both go that way."""
    from scipy.special import stdtr

    own, cells = np.moveaxis(np.array([correlations(half) for half in halves(sums)]), 1, 0)
    sizes, freedom = np.minimum(np.abs(own), 1 - 1e-12), np.maximum(cells - 2, 1e-9)
    p_values = 2 * stdtr(freedom, -sizes * np.sqrt(freedom / (1 - sizes**2)))
    agree = own.prod(axis=0) > 0
    trend = np.where(agree, np.sign(own[0]) * sizes.min(axis=0), 0.0)
    return trend, np.where(agree & (cells > 2).all(axis=0), p_values.max(axis=0), 1.0)


def correlations(sums: Floats) -> tuple[Floats, Floats]:
    """Of the values with the places, or 0 where either is constant; and the number of cells."""
    (counts, totals, squares), places = sums, np.arange(sums.shape[1])
    cells, total = counts.sum(axis=0), totals.sum(axis=0)
    centre = places @ counts / np.maximum(cells, 1)
    spread = squares.sum(axis=0) - total**2 / np.maximum(cells, 1)
    scale = np.where(spread > 1e-10 * squares.sum(axis=0), spread, 0) * (places**2 @ counts - cells * centre**2)
    return np.where(scale > 1e-9, (places @ totals - centre * total) / np.sqrt(np.maximum(scale, 1e-9)), 0.0), cells
