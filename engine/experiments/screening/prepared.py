"""The features as a screen or a tree takes them: as numbers, normalised, and perhaps as principal components."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from orderwood.datasets.dataset import Dataset
from orderwood.errors import InputError, quoted
from orderwood.experiments.core.settings import Preprocessing
from orderwood.keys import digest, seed_from
from orderwood.matrices.forms import Matrix, columns_of, compressed, dense, is_sparse
from orderwood.ordinal.preprocessing import counts
from orderwood.ordinal.preprocessing.counts import Depths
from orderwood.ordinal.preprocessing.transform import COUNTS, LOG, NONE, Transform
from orderwood.runtime.monitor import Monitor

Held = NDArray[np.bool_] | None


def numeric_features(dataset: Dataset) -> tuple[Matrix, tuple[str, ...]]:
    """The values and their names, with a 0/1 feature for each level of a nominal one."""
    if not dataset.categories:
        return dataset.values, dataset.feature_names
    numeric = [at for at in range(len(dataset.feature_names)) if at not in dataset.categories]
    blocks, names = [dataset.values[:, numeric]], [dataset.feature_names[at] for at in numeric]
    nominal, form = sorted(dataset.categories), compressed if is_sparse(dataset.values) else dense
    for at, codes in zip(nominal, columns_of(dataset.values, nominal), strict=True):
        levels = dataset.categories[at]
        blocks.append(form(np.where(np.isnan(codes[:, None]), np.nan, codes[:, None] == np.arange(len(levels)))))
        names += [f"{dataset.feature_names[at]}={level}" for level in levels]
    if is_sparse(dataset.values):
        from scipy import sparse

        return compressed(sparse.hstack(blocks)), tuple(names)
    return np.ascontiguousarray(np.hstack(blocks)), tuple(names)


def screened_rows(values: Matrix, held: Held) -> Matrix:
    return values if held is None else values[~held]


@dataclass(frozen=True, eq=False)
class Prepared:
    """Nothing here was fitted on a held-out sample.

    Attributes
    ----------
    values, for_means
        All samples; and the screened ones as their class means are taken, at one depth where `depths` differ.
    given_digest, own_digest
        Of all the values as they were given; and what stands for the screened ones in the memo.
    """

    values: Matrix
    for_means: Matrix
    feature_names: tuple[str, ...]
    transform: Transform
    depths: Depths | None
    given_digest: bytes
    own_digest: bytes

    @classmethod
    def of(
        cls, dataset: Dataset, asked: Preprocessing, classes: Sequence[str], seed: int, held: Held, monitor: Monitor
    ) -> Self:
        """`classes` are those whose depths matter; none means all."""
        if dataset.categories and asked.normalise in (COUNTS, LOG):
            raise InputError(f"--normalise {asked.normalise} takes no nominal features. Give them to --ignore.")
        given, names = numeric_features(dataset)
        seen, given_digest = screened_rows(given, held), digest(given)
        seen_digest = given_digest if held is None else digest(seen)
        transform = Transform.normalising(seen, asked.normalise, not dataset.categories and counts.is_sequencing(seen))
        if text := _DONE.get(transform.normalisation):
            why = "The values look like sequencing data, so " if asked.normalise == "auto" else "As asked, "
            monitor.notice(why + text.format(total=transform.total) + _OTHERWISE * (asked.normalise == "auto"))
        every, labels = np.unique(screened_rows(dataset.labels, held), return_inverse=True)
        labels = np.where(np.isin(every, classes or every)[labels], labels, -1)
        depths = thinned = None
        if transform.normalisation == COUNTS or (transform.sequencing and transform.normalisation == NONE):
            depths = Depths.differing(counts.totals_of(seen), labels)
        if depths is not None:
            if transform.normalisation == COUNTS and counts.is_whole(seen):
                thinned = transform.normalised(depths.thinned(seen, labels, seed_from(seed, "depth")), overwrite=True)
            monitor.notice(_of_depths(depths, every.tolist(), thinned is not None))
        values = transform.normalised(given)
        if asked.components is not None:
            with monitor.stage("Finding the components"):
                transform = transform.with_components(screened_rows(values, held), asked.components, seed, seen_digest)
                values = transform.projected(values)
        for_means = screened_rows(values, held) if thinned is None else transform.projected(thinned)
        return cls(values, for_means, names, transform, depths, given_digest, transform.keyed(seen_digest))

    def recorded(self) -> dict[str, Any]:
        """The settings, with what ``auto`` chose."""
        return {"normalise": self.transform.normalisation, "components": self.transform.components}

    def arrays(self) -> dict[str, Any]:
        depths = {} if self.depths is None else {"depths": self.depths.by_class}
        return {"feature_names": self.feature_names} | self.transform.arrays() | depths


_DONE = {
    COUNTS: "each sample was normalised to the median total of {total:,.0f} counts, and log(1 + x) was taken.",
    LOG: "they were normalised to log(1 + x).",
}
_OTHERWISE = " --normalise none leaves them as they are."


def _of_depths(depths: Depths, names: list[str], thinned: bool) -> str:
    low, high = (int(pick(depths.by_class)) for pick in (np.nanargmin, np.nanargmax))
    return (
        f"The classes differ in sequencing depth, from {depths.by_class[low]:,.0f} counts a sample in "
        f"{quoted(names[low])} to {depths.by_class[high]:,.0f} in {quoted(names[high])}."
    ) + f" For progressions and the tree, their counts were thinned at random to {depths.least:,.0f}." * thinned
