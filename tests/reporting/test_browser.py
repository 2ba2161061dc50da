"""Both reports in headless Chromium."""

from xml.etree import ElementTree

import numpy as np
import pytest

import orderwood
from orderwood.datasets import generate
from support.cascades import nearest_centre_table
from support.findings import stored
from support.reports import HOSTILE, LONG, read

# Two rectangles overlap if they do along the axes of both, which also holds for slanted text.
COLLISIONS = """() => [...document.querySelectorAll("figure svg")].flatMap((svg) => {
  const frame = svg.getBoundingClientRect();
  const texts = [...svg.querySelectorAll("text")].map((text) => {
    const { x, y, width, height } = text.getBBox(), matrix = text.getScreenCTM();
    const half = 0.4 * parseFloat(getComputedStyle(text).fontSize), middle = y + height / 2;
    const box = { x: [x, x + width], y: [middle - half, middle + half] };
    const corners = box.x.flatMap((x) => box.y.map((y) => new DOMPoint(x, y).matrixTransform(matrix)));
    return { name: text.textContent, box, corners, back: matrix.inverse(), outer: text.getBoundingClientRect() };
  });
  const near = ({ outer: a }, { outer: b }) =>
    a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  const meets = (a, b) => ["x", "y"].every((axis) => {
    const places = b.corners.map((corner) => corner.matrixTransform(a.back)[axis]);
    return Math.max(...places) > a.box[axis][0] && Math.min(...places) < a.box[axis][1];
  });
  const outside = ({ x, y }) => x < frame.left || x > frame.right || y < frame.top || y > frame.bottom;
  return texts.flatMap((a, at) => [
    ...(a.corners.some(outside) ? [`${a.name} is cut off`] : []),
    ...texts.slice(0, at).filter((b) => near(a, b) && meets(a, b) && meets(b, a))
      .map((b) => `${a.name} hits ${b.name}`),
  ]);
})"""


def column(page, title):
    at = page.locator("#rows th").all_text_contents().index(title)
    return page.locator(f"#rows td:nth-child({at + 1})").all_text_contents()


def sort_by(page, title):
    page.locator("#rows").get_by_role("button", name=title, exact=True).click()


def assert_tidy(page):
    assert page.evaluate(COLLISIONS) == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_cascades_sort_and_filter(visit, screen_report):
    page, (_, data) = visit(screen_report), read(screen_report)
    scores = [row[3] for row in data["rows"]]
    sort_by(page, "Minimal sensitivity")
    assert column(page, "Minimal sensitivity") == [f"{score:.3f}" for score in sorted(scores)[:100]]
    sort_by(page, "Minimal sensitivity")
    assert column(page, "Minimal sensitivity")[0] == f"{max(scores):.3f}" != f"{min(scores):.3f}"
    page.click("#more")
    assert len(column(page, "#")) == 400

    for text, names in (("[red], =1+1", ["[red]", "=1+1"]), (HOSTILE[-1], HOSTILE[-1:]), ("骨髄", HOSTILE[6:7])):
        page.fill("#filter", text)
        expected = sum({data["classes"].index(name) for name in names} <= set(row[2]) for row in data["rows"])
        assert 0 < expected < len(scores)
        assert page.text_content("#shown").startswith(f"{expected:,} of {len(scores):,}")
        assert all(name in cascade for cascade in column(page, "Cascade") for name in names)


def test_choosing_a_cascade_shows_its_confusion_table(visit, screen, screen_report):
    page = visit(screen_report)
    row = page.locator("#rows tbody tr").nth(60)
    row.click()
    check = screen.check(row.locator(".chain bdi").all_text_contents())
    assert len(check.order) < len(check.classes)
    assert page.locator("#chosen thead th").all_text_contents() == list(check.order)
    assert page.locator("#chosen tbody th").all_text_contents() == list(check.classes)
    cells = np.reshape(page.locator("#chosen tbody td").all_text_contents(), (len(check.classes), -1))
    np.testing.assert_allclose(np.where(cells == "", "0", cells)[:, :-1].astype(float), check.rates, atol=5.1e-4)
    assert [role or "member" for role in cells[:, -1]] == list(check.roles)


def test_labels_sort_and_filter(visit, comparison, comparison_report):
    page = visit(comparison_report)
    assert sorted(column(page, "Label")) == sorted(HOSTILE)
    scores = [row["ap"] for row in comparison.label_scores().to_pylist() if row["algorithm"] == "baseline"]
    for falling in (False, True):
        sort_by(page, "baseline")
        *shown, top, other_top = column(page, "baseline")
        assert list(map(float, shown)) == pytest.approx(sorted(scores, reverse=falling), abs=6e-4)
        assert top == other_top == ""
    page.fill("#filter", "ADENO")
    assert sorted(column(page, "Label")) == sorted(HOSTILE[-2:])


@pytest.mark.parametrize("report", ["screen_report", "comparison_report"])
def test_no_text_overlaps_or_is_cut_off(visit, report, request):
    page = visit(request.getfixturevalue(report))
    assert_tidy(page)
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.evaluate("const text = document.querySelector('svg text'); text.after(text.cloneNode(true))")
    assert len(page.evaluate(COLLISIONS)) == 1


def test_a_figure_can_be_saved(visit, screen, screen_report):
    page = visit(screen_report)
    with page.expect_download() as saved:
        page.click("#figure-graph .save")
    assert saved.value.suggested_filename == f"run-{screen.run_id}-graph.svg"
    assert "=1+1" in ElementTree.parse(saved.value.path()).getroot().itertext()


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["line", "cloud"])
def test_sixty_classes_with_long_names_stay_tidy(visit, tmp_path, shape):
    centres = 5.0 * np.arange(60)[:, None] if shape == "line" else 3 * np.random.default_rng(0).normal(size=(60, 12))
    table = nearest_centre_table(centres, np.full(60, 20), repeats=2, noise=0.2, seed=0)
    result = stored(table, [LONG.format(number) for number in range(60)], threshold=0.8, keep=50, max_nodes=10**6)
    assert_tidy(visit(orderwood.report(result, tmp_path / "large.html")))


@pytest.mark.slow
def test_four_thousand_labels_stay_tidy_and_small(visit, tmp_path):
    result = orderwood.compare(generate.dag(4000, 600, 10), trees=1, folds=2, resamples=100, ray="off")
    path = orderwood.report(result, tmp_path / "large.html")
    page = visit(path)
    assert_tidy(page)
    assert path.stat().st_size < 10_000_000
    assert "All 4,000 labels are drawn, but only" in page.text_content("#figure-hierarchy")
    page.fill("#filter", "L3999")
    assert "L3999" in column(page, "Label")
