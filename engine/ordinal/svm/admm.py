"""The alternating direction method of multipliers, for all folds at once: a guess, and never an answer.

Where classes overlap, a fold differs from the whole in nearly every row on the margin, and the active set changes one
row a step. Here a held-out row merely has no loss, so all folds share one factorisation, and a round is two matrix
products in single precision.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from orderwood.jit.options import Floats

_RELAXATION = 1.8
# After every so many rounds it ends, if no more rows of a fold changed sides than about this times rows over features.
# The active set then mends the rest more cheaply.
_ROUNDS, _CHANGES, _MOST_CHECKS = 16, 1.0, 64


class Guess(NamedTuple):
    """For each fold: its model; and for each row its margin less 1, and its alpha as a share of C."""

    models: Floats
    residuals: NDArray[np.floating]
    shares: NDArray[np.floating]


def guess(values: Floats, signs: Floats, cost: float, training: NDArray[np.bool_]) -> Guess | None:
    """`None` if rounding defeats it. The penalty follows the size of the alphas over that of the residuals."""
    rows = np.column_stack([values, np.ones(len(values))]) * np.sign(signs)[:, None]
    squares, curvature = rows.T @ rows, np.diag(np.append(np.ones(values.shape[1]), 0))
    costs = np.ascontiguousarray((cost * np.abs(signs) * training).T, np.float32)
    alpha, margins, sides = np.zeros((3, *costs.shape), np.float32)
    penalty, wanted = np.inf, cost
    for _ in range(_MOST_CHECKS):
        if not 1 / 3 < wanted / penalty < 3:
            try:
                whitening = np.linalg.inv(np.linalg.cholesky(squares + curvature / (penalty := wanted)))
            except np.linalg.LinAlgError:
                return None
            whitened = (whitening @ rows.T).astype(np.float32)
            caps, point = costs / penalty, margins - alpha / penalty
        for _ in range(_ROUNDS):
            scaled = np.minimum(np.maximum(1 - point, 0), caps)
            margins = point + scaled
            coordinates = whitened @ (margins + scaled)
            point += _RELAXATION * (whitened.T @ coordinates - margins)
        alpha, before, sides = scaled * penalty, sides, np.sign(scaled) + (scaled == caps)
        wanted = 2 * float(np.linalg.norm(alpha)) / (float(np.linalg.norm(margins - 1)) or 1.0) or penalty
        if not np.isfinite(wanted):
            return None
        if np.count_nonzero(sides != before) <= len(training) * (1 + _CHANGES * len(rows) / rows.shape[1]):
            break
    return Guess(coordinates.T @ whitening, (margins - 1).T, (scaled / np.where(caps > 0, caps, 1)).T)
