"""The options of a test of gene sets."""

from dataclasses import dataclass
from typing import Annotated, Any

from orderwood.options import Option, Options, Seed

_DRAWS = Option("At most this many random sets for each. Default: 9,999, or 100 times the sets.", "N", least=1)


@dataclass(frozen=True, kw_only=True)
class GeneSetSettings(Options):
    """The random sets of a gene set end early, once it is clearly no better than they are."""

    title = "Gene sets"

    gmt: Annotated[Any, Option("The sets, as a GMT file. In Python, also a dict of lists.", "FILE")] = None
    min_genes: Annotated[int, Option("Score only sets of which this many genes are found.", "N", least=1)] = 3
    draws: Annotated[int | None, _DRAWS] = None
    seed: Seed = 0
