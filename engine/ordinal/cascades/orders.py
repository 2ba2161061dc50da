"""Many class orders of one length, as the rows of an array: rank them, look them up, and find the maximal ones."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orderwood.ordinal.table import pack_words

Orders = NDArray[np.integer[Any]]  # (orders, length) class indices

_RIVALS_AT_ONCE = 4096
_ROWS_AT_ONCE = 8192


def keys(orders: Orders) -> NDArray[np.int64]:
    """A number for each row, which compare exactly as the rows do. They mean nothing outside one call."""
    base = int(orders.max(initial=1)) + 1
    key, span = np.zeros(len(orders), np.int64), 1
    for column in orders.T:
        if span * base >= 2**63:
            distinct, key = np.unique(key, return_inverse=True)
            span = len(distinct)
        key *= base
        key += column
        span *= base
    return key


def among(orders: Orders, others: Orders) -> NDArray[np.bool_]:
    """Which rows of `orders` are rows of `others`."""
    if not len(others) or not len(orders):
        return np.zeros(len(orders), np.bool_)
    sought, known = np.split(keys(np.concatenate([orders, others])), [len(orders)])
    known.sort()
    return np.asarray(known.take(np.searchsorted(known, sought), mode="clip") == sought)


def best_first(orders: Orders, scores: NDArray[np.float64], limit: int | None = None) -> NDArray[np.intp]:
    """The rows with the highest scores, ties in class order."""
    rows = np.arange(len(orders))
    if limit is not None and 0 < limit < len(rows):
        rows = np.flatnonzero(scores >= np.partition(scores, -limit)[-limit])
    return rows[np.lexsort((keys(orders[rows]), -scores[rows]))][:limit]


def steps(orders: Orders, classes: int) -> NDArray[np.intp]:
    """``(orders, length - 1)``: each pair of neighbours, as ``earlier * classes + later``."""
    return orders[:, :-1].astype(np.intp) * classes + orders[:, 1:]


def pairs_in(blocks: Sequence[Orders], classes: int) -> NDArray[np.int32]:
    """The pair classifiers that these orders need, as `PredictionTable.pairs` lists them."""
    used = np.zeros((classes, classes), np.bool_)
    for orders in blocks:
        used[orders[:, :-1], orders[:, 1:]] = True
    return np.argwhere(np.triu(used | used.T)).astype(np.int32)


def maximal(orders: Orders, longer: Iterable[Orders]) -> NDArray[np.bool_]:
    """Which orders are a subsequence of none of the `longer` ones, which are read only as far as needed.

    One more class would not be enough to try: a cascade can be part of one that is longer by two while nothing in
    between passes.
    """
    alive = np.arange(len(orders))
    for rivals in longer:
        if rivals.shape[1] == orders.shape[1] + 1 and len(rivals) > _RIVALS_AT_ONCE:
            for place in range(rivals.shape[1]):
                alive = alive[~among(orders[alive], np.delete(rivals, place, axis=1))]
        else:
            for start in range(0, len(rivals), _RIVALS_AT_ONCE):
                alive = alive[~_contained(orders[alive], rivals[start : start + _RIVALS_AT_ONCE])]
        if not len(alive):
            break
    found = np.zeros(len(orders), np.bool_)
    found[alive] = True
    return found


def compact(codes: NDArray[np.intp], size: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The distinct `codes`, all below `size`, and each code's place among them; `np.unique` without the sort."""
    used = np.zeros(size, np.bool_)
    used[codes] = True
    return np.flatnonzero(used), (np.cumsum(used) - 1)[codes]


def _contained(orders: Orders, rivals: Orders) -> NDArray[np.bool_]:
    """An order is part of a rival that has each of its steps the same way round. Each step has a bit per rival."""
    classes = int(max(orders.max(initial=0), rivals.max())) + 1
    place = np.full((classes, len(rivals)), -1, np.int16)
    place[rivals, np.arange(len(rivals))[:, None]] = np.arange(rivals.shape[1])
    used, step_of = compact(steps(orders, classes), classes**2)
    earlier, later = place[used // classes], place[used % classes]
    holds = pack_words((earlier >= 0) & (earlier < later))
    found = np.zeros(len(orders), np.bool_)
    for start in range(0, len(orders), _ROWS_AT_ONCE):
        rows = np.arange(start, min(start + _ROWS_AT_ONCE, len(orders)))
        common = holds[step_of[rows, 0]]
        for step in range(1, step_of.shape[1]):
            common &= holds[step_of[rows, step]]
            if step.bit_count() == 1:  # now and then, drop the orders that no rival is left for
                open_still = common.any(axis=1)
                rows, common = rows[open_still], common[open_still]
        found[rows] = common.any(axis=1)
    return found
