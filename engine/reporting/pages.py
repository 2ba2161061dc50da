"""What the report and a notebook show of each kind of run. A kind that has no page of its own gets a plain one."""

import inspect
from functools import singledispatch
from typing import Any, NamedTuple

from orderwood.experiments.baselines.result import Baselines
from orderwood.experiments.comparing.result import Comparison
from orderwood.experiments.core.run import ROWS_SHOWN, Run
from orderwood.experiments.features.result import CascadeFeatures
from orderwood.experiments.gene_sets.result import GeneSetTest
from orderwood.experiments.permutation.result import PermutationTest
from orderwood.experiments.positions.result import Positions
from orderwood.experiments.ranking.result import Ranking
from orderwood.experiments.retraining.result import Retrained
from orderwood.experiments.screening.answers.check import Check
from orderwood.experiments.screening.result import Screen
from orderwood.experiments.trees.result import Tree
from orderwood.registry import DISPLAYS
from orderwood.reporting.comparison import page as comparison_page
from orderwood.reporting.comparison import ranks
from orderwood.reporting.methods import Methods
from orderwood.reporting.plot import Plot
from orderwood.reporting.render import render
from orderwood.reporting.screen import geometry
from orderwood.reporting.screen import page as screen_page
from orderwood.terminal import rows_of

_MOST_ROWS = 200
# The runs that a screen's page shows, with their tables where the page has no part of its own for them.
_MADE: dict[type[Retrained], tuple[str, ...]] = {
    Tree: ("edges", "sensitivities"),
    Positions: ("summary",),
    GeneSetTest: ("scores",),
    CascadeFeatures: ("trends",),
    PermutationTest: (),
    Baselines: (),
}


class Page(NamedTuple):
    template: str
    subject: Run
    plots: list[Plot]
    contents: dict[str, Any]


@singledispatch
def page_of(run: Run) -> Page:
    """Its class's first words, its tables, and a figure for each method whose name starts with ``plot``."""
    headline, *methods = _about(run)
    drawing = {name.replace("_", "-"): getattr(run, name) for name in dir(run) if name.startswith("plot")}
    plots = [Plot(name, "Figure", inspect.getdoc(draw) or "", (380, 220), draw) for name, draw in drawing.items()]
    plots = [geometry.tree(run)] if isinstance(run, Tree) else plots
    plots = [ranks.critical_difference(run)] if isinstance(run, Ranking) else plots
    tables = {name: _first_rows(run.table(name), _MOST_ROWS) for name in run.exports}
    tables = {name: table for name, table in tables.items() if table["total"]}
    summary = {"headline": headline, "lines": [], "cautions": run.caveats(), "methods": Methods(methods)}
    return Page("run.html", run, plots, summary | {"tables": tables, "commands": [run.command], "data": None})


@page_of.register
def _(run: Comparison) -> Page:
    return Page("compare.html", run, comparison_page.plots(run), comparison_page.contents(run))


@page_of.register
def _(run: Screen | Retrained) -> Page:
    """The screen's page, with the latest run of each kind that was made from it, or else with this one."""
    if isinstance(run, Tree) and run.record["parent_id"] is None:
        return page_of.dispatch(Run)(run)
    screen = Screen.open(run.store, run.record["parent_id"] or run.run_id)
    made: dict[Any, Any] = {kind: run if isinstance(run, kind) else kind.latest(screen) for kind in _MADE}
    runs = screen, made.pop(PermutationTest), made.pop(Baselines)
    plots, contents = screen_page.plots(*runs), screen_page.contents(*runs)
    contents["sections"] = []
    for own in filter(None, made.values()):
        plots += [DISPLAYS[own.kind.replace("-", "_")](own)] if own.formats else []
        tables = [_first_rows(own.table(name), _MOST_ROWS if own.formats else ROWS_SHOWN) for name in _MADE[type(own)]]
        contents["sections"].append({"kind": own.kind, "lines": own.caveats(), "tables": tables})
        contents["commands"].append(own.command)
        contents["methods"].sentences.extend(_about(own)[1:])
    return Page("screen.html", screen, plots, contents)


def _about(run: Run) -> list[str]:
    """Its class's docstring: a headline, and then its methods."""
    return [" ".join(part.split()) for part in (inspect.getdoc(run) or "").split("\n\n")]


@singledispatch
def finding(result: Any) -> dict[str, Any]:
    """What a notebook shows: no script, and only the first rows of a table."""
    caveats = result.caveats() if callable(result.caveats) else result.caveats
    caveats = [result.shape_note, *caveats] if isinstance(result, Check) else caveats
    return {"table": _first_rows(result.table(), ROWS_SHOWN), "cautions": caveats}


finding.register(Screen, screen_page.finding)
finding.register(Comparison, comparison_page.finding)


def _notebook(result: Any) -> str | None:
    run = result if isinstance(result, Run) else None
    return None if run and not run.exports else render("notebook.html", run=run, **finding(result))


DISPLAYS["notebook"] = _notebook


def _first_rows(table: Any, most: int) -> dict[str, Any]:
    return {"header": table.column_names, "rows": rows_of(table.slice(0, most)), "total": len(table)}
