"""What a report says, and the files that it writes."""

import numpy as np
import pytest

import orderwood
from orderwood.errors import InputError
from orderwood.reporting.comparison import page as comparison_page
from orderwood.reporting.comparison.methods import of_comparison
from orderwood.reporting.screen import page as screen_page
from orderwood.reporting.screen.methods import of_screen
from support.cascades import nearest_centre_table
from support.findings import scattered_table, stored
from support.reports import comparison_of, named_line, read, screen_of

SCREEN_FIGURES = "progression graph lengths confusion intervals cascades pairs predictions permutations baselines"
COMPARISON_FIGURES = "ranking precision-recall roc depth frequency hierarchy reliability"


def line_table(classes):
    return nearest_centre_table(7.0 * np.arange(classes)[:, None], np.full(classes, 20), repeats=2, noise=0.2, seed=0)


@pytest.mark.parametrize(("kind", "names"), [("screen", SCREEN_FIGURES), ("comparison", COMPARISON_FIGURES)])
def test_a_report_has_its_figures_methods_and_command(kind, names, request, folder):
    run, (page, _) = request.getfixturevalue(kind), read(request.getfixturevalue(f"{kind}_report"))
    assert {figure["id"].removeprefix("figure-") for figure in page.select("figure:has(svg)")} == set(names.split())
    assert {path.name for path in (folder / kind).iterdir()} == {f"run-{run.run_id}-{n}.svg" for n in names.split()}
    assert page.select_one("#methods code").text == run.command
    assert len(page.select(".references li")) == {"screen": 5, "comparison": 3}[kind]


@pytest.mark.parametrize(
    ("options", "in_summary", "in_methods", "never"),
    [
        ({}, "is borderline", "2 × 3-fold stratified cross-validation (seed 0)", "NOT PROVEN"),
        ({}, "even without an error", "allow for the selection", "uncorrected:"),
        ({"holdout": 0.25}, "", "25% holdout of 15 samples", "uncorrected"),
        ({"reclassify": True}, "Reclassification", "No cross-validation was used", "-fold"),
        ({"keep": 2}, "Only the best 2 were kept at length 2 to 4", "At most 2 cascades of each length", "NOT PROVEN"),
        ({"max_length": 3}, "limited to 3 classes", "80 orders of 2 to 3 classes", "all 5 classes"),
        ({"leave_one_out": True, "groups": np.arange(60) % 4}, "", "leave-one-group-out", "stratified"),
        ({"params": {"C": 10}, "scale": "pair"}, "", "C = 10) was trained on those two classes alone", "as given"),
        ({"classifier": "knn", "params": {"n_neighbors": 3}}, "", "knn, n_neighbors = 3", "Vapnik"),
        ({"classes": ["a", "b"]}, "It takes three", "3 classes were predicted but took no part", "NOT PROVEN"),
    ],
)
def test_the_summary_and_methods_follow_the_settings(options, in_summary, in_methods, never):
    result = screen_of(list("abcde"), **options)
    summary, written = result._repr_html_(), of_screen(result, None, None)
    assert in_summary in summary
    assert in_methods in written.paragraph
    assert never not in summary + written.paragraph + "".join(written.references)


def test_a_search_that_ended_early_is_not_called_proven():
    result = stored(line_table(30), threshold=0.8, keep=5, max_nodes=50)
    assert "NOT PROVEN" in screen_page.finding(result)["cautions"][0]
    assert "found" in screen_page.finding(result)["headline"]
    paragraph = of_screen(result, None, None).paragraph
    assert "not proven" in paragraph
    assert "covered all" not in paragraph


def test_a_comparisons_methods_follow_its_settings():
    options = {"algorithms": ["label-vs-rest"], "max_depth": 2, "skip_labels": ["c"], "level": 0.9, "seed": 4}
    result = comparison_of(list("abcdef"), groups=np.arange(48) % 6, **options)
    paragraph = of_comparison(result).paragraph
    phrases = "algorithm label-vs-rest|5 predictive|depth at most 2 (seed 4)|3 most specific labels (leaving out c)|90%"
    assert all(phrase in paragraph for phrase in phrases.split("|")), paragraph
    assert "each of 6 groups together" in paragraph
    assert "weighs" not in paragraph


def test_the_table_numbers_cascades_by_their_place_among_all_kept(screen, monkeypatch):
    monkeypatch.setattr(screen_page, "MOST_CELLS", 6000)
    contents, everything = screen_page.contents(screen, None, None), screen.cascades()["classes"].to_pylist()
    rows = contents["data"]["rows"]
    assert sum(map(len, contents["data"]["rates"])) <= 6000
    assert contents["listed"] == len(rows) < contents["kept"] == len(everything)
    assert {row[1] for row in rows} == set(screen.best()["length"].to_pylist())
    assert all(everything[row[0] - 1] == [screen.classes[member] for member in row[2]] for row in rows)


def test_a_long_table_of_labels_says_what_it_left_out(comparison, monkeypatch, tmp_path):
    monkeypatch.setattr(comparison_page, "MOST_LABELS", 7)
    monkeypatch.setattr(comparison_page, "plots", lambda result: [])
    page, data = read(orderwood.report(comparison, tmp_path / "cut.html"))
    assert len(data["rows"]) == 7
    assert page.select_one("#left-out").text.endswith("leaves out 3.")


@pytest.mark.parametrize(("form", "signature"), [("pdf", b"%PDF"), ("png", b"\x89PNG")])
def test_a_screen_without_cascades_has_a_report_and_names_missing_glyphs(tmp_path, caplog, form, signature):
    names = ["急性", "\U0010fffd", *"cdef"]
    result = stored(scattered_table(3), names, threshold=1.0, min_length=6)
    page, _ = read(orderwood.report(result, tmp_path / "none.html", figures=tmp_path / "a" / "b", figure_format=form))
    assert page.select_one(".headline").text.startswith("No cascade")
    assert [path.read_bytes()[:4] for path in (tmp_path / "a" / "b").iterdir()] == [signature] * 2
    assert "\U0010fffd" in caplog.text


def test_a_run_made_from_a_screen_gives_that_screens_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(screen_page, "plots", lambda *runs: [])
    result = screen_of(list("abc"))
    for permutations in (3, 4):
        orderwood.permute(result, permutations=permutations, data=named_line(list("abc"))[0], ray="off")
    assert "Against 3 permutations" in orderwood.report(2).read_text("utf-8")
    assert "Against 4 permutations" in orderwood.report().read_text("utf-8")
    assert sorted(path.name for path in tmp_path.glob("*.html")) == ["run-1.html", "run-2.html"]


def test_bad_places_are_refused_before_anything_is_written(screen, tmp_path):
    (data := tmp_path / "data.csv").write_text("precious")
    for output, options in (
        (data, {}),
        (screen.store.path, {}),
        (tmp_path / "absent" / "r.html", {}),
        (tmp_path / "r.html", {"figures": data}),
        (tmp_path / "r.html", {"figure_format": "gif"}),
    ):
        with pytest.raises(InputError):
            orderwood.report(screen, output, **options)
    assert (list(tmp_path.iterdir()), data.read_text()) == ([data], "precious")


@pytest.mark.slow
@pytest.mark.parametrize(("classes", "options"), [(19, {"keep": None}), (200, {"keep": 100, "max_nodes": 10**7})])
def test_a_huge_screen_stays_under_ten_megabytes(tmp_path, classes, options):
    result = stored(line_table(classes), threshold=0.8, **options)
    path = orderwood.report(result, tmp_path / "huge.html")
    (page, data), kept = read(path), sum(result.counts()["kept"].to_pylist())
    assert kept > 1_000_000 or "Only 64 of the 200 classes are drawn" in page.text
    assert path.stat().st_size < 10_000_000
    assert page.select_one("#left-out").text.endswith(f"leaves out {kept - len(data['rows']):,}.")
