"""What the report and a notebook show of each kind of run. A kind that has no page of its own gets a plain one."""

import inspect
from collections.abc import Sequence
from functools import singledispatch
from typing import Any, NamedTuple

from orderwood.experiments.baselines.result import Baselines
from orderwood.experiments.comparing.result import Comparison
from orderwood.experiments.comparing.settings import MEASURES
from orderwood.experiments.core.run import ROWS_SHOWN, Run
from orderwood.experiments.evaluation.result import Evaluation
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
from orderwood.reporting import evaluation
from orderwood.reporting.comparison import page as comparison_page
from orderwood.reporting.comparison import ranks
from orderwood.reporting.methods import Methods, listed
from orderwood.reporting.plot import Plot
from orderwood.reporting.render import render
from orderwood.reporting.screen import geometry
from orderwood.reporting.screen import page as screen_page
from orderwood.reporting.terms import meanings_of, title_of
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
    drawing = {name.replace("_", "-"): getattr(run, name) for name in dir(run) if name.startswith("plot")}
    plots = [Plot(name, "Figure", inspect.getdoc(draw) or "", (380, 220), draw) for name, draw in drawing.items()]
    return _plain(run, plots, run.exports)


def _plain(run: Run, plots: list[Plot], tables: Sequence[str], **contents: Any) -> Page:
    headline, *methods = _about(run)
    filled = {name: table for name in tables if (table := _first_rows(run.table(name), _MOST_ROWS))["total"]}
    usual: dict[str, Any] = {"headline": headline, "verdict": "", "lines": [], "terms": [], "meanings": {}}
    usual |= {"cautions": run.caveats(), "methods": Methods(methods), "tables": filled}
    usual |= {"commands": [run.command], "data": None}
    return Page("run.html", run, plots, usual | contents)


@page_of.register
def _(run: Evaluation) -> Page:
    page = _plain(run, [evaluation.evaluation(run)], run.exports[:3], **evaluation.finding(run))
    if run.namespaces:
        header, rows = run.namespace_table()
        page.contents["tables"]["each namespace"] = {"header": header, "rows": rows, "total": 0, "meanings": {}}
    return page


@page_of.register
def _(run: Ranking) -> Page:
    rows, (verdict, *cautions) = run.mean_ranks().to_pylist(), run.caveats()
    best = rows[0]["mean_rank"]
    first = [row["algorithm"] for row in rows if row["mean_rank"] == best]
    measure = MEASURES[run.settings["rank_by"].replace("-", "_")][0]
    summary = {
        "headline": f"{listed(first)} {'tie for' if first[1:] else 'has'} the best mean rank, {best:.2f}.",
        "verdict": verdict,
        "lines": [f"Each data set ranks the algorithms by their score, which is {measure}."],
        "terms": [measure, *(row["algorithm"] for row in rows)],
    }
    return _plain(
        run, [ranks.critical_difference(run)], run.exports, **summary, cautions=cautions, commands=run.commands()
    )


@page_of.register
def _(run: Comparison) -> Page:
    return Page("compare.html", run, comparison_page.plots(run), comparison_page.contents(run))


@page_of.register
def _(run: Screen | Retrained) -> Page:
    """The screen's page, with the latest run of each kind that was made from it, or else with this one."""
    if isinstance(run, Tree) and run.record["parent_id"] is None:
        lead, *cautions = run.caveats()
        return _plain(run, [geometry.tree(run)], run.exports, verdict=lead, cautions=cautions, terms=["progression"])
    screen = Screen.open(run.store, run.record["parent_id"] or run.run_id)
    made: dict[Any, Any] = {kind: run if isinstance(run, kind) else kind.latest(screen) for kind in _MADE}
    runs = screen, made.pop(PermutationTest), made.pop(Baselines)
    plots, contents = screen_page.plots(*runs), screen_page.contents(*runs)
    contents["sections"] = []
    for own in filter(None, made.values()):
        plots += [DISPLAYS[own.kind.replace("-", "_")](own)] if own.formats else []
        tables = [_first_rows(own.table(name), _MOST_ROWS if own.formats else ROWS_SHOWN) for name in _MADE[type(own)]]
        lines = [_about(own)[0], *own.caveats()]
        contents["sections"].append({"kind": own.kind, "lines": lines, "tables": tables})
        contents["commands"].append(own.after_screen)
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
    columns, rows = table.column_names, rows_of(table.slice(0, most))
    if "beats" in columns:  # a list of names would be shown as a cascade
        rows = [
            tuple(", ".join(own) if name == "beats" else own for name, own in zip(columns, row, strict=True))
            for row in rows
        ]
    return {"header": list(map(title_of, columns)), "rows": rows, "total": len(table), "meanings": meanings_of(columns)}
