"""The options that every command with a DATA argument shares."""

from typing import Annotated, Any

import typer

from orderwood import Reading

_PANEL = "Reading DATA"


def _option(metavar: str, text: str, panel: str = _PANEL) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


def _label_option(metavar: str, text: str) -> Any:
    return _option(metavar, text, "Reading hierarchical labels")


def reading_options(
    label: Annotated[str | None, _option("COL", "The column of classes or label paths, if not evident.")] = None,
    id: Annotated[str | None, _option("COL", "The column that names the samples.")] = None,
    group: Annotated[str | None, _option("COL", "Samples that share this value stay in one fold.")] = None,
    ignore: Annotated[list[str] | None, _option("COL", "A column that is no feature. Repeatable.")] = None,
    feature: Annotated[list[str] | None, _option("COL", "A feature that looks like an ID. Repeatable.")] = None,
    nominal: Annotated[list[str] | None, _option("COL", "A feature whose cells name categories. Repeatable.")] = None,
    samples: Annotated[str | None, _option("SHEET", "A sample sheet, joined to DATA by ID.")] = None,
    sheet: Annotated[str | None, _option("NAME", "The worksheet of a workbook.")] = None,
    layer: Annotated[str | None, _option("NAME", "The layer of an .h5ad file to read in place of X.")] = None,
    header: Annotated[
        bool | None,
        typer.Option(help="Whether the first row names the columns.", rich_help_panel=_PANEL, show_default=False),
    ] = None,
    decimal: Annotated[str | None, _option("MARK", "The decimal mark, where the file leaves it open.")] = None,
    hierarchy: Annotated[str | None, _label_option("FILE", "An OBO file, or a list of parent, child edges.")] = None,
    annotations: Annotated[str | None, _label_option("FILE", "A GAF file, or a list of ID, label pairs.")] = None,
    evidence: Annotated[
        list[str] | None, _label_option("CODE", "A GAF evidence code to keep (IDA) or leave out (not-IEA). Repeatable.")
    ] = None,
    namespace: Annotated[str | None, _label_option("NAME", "The one OBO namespace to keep.")] = None,
    min_examples: Annotated[int | None, _label_option("N", "Leave out labels with fewer examples.")] = None,
) -> Reading:
    return Reading(**locals())
