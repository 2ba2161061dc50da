"""The options of the other architectures."""

from dataclasses import dataclass
from typing import Annotated

from orderwood.options import Option, Options, Seed


@dataclass(frozen=True, kw_only=True)
class BaselineSettings(Options):
    """The seed draws the nested dichotomies, and trains the self-organising map."""

    title = "Baseline"

    top: Annotated[int, Option("How many of the longest cascades, best first.", "N", least=1)] = 5
    seed: Seed = 0
