"""What the report and a notebook show of each kind of run. A kind that has no page of its own gets a plain one."""

import inspect
from functools import singledispatch
from typing import Any, NamedTuple

from orderwood.experiments.baselines.result import Baselines
from orderwood.experiments.comparing.result import Comparison
from orderwood.experiments.core.run import ROWS_SHOWN, Run
from orderwood.experiments.permutation.result import PermutationTest
from orderwood.experiments.retraining.result import Retrained
from orderwood.experiments.screening.result import Screen
from orderwood.registry import DISPLAYS
from orderwood.reporting.comparison import page as comparison_page
from orderwood.reporting.methods import Methods
from orderwood.reporting.plot import Plot
from orderwood.reporting.render import render
from orderwood.reporting.screen import page as screen_page
from orderwood.terminal import rows_of

_MOST_ROWS = 200


class Page(NamedTuple):
    template: str
    subject: Run
    plots: list[Plot]
    contents: dict[str, Any]


@singledispatch
def page_of(run: Run) -> Page:
    """Its class's first words, its tables, and a figure for each method whose name starts with ``plot``."""
    headline, *methods = (inspect.getdoc(run) or "").split("\n\n")
    drawing = {name.replace("_", "-"): getattr(run, name) for name in dir(run) if name.startswith("plot")}
    plots = [Plot(name, "Figure", inspect.getdoc(draw) or "", (380, 220), draw) for name, draw in drawing.items()]
    tables = {name: _first_rows(run.table(name), _MOST_ROWS) for name in run.exports}
    summary = {"headline": headline, "lines": [], "cautions": run.caveats(), "methods": Methods(methods)}
    return Page("run.html", run, plots, summary | {"tables": tables, "commands": [run.command], "data": None})


@page_of.register
def _(run: Comparison) -> Page:
    return Page("compare.html", run, comparison_page.plots(run), comparison_page.contents(run))


@page_of.register
def _(run: Screen | Retrained) -> Page:
    screen = Screen.open(run.store, run.record["parent_id"] or run.run_id)
    test = run if isinstance(run, PermutationTest) else PermutationTest.latest(screen)
    runs = screen, test, run if isinstance(run, Baselines) else Baselines.latest(screen)
    return Page("screen.html", screen, screen_page.plots(*runs), screen_page.contents(*runs))


@singledispatch
def finding(result: Any) -> dict[str, Any]:
    """What a notebook shows: no script, and only the first rows of a table."""
    caveats = result.caveats() if callable(result.caveats) else result.caveats
    return {"table": _first_rows(result.table(), ROWS_SHOWN), "cautions": caveats}


finding.register(Screen, screen_page.finding)
finding.register(Comparison, comparison_page.finding)


def _notebook(result: Any) -> str | None:
    run = result if isinstance(result, Run) else None
    return None if run and not run.exports else render("notebook.html", run=run, **finding(result))


DISPLAYS["notebook"] = _notebook


def _first_rows(table: Any, most: int) -> dict[str, Any]:
    return {"header": table.column_names, "rows": rows_of(table.slice(0, most)), "total": len(table)}
