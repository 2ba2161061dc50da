"""The result of a comparison. It answers from the store, and needs no data file."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from orderwood.datasets.reading import Reading
from orderwood.errors import InputError
from orderwood.experiments.comparing.settings import FLOOR, CompareSettings
from orderwood.experiments.core.display import plot_method
from orderwood.experiments.core.run import Run, register_kind
from orderwood.experiments.describe import Description
from orderwood.hierarchy.dag import Hierarchy
from orderwood.hierarchy.measures.bootstrap import FEW_GROUPS
from orderwood.terminal import aligned


def wide_table(leading: Mapping[str, Any], labels: Sequence[str], confidences: NDArray[Any]) -> pa.Table:
    """A column of confidences for each label, after some `leading` ones, whose names give way to the labels'."""
    names, taken = [], set(labels)
    for name in leading:
        while name in taken:
            name += "_"
        names.append(name)
    # By way of its shortest decimal, so that a stored 0.7 is not written as 0.699999988.
    columns = [pa.array(column, pa.float32()).cast(pa.string()).cast(pa.float64()) for column in confidences.T]
    return pa.table([*leading.values(), *columns], names=[*names, *labels])


@register_kind
class Comparison(Run):
    """Tables are Arrow tables: ``.to_pandas()`` and ``polars.from_arrow`` convert them."""

    kind = "compare"
    option_groups = (CompareSettings, Reading)
    exports = (
        "ranking",
        "gaps",
        "threshold_scores",
        "label_scores",
        "label_report",
        "confidence_table",
        "curves",
        "labels",
        "examples",
    )

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | {"stratify": self.record["settings"].get("stratify", False)}  # 0.1.0 never did

    @cached_property
    def algorithms(self) -> tuple[str, ...]:
        """Best first, with ``label-frequency`` among them."""
        return tuple(self._ranking["algorithm"].to_pylist())

    @cached_property
    def _ranking(self) -> pa.Table:
        return self.query(
            """
            WITH ranked AS (
                SELECT *, row_number() OVER (ORDER BY pooled_ap DESC, list_position($2, algorithm)) AS place,
                       rank() OVER (ORDER BY pooled_ap DESC) AS rank
                FROM comparisons WHERE run_id = $1
            ), own_gaps AS (
                SELECT * FROM gaps WHERE run_id = $1
            )
            SELECT rank, algorithm, pooled_ap, coalesce(gap, 0) AS behind_best, low AS behind_low, high AS behind_high,
                   coalesce((
                       SELECT list(worse ORDER BY gap) FROM own_gaps WHERE better = algorithm AND significant
                   ), []) AS beats,
                   pooled_auprc, mean_auprc, mean_auc, pooled_auc, fmax, fmax_threshold, forests, seconds
            FROM ranked LEFT JOIN own_gaps
                ON worse = algorithm AND better = (SELECT algorithm FROM ranked WHERE place = 1)
            ORDER BY place
            """,
            [*self.settings["algorithms"], FLOOR],
        )

    def ranking(self) -> pa.Table:
        """A row for each algorithm, best first by pooled average precision.

        `behind_best` is its gap to the first, with the interval `behind_low` to `behind_high`. `beats` lists the
        algorithms that it leads by a gap whose interval lies above zero.
        """
        return self._ranking

    def gaps(self) -> pa.Table:
        """The gap in pooled average precision of every pair, with simultaneous intervals."""
        order = "list_position($2, better), list_position($2, worse)"
        return self.query(f"SELECT * EXCLUDE (run_id) FROM gaps WHERE run_id = $1 ORDER BY {order}", self.algorithms)

    def threshold_scores(self) -> pa.Table:
        """At each threshold, the means of the labels' rates, and hierarchical precision, recall and F."""
        return self._by_algorithm("threshold_scores", "threshold")

    def label_scores(self) -> pa.Table:
        """Average precision, AUPRC and AUC of each scored label; null for one that is not learnable or tested."""
        return self._by_algorithm("label_scores", "depth, label")

    def label_report(self) -> pa.Table:
        """`label_scores`, with each label's confusion table and rates at each threshold."""
        joined = "label_scores JOIN label_thresholds USING (run_id, algorithm, label)"
        return self._by_algorithm(joined, "depth, label, threshold")

    def curves(self) -> pa.Table:
        """Up to 1,000 points of each algorithm's pooled precision-recall and ROC curves, in drawing order."""
        return self._by_algorithm("pooled_curves", "point")

    def labels(self) -> pa.Table:
        """Every label, in the order of ``hierarchy.names``. `positives` counts the held-out examples that have it."""
        columns = "* EXCLUDE (run_id, member, parent_members)"
        return self.query(f"SELECT {columns} FROM compared_labels WHERE run_id = $1 ORDER BY member")

    def examples(self) -> pa.Table:
        """The held-out examples, in the order of the rows of `truth` and `confidences`."""
        return self.query("SELECT example, fold, group_name FROM examples WHERE run_id = $1 ORDER BY position")

    @cached_property
    def hierarchy(self) -> Hierarchy:
        rows = self.query("SELECT label, parent_members FROM compared_labels WHERE run_id = $1 ORDER BY member")
        return Hierarchy(tuple(rows["label"].to_pylist()), tuple(map(tuple, rows["parent_members"].to_pylist())))

    @cached_property
    def description(self) -> Description:
        """The properties of all the labelled data, the test set included."""
        stored = self.query("SELECT description FROM compared_data WHERE run_id = $1")
        return Description.from_fields(json.loads(stored[0][0].as_py()))

    def truth(self) -> NDArray[np.bool_]:
        """Held-out examples by labels."""
        return self._matrix("truth_lists WHERE run_id = $1")

    def confidences(self, algorithm: str | None = None) -> NDArray[np.float32]:
        """Held-out examples by labels, for one algorithm; by default the best."""
        if algorithm is not None and algorithm not in self.algorithms:
            raise InputError(f"Run {self.run_id} has no algorithm {algorithm!r}. It has {', '.join(self.algorithms)}.")
        return self._matrix("confidence_lists WHERE run_id = $1 AND algorithm = $2", algorithm or self.algorithms[0])

    def confidence_table(self, algorithm: str | None = None) -> pa.Table:
        """A row for each example and a column for each label. Without an `algorithm`, all below each other."""
        examples, labels = self.examples()["example"], self.hierarchy.names
        if algorithm is not None:
            return wide_table({"example": examples}, labels, self.confidences(algorithm))
        return pa.concat_tables(
            wide_table({"algorithm": [name] * len(examples), "example": examples}, labels, self.confidences(name))
            for name in self.algorithms
            if name != FLOOR
        )

    def summary(self) -> list[str]:
        """What was scored, and which differences are real, in a few sentences."""
        settings, labels, examples = self.settings, self.labels().to_pydict(), self.examples()
        positives = [count for count, scored in zip(labels["positives"], labels["scored"], strict=True) if scored]
        kind = "labels" if settings["score_labels"] == "all" else "most specific labels"
        held_out = "of the test set" if settings["folds"] is None else f"in {settings['folds']} folds"
        lines = [f"Scored {len(positives):,} {kind} on {len(examples):,} examples {held_out}."]
        if lacking := positives.count(0):
            lines.append(f"Labels with no positive example, which have no AUC and join no mean: {lacking:,}.")
        rows = zip(labels["positives"], labels["scored"], labels["learnable"], strict=True)
        if unlearnt := sum(count > 0 and scored and learnable is False for count, scored, learnable in rows):
            lines.append(f"Labels that training never saw when they were tested, which join no mean: {unlearnt:,}.")
        groups = self.resampled_groups
        resampled = f"{groups or len(examples):,} {'groups' if groups else 'examples'}"
        best, *others = self._ranking.to_pylist()
        if others[0]["behind_low"] is None:
            return [*lines, "There is one example or group, so the gaps have no intervals."]
        close = [row["algorithm"] for row in others if row["algorithm"] not in best["beats"]]
        if best["algorithm"] == FLOOR or FLOOR in close:
            lines.append("No algorithm is clearly better than guessing each label's frequency.")
        elif close:
            lines.append(f"{best['algorithm']} leads, but its lead over {', '.join(close)} may be chance.")
        else:
            lines.append(f"{best['algorithm']} is clearly ahead of {'all the others' if others[1:] else FLOOR}.")
        lines.append(
            f"The {100 * settings['level']:g}% intervals hold together. They come from resampling the {resampled}, and "
            "leave out the variance of training."
        )
        if (groups or len(examples)) < FEW_GROUPS:
            lines.append("With so few to resample, they are rough.")
        return lines

    def notes(self) -> list[str]:
        heading = "Run {run_id}: {dataset}; {units_computed:,} units trained, {units_reused:,} reused."
        return [heading.format_map(self.record), *self.summary()]

    def text(self) -> str:
        ranking = self._ranking.to_pylist()
        ranks = {row["algorithm"]: row["rank"] for row in ranking}
        header = ["rank", "algorithm", "pooled AP", "behind best", "clearly beats", "mean AUPRC", "mean AUC", "Fmax"]
        rows = [
            [
                *(row[name] for name in ("rank", "algorithm", "pooled_ap")),
                _behind(row) if place else None,
                [ranks[name] for name in row["beats"]],
                *(row[name] for name in ("mean_auprc", "mean_auc", "fmax")),
                round(row["seconds"]),
            ]
            for place, row in enumerate(ranking)
        ]
        return "\n".join([*self.notes(), "", aligned([*header, "CPU s"], rows, digits=4)])

    plot_ranking = plot_method("ranking", "Each algorithm's gap to the best, with its interval.")
    plot_precision_recall = plot_method("precision_recall", "The pooled precision-recall curves.")
    plot_roc = plot_method("roc", "The pooled ROC curves.")
    plot_depth = plot_method("depth", "The labels' mean average precision at each depth.")
    plot_frequency = plot_method("frequency", "The labels' mean average precision by their number of examples.")
    plot_hierarchy = plot_method("hierarchy", "The hierarchy, coloured by the algorithm that wins each label.")

    @cached_property
    def resampled_groups(self) -> int:
        """How many groups the bootstrap drew from; 0 if it drew examples."""
        return int(self.query("SELECT count(DISTINCT group_name) FROM examples WHERE run_id = $1")[0][0].as_py())

    def _by_algorithm(self, source: str, order: str) -> pa.Table:
        return self.query(
            f"SELECT * EXCLUDE (run_id) FROM {source} WHERE run_id = $1 ORDER BY list_position($2, algorithm), {order}",
            self.algorithms,
        )

    def _matrix(self, source: str, *parameters: Any) -> NDArray[Any]:
        cells = self.query(f"SELECT cells FROM {source} ORDER BY member, skipped", *parameters)["cells"]
        flat = np.concatenate([chunk.flatten().to_numpy(zero_copy_only=False) for chunk in cells.chunks])
        return flat.reshape(len(self.hierarchy), -1).T


def _behind(row: dict[str, Any]) -> str:
    interval = "" if row["behind_low"] is None else f" [{row['behind_low']:+.4f}, {row['behind_high']:+.4f}]"
    return f"{row['behind_best']:.4f}{interval}"
