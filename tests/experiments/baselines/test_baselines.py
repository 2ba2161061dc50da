from functools import cache, partial

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import orderwood
from orderwood.datasets import generate
from orderwood.experiments.baselines.baselines import Contest
from orderwood.experiments.retraining.reopen import OfScreen, Retraining
from orderwood.keys import seed_from
from support import architectures as slow

EXACT_SVM = partial(SVC, kernel="linear", tol=1e-6, max_iter=10**5)


def slow_labels(values, labels, folds, order, trees, make):
    """Each architecture's label for each sample of the order's classes, every classifier trained on its own."""

    @cache
    def model(fold, first, second):
        rows = (folds != fold) & np.isin(labels, first + second)
        return make().fit(values[rows], np.isin(labels[rows], second))

    @cache
    def decisions(*which):
        own = model(*which)
        return (
            own.decision_function(values)
            if hasattr(own, "decision_function")
            else own.predict_proba(values)[:, 1] - 0.5
        )

    def sample(row):
        def side(left, right):
            return right if decisions(folds[row], tuple(left), tuple(right))[row] > 0 else left

        def winner(a, b):
            return side([a], [b])[0]

        def against_all(name):
            return decisions(folds[row], tuple(other for other in order if other != name), (name,))[row]

        # Against the rest, the best SVM of a middle class may be a constant, so ties are real.
        highest = max(map(against_all, order))
        return {
            "cascade": slow.cascade(order, winner),
            "one-against-one": slow.one_against_one(order, winner),
            "one-against-all": min(name for name in order if against_all(name) > highest - 1e-4),
            "decision-dag": slow.decision_dag(order, winner),
            "nested-dichotomies": slow.nested_dichotomies(order, trees, side),
            "split-cascade": slow.split_cascade(order, winner),
        }

    return [sample(row) for row in np.flatnonzero(np.isin(labels, order))]


@pytest.mark.filterwarnings("ignore:Solver terminated early")  # libsvm crawls where the optimum is a constant
@pytest.mark.parametrize(
    ("length", "features", "options", "make"),
    [
        (5, 3, {}, EXACT_SVM),
        (2, 3, {}, EXACT_SVM),
        (4, 80, {}, EXACT_SVM),
        (4, 3, {"classifier": LinearDiscriminantAnalysis()}, LinearDiscriminantAnalysis),
        (3, 3, {"classifier": GaussianNB(), "scale": "pair"}, lambda: make_pipeline(StandardScaler(), GaussianNB())),
    ],
)
def test_the_scores_equal_those_of_a_loop_over_scikit_learn(length, features, options, make):
    data = generate.line(6, 12, features, spacing=1.5, seed=length)
    order = list(dict.fromkeys(data.labels.tolist()))[:length]
    screen = orderwood.screen(data.values, data.labels, repeats=2, folds=3, ray="off", **options)
    given = {"data": data.values, "classifier": options.get("classifier"), "ray": "off"}
    scores = {row["architecture"]: row for row in orderwood.baselines(screen, order, **given).scores().to_pylist()}

    again = Retraining.open(OfScreen(screen, **given))
    trees = Contest(again, tuple(again.orders(order)[0]), 0).trees
    truth = data.labels[np.isin(data.labels, order)]
    repeats = [slow_labels(data.values, data.labels, folds, order, trees, make) for folds in again.job.folds]
    for name in repeats[0][0]:
        right = np.array([[sample[name] for sample in repeat] for repeat in repeats]) == truth
        assert scores[name]["sensitivities"] == pytest.approx([right[:, truth == own].mean() for own in order]), name
        assert scores[name]["accuracy"] == pytest.approx(right.mean())
        assert scores[name]["min_sensitivity"] == min(scores[name]["sensitivities"])


def test_the_map_is_trained_without_the_fold_that_it_labels():
    data = generate.line(3, 8, 2, spacing=2)
    order, places = list(dict.fromkeys(data.labels.tolist())), np.arange(24) // 8
    folds, said = np.arange(24) % 2, np.empty(24, int)
    screen = orderwood.screen(data.values, data.labels, folds=folds, ray="off")
    for fold in (0, 1):
        stream, seen = np.random.default_rng(seed_from(seed_from(0, "map", tuple(order)), 0, fold)), folds != fold
        said[~seen] = slow.self_organising_map(data.values[seen], places[seen], data.values[~seen], 3, stream)
    scores = orderwood.baselines(screen, order, data=data.values, ray="off").scores().to_pylist()
    assert scores[-1]["sensitivities"] == (said == places).reshape(3, 8).mean(axis=1).tolist()


@pytest.mark.slow
def test_the_longest_are_scored_and_no_pair_is_trained_again():
    data = generate.line(3, 10, 2)
    screen = orderwood.screen(data, threshold=0.9, repeats=1, ray="off")
    assert orderwood.Baselines.latest(screen) is None
    first, second = (orderwood.baselines(screen, data=data, ray="off") for _ in range(2))
    longest = screen.longest().to_pydict()
    assert first.summary()["classes"].to_pylist() == longest["classes"]
    assert first.summary()["cascade"].to_pylist() == longest["min_sensitivity"]
    # An order and its reverse share three classifiers against all and two dichotomies, and have a map each.
    assert (first.record["units_computed"], second.record["units_computed"]) == (7, 0)
    assert orderwood.Baselines.latest(screen).run_id == second.run_id
    assert orderwood.sql(f"FROM baselines WHERE screen_id = {screen.run_id}").num_rows == 2 * 2 * 7
