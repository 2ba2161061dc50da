import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import orderwood
from orderwood.hierarchy.dag import ROOT
from orderwood.hierarchy.learners.decompositions import ALGORITHMS
from support.commands import run
from support.hierarchies import random_task

TASK, X = random_task(0, examples=150)
QUICK = {"hierarchy": TASK.hierarchy, "folds": 3, "trees": 10, "ray": "off"}
SEARCH = GridSearchCV(make_pipeline(StandardScaler(), LogisticRegression()), {"logisticregression__C": [0.1, 1]}, cv=3)


def test_each_edge_gets_a_classifier_of_its_own():
    model = orderwood.HierarchicalClassifier(TASK.hierarchy, "child-vs-parent", classifier=GaussianNB())
    expected = np.ones((150, 13))
    for label, parents in enumerate(TASK.hierarchy.parents):
        for parent in parents:
            rows = slice(None) if parent == ROOT else TASK.truth[:, parent]
            fitted = GaussianNB().fit(X[rows], TASK.truth[rows, label])
            given = fitted.predict_proba(X) @ fitted.classes_
            expected[:, label] = np.minimum(expected[:, label], expected[:, parent] * given)
    assert model.fit(X, TASK.truth).predict_proba(X) == pytest.approx(expected[:, :-1], abs=1e-6)


def test_single_paths_get_one_classifier_for_each_parent():
    y = np.array(["a/x", "a/y", "a/z", "b/x"])[X[:, :4].argmax(axis=1)]
    model = orderwood.HierarchicalClassifier(algorithm="label-specialization", classifier=LogisticRegression()).fit(
        X, y
    )
    top = LogisticRegression().fit(X, y == "b/x").predict_proba(X)
    below = LogisticRegression().fit(X[y != "b/x"], y[y != "b/x"]).predict_proba(X)
    assert model.predict_proba(X) == pytest.approx(np.column_stack([top, top[:, :1] * below, top[:, 1]]), abs=1e-5)


@pytest.mark.parametrize(
    ("classifier", "title"),
    [
        ("knn", "knn"),
        (LinearSVC(), "LinearSVC"),
        (RandomForestClassifier(3), "RandomForestClassifier"),
        (SEARCH, "tuned-LogisticRegression"),
    ],
)
def test_any_classifier_is_ranked_under_its_own_name_and_reused(classifier, title):
    values = np.where(np.random.default_rng(0).random(X.shape) < 0.03, np.nan, X)
    algorithms = list(ALGORITHMS)[2:3] if classifier is SEARCH else list(ALGORITHMS)
    result = orderwood.compare(values, TASK.truth, algorithms=algorithms, classifier=["forest", classifier], **QUICK)
    assert set(result.algorithms) == {"label-frequency", *algorithms, *(f"{name}+{title}" for name in algorithms)}
    assert result.algorithms[-1] == "label-frequency"
    again = orderwood.compare(values, TASK.truth, algorithms=algorithms, classifier=classifier, **QUICK)
    assert again.record["units_computed"] == 0
    assert np.array_equal(again.confidences(), result.confidences(again.algorithms[0]))


def test_two_classifiers_of_one_class_are_told_apart():
    given = [LogisticRegression(C=1e-4), LogisticRegression()]
    result = orderwood.compare(X, TASK.truth, algorithms="baseline", classifier=given, **QUICK)
    assert result.algorithms[:2] == ("baseline+LogisticRegression-2", "baseline+LogisticRegression")


class Witness(ClassifierMixin, BaseEstimator):
    """The first feature is the group. It fails if a search tests it on a group that it was trained on."""

    tested = 0

    def __init__(self, setting=0):
        self.setting = setting

    def fit(self, values, y):
        self.seen_, self.classes_ = set(values[:, 0]), np.unique(y)
        return self

    def predict(self, values):
        assert self.seen_.isdisjoint(values[:, 0])
        Witness.tested += 1
        return np.zeros(len(values), int)


def test_a_search_keeps_groups_whole():
    groups, search = np.arange(150) % 30, GridSearchCV(Witness(), {"setting": [0, 1]}, cv=3, error_score="raise")
    orderwood.compare(
        np.column_stack([groups, X]), TASK.truth, groups=groups, algorithms="baseline", classifier=search, **QUICK
    )
    assert Witness.tested > 3 * 12 * 4


def test_sample_weights_reach_the_last_step_of_a_pipeline():
    weights, classifier = np.arange(150.0) + 1, make_pipeline(StandardScaler(), DummyClassifier())
    model = orderwood.HierarchicalClassifier(TASK.hierarchy, classifier=classifier).fit(X, TASK.truth, weights)
    assert model.predict_proba(X)[0] == pytest.approx(weights @ TASK.truth / weights.sum())


def test_a_model_holds_no_pickle_and_an_unknown_type_must_be_trusted(tmp_path):
    run("fit", "glass", "--classifier", "knn", "--param", "n_neighbors=3", "-o", tmp_path / "knn")
    expected = orderwood.fit("glass", algorithm="baseline+knn", params={"n_neighbors": 3}).confidences("glass")
    assert np.array_equal(orderwood.load_model(tmp_path / "knn").confidences("glass"), expected)
    model = orderwood.fit("glass", classifier="sklearn.neighbors.KNeighborsClassifier", ray="off")
    model.save(tmp_path / "tree")
    with pytest.raises(orderwood.InputError, match="--trust"):
        orderwood.load_model(tmp_path / "tree")
    assert orderwood.load_model(tmp_path / "tree", trusted=model.untrusted_types).predict("glass") == model.predict(
        "glass"
    )


def test_the_command_of_a_run_repeats_it():
    words = "--classifier", "sklearn.naive_bayes.GaussianNB", "--param", "var_smoothing=0.1", "--algorithm", "baseline"
    assert "baseline+GaussianNB" in run("compare", "glass", *words)[0]
    first = orderwood.open_run()
    run(*first.command.split()[1:])
    assert orderwood.open_run().ranking() == first.ranking()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"algorithms": "blend", "classifier": "knn"}, "takes the forest's place"),
        ({"algorithms": "network+knn"}, "takes the forest's place"),
        ({"params": {"C": 1}}, "exactly one"),
        ({"classifier": "nearest"}, "no classifier 'nearest'"),
        ({"classifier": "sklearn.naive_bayes.MultinomialNB"}, "baseline.MultinomialNB failed: Negative"),
    ],
)
def test_what_cannot_work_is_explained(options, message):
    with pytest.raises(orderwood.InputError, match=message):
        orderwood.compare(X, TASK.truth, **QUICK | options)
