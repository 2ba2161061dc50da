"""The decisions of linear models, each on the samples of its own fold."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from orderwood.jit.options import Floats, Ints, read_only
from orderwood.matrices.forms import Matrix, is_sparse
from orderwood.matrices.products import members, product
from orderwood.ordinal.svm.kernels import decide

_FEATURES_AT_ONCE = 1024


def decisions_of(values: Matrix, centre: Floats, models: Floats, folds: NDArray[np.int32], model_of: Ints) -> Floats:
    """``(repeats, samples)``, of ``models[model_of[repeat, fold]]`` on centred samples. A dense NaN is the centre."""
    if is_sparse(values):
        moved = np.column_stack([models[:, :-1], models[:, -1] - models[:, :-1] @ centre])
        return np.asarray(sparse_decisions(values, folds, [moved], [model_of])[0])
    decisions, row = np.zeros(folds.shape), np.empty(min(len(centre), _FEATURES_AT_ONCE) or 1)
    decide(read_only(values), centre, np.ascontiguousarray(models), read_only(folds), model_of, row, decisions)
    return decisions


def sparse_decisions(
    values: Matrix, folds: NDArray[np.int32], models: Sequence[NDArray[np.floating]], model_of: Sequence[Ints]
) -> Floats:
    """``(pairs, repeats, samples)``, from the `models` and the `model_of` of each pair.

    The models of all pairs in one fold make one product, which takes little longer than that of one pair.
    """
    decisions = np.empty((len(models), *folds.shape), models[0].dtype)
    for repeat, fold_of in enumerate(folds):
        for fold, tested in enumerate(members(fold_of + 1, int(fold_of.max()) + 2), -1):
            if len(tested):
                own = np.array([of_pair[at[repeat, fold]] for of_pair, at in zip(models, model_of, strict=True)])
                decisions[:, repeat, tested] = product(values, own[:, :-1].T, tested).T + own[:, -1:]
    return decisions
