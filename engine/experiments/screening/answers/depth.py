"""Whether an order of classes follows how deeply they were sequenced."""

from collections.abc import Sequence

import numpy as np

from orderwood.experiments.screening.answers.predictions import StoredPredictions
from orderwood.ordinal.cascades.trends import ranks
from orderwood.terminal import cell

# The rank correlation of the depths with the order, and the ratio of the depths at its ends.
_FOLLOWS, _ENDS = 0.8, 1.5


def following_depth(stored: StoredPredictions, orders: Sequence[Sequence[int]]) -> list[str]:
    """A sentence for the first of `orders` that does. A run keeps its classes' depths only where they differ."""
    for depths in stored.run.store.arrays(stored.run.run_id, "depths").values():
        for order in orders:
            own = depths[list(order)]
            if len(order) < 3 or not abs(np.log(own[0] / own[-1])) >= np.log(_ENDS):
                continue
            if abs(np.corrcoef(np.vstack([ranks(own[None]), np.arange(len(own))]))[0, 1]) >= _FOLLOWS - 1e-9:
                return [
                    f"The order {cell([stored.classes[at] for at in order])} follows sequencing depth, from "
                    f"{own[0]:,.0f} to {own[-1]:,.0f} counts a sample. Depth alone can make classes pass as a cascade."
                ]
    return []
