"""Rows that are copies of each other. In different folds, one would be tested after its twin was trained on."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from orderwood.datasets.dataset import Dataset
from orderwood.errors import counted
from orderwood.matrices.forms import Matrix, columns_of, dense, is_sparse, row_blocks, stored, used_columns

_PROBED, _VARIED = 24, 5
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


def copied_rows(values: Matrix) -> NDArray[np.intp] | None:
    """For each row, the first that equals it; `None` if chance explains them. Rows of zeros are no copies."""
    rows = np.arange(values.shape[0])
    probe = _same(_probes(values))
    suspects = rows[np.bincount(probe)[probe] > 1]
    first = rows.copy()
    first[suspects] = suspects[_same(row_hashes(values, suspects))]
    for row in np.unique(first[first != rows]).tolist():
        if not np.nan_to_num(stored(values[row : row + 1])).any():
            first[first == row] = rows[first == row]
    equal = _pairs(first)
    return first if equal and equal > _LEEWAY * _pairs_by_chance(values) else None


def _probes(values: Matrix) -> NDArray[np.uint64]:
    """A hash of a few cells of each row: of a sparse row, those at even steps among the stored."""
    if not is_sparse(values):
        return _mixed(values[:, :: 1 + values.shape[1] // _PROBED])
    sizes = np.diff(values.indptr)[:, None]
    places = values.indptr[:-1, None] + sizes * np.arange(_PROBED) // _PROBED
    return _mixed(np.where(sizes, values.indices.take(places, mode="clip"), -1) if values.nnz else sizes)


def _pairs_by_chance(values: Matrix) -> float:
    """If chance makes equal rows, it also makes rows that differ in only one feature or two.

    With n_j pairs that differ only in feature j, and n_jk in only j and k, about n_j n_k / n_jk pairs differ in none.
    """
    if values.shape[1] < 2:
        return np.inf
    sample = values[:: 1 + values.shape[0] // 256]
    used, sample = used_columns(sample) if is_sparse(values) else (np.arange(values.shape[1]), sample)
    sample = np.sort(dense(sample), axis=0)
    changes = np.diff(sample, axis=0) > 0
    middle = changes[len(changes) // 10 : len(changes) - len(changes) // 10]
    varied = used[np.argsort(-changes.sum(axis=0) - 100 * middle.sum(axis=0), kind="stable")[:_VARIED]].tolist()
    rest = row_hashes(values, np.arange(values.shape[0]), varied)
    parts = {at: _mixed(column[:, None], at) for at, column in zip(varied, columns_of(values, varied), strict=True)}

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


def row_hashes(values: Matrix, rows: NDArray[np.intp], without: Sequence[int] = ()) -> NDArray[np.uint64]:
    """They can be compared between matrices of one form."""
    found: list[int] = []
    for some in row_blocks(rows, values.size // values.shape[0]):
        if is_sparse(block := values[some]):
            block.data[np.isin(block.indices, without)] = 0
            block.eliminate_zeros()
            block = np.split(np.column_stack([block.indices, _plain(block.data)]), block.indptr[1:])[:-1]
        else:
            block = np.ascontiguousarray(_plain(block), np.float64)
            block[:, list(without)] = 0
        found += map(xxhash.xxh3_64_intdigest, block)
    return np.array(found, np.uint64)


def _same(hashes: NDArray[np.integer]) -> NDArray[np.intp]:
    _, first, which = np.unique(hashes, return_index=True, return_inverse=True)
    return first[which]


def _pairs(first: NDArray[np.intp]) -> int:
    sizes = np.bincount(first)
    return int((sizes * (sizes - 1) // 2).sum())
