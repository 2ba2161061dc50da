"""A prediction table from classifiers that the user trained."""

from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from orderwood.errors import InputError
from orderwood.ordinal.table import PredictionTable, pack


def table_from_predictions(labels: ArrayLike, pairs: ArrayLike, predicts_second: ArrayLike) -> PredictionTable:
    """Check held-out predictions of pair classifiers, and pack them.

    Parameters
    ----------
    labels
        Each sample's class. Names are taken as text.
    pairs
        ``(pairs, 2)`` class names, in any order and either way round. Every two classes that occur here need
        exactly one row. A class that occurs in no pair is an external class.
    predicts_second
        ``(pairs, samples)`` or ``(pairs, repeats, samples)``: 1 where the pair's classifier gave the sample to
        the second class of its row in `pairs`, else 0.

    Examples
    --------
    >>> table_from_predictions(["a", "a", "b"], [("b", "a")], [[1, 1, 0]]).assign([0, 1])
    array([[0, 0, 1]], dtype=int32)
    """
    names = _names("labels", labels)
    if names.ndim != 1:
        raise InputError(f"labels has shape {names.shape}. Give one class name for each sample.")
    classes, codes = np.unique(names, return_inverse=True)
    named = tuple(classes.tolist())
    indices = _pair_indices(_names("pairs", pairs), named)
    says_second = _votes(predicts_second, len(indices), len(names))
    ascending = np.sort(indices, axis=1)
    order = np.lexsort(ascending.T[::-1])
    bits = np.stack(
        [pack(says_second[row].astype(np.bool_, copy=False) ^ (indices[row, 0] > indices[row, 1])) for row in order]
    )
    return PredictionTable(named, codes.astype(np.int32), ascending[order], bits)


def _names(what: str, values: ArrayLike) -> NDArray[np.str_]:
    if isinstance(values, np.ndarray) and values.dtype.kind == "U" and (stripped := np.strings.strip(values)).all():
        return stripped
    cells = np.asarray(values, dtype=object)
    names = [(cell.decode() if isinstance(cell, bytes) else str(cell)).strip() for cell in cells.flat]
    for place, (cell, name) in enumerate(zip(cells.flat, names, strict=True)):
        # NaN, NaT and pandas' NA are the values that do not equal themselves.
        if cell is None or not name or str(cell == cell) in ("False", "<NA>"):
            row = np.unravel_index(place, cells.shape or (1,))[0]
            raise InputError(f"{what}[{row}] has no class name. Name the class, or leave that row out.")
    return np.array(names, dtype=np.str_).reshape(cells.shape)


def _pair_indices(pairs: NDArray[np.str_], classes: tuple[str, ...]) -> NDArray[np.int32]:
    if pairs.ndim != 2 or pairs.shape[1] != 2 or not len(pairs):
        raise InputError(f"pairs has shape {pairs.shape}. Give a row of two class names for each classifier.")
    index = {name: code for code, name in enumerate(classes)}
    rows: dict[frozenset[str], int] = {}
    for row, (first, second) in enumerate(pairs.tolist()):
        for name in (first, second):
            if name not in index:
                raise InputError(f"pairs[{row}] names {name!r}, which is not among the labels. Spell them alike.")
        if first == second:
            raise InputError(f"pairs[{row}] names {first!r} twice. A pair is two different classes.")
        earlier = rows.setdefault(frozenset((first, second)), row)
        if earlier != row:
            raise InputError(
                f"pairs[{earlier}] and pairs[{row}] are both {first!r} and {second!r}. "
                "Give each pair once: one classifier serves both directions."
            )
    for first, second in combinations(np.unique(pairs).tolist(), 2):
        if frozenset((first, second)) not in rows:
            raise InputError(
                f"pairs has no row for {first!r} and {second!r}. "
                "Add that classifier's predictions, or leave out every pair of one of the two classes."
            )
    return np.array([[index[name] for name in pair] for pair in pairs.tolist()], np.int32)


def _votes(predicts_second: ArrayLike, pairs: int, samples: int) -> NDArray[np.generic]:
    wanted = f"Give ({pairs} pairs, {samples} samples) or ({pairs} pairs, repeats, {samples} samples)."
    try:
        votes = np.asarray(predicts_second)
    except ValueError as error:
        raise InputError(f"The rows of predicts_second differ in length. {wanted}") from error
    if votes.ndim not in (2, 3) or votes.shape[0] != pairs or votes.shape[-1] != samples or not votes.size:
        raise InputError(f"predicts_second has shape {votes.shape}. {wanted}")
    for row, said in enumerate(votes if votes.dtype != np.bool_ else ()):
        wrong = np.argwhere((said != 0) & (said != 1))
        if len(wrong):
            place = [row, *wrong[0].tolist()]
            raise InputError(
                f"predicts_second{place} is {votes.item(*place)!r}. "
                "Give 1 where the classifier chose the second class of its pair, and 0 where it chose the first."
            )
    return votes.reshape(pairs, -1, samples)
