"""Results as a notebook shows them: no script, and only the first rows of a table."""

from typing import Any

from orderwood.experiments.comparing.result import Comparison
from orderwood.experiments.run import Run
from orderwood.experiments.screening.result import Screen
from orderwood.report import comparison_page, screen_page
from orderwood.report.page import inline, render

_MOST_ROWS = 20


def display(result: Any) -> str:
    run = result if isinstance(result, Run) else None
    if isinstance(result, Screen):
        return render("notebook.html", run=run, **screen_page.finding(result))
    if isinstance(result, Comparison):
        return render("notebook.html", run=run, **comparison_page.finding(result))
    table, caveats = result.table(), getattr(result, "caveats", ())
    rows = list(zip(*(column.to_pylist() for column in table.slice(0, _MOST_ROWS).columns), strict=True))
    cautions = caveats() if callable(caveats) else caveats
    return render("notebook.html", run=run, header=table.column_names, rows=rows, total=len(table), cautions=cautions)


def picture(svg: str) -> str:
    return render("notebook.html", run=None, svg=inline(svg))
