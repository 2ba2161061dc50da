from itertools import combinations

import networkx
import numpy as np
import pytest

from orderwood.ordinal.geometry import arrangement, tree
from orderwood.ordinal.geometry.means import class_distances


def scattered(seed, classes, features=3):
    means = np.random.default_rng(seed).normal(size=(classes, features))
    return np.square(means[:, None] - means).sum(axis=2) + 1e-9


def spanning(squared):
    return networkx.minimum_spanning_tree(networkx.from_numpy_array(np.triu(squared, 1)))


@pytest.mark.parametrize("classes", [3, 4, 9, 14])
def test_the_statistics_are_those_of_every_path_of_the_spanning_tree(classes):
    stack = np.array([scattered(seed, classes) for seed in range(12)])
    for squared, (length, best) in zip(stack, arrangement._statistics(stack).T, strict=True):
        graph, scores = spanning(squared), [0.0]
        for ends in combinations(range(classes), 2):
            if len(path := networkx.shortest_path(graph, *ends)) >= min(4, classes):
                turns = zip(path, path[1:], path[2:], strict=False)
                advances = [np.log(squared[a, c] / max(squared[a, b], squared[b, c])) for a, b, c in turns]
                scores.append(arrangement.straightness(np.array([advances]))[0])
        assert length == pytest.approx(graph.size("weight") / squared.sum())
        assert best == pytest.approx(max(scores), abs=1e-5)


def test_the_arrangement_test_keeps_its_level():
    labels, p_values = np.repeat(range(6), 10), []
    for seed in range(200):
        random = np.random.default_rng(seed)
        values = random.normal(size=(60, 3)) + 5 * random.normal(size=(6, 3))[labels]
        p_values.append(arrangement.arrangement(class_distances(values, labels, None, False, 0), seed).p_value)
    assert np.mean(np.less_equal(p_values, 0.05)) <= 0.08
    assert np.mean(np.less_equal(p_values, 0.5)) > 0.35


def tree_of(means, noise, seed=0):
    labels = np.repeat(range(len(means)), 30)
    values = np.array(means, float)[labels] + noise * np.random.default_rng(seed).normal(size=(len(labels), 2))
    distances = class_distances(values, labels, None, False, 0)
    edges = tree.class_tree(distances)
    return dict(zip(map(frozenset, edges), tree.support(distances, edges), strict=True))


def test_a_clear_fork_stays_and_one_that_is_a_toss_up_becomes_a_path():
    fork = tree_of([(-5, 0), (0, 0), (4, 4), (4, -4)], 0.5)
    assert fork == {frozenset((1, other)): 1.0 for other in (0, 2, 3)}
    for seed in range(3):
        path = tree_of([(0, 9), (-1, 0), (1, 0.02), (5, -2)], 0.5, seed)
        assert path.keys() == {frozenset(edge) for edge in ((0, 1), (1, 2), (2, 3))} or path[frozenset((0, 2))] > 0.8
    assert any(frozenset((0, 1)) in tree_of([(0, 9), (-1, 0), (1, 0.02), (5, -2)], 0.5, seed) for seed in range(3))


@pytest.mark.parametrize("seed", range(5))
def test_samples_descend_as_the_rule_says(seed):
    random, edges = np.random.default_rng(seed), tree.directed(list(spanning(scattered(seed, 9, 30)).edges), seed)
    says = {pair: random.random(200) < 0.6 for pair in tree.duels(edges)}

    def walk(sample):
        here = seed
        while willing := [child for parent, child in edges if parent == here and says[parent, child][sample]]:
            here, *others = willing
            for other in others:
                here = other if says[here, other][sample] else here
        return here

    assert tree.descend(edges, lambda *pair: says[pair[:2]][pair[2]], 200).tolist() == list(map(walk, range(200)))
