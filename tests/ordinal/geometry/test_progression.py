from itertools import permutations

import numpy as np
import pytest

import orderwood
from orderwood.datasets import generate
from orderwood.ordinal.geometry import tree
from orderwood.ordinal.geometry.progression import Flow, geometry_of, longest_progressions, tree_progressions
from orderwood.ordinal.geometry.shape import Geometry


def sampled(means, seed=0, samples=25):
    labels = np.repeat(range(len(means)), samples)
    return means[labels] + np.random.default_rng(seed).normal(size=(len(labels), means.shape[1])), labels


def geometry(means):
    return geometry_of(*sampled(means), None, False, 0)


WALK, LINE = 20.0 * np.tri(6, 60), 20.0 * np.outer(range(6), np.eye(60)[0])
STAR = np.diag(20.0 * np.arange(1, 7)) @ np.eye(6, 60)


@pytest.mark.parametrize(
    ("means", "gain", "shape"), [(LINE, 3, "progression"), (WALK, 1, "progression"), (20 * np.eye(6, 60), 0, "unclear")]
)
def test_gains_are_3_on_a_line_1_on_a_walk_and_0_on_a_simplex(means, gain, shape):
    found, order = geometry(means), np.arange(6)[None]
    assert found.gains(order) == pytest.approx(gain, abs=0.15)
    assert found.shapes(np.vstack([order, order[:, ::-1]]), False).tolist() == [shape] * 2


def test_a_star_peels_and_a_class_at_its_centre_makes_no_progression():
    assert geometry(STAR).shapes(np.arange(6)[None], False).tolist() == ["peeling"]
    centred = geometry(np.vstack([np.zeros(60), STAR]))
    assert centred.gains(np.array([[1, 0, 2]])) > 0.9
    assert centred.shapes(np.array([[1, 0, 2]]), True).tolist() == ["unclear"]
    assert not len(longest_progressions(centred).orders)


def test_an_order_that_curls_back_is_no_progression():
    angles = np.arange(7) * 2 * np.pi / 6.4
    found = geometry(40 * np.column_stack([np.cos(angles), np.sin(angles)]) @ np.eye(2, 60))
    assert (found.gains(np.arange(7)[None]) > 1).all()
    assert not found._never_returns(np.arange(7)[None])
    assert found._never_returns(np.arange(5)[None])


@pytest.mark.parametrize("seed", range(8))
def test_the_search_finds_what_trying_every_order_does(seed):
    random = np.random.default_rng(seed)
    means = np.cumsum(random.normal(size=(7, 30)) * random.uniform(0.3, 1, (7, 1)), axis=0)
    values, labels = sampled(random.permutation(means), seed)
    screen = orderwood.screen(values, labels, threshold=0.8, repeats=2, keep=None, ray="off")
    judged, passing = screen.stored.shapes.geometry, screen.cascades()["classes"].to_pylist()
    every = [order for length in range(4, 8) for order in permutations(range(7), length)]
    for orders, flow in (
        (every, None),
        ([tuple(map(int, own)) for own in passing], Flow(screen.prediction_table(), 0.8)),
    ):
        expected = set()
        for length in range(4, 8):
            own = np.array([order for order in orders if len(order) == length], int).reshape(-1, length)
            expected = set(map(tuple, own[judged.is_progression(own)].tolist())) or expected
        found = longest_progressions(judged, flow)
        assert found.exhaustive
        assert set(map(tuple, found.orders.tolist())) == expected
    assert bool(expected) == (seed not in (2, 6)), "two walks are too crooked"
    assert tuple(map(int, screen.progression or ())) in (expected or {()})


def test_the_beam_finds_the_whole_of_a_long_line():
    data = generate.line(70, 8)
    found = longest_progressions(geometry_of(data.values, np.repeat(range(70), 8), None, False, 0))
    assert not found.exhaustive
    assert sorted(found.orders.tolist())[0] == list(range(70))


def test_each_arm_of_a_tree_is_a_progression_and_survives_the_store():
    found = geometry_of(generate.branching().values, np.repeat(range(9), 50), None, False, 0)
    again = Geometry.unpack(found.packed())
    assert np.array_equal(again.distances.errors, found.distances.errors)
    orders = list(tree_progressions(again, tree.class_tree(again.distances)))
    assert {label for order in orders for label in order} == set(range(9))
    assert all(not {3, 6} <= set(order) or 0 not in order for order in orders)
