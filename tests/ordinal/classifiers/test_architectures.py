from collections import Counter
from functools import partial
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orderwood.ordinal.classifiers import architectures, som
from support import architectures as slow

SHAPE = (2, 15)
cases = given(length=st.integers(2, 8), seed=st.integers(0, 2**32))


@cases
@settings(max_examples=60)
def test_the_architectures_of_pairs_equal_their_twins(length, seed):
    stream = np.random.default_rng(seed)
    order = stream.permutation(length).tolist()
    says = {pair: stream.random(SHAPE) < 0.5 for pair in combinations(range(length), 2)}

    def winner(cell, a, b):
        earlier, later = sorted((order.index(a), order.index(b)))
        return order[later if says[earlier, later][cell] else earlier]

    for twin, places in {
        slow.one_against_one: architectures.one_against_one(lambda *pair: says[pair], np.argsort(order)),
        slow.decision_dag: architectures.decision_dag(lambda *pair: says[pair], length),
        slow.split_cascade: architectures.split_cascade(lambda *pair: says[pair], length),
    }.items():
        expected = [twin(order, partial(winner, cell)) for cell in np.ndindex(SHAPE)]
        assert [order[place] for place in places.flat] == expected


@cases
@settings(max_examples=30)
def test_nested_dichotomies_equal_their_twin(length, seed):
    stream = np.random.default_rng(seed)
    order = stream.permutation(length).tolist()
    trees = [list(architectures.draw_dichotomies(0, length, stream)) for _ in range(6)]
    says = {split: stream.random(SHAPE) < 0.5 for split in combinations(range(length + 1), 3)}

    def side(cell, left, right):
        return right if says[order.index(left[0]), order.index(right[0]), order.index(right[-1]) + 1][cell] else left

    places = architectures.nested_dichotomies(trees, says.get, np.argsort(order))
    expected = [slow.nested_dichotomies(order, trees, partial(side, cell)) for cell in np.ndindex(SHAPE)]
    assert [order[place] for place in places.flat] == expected


def test_every_ordered_tree_is_equally_likely():
    stream = np.random.default_rng(0)
    counts = Counter(tuple(architectures.draw_dichotomies(0, 5, stream)) for _ in range(2800))
    assert len(counts) == 14
    assert all(150 < count < 250 for count in counts.values())


def test_a_tie_in_decision_values_goes_to_the_name_that_sorts_first():
    scores = np.array([[1.0, 2.0], [1.0 - 1e-9, 1.0], [0.0, 0.0]])
    assert architectures.highest(scores, np.array([2, 1, 0])).tolist() == [1, 0]


@pytest.mark.parametrize(("nodes", "features"), [(2, 1), (3, 4), (5, 2), (4, 60), (7, 3)])
def test_the_map_equals_its_twin(nodes, features):
    stream = np.random.default_rng(nodes)
    places = np.arange(60) % nodes
    values = stream.normal(size=(60, features)) + places[:, None]
    arguments = values[:25], places[:25], values[25:], nodes
    expected = slow.self_organising_map(*arguments, np.random.default_rng(1))
    assert som.classify(*arguments, np.random.default_rng(1)).tolist() == expected.tolist()
