"""Check one order against a screen's stored predictions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from orderwood.errors import InputError
from orderwood.experiments.core.columns import named, table_of, values_of
from orderwood.experiments.core.display import Displayed, plot_method
from orderwood.experiments.screening.answers.depth import following_depth
from orderwood.experiments.screening.answers.passing import Passing
from orderwood.experiments.screening.answers.predictions import StoredPredictions
from orderwood.ordinal.cascades.confusion import Confusion, examine
from orderwood.ordinal.cascades.filters import CascadeFilter
from orderwood.ordinal.geometry.names import explained


@dataclass(frozen=True, eq=False)
class Check(Confusion, Displayed):
    """A `Confusion`; `caveats` says if the order follows depth, and why the roles of other classes may be wrong."""

    caveats: tuple[str, ...] = ()

    def table(self) -> pa.Table:
        """A row for each class: its own figures, its rate ``to_`` each label, then the figures of the whole order."""
        rows, length = len(self.classes), len(self.order)
        member = np.arange(rows) < length
        taken = np.full((rows, 2), -1)
        for failure in self.failures:
            taken[self.order.index(failure.name)] = [self.order.index(name) for name in failure.classifier]
        columns = {
            "class": np.array(self.classes),
            "role": np.array(self.roles),
            "samples": np.array(self.samples),
            "sensitivity": np.append(self.sensitivities, np.full(rows - length, np.nan)),
            "purity": np.where(member, np.nan, self.rates.max(axis=1)),
            "falls_to": np.array(list(self.falls_to.values())),
            "taken_by_first": named(self.order, taken[:, 0]),
            "taken_by_second": named(self.order, taken[:, 1]),
        }
        for prefix, rates in (("to_", self.rates), ("holdout_to_", self.holdout_rates)):
            if rates is not None:
                columns |= {prefix + name: column for name, column in zip(self.order, rates.T, strict=True)}
        whole = {"threshold": self.threshold, "passes": self.passes, "accuracy": self.accuracy, **self.trust}
        del whole["sensitivities"]
        gains = whole.pop("gains") or []
        shape = named([whole["shape"] or ""], np.full(rows, 0 if whole.pop("shape") else -1))
        shaped = {"shape": shape, "gain": np.array([np.nan, *gains, *[np.nan] * (rows - 1 - len(gains))])}
        constant = {name: np.full(rows, np.nan if value is None else value) for name, value in whole.items()}
        return table_of(columns | constant | shaped)

    @property
    def shape_note(self) -> str:
        """What its shape means, with its gains."""
        if self.trust["shape"] is None:
            return "Its shape cannot be judged, since the run has no class means."
        gains = f" Gains: {', '.join(f'{gain:z.2f}' for gain in self.trust['gains'])}." * (len(self.order) > 2)
        return explained([self.trust["shape"]])[0] + gains

    plot = plot_method("confusion", "The extended confusion table.")


def check(stored: StoredPredictions, order: Sequence[str], threshold: float | None) -> Check:
    members = stored.members(order)
    if len(members) < 2:
        raise InputError("An order has at least two classes. Name them from first to last.")
    passing = Passing(stored, CascadeFilter(threshold=threshold), stored.classes)
    longest = stored.run.query(
        "SELECT DISTINCT length, unnest(members) FROM kept_cascades WHERE run_id = $1 AND min_sensitivity >= $2::DOUBLE"
        " AND length = (SELECT max(length) FROM best_cascades WHERE run_id = $1 AND min_sensitivity >= $2::DOUBLE)",
        passing.threshold,
    )
    gap = passing.gap(int(values_of(longest[0], np.int32).max(initial=0)))
    caveats: tuple[str, ...] = ()
    if gap:
        caveats += (f"A class called uncovered may be an alternative, or the reverse: {gap}.",)
    caveats += tuple(following_depth(stored, [members]))
    evidence = stored.evidence([np.array([members])])
    return Check(**examine(evidence, members, passing.threshold, set(longest[1].to_pylist())), caveats=caveats)
