"""The folds of one pair of classes."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from orderwood.jit.options import Floats, Ints


class HeldOut(NamedTuple):
    """Which rows each model goes without: for each (repeat, fold) in `models`, where ``folds[repeat] == fold``."""

    folds: NDArray[np.int32]
    models: Ints

    @classmethod
    def nothing(cls, rows: int) -> "HeldOut":
        return cls(np.zeros((1, rows), np.int32), np.array([[0, 1]]))

    def only(self, chosen: Any) -> "HeldOut":
        return HeldOut(self.folds, self.models[chosen])

    @property
    def are_slight(self) -> bool:
        """Whether the first model goes without hardly any rows, as in leave-one-out."""
        return bool(np.count_nonzero(~self.training(0)) <= 3)

    def training(self, chosen: int | slice = slice(None)) -> NDArray[np.bool_]:
        """True for the rows that one model, or each of several, is trained on."""
        models = self.models[chosen]
        return np.asarray(self.folds[models[..., 0]] != models[..., 1:])

    def balanced(self, signs: Floats) -> Iterator[tuple[Ints, Floats]]:
        """The models that train on equal class sizes, with signs by which the two classes weigh the same in them."""
        sizes = np.array([np.bincount(signs[self.training(at)] > 0, minlength=2) for at in range(len(self.models))])
        for own in np.unique(sizes, axis=0):
            weights = own.mean() / np.maximum(own, 1)
            yield np.flatnonzero((sizes == own).all(axis=1)), signs * weights.take(signs > 0)
