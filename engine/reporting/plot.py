"""A figure with its caption, the house style, and the heat map that several figures share."""

import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import matplotlib as mpl
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, LinearSegmentedColormap, Normalize, to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.transforms import ScaledTranslation
from numpy.typing import NDArray

from orderwood.registry import DISPLAYS
from orderwood.reporting.render import inline, render
from orderwood.reporting.text import SIZE, foreign, literal, width

Maker = TypeVar("Maker", bound=Callable[..., "Plot"])

# Okabe and Ito's colours, which stay apart in the common kinds of colour blindness; wine replaces their pale yellow.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#222222", "#882255")
BLUE, ORANGE, RED = COLOURS[0], COLOURS[1], COLOURS[5]
INK, GREY, PALE = "#222222", "#6b7280", "#e5e7eb"
BLUES = LinearSegmentedColormap.from_list("blues", ["#edf3fa", "#9ecae9", "#08457e"])
TWO_SIDED = LinearSegmentedColormap.from_list("two-sided", [BLUE, "#f7f7f7", ORANGE])
MOST_SHAPES = 1500  # more cells or points than this become an image inside a vector file

_STYLE = {
    "font.size": SIZE,
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "text.color": INK,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": SIZE + 1,
    "axes.axisbelow": True,
    **{f"{axis}tick.{name}": value for axis in "xy" for name, value in (("color", GREY), ("labelcolor", INK))},
    "lines.linewidth": 1.3,
    "lines.markersize": 4.5,
    "savefig.bbox": "tight",
    "savefig.dpi": 300,
    "savefig.pad_inches": 0.12,
    "svg.fonttype": "none",  # text stays text, which the viewer draws with the fonts it has
    "svg.hashsalt": "orderwood",
}


@contextmanager
def _styled(**more: Any) -> Iterator[None]:
    with mpl.style.context(["default", _STYLE, more]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ .* missing|Matplotlib currently does not support")
        yield


class Plate(Figure):
    """A figure that is saved in the house style, with room for its labels."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        # Journals ask for TrueType, but only Type 3 can embed every kind of font.
        with _styled(**{"pdf.fonttype": 3 if self.foreign() else 42}):
            super().savefig(*arguments, **options)

    def foreign(self) -> dict[str, bool]:
        return foreign("".join(text.get_text() for text in self.findobj(Text)))

    def svg(self) -> str:
        stream = io.StringIO()
        self.savefig(stream, format="svg", dpi=300, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
        return stream.getvalue()


class _ShownAxes(Axes):
    def _repr_html_(self) -> str:
        assert isinstance(self.figure, Plate)
        return render("notebook.html", run=None, svg=inline(self.figure.svg()))


@dataclass(frozen=True)
class Plot:
    """`size` is that of the axes, in points. A `rigid` plot needs that room, and shrinks its type where it has less."""

    name: str
    title: str
    caption: str
    size: tuple[float, float]
    draw: Callable[[Axes], None]
    rigid: bool = False

    def on(self, ax: Axes | None) -> Axes:
        if ax is None:
            return self.plate().axes[0]
        self.draw(ax)
        zoom = min(np.divide(ax.bbox.size, self.size)) * 72 / ax.figure.dpi
        if self.rigid and zoom < 1:
            for text in ax.findobj(Text):
                text.set_fontsize(float(text.get_fontsize()) * zoom)
            for line in ax.findobj(Line2D):
                line.set(linewidth=line.get_linewidth() * zoom, markersize=line.get_markersize() * zoom)
        return ax

    def plate(self) -> Plate:
        with _styled():
            plate = Plate(figsize=(self.size[0] / 72, self.size[1] / 72))
            self.draw(plate.add_axes((0, 0, 1, 1), axes_class=_ShownAxes))
        return plate


def figure(make: Maker) -> Maker:
    """Let results reach a figure by its function's name."""
    DISPLAYS[make.__name__] = make
    return make


def legend(ax: Axes, *handles: Any, below: float = 30, columns: int = 3, **options: Any) -> None:
    """A legend `below` points under the axes, where it hides nothing."""
    place = ax.transAxes + ScaledTranslation(0, -below / 72, ax.figure.dpi_scale_trans)
    options |= {"handles": list(handles)} if handles else {}
    options = {"frameon": False, "fontsize": SIZE, "title_fontsize": SIZE, "columnspacing": 1.4} | options
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, 0), bbox_transform=place, ncols=columns, **options)


def ink_on(colour: Any) -> str:
    return "white" if np.dot(to_rgb(colour), (0.3, 0.59, 0.11)) < 0.53 else INK


def name_rows(ax: Axes, names: Sequence[str], right: Sequence[str] = (), heading: str = "") -> None:
    """Names for rows 0, 1, ... from the top, and a second column with its `heading` on the right."""
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.set_yticks(range(len(names)), names, fontsize=SIZE, **literal(*names))
    ax.tick_params(axis="y", length=0)
    beside: dict[str, Any] = {"xytext": (6, 0), "textcoords": "offset points", "fontsize": SIZE, **literal(*right)}
    for row, text in enumerate(right):
        ax.annotate(text, (1, row), xycoords=("axes fraction", "data"), va="center_baseline", **beside)
    if heading:
        ax.annotate(heading, (1, 1), xycoords="axes fraction", va="bottom", color=GREY, **beside)


def cell_size(rows: int, columns: int) -> tuple[float, float]:
    """The size of a heat map whose cells have room for a number, as far as a page allows."""
    return columns * float(np.clip(500 / columns, 11, 32)), rows * float(np.clip(480 / rows, 11, 18))


def heat_map(
    ax: Axes,
    values: NDArray[np.float64],
    columns: Sequence[str],
    scale: str,
    *,
    texts: NDArray[np.str_] | None = None,
    colours: Colormap = BLUES,
    least: float = 0.0,
) -> None:
    """Shares from `least` to 1, with `texts` in the cells, the names of `columns` above and the `scale` below.

    A column may span several cells.
    """
    rows, across, norm = len(values), len(columns), Normalize(least, 1)
    if values.size > MOST_SHAPES or values.shape[1] > across:
        # Enlarged here, since only browsers would keep an image of one pixel a cell sharp.
        extent = (-0.5, across - 0.5, rows - 0.5, -0.5)
        ax.imshow(values, cmap=colours, norm=norm, extent=extent, aspect="auto", interpolation="nearest")
    else:
        edges = np.arange(across + 1) - 0.5, np.arange(rows + 1) - 0.5
        ax.pcolormesh(*edges, values, cmap=colours, norm=norm)
    ax.vlines(np.arange(across + 1) - 0.5, -0.5, rows - 0.5, color="white", linewidth=0.8)
    ax.hlines(np.arange(rows + 1) - 0.5, -0.5, across - 0.5, color="white", linewidth=0.8)
    room = cell_size(rows, across)[0] / across
    for (row, column), text in np.ndenumerate(np.empty((0, 0)) if texts is None else texts):
        if not text:
            continue
        look: dict[str, Any] = {"color": ink_on(colours(norm(values[row, column]))), "in_layout": False}
        size = SIZE - (1 if room >= 19 else 2.5)
        ax.text(column, row, str(text), ha="center", va="center_baseline", fontsize=size, **look)
    slant: dict[str, Any] = {"rotation": 90}
    if max(map(width, columns)) < room - 2:
        slant = {}
    elif room >= 16:
        slant = {"rotation": 45, "ha": "left", "rotation_mode": "anchor"}
    ax.set_xlim(-0.5, across - 0.5)
    ax.xaxis.tick_top()
    ax.xaxis.set_label_position("top")
    ax.set_xticks(range(across), columns, fontsize=SIZE, **slant, **literal(*columns))
    ax.tick_params(length=0)
    ax.grid(False)
    ax.spines[:].set_visible(False)
    under = ax.figure.dpi_scale_trans + ScaledTranslation(0.5, 0, ax.transAxes)  # type: ignore[arg-type]
    key = ax.inset_axes((-0.75, -0.22, 1.5, 0.08), transform=under)
    bar = ax.figure.colorbar(
        ScalarMappable(norm, colours), key, orientation="horizontal", ticks=np.linspace(least, 1, 3)
    )
    bar.set_label(scale, fontsize=SIZE)
    key.spines[:].set_visible(False)
    key.tick_params(length=2, labelsize=SIZE)
