"""Score given orders on a prediction table, and say how far each minimal sensitivity can be trusted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orderwood.errors import counted
from orderwood.ordinal.cascades.orders import Orders, compact
from orderwood.ordinal.geometry.screened import Shapes
from orderwood.ordinal.table import PredictionTable, pack_words

Floats = NDArray[np.float64]

LEVEL = 0.95
_CELLS_AT_ONCE = 1 << 22


@dataclass(frozen=True, eq=False)
class Evidence:
    """A prediction table, how many independent samples each class has in it, and the same for a holdout.

    `contenders` says, by length, among how many orders a cascade was picked. Without `shapes`, none is judged.
    """

    table: PredictionTable
    independent: Floats
    holdout: "Evidence | None" = None
    contenders: Mapping[int, int] = field(default_factory=dict)
    shapes: Shapes | None = None

    def trust(self, orders: Orders, threshold: float) -> dict[str, NDArray[Any]]:
        """Columns with a row for each order. With a holdout, the interval and the verdict come from it alone."""
        hits = repeat_hits(self.table, orders)
        sizes = self.table.sizes[orders]
        sensitivities = hits.sum(axis=2) / (sizes * self.table.repeats)
        judge, judged = self, sensitivities
        if self.holdout is not None:
            judge = self.holdout
            with np.errstate(invalid="ignore"):
                judged = repeat_hits(judge.table, orders)[:, :, 0] / judge.table.sizes[orders]
        lower, upper = interval(judged, judge.independent[orders], contenders=judge.contenders.get(orders.shape[1], 1))
        return {
            "sensitivities": sensitivities,
            "min_sensitivity": sensitivities.min(axis=1),
            "repeats_passed": reaches(hits / sizes[:, :, None], threshold).all(axis=1).sum(axis=1),
            "repeats": np.full(len(orders), self.table.repeats),
            "holdout_sensitivity": np.full(len(orders), np.nan) if judge is self else judged.min(axis=1),
            "lower": lower,
            "upper": upper,
            "verdict": np.where(reaches(lower, threshold), "solid", np.where(upper < threshold, "fails", "borderline")),
            "corrected": np.full(len(orders), judge is not self or bool(self.contenders)),
            **(self.shapes.columns(orders) if self.shapes else {}),
        }

    def doubt(self, order: Sequence[int], threshold: float) -> str:
        """Why an order's lower bound misses the threshold: what its least certain class has, and lacks."""
        judge = self.holdout or self
        table, members, contenders = judge.table, np.array([order]), judge.contenders.get(len(order), 1)
        seen = repeat_hits(table, members)[0].sum(axis=1) / np.maximum(table.sizes[members[0]] * table.repeats, 1)
        independent = judge.independent[members[0]]
        bounds = interval(seen[:, None], independent[:, None], contenders=contenders)[0]
        at = int(bounds.argmin())
        name, size = table.classes[order[at]], int(table.sizes[order[at]])
        samples = counted(size, "held-out sample" if self.holdout else "sample")
        samples += f", which count as {independent[at]:.1f} independent ones" * bool(independent[at] < size)
        picked = f", as one of {contenders:,} close orders" * (contenders > 1)
        flawless = interval(np.ones((1, 1)), independent[None, [at]], contenders=contenders)[0].item()
        too_few = " So few could not be solid even without an error." * (flawless < threshold)
        low = f"so it may be as low as {bounds[at]:.3f}"
        return f"Class {name} scores {seen[at]:.3f} on {samples}{picked}, {low}.{too_few}"


def reaches(sensitivity: Floats, threshold: float) -> NDArray[np.bool_]:
    """The search's rule, for sensitivities that are the quotient of two counts."""
    return (sensitivity >= threshold) & (sensitivity > 0)


def interval(
    sensitivities: Floats, independent: Floats, level: float = LEVEL, contenders: int = 1
) -> tuple[Floats, Floats]:
    """Bounds on the least true sensitivity of each row of k classes, from Clopper-Pearson bounds on each class.

    The least lower bound is too high only if that of the truly worst class is, so each gets a / 2, shared among
    the `contenders`. The least upper bound is too low if any class's is, so each gets a / 2k. A class with no samples
    has the bounds 0 and 1.
    """
    if not len(sensitivities):
        return np.empty(0), np.empty(0)
    from scipy.special import betaincinv

    tail = (1 - level) / 2
    # Rows share few distinct cases, and a quantile costs far more than sorting.
    cases, case_of = np.unique(np.nan_to_num(sensitivities) * independent + 1j * independent, return_inverse=True)
    hits, misses = cases.real, cases.imag - cases.real
    lower = np.where(hits > 0, betaincinv(hits, misses + 1, tail / contenders), 0.0)
    upper = np.where(misses > 0, betaincinv(hits + 1, misses, 1 - tail / sensitivities.shape[1]), 1.0)
    return lower[case_of].min(axis=1), upper[case_of].min(axis=1)


def independent_samples(labels: NDArray[np.int32], groups: NDArray[Any] | None, classes: int) -> Floats:
    """Each class's samples, or its groups. Groups of unequal sizes m count as (sum m)^2 / sum m^2, which is fewer."""
    sizes = np.bincount(labels, minlength=classes).astype(np.float64)
    if groups is None:
        return sizes
    cells, members = np.unique(np.unique(groups, return_inverse=True)[1] * classes + labels, return_counts=True)
    return sizes**2 / np.maximum(np.bincount(cells % classes, members**2, classes), 1)


def repeat_hits(table: PredictionTable, orders: Orders) -> NDArray[np.int64]:
    """``(orders, length, repeats)``: how many of each member's samples the cascade labels correctly.

    A sample is labelled correctly if it flows through each step before its class, and back through the step after.
    """
    hits = np.zeros((*orders.shape, table.repeats), np.int64)
    length, free = orders.shape[1], 2 * len(table.pairs)
    # A gate is twice a pair's row, plus 1 if it lets through what the pair gives to its first class.
    gates = np.full(orders.shape, free)
    gates[:, :-1] = _gates(table.pair_index, orders)
    for label in compact(orders.astype(np.intp), len(table.classes))[0]:
        samples = np.flatnonzero(table.labels == label)
        rows, places = np.nonzero(orders == label)
        own = np.where(np.arange(length) < places[:, None], gates[rows], free)
        own[np.arange(len(rows)), places] = np.minimum(gates[rows, places] ^ 1, free)
        used, gate_of = compact(own[:, : places.max() + 1], free + 1)
        lets_through = _gate_bits(table, used, samples)
        step = 1 + _CELLS_AT_ONCE // (1 + lets_through[0].size * gate_of.shape[1])
        for part in (slice(start, start + step) for start in range(0, len(rows), step)):
            correct = np.bitwise_and.reduce(lets_through[gate_of[part].T], axis=0)
            hits[rows[part], places[part]] = np.bitwise_count(correct).sum(axis=2)
    return hits


def hit_bounds(
    pair_index: NDArray[np.int32], to_second: NDArray[np.int64], totals: NDArray[np.int64], orders: Orders
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The fewest and the most hits that each member can have, from the ``(pairs, classes)`` counts of Table 2 alone.

    A class loses at least what its worst step takes (the paper's Theorem 1), and at most what all its steps take.
    """
    stopped = np.stack([totals - to_second, to_second], axis=1).astype(np.min_scalar_type(totals.max())).ravel()
    members, gates = orders.T.astype(np.intp), np.ascontiguousarray(_gates(pair_index, orders).T)
    worst = np.zeros(members.shape, stopped.dtype)
    worst[:-1] = stopped[(gates ^ 1) * len(totals) + members[:-1]]
    together = worst.astype(np.int64)
    for place, gate in enumerate(gates, 1):
        lost = stopped.take(gate * len(totals) + members[place:])
        together[place:] += lost
        np.maximum(worst[place:], lost, out=worst[place:])
    return totals[orders] - together.T, totals[orders] - worst.T


def _gates(pair_index: NDArray[np.int32], orders: Orders) -> NDArray[np.intp]:
    earlier, later = orders[:, :-1], orders[:, 1:]
    return 2 * pair_index[earlier, later].astype(np.intp) + (earlier > later)


def _gate_bits(table: PredictionTable, gates: NDArray[np.intp], samples: NDArray[np.intp]) -> NDArray[np.uint64]:
    """``(gates, repeats, words)``: the `samples` that each gate lets through. The gate past the last lets all."""
    parts = []
    byte, bit = samples >> 3, (1 << (samples & 7)).astype(np.uint8)
    for part in np.array_split(gates, 1 + len(gates) * table.bits[0].size // _CELLS_AT_ONCE):
        says_second = table.bits.take(part >> 1, axis=0, mode="clip").take(byte, axis=2) & bit != 0
        says_second[part == 2 * len(table.pairs)] = True
        parts.append(pack_words(says_second ^ (part & 1 == 1)[:, None, None]))
    return np.concatenate(parts)
