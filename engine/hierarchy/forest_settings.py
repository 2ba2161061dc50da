"""The settings of a forest of predictive clustering trees. Importing this module loads no compiler."""

from dataclasses import dataclass
from math import isqrt
from numbers import Real

from orderwood.errors import InputError, whole_number

# Part of every memo key: raise it whenever the same data, settings and seed would give other trees.
KERNEL_VERSION = 1

_LARGEST_COUNT = 1_000_000_000


@dataclass(frozen=True)
class ForestSettings:
    """How a forest is grown.

    Attributes
    ----------
    trees
        The number of trees.
    features_per_node
        How many features each node draws; `None` for the square root of their number, rounded up.
    min_leaf
        The least number of bootstrap draws on each side of a split.
    max_depth
        The most splits between the root and a leaf; `None` for no limit.
    weight_base
        A top label weighs 1, and any other this much times the mean of its parents.
    random_thresholds
        Try one random split of each drawn feature instead of its best (extremely randomised trees).
    """

    trees: int = 500
    features_per_node: int | None = None
    min_leaf: int = 2
    max_depth: int | None = None
    weight_base: float = 0.75
    random_thresholds: bool = False

    def __post_init__(self) -> None:
        for name in ("trees", "features_per_node", "min_leaf", "max_depth"):
            if (value := getattr(self, name)) is not None or getattr(ForestSettings, name) is not None:
                object.__setattr__(self, name, whole_number(name, value, 1, _LARGEST_COUNT))
        base: object = self.weight_base
        if not isinstance(base, Real) or not 0 < float(base) <= 10:
            raise InputError(f"weight_base is {base!r}. Give a number above 0 and at most 10, such as 0.75.")
        if self.random_thresholds not in (False, True):
            raise InputError(f"random_thresholds is {self.random_thresholds!r}. Give True or False.")
        object.__setattr__(self, "weight_base", float(base))
        object.__setattr__(self, "random_thresholds", bool(self.random_thresholds))

    def features_drawn(self, features: int) -> int:
        """How many of `features` each node draws."""
        return min(features, self.features_per_node or isqrt(max(features - 1, 0)) + 1)
