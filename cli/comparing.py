"""`orderwood compare`, `rank` and `describe`."""

from typing import Annotated, Any

import typer

import orderwood
from orderwood import CompareSettings, ForestSettings, RankBy, Reading, Resources
from orderwood.cli.options import Format, FormatOption, StoreOption, with_options
from orderwood.cli.output import notice, print_result, print_rows, print_schema, print_table, say
from orderwood.terminal import cell

app = typer.Typer()

FilesArgument = Annotated[
    list[str], typer.Argument(metavar="DATA", help="Files, which are pooled, or a name from `orderwood datasets`.")
]


@app.command()
@with_options(CompareSettings, ForestSettings, Reading, Resources)
def compare(
    data: FilesArgument,
    test: Annotated[str | None, typer.Option(metavar="FILE", help="Score this file instead of folds.")] = None,
    form: FormatOption = Format.TABLE,
    **options: Any,
) -> None:
    """Rank the ways of using a class hierarchy, and say which differences are real.

    Example: `orderwood compare dag --trees 100 --folds 5`
    """
    print_result(orderwood.compare(data, test=test, **options), form)


@app.command()
@with_options(RankBy)
def rank(
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="The comparisons, one for each data set.")],
    store: StoreOption = None,
    form: FormatOption = Format.TABLE,
    **options: Any,
) -> None:
    """Rank algorithms over the comparisons of several data sets, and test their differences.

    Example: `orderwood rank 1 2 3 4 5 6`
    """
    print_result(orderwood.rank(runs, store=store, **options), form)


@app.command()
@with_options(Reading)
def describe(data: FilesArgument, form: FormatOption = Format.TABLE, **options: Any) -> None:
    """Say what is in a data set: its size, missing values, and class sizes or the shape of its hierarchy.

    Example: `orderwood describe dag`
    """
    description = orderwood.describe(data, **options)
    for line in description.notices:
        notice(line)
    if form is not Format.TABLE:
        print_table(description.table(), form)
        return
    facts = [[name.replace("_", " "), cell(value, digits=2)] for name, value in description.facts.items()]
    print_rows(["property", "value"], facts)
    print_schema(description.schema)
    if description.class_sizes:
        say()
        print_rows(["class", "examples"], list(description.class_sizes.items()))
    for suggestion in description.suggestions:
        say()
        say(suggestion)
