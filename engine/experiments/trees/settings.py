"""The options of a tree."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from orderwood.experiments.core.settings import Preprocessing
from orderwood.options import Option, Options, Seed

_SCALE = Option("`pair` divides each feature by its deviation within the classes.", choices=("none", "pair"))


@dataclass(frozen=True, kw_only=True)
class Rooted(Options):
    """Where a tree begins."""

    title = "Tree"

    root: Annotated[str | None, Option("The class from which the tree of the classes is directed.", "CLASS")] = None


@dataclass(frozen=True, kw_only=True)
class TreeSettings(Preprocessing, Rooted):
    """The tree of a screen takes all but the root from that screen."""

    classes: Annotated[Sequence[str], Option("Only these classes of DATA.", "NAME", "--class")] = ()
    scale: Annotated[str, _SCALE] = "none"
    seed: Seed = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        root = None if self.root is None else str(self.root).strip()
        self._set(root=root, classes=tuple(str(name).strip() for name in self.classes))
