"""The cascades that a filter selects, and the tables made from them."""

import logging
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from orderwood.errors import InputError, whole_number
from orderwood.experiments.core.columns import named, table_of
from orderwood.experiments.screening.answers.passing import Passing, Scored
from orderwood.experiments.screening.answers.predictions import StoredPredictions
from orderwood.ordinal.cascades import orders
from orderwood.ordinal.cascades.filters import CascadeFilter, indices
from orderwood.ordinal.cascades.graph import CascadeGraph, merge

_OF_SHAPE = {"shape": pa.string(), "gains": pa.list_(pa.float64())}


class Selection:
    """Lengths are read longest first, and only as far as an answer needs them.

    The first answer from a selection that may be incomplete logs its `caveats` as a warning.
    """

    def __init__(
        self,
        stored: StoredPredictions,
        wanted: CascadeFilter,
        union: StoredPredictions | None = None,
        difference: StoredPredictions | None = None,
    ) -> None:
        self.wanted = wanted
        self.classes = tuple(sorted({name for run in (stored, union, difference) if run for name in run.classes}))
        self._runs = [Passing(run, wanted, self.classes) for run in (stored, union) if run]
        self._removed = difference and Passing(difference, wanted, self.classes)
        self.threshold = self._runs[0].threshold
        self._selected: dict[int, list[Scored]] = {}
        self._told = False
        for names in (*wanted.keep_sets, *wanted.drop_sets):
            indices(names, self.classes)
        if wanted.below is not None and wanted.below <= min(run.threshold for run in self._runs):
            raise InputError(
                f"No cascade is below {wanted.below:g} and reaches the threshold {self.threshold:g}. "
                "Give a lower --threshold, with --complete if it is below the run's."
            )

    @cached_property
    def caveats(self) -> list[str]:
        """Why the selection may be incomplete; empty if it is complete."""
        self._told = True
        shortest = next((length for length, _ in self._by_length()), 0) if self.wanted.longest else 0
        return [
            f"NOT COMPLETE: {gap}. --complete searches the stored predictions again."
            for run in self._runs
            if (gap := run.gap(shortest))
        ]

    @property
    def complete(self) -> bool:
        return not self.caveats

    def exceeds(self, limit: int) -> bool:
        """Whether more than `limit` cascades are selected."""
        return any(total > limit for total in accumulate(len(block.scores) for block, _ in self._blocks()))

    def cascades(self, limit: int | None = None) -> pa.Table:
        """Longest first, then best first, each with how far it can be trusted."""
        chosen = self._best(limit) or [(Scored.empty(2), np.empty(0, np.intp))]
        parts: list[list[pa.Table]] = [[] for _ in chosen]
        for number, run in enumerate(self._runs):
            blocks = [block.members[origins == number] for block, origins in chosen]
            evidence = run.stored.evidence([run.own(members) for members in blocks])
            for members, tables in zip(blocks, parts, strict=True):
                columns = {
                    "run_id": np.full(len(members), run.run.run_id),
                    "length": np.full(len(members), members.shape[1], np.int32),
                    "classes": named(self.classes, members),
                    **evidence.trust(run.own(members), run.threshold),
                }
                shape, gains = (columns.pop(name, pa.nulls(len(members), kind)) for name, kind in _OF_SHAPE.items())
                reverse = run.passes(members[:, ::-1], look_up=limit is None)
                columns |= {"reverse_passes": reverse, "shape": shape, "gains": gains}
                tables.append(table_of(columns))
        if len(self._runs) == 1:
            return pa.concat_tables(table for [table] in parts).drop_columns("run_id")
        places = (np.argsort(np.argsort(origins, kind="stable")) for _, origins in chosen)
        return pa.concat_tables(
            pa.concat_tables(tables).take(table_of({"place": place})[0])
            for tables, place in zip(parts, places, strict=True)
        )

    def counts(self) -> pa.Table:
        """How many cascades each length has, and its best minimal sensitivity."""
        blocks = [block for block, _ in self._blocks()]
        return table_of(
            {
                "length": np.array([block.members.shape[1] for block in blocks], np.int32),
                "cascades": np.array([len(block.scores) for block in blocks], np.int64),
                "best_sensitivity": np.array([block.scores.max() for block in blocks], np.float64),
            }
        )

    def class_sets(self, limit: int | None = None) -> pa.Table:
        """Each set of classes, with how many of its orders are selected, and the best of them."""
        _check_limit(limit)
        tables = [self._set_rows(Scored.empty(2), limit)]
        for block, _ in self._blocks():
            tables.append(self._set_rows(block, limit))
            if limit and not (limit := limit - tables[-1].num_rows):
                break
        return pa.concat_tables(tables)

    def occurrence(self) -> pa.Table:
        """For each length and class: how many cascades hold the class, and their share of that length."""
        blocks, size = [block.members for block, _ in self._blocks()], len(self.classes)
        counts = np.array([np.bincount(members.ravel(), minlength=size) for members in blocks], np.int64)
        block, label = np.nonzero(counts := counts.reshape(-1, size))
        totals, lengths = np.array([members.shape for members in blocks], np.int64).reshape(-1, 2)[block].T
        return table_of(
            {
                "length": lengths.astype(np.int32),
                "class": named(self.classes, label),
                "cascades": counts[block, label],
                "share": counts[block, label] / totals,
            }
        )

    def edges(self) -> pa.Table:
        """Each pair of neighbours, with the number of cascades that have it; the most frequent first."""
        size = len(self.classes)
        counts = np.zeros(size**2, np.int64)
        for block, _ in self._blocks():
            counts += np.bincount(orders.steps(block.members, size).ravel(), minlength=size**2)
        used = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        first, second = (named(self.classes, side) for side in np.divmod(used, size))
        return table_of({"from_class": first, "to_class": second, "cascades": counts[used]})

    def graph(self, limit: int | None = CascadeGraph.default_size) -> CascadeGraph:
        """The graph of the first `limit` cascades."""
        if len(self._runs) > 1:
            raise InputError("A graph places the left-out classes by one run's predictions. Leave out --union.")
        [run] = self._runs
        blocks = [run.own(block.members) for block, _ in self._best(limit)]
        return merge(run.stored.table_for(blocks), [order for members in blocks for order in members.tolist()])

    def _set_rows(self, block: Scored, limit: int | None) -> pa.Table:
        sets = np.sort(block.members, axis=1)
        distinct, set_of, counts = np.unique(orders.keys(sets), return_inverse=True, return_counts=True)
        best = np.zeros(len(distinct))
        np.maximum.at(best, set_of, block.scores)
        floor = np.partition(best, -limit)[-limit] if limit and limit < len(best) else 0
        rows = np.flatnonzero(block.scores >= np.maximum(best, floor)[set_of])
        rows = rows[orders.best_first(*block.only(rows))]
        rows = rows[np.sort(np.unique(set_of[rows], return_index=True)[1])[:limit]]
        return table_of(
            {
                "length": np.full(len(rows), sets.shape[1], np.int32),
                "class_set": named(self.classes, sets[rows]),
                "cascades": counts[set_of[rows]],
                "best_classes": named(self.classes, block.members[rows]),
                "best_sensitivity": block.scores[rows],
            }
        )

    def _best(self, limit: int | None) -> list[tuple[Scored, NDArray[np.intp]]]:
        _check_limit(limit)
        chosen = []
        for block, origins in self._blocks():
            rows = orders.best_first(*block, limit)
            chosen.append((block.only(rows), origins[rows]))
            if limit and not (limit := limit - len(rows)):
                break
        return chosen

    def _blocks(self) -> Iterator[tuple[Scored, NDArray[np.intp]]]:
        """Each length's cascades, and the run that each comes from."""
        for caveat in () if self._told else self.caveats:
            logging.getLogger("orderwood").warning(caveat.replace("--complete", "complete=True"))
        for _, blocks in self._by_length():
            origins = np.repeat(np.arange(len(blocks)), [len(block.scores) for block in blocks])
            yield Scored.join(blocks), origins
            if self.wanted.longest:
                return

    def _by_length(self) -> Iterator[tuple[int, list[Scored]]]:
        for length in sorted({length for run in self._runs for length in run.lengths()}, reverse=True):
            if length not in self._selected:
                self._selected[length] = self._select(length)
            if any(len(block.scores) for block in self._selected[length]):
                yield length, self._selected[length]

    def _select(self, length: int) -> list[Scored]:
        blocks = [run.selected(length) if length in run.lengths() else Scored.empty(length) for run in self._runs]
        blocks[1:] = [block.only(~orders.among(block.members, blocks[0].members)) for block in blocks[1:]]
        if self._removed:
            blocks = [block.only(~self._removed.passes(block.members)) for block in blocks]
        return blocks


def _check_limit(limit: int | None) -> None:
    if limit is not None:
        whole_number("--limit", limit, 1)
