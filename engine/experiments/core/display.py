"""What results inherit: data frames, the display in a notebook, and the way to their figures.

Each plot method draws on `ax`, or on a new figure of a fitting size that pyplot does not know, and returns the axes.
"""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeAlias

from orderwood.registry import DISPLAYS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Ax: TypeAlias = "Axes | None"
Drawn: TypeAlias = "Axes"


class Displayed:
    """For a result with a ``table`` method."""

    def to_pandas(self, *name: str) -> Any:
        """`table` as a pandas data frame."""
        return self.table(*name).to_pandas()  # type: ignore[attr-defined]

    def to_polars(self, *name: str) -> Any:
        """`table` as a polars data frame."""
        return import_module("polars").from_arrow(self.table(*name))  # type: ignore[attr-defined]

    def _repr_html_(self) -> Any:
        return DISPLAYS.find("notebook")(self)

    def _plot(self, name: str, ax: Ax, *arguments: Any, **options: Any) -> Drawn:
        drawn: Drawn = DISPLAYS.find(name)(self, *arguments, **options).on(ax)
        return drawn


def plot_method(name: str, about: str) -> Callable[..., Drawn]:
    """The method that draws the figure of this name."""

    def plot(self: Displayed, ax: Ax = None) -> Drawn:
        return self._plot(name, ax)

    plot.__doc__ = about
    return plot
