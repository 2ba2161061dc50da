"""Rows that are copies of each other. In different folds, one would be tested after its twin was trained on."""

from itertools import combinations
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from orderwood.datasets.dataset import Dataset
from orderwood.errors import counted

_PROBED, _VARIED = 24, 5
_CELLS_AT_ONCE = 1 << 22
# Chance explains up to so many times the equal pairs that are expected.
_LEEWAY = 3


def fold_groups(dataset: Dataset) -> tuple[NDArray[np.str_] | None, list[str]]:
    """The groups that no fold may split: the data's own, joined where they hold copies of one row. With a notice."""
    first = copied_rows(dataset.values)
    if first is None:
        return dataset.groups, []
    own = np.arange(1, len(first) + 1).astype(str) if dataset.groups is None else dataset.groups
    names, codes = np.unique(own, return_inverse=True)
    if (codes == codes[first]).all():
        return dataset.groups, []
    leader = np.arange(len(names))
    while (leader[codes] != leader[codes[first]]).any():
        least = np.minimum(leader[codes], leader[codes[first]])
        for side in (codes, codes[first]):
            np.minimum.at(leader, side, least)
    copies = np.flatnonzero(first != np.arange(len(first)))
    example = f"sample {copies[0] + 1:,} equals sample {first[copies[0]] + 1:,}"
    notice = f"Copies of a row stay in one fold: {counted(len(copies), 'sample')} ({example}). See --split-copies."
    return (names if dataset.groups is not None else np.char.add("row ", names))[leader[codes]], [notice]


def copied_rows(values: NDArray[np.floating]) -> NDArray[np.intp] | None:
    """For each row, the first that equals it; `None` if chance explains them. Rows of zeros are no copies."""
    rows = np.arange(len(values))
    probe = _same(_mixed(values[:, :: 1 + values.shape[1] // _PROBED]))
    suspects = rows[np.bincount(probe)[probe] > 1]
    first = rows.copy()
    first[suspects] = suspects[_same(_hashes(values, suspects, []))]
    for row in np.unique(first[first != rows]).tolist():
        if not np.nan_to_num(values[row]).any():
            first[first == row] = rows[first == row]
    equal = _pairs(first)
    return first if equal and equal > _LEEWAY * _pairs_by_chance(values) else None


def _pairs_by_chance(values: NDArray[np.floating]) -> float:
    """If chance makes equal rows, it also makes rows that differ in only one feature or two.

    With n_j pairs that differ only in feature j, and n_jk in only j and k, about n_j n_k / n_jk pairs differ in none.
    """
    if values.shape[1] < 2:
        return np.inf
    sample = np.sort(values[:: 1 + len(values) // 256], axis=0)
    changes = np.diff(sample, axis=0) > 0
    middle = changes[len(changes) // 10 : len(changes) - len(changes) // 10]
    varied = np.argsort(-changes.sum(axis=0) - 100 * middle.sum(axis=0), kind="stable")[:_VARIED].tolist()
    rest = _hashes(values, np.arange(len(values)), varied)
    parts = {column: _mixed(values[:, [column]], column) for column in varied}

    def agreeing_but_for(*columns: int) -> int:
        return _pairs(_same(rest + sum(parts[column] for column in varied if column not in columns)))

    equal = agreeing_but_for()
    one = {column: agreeing_but_for(column) - equal for column in varied}
    two = sum(agreeing_but_for(j, k) - one[j] - one[k] - equal for j, k in combinations(varied, 2))
    return sum(one[j] * one[k] for j, k in combinations(varied, 2)) / max(two, 1)


def _plain(values: NDArray[Any]) -> NDArray[Any]:
    """One pattern of bits for zero, and one for a missing value."""
    return np.where(np.isnan(values), np.inf, values + 0)


def _mixed(values: NDArray[Any], seed: int = 0) -> NDArray[np.uint64]:
    """A quick hash of each row of a few columns."""
    bits = _plain(values).astype(np.float64).view(np.uint64)
    factors = np.random.default_rng(seed).integers(2**63, size=values.shape[1], dtype=np.uint64) | np.uint64(1)
    bits = (bits ^ bits >> np.uint64(32)) * factors
    return np.asarray(((bits ^ bits >> np.uint64(29)) * factors).sum(axis=1, dtype=np.uint64))


def _hashes(values: NDArray[Any], rows: NDArray[np.intp], without: list[int]) -> NDArray[np.uint64]:
    found: list[int] = []
    for some in np.array_split(rows, 1 + len(rows) * values.shape[1] // _CELLS_AT_ONCE):
        block = np.ascontiguousarray(_plain(values[some]))
        block[:, without] = 0
        found += map(xxhash.xxh3_64_intdigest, block)
    return np.array(found, np.uint64)


def _same(hashes: NDArray[np.integer]) -> NDArray[np.intp]:
    _, first, which = np.unique(hashes, return_index=True, return_inverse=True)
    return first[which]


def _pairs(first: NDArray[np.intp]) -> int:
    sizes = np.bincount(first)
    return int((sizes * (sizes - 1) // 2).sum())
