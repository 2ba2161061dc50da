"""What a screen says of progressions, everywhere that it speaks."""

import importlib
import json

import numpy as np
import pytest

import orderwood
from orderwood.datasets import generate
from support.commands import run
from support.reports import read

QUICK = {"repeats": 2, "ray": "off"}
LINE = generate.line(6, 20)
ORDER = tuple(dict.fromkeys(LINE.labels.tolist()))


@pytest.fixture
def known(monkeypatch, pytestconfig):
    monkeypatch.syspath_prepend(pytestconfig.rootpath)
    return importlib.import_module("benchmarks.progressions")


def star():
    labels = np.repeat(range(6), 30)
    values = np.random.default_rng(0).normal(size=(180, 100)) + np.eye(6, 100)[labels] * 5 * 1.5 ** labels[:, None]
    return orderwood.screen(values, labels, threshold=0.8, **QUICK)


def test_a_progression_leads_every_display_once_and_without_a_direction(tmp_path):
    screen = orderwood.screen(LINE, keep=1, max_length=3, **QUICK)
    assert screen.progression in (ORDER, ORDER[::-1]), "though the search kept nothing so long"
    lead = f"Longest progression: {' -- '.join(screen.progression)}"
    assert screen.text().splitlines()[2] == lead
    assert screen.text().endswith(f"Next: orderwood check 1 {' '.join(screen.progression)}")
    assert lead in screen._repr_html_()
    page = read(orderwood.report(screen, tmp_path / "page.html"))[0]
    assert page.select_one(".headline").text == lead
    assert page.select_one("figure")["id"] == "figure-progression"
    assert run("graph", "last")[0].startswith(lead + "\n")
    graph = json.loads(run("graph", "last", "--format", "json")[0])
    assert (graph["cascades"], graph["directed"]) == ([list(screen.progression)], False)
    assert "dir=none" in screen.graph().dot()
    assert screen.graph(longest=True).directed
    [row] = orderwood.sql("FROM screen_findings").to_pylist()
    assert (tuple(row["progression"]), row["p_arrangement"], row["proven"]) == (screen.progression, 0.001, True)
    assert row["gains"] == pytest.approx([3] * 4, abs=0.8)


def test_a_peeling_cascade_is_never_solid_without_a_word(tmp_path):
    screen = star()
    best = screen.trust().to_pylist()[0]
    assert (screen.progression, best["length"], best["verdict"], best["shape"]) == (None, 6, "solid", "peeling")
    page = read(orderwood.report(screen, tmp_path / "page.html"))[0].select_one("#summary").text
    for text in (screen.text(), screen._repr_html_(), page):
        assert "No progression was found, which does not prove that there is none." in text
    others = run("cascades", "last")[0], run("check", "last", *best["classes"])[0]
    for text in (screen.text(), screen._repr_html_(), page, screen.check(best["classes"])._repr_html_(), *others):
        assert "so it is no progression" in text
    assert run("graph", "last")[0].startswith("No progression was found")
    assert screen.text().endswith("Next: orderwood tree 1")
    assert not len(screen.select(shape="progression").cascades())


def test_the_filter_by_shape_splits_the_cascades_as_their_rows_say():
    screen = orderwood.screen(LINE, **QUICK)
    rows = screen.select().cascades().to_pylist()
    for shape in ("progression", "peeling", "unclear"):
        assert screen.select(shape=shape).cascades().to_pylist() == [row for row in rows if row["shape"] == shape] != []
    stored = {tuple(row["classes"]): (row["shape"], row["gains"]) for row in screen.trust().to_pylist()}
    for row in rows:
        assert stored.get(tuple(row["classes"])) in (None, (row["shape"], row["gains"]))
        if row["shape"] == "progression":
            assert abs(np.sign(np.diff([ORDER.index(name) for name in row["classes"]])).sum()) == row["length"] - 1


def test_the_shape_of_a_table_from_elsewhere_is_not_judged():
    screen = orderwood.search(["a", "b", "c"], [("a", "b"), ("a", "c"), ("b", "c")], [[0, 1, 1], [0, 0, 1], [0, 0, 1]])
    assert "Shape cannot be judged" in screen.text()
    assert screen.findings().to_pylist()[0]["p_arrangement"] is screen.progression is None
    assert screen.select().cascades()["shape"].null_count == len(screen.cascades())
    assert screen.check(["a", "b", "c"]).table()["shape"].null_count == 3
    for refused in (screen.select(shape="peeling").cascades, lambda: orderwood.tree(screen)):
        with pytest.raises(orderwood.InputError, match="made elsewhere"):
            refused()


def test_two_classes_show_nothing_and_three_may():
    assert "it takes three classes" in orderwood.screen(generate.line(2), **QUICK).text()
    assert len(orderwood.screen(generate.line(3), **QUICK).progression) == 3


def test_held_out_samples_and_external_classes_have_no_part_in_the_geometry():
    def geometry(values):
        screen = orderwood.screen(values, LINE.labels, classes=ORDER[1:], holdout=0.3, **QUICK)
        return screen, screen.findings().select(["p_arrangement", "gains"]).to_pylist()

    screen, expected = geometry(LINE.values)
    assert set(screen.progression) == set(ORDER[1:])
    unseen = screen.held_out | np.isin(LINE.labels, ORDER[:1])
    assert geometry(LINE.values + 50 * unseen[:, None])[1] == expected


def test_data_without_an_order_shows_no_progression(known):
    assert sum(known.control(name, trial) for name in known.CONTROLS for trial in range(2)) <= 1


def test_a_line_is_found_among_strangers(known):
    assert all(all(known.finds_the_line(features, 0)) for features in (10, 50))


@pytest.mark.parametrize("name", ["Guo", "Yan", "Kouno", "worm"])
def test_known_lineages_are_found(name, known, reference):
    lineage = known.LINEAGES[name]
    screen = orderwood.screen(lineage.load(), ray="off")
    assert len(screen.progression) >= lineage.least
    assert lineage.follows(screen.progression)
    assert len(lineage.edges - known.tree_edges(orderwood.tree(screen))) <= (name == "Guo")


@pytest.mark.parametrize(
    ("file", "reading"),
    [
        ("cells/worm_l2.h5ad", {"label": "cao_cell_type", "layer": "lognorm"}),
        ("ordinal/nci60.csv.gz", {"label": "tissue"}),
        ("ordinal/optdigits.csv.gz", {"label": "digit"}),
    ],
)
@pytest.mark.slow
@pytest.mark.release
def test_real_classes_without_an_order_have_no_progression_in_any_cascade(file, reading, reference):
    screen = orderwood.screen(reference / file, repeats=1, folds=3, threshold=0, keep=1, ray="off", **reading)
    assert screen.progression is None


def test_positions_follow_time_better_than_ridge_regression(known, reference):
    ours, ridge = known.position_correlations(known.LINEAGES["Kouno"])
    assert ours > ridge > 0.8
