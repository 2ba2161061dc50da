"""Normalisation and principal components: fitted without labels, and kept with a run and its models."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from orderwood.errors import InputError
from orderwood.jit.options import Floats
from orderwood.keys import digest
from orderwood.matrices.forms import Matrix, filled, for_stored, has_missing, stored, stored_blocks, with_stored
from orderwood.matrices.products import means, product, weighted_sums
from orderwood.ordinal.preprocessing import counts

# Part of the memo's key: raise it whenever the same data could be transformed otherwise.
VERSION = 1
NONE, LOG, COUNTS = "none", "log", "counts"
# The components come from at most so many samples, by subspace iteration with at least so many spare directions.
MOST_SAMPLES, _SPARE = 20_000, 10
_SMALL_SIDE, _SMALL_CELLS = 256, 1 << 26
# Totals whose deciles are within this ratio have been scaled already, as RPKM and TPM are.
_LEVEL_TOTALS = 1.5
_PREFIX = "transform_"


def _nothing() -> NDArray[np.float32]:
    return np.empty(0, np.float32)


@dataclass(frozen=True, eq=False)
class Transform:
    """By default it changes nothing.

    Attributes
    ----------
    total, shares
        For `COUNTS`: what each sample is scaled to, and each feature's usual share of that, for where it is missing.
    sequencing
        Whether the data that it was fitted on was plainly sequencing data.
    centre, axes, key
        The mean and the ``(features, components)`` directions, if any; and a digest of all that decided them.
    """

    normalisation: str = NONE
    total: float = 0.0
    shares: NDArray[np.float32] = field(default_factory=_nothing)
    sequencing: bool = False
    centre: NDArray[np.float32] = field(default_factory=_nothing)
    axes: NDArray[np.float32] = field(default_factory=_nothing)
    key: str = ""

    @classmethod
    def normalising(cls, values: Matrix, asked: str, sequencing: bool) -> Self:
        """`asked` may be ``auto``."""
        if asked == NONE or (asked == "auto" and not sequencing):
            return cls(sequencing=sequencing)
        totals = counts.totals_of(values)
        low, median, high = np.quantile(totals[totals > 0], [0.1, 0.5, 0.9]) if (totals > 0).any() else (1, 1, 1)
        if asked == LOG or (asked == "auto" and high < _LEVEL_TOTALS * low and not counts.is_whole(values)):
            return cls(LOG, sequencing=sequencing)
        levels = means(values)
        return cls(COUNTS, float(np.float32(median)), (levels / (levels.sum() or 1)).astype(np.float32), sequencing)

    def with_components(self, normalised: Matrix, count: int, seed: int, values_digest: bytes) -> Self:
        if count > (most := min(normalised.shape[0] - 1, normalised.shape[1], MOST_SAMPLES - 1)):
            raise InputError(f"--components is {count:,}, and these samples and features have {most:,}. Lower it.")
        centre, axes = (own.astype(np.float32) for own in _principal_axes(normalised, count, seed))
        return replace(self, centre=centre, axes=axes, key=digest(values_digest, count, seed).hex())

    @property
    def components(self) -> int | None:
        return self.axes.shape[1] if self.axes.size else None

    def keyed(self, values_digest: bytes) -> bytes:
        """What stands for the transformed values in the memo."""
        if self.normalisation == NONE and not self.components:
            return values_digest
        return digest(VERSION, values_digest, self.normalisation, self.total, self.key)

    def apply(self, values: Matrix) -> Matrix:
        return self.projected(self.normalised(values))

    def normalised(self, values: Matrix, overwrite: bool = False) -> Matrix:
        """In single precision, so that the type in which counts were stored makes no difference."""
        if self.normalisation == NONE:
            return values
        if counts.is_negative(values):
            raise InputError(f"--normalise {self.normalisation} takes no negative values, and the data has some.")
        scales = self._scales(values) if self.normalisation == COUNTS else np.ones(values.shape[0], np.float32)
        given = stored(values)
        found = given if overwrite and given.dtype == np.float32 else np.empty(given.shape, np.float32)
        for rows, part in stored_blocks(values):
            np.multiply(given[part], for_stored(values, rows, scales), out=found[part], dtype=np.float32)
            np.log(np.add(found[part], 1, out=found[part]), out=found[part])  # vectorised, unlike log1p
        return with_stored(values, found)

    def _scales(self, values: Matrix) -> NDArray[np.float32]:
        totals, known = counts.totals_of(values), np.ones(values.shape[0])
        if has_missing(values):
            missing = with_stored(values, np.isnan(stored(values)).astype(np.float32))
            known -= product(missing, self.shares.astype(np.float64))
        return np.asarray(self.total * np.maximum(known, 0) / np.where(totals > 0, totals, 1), np.float32)

    def projected(self, values: Matrix) -> Matrix:
        """A missing value counts as the mean."""
        if not self.components:
            return values
        return product(filled(values, self.centre), self.axes) - self.centre.astype(np.float64) @ self.axes

    def on_features(self, weights: Floats) -> Floats:
        """The weights of a linear model of the components, as weights of the features. Each is a row."""
        return np.asarray(weights @ self.axes.T) if self.components else weights

    def arrays(self) -> dict[str, NDArray[Any]]:
        changes = self.normalisation != NONE or self.components
        return {_PREFIX + name: np.asarray(value) for name, value in vars(self).items() if changes}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], features: int) -> Self:
        """Raises `ValueError` for arrays that make no sense."""
        own = {name.removeprefix(_PREFIX): value for name, value in arrays.items() if name.startswith(_PREFIX)}
        fields: dict[str, Any] = {name: value if value.ndim else value.item() for name, value in own.items()}
        found = cls(**fields)
        width, scaled = found.components or 0, found.normalisation == COUNTS
        shapes = (features * scaled,), (features * bool(width),), (features, width) if width else (0,)
        for array, shape in zip((found.shares, found.centre, found.axes), shapes, strict=True):
            if np.shape(array) != shape or not np.isfinite(array).all():
                raise ValueError("its normalisation or components do not fit its features")
        if found.normalisation not in (NONE, LOG, COUNTS) or not 0 <= found.total < np.inf:
            raise ValueError("its normalisation is not known")
        return found


def _principal_axes(values: Matrix, count: int, seed: int) -> tuple[Floats, Floats]:
    """The mean, and the axes, each with its largest entry positive. They are exact where either side is small."""
    stream, centre = np.random.default_rng(seed), means(values)
    rows, values = np.sort(stream.permutation(values.shape[0])[:MOST_SAMPLES]), filled(values, centre)
    side, cells = min(len(rows), len(centre)), len(rows) * len(centre)
    width = side if side <= _SMALL_SIDE else min(side, -(-(count + _SPARE) // 16) * 16)
    scores = np.eye(side) if len(rows) == width else stream.standard_normal((len(rows), width))
    for _ in range(1 if width == side else 12 if cells <= _SMALL_CELLS else 3):
        scores /= np.linalg.norm(scores, axis=0) + 1e-300
        axes = np.linalg.qr(weighted_sums(values, scores.T, rows).T - np.outer(centre, scores.sum(axis=0))).Q
        axes = axes.astype(np.float32)
        scores = product(values, axes, rows) - centre @ axes
    axes = axes @ np.linalg.eigh(scores.T @ scores).eigenvectors[:, : -count - 1 : -1]
    return centre, axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(count)])
