"""The finished positions of the samples."""

from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from orderwood.errors import InputError
from orderwood.experiments.core.display import plot_method
from orderwood.experiments.core.run import FIGURE_FORMATS, register_kind
from orderwood.experiments.retraining.result import Retrained
from orderwood.terminal import aligned_table, cell

COLUMN = "orderwood_position"


@register_kind
class Positions(Retrained):
    """Each sample's position along an order: 1 at its first class, 2 at its second, and so on.

    To place the samples along an order, a classifier was trained on the screen's folds for each cut of that order, the
    classes before it against those after it. A sample's position is 1 plus the sum, over the cuts,
    of a logistic function of its held-out decision value.
    """

    kind = "positions"
    exports = ("samples", "summary")
    formats = (*FIGURE_FORMATS, "h5ad")

    @property
    def order(self) -> tuple[str, ...]:
        return tuple(self.settings["classes"])

    def samples(self) -> pa.Table:
        """In the order of the data. `place` is that of the sample's class, and null for a class outside the order."""
        return self.query(
            'SELECT coalesce(sample, "row"::VARCHAR) AS sample, class, place, position FROM sample_positions'
            ' WHERE run_id = $1 ORDER BY "row"'
        )

    def summary(self) -> pa.Table:
        """The quartiles of each class: those of the order, then the others."""
        return self.query(
            "SELECT class, place, count(*) AS samples, quantile_cont(position, 0.25) AS lower_quartile,"
            " median(position) AS median, quantile_cont(position, 0.75) AS upper_quartile"
            " FROM sample_positions WHERE run_id = $1 GROUP BY ALL ORDER BY place NULLS LAST, median, class"
        )

    @cached_property
    def correlation(self) -> float:
        """Spearman's, of the positions with the places of the samples' classes."""
        ranks = (f"rank() OVER (ORDER BY {x}) + count(*) OVER (PARTITION BY {x}) / 2" for x in ("place", "position"))
        ranked = f"SELECT {', '.join(ranks)} FROM sample_positions WHERE run_id = $1 AND place IS NOT NULL"
        return float(self.query(f"SELECT corr(a, b) FROM ({ranked}) AS ranked(a, b)")[0][0].as_py() or 0)

    def annotate(self, cells: Any, column: str = COLUMN) -> None:
        """Add a column to the ``obs`` of an AnnData. Cells are matched by name, and one that was not placed gets NaN.

        Where the data had no names, or names that repeat, `cells` must have its rows in the same order.
        """
        own = self.query('SELECT "row" - 1, sample, position FROM sample_positions WHERE run_id = $1').to_pydict()
        (rows, names, positions), theirs = own.values(), [str(name).strip() for name in cells.obs_names]
        found = np.full(len(theirs), np.nan)
        same_size = len(theirs) == self.store.arrays(self.run_id, "rows")["rows"]
        if same_size and all(name in (None, theirs[row]) for row, name in zip(rows, names, strict=True)):
            found[rows] = positions
        elif len(by_name := dict(zip(names, positions, strict=True))) == len(names) and by_name.keys() & theirs:
            found[:] = [by_name.get(name, np.nan) for name in theirs]
        else:
            raise InputError(
                f"These are not the cells of run {self.run_id}, by name or by row. Give the screened ones."
            )
        cells.obs[column] = found

    def write(self, stream: BinaryIO, form: str) -> None:
        if form != "h5ad":
            return super().write(stream, form)
        from orderwood.datasets.formats import anndata

        if not (source := self.record["source"]) or not anndata.is_anndata(Path(source)):
            raise InputError(f"Run {self.run_id} read no AnnData file. Write a table, or use `annotate` in Python.")
        return anndata.write_changed(Path(source), self.annotate, stream)

    def caveats(self) -> list[str]:
        return [
            f"Positions follow the classes' places with a rank correlation of {self.correlation:.3f}.",
            "Any order of classes that differ gives positions. They do not show that it is a progression.",
        ]

    def text(self) -> str:
        heading = f"Run {self.run_id}: held-out positions along {cell(self.order)} in run {self.screen_id}.\n"
        return self._text(heading, aligned_table(self.summary(), 2))

    plot = plot_method("positions", "The positions of each class's samples.")
