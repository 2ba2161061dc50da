import doctest

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import average_precision_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from orderwood.errors import InputError
from orderwood.estimators import forests
from orderwood.estimators.forests import HierarchicalClassifier, PCTForestClassifier
from orderwood.hierarchy.learners.decompositions import ALGORITHMS
from support.hierarchies import random_task

TASK, X = random_task(0, examples=120)
Y = TASK.truth
EACH_ALGORITHM = pytest.mark.parametrize("algorithm", ALGORITHMS)
RESAMPLED = "a bootstrap of repeated rows draws other rows than a bootstrap of weighted ones"


def model(algorithm="baseline", **settings):
    return HierarchicalClassifier(TASK.hierarchy, algorithm, n_estimators=12, **settings)


@parametrize_with_checks(
    [PCTForestClassifier(10), HierarchicalClassifier(algorithm="label-vs-rest", n_estimators=10)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": RESAMPLED,
        "check_sample_weight_equivalence_on_sparse_data": RESAMPLED,
        "check_classifiers_multilabel_output_format_predict_proba": "a leaf holds plain frequencies, 0 and 1 too",
    },
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_examples_in_the_docstrings_hold():
    assert doctest.testmod(forests) == (0, 5)


@EACH_ALGORITHM
def test_each_algorithm_learns(algorithm):
    scored = list(TASK.most_specific)
    fitted = model(algorithm).fit(X[:80], Y[:80])
    expected = average_precision_score(Y[80:, scored], fitted.predict_proba(X[80:])[:, scored], average="micro")
    assert fitted.score(X[80:], Y[80:]) == pytest.approx(expected)
    frequencies = np.tile(Y[:80, scored].mean(axis=0), (40, 1))
    assert expected > average_precision_score(Y[80:, scored], frequencies, average="micro") + 0.1


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("algorithm", ["baseline", "child-vs-parent", "label-specialization"])
def test_no_child_exceeds_a_parent(algorithm, seed):
    task, values = random_task(seed, labels=20)
    values[np.random.default_rng(seed).random(values.shape) < 0.2] = np.nan
    fitted = HierarchicalClassifier(task.hierarchy, algorithm, n_estimators=7).fit(values[:40], task.truth[:40])
    confidences = np.column_stack([fitted.predict_proba(values), np.ones(60)])
    for child, parents in enumerate(task.hierarchy.parents):
        assert np.all(confidences[:, [child]] <= confidences[:, parents])


@EACH_ALGORITHM
def test_the_answer_ignores_sparsity_threads_and_batches(algorithm):
    values = np.where(X > 0, X, 0)
    expected = model(algorithm).fit(values, Y).predict_proba(values)
    fitted = model(algorithm, n_jobs=2).fit(sparse.csc_array(values), sparse.csr_array(Y))
    assert np.array_equal(fitted.predict_proba(sparse.csr_array(values)), expected)
    assert np.array_equal(fitted.predict_proba(values[7:8]), expected[7:8])


def test_a_weight_of_zero_removes_an_example():
    weighted = model("label-vs-rest").fit(X, Y, sample_weight=np.arange(120) < 70)
    assert np.array_equal(weighted.predict_proba(X), model("label-vs-rest").fit(X[:70], Y[:70]).predict_proba(X))


def test_weights_shift_the_frequencies():
    y = np.arange(400) % 2
    forest = PCTForestClassifier(30).fit(np.zeros((400, 1)), y, sample_weight=1 + 2 * y)
    assert forest.predict_proba([[0]])[0, 1] == pytest.approx(0.75, abs=0.02)


def test_a_search_over_algorithms_runs_in_a_pipeline():
    grid = {"hierarchicalclassifier__algorithm": list(ALGORITHMS), "hierarchicalclassifier__max_depth": [1, None]}
    search = GridSearchCV(make_pipeline(StandardScaler(), clone(model())), grid, cv=2, error_score="raise").fit(X, Y)
    assert search.best_params_["hierarchicalclassifier__max_depth"] is None
    assert search.predict(X).shape == Y.shape


def test_names_ends_and_frames_give_the_same_model_as_the_matrix():
    names = np.array(TASK.hierarchy.names)
    ends = TASK.path_ends.dense()
    expected = model().fit(X, Y).predict_proba(X)
    for y in ([names[row].tolist() for row in ends], ends, pd.DataFrame(Y, columns=names).iloc[:, ::-1]):
        assert np.array_equal(model().fit(X, y).predict_proba(X), expected)


def test_a_frame_with_a_misspelt_label_is_refused():
    with pytest.raises(InputError, match="'oops'"):
        model().fit(X, pd.DataFrame(Y, columns=["oops", *TASK.hierarchy.names[:0:-1]]))


def test_a_matrix_with_bare_edges_is_refused_as_ambiguous():
    with pytest.raises(InputError, match="which column"):
        HierarchicalClassifier([("a", "b")]).fit([[0], [1]], [[1, 0], [1, 1]])


def test_importances_find_the_feature_that_the_weighted_label_follows():
    values = np.random.default_rng(0).random((200, 4))
    for weights, best in (([1, 0.01], 0), ([0.01, 1], 1)):
        forest = PCTForestClassifier(10, max_features=None, label_weights=weights).fit(values, values[:, :2] > 0.5)
        assert forest.feature_importances_.argmax() == best
        assert forest.feature_importances_.sum() == pytest.approx(1)


def test_a_nominal_feature_splits_by_subset():
    codes = np.arange(120)[:, None] % 4
    stumps = PCTForestClassifier(5, max_depth=1, categorical_features=[0]).fit(codes, codes[:, 0] % 2)
    assert stumps.predict_proba([[0], [1], [2], [3]])[:, 1].tolist() == [0, 1, 0, 1]
