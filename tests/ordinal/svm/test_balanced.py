"""The SVM with balanced class weights, against libsvm on each fold's own rows."""

import numpy as np
import pytest
from sklearn.svm import SVC

import orderwood
from orderwood.ordinal.classifiers.choice import Classifier
from orderwood.ordinal.classifiers.training import Trainer


@pytest.mark.parametrize(
    ("rows", "features", "scale", "size"),
    [
        (90, 3, False, 1),
        (40, 60, False, 0.1),
        (260, 110, False, 0.1),
        (90, 3, True, 9),
        (40, 60, True, 9),
    ],
)
@pytest.mark.parametrize("seed", range(2))
def test_it_equals_libsvm(rows, features, scale, size, seed):
    random = np.random.default_rng(seed)
    second = np.arange(rows) >= rows * 0.8
    values = size * (random.normal(size=(rows, features)) + second[:, None] * 1.5 / np.sqrt(features))
    folds = random.permutation(np.arange(rows, dtype=np.int32) % 4)
    trainer = Trainer(values, Classifier.choose("linear-svm", {"class_weight": "balanced"}, scale), rows)
    [found] = trainer.decisions(np.flatnonzero(~second), np.flatnonzero(second), folds[None], [0])
    for fold in range(4):
        training = folds != fold
        own = values / values[training].std(axis=0, ddof=1) if scale else values
        twin = SVC(kernel="linear", class_weight="balanced", tol=1e-9).fit(own[training], second[training])
        expected = twin.decision_function(own[~training])
        np.testing.assert_allclose(found[~training], expected, atol=2e-3 * np.abs(expected).max())


def test_with_every_row_inside_the_margin_the_bias_is_the_middle_of_its_interval():
    """Here libsvm is no twin: rounding leaves one of its alphas free, which puts the bias at an end."""
    values, second = 1e-3 * np.random.default_rng(0).normal(size=(60, 3)), np.arange(60) >= 47
    scores = values @ (30 * (values[second].mean(axis=0) - values[~second].mean(axis=0)))
    trainer, everything = Trainer(values, Classifier(balanced=True), 60), np.full((1, 60), -1, np.int32)
    [found] = trainer.decisions(np.flatnonzero(~second), np.flatnonzero(second), everything, [0])
    np.testing.assert_allclose(found, scores - (scores[second].max() + scores[~second].min()) / 2, atol=1e-10)


def test_the_estimator_takes_the_weights():
    classes = np.repeat([0, 1], [500, 10])
    values = 1.5 * classes[:, None] + np.random.default_rng(0).normal(size=(510, 1))
    plain, balanced = (
        orderwood.OrdinalCascadeClassifier(class_weight=weights).fit(values, classes).predict([[1.8]])
        for weights in (None, "balanced")
    )
    assert (plain, balanced) == (0, 1)
    ours = orderwood.OrdinalCascadeClassifier(class_weight={1: 7}).fit(values, classes)
    twin = SVC(kernel="linear", class_weight={1: 7}, tol=1e-9).fit(values, classes)
    np.testing.assert_allclose(ours.coef_, twin.coef_, atol=1e-4)
