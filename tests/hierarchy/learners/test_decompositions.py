import numpy as np
import pytest

from orderwood.errors import InputError
from orderwood.hierarchy.dag import ROOT, Hierarchy, LabelSets
from orderwood.hierarchy.learners.decompositions import ALGORITHMS, decompose, join
from orderwood.hierarchy.properties import Properties
from support.hierarchies import random_task, task_of

DIAMOND = Hierarchy.from_edges([(None, "a"), (None, "b"), ("a", "c"), ("c", "d"), ("b", "d"), ("b", "e")])
SEEDS = pytest.mark.parametrize("seed", range(10))


def test_a_label_weighs_the_base_times_the_mean_of_its_parents():
    assert dict(zip(DIAMOND.names, DIAMOND.weights(0.5), strict=True)) == {
        "a": 1,
        "b": 1,
        "c": 0.5,
        "e": 0.5,
        "d": 0.375,
    }


def test_depth_follows_the_longest_path():
    assert DIAMOND.depths[DIAMOND.index["d"]] == 3


def test_an_inner_label_is_most_specific_only_where_a_path_ends_at_it():
    truth = DIAMOND.indicator(["d", ["c", "e"]])
    assert {DIAMOND.names[label] for label in task_of(DIAMOND, truth).most_specific} == {"c", "d", "e"}


def test_an_unknown_label_is_named():
    with pytest.raises(InputError, match="'z'"):
        DIAMOND.indicator(["z"])


@SEEDS
def test_lifting_the_ends_of_paths_restores_the_label_sets(seed):
    task, _ = random_task(seed)
    assert np.array_equal(task.hierarchy.lift(task.path_ends.dense()), task.truth)
    assert np.array_equal(LabelSets.from_dense(task.truth).dense(), task.truth)


def described(algorithm, hierarchy, sets):
    """The (examples, targets) of each forest, written from the description with plain sets."""
    edges = [(parent, child) for child, parents in enumerate(hierarchy.parents) for parent in parents]
    ends = sorted({label for own in sets for label in own if not any((label, other) in edges for other in own)})

    def carrying(label):
        return [row for row, own in enumerate(sets) if label == ROOT or label in own]

    return {
        "baseline": [(carrying(ROOT), list(range(len(hierarchy))))],
        "child-vs-parent": [(carrying(parent), [child]) for parent, child in edges],
        "label-specialization": [
            (carrying(inner), [child for parent, child in edges if parent == inner]) for inner in {p for p, _ in edges}
        ],
        "labels-without-hierarchy": [(carrying(ROOT), ends)],
        "label-vs-rest": [(carrying(ROOT), [label]) for label in ends],
    }[algorithm]


@SEEDS
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_training_sets_are_as_described(algorithm, seed):
    task, _ = random_task(seed, examples=14)
    sets = [set(np.flatnonzero(row).tolist()) for row in task.truth]
    found = []
    for part in decompose(algorithm, task):
        rows, targets = part.training_set(task.label_sets, np.arange(14) < 10)
        found.append((rows.tolist(), list(part.targets)))
        assert targets.dense().tolist() == [[target in sets[row] for target in part.targets] for row in rows]
        assert part.weights == (task.weights if algorithm == "baseline" else (1.0,) * len(part.targets))
    expected = [
        ([row for row in rows if row < 10], targets) for rows, targets in described(algorithm, task.hierarchy, sets)
    ]
    assert sorted(found) == sorted(expected)


@SEEDS
@pytest.mark.parametrize("algorithm", ["child-vs-parent", "label-specialization"])
def test_conditionals_are_chained_along_the_weakest_parent(algorithm, seed):
    task, _ = random_task(seed)
    parts = decompose(algorithm, task)
    generator = np.random.default_rng(seed)
    outputs = [generator.random((5, len(part.targets))) for part in parts]
    edge = {
        (p.given, child): out[:, at]
        for p, out in zip(parts, outputs, strict=True)
        for at, child in enumerate(p.targets)
    }

    def confidence(label):
        if label == ROOT:
            return 1.0
        return np.min([confidence(parent) * edge[parent, label] for parent in task.hierarchy.parents[label]], axis=0)

    joined = join(parts, outputs, (5, 12))
    assert np.array_equal(joined.T, [confidence(label) for label in range(12)])
    assert np.array_equal(task.hierarchy.lift(joined), joined)


def test_complete_decompositions_give_other_labels_zero():
    task = task_of(DIAMOND, DIAMOND.indicator(["d", "e"]))
    joined = join(decompose("label-vs-rest", task), [np.array([[0.25]]), np.array([[0.5]])], (1, 5))
    assert dict(zip(DIAMOND.names, joined[0], strict=True)) == {"a": 0, "b": 0, "c": 0, "e": 0.25, "d": 0.5}


@pytest.mark.parametrize(
    ("labels", "advice"),
    [
        (["d", "e"], "one path"),
        ([["d", "e"], "e"], "Every path ends at a leaf"),
        (["c", "d"], "inner labels"),
        ([[]], "No ex"),
    ],
)
def test_suggestions_follow_the_paths(labels, advice):
    (suggestion,) = Properties.of(DIAMOND, LabelSets.from_dense(DIAMOND.indicator(labels))).suggestions()
    assert advice in suggestion
