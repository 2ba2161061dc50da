import numpy as np
import pytest

import orderwood
from orderwood.ordinal.cascades.confusion import Failure
from support.cascades import nearest_centre_table
from support.findings import passing, scattered_table, stored


def test_rates_accuracy_and_purity_equal_counting_in_python_and_in_sql():
    table = scattered_table(4, external=(3,))
    run, random = stored(table, threshold=0.8), np.random.default_rng(0)
    cascades = list(passing(table, 0.8))
    covered = {name for order in cascades if len(order) == len(cascades[0]) for name in order}
    for length in (2, 3, 4, 5):
        order = random.permutation(table.screened)[:length].tolist()
        names, stops = [table.classes[label] for label in order], table.assign(order)
        rates = {
            name: [np.mean(stops[:, table.labels == label] == place) for place in range(length)]
            for label, name in enumerate(table.classes)
        }
        found = run.check(names)
        assert dict(zip(found.classes, found.rates.tolist(), strict=True)) == rates
        own = np.isin(table.labels, order)
        assert found.accuracy == pytest.approx(np.mean(np.array(order)[stops[:, own]] == table.labels[own]))
        assert found.passes == (tuple(names) in cascades)
        outside = [
            (name, "alternative" if name in covered else "uncovered", names[np.argmax(row)], max(row))
            for name, row in rates.items()
            if name not in names
        ]
        columns = found.table().select(["class", "role", "falls_to", "purity"]).slice(length)
        for rows in (columns, run.query("FROM purities($1, $2)", names)):
            assert sorted(tuple(row.values()) for row in rows.to_pylist()) == outside
        cells = run.query("SELECT true_class, list(rate ORDER BY place) FROM confusion($1, $2) GROUP BY 1", names)
        assert dict(zip(*cells.to_pydict().values(), strict=True)) == rates


def test_a_failure_names_the_classifier_that_takes_the_samples():
    run = stored(nearest_centre_table([0, 30, 90, 29.9], [20, 20, 20, 200]), list("abcd"), threshold=0.9)
    assert run.check(list("bca")).failures == [Failure("a", 0.0, ("b", "c"), "b", 1.0)]
    failure = next(failure for failure in run.check(list("adb")).failures if failure.name == "d")
    assert (failure.classifier, failure.to) == (("d", "b"), "b")
    assert failure.share == pytest.approx(1 - failure.sensitivity)


def test_an_order_that_the_run_cannot_score_is_refused():
    run = stored(scattered_table(0, 4, external=(3,)), list("abcd"))
    for order, message in ((["a"], "two"), (["a", "a"], "once"), (["a", "x"], "no class"), (["a", "d"], "not screen")):
        with pytest.raises(orderwood.InputError, match=message):
            run.check(order)
        with pytest.raises(orderwood.InputError, match="two or more different"):
            orderwood.sql(f"FROM confusion(1, {order})")


def test_optdigits_has_the_papers_confusions_and_one_solid_cascade(reference):
    folds = reference / "ordinal/optdigits.folds.csv"
    run = orderwood.screen("optdigits", threshold=0.75, folds_file=folds, ray="off")
    first, second = run.check(list("61593")), run.check(list("62597"))
    assert (first.min_sensitivity, second.min_sensitivity) == pytest.approx((0.797, 0.755), abs=0.002)
    assert (first.trust["verdict"], second.trust["verdict"]) == ("solid", "borderline")
    assert (first.falls_to["0"], second.falls_to["0"]) == ("6", "5")
    assert (first.falls_to["8"], second.falls_to["8"]) == ("1", "2")
    assert [name for name, role in zip(first.classes, first.roles, strict=True) if role == "uncovered"] == list("048")
    assert first.mean_purity("alternative") == pytest.approx(0.5, abs=0.06)
    assert run.graph().text().startswith("6 < {1 | 2} < 5 < 9 < {3 | 7}")


def test_esl_splits_its_middle_class_between_its_neighbours(reference):
    data, folds = reference / "ordinal/esl.csv", reference / "ordinal/esl.folds.csv"
    found = orderwood.screen(data, label="score", scale="pair", threshold=0.6, folds_file=folds, ray="off").check(
        [3, 4, 6, 7]
    )
    assert found.rates[found.classes.index("5"), 1:3] == pytest.approx([0.56, 0.43], abs=0.01)
    assert found.purity == {"5": pytest.approx(0.56, abs=0.01)}
