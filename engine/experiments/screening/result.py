"""A finished screen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from orderwood.datasets.reading import Reading
from orderwood.experiments.core.display import Ax, Drawn, plot_method
from orderwood.experiments.core.run import Run, register_kind
from orderwood.experiments.screening import summary
from orderwood.experiments.screening.answers.check import Check, check
from orderwood.experiments.screening.answers.depth import following_depth
from orderwood.experiments.screening.answers.imbalance import outnumbered
from orderwood.experiments.screening.answers.predictions import StoredPredictions
from orderwood.experiments.screening.answers.selection import Selection
from orderwood.experiments.screening.settings import ScreenSettings
from orderwood.options import method_takes
from orderwood.ordinal.cascades.confusion import confusion_rates
from orderwood.ordinal.cascades.filters import CascadeFilter
from orderwood.ordinal.cascades.graph import CascadeGraph, merge, spans
from orderwood.ordinal.cascades.trust import LEVEL
from orderwood.ordinal.search.settings import SearchSettings, orders
from orderwood.ordinal.table import PredictionTable

_CORRECTED = "corrected for picking the best of many orders"
_COLUMNS = "length, classes, sensitivities, min_sensitivity"
_BEST_FIRST = "length DESC, min_sensitivity DESC, members"


@dataclass(frozen=True)
class _Graph(CascadeFilter):
    limit: int | None = CascadeGraph.default_size


@dataclass(frozen=True)
class _PlotGraph(CascadeFilter):
    ax: Ax = None


@register_kind
class Screen(Run):
    """The answers of a screen, read from the store. Tables are Arrow tables: ``.to_pandas()`` converts one."""

    kind = "screen"
    level: ClassVar[float] = LEVEL  # of the intervals
    exports = ("cascades", "trust", "counts", "pair_rates", "class_sizes", "findings")
    option_groups = (SearchSettings, ScreenSettings, Reading)

    @cached_property
    def classes(self) -> tuple[str, ...]:
        """Every class of the data, sorted as text."""
        return tuple(self.class_sizes()["class"].to_pylist())

    @cached_property
    def screened(self) -> tuple[str, ...]:
        """The classes that were screened. The others are external."""
        return tuple(row["class"] for row in self.class_sizes().to_pylist() if row["screened"])

    @property
    def orders(self) -> int:
        """How many orders of classes the search covered."""
        return orders(len(self.screened), self.settings["min_length"], self.settings["max_length"])

    @property
    def interval_basis(self) -> str:
        """What the intervals and verdicts rest on, in words that follow "Intervals are"."""
        if self.settings.get("holdout"):
            return "from the held-out samples alone"
        if self.settings.get("reclassify"):
            return "from the training samples themselves, so optimistic"
        if self.stored.contenders:
            return _CORRECTED
        return "uncorrected for picking the best of many orders, as in any run of 0.1.0"

    @property
    def interval_notes(self) -> list[str]:
        """The same as a sentence, unless it is the usual basis."""
        return [] if (basis := self.interval_basis) == _CORRECTED else [f"Intervals are {basis}."]

    @property
    def doubt(self) -> str | None:
        """Why the best of the longest cascades is borderline, if it is."""
        return next(iter(self.query("SELECT doubt FROM screen_doubts WHERE run_id = $1")[0].to_pylist()), None)

    @cached_property
    def _found(self) -> dict[str, Any]:
        return dict(self.findings().to_pylist()[0])

    @property
    def progression(self) -> tuple[str, ...] | None:
        """The longest passing cascade that is a progression, or `None`. It has no direction."""
        return tuple(self._found["progression"] or ()) or None

    @property
    def finding(self) -> list[str]:
        """The longest progression, or that none was found, in sentences."""
        return summary.finding(self, self._found)

    def findings(self) -> pa.Table:
        """One row: the longest progression with its gains, and the p-value of the arrangement test."""
        return self.query("SELECT * EXCLUDE run_id FROM screen_findings WHERE run_id = $1")

    def class_sizes(self) -> pa.Table:
        return self.query("SELECT class, samples, screened FROM run_classes WHERE run_id = $1 ORDER BY member")

    def counts(self) -> pa.Table:
        """For each length: how many cascades were kept and found, and whether that is all, and proven."""
        return self.query("SELECT * EXCLUDE run_id FROM cascade_counts WHERE run_id = $1 ORDER BY length")

    def caveats(self) -> list[str]:
        """What the search did not keep or could not prove, what imbalance left out, and what depth may explain."""
        counts, lines = self.counts().to_pylist(), outnumbered(self)
        if self.store.arrays(self.run_id, "depths"):
            leading = filter(None, [self.progression, *self.longest(5)["classes"].to_pylist()])
            lines += following_depth(self.stored, list(map(self.stored.members, leading)))
        if unproven := [count["length"] for count in counts if not count["exact"]]:
            lines.append(
                f"NOT PROVEN at length {spans(unproven)}: the search reached its node limit, so better or longer "
                "cascades may exist. Raise --max-nodes or --threshold, or lower --keep or --max-length; nothing is "
                "trained again."
            )
        if cut := [count for count in counts if count["exact"] and not count["complete"]]:
            uncounted = [count["length"] for count in cut if count["found"] is None]
            advice = "--keep all stores them all."
            if uncounted and self.settings["count"]:
                advice = f"At length {spans(uncounted)} they are too many to count: 2^63 or more, or past --max-nodes."
            elif uncounted:
                advice = f"--count counts them all; {advice}"
            lengths = spans([count["length"] for count in cut])
            lines.append(f"Only the best {self.settings['keep']:,} were kept at length {lengths}. {advice}")
        return lines

    def cascades(self) -> pa.Table:
        """The kept cascades: longest first, then best first."""
        return self.query(f"SELECT {_COLUMNS} FROM kept_cascades WHERE run_id = $1 ORDER BY {_BEST_FIRST}")

    def longest(self, limit: int | None = None) -> pa.Table:
        """The kept cascades of the greatest length, best first."""
        return self.query(
            f"SELECT {_COLUMNS} FROM kept_cascades WHERE run_id = $1"
            " AND length = (SELECT max(length) FROM length_counts WHERE run_id = $1 AND kept > 0)"
            f" ORDER BY {_BEST_FIRST} LIMIT $2",
            limit,
        )

    def best(self) -> pa.Table:
        """The best cascade of each length."""
        return self.query(
            f"SELECT DISTINCT ON (length) {_COLUMNS} FROM best_cascades WHERE run_id = $1"
            " ORDER BY length, min_sensitivity DESC, members"
        )

    def trust(self) -> pa.Table:
        """The best cascades of each length, with their interval, verdict and shape. `select` scores any."""
        return self.query(
            f"SELECT * EXCLUDE (run_id, members) FROM best_cascades WHERE run_id = $1 ORDER BY {_BEST_FIRST}"
        )

    def check(self, order: Sequence[str], threshold: float | None = None) -> Check:
        """Score any order of screened classes, against `threshold` or the run's."""
        with self.store.reading():
            return check(self.stored, order, threshold)

    def confusion_rates(self, orders: Sequence[Sequence[str]]) -> list[NDArray[np.float64]]:
        """For each order, the share of each of `classes` (rows) that gets each of its labels (columns)."""
        members = [self.stored.members(order) for order in orders]
        table = self.stored.table_for([np.array([order]) for order in members])
        return [confusion_rates(table, order) for order in members]

    @method_takes(CascadeFilter)
    def select(self, wanted: CascadeFilter) -> Selection:
        """The cascades that meet some conditions.

        Examples
        --------
        >>> result = orderwood.screen("optdigits", threshold=0.75)
        >>> result.select(keep_sets=[["1", "3"]], longest=True).cascades()["verdict"].to_pylist()
        ['solid']
        """
        union, difference = (
            None if run is None else Screen.open(self.store, run).stored for run in (wanted.union, wanted.difference)
        )
        return Selection(self.stored, wanted, union, difference)

    @method_takes(_Graph)
    def graph(self, given: _Graph) -> CascadeGraph:
        """The graph of the first `limit` cascades that the filters select; with none, of the progression.

        Where there is no progression either, it is the graph of the longest cascades.
        """
        if not (filters := CascadeFilter.of(given).changed()) and self.progression:
            order = self.stored.members(self.progression)
            return replace(merge(self.stored.table_for([np.array([order])]), [order]), directed=False)
        return self.select(**filters or {"longest": True}).graph(given.limit)

    def pair_rates(self, classes: Sequence[str] | None = None) -> pa.Table:
        """The paper's Table 2: the share of each class that each pair classifier gives to its second class.

        With one of `classes`, only its classifiers; with more, only the classifiers between them.
        """
        names = [self.classes[member] for member in self.stored.members(classes)] if classes else []
        return self.query(
            "SELECT * EXCLUDE run_id FROM pair_rates WHERE run_id = $1"
            " AND len(list_intersect($2::VARCHAR[], [first_class, second_class])) = least(len($2), 2) ORDER BY ALL",
            names,
        )

    def prediction_table(self, among: Sequence[str] | None = None) -> PredictionTable:
        """The stored predictions of all pair classifiers, or of those `among` some screened classes."""
        return self.stored.table(None if among is None else self.stored.members(among))

    @property
    def held_out(self) -> NDArray[np.bool_] | None:
        """With a holdout: true for each sample of the data that the screen did not see."""
        return self.stored.arrays.get("held_out")

    def text(self) -> str:
        longest = summary.best_of_longest(self)
        following = [self.follow_up("check", *row["classes"]) for row in longest[:1]]
        if self.progression:
            following = [self.follow_up("check", *self.progression)]
        elif longest and self._found["p_arrangement"] is not None:
            following = [self.follow_up("tree")]
        return "\n".join([self._text(*summary.lines(self, longest)), *(f"Next: {line}" for line in following)])

    def notes(self) -> list[str]:
        return [self.finding[0], *self.caveats()]

    def listing(self, rows: Sequence[dict[str, Any]]) -> str:
        """Rows of a selection's cascades, as ``orderwood cascades`` prints them."""
        return summary.listing(rows, long=True)

    @method_takes(_PlotGraph)
    def plot_graph(self, given: _PlotGraph) -> Drawn:
        """The graph of the first eight cascades that the filters select; with none, as `graph` has it."""
        filters = CascadeFilter.of(given).changed()
        return self._plot("graph" if filters or not self.progression else "progression", given.ax, **filters)

    def plot_confusion(self, ax: Ax = None, *, order: Sequence[str] | None = None) -> Drawn:
        """The extended confusion table of `order`, or of the best of the longest cascades."""
        return self._plot("best_confusion", ax, order)

    plot_lengths = plot_method("lengths", "The best minimal sensitivity at each length.")
    plot_intervals = plot_method(
        "intervals", "The first cascades, with their intervals and the repeats that they pass."
    )
    plot_cascades = plot_method("cascades", "A heat map of the first cascades by class.")
    plot_pairs = plot_method("pairs", "A heat map of each pair classifier's sensitivity for its own two classes.")
    plot_predictions = plot_method("predictions", "A heat map of the prediction table.")

    @cached_property
    def stored(self) -> StoredPredictions:
        return StoredPredictions(self)
