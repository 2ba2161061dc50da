from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

import orderwood
from orderwood.datasets import generate
from orderwood.errors import InputError
from orderwood.experiments.retraining.reopen import OfScreen, Retraining
from orderwood.ordinal.svm import solver

DATA = generate.line(3, 12, 3, spacing=2)
ORDER = list(dict.fromkeys(DATA.labels.tolist()))
FRAME = pd.DataFrame(DATA.values, columns=["a", "b", "c"]).assign(stage=DATA.labels)


def screened(data=FRAME, y="stage", **options):
    return orderwood.screen(data, y, repeats=1, folds=3, ray="off", **options)


def reopened(screen, **options):
    return Retraining.open(OfScreen(screen, **options))


def test_a_file_is_found_again_and_refused_once_it_is_changed(tmp_path):
    path, moved = tmp_path / "data.csv", tmp_path / "moved.csv"
    FRAME.assign(batch=1.5, donor=np.arange(36) % 6).to_csv(path, index=False)
    screen = screened(path, ignore="batch", groups="donor")
    assert reopened(screen.run_id).feature_names == ("a", "b", "c")
    assert reopened(screen, data=DATA.values).groups.tolist() == [str(row % 6) for row in range(36)]
    path.rename(moved)
    with pytest.raises(InputError, match="say where it is with --data"):
        reopened(screen)
    assert np.array_equal(reopened("last", data=moved).job.trainer.values, DATA.values)
    path.write_text(moved.read_text().replace(str(DATA.values[5, 1]), "0.5"))
    with pytest.raises(InputError, match="is not the data of run 1"):
        reopened(screen)


def test_data_in_memory_must_be_given_again_with_the_same_labels():
    screen = screened()
    with pytest.raises(InputError, match="screened data in memory"):
        reopened(screen)
    with pytest.raises(InputError, match="is not the data"):
        reopened(screen, data=DATA.values, y=DATA.labels[::-1])
    for given in ({"data": FRAME}, {"data": DATA.values}, {"data": DATA.values, "y": DATA.labels}):
        assert reopened(screen, **given).feature_names == ("a", "b", "c")


@pytest.mark.parametrize("steps", [[], [FunctionTransformer(lambda values: values)]], ids=["keyed", "unkeyed"])
@pytest.mark.slow
def test_a_classifier_object_must_be_given_again_and_be_the_same(steps):
    screen = screened(classifier=make_pipeline(*steps, LogisticRegression(C=2)))
    with pytest.raises(InputError, match="pass it again as `classifier`"):
        reopened(screen, data=FRAME)
    with pytest.raises(InputError, match="not the classifier of run 1"):
        reopened(screen, data=FRAME, classifier=make_pipeline(*steps, LogisticRegression(C=3)))
    again = reopened(screen, data=FRAME, classifier=make_pipeline(*steps, LogisticRegression(C=2)))
    assert again.job.trainer.classifier.estimator[-1].C == 2


def test_a_named_classifier_comes_back_with_its_parameters():
    screen = screened(classifier="logistic-regression", params={"class_weight": {0: 1, 1: 2}})
    assert reopened(screen, data=FRAME).job.trainer.classifier.estimator.class_weight == {0: 1, 1: 2}


def test_a_brought_table_has_nothing_to_train():
    screen = orderwood.search(["a", "b"], [("a", "b")], [[0, 1]], ray="off")
    with pytest.raises(InputError, match="nothing to train again"):
        orderwood.permute(screen)


def test_held_out_samples_change_no_answer():
    held, answers = screened(holdout=0.25).held_out, []
    for shift in (0, 50):
        frame = FRAME.copy()
        frame.loc[held, "a"] += shift
        screen, given = screened(frame, holdout=0.25), {"data": frame, "ray": "off"}
        assert len(reopened(screen, **given).job.labels) == 27
        answers.append(
            [
                orderwood.permute(screen, permutations=2, **given).null_distribution(),
                orderwood.baselines(screen, ORDER, **given).scores(),
                orderwood.features(screen, ORDER, **given).weights(),
                orderwood.fit_cascade(screen, ORDER, **given).predict(FRAME),
            ]
        )
    assert answers[0] == answers[1]


@pytest.mark.parametrize("order", [ORDER, ORDER[::-1]])
def test_feature_weights_are_those_of_libsvm_towards_the_later_class(order):
    rows = orderwood.features(screened(), order, data=FRAME, ray="off").weights().to_pandas()
    for step, (earlier, later) in enumerate(pairwise(order), 1):
        own = FRAME[FRAME.stage.isin([earlier, later])]
        values, table = own[["a", "b", "c"]], rows[rows.step == step].set_index("feature")
        weights = SVC(kernel="linear", tol=1e-7, max_iter=10**6).fit(values, own.stage == later).coef_[0]
        effects, gaps = weights * values.std(), weights * (values[own.stage == later].mean() - values.mean())
        assert table.index.tolist() == effects.abs().sort_values(ascending=False).index.tolist()
        found = table.loc[["a", "b", "c"], ["weight", "effect", "share"]].to_numpy().T
        assert found == pytest.approx(np.array([weights, effects, gaps / gaps.sum()]), abs=1e-4)


@pytest.mark.parametrize("classifier", ["linear-svm", "logistic-regression"])
@pytest.mark.slow
def test_a_scaled_screens_effects_do_not_depend_on_a_features_unit(classifier):
    first, second = (
        orderwood.features(screened(frame, scale="pair", classifier=classifier), ORDER, data=frame)
        .weights()
        .to_pydict()
        for frame in (FRAME, FRAME.assign(b=FRAME.b * 1000))
    )
    assert first["feature"] == second["feature"]
    assert first["effect"] == pytest.approx(second["effect"], abs=1e-6)
    assert first["weight"] != pytest.approx(second["weight"], abs=1e-3)


def test_features_need_a_linear_classifier_and_a_real_order():
    screen = screened(classifier="rbf-svm")
    for order, message in ((ORDER, "gives no weight"), (ORDER[:1], "two or more"), (["c0", "x"], "no class 'x'")):
        with pytest.raises(InputError, match=message):
            orderwood.features(screen, order, data=FRAME, ray="off")
    assert orderwood.runs().num_rows == 1


@pytest.mark.parametrize("classifier", ["linear-svm", "knn"])
def test_a_screen_of_an_earlier_solver_can_be_trained_again(classifier, monkeypatch):
    screen = orderwood.screen("line", classifier=classifier, repeats=1, folds=2, ray="off")
    expected = orderwood.fit_cascade(screen).predict("line")
    monkeypatch.setattr(solver, "VERSION", solver.VERSION + 1)
    assert orderwood.fit_cascade(screen).predict("line") == expected
