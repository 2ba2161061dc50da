"""Noise has no skill: folds, the floor, labels that take no skill, and labels that cannot be learnt."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import orderwood
from orderwood.errors import InputError
from orderwood.experiments.core.folds import draw
from orderwood.hierarchy.dag import LabelSets
from orderwood.hierarchy.folds import stratify
from orderwood.hierarchy.measures.curves import Curve
from orderwood.hierarchy.measures.scores import score
from support.measures import scoring_for

X = np.random.default_rng(0).normal(size=(90, 4))
PATHS = [f"all/{'ab'[row % 2]}/{row % 6}" for row in range(90)]


@pytest.fixture
def options(tmp_path):
    return {"store": tmp_path / "store.duckdb", "ray": "off", "trees": 10}


def by_algorithm(result):
    return {row["algorithm"]: row for row in result.ranking().to_pylist()}


@pytest.mark.parametrize("size", [1, 2])
def test_each_label_is_spread_evenly(size):
    groups = np.arange(600) // size
    truth = (np.random.default_rng(1).random((600, 8)) < np.geomspace(0.02, 0.5, 8))[groups]
    folds = stratify(LabelSets.from_dense(truth), None if size == 1 else groups.astype(str), 5, 0)
    counts = np.array([truth[folds == fold].sum(axis=0) for fold in range(5)])
    assert np.ptp(counts[:, 0]) <= size
    assert (np.ptp(counts, axis=0) <= 3 * size).all()
    assert np.ptp(np.bincount(folds)) <= 12
    assert (folds == folds[groups * size]).all()
    assert (folds != stratify(LabelSets.from_dense(truth), None, 5, 1)).any()


def test_many_groups_of_one_sample_are_spread_evenly():
    strata, groups = (np.arange(2000) // 2 % 7).astype(str), np.arange(2000)
    groups[:100] //= 2
    for folds in draw(strata, groups.astype(str), 10, 2, 0):
        assert (folds[:100:2] == folds[1:100:2]).all()
        assert max(np.ptp(np.bincount(folds[strata == name])) for name in set(strata)) <= 1
        assert np.ptp(np.bincount(folds)) <= 2


@pytest.mark.parametrize("seed", range(5))
def test_a_labels_areas_compare_examples_of_one_fold(seed):
    random = np.random.default_rng(seed)
    truth, folds = random.random(200) < 0.3, random.integers(4, size=200).astype(np.int32)
    scores = (random.random(200) / 3 + truth / 6).round(1)

    def areas(confidences, folds=folds):
        matrix = np.column_stack([scores[::-1], confidences]).astype(np.float32)
        found = score(matrix, scoring_for(np.column_stack([~truth, truth]), folds=folds)).areas
        return {name: values[1] for name, values in found.items()}

    each = [roc_auc_score(truth[folds == fold], scores[folds == fold]) for fold in range(4)]
    assert areas(scores)["auc"] == pytest.approx(np.average(each, weights=np.bincount(folds[truth])))
    assert areas(scores) == areas(scores + folds / 8)
    assert areas(folds / 8) == pytest.approx({"auc": 0.5, "auprc": truth.mean(), "ap": truth.mean()})
    assert areas(truth / 2) == pytest.approx({"auc": 1, "auprc": 1, "ap": 1})
    assert areas(scores, folds * 0) == pytest.approx(Curve.of(scores, truth).areas())


def test_the_floor_is_chance_under_lopsided_folds(options, tmp_path):
    np.savetxt(tmp_path / "folds.txt", np.where(np.arange(90) < 60, np.arange(90) % 3, np.arange(90) // 10 % 3), "%d")
    floor = by_algorithm(orderwood.compare(X, PATHS, folds_file=tmp_path / "folds.txt", **options))["label-frequency"]
    assert (floor["pooled_ap"], floor["mean_auc"], floor["mean_auprc"]) == pytest.approx((1 / 6, 0.5, 1 / 6))


def test_a_label_that_training_never_saw_is_counted_and_joins_no_mean(options):
    result = orderwood.compare(X, ["all/a/rare", *PATHS[1:]], algorithms="baseline", folds=3, **options)
    areas = {row["label"]: row["auc"] for row in result.label_scores().to_pylist() if row["algorithm"] == "baseline"}
    assert areas.pop("all/a/rare") is None
    assert by_algorithm(result)["baseline"]["mean_auc"] == pytest.approx(np.mean(list(areas.values())))
    assert "which join no mean: 1." in " ".join(result.summary())


def test_a_label_that_every_example_has_earns_nothing(options):
    options |= {"score_labels": "all", "algorithms": "baseline", "folds": 3}
    with_top, without = (orderwood.compare(X, y, **options) for y in (PATHS, [path[4:] for path in PATHS]))
    for measure in ("pooled_ap", "fmax"):
        floors = [by_algorithm(result)["label-frequency"][measure] for result in (with_top, without)]
        assert floors[0] == pytest.approx(floors[1])


@pytest.mark.parametrize("algorithm", ["label-vs-rest", "labels-without-hierarchy"])
def test_no_parent_is_below_its_child(options, algorithm, tmp_path):
    orderwood.fit(X, PATHS, algorithm=algorithm, **options).save(tmp_path / "a.model")
    model = orderwood.load_model(tmp_path / "a.model")
    table = model.predict(X).to_pydict()
    assert "all" not in table
    assert "all" not in model.annotate(X, 0)["label"].to_pylist()
    np.testing.assert_array_equal(table["all/a"], np.max([table[f"all/a/{leaf}"] for leaf in "024"], axis=0))
    result = orderwood.compare(X, PATHS, algorithms=algorithm, folds=3, **options)
    np.testing.assert_array_equal(result.hierarchy.lift(found := result.confidences(algorithm)), found)


def test_copies_share_a_fold_unless_told_otherwise(options):
    options |= {"algorithms": "baseline", "folds": 3}
    twice = np.tile(X, (2, 1)), PATHS * 2
    folds = orderwood.compare(*twice, **options).examples()["fold"].to_pylist()
    assert folds[:90] == folds[90:]
    split = orderwood.compare(*twice, split_copies=True, stratify=False, **options)
    assert "label-frequency" in by_algorithm(split)["baseline"]["beats"]
    assert {"--split-copies", "--no-stratify"} <= set(split.command.split())


def test_the_recorded_command_repeats_how_the_file_was_read(options, tmp_path):
    rows = "".join(f"{row[0]},{path.replace('/', ',')}\n" for row, path in zip(X, PATHS, strict=True))
    (tmp_path / "levels.csv").write_text(rows)
    result = orderwood.compare(tmp_path / "levels.csv", header=False, label=[3, 4], algorithms="baseline", **options)
    assert "--label 3 --label 4 --no-header" in result.command


def test_folds_beside_a_test_set_are_refused(options):
    with pytest.raises(InputError, match="--folds"):
        orderwood.compare(X[:60], PATHS[:60], test=(X[60:], PATHS[60:]), folds=3, **options)
