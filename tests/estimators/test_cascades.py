import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import orderwood
from orderwood import OrdinalCascadeClassifier
from orderwood.datasets import generate
from orderwood.errors import InputError


@parametrize_with_checks([OrdinalCascadeClassifier(), OrdinalCascadeClassifier(None, LogisticRegression(), scale=True)])
def test_it_is_a_scikit_learn_classifier(estimator, check):
    check(estimator)


def whole_numbers(features, missing):
    """Many samples lie on a boundary, and the classes sort differently as text and as numbers."""
    stream, y = np.random.default_rng(features), np.repeat([2, 9, 10, 11, 100], 16)
    X = (stream.integers(0, 4, (80, features)) + np.arange(80)[:, None] // 16).astype(float)
    X[stream.random(X.shape) < missing] = np.nan
    return X, y


@pytest.mark.parametrize(
    ("features", "missing", "estimator", "scale"),
    [
        (2, 0, None, False),
        (2, 0, None, True),
        (3, 0.1, None, False),
        (50, 0, None, False),
        (50, 0.1, None, True),
        (3, 0.1, LogisticRegression(), False),
    ],
)
def test_it_predicts_as_the_screens_own_cascade(features, missing, estimator, scale):
    (X, y), folds, order = whole_numbers(features, missing), np.arange(80) % 4, [2, 9, 10, 100]
    options = {"classifier": estimator or "linear-svm", "scale": "pair" if scale else "none"}
    table = orderwood.screen(X, y, folds=folds, ray="off", **options).prediction_table()
    [expected] = np.array(order)[table.assign([table.classes.index(str(name)) for name in order])]
    for fold in range(4):
        model = OrdinalCascadeClassifier(order, estimator, scale=scale).fit(X[folds != fold], y[folds != fold])
        assert model.predict(X[folds == fold]).tolist() == expected[folds == fold].tolist()


def test_a_screens_names_serve_as_the_order_and_weights_point_to_the_later_class():
    X, y = whole_numbers(2, 0)
    model = OrdinalCascadeClassifier(["100", "10", "2"]).fit(X, y)
    assert model.order_.tolist() == [100, 10, 2]
    assert (model.coef_ < 0).all()
    assert not hasattr(OrdinalCascadeClassifier(estimator=SVC()).fit(X, y), "coef_")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": ["c0", "x"]}, "no sample"),
        ({"order": ["c0", "c0"]}, "only once"),
        ({"C": 0}, "positive"),
        ({"scale": "none"}, "True or False"),
    ],
)
def test_bad_settings_are_refused(options, message):
    data = generate.line(2, 5, 2)
    with pytest.raises(InputError, match=message):
        OrdinalCascadeClassifier(**options).fit(data.values, data.labels)


@pytest.mark.parametrize("order", [[3, 0, 2, 1], [2, 0]])
def test_the_decision_function_is_positive_for_the_predicted_class_alone(order):
    values, labels = np.random.default_rng(0).normal(size=(200, 3)), np.arange(200) % 5
    model = orderwood.OrdinalCascadeClassifier(order).fit(values + labels[:, None] % 3, labels)
    assert np.array_equal(model.decision_function(values + 1) > 0, model.predict(values + 1)[:, None] == np.arange(5))
