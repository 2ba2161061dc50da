"""Other ways to join two-class classifiers into one of many classes. Classes are places 0, 1, ... in an order.

Each function answers with a place for every prediction. Where a vote is tied, the first of `by_name` wins: the places,
sorted by the names of their classes.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from math import comb

import numpy as np
from numpy.typing import NDArray

from orderwood.ordinal.svm.solver import TIE

Places = NDArray[np.intp]
# Whether the classifier of two places says the later.
Duel = Callable[[int, int], NDArray[np.bool_]]
# The places start:middle against middle:stop.
Split = tuple[int, int, int]

ENSEMBLE = 20


def one_against_one(says_later: Duel, by_name: Places) -> Places:
    votes = np.zeros((len(by_name), *says_later(0, 1).shape), np.int32)
    for earlier, later in combinations(range(len(by_name)), 2):
        says = says_later(earlier, later)
        votes[later] += says
        votes[earlier] += ~says
    return highest(votes, by_name)


def highest(scores: NDArray[np.int32] | NDArray[np.float64], by_name: Places) -> Places:
    """The place with the highest score, which on decision values is one-against-all."""
    return np.asarray(by_name[(scores[by_name] >= scores.max(axis=0) - TIE).argmax(axis=0)])


def decision_dag(says_later: Duel, length: int) -> Places:
    """The first of the remaining classes meets the last, and the loser is dropped."""
    first = np.zeros(says_later(0, 1).shape, np.intp)
    for gap in range(length - 1, 0, -1):
        first += np.sum([(first == place) & says_later(place, place + gap) for place in range(length - gap)], axis=0)
    return first


def split_cascade(says_later: Duel, length: int) -> Places:
    """Start at the middle neighbour classifier (the earlier of two), and move outwards while they point that way."""
    middle = (length - 2) // 2
    rightwards = says_later(middle, middle + 1)
    place, leftwards = middle + rightwards.astype(np.intp), ~rightwards
    for step in range(middle + 1, length - 1):
        rightwards = rightwards & says_later(step, step + 1)
        place += rightwards
    for step in reversed(range(middle)):
        leftwards = leftwards & ~says_later(step, step + 1)
        place -= leftwards
    return place


def draw_dichotomies(start: int, stop: int, stream: np.random.Generator) -> Iterator[Split]:
    """A nested dichotomy that respects the order, parents first. All such trees are equally likely."""
    if stop - start > 1:
        middles = range(start + 1, stop)
        shares = [_trees(middle - start) * _trees(stop - middle) / _trees(stop - start) for middle in middles]
        middle = int(stream.choice(middles, p=shares))
        yield start, middle, stop
        yield from draw_dichotomies(start, middle, stream)
        yield from draw_dichotomies(middle, stop, stream)


def _trees(leaves: int) -> int:
    """A Catalan number."""
    return comb(2 * leaves - 2, leaves - 1) // leaves


def nested_dichotomies(
    trees: Sequence[Sequence[Split]], says_later: Callable[[Split], NDArray[np.bool_]], by_name: Places
) -> Places:
    """Each tree votes for the leaf that its classifiers lead to."""
    votes = np.zeros((len(by_name), *says_later(trees[0][0]).shape), np.int32)
    for tree in trees:
        place = np.zeros(votes.shape[1:], np.intp)
        for start, middle, stop in tree:
            place[(place == start) & says_later((start, middle, stop))] = middle
        votes += np.equal.outer(np.arange(len(by_name)), place)
    return highest(votes, by_name)
