import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, spearmanr
from sklearn.metrics import average_precision_score

import orderwood
from orderwood.datasets import generate
from support.commands import run
from support.hierarchies import task_of

ORDER = ["low", "mid", "high"]


def cohort(seed, names=ORDER):
    places = np.repeat(range(len(names)), 40)
    values = np.random.default_rng(seed).normal(size=(len(places), 4)) + np.outer(places, [2.5, 1, 0, 0])
    return pd.DataFrame(values, columns=list("abcd")).assign(**{"when.taken": np.take(names, places), "site": "x"})


def scores(result):
    return {row.pop("measure"): tuple(row.values()) for row in result.scores().to_pylist()}


@pytest.fixture
def model():
    screen = orderwood.screen(cohort(0), "when.taken", ignore="site", repeats=1, ray="off")
    return orderwood.fit_cascade(screen, ORDER, data=cohort(0))


def test_the_scores_are_those_of_the_models_predictions(model):
    new = cohort(1, [*ORDER, "beyond"])[::-1]
    result, predicted = orderwood.evaluate(model, new), model.predict(new).to_pandas()
    right = pd.Series(predicted["class"].to_numpy() == new["when.taken"].to_numpy()).groupby(new["when.taken"].values)
    for row in result.sensitivities().to_pylist():
        exact = binomtest(int(right.sum()[row["class"]]), 40)
        assert (row["sensitivity"], row["lower"], row["upper"]) == pytest.approx(
            (exact.statistic, *exact.proportion_ci())
        )
    found = scores(result)
    assert found["accuracy"][0] == pytest.approx(right.mean()[ORDER].mean())
    assert found["min_sensitivity"][0] == right.mean()[ORDER].min()
    expected = spearmanr(predicted["continuous_position"][40:], np.repeat([2, 1, 0], 40)).statistic
    assert found["position_correlation"][1] < found["position_correlation"][0] == pytest.approx(expected)
    assert result.confusion().to_pylist()[-1] == {"true_class": "beyond", "predicted_class": "high", "rate": 1.0}
    assert not any("came from" in line for line in result.record["notices"])
    assert any("came from" in line for line in orderwood.evaluate(model, cohort(0)).record["notices"])


def test_groups_widen_the_intervals_and_an_absent_class_has_no_score(model):
    new = cohort(1, ORDER[:2])
    plain, grouped = (orderwood.evaluate(model, new, groups=own) for own in (None, np.arange(80) // 10))
    assert scores(grouped)["accuracy"][1] < scores(plain)["accuracy"][1] - 0.1
    assert plain.sensitivities()["sensitivity"].to_pylist()[2] is None
    with pytest.raises(orderwood.InputError, match="none of the model's classes"):
        orderwood.evaluate(model, cohort(1, ["x", "y"]))


def test_a_lacking_feature_is_refused_or_missing_and_its_weight_is_told(model, tmp_path):
    model.save(tmp_path / "model")
    cohort(1).drop(columns="b").to_csv(tmp_path / "new.csv", index=False)
    words = "evaluate", tmp_path / "model", tmp_path / "new.csv"
    assert "--allow-missing" in run(*words, expect=2)[1]
    weights = np.abs(
        orderwood.OrdinalCascadeClassifier(ORDER).fit(cohort(0)[list("abcd")], cohort(0)["when.taken"]).coef_
    )
    share = np.mean(weights[:, 1] / weights.sum(axis=1))
    assert f"They carry {share:.1%} of the model's weight" in run(*words, "--allow-missing")[1]
    found, emptied = scores(orderwood.open_run()), scores(orderwood.evaluate(model, cohort(1).assign(b=np.nan)))
    assert found == emptied | {"missing_weight": (pytest.approx(share), None, None)}
    assert model.predict(tmp_path / "new.csv", allow_missing=True) == model.predict(cohort(1).assign(b=np.nan))
    with pytest.raises(orderwood.InputError, match="none of the model's features"):
        model.predict(cohort(1).add_prefix("x"), allow_missing=True)


def test_a_hierarchical_model_leads_the_frequencies_only_where_it_has_skill():
    data = generate.dag(labels=10, rows=300)
    hierarchy, truth = data.annotations.hierarchy, data.annotations.label_sets.dense()
    model = orderwood.fit(data.values[:200], truth[:200], hierarchy=hierarchy, trees=20, ray="off")
    rows = [[name for name, own in zip(hierarchy.names, row, strict=True) if own] for row in truth[200:]]
    found, noise = (
        scores(orderwood.evaluate(model, values, rows)) for values in (data.values[200:], data.values[:100])
    )
    leaves = [at for at in range(10) if at not in hierarchy.children]
    scored = sorted({*task_of(hierarchy, truth[200:]).most_specific, *leaves})
    confidences = model.confidences(data.values[200:]).astype(np.float32)[:, scored]
    assert found["pooled_ap"][0] == pytest.approx(
        average_precision_score(truth[200:, scored].ravel(), confidences.ravel())
    )
    assert found["pooled_ap"][1] < found["pooled_ap"][0] < found["pooled_ap"][2]
    assert found["lead_over_frequency"][1] > 0 > noise["lead_over_frequency"][1]
