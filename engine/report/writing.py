"""Write a run's report and its figures."""

import logging
import os
from pathlib import Path
from typing import Any

from orderwood import outputs
from orderwood.errors import InputError
from orderwood.experiments.comparing.result import Comparison
from orderwood.experiments.records import check_replaceable, open_run
from orderwood.experiments.retraining.results import Baselines, PermutationTest, Retrained
from orderwood.experiments.run import Run
from orderwood.experiments.screening.result import Screen
from orderwood.experiments.settings import StorePath
from orderwood.report import comparison_page, screen_page
from orderwood.report.page import inline, render
from orderwood.report.plot import Plate, Plot

FORMATS = ("svg", "pdf", "png")


def report(
    run: Run | int | str = "last",
    output: str | os.PathLike[str] | None = None,
    *,
    figures: str | os.PathLike[str] | None = None,
    figure_format: str = FORMATS[0],
    store: StorePath = None,
) -> Path:
    """Write one HTML file that opens offline, and return its path.

    Parameters
    ----------
    run
        A result, a run's number, or ``"last"``. A run that was made from a screen gives the report of that screen.
    output
        The file. Default: ``run-N.html``.
    figures, figure_format
        A folder in which to write each figure too, as ``run-N-NAME.svg``, ``.pdf`` or ``.png``.

    Examples
    --------
    >>> orderwood.report(orderwood.screen("line"), "line.html").name
    'line.html'
    """
    result = open_run(run, store=store)
    path = Path(f"run-{result.run_id}.html" if output is None else output).expanduser()
    folder = None if figures is None else Path(figures).expanduser()
    _check(result, path, folder, figure_format)
    with result.store.reading():
        subject, plots, contents = _gather(result)
    plates = {plot.name: plot.plate() for plot in plots}
    pictures = {name: plate.svg() for name, plate in plates.items()}
    shown = {plot.name: (plot, inline(pictures[plot.name])) for plot in plots}
    with outputs.writing(path) as stream:
        stream.write(render(f"{subject.kind}.html", run=subject, figures=shown, **contents).encode())
    if folder is not None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, plate in plates.items():
            file = check_replaceable(folder / f"run-{result.run_id}-{name}.{figure_format}", result.store)
            with outputs.writing(file) as stream:
                if figure_format == "svg":
                    stream.write(pictures[name].encode())
                else:
                    plate.savefig(stream, format=figure_format)
        if figure_format != "svg":
            _tell_of_missing_glyphs(list(plates.values()))
    return path


def _gather(result: Run) -> tuple[Run, list[Plot], dict[str, Any]]:
    """The run that the report is about, its figures, and its other contents."""
    if isinstance(result, Comparison):
        return result, comparison_page.plots(result), comparison_page.contents(result)
    screen = Screen.open(result.store, result.screen_id if isinstance(result, Retrained) else result.run_id)
    test = result if isinstance(result, PermutationTest) else PermutationTest.latest(screen)
    baselines = result if isinstance(result, Baselines) else Baselines.latest(screen)
    return screen, screen_page.plots(screen, test, baselines), screen_page.contents(screen, test, baselines)


def _check(result: Run, path: Path, folder: Path | None, figure_format: str) -> None:
    if figure_format not in FORMATS:
        raise InputError(f"The figure format is one of {', '.join(FORMATS)}, not {figure_format!r}.")
    if (status := result.record["status"]) != "done":
        raise InputError(f"Run {result.run_id} is {status}, so it has no results to report.")
    check_replaceable(path, result.store)
    if path.suffix.lower() not in (".html", ".htm") and not outputs.is_stream(path):
        raise InputError(f"The report is a web page, and would replace {path}. Give --output a name ending in .html.")
    if folder is not None and folder.exists() and not folder.is_dir():
        raise InputError(f"--figures takes a folder, and {folder} is a file. Name another.")


def _tell_of_missing_glyphs(plates: list[Plate]) -> None:
    if missing := sorted({character for plate in plates for character, found in plate.foreign().items() if not found}):
        logging.getLogger("orderwood").warning(
            f"No font on this machine has {' '.join(missing[:8])}{' ...' * (len(missing) > 8)}, so the figure files "
            "show boxes in their place. Install a font for that script, such as Noto Sans, or write SVG."
        )
