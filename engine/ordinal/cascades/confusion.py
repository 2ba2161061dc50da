"""One order, passing or not: where the samples of every class end up, and why it fails."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from orderwood.ordinal.cascades.trust import Evidence, Floats, reaches
from orderwood.ordinal.table import PredictionTable

MEMBER, ALTERNATIVE, UNCOVERED = "member", "alternative", "uncovered"


@dataclass(frozen=True)
class Failure:
    """A class below the threshold. The `classifier` that takes most of it gives a `share` of its samples to `to`."""

    name: str
    sensitivity: float
    classifier: tuple[str, str]
    to: str
    share: float


@dataclass(frozen=True, eq=False)
class Confusion:
    """The extended confusion table of an order (the paper's Figure 5).

    Attributes
    ----------
    classes, roles, samples
        The rows: each ``member`` of the order; then the ``alternative`` classes, which are in one of the longest
        cascades; then the ``uncovered`` ones, which are in none.
    rates, holdout_rates
        ``(classes, len(order))``: the share of each row's samples that get each label of the order.
    trust
        The order's repeats passed, interval, verdict, shape and gains, under their column names.
    doubt
        Why the verdict is borderline, if it is.
    reverse_sensitivity
        The minimal sensitivity of the same classes in the opposite order.
    """

    order: tuple[str, ...]
    threshold: float
    classes: tuple[str, ...]
    roles: tuple[str, ...]
    samples: tuple[int, ...]
    rates: Floats
    holdout_rates: Floats | None
    trust: dict[str, Any]
    doubt: str | None
    reverse_sensitivity: float

    @property
    def sensitivities(self) -> Floats:
        return self.rates.diagonal()

    @property
    def min_sensitivity(self) -> float:
        return float(self.sensitivities.min())

    @property
    def passes(self) -> bool:
        return not self.failures

    @property
    def reverse_passes(self) -> bool:
        return bool(reaches(np.array(self.reverse_sensitivity), self.threshold))

    @property
    def accuracy(self) -> float:
        """Over the samples of the order's own classes (eq. 6)."""
        return float(np.average(self.sensitivities, weights=self.samples[: len(self.order)]))

    @property
    def purity(self) -> dict[str, float]:
        """For each class outside the order, the share of its most frequent label (eq. 13)."""
        length = len(self.order)
        return dict(zip(self.classes[length:], self.rates[length:].max(axis=1).tolist(), strict=True))

    @property
    def falls_to(self) -> dict[str, str]:
        """Each class's most frequent label; of equals, the earliest."""
        return {name: self.order[place] for name, place in zip(self.classes, self.rates.argmax(axis=1), strict=True)}

    def mean_purity(self, role: str | None = None) -> float | None:
        """Over the classes outside the order, or the ``alternative`` or ``uncovered`` ones; None if there are none."""
        values = [share for name, share in self.purity.items() if role in (None, self.roles[self.classes.index(name)])]
        return sum(values) / len(values) if values else None

    @property
    def failures(self) -> list[Failure]:
        """The classes that miss the threshold, worst first."""
        failing = np.flatnonzero(~reaches(self.sensitivities, self.threshold))
        return sorted(map(self._failure, failing.tolist()), key=lambda failure: failure.sensitivity)

    def _failure(self, place: int) -> Failure:
        """An earlier step takes samples by stopping them; the class's own step, by sending them on."""
        row = self.rates[place]
        taken = np.append(row[:place], row[place + 1 :].sum())
        step = int(taken.argmax())
        first, second = self.order[step : step + 2]
        to = first if step < place else second
        return Failure(self.order[place], float(row[place]), (first, second), to, float(taken[step]))


def confusion_rates(table: PredictionTable, order: Sequence[int]) -> Floats:
    """``(classes, len(order))`` conditional prediction rates (eq. 2); NaN for a class with no samples."""
    cells = (table.labels * len(order) + table.assign(order)).ravel()
    counts = np.bincount(cells, minlength=len(table.classes) * len(order)).reshape(-1, len(order))
    with np.errstate(invalid="ignore"):
        return counts / (table.sizes * table.repeats)[:, None]


def examine(evidence: Evidence, order: Sequence[int], threshold: float, covered: Collection[int]) -> dict[str, Any]:
    """The fields of a `Confusion`. `covered` are the classes of the longest cascades."""
    table, holdout = evidence.table, evidence.holdout
    others = sorted(set(range(len(table.classes))) - set(order), key=lambda label: (label not in covered, label))
    rows = [*order, *others]
    trust = {name: column[0].tolist() for name, column in evidence.trust(np.array([order]), threshold).items()}
    if np.isnan(trust["holdout_sensitivity"]):
        trust["holdout_sensitivity"] = None
    trust |= {name: trust.get(name) for name in ("shape", "gains")}
    return {
        "order": tuple(table.classes[label] for label in order),
        "threshold": threshold,
        "classes": tuple(table.classes[label] for label in rows),
        "roles": (MEMBER,) * len(order) + tuple(ALTERNATIVE if label in covered else UNCOVERED for label in others),
        "samples": tuple(table.sizes[rows].tolist()),
        "rates": confusion_rates(table, order)[rows],
        "holdout_rates": None if holdout is None else confusion_rates(holdout.table, order)[rows],
        "trust": trust,
        "doubt": evidence.doubt(order, threshold) if trust["verdict"] == "borderline" else None,
        "reverse_sensitivity": float(confusion_rates(table, order[::-1])[order[::-1]].diagonal().min()),
    }
