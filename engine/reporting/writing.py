"""Write a run's report and its figures."""

import logging
import os
from pathlib import Path

from orderwood import outputs
from orderwood.errors import InputError
from orderwood.experiments.core.run import FIGURE_FORMATS, Run
from orderwood.experiments.core.settings import StorePath
from orderwood.experiments.records import check_replaceable, open_run
from orderwood.reporting.pages import page_of
from orderwood.reporting.plot import Plate
from orderwood.reporting.render import inline, render


def report(
    run: Run | int | str = "last",
    output: str | os.PathLike[str] | None = None,
    *,
    figures: str | os.PathLike[str] | None = None,
    figure_format: str = FIGURE_FORMATS[0],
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
        template, subject, plots, contents = page_of(result)
    plates = {plot.name: plot.plate() for plot in plots}
    pictures = {name: plate.svg() for name, plate in plates.items()}
    shown = {plot.name: (plot, inline(pictures[plot.name])) for plot in plots}
    with outputs.writing(path) as stream:
        stream.write(render(template, run=subject, figures=shown, **contents).encode())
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


def _check(result: Run, path: Path, folder: Path | None, figure_format: str) -> None:
    if figure_format not in FIGURE_FORMATS:
        raise InputError(f"The figure format is one of {', '.join(FIGURE_FORMATS)}, not {figure_format!r}.")
    if not result.exports:
        result.table()  # says why it has none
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
