"""The settings of a forest of predictive clustering trees. Importing this module loads no compiler."""

from dataclasses import dataclass
from functools import partial
from math import isqrt
from numbers import Real
from typing import Annotated

from orderwood.errors import InputError
from orderwood.options import Option, Options

# Part of every memo key: raise it whenever the same data, settings and seed would give other trees.
KERNEL_VERSION = 1

_count = partial(Option, metavar="N", least=1, most=1_000_000_000)


@dataclass(frozen=True, kw_only=True)
class ForestSettings(Options):
    """How a forest is grown."""

    title = "Forest"

    trees: Annotated[int, _count("The trees in each forest.")] = 500
    features_per_node: Annotated[
        int | None, _count("The features drawn at each node. Default: the square root of their number, rounded up.")
    ] = None
    min_leaf: Annotated[int, _count("The fewest bootstrap draws on each side of a split.")] = 2
    max_depth: Annotated[int | None, _count("The most splits between the root and a leaf. Default: no limit.")] = None
    weight_base: Annotated[
        float, Option("In the baseline, a label weighs this times the mean of its parents.", "X")
    ] = 0.75
    random_thresholds: Annotated[bool, Option("Try one random split of each drawn feature (extra trees).")] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        base: object = self.weight_base
        if not isinstance(base, Real) or not 0 < float(base) <= 10:
            raise InputError(f"--weight-base must be above 0 and at most 10, such as 0.75, not {base!r}.")
        if self.random_thresholds not in (False, True):
            raise InputError(f"--random-thresholds must be True or False, not {self.random_thresholds!r}.")
        self._set(weight_base=float(base), random_thresholds=bool(self.random_thresholds))

    def features_drawn(self, features: int) -> int:
        """How many of `features` each node draws."""
        return min(features, self.features_per_node or isqrt(max(features - 1, 0)) + 1)
