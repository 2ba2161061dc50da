import numpy as np
import pytest
from sklearn import metrics

from orderwood.hierarchy.measures.bootstrap import Bootstrap
from orderwood.hierarchy.measures.curves import Curve
from orderwood.hierarchy.measures.scores import score
from support.hierarchies import random_task
from support.measures import scoring_for

SEEDS = pytest.mark.parametrize("seed", range(5))


def noisy(truth, seed, signal=0.3, digits=1):
    """Confidences with many ties."""
    noise = np.random.default_rng(seed).random(truth.shape)
    return (signal * truth + (1 - signal) * noise).round(digits).astype(np.float32)


@SEEDS
def test_measures_equal_scikit_learns(seed):
    task, _ = random_task(seed)
    truth, confidences = task.truth, task.hierarchy.lift(noisy(task.truth, seed) * (noisy(task.truth, seed + 9) > 0.4))
    scored = (np.arange(12) % 3 > 0) & truth.any(axis=0) & ~truth.all(axis=0)
    scores = score(
        confidences,
        scoring_for(truth, task.hierarchy, scored=scored, counted=np.arange(12) > 0, thresholds=[0.7]),
    )
    y, p = truth[:, scored], confidences[:, scored]
    assert scores.overall["pooled_ap"] == pytest.approx(metrics.average_precision_score(y, p, average="micro"))
    assert scores.overall["pooled_auc"] == pytest.approx(metrics.roc_auc_score(y, p, average="micro"))
    assert scores.overall["mean_auc"] == pytest.approx(metrics.roc_auc_score(y, p))
    assert scores.areas["ap"][scored] == pytest.approx(metrics.average_precision_score(y, p, average=None))
    predicted = p >= np.float32(0.7)
    tables = np.column_stack([scores.counts[0.7][name][scored] for name in ("tn", "fp", "fn", "tp")])
    assert np.array_equal(tables, metrics.multilabel_confusion_matrix(y, predicted).reshape(-1, 4))
    at = scores.at_thresholds[0.7]
    macro = metrics.precision_recall_fscore_support(y, predicted, average="macro", zero_division=0)
    assert [at[f"mean_{name}"] for name in ("precision", "recall", "f")] == pytest.approx(macro[:3])
    assert at["mean_accuracy"] == pytest.approx(1 - metrics.hamming_loss(y, predicted))
    closed = task.hierarchy.close([np.flatnonzero(row >= np.float32(0.7)) for row in confidences]).dense()
    micro = metrics.precision_recall_fscore_support(truth[:, 1:], closed[:, 1:], average="micro")
    assert [at[f"hierarchical_{name}"] for name in ("precision", "recall", "f")] == pytest.approx(micro[:3])


@SEEDS
def test_auprc_is_the_area_under_the_curve_interpolated_in_counts(seed):
    truth = random_task(seed)[0].truth.ravel()
    confidences = noisy(truth, seed)
    levels = np.unique(confidences)[::-1]
    tp = np.array([0] + [np.sum(truth & (confidences >= level)) for level in levels])
    called = np.array([0] + [np.sum(confidences >= level) for level in levels])
    fine = np.linspace(1e-9, called[-1], 400_000)
    fine_tp = np.interp(fine, called, tp)
    assert Curve.of(confidences, truth).areas()["auprc"] == pytest.approx(
        np.trapezoid(fine_tp / fine, fine_tp / tp[-1]), abs=1e-6
    )


def test_a_constant_confidence_scores_the_frequency():
    curve = Curve.of(np.zeros(10), np.arange(10) < 2)
    assert list(curve.areas().values()) == pytest.approx((0.2, 0.2, 0.5))


def test_a_label_without_examples_has_no_area_and_joins_no_mean():
    task, _ = random_task(0)
    truth = task.truth.copy()
    truth[:, -1] = False
    scores = score(noisy(truth, 0), scoring_for(truth, thresholds=[0.5]))
    assert np.isnan([scores.areas[name][-1] for name in ("ap", "auprc", "auc")]).all()
    assert scores.overall["mean_auprc"] == pytest.approx(scores.areas["auprc"][:-1].mean())
    assert scores.at_thresholds[0.5]["mean_f"] == pytest.approx(scores.counts[0.5]["f"][:-1].mean())


@SEEDS
def test_reliability_bins_hold_every_scored_cell(seed):
    truth = random_task(seed)[0].truth
    confidences = noisy(truth, seed, digits=2) * (noisy(truth, seed + 9) > 0.3)
    found = score(confidences, scoring_for(truth, scored=np.arange(12) > 1)).reliability
    said, right = confidences[:, 2:], truth[:, 2:]
    bins = np.searchsorted(np.float32(np.arange(10) / 10), said, "right")
    assert found["bin"].tolist() == np.unique(bins).tolist()
    expected = [((bins == at).sum(), said[bins == at].mean(), right[bins == at].mean()) for at in found["bin"]]
    assert np.transpose([found[name] for name in ("cells", "confidence", "frequency")]) == pytest.approx(
        np.array(expected), rel=1e-5
    )


def test_a_thinned_curve_keeps_its_ends_and_its_area():
    truth = random_task(0, examples=2000)[0].truth
    curve = Curve.of(noisy(truth, 0, digits=6), truth)
    points = curve.points(400)
    assert len(points["recall"]) <= 400
    assert (points["recall"][0], points["recall"][-1], points["false_positive_rate"][-1]) == (0, 1, 1)
    assert np.trapezoid(points["recall"], points["false_positive_rate"]) == pytest.approx(
        curve.areas()["auc"], abs=1e-3
    )
    assert np.trapezoid(points["precision"], points["recall"]) == pytest.approx(curve.areas()["auprc"], abs=1e-3)


@pytest.mark.parametrize(("digits", "tolerance"), [(2, 1e-12), (6, 2e-4)])
def test_resamples_move_as_average_precision_does(digits, tolerance):
    truth = random_task(1, examples=2500)[0].truth
    confidences = noisy(truth, 1, digits=digits) * (noisy(truth, 2) > 0.2)
    bootstrap, weights = Bootstrap(np.arange(2500) % 50, 5, 0.95, 0), np.empty((5, 2500))
    for rows, draws in bootstrap.blocks(700):
        weights[:, rows] = draws
    assert (weights[:, :50].sum(axis=1) == 50).all()
    assert (weights[:, :50] == weights[:, 50:100]).all()
    found = score(confidences, scoring_for(truth, bootstrap=bootstrap)).estimates["pooled_ap"].resampled
    exact = [metrics.average_precision_score(truth, confidences, average="micro", sample_weight=w) for w in weights]
    assert found - found[0] == pytest.approx(np.array(exact) - exact[0], abs=tolerance)


def gaps(truth, confidences, groups, resamples=200):
    scoring = scoring_for(truth, bootstrap=Bootstrap(groups, resamples, 0.95, 0))
    return scoring.bootstrap.gaps(
        {name: score(one, scoring).estimates["pooled_ap"] for name, one in confidences.items()}
    )


def test_a_real_gap_is_found_and_equal_confidences_have_none():
    truth = random_task(0, examples=2100)[0].truth
    good = noisy(truth, 0, 0.35)
    found = gaps(truth, {"poor": noisy(truth, 1, 0.25), "good": good, "copy": good}, np.arange(2100))
    assert [(gap.better, gap.worse, gap.low > 0) for gap in found] == [
        ("good", "copy", False),
        ("good", "poor", True),
        ("copy", "poor", True),
    ]


def test_copies_of_an_example_in_one_group_do_not_narrow_the_interval():
    truth = random_task(0)[0].truth
    confidences = {"a": noisy(truth, 0), "b": noisy(truth, 1)}
    (once,) = gaps(truth, confidences, np.arange(60))
    copies = {name: np.tile(one, (5, 1)) for name, one in confidences.items()}
    (copied,) = gaps(np.tile(truth, (5, 1)), copies, np.arange(300) % 60)
    assert (copied.low, copied.high) == pytest.approx((once.low, once.high))


def test_one_group_gives_no_interval():
    truth = random_task(0)[0].truth
    (gap,) = gaps(truth, {"a": noisy(truth, 0), "b": noisy(truth, 1)}, np.zeros(60, int))
    assert np.isnan(gap.low)


@pytest.mark.slow
@pytest.mark.parametrize("groups", [6, 120])
def test_equally_good_algorithms_are_seldom_told_apart(groups):
    truth = random_task(0, examples=120)[0].truth
    trials = [{str(k): noisy(truth, 5 * trial + k, digits=4) for k in range(5)} for trial in range(2000)]
    alarms = [any(gap.low > 0 for gap in gaps(truth, trial, np.arange(120) % groups, 1000)) for trial in trials]
    assert 0 < np.mean(alarms) < 0.075, np.mean(alarms)
