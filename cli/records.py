"""The commands on any stored run, those that look after the store, and `orderwood datasets`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import orderwood
from orderwood.cli.options import Format, FormatOption, RunArgument, StoreOption
from orderwood.cli.output import notice, print_result, print_schema, print_table, say
from orderwood.errors import printable
from orderwood.terminal import cell

app = typer.Typer()
_PANEL = "The store"


@app.command(rich_help_panel=_PANEL, epilog="Example: `orderwood runs --format json`")
def runs(store: StoreOption = None, form: FormatOption = Format.TABLE) -> None:
    """List the runs. Times are UTC."""
    print_table(orderwood.runs(store=store), form, digits=1)


@app.command(rich_help_panel=_PANEL, epilog="Example: `orderwood show last`")
def show(run: RunArgument = "last", store: StoreOption = None, form: FormatOption = Format.TABLE) -> None:
    """Print a run's result, where it came from, and the command that repeats it."""
    result = orderwood.open_run(run, store=store)
    record = result.record
    if form is not Format.TABLE:
        import pyarrow as pa

        print_table(pa.Table.from_pylist([record | {"command": result.command}]), form)
        return
    print_result(result, form)
    print_schema(record["schema"])
    say()
    for text in record["notices"] or ():
        say(text)
    versions = {"orderwood": record["version"], **record["libraries"]}
    say(f"Started:  {cell(record['started_at'])} UTC")
    say(f"Data:     {record['source'] or record['dataset']}, digest {record['data_digest']}")
    say(f"Versions: {', '.join(f'{name} {number}' for name, number in versions.items())}")
    if result.has_objects:
        say("Its classifier was a Python object: give --classifier an import path for it, or repeat it from Python.")
    say(f"Repeat:   {result.command}")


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


@app.command(rich_help_panel=_PANEL, epilog='Example: `orderwood sql "FROM cascades WHERE length >= 5"`')
def sql(
    query: Annotated[str, typer.Argument(metavar="QUERY", help="DuckDB SQL; `-` reads it from standard input.")],
    allow_files: Annotated[bool, typer.Option("--allow-files", help="Let the query read and write files.")] = False,
    store: StoreOption = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Query the store's views, read-only."""
    rows = orderwood.sql(sys.stdin.read() if query == "-" else query, store=store, allow_files=allow_files)
    if rows.num_columns:
        print_table(rows, form, digits=4)


@app.command(rich_help_panel=_PANEL, epilog="Example: `orderwood export last --output cascades.parquet`")
def export(
    run: RunArgument,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="The file to write. Default: standard output.")
    ] = None,
    table: Annotated[str | None, typer.Option(metavar="NAME", help="Which table. Default: the run's main one.")] = None,
    form: Annotated[
        str | None, typer.Option("--format", metavar="csv|json|parquet", help="Default: as --output ends, else csv.")
    ] = None,
    store: StoreOption = None,
) -> None:
    """Write a run's results as CSV, JSON or Parquet."""
    if output is not None:
        notice(f"Wrote {orderwood.export(run, output, table=table, format=form, store=store)}.")
    elif form in (None, "csv", "json"):
        print_table(orderwood.open_run(run, store=store).table(table), Format(form or "csv"))
    else:
        raise orderwood.InputError("Only csv and json can be printed. For Parquet, give --output FILE.parquet.")


@app.command(rich_help_panel=_PANEL, epilog="Example: `orderwood delete 3`")
def delete(
    run: RunArgument,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Delete the runs made from it too, without asking.")] = False,
    store: StoreOption = None,
) -> None:
    """Delete a run, and the training that no other run uses. It asks before it deletes the runs made from it."""

    def agreed(what: str) -> bool:
        if yes:
            notice(what)
        return yes or (sys.stdin.isatty() and typer.confirm(f"{printable(what)} Go on?", err=True))

    say(f"Deleted run {', '.join(map(str, orderwood.delete(run, yes=agreed, store=store)))}.")


@app.command(rich_help_panel=_PANEL, epilog="Example: `orderwood compact --store old.duckdb`")
def compact(store: StoreOption = None) -> None:
    """Give the store's free space back to the disk."""
    before, after = orderwood.compact(store=store)
    say(f"The store went from {before / 1e6:,.1f} MB to {after / 1e6:,.1f} MB.")


@app.command(epilog="Example: `orderwood datasets --format csv`")
def datasets(form: FormatOption = Format.TABLE) -> None:
    """List the data sets that can be named as DATA."""
    from dataclasses import asdict

    import pyarrow as pa

    print_table(pa.Table.from_pylist([asdict(entry) for entry in orderwood.datasets.catalogue()]), form)
