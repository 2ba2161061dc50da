"""Read a screen's predictions back from the store: only those of the pairs that an answer needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orderwood.errors import InputError, OrderwoodError
from orderwood.experiments.core.columns import values_of
from orderwood.experiments.core.run import Run
from orderwood.ordinal.cascades.filters import class_list, indices
from orderwood.ordinal.cascades.orders import Orders, pairs_in
from orderwood.ordinal.cascades.trust import Evidence, hit_bounds, reaches, repeat_hits
from orderwood.ordinal.geometry.screened import Shapes
from orderwood.ordinal.geometry.shape import Geometry
from orderwood.ordinal.table import PredictionTable, pack
from orderwood.terminal import rows_of

SCREEN, HOLDOUT, GEOMETRY = "screen", "holdout", "geometry"
_AMONG = "pair IN (SELECT unnest($2::INTEGER[]))"
_NO_BITS = np.empty(0, np.uint8)


@dataclass(frozen=True, eq=False)
class StoredPredictions:
    run: Run

    @cached_property
    def _classes(self) -> dict[str, list[Any]]:
        rows: dict[str, list[Any]] = self.run.query(
            "SELECT class, screened, own.independent, held.independent AS held FROM run_classes"
            " JOIN (FROM class_parts WHERE part = $2) own USING (run_id, member)"
            " LEFT JOIN (FROM class_parts WHERE part = $3) held USING (run_id, member)"
            " WHERE run_id = $1 ORDER BY member",
            SCREEN,
            HOLDOUT,
        ).to_pydict()
        return rows

    @cached_property
    def classes(self) -> tuple[str, ...]:
        return tuple(self._classes["class"])

    @cached_property
    def screened(self) -> NDArray[np.bool_]:
        return np.array(self._classes["screened"])

    @cached_property
    def arrays(self) -> dict[str, NDArray[Any]]:
        return self.run.store.arrays(self.run.run_id, "labels", "repeats", "held_out", "holdout_labels")

    @cached_property
    def contenders(self) -> dict[int, int]:
        rows = self.run.query("SELECT length, contenders FROM length_contenders WHERE run_id = $1")
        return dict(zip(*rows.to_pydict().values(), strict=True))

    @cached_property
    def shapes(self) -> Shapes | None:
        rows = self.run.query(
            "SELECT result, progression IS NOT NULL FROM longest_progressions, units WHERE run_id = $1"
            " AND key = (SELECT any_value(key) FROM run_units WHERE run_id = $1 AND part = $2) LIMIT 1",
            GEOMETRY,
        )
        for packed, shown in rows_of(rows):
            return Shapes(Geometry.unpack(packed), np.flatnonzero(self.screened), shown)
        return None

    def required_shapes(self) -> Shapes:
        if self.shapes is None:
            raise InputError(unjudged(self.run))
        return self.shapes

    def members(self, names: Sequence[str]) -> list[int]:
        """The indices of some screened classes."""
        members = indices(class_list("order", names), self.classes)
        for member in members:
            if not self.screened[member]:
                raise InputError(
                    f"Run {self.run.run_id} did not screen the class {self.classes[member]!r}, so it has no "
                    "classifiers for it. Leave it out, or screen again with it."
                )
        return members

    def table(self, members: Sequence[int] | None = None) -> PredictionTable:
        """All pairs of `members`, or of the screened classes."""
        chosen = np.flatnonzero(self.screened).tolist() if members is None else sorted(members)
        return self._table(np.array(list(combinations(chosen, 2)), np.int32).reshape(-1, 2))

    def table_for(self, blocks: Sequence[Orders]) -> PredictionTable:
        """The pairs that are neighbours in these orders."""
        return self._table(pairs_in(blocks, len(self.classes)))

    def evidence(self, blocks: Sequence[Orders]) -> Evidence:
        table, holdout = self.table_for(blocks), None
        if (held := self.arrays.get("held_out")) is not None:
            bits = only(self._bits(HOLDOUT, table.pairs, 1, len(held)), held)
            held_table = PredictionTable(self.classes, self.arrays["holdout_labels"], table.pairs, bits)
            holdout = Evidence(held_table, np.array(self._classes["held"]))
        return Evidence(table, np.array(self._classes["independent"]), holdout, self.contenders, self.shapes)

    def passes(self, orders: Orders, threshold: float) -> NDArray[np.bool_]:
        """Whether each order passes. The pair rates decide most, and only the rest are scored."""
        totals = self._totals[orders]
        needed = PredictionTable(self.classes, self.arrays["labels"], pairs_in([orders], len(self.classes)), _NO_BITS)
        fewest, most = hit_bounds(needed.pair_index, self._to_second(needed.pairs), self._totals, orders)
        passing = np.asarray(reaches(fewest / totals, threshold).all(axis=1))
        unsure = np.flatnonzero(reaches(most / totals, threshold).all(axis=1) & ~passing)
        if len(unsure):
            hits = repeat_hits(self.table_for([orders[unsure]]), orders[unsure]).sum(axis=2)
            passing[unsure] = reaches(hits / totals[unsure], threshold).all(axis=1)
        return passing

    @cached_property
    def _pair_index(self) -> NDArray[np.int32]:
        pairs = np.argwhere(np.triu(np.outer(self.screened, self.screened), 1)).astype(np.int32)
        return PredictionTable(self.classes, self.arrays["labels"], pairs, _NO_BITS).pair_index

    @cached_property
    def _totals(self) -> NDArray[np.int64]:
        return np.bincount(self.arrays["labels"], minlength=len(self.classes)) * int(self.arrays["repeats"])

    def _to_second(self, pairs: NDArray[np.int32]) -> NDArray[np.int64]:
        rates = self.run.query(
            f"SELECT second_rates FROM pair_rate_lists WHERE run_id = $1 AND {_AMONG} ORDER BY pair", self._rows(pairs)
        )
        counts = values_of(rates[0], np.float64).reshape(-1, len(self.classes)) * self._totals
        return np.asarray(counts.round(), np.int64)

    def _rows(self, pairs: NDArray[np.int32]) -> list[int]:
        return list(self._pair_index[tuple(pairs.T)].tolist())

    def _table(self, pairs: NDArray[np.int32]) -> PredictionTable:
        labels = self.arrays["labels"]
        bits = self._bits(SCREEN, pairs, int(self.arrays["repeats"]), len(labels))
        return PredictionTable(self.classes, labels, pairs, bits)

    def _bits(self, part: str, pairs: NDArray[np.int32], repeats: int, samples: int) -> NDArray[np.uint8]:
        rows = self.run.query(
            f"SELECT pair, repeat, bits FROM pair_predictions WHERE run_id = $1 AND {_AMONG} AND part = $3",
            wanted := self._rows(pairs),
            part,
        )
        bits = np.empty((len(pairs), repeats, (samples + 7) // 8), np.uint8)
        places = np.searchsorted(wanted, values_of(rows["pair"], np.int64)), values_of(rows["repeat"], np.int64)
        if len(np.unique(places[0] * repeats + places[1])) < len(pairs) * repeats:
            raise OrderwoodError(f"Some predictions of run {self.run.run_id} are missing from the store. Screen again.")
        bits[places] = np.frombuffer(b"".join(rows["bits"].to_pylist()), np.uint8).reshape(-1, bits.shape[2])
        return bits


def unjudged(run: Run) -> str:
    """Why a screen has no class means."""
    if "classifier" not in run.settings:
        return "Shape cannot be judged: the prediction table was made elsewhere, and says nothing of the class means."
    return f"Shape cannot be judged: run {run.run_id} is from 0.1.0. Screen again; nothing is trained again."


def only(bits: NDArray[np.uint8], samples: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """The packed predictions of some of the samples."""
    return pack(np.unpackbits(bits, axis=-1, count=len(samples), bitorder="little").view(np.bool_)[..., samples])
