import shlex
from dataclasses import fields

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from orderwood import Session
from orderwood.errors import InputError
from orderwood.estimators.forests import HierarchicalClassifier
from orderwood.experiments.comparing.compare import compare
from orderwood.experiments.comparing.result import Comparison
from orderwood.experiments.describe import describe
from orderwood.hierarchy.dag import Hierarchy
from orderwood.hierarchy.forest.settings import ForestSettings
from orderwood.hierarchy.learners.decompositions import ALGORITHMS
from orderwood.hierarchy.learners.protocol import learner_named
from orderwood.storage.store import Store
from support.hierarchies import random_task, write_harff

TASK, X = random_task(3, labels=10, examples=120)
UNFOLDED = {"trees": 10, "resamples": 100, "ray": "off"}
QUICK = UNFOLDED | {"folds": 3}


def run(values=X, truth=TASK.truth, **options):
    return compare(values, truth, hierarchy=TASK.hierarchy, **(UNFOLDED if "test" in options else QUICK) | options)


def units(result):
    return result.record["units_computed"], result.record["units_reused"]


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    """A comparison whose data file is gone, opened afresh."""
    folder = tmp_path_factory.mktemp("compare")
    path = write_harff(folder / "toy.harff", TASK, X)
    compare(path, store=folder / "store.duckdb", **QUICK | {"trees": 20})
    path.unlink()
    return Comparison.open(Store(folder / "store.duckdb"))


def test_the_ranking_scores_the_stored_confidences(result):
    assert result.hierarchy == TASK.hierarchy
    assert np.array_equal(result.truth(), TASK.truth)
    scored = list(TASK.most_specific)
    rows = result.ranking().to_pylist()
    assert [row["rank"] for row in rows] == [1, 2, 3, 4, 5, 6]
    for row in rows:
        confidences = result.confidences(row["algorithm"])[:, scored]
        assert row["pooled_ap"] == pytest.approx(
            average_precision_score(TASK.truth[:, scored], confidences, average="micro")
        )
        assert row["behind_best"] == pytest.approx(rows[0]["pooled_ap"] - row["pooled_ap"])
    assert rows[-1]["algorithm"] == "label-frequency"
    assert all("label-frequency" in row["beats"] for row in rows[:-1])
    assert len(result.gaps()) == 15


def test_the_floor_is_the_frequency_in_all_examples(result):
    folds = result.examples()["fold"].to_numpy()
    assert np.bincount(folds).tolist() == pytest.approx([0, 40, 40, 40], abs=1)
    expected = [TASK.truth.mean(axis=0)] * len(folds)
    assert result.confidences("label-frequency") == pytest.approx(np.array(expected))


def test_the_views_agree_with_the_result(result):
    rows = result.query("SELECT * FROM confidences WHERE run_id = $1 AND algorithm = 'baseline'").to_pylist()
    confidences = result.confidences("baseline")
    assert len(rows) == confidences.size
    for row in rows:
        cell = int(row["example"][1:]), TASK.hierarchy.index[row["label"]]
        assert (row["confidence"], row["truth"]) == (confidences[cell], TASK.truth[cell])
    worst = result.query(
        "SELECT max(abs(mean - mean_auc)) FROM comparisons JOIN"
        " (SELECT run_id, algorithm, avg(auc) AS mean FROM label_scores GROUP BY ALL) USING (run_id, algorithm)"
        " WHERE run_id = $1"
    )
    assert worst[0][0].as_py() < 1e-12


def test_the_export_tables_cover_every_label_and_example(result):
    assert [name for name in result.exports if not len(result.table(name))] == ["level_scores"]  # of single paths
    wide = result.confidence_table("baseline")
    assert wide.column_names == ["example", *TASK.hierarchy.names]
    assert np.array_equal(np.array(wide.columns[1:], np.float32).T, result.confidences("baseline"))
    assert len(result.confidence_table()) == 5 * 120
    report = result.label_report().to_pylist()
    assert len(report) == 6 * len(TASK.most_specific) * 3
    assert all(row["tp"] + row["fn"] == row["positives"] == 120 - row["fp"] - row["tn"] for row in report)


def test_the_description_is_kept_with_the_run(result):
    assert result.description.properties == describe(X, TASK.truth, hierarchy=TASK.hierarchy).properties


def test_only_what_is_new_is_trained():
    first = run(algorithms=["baseline"])
    assert units(first) == (3, 0)
    assert units(run(algorithms=["baseline", "labels-without-hierarchy"], thresholds=0.3)) == (3, 3)
    more = run(algorithms=["baseline"], trees=20)
    assert units(more) == (3, 3)
    fresh = run(algorithms=["baseline"], trees=20, store=first.store.path.with_name("fresh.duckdb"))
    assert np.array_equal(more.confidences("baseline"), fresh.confidences("baseline"))


OTHER_GROWTH = {"features_per_node": 1, "min_leaf": 9, "max_depth": 2, "weight_base": 0.2, "random_thresholds": True}


@pytest.mark.parametrize("name", [field.name for field in fields(ForestSettings)])
def test_every_forest_setting_is_part_of_the_key(name, tmp_path):
    change = {name: (OTHER_GROWTH | {"trees": 7})[name], "algorithms": "baseline"}
    before, after, fresh = run(algorithms="baseline"), run(**change), run(**change, store=tmp_path / "fresh.duckdb")
    assert units(after) == units(fresh) == (3, 0)
    assert np.array_equal(after.confidences("baseline"), fresh.confidences("baseline"))
    assert not np.array_equal(after.confidences("baseline"), before.confidences("baseline"))


@pytest.mark.parametrize(
    "change",
    [
        {"thresholds": 0.2},
        {"level": 0.6},
        {"resamples": 101},
        {"skip_labels": TASK.hierarchy.names[-1]},
    ],
)
def test_every_setting_of_the_scoring_scores_again_and_trains_nothing(change, tmp_path):
    def scores(result):
        return result.ranking().drop_columns("seconds").to_pylist(), result.threshold_scores().to_pylist()

    before, after, fresh = run(), run(**change), run(**change, store=tmp_path / "fresh.duckdb")
    assert units(after)[0] == 0
    assert scores(before) != scores(after) == scores(fresh)


def test_nothing_stale_is_reused():
    run(algorithms="baseline")
    values, truth = X.copy(), TASK.truth.copy()
    values[5, 2] += 1
    truth[5] = True
    for change in ({"values": values}, {"truth": truth}, {"seed": 1}, {"min_leaf": 3}, {"weight_base": 0.5}):
        assert units(run(algorithms="baseline", **change)) == (3, 0), change


def test_a_fold_is_predicted_without_its_own_labels():
    before = run(stratify=False)
    held_out = before.examples()["fold"].to_numpy() == 2
    truth = TASK.truth.copy()
    truth[held_out] = truth[held_out][::-1]
    after = run(truth=truth, stratify=False)
    for algorithm in before.algorithms:
        assert np.array_equal(before.confidences(algorithm)[held_out], after.confidences(algorithm)[held_out])
    assert not np.array_equal(before.confidences("baseline"), after.confidences("baseline"))


def test_a_test_file_gets_what_the_estimators_predict(tmp_path):
    first = write_harff(tmp_path / "a.harff", TASK, X, range(50))
    second = write_harff(tmp_path / "b.harff", TASK, X, range(50, 90), columns=range(5, -1, -1))
    test = write_harff(tmp_path / "test.harff", TASK, X, range(90, 120))
    result = compare([first, second], test=test, **UNFOLDED | {"trees": 25})
    assert result.examples()["example"].to_pylist() == [f"e{row}" for row in range(90, 120)]
    for algorithm in ALGORITHMS:
        model = HierarchicalClassifier(TASK.hierarchy, algorithm, n_estimators=25).fit(X[:90], TASK.truth[:90])
        assert np.array_equal(result.confidences(algorithm), model.predict_proba(X[90:]).astype(np.float32))
    words = shlex.split(result.command)
    assert words[2:4] == [str(first), str(second)]
    assert words[words.index("--test") + 1] == str(test)


def test_the_order_of_arrival_does_not_matter(monkeypatch, tmp_path):
    expected = run(trees=20)
    train = Session.train
    monkeypatch.setattr(Session, "train", lambda *given, report: reversed(list(train(*given, report))))
    found = run(trees=20, store=tmp_path / "other.duckdb")
    assert found.confidence_table().equals(expected.confidence_table())
    assert found.gaps().equals(expected.gaps())


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 2])
def test_ray_gives_the_same_answer(workers, tmp_path):
    expected, found = run(trees=60), run(trees=60, ray="local", workers=workers, store=tmp_path / "ray.duckdb")
    assert found.confidence_table().equals(expected.confidence_table())
    assert found.gaps().equals(expected.gaps())


def test_a_group_stays_in_one_fold_and_is_resampled_whole():
    result = run(groups=np.arange(120) // 10, algorithms="baseline")
    assert len({(row["group_name"], row["fold"]) for row in result.examples().to_pylist()}) == 12
    assert "resampling the 12 groups" in " ".join(result.summary())


def test_folds_come_from_a_file_of_ids(tmp_path):
    folds = tmp_path / "folds.txt"
    folds.write_text("#Example ID\tFold\n" + "".join(f"e{row}\t{1 + row % 2}\n" for row in reversed(range(120))))
    result = compare(write_harff(tmp_path / "toy.harff", TASK, X), folds_file=folds, algorithms="baseline", **UNFOLDED)
    assert result.examples()["fold"].to_pylist() == [1, 2] * 60


def test_labels_without_examples_are_null_and_counted():
    hierarchy = Hierarchy.from_edges([("example", "a"), ("example", "b"), ("example", "unused")])
    y = np.where(X[:, 0] > 0, "a", "b")
    result = compare(X, y, hierarchy=hierarchy, score_labels="all", skip_labels="example", **QUICK)
    scores = {row["label"]: row["auc"] for row in result.label_scores().to_pylist() if row["algorithm"] == "baseline"}
    assert scores.keys() == {"a", "b", "unused"}
    assert scores["unused"] is None
    assert "join no mean: 1." in " ".join(result.summary())
    assert result.confidence_table("baseline").column_names[:2] == ["example_", "example"]


def test_a_task_with_nothing_to_learn_is_refused():
    with pytest.raises(InputError, match="labels that every example has"):
        compare(X, ["a/b"] * 120, **QUICK)


def test_a_label_is_rare_or_not_in_all_files_together():
    train, test = ["a/b"] * 30 + ["a/c"] * 28 + ["a/d"] * 2, ["a/b"] * 58 + ["a/c", "a/d"]
    result = compare(X[:60], train, test=(X[60:], test), min_examples=5, algorithms="baseline", **UNFOLDED)
    assert dict(zip(result.hierarchy.names, result.truth().sum(axis=0), strict=True)) == {"a": 60, "a/b": 58, "a/c": 1}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"algorithms": ["best"]}, "Choose from baseline"),
        ({"folds": 121}, "there are 120"),
        ({"folds": 1}, "at least 2"),
        ({"groups": np.arange(120) % 2}, "groups, and there are 2"),
        ({"skip_labels": ["nope"]}, "'nope' is not in the hierarchy"),
        ({"skip_labels": TASK.hierarchy.names}, "No held-out example"),
        ({"score_labels": "leaves"}, "most-specific or all"),
        ({"thresholds": [50]}, "at most 1"),
        ({"level": 95}, "0.95"),
        ({"tress": 5}, "no option 'tress'"),
        ({"truth": np.zeros_like(TASK.truth)}, "no example has a label"),
        ({"test": (X, TASK.truth)}, "the same examples"),
        ({"test": (X[:9], TASK.truth[:9]), "folds_file": "folds.csv"}, "Leave out"),
        ({"test": (X[:9] + 1, TASK.truth[:9], ["7"] * 9), "groups": np.arange(120)}, "group '7' is both"),
    ],
)
def test_bad_input_is_refused_before_a_run_starts(options, message, store):
    with pytest.raises(InputError, match=message):
        run(**options)
    assert not store.exists()


def test_an_example_in_both_training_and_test_is_refused(tmp_path):
    train, test = write_harff(tmp_path / "a.harff", TASK, X), write_harff(tmp_path / "b.harff", TASK, X, [7, 8])
    with pytest.raises(InputError, match="both hold the example 'e7'"):
        compare(train, test=test)


def test_packed_sums_come_back_whole():
    generator = np.random.default_rng(0)
    sums = generator.integers(2**40, size=(301, 17)) * (generator.random((301, 17)) < 0.1)
    for matrix in (sums, 0 * sums):
        packed = learner_named("baseline").pack(matrix)
        assert np.array_equal(learner_named("baseline").unpack(packed), matrix)
        assert len(packed) < matrix.nbytes / 10


def test_flat_data_is_described_by_class_sizes_and_missing_values():
    values = X[:5].copy()
    values[0, :2] = values[1, 0] = np.nan
    description = describe(values, list("aabab"))
    assert description.class_sizes == {"a": 3, "b": 2}
    missing = [description.facts[f"{what}missing_values"] for what in ("", "examples_with_", "features_with_")]
    assert missing == [3, 2, 2]
