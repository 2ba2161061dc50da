"""A hierarchical model's confidences for some examples, as the tables that `predict` prints."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from orderwood.errors import InputError, quoted
from orderwood.experiments.comparing.result import wide_table
from orderwood.experiments.core.columns import column_of, text_column
from orderwood.hierarchy.dag import ROOT, Hierarchy
from orderwood.hierarchy.paths import Paths

Confidences = NDArray[np.float64]
# The challenge takes at most so many terms for a protein, and scores to three decimals.
CAFA_TERMS, _CAFA_DECIMALS = 1500, 3


@dataclass(frozen=True, eq=False)
class Tables:
    """Each method takes a few examples' IDs and confidences. Only the `shown` labels are listed."""

    hierarchy: Hierarchy
    titles: Sequence[str] | None
    shown: NDArray[np.intp]
    ends: Sequence[int]
    threshold: float
    max_terms: int = CAFA_TERMS

    def confidences(self, ids: list[str], confidences: Confidences) -> pa.Table:
        names = [self.hierarchy.names[label] for label in self.shown]
        return wide_table({"example": text_column(ids)}, names, confidences[:, self.shown])

    def labels(self, ids: list[str], confidences: Confidences) -> pa.Table:
        own = confidences[:, self.shown]
        reached = own.astype(np.float32) >= np.float32(self.threshold)
        reached[unreached := np.count_nonzero(reached, axis=1) == 0, 0] = True
        rows, places = _surest_first(own, reached)
        return self._table(ids, rows, np.where(unreached[rows], ROOT, self.shown[places]), own[rows, places])

    def paths(self, ids: list[str], confidences: Confidences) -> pa.Table:
        rows, ends = np.arange(len(ids)), self._paths.best(confidences, self.threshold)
        distinct, places = np.unique(ends, return_inverse=True)
        paths = pa.array(list(map(self._paths.names, distinct.tolist())), pa.list_(pa.string()))
        return self._table(ids, rows, ends, confidences[rows, ends]).append_column("path", paths.take(places))

    def cafa(self, ids: list[str], confidences: Confidences) -> pa.Table:
        """Of equal scores a parent comes first, so that the cap keeps no term without its ancestors."""
        own = confidences[:, self.shown]
        rounded = own.round(_CAFA_DECIMALS)
        rows, places = _surest_first(own, (rounded >= self.threshold) & (rounded > 0))
        kept = np.arange(len(rows)) - np.searchsorted(rows, rows) < self.max_terms
        rows, places = rows[kept], places[kept]
        return self._table(ids, rows, self.shown[places], rounded[rows, places]).select(
            ["example", "label", "confidence"]
        )

    @cached_property
    def _paths(self) -> Paths:
        return Paths(self.hierarchy, self.ends)

    @cached_property
    def _names(self) -> dict[str, pa.Array]:
        return {"label": text_column(self.hierarchy.names)} | (
            {"title": text_column(self.titles)} if self.titles else {}
        )

    def _table(self, ids: list[str], rows: NDArray[Any], labels: NDArray[Any], confidences: Confidences) -> pa.Table:
        found = pa.array(labels, mask=labels == ROOT)
        columns = {"example": text_column(ids).take(column_of(rows))}
        columns |= {name: texts.take(found) for name, texts in self._names.items()}
        return pa.table(columns | {"confidence": column_of(np.where(labels == ROOT, np.nan, confidences))})


def _surest_first(confidences: Confidences, chosen: NDArray[np.bool_]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    rows, places = np.nonzero(chosen)
    order = np.lexsort((-confidences[rows, places], rows))
    return rows[order], places[order]


def write_cafa(tables: Iterable[pa.Table], stream: TextIO) -> None:
    """The tables of ``model.stream(data, "cafa")`` as the challenge takes them: ID, term and score between tabs."""
    from pyarrow import compute

    scores = text_column(
        [f"{step / 10**_CAFA_DECIMALS:.{_CAFA_DECIMALS}f}\n" for step in range(10**_CAFA_DECIMALS + 1)]
    )
    for table in tables:
        for column in table.columns[:2]:
            for name in column.filter(compute.match_substring_regex(column, r"\s|^$"))[:1].to_pylist():
                raise InputError(
                    f"A CAFA file cannot hold the name {quoted(name)}, which is empty or has a space. Rename it."
                )
        steps = (table["confidence"].to_numpy() * 10**_CAFA_DECIMALS).round().astype(np.int64)
        stream.writelines(compute.binary_join_element_wise(*table.columns[:2], scores.take(steps), "\t").to_pylist())
