"""The settings of the commands that train again after a screen."""

from dataclasses import dataclass

from orderwood.errors import whole_number


@dataclass(frozen=True)
class PermuteSettings:
    """
    Attributes
    ----------
    permutations
        B. No p-value can be below 1 / (1 + B).
    max_nodes
        The work after which the search of one permutation ends. It then counts as at least as good as the data.
    """

    permutations: int = 99
    seed: int = 0
    max_nodes: int = 50_000_000

    def __post_init__(self) -> None:
        whole_number("--permutations", self.permutations, 1)
        whole_number("--seed", self.seed, 0)
        whole_number("--max-nodes", self.max_nodes, 1)


@dataclass(frozen=True)
class BaselineSettings:
    """
    Attributes
    ----------
    top
        How many of the longest cascades to take, best first.
    seed
        Draws the nested dichotomies, and trains the self-organising map.
    """

    top: int = 5
    seed: int = 0

    def __post_init__(self) -> None:
        whole_number("--top", self.top, 1)
        whole_number("--seed", self.seed, 0)
