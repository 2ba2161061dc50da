"""The geometry of a screen's classes, for orders that are numbered among all the classes of its data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orderwood.ordinal.geometry.shape import Geometry, Orders


@dataclass(frozen=True, eq=False)
class Shapes:
    """`members` are the classes that `geometry` has, ascending. `shown` is whether the screen found a progression."""

    geometry: Geometry
    members: NDArray[Any]
    shown: bool

    def of(self, orders: Orders) -> NDArray[np.str_]:
        return self.geometry.shapes(np.searchsorted(self.members, orders), self.shown)

    def columns(self, orders: Orders) -> dict[str, NDArray[Any]]:
        return {"shape": self.of(orders), "gains": self.geometry.gains(np.searchsorted(self.members, orders))}
