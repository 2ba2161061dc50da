import csv
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectKBest, mutual_info_classif
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from sklearn.tree import ExtraTreeClassifier

import orderwood
from orderwood.experiments.core import session
from orderwood.ordinal.search import rounds as search
from orderwood.ordinal.svm import solver
from support.commands import answers


def screen(*data, **options):
    return orderwood.screen(*data, ray="off", **options)


def classes_on_a_line(features=3, sizes=(14, 9, 20, 3), seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    return rng.normal(size=(len(labels), features)) + labels[:, None] * 2 / features**0.5, labels


def found(result):
    return {tuple(row["classes"]): row["sensitivities"] for row in result.cascades().to_pylist()}


def units(result):
    return result.record["units_computed"], result.record["units_reused"]


def plain_loop(values, labels, folds, scale, make):
    """Each pair in each fold from scratch: its decisions, ``(pairs, repeats, samples)``."""
    decisions = []
    for first, second in combinations(np.unique(labels), 2):
        decisions.append(np.empty(folds.shape))
        for repeat, fold_of in enumerate(folds):
            for fold in np.unique(fold_of):
                train = np.isin(labels, [first, second]) & ((fold_of != fold) | (fold < 0))
                ready = np.where(np.isnan(values), np.nanmean(values[train], axis=0), values)
                if scale:
                    ready = (ready - ready[train].mean(axis=0)) / ready[train].std(axis=0, ddof=1)
                model = make().fit(ready[train], labels[train])
                decisions[-1][repeat, fold_of == fold] = model.decision_function(ready[fold_of == fold])
    return np.array(decisions)


def assert_predicts_as(result, decisions):
    table = result.prediction_table()
    ours = np.array([table.flows_on(first, second) for first, second in table.pairs])
    clear = np.abs(decisions) > 1e-3
    assert clear.mean() > 0.98
    assert (ours == (decisions > 0))[clear].all()


def folds_of(result):
    return result.store.arrays(result.run_id, "folds")["folds"]


@pytest.mark.parametrize("features", [3, 20, 200])
@pytest.mark.parametrize(("scale", "missing"), [("none", False), ("pair", False), ("none", True), ("pair", True)])
@pytest.mark.parametrize("scheme", [{"repeats": 2, "folds": 5}, {"leave_one_out": True}, {"reclassify": True}])
def test_the_table_equals_a_plain_loop_over_pairs_and_folds(features, scale, missing, scheme):
    values, labels = classes_on_a_line(features)
    if missing:
        values[np.random.default_rng(1).random(values.shape) < 0.05] = np.nan
    result = screen(values, labels, scale=scale, **scheme)
    make = lambda: SVC(kernel="linear", tol=1e-5)  # noqa: E731
    assert_predicts_as(result, plain_loop(values, labels, folds_of(result), scale == "pair", make))


def test_a_pipeline_selects_its_features_inside_the_fold():
    values, labels = classes_on_a_line(40)
    values[3, 5] = np.nan
    make = lambda: make_pipeline(SimpleImputer(), SelectKBest(k=3), SVC())  # noqa: E731
    result = screen(values, labels, classifier=make(), repeats=1, folds=3)
    assert_predicts_as(result, plain_loop(values, labels, folds_of(result), False, make))


@pytest.mark.parametrize(
    "classifier", ["knn", "random-forest", "logistic-regression", "rbf-svm", "sklearn.naive_bayes.GaussianNB"]
)
def test_other_classifiers_find_the_line_and_repeat_exactly(tmp_path, classifier):
    values, labels = classes_on_a_line(sizes=(20, 20, 20))
    values += labels[:, None] * 2
    params = {"n_estimators": 5} if classifier == "random-forest" else {}
    stores = [tmp_path / "a.duckdb", tmp_path / "b.duckdb"]
    for store in stores:
        assert ("0", "1", "2") in found(
            screen(values, labels, classifier=classifier, params=params, repeats=1, store=store)
        )
    assert answers(stores[0]) == answers(stores[1])


def test_only_what_is_new_is_trained():
    values, labels = classes_on_a_line()
    assert units(screen(values, labels)) == (60, 0)
    assert units(screen(values.copy(), labels)) == (0, 60)
    assert units(screen(values, labels, threshold=0.8, keep=3)) == (0, 60)
    assert units(screen(values, labels, classes=["0", "2"])) == (0, 10)
    assert units(screen(values, labels, repeats=20)) == (60, 60)
    for change in ({"seed": 1}, {"scale": "pair"}, {"params": {"C": 2}}, {"folds": 5}):
        assert units(screen(values, labels, **change)) == (60, 0)
    values[0, 0] += 1e-9
    assert units(screen(values, labels)) == (60, 0)


def test_the_same_search_is_not_made_again_and_outlives_its_first_run(store, monkeypatch):
    values, labels = classes_on_a_line()
    first = screen(values, labels, holdout=0.3)
    expected, trust, rates = answers(store), first.trust(), first.check(["0", "1"]).holdout_rates
    with monkeypatch.context() as patched:
        patched.setattr(search, "search", None)
        again = screen(values, labels, holdout=0.3)
    orderwood.delete(1)
    assert (answers(store), again.trust(), units(again)) == (expected, trust, (0, 66))
    np.testing.assert_array_equal(again.check(["0", "1"]).holdout_rates, rates)


def test_other_code_searches_again(monkeypatch):
    values, labels = classes_on_a_line()
    screen(values, labels)
    monkeypatch.setattr(session, "source_digest", lambda: "upgraded")
    monkeypatch.setattr(search, "search", lambda *arguments: [])
    again = screen(values, labels)
    assert (units(again), again.cascades().num_rows) == ((0, 60), 0)


@pytest.mark.parametrize(
    "make",
    [
        lambda: GridSearchCV(SVC(), {"C": [0.03, 0.3, 3, 30]}, cv=KFold(2, shuffle=True)),
        lambda: GridSearchCV(SVC(), {"C": [0.03, 0.3, 3, 30]}, cv=ShuffleSplit(1, test_size=0.5)),
        lambda: GridSearchCV(Pipeline([("step", SVC())]), {"step": [ExtraTreeClassifier()]}, cv=2),
    ],
)
def test_one_key_holds_one_result_whichever_part_was_left_unseeded(make, tmp_path):
    values, labels = np.random.default_rng(0).normal(size=(60, 4)), np.arange(60) % 2
    options = {"repeats": 1, "folds": 4}
    first, second = (screen(values, labels, classifier=make(), store=tmp_path / name, **options) for name in "ab")
    np.testing.assert_array_equal(first.prediction_table().bits, second.prediction_table().bits)
    assert units(screen(values, labels, classifier=make(), store=tmp_path / "a", **options)) == (0, 1)


def test_other_given_folds_are_another_run():
    values, labels = classes_on_a_line(sizes=(10, 10))
    for folds in (2, 3):
        assert units(screen(values, labels, folds=np.arange(20) % folds)) == (1, 0)
    with pytest.raises(orderwood.InputError, match="sample 2 has no fold"):
        screen(values, labels, folds=[0, np.nan, *np.arange(18) % 2])


def test_more_repeats_give_what_a_fresh_store_gives(store, tmp_path):
    screen("optdigits", repeats=1)
    screen("optdigits", repeats=3)
    screen("optdigits", repeats=3, store=tmp_path / "fresh.duckdb")
    assert answers(store) == answers(tmp_path / "fresh.duckdb")


def test_a_classifier_is_reused_only_if_it_has_a_stable_key():
    values, labels = classes_on_a_line(sizes=(10, 10))

    class Own(KNeighborsClassifier):
        pass

    def twice(make):
        return [units(screen(values, labels, classifier=make(), repeats=1))[0] for _ in range(2)]

    assert twice(lambda: make_pipeline(SelectKBest(k=1), SVC())) == [1, 0]
    assert twice(lambda: make_pipeline(SelectKBest(k=2), SVC())) == [1, 0]
    assert twice(lambda: make_pipeline(FunctionTransformer(lambda x: x), SVC())) == [1, 1]
    assert twice(lambda: make_pipeline(FrozenEstimator(SelectKBest(k=1).fit(values, labels)), SVC())) == [1, 1]
    assert twice(lambda: make_pipeline(SelectKBest(mutual_info_classif, k=1), SVC())) == [1, 1]
    assert twice(Own) == [1, 1]
    assert "not reused" in " ".join(orderwood.open_run().record["notices"])


def test_a_class_that_a_training_fold_would_lack_is_external():
    values, labels = classes_on_a_line(sizes=(12, 1, 12, 2))
    result = screen(values, labels)
    assert result.screened == ("0", "2", "3")
    assert "'1'" in " ".join(result.record["notices"])
    assert set(result.pair_rates()["true_class"].to_pylist()) == {"0", "1", "2", "3"}


def test_twins_of_a_patient_are_kept_out_of_training():
    rng = np.random.default_rng(0)
    patients = np.repeat(np.arange(40), 4)
    values = rng.normal(size=(40, 300))[patients] + rng.normal(size=(160, 300)) * 0.01
    assert found(screen(values, patients % 2, threshold=0.95))
    assert not found(screen(values, patients % 2, groups=patients, threshold=0.8))


def test_a_data_frame_and_a_brought_table_give_what_arrays_give():
    values, labels = classes_on_a_line()
    result = screen(values, labels)
    assert found(screen(pd.DataFrame(values, columns=list("abc")).assign(stage=labels), label="stage")) == found(result)
    table = result.prediction_table()
    says = [table.flows_on(first, second) for first, second in table.pairs]
    external = orderwood.search(labels, table.pairs, says, ray="off")
    assert found(external) == found(result)
    assert (external.prediction_table().bits == table.bits).all()


def test_pair_rates_are_the_shares_given_to_the_second_class():
    values, labels = classes_on_a_line()
    result = screen(values, labels)
    table = result.prediction_table()
    for row in result.pair_rates().to_pylist():
        says = table.flows_on(int(row["first_class"]), int(row["second_class"]))
        assert row["second_rate"] == pytest.approx(says[:, labels == int(row["true_class"])].mean())


def test_a_failing_classifier_stops_the_run_with_its_cause_and_keeps_the_rest():
    values, labels = classes_on_a_line(sizes=(20, 20, 3, 2))
    with pytest.raises(orderwood.OrderwoodError, match=r"'2' against '3'.*n_neighbors"):
        screen(values, labels, classifier="knn", repeats=1)
    assert orderwood.runs()["status"].to_pylist() == ["failed"]
    assert units(screen(values, labels, classifier="knn", repeats=1, classes=["0", "1", "2"])) == (0, 3)


def assert_agrees_with_orion(result, path, counts, tied=lambda cascade: 0):
    with path.open() as stream:
        rows = list(csv.DictReader(stream))
    expected = {tuple(row["cascade"].split("<")): list(map(float, row["sensitivities"].split())) for row in rows}
    assert result.counts()["found"].to_pylist() == counts
    assert found(result).keys() == expected.keys()
    for cascade, ours in found(result).items():
        assert (np.abs(np.subtract(ours, expected[cascade])) <= 0.01 + tied(cascade)).all(), cascade


def test_optdigits_gives_orions_cascades_and_the_papers_two(reference):
    folds = reference / "ordinal/optdigits.folds.csv"
    result = screen(reference / "ordinal/optdigits.csv.gz", label="digit", folds_file=folds, threshold=0.7)
    assert_agrees_with_orion(result, reference / "ordinal/optdigits.cascades.csv", [90, 249, 118, 5])
    bundled = screen("optdigits", folds_file=folds, threshold=0.75)
    assert units(bundled) == (0, 450)
    assert bundled.longest()["classes"].to_pylist() == [list("61593"), list("62597")]
    assert bundled.longest()["min_sensitivity"].to_pylist() == pytest.approx([0.797, 0.755], abs=0.001)


def test_esl_gives_the_sixty_of_orions_manual(reference, tmp_path, monkeypatch):
    data, folds = reference / "ordinal/esl.csv", reference / "ordinal/esl.folds.csv"
    options = {"label": "score", "folds_file": folds, "scale": "pair", "threshold": 0.6}
    result = screen(data, **options)
    # 1% of these decisions are exactly zero, and rounding sends ORION's either way. All others must agree.
    monkeypatch.setattr(solver, "TIE", -solver.TIE)
    table = result.prediction_table()
    mirrored = screen(data, **options, store=tmp_path / "mirrored.duckdb").prediction_table()
    assert np.unpackbits(table.bits ^ mirrored.bits).mean() == pytest.approx(0.01, abs=0.001)

    def tied(cascade):
        order = [table.classes.index(name) for name in cascade]
        moved = table.assign(order) != mirrored.assign(order)
        return np.array([moved[:, table.labels == member].mean() for member in order])

    assert_agrees_with_orion(result, reference / "ordinal/esl.cascades.csv", [20, 26, 12, 2], tied)


def test_a_sample_on_the_boundary_goes_to_the_class_that_sorts_first():
    for names in ("ab", "ba"):
        result = screen([[0.1], [0.7], [0.4]], [*names, "c"], classes=["a", "b"], reclassify=True)
        assert result.pair_rates()["second_rate"].to_pylist() == [0, 1, 0]


def test_the_letter_table_gives_orions_cascades(reference):
    table = np.load(reference / "ordinal/letter.predictions.npz")
    result = orderwood.search(table["labels"], table["pairs"], table["predicts_second"], threshold=0.8, ray="off")
    assert_agrees_with_orion(result, reference / "ordinal/letter.cascades.csv", [650, 3709, 3751, 983, 66])


def test_isolet_has_a_cascade_of_about_nine_letters(reference):
    result = screen(reference / "ordinal/isolet-part.csv.gz", label="letter", repeats=2, threshold=0.9)
    assert result.longest()["length"][0].as_py() in (8, 9, 10)
    assert min(result.check(list("rlmhbgtzc")).sensitivities) > 0.88


def test_the_embryo_cells_lie_in_their_order_of_development(reference):
    result = screen(reference / "ordinal/guo-embryo.csv", threshold=0.9)
    assert ["1", "2", "4", "8", "16", "32 ICM"] in result.longest()["classes"].to_pylist()


def test_nci60_is_screened_without_its_five_single_samples(reference):
    result = screen(reference / "ordinal/nci60.csv.gz", label="tissue")
    assert (len(result.classes), len(result.screened)) == (14, 9)
    assert "PROSTATE" in result.screened
    assert found(result)
