import numpy as np
import pytest

import orderwood
from orderwood.hierarchy.dag import ROOT, Hierarchy
from orderwood.hierarchy.paths import Paths
from support.commands import run

TREE = Hierarchy.from_edges([("a", "a1"), ("a", "a2"), ("a", "a3"), ("b", "b1")])


def best(ends, threshold=0.0, **confidences):
    paths = Paths(TREE, [TREE.index[name] for name in ends.split()])
    [end] = paths.best(np.array([[confidences.get(name, 0) for name in TREE.names]]), threshold)
    return paths.names(end)


def test_the_likeliest_end_wins_even_under_a_less_likely_parent():
    assert best("a1 a2 a3 b1", a=0.6, a1=0.2, a2=0.2, a3=0.2, b=0.4, b1=0.4) == ["b", "b1"]


def test_a_path_ends_at_an_inner_label_where_its_children_leave_it_most():
    assert best("a a1 b1", a=0.9, a1=0.3, b=0.1, b1=0.1) == ["a"]
    assert best("a a1 b1", a=0.9, a1=0.6, b=0.1, b1=0.1) == ["a", "a1"]


@pytest.mark.parametrize(("threshold", "expected"), [(0.4, ["a", "a1"]), (0.41, ["a"]), (0.7, ["a"]), (0.71, [])])
def test_a_path_stops_at_the_last_confident_label(threshold, expected):
    assert best("a1 a2 b1", threshold, a=0.7, a1=0.4, a2=0.3, b=0.3, b1=0.3) == expected


def test_a_level_counts_the_examples_that_go_so_deep():
    said, true = ([TREE.index.get(name, ROOT) for name in own.split()] for own in ("a1 a2 a b1 -", "a1 a1 a1 b b1"))
    found = Paths(TREE, ()).accuracies(np.array(said), np.array(true))
    assert found == {"level": [1, 2], "examples": [5, 4], "accuracy": [0.8, 0.25]}


def test_a_comparison_of_single_paths_gives_their_accuracy():
    result = orderwood.compare("glass", algorithms="baseline", trees=20, ray="off")
    leaves = [label for label in range(10) if label not in result.hierarchy.children]
    said, truth = result.confidences()[:, leaves].argmax(axis=1), result.truth()
    assert result.ranking()["leaf_accuracy"][0].as_py() == pytest.approx(truth[:, leaves][np.arange(214), said].mean())
    tops = result.hierarchy.close([[leaves[at]] for at in said]).dense()[:, 0]
    assert result.level_scores()["accuracy"][0].as_py() == pytest.approx(np.mean(tops == truth[:, 0]))
    several = orderwood.compare("dag", algorithms="baseline", trees=2, folds=2, ray="off")
    assert (len(several.level_scores()), several.ranking()["leaf_accuracy"].null_count) == (0, 2)


def test_every_example_gets_a_path_from_the_model_the_estimator_and_the_command(tmp_path):
    values = np.random.default_rng(0).normal(size=(200, 3))
    y = [f"{at % 4}/{at % 12}" for at in range(200)]
    np.save(tmp_path / "new.npy", new := values[::-1] + 0.3)
    (model := orderwood.fit(values, y, trees=30, ray="off")).save(tmp_path / "model")
    assert model.annotate(new)["label"].null_count > 20
    paths = model.paths(new)["path"].to_pylist()
    assert {len(path) for path in paths} == {2}
    estimator = orderwood.HierarchicalClassifier(n_estimators=30).fit(values, y)
    assert [estimator.labels_[row == 1].tolist() for row in estimator.predict_path(new)] == paths
    printed = run("predict", tmp_path / "model", tmp_path / "new.npy")[0]
    assert [line.split()[1] for line in printed.splitlines()[2:]] == [path[-1] for path in paths]
    stopped = run("predict", tmp_path / "model", tmp_path / "new.npy", "--path", "--threshold", 0.4, "--format", "json")
    assert stopped[0].count('"path": []') == model.paths(new, 0.4)["label"].null_count > 0
