"""The options that every command with a DATA argument shares."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

from orderwood import Reading
from orderwood.cli.output import print_rows, say

_COLUMNS_SHOWN = 20

_PANEL = "Reading DATA"


def _option(metavar: str, text: str, panel: str = _PANEL) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


def _label_option(metavar: str, text: str) -> Any:
    return _option(metavar, text, "Reading hierarchical labels")


def reading_options(
    label: Annotated[
        list[str] | None, _option("COL", "The column of classes or paths, if not evident. Repeat it for levels.")
    ] = None,
    id: Annotated[str | None, _option("COL", "The column that names the samples.")] = None,
    group: Annotated[str | None, _option("COL", "Samples that share this value stay in one fold.")] = None,
    ignore: Annotated[list[str] | None, _option("COL", "A column that is no feature. Repeatable.")] = None,
    feature: Annotated[list[str] | None, _option("COL", "A feature that looks like an ID. Repeatable.")] = None,
    nominal: Annotated[list[str] | None, _option("COL", "A feature whose cells name categories. Repeatable.")] = None,
    samples: Annotated[str | None, _option("SHEET", "A sample sheet, joined to DATA by ID.")] = None,
    sheet: Annotated[str | None, _option("NAME", "The worksheet of a workbook.")] = None,
    layer: Annotated[str | None, _option("NAME", "The layer of an AnnData file to read in place of X.")] = None,
    header: Annotated[
        bool | None,
        typer.Option(help="Whether the first row names the columns.", rich_help_panel=_PANEL, show_default=False),
    ] = None,
    decimal: Annotated[str | None, _option("MARK", "The decimal mark, where the file leaves it open.")] = None,
    hierarchy: Annotated[
        str | None, _label_option("FILE", "An OBO file, a list of parent, child edges, or Mulan XML.")
    ] = None,
    annotations: Annotated[
        str | None, _label_option("FILE", "GAF, GPAD, gene2go, or a list of ID, label pairs.")
    ] = None,
    evidence: Annotated[
        list[str] | None, _label_option("CODE", "An evidence code to keep (IDA) or leave out (not-IEA). Repeatable.")
    ] = None,
    namespace: Annotated[str | None, _label_option("NAME", "The one OBO namespace to keep.")] = None,
    min_examples: Annotated[int | None, _label_option("N", "Leave out labels with fewer examples.")] = None,
    split_copies: Annotated[
        bool,
        typer.Option("--split-copies", help="Let copies of a row fall in different folds.", rich_help_panel=_PANEL),
    ] = False,
) -> Reading:
    return Reading(**locals())


def print_schema(recorded: Mapping[str, Any] | None) -> None:
    """How the columns were read."""
    if not recorded:
        return
    rows = sorted([column[key] for key in ("number", "name", "role", "reason")] for column in recorded["columns"])
    origin = [f"{how} {recorded[key]}" for key, how in (("layer", "layer"), ("naming", "named by")) if recorded[key]]
    features = [None, f"{recorded['features']:,} others", "feature", ", ".join(origin)]
    say()
    print_rows(["column", "name", "role", "why"], [*rows[:_COLUMNS_SHOWN], features])
    if len(rows) > _COLUMNS_SHOWN:
        say(f"And {len(rows) - _COLUMNS_SHOWN:,} more columns that are no features.")
