"""A report as a stranger reads it: by keyboard, on a phone, on paper, and with no manual."""

import base64
import io
import re
import shlex

import numpy as np
import pytest
from matplotlib.image import imread

import orderwood
from orderwood.cli.app import app
from orderwood.reporting.comparison.page import finding
from support.reports import HOSTILE, comparison_of, read

REPORTS = pytest.mark.parametrize("report", ["screen_report", "comparison_report"])
FOCUSED = "document.activeElement"


def shown(page, title):
    at = page.locator("#rows th").all_text_contents().index(title)
    return page.locator(f"#rows td:nth-child({at + 1})").all_text_contents()


@pytest.fixture(scope="module")
def plain(folder):
    """Classes with plain names, of which many orders tie as the longest."""
    result = orderwood.screen("blobs", threshold=0.95, repeats=1, folds=3, ray="off", store=folder / "plain.duckdb")
    return result, orderwood.report(result, folder / "plain.html")


def test_the_first_screen_says_what_was_found_how_surely_and_what_its_words_mean(visit, plain):
    result, page = plain[0], visit(plain[1])
    summary = page.inner_text("#summary")
    assert len(result.longest()) > 5
    assert f"{len(result.longest())} cascades tie as the longest" in summary
    assert f"is {result.trust()['verdict'][0]} as a way to classify, but not as a progression" in summary
    assert "8 classes have 50 samples each" in summary
    terms = page.locator("#summary .terms dt")
    assert {"cascade", "sensitivity", "verdict", "progression"} <= set(terms.all_text_contents())
    assert "≺" in page.inner_text("#summary .terms")
    assert max(term.bounding_box()["y"] for term in terms.all()) < 900
    assert page.locator("#classes dd").all_text_contents() == ["50"] * 8


def test_a_comparison_explains_each_algorithm_and_measure_and_draws_gaps_as_its_table_has_them(
    comparison, comparison_report
):
    page, _ = read(comparison_report)
    terms = {term.text for term in page.select("#summary .terms dt")}
    assert {*comparison.algorithms, "pooled AP", "mean AUPRC", "mean AUC", "Fmax"} <= terms
    drawn = [line.get_xdata()[0] for line in comparison.plot_ranking().lines[1:] if len(line.get_xdata()) == 1]
    gaps = [float(cell.text or 0) for cell in page.select("#summary td[data-title='Behind the best']")]
    assert drawn == pytest.approx(gaps[: len(drawn)], abs=1e-4)
    assert max(drawn) > 0


def test_equal_scores_name_no_winner():
    result = comparison_of(list("abcdef"), algorithms=["baseline+knn", "label-vs-rest+knn"], params={"n_neighbors": 3})
    assert finding(result)["headline"].startswith("baseline+knn and label-vs-rest+knn tie for the highest")
    assert finding(result)["verdict"] == "baseline+knn, label-vs-rest+knn tie for the lead."


@REPORTS
def test_the_tab_key_passes_through_the_whole_page(visit, report, request):
    page, stops = visit(request.getfixturevalue(report)), []
    for _ in range(90):
        page.keyboard.press("Tab")
        stops.append(page.evaluate(f"{FOCUSED}.tagName"))
        if stops[-1] == "BODY":
            break
    assert stops[-1] == "BODY"
    assert {"INPUT", "BUTTON", "A", "DIV"} <= set(stops)
    assert stops.count("TR") == (report == "screen_report")


def test_keys_choose_a_cascade_and_leave_the_others_alone(visit, screen_report):
    page = visit(screen_report)
    page.locator("#rows tbody tr").first.focus()
    for key, number in (("ArrowDown", 2), ("ArrowDown", 3), ("ArrowUp", 2), ("Home", 1)):
        page.keyboard.press(key)
        assert page.text_content("#chosen h3") == f"Confusion table of #{number}"
    page.evaluate("addEventListener('keydown', (event) => (window.cancelled = event.defaultPrevented))")
    for key in ("Control+c", "PageDown", "Tab"):
        page.keyboard.press(key)
        assert page.evaluate("cancelled") is False
    assert page.evaluate(f"{FOCUSED}.id") == "more"


@REPORTS
def test_in_print_every_row_column_heading_and_folded_table_is_there(visit, report, request):
    path = request.getfixturevalue(report)
    page, rows = visit(path), len(read(path)[1]["rows"])
    page.set_viewport_size({"width": 700, "height": 900})
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator("#rows tbody tr").count() == rows
    assert page.locator("table:visible").count() == page.locator("table").count()
    assert (
        page.evaluate(
            "Math.max(...[...document.querySelectorAll('table')].map((t) => t.getBoundingClientRect().right))"
        )
        <= 701
    )
    assert page.evaluate(
        "[...document.querySelectorAll('th')].every((th) => getComputedStyle(th).position === 'static')"
    )
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert (page.locator("#rows tbody tr").count(), page.locator("details[open]").count()) == (min(rows, 100), 0)


def test_on_a_phone_the_verdict_shows_names_are_whole_and_figures_are_legible(visit, plain, comparison_report):
    for path in (plain[1], comparison_report):
        page = visit(path)
        page.set_viewport_size({"width": 390, "height": 844})
        box = page.locator(".verdict").bounding_box()
        assert box["y"] + box["height"] < 844
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert page.evaluate(
            "[...document.querySelectorAll('.cards')].every((own) => own.scrollWidth <= own.clientWidth)"
        )
        heights = "[...document.querySelectorAll('{}')].map((own) => own.getBoundingClientRect().height)"
        assert np.median(page.evaluate(heights.format("svg text"))) >= 9
        assert max(page.evaluate(heights.format(".chain bdi")), default=0) < 30


def test_the_filter_takes_spaces_a_pasted_cascade_and_a_length(visit, plain):
    result, page = plain[0], visit(plain[1])
    rows, order = read(plain[1])[1]["rows"], result.best()["classes"][1].as_py()
    for text in (" ≺ ".join(order), " < ".join(order)):
        page.fill("#filter", text)
        found = [re.findall(r"c\d", cascade) for cascade in shown(page, "Cascade")]
        assert found[0] == order
        assert all([name for name in own if name in order] == order for own in found)
    for text, wanted in (
        ("c1 c2", lambda row: {1, 2} <= set(row[2])),
        ("length 3, c1", lambda row: row[1] == 3 and 1 in row[2]),
    ):
        page.fill("#filter", text)
        assert page.text_content("#shown").startswith(f"{sum(map(wanted, rows)):,} of")
        assert shown(page, "#")


def test_sorting_and_filtering_start_at_the_top_and_back_applies_the_filter(visit, screen_report):
    page = visit(screen_report)
    for act in (lambda: page.locator("#rows th button").nth(3).press("Enter"), lambda: page.fill("#filter", "[red]")):
        page.evaluate("document.querySelector('.rows').scrollTop = 900")
        act()
        assert page.evaluate("document.querySelector('.rows').scrollTop") == 0
    filtered = page.text_content("#shown")
    page.goto("about:blank")
    page.go_back()
    page.get_by_text(filtered).wait_for(timeout=5000)
    assert page.input_value("#filter") == "[red]"


def test_a_search_finds_several_labels_and_an_exact_name_first(visit, tmp_path, comparison_report):
    page = visit(comparison_report)
    page.fill("#filter", f"=1+1, {HOSTILE[-1]}")
    assert sorted(shown(page, "Label")) == ["=1+1", HOSTILE[-1]]
    page = visit(
        orderwood.report(comparison_of(["cell", "wall", "cell cycle", "cell wall", "x", "y"]), tmp_path / "a.html")
    )
    page.fill("#filter", "Cell")
    assert shown(page, "Label") == ["cell", "cell cycle", "cell wall", "x"]


def test_the_prediction_table_is_sharp_without_a_browsers_help(screen, screen_report, folder):
    svg = (folder / "screen" / f"run-{screen.run_id}-predictions.svg").read_text()
    width, pixels = re.search(r'<image[^>]*?base64,\s*([^"]+)"[^>]*? width="([\d.]+)"', svg).groups()[::-1]
    assert imread(io.BytesIO(base64.b64decode(pixels))).shape[1] > 3 * float(width)


def test_every_kind_of_run_has_a_figure_methods_and_commands_that_work_in_an_empty_store(tmp_path, monkeypatch, visit):
    monkeypatch.chdir(tmp_path)
    quick = {"ray": "off"}
    compared = [
        orderwood.compare(name, algorithms=["baseline", "baseline+knn"], trees=3, folds=2) for name in ("glass", "dag")
    ]
    screen = orderwood.screen("branching", threshold=0.8, repeats=1, folds=2, **quick)
    (tmp_path / "sets.gmt").write_text(
        "some\t\t" + "\t".join(orderwood.datasets.generate.branching().feature_names[:4])
    )
    orderwood.permute(screen, permutations=1, **quick)
    orderwood.baselines(screen, top=1, **quick)
    orderwood.gene_sets(screen, gmt="sets.gmt", **quick)
    orderwood.positions(orderwood.tree(screen), **quick)
    orderwood.features(screen)
    orderwood.fit("glass", trees=3).save("glass.model")
    runs = screen, orderwood.rank(compared), orderwood.evaluate("glass.model", "glass"), orderwood.tree("myoblasts")
    figures = "tree positions gene-sets permutations baselines", "critical-difference", "scores", "tree"
    for at, (run, names) in enumerate(zip(runs, figures, strict=True)):
        page = visit(orderwood.report(run).resolve())
        assert all(page.locator(f"#figure-{name} svg").is_visible() for name in names.split())
        assert len(page.text_content("#methods .paragraph")) > 200
        assert page.text_content(".verdict")
        assert not re.search(r"\b[a-z]+_[a-z]+\b", " ".join(page.locator("th").all_text_contents()))
        monkeypatch.setenv("ORDERWOOD_STORE", str(tmp_path / f"empty{at}.duckdb"))
        for command in page.locator("#methods pre").all_text_contents():
            app(shlex.split(command)[1:], standalone_mode=False)
        again = orderwood.open_run()
        assert again.table().to_pylist() == run.table().to_pylist()
        assert len(orderwood.runs()) == (7, 3, 1, 1)[at]
