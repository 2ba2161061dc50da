"""The figures hold the results' numbers, and leave matplotlib as they found it."""

import subprocess
import sys
from collections import Counter

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import orderwood
from orderwood.errors import InputError
from orderwood.reporting import text
from orderwood.reporting.comparison import plots as comparison_plots
from support.findings import scattered_table, stored
from support.reports import HOSTILE, screen_of


@pytest.fixture
def scattered():
    table = scattered_table(3)
    return table, stored(table, threshold=0.6)


def cells(ax):
    return np.ma.filled((ax.images or ax.collections)[0].get_array().astype(float), np.nan)


def ticks(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def test_every_plot_draws_on_the_given_axes_and_changes_no_setting(screen, comparison):
    results = [screen, comparison, screen.check(HOSTILE[:3])]
    results += [orderwood.PermutationTest.latest(screen), orderwood.Baselines.latest(screen)]
    plots = [getattr(result, name) for result in results for name in dir(result) if name.startswith("plot")]
    assert len(plots) == 18
    with mpl.rc_context({"font.size": 17, "svg.fonttype": "path"}):
        before = mpl.rcParams.copy()
        for plot in plots:
            ax = Figure().add_subplot()
            assert plot(ax) is ax
            assert ax.has_data()
        screen.plot_lengths().figure.svg()
        assert dict.items(mpl.rcParams) == dict.items(before)
    ax = screen.plot_confusion(Figure().add_subplot(), order=HOSTILE[2:5])
    assert not any(label.get_parse_math() for label in ax.get_yticklabels())


def test_pyplot_is_never_loaded(screen):
    code = (
        f"import sys, orderwood; run = orderwood.open_run({screen.run_id}, store={str(screen.store.path)!r})\n"
        "assert 'matplotlib' not in sys.modules\n"
        "run.plot_graph().figure.svg()\n"
        "assert callable(orderwood.report) and 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)


def test_heat_maps_hold_the_right_numbers(scattered):
    table, screen = scattered
    member = table.classes.index
    ax = screen.plot_pairs()
    for row, own in enumerate(ticks(ax.yaxis)):
        for column, other in enumerate(ticks(ax.xaxis)):
            if own != other:
                right = table.flows_on(member(other), member(own))[:, table.labels == member(own)]
                assert cells(ax)[row, column] == pytest.approx(right.mean())

    ax = screen.plot_confusion()
    order = list(map(member, ticks(ax.xaxis)))
    assert ticks(ax.xaxis) == screen.longest()["classes"][0].as_py()
    for row, name in zip(cells(ax), ticks(ax.yaxis), strict=True):
        given = table.assign(order)[:, table.labels == member(name)]
        assert row == pytest.approx([np.mean(given == place) for place in range(len(order))])

    ax = screen.plot_cascades()
    for row, cascade in zip(cells(ax), screen.cascades().to_pylist(), strict=False):
        shown = {name: value for name, value in zip(ticks(ax.xaxis), row, strict=True) if not np.isnan(value)}
        assert shown == dict(zip(cascade["classes"], cascade["sensitivities"], strict=True))

    ax = screen.plot_predictions()
    rates = cells(ax).reshape(15, 6, -1).mean(axis=2)
    for row, first, second in zip(rates, ticks(ax.yaxis), [note.get_text() for note in ax.texts], strict=True):
        flows = table.flows_on(member(first), member(second))
        assert row == pytest.approx(
            [flows[:, table.labels == member(name)].mean() for name in ticks(ax.xaxis)], abs=0.05
        )


@pytest.mark.parametrize("filters", [{}, {"min_length": 2, "max_length": 3}])
def test_each_line_of_the_graph_runs_through_its_own_classes(scattered, filters):
    _, screen = scattered
    ax, cascades = screen.plot_graph(**filters), screen.graph(8, **filters).cascades
    boxes = {
        box: next(name for name in ax.texts if box.get_bbox().contains(*name.get_position())) for box in ax.patches
    }
    lines = [line for line in ax.lines if line.get_linewidth() > 1.5]
    assert len({line.get_color() for line in lines}) == len(cascades)
    for line, cascade in zip(lines, cascades, strict=True):
        points = line.get_xydata()
        dense = np.linspace(points[:-1], points[1:], 8, axis=1).reshape(-1, 2)
        crossed = [name for box, name in boxes.items() if box.get_bbox().count_contains(dense)]
        assert tuple(name.get_text() for name in sorted(crossed, key=lambda name: name.get_position())) == cascade


def test_lengths_and_ranking_show_the_stored_scores(scattered, comparison):
    _, screen = scattered
    best = screen.best().to_pydict()
    assert screen.plot_lengths().lines[0].get_xydata().T.tolist() == [best["length"], best["min_sensitivity"]]
    ax, rows = comparison.plot_ranking(), {row["algorithm"]: row for row in comparison.ranking().to_pylist()}
    points = [line.get_xdata()[0] for line in ax.lines if len(line.get_xdata()) == 1]
    assert points == [rows[name]["behind_best"] for name in ticks(ax.yaxis)]


def test_precision_bends_between_distant_points():
    # From 2 true and 0 false positives to 10 and 40, of 10 positives.
    recall, precision = comparison_plots._bent(np.array([0, 0.2, 1]), np.array([1, 1, 0.2]))
    true = 10 * recall[recall > 0.2]
    assert len(true) > 10
    assert precision[recall > 0.2] == pytest.approx(true / (true + 5 * (true - 2)))


def test_the_hierarchy_is_coloured_by_each_labels_winner(comparison):
    ax, scores = comparison.plot_hierarchy(), comparison_plots.label_precisions(comparison)
    keys = ax.get_legend()
    meaning = {to_hex(key.get_facecolor()): key.get_label().rpartition(" (")[0] for key in keys.legend_handles}
    shown = [meaning[to_hex(colour)] for colour in ax.collections[0].get_facecolor()]
    assert Counter(shown)["not scored"] == 2
    assert set(shown) & set(comparison.algorithms)
    for name, winner in zip(comparison.hierarchy.names, shown, strict=True):
        if winner in comparison.algorithms:
            assert all(scores[name][winner] > score for other, score in scores[name].items() if other != winner)
    assert comparison_plots.winner({"a": 0.5, "b": 0.5, "label-frequency": 0.1}) == "tie"
    assert comparison_plots.winner({"a": 0.5, "label-frequency": 0.5}) == "none beats label-frequency"


def test_a_font_is_found_for_another_script():
    if not text.foreign("急")["急"]:
        pytest.skip("needs a font for Japanese")
    figure = screen_of(["急性", "b", "c"]).plot_graph(Figure().add_subplot()).figure
    with np.testing.assert_no_warnings():
        figure.draw_without_rendering()


def test_a_screen_without_cascades_says_so():
    with pytest.raises(InputError, match="No cascade passes"):
        stored(scattered_table(3), threshold=1.0, min_length=6).plot_lengths()


def test_results_convert_to_data_frames(screen, comparison):
    assert screen.to_pandas()["min_sensitivity"].tolist() == screen.cascades()["min_sensitivity"].to_pylist()
    assert screen.to_polars("counts").to_dicts() == screen.counts().to_pylist()
    assert tuple(comparison.to_pandas()["algorithm"]) == comparison.algorithms
    assert tuple(screen.check(HOSTILE).to_polars()["class"]) == HOSTILE
