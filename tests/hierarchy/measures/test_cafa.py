import numpy as np
import pytest

from orderwood.hierarchy.dag import ROOT, Hierarchy, LabelSets, Namespaces
from orderwood.hierarchy.measures.bootstrap import Bootstrap
from orderwood.hierarchy.measures.cafa import information_accretion
from orderwood.hierarchy.measures.cells import Listed
from orderwood.hierarchy.measures.scores import score
from support.hierarchies import random_task
from support.measures import cafa_point, scoring_for

SEEDS = pytest.mark.parametrize("seed", range(5))


def ontology(seed, examples=25):
    """Two namespaces. Some examples lack one, have only its root, or have no prediction; some pairs come twice."""
    stream = np.random.default_rng(seed)
    edges = [(f"{top}{up}", f"{top}{at}") for top in "ab" for at in range(1, 9) for up in stream.integers(at, size=2)]
    hierarchy = Hierarchy.from_edges(edges)
    truth = hierarchy.close([stream.integers(18, size=stream.integers(1, 4)) for _ in range(examples)])
    lines = stream.integers(examples - 3, size=90), stream.integers(18, size=90), stream.integers(101, size=90) / 100
    return hierarchy, Namespaces.of(hierarchy, {"a0": "a", "b0": "b"}), truth, lines


def scored(hierarchy, namespaces, truth, lines, weights, dense=False, **fields):
    rows, labels, values = lines
    matrix = Listed.of(rows.astype(np.int32), labels.astype(np.int32), values.astype(np.float32), len(truth), hierarchy)
    fields |= {"namespaces": namespaces, "counted": hierarchy.parent_sets.sizes > 0, "accretion": weights[None]}
    return score(matrix[np.arange(len(truth))] if dense else matrix, scoring_for(truth.dense(), hierarchy, **fields))


@SEEDS
@pytest.mark.parametrize("dense", [False, True])
def test_every_curve_equals_its_definition(seed, dense):
    hierarchy, namespaces, truth, lines = case = ontology(seed)
    weights = np.random.default_rng(seed).random(18) * (np.arange(18) % 4 > 0)
    scores = scored(*case, weights, dense)

    def above(label):
        return {label}.union(*(above(parent) for parent in hierarchy.parents[label] if parent != ROOT))

    for name in namespaces.names:
        inside = {label for label, own in enumerate(hierarchy.names) if own[0] == name}
        terms, curves = inside - {hierarchy.index[f"{name}0"]}, scores.namespaces[name].curves()
        rows = [row for row in range(len(truth)) if inside & set(truth[row])]
        true, points = [set(truth[row]) & terms for row in rows], []
        for at, threshold in enumerate(np.arange(0.01, 1, 0.01)):
            reached = [(row, above(label)) for row, label, value in zip(*lines, strict=True) if value >= threshold]
            said = [set().union(*(labels for own, labels in reached if own == row)) & terms for row in rows]
            plain, weighted = cafa_point(true, said, lambda _: 1), cafa_point(true, said, weights.__getitem__)
            false, missed = weighted.pop("fp"), weighted.pop("fn")
            expected = plain | {f"weighted_{key}": value for key, value in weighted.items()}
            expected |= {"misinformation": false, "uncertainty": missed, "s": np.hypot(false, missed)}
            assert {key: curves[key][at] for key in expected} == pytest.approx(expected)
            points.append(expected)
        best = {key: estimate.value for key, estimate in scores.namespaces[name].best().items()}
        highest = {key: max(point[key] for point in points) for key in ("f", "weighted_f", "coverage")}
        assert list(best.values()) == pytest.approx(
            [highest["f"], highest["weighted_f"], min(point["s"] for point in points), highest["coverage"]]
        )


@SEEDS
def test_a_resample_scores_as_its_examples_do(seed):
    hierarchy, namespaces, truth, lines = ontology(seed, 60)
    bootstrap, weights = Bootstrap(np.arange(60) // 2, 3, 0.95, seed), np.random.default_rng(seed).random(18)
    found = scored(hierarchy, namespaces, truth, lines, weights, bootstrap=bootstrap).estimates
    [(rows, draws)] = bootstrap.blocks(60)
    for resample, times in enumerate(draws.astype(int)):
        drawn = rows.repeat(times)
        copies, own = np.nonzero(drawn[:, None] == lines[0])
        again = scored(hierarchy, namespaces, truth.take(drawn), (copies, lines[1][own], lines[2][own]), weights)
        assert {name: one.resampled[resample] for name, one in found.items()} == pytest.approx(
            {name: one.value for name, one in again.estimates.items()}, rel=1e-5
        )


@SEEDS
def test_an_example_is_no_negative_where_it_is_not_annotated(seed):
    hierarchy, namespaces, truth, (rows, labels, values) = ontology(seed)
    known = namespaces.annotated(truth)[rows, namespaces.of_label[labels]]
    assert not known.all()
    whole = scored(hierarchy, namespaces, truth, (rows, labels, values), np.ones(18), thresholds=[0.5])
    fewer = scored(
        hierarchy, namespaces, truth, (rows[known], labels[known], values[known]), np.ones(18), thresholds=[0.5]
    )
    assert whole.overall == pytest.approx(fewer.overall, nan_ok=True)
    table = whole.counts[0.5]
    sizes = namespaces.annotated(truth).sum(axis=0)[namespaces.of_label]
    assert np.array_equal(table["tp"] + table["fp"] + table["tn"] + table["fn"], sizes)


@SEEDS
def test_information_accretion_equals_its_definition(seed):
    task, _ = random_task(seed)
    subsets = [np.arange(60) % 3 != fold for fold in range(3)]
    for subset, found in zip(subsets, information_accretion(task.hierarchy, task.label_sets, subsets), strict=True):
        truth = np.vstack([task.truth[subset], np.ones(12, bool)])
        parents = [truth[:, sorted(set(above) - {ROOT})].all(axis=1) for above in task.hierarchy.parents]
        assert found == pytest.approx([-np.log2(truth[own, label].mean()) for label, own in enumerate(parents)])


def test_namespaces_that_share_a_label_are_one():
    hierarchy = Hierarchy.from_edges([("a", "c"), ("b", "c")])
    assert Namespaces.of(hierarchy, {"a": "first", "b": "second"}).names == ("all",)
    assert Namespaces.of(hierarchy, {}).known(LabelSets.from_rows([[]], 3)).all()
