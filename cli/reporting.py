"""`orderwood report`."""

from pathlib import Path
from typing import Annotated

import typer

import orderwood
from orderwood.cli.options import RunArgument, StoreOption
from orderwood.cli.output import say

app = typer.Typer()


@app.command(epilog="Example: `orderwood report last --figures figures --figure-format pdf`")
def report(
    run: RunArgument = "last",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="The file. Default: run-N.html.")
    ] = None,
    figures: Annotated[Path | None, typer.Option(metavar="DIR", help="Write each figure to this folder too.")] = None,
    figure_format: Annotated[str, typer.Option(metavar="svg|pdf|png", help="The format of those figures.")] = "svg",
    store: StoreOption = None,
) -> None:
    """Write a run's figures, tables and methods as one HTML file that opens offline."""
    path = orderwood.report(run, output, figures=figures, figure_format=figure_format, store=store)
    say(f"Wrote {path}{f', and the figures in {figures}' if figures else ''}.")
