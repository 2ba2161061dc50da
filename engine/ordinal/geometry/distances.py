"""Unbiased squared distances between the class means, with their sampling error."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Rows = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Distances:
    """Between the means of some classes, numbered from 0.

    Attributes
    ----------
    unbiased
        Squared distances, less what sampling adds to them. One can be negative.
    errors
        ``(classes, classes, resamples)``: how each moves when every group's residuals keep or swap their sign at
        random, which is the wild bootstrap.
    noise, independent
        Each mean's sampling variance, summed over the features; and its number of samples, or of groups.
    spectrum
        The shares of the variance within classes that lie along its principal axes.
    """

    unbiased: Floats
    errors: NDArray[np.float32]
    noise: Floats
    independent: NDArray[np.int64]
    spectrum: Floats

    @cached_property
    def floor(self) -> Floats:
        """The standard error of the distance of two classes that do not differ. Less is not told from nothing."""
        spread = np.add.outer(self.noise, self.noise) * np.sqrt(2 * np.square(self.spectrum).sum())
        return np.asarray(np.maximum(spread, 1e-12 * (self.unbiased.max() or 1)))

    @cached_property
    def squared(self) -> Floats:
        """`unbiased`, fit to divide by."""
        return np.maximum(self.unbiased, self.floor)


def distances_of(products: NDArray[Any]) -> NDArray[Any]:
    """Squared distances from inner products, in the last two axes."""
    halves = np.diagonal(products, axis1=-2, axis2=-1)[..., None] - products
    return np.asarray(halves + np.swapaxes(halves, -2, -1))
