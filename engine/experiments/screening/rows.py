"""What a screen writes to the store: its classes, its cascades, and the trust in the best of them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from orderwood.experiments.core.columns import named, table_of
from orderwood.experiments.core.derived import Write
from orderwood.experiments.screening.answers.passing import Scored
from orderwood.ordinal.cascades.contenders import Contenders, sensitivities
from orderwood.ordinal.cascades.orders import best_first
from orderwood.ordinal.cascades.trust import Evidence
from orderwood.ordinal.geometry.progression import Flow, longest_progressions
from orderwood.ordinal.geometry.screened import Shapes
from orderwood.ordinal.geometry.shape import Geometry
from orderwood.ordinal.search.settings import Cascades, LengthCount, SearchSettings
from orderwood.ordinal.table import PredictionTable, pack
from orderwood.storage.writer import RunWriter

# How many cascades of each length have their trust stored for SQL, so that its cost does not grow with --keep.
TRUSTED = 100
_RATES_PER_WRITE = 1 << 22


class CascadeWriter:
    """Stores cascades as a search finds them, and remembers the best of each length."""

    def __init__(self, write: Write, evidence: Evidence) -> None:
        self.write, self.evidence = write, evidence
        self._best: dict[int, Scored] = {}
        self._contenders = Contenders(evidence)

    def add(self, found: Cascades) -> None:
        if not len(found.members):
            return
        members, by_class = found.members.astype(np.uint16), sensitivities(self.evidence.table, found)
        block = Scored(members, by_class.min(axis=1))
        self._contenders.add(members.shape[1], block.scores)
        self._write("kept_cascades", members, {"sensitivities": by_class, "min_sensitivity": block.scores})
        if (best := self._best.get(members.shape[1])) is not None:
            rivals = block.only(block.scores >= (best.scores[-1] if len(best.scores) == TRUSTED else 0))
            block = Scored.join([best, rivals])
        self._best[members.shape[1]] = block.only(best_first(*block, TRUSTED))

    def finish(self, counts: list[LengthCount], wanted: SearchSettings, geometry: Geometry | None) -> None:
        threshold = wanted.threshold
        if self.evidence.holdout is None:
            best = {length: block.members[:1] for length, block in self._best.items()}
            contenders = self._contenders.count(best, counts, threshold)
            self.evidence = replace(self.evidence, contenders=contenders)
            columns = {"length": np.array([*contenders]), "contenders": np.array([*contenders.values()])}
            self.write("length_contenders", table_of(columns))
        if geometry is not None:
            shown = self._write_progression(geometry, counts, wanted)
            self.evidence = replace(self.evidence, shapes=Shapes(geometry, self.evidence.table.screened, shown))
        for members, _ in self._best.values():
            self._write("best_cascades", members, trust := self.evidence.trust(members, threshold))
            if members.shape[1] == max(self._best) and trust["verdict"][0] == "borderline":
                self.write("screen_doubts", {"doubt": [self.evidence.doubt(members[0].tolist(), threshold)]})

    def _write_progression(self, geometry: Geometry, counts: list[LengthCount], wanted: SearchSettings) -> bool:
        """Returns whether there is one. Of equally long ones, and their two directions, the one that passes best."""
        table = self.evidence.table
        orders, proven = longest_progressions(geometry, Flow(table, wanted.threshold))
        row: dict[str, Any] = {"p_arrangement": np.array([geometry.arrangement.p_value])}
        if len(orders):
            both = np.unique([*orders, *orders[:, ::-1]], axis=0)
            scores = self.evidence.trust(table.screened[both], wanted.threshold)["min_sensitivity"]
            order = both[[scores.argmax()]]
            row |= {"progression": named(table.classes, table.screened[order]), "gains": geometry.gains(order)}
            row["min_sensitivity"] = scores.max(keepdims=True)
        longest = max((count.length for count in counts), default=len(geometry))
        longest = len(geometry) if longest == wanted.max_length else longest
        self.write("longest_progressions", table_of(row | {"proven": np.array([proven or orders[:1].size == longest])}))
        return bool(len(orders))

    def _write(self, table: str, members: NDArray[np.integer], columns: dict[str, NDArray[np.generic]]) -> None:
        length = np.full(len(members), members.shape[1], np.int32)
        classes = named(self.evidence.table.classes, members)
        self.write(table, table_of({"length": length, "classes": classes, "members": members, **columns}))


def write_classes(writer: RunWriter, table: PredictionTable, report: Callable[[float], None]) -> None:
    members, names = np.arange(len(table.classes)), table.classes
    writer.write_arrays(labels=table.labels, repeats=table.repeats)
    screened = np.isin(members, table.screened)
    classes = {"member": members, "class": named(names, members), "samples": table.sizes, "screened": screened}
    writer.write("run_classes", table_of(classes))
    step = 1 + _RATES_PER_WRITE // len(names)
    for start in range(0, len(table.pairs), step):
        some = slice(start, start + step)
        first, second = table.pairs[some].T
        pairs = {"pair": start + np.arange(len(first)), "first_class": named(names, first)}
        rates = {"second_class": named(names, second), "second_rates": table.second_rates(some)}
        writer.write("pair_rate_lists", table_of(pairs | rates))
        report(start / len(table.pairs))


def write_part(writer: RunWriter, part: str, evidence: Evidence, labels: NDArray[np.int32]) -> None:
    """Say which samples a part's predictions are of. `labels` has one for each bit of a unit's result."""
    table = evidence.table
    members = np.arange(len(table.classes))
    writer.write("run_parts", {"part": [part], "repeats": [table.repeats]})
    writer.write(
        "class_parts",
        {
            "part": [part] * len(members),
            "member": members,
            "samples": table.sizes,
            "independent": evidence.independent,
            "bits": pa.array([pack(labels == member).tobytes() for member in members], pa.binary()),
        },
    )
