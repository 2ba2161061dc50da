from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from orderwood.ordinal.cascades.graph import merge
from support.cascades import nearest_centre_table
from support.findings import scattered_table


def named(table, *names):
    return replace(table, classes=names)


def test_classes_with_the_same_neighbours_are_alternatives_and_the_rest_fall_where_they_lie():
    table = named(nearest_centre_table([0, 20, 20.1, 40, 60, 41], 30), *"abcdef")
    graph = merge(table, [[0, 1, 3, 4], [0, 2, 3, 4]])
    assert [[graph.nodes[at].name for at in nodes] for nodes in graph.alternatives] == [["b", "c"]]
    assert graph.text() == "a < {b | c} < d < e  [1, 2]\n\nLeft out:\n  f falls to d (1.00) [1, 2]"


def test_a_shared_stretch_is_printed_once():
    graph = merge(named(scattered_table(0), *"abcdef"), [[0, 1, 2, 3], [0, 1, 2, 4, 5]])
    assert graph.text().splitlines() == ["a < b < c  [1, 2]", "c < d      [1]", "c < e < f  [2]"]


@pytest.mark.parametrize("seed", range(10))
def test_each_cascade_is_a_path_that_rises_through_the_layers_of_one_part(seed):
    random, table = np.random.default_rng(seed), scattered_table(seed, 7)
    graph = merge(table, [random.permutation(6)[: random.integers(2, 6)].tolist() for _ in range(8)])
    for number, names in enumerate(graph.cascades):
        path = [(graph.nodes[edge.source], graph.nodes[edge.target]) for edge in graph.edges if number in edge.cascades]
        assert [(source.name, target.name) for source, target in path] == list(pairwise(names))
        assert all(source.layer < target.layer and source.part == target.part for source, target in path)
        assert [node.name for node in graph.nodes if number in node.cascades] == list(names)
        assert sum(number in entry.cascades for entry in graph.left_out if entry.name == "c006") == 1


def test_names_stay_text_in_dot():
    dot = merge(named(scattered_table(0, 3), 'a"];x', "b\\N", "&lt;"), [[0, 1]]).dot()
    assert all(f"[label={label}" in dot for label in (r'"a\"];x"', r'"b\\N"', '"&amp;lt;"'))
