"""A one-dimensional self-organising map, with a node for each class of a cascade."""

import numpy as np
from numpy.typing import NDArray

from orderwood.jit.options import Floats, Ints, summing_kernel, summing_step

# Part of every memo key: raise it when a change could alter a prediction.
VERSION = 1
PASSES = 100
FIRST_RATE, LAST_RATE = 0.05, 0.01


def classify(seen: Floats, places: Ints, unseen: Floats, nodes: int, stream: np.random.Generator) -> NDArray[np.intp]:
    """Train on `seen`, and give each of `unseen` the place of its nearest node.

    The map does not know which end is which; the true `places` of `seen` decide that alone.
    """
    if len(seen) < seen.shape[1]:
        # The nodes never leave the span of the rows, and what lies outside it is equally far from all of them.
        axes = np.linalg.qr(seen.T).Q
        seen, unseen = seen @ axes, unseen @ axes
    codes = seen[stream.choice(len(seen), nodes, replace=False)]
    gaps = np.abs(np.subtract.outer(np.arange(nodes), np.arange(nodes)))
    _train(seen, stream.integers(len(seen), size=PASSES * len(seen)), float(np.quantile(gaps, 2 / 3)), codes)
    own, new = ((np.square(codes).sum(axis=1) - 2 * rows @ codes.T).argmin(axis=1) for rows in (seen, unseen))
    backwards = np.count_nonzero(nodes - 1 - own == places) > np.count_nonzero(own == places)
    return np.asarray(nodes - 1 - new if backwards else new)


@summing_kernel
def _train(values: Floats, draws: Ints, radius: float, codes: Floats) -> None:
    """Each draw pulls its nearest node, and those within the radius of it. Radius and rate fall linearly."""
    for turn in range(len(draws)):
        row, done = values[draws[turn]], turn / len(draws)
        winner, reach = _nearest(row, codes), int(radius * (1 - done))
        rate = FIRST_RATE + (LAST_RATE - FIRST_RATE) * done
        for node in range(max(winner - reach, 0), min(winner + reach + 1, len(codes))):
            code = codes[node]
            for at in range(len(row)):
                code[at] += rate * (row[at] - code[at])


@summing_step
def _nearest(row: Floats, codes: Floats) -> int:
    winner, least = 0, np.inf
    for node in range(len(codes)):
        code, distance = codes[node], 0.0
        for at in range(len(row)):
            distance += (row[at] - code[at]) ** 2
        if distance < least:
            winner, least = node, distance
    return winner
