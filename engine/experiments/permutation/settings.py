"""The options of the permutation test."""

from dataclasses import dataclass
from typing import Annotated

from orderwood.options import Option, Options, Seed


@dataclass(frozen=True, kw_only=True)
class PermuteSettings(Options):
    """A permutation whose search ends early counts as at least as good as the data."""

    title = "Permutation"

    permutations: Annotated[int, Option("How many. No p-value is below 1 / (1 + this).", "N", least=1)] = 99
    seed: Seed = 0
    max_nodes: Annotated[int, Option("End each search after this much work.", "N", least=1)] = 50_000_000
