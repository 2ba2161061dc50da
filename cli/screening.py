"""`orderwood screen`, and the commands that train again after it."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import orderwood
from orderwood import (
    BaselineSettings,
    GeneSetSettings,
    Inputs,
    PermuteSettings,
    Reading,
    Resources,
    ScreenSettings,
    SearchSettings,
    TreeSettings,
)
from orderwood.cli.options import AFTER_A_SCREEN, DataArgument, Format, FormatOption, RunArgument, with_options
from orderwood.cli.output import notice, print_result, print_table, say

app = typer.Typer()
OrderArgument = Annotated[
    list[str] | None, typer.Argument(metavar="[CLASS...]", help="A cascade, in order. Default: from the longest.")
]


@app.command(epilog="Example: `orderwood screen expression.csv --label stage --threshold 0.8`")
@with_options(SearchSettings, ScreenSettings, Reading, Resources)
def screen(data: DataArgument, form: FormatOption = Format.TABLE, **options: Any) -> None:
    """Find the subsets of classes that lie in an order in feature space."""
    print_result(orderwood.screen(data, **options), form)


@app.command(rich_help_panel=AFTER_A_SCREEN, epilog="Example: `orderwood permute last --permutations 999`")
@with_options(PermuteSettings, Inputs, Reading, Resources)
def permute(run: RunArgument = "last", form: FormatOption = Format.TABLE, **options: Any) -> None:
    """Test whether the cascades are better than those of chance labels.

    It screens again under permuted labels. A small p does not show that an order has a meaning.
    """
    print_result(orderwood.permute(run, **options), form)


@app.command(rich_help_panel=AFTER_A_SCREEN, epilog="Example: `orderwood baselines last --top 2`")
@with_options(BaselineSettings, Inputs, Reading, Resources)
def baselines(
    run: RunArgument = "last", classes: OrderArgument = None, form: FormatOption = Format.TABLE, **options: Any
) -> None:
    """Score the longest cascades beside six other multi-class architectures, on the same folds."""
    print_result(orderwood.baselines(run, classes or (), **options), form)


@app.command(rich_help_panel=AFTER_A_SCREEN, epilog="Example: `orderwood features last 6 1 5 9 3 --top 5`")
@with_options(Inputs, Reading, Resources)
def features(
    run: RunArgument = "last",
    classes: OrderArgument = None,
    top: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Features for each step. Default: 10; as CSV or JSON, all.")
    ] = None,
    trends: Annotated[bool, typer.Option("--trends", help="As CSV or JSON, the trends and not the steps.")] = False,
    form: FormatOption = Format.TABLE,
    **options: Any,
) -> None:
    """Rank the features that drive each step of a linear cascade, and those that follow the whole order."""
    result = orderwood.features(run, classes or (), **options)
    if form is Format.TABLE:
        say(result.text(top))
    else:
        print_table((result.trends if trends else result.weights)(top), form)


@app.command(
    rich_help_panel=AFTER_A_SCREEN, epilog="Examples: `orderwood tree last --root 0`, `orderwood tree branching`"
)
@with_options(TreeSettings, Reading, Resources)
def tree(
    data: Annotated[str, typer.Argument(metavar="RUN|DATA", help="A screen's number or `last`; or data.")] = "last",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Also write a figure, DOT or the edges.")
    ] = None,
    form: Annotated[
        Literal["table", "text", "csv", "json", "dot"],
        typer.Option("--format", metavar="table|csv|json|dot", help="How to print the tree."),
    ] = "table",
    **options: Any,
) -> None:
    """Join all the classes into a tree, and say which of its stretches are progressions. Nothing is trained."""
    result = orderwood.tree(data, **options)
    if form == "dot":
        say(result.dot())
    else:
        print_result(result, Format.TABLE if form == "text" else Format(form))
    _write(result, output)


@app.command(rich_help_panel=AFTER_A_SCREEN, epilog="Example: `orderwood positions last --output placed.h5ad`")
@with_options(Inputs, Reading, Resources)
def positions(
    run: Annotated[
        str, typer.Argument(metavar="RUN", help="A screen's number, `last`, or its tree's number.")
    ] = "last",
    classes: Annotated[
        list[str] | None,
        typer.Argument(metavar="[CLASS...]", help="An order, or the ends of a tree's path. Default: the progression."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Also write a table, a figure or a new .h5ad.")
    ] = None,
    form: FormatOption = Format.TABLE,
    **options: Any,
) -> None:
    """Give each sample a continuous position along an order, from classifiers that never saw it."""
    print_result(result := orderwood.positions(run, classes or (), **options), form)
    _write(result, output)


@app.command(rich_help_panel=AFTER_A_SCREEN, epilog="Example: `orderwood gene-sets last --gmt hallmark.gmt`")
@with_options(GeneSetSettings, Inputs, Reading, Resources)
def gene_sets(
    run: RunArgument = "last",
    classes: Annotated[
        list[str] | None, typer.Argument(metavar="[CLASS...]", help="An order. Default: the progression.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Also write a table or a figure.")
    ] = None,
    form: FormatOption = Format.TABLE,
    **options: Any,
) -> None:
    """Test which sets of genes follow an order better than random sets of the same size and expression."""
    print_result(result := orderwood.gene_sets(run, classes or (), **options), form)
    _write(result, output)


def _write(result: "orderwood.Run", output: Path | None) -> None:
    if output is not None:
        notice(f"Wrote {orderwood.export(result, output)}.")
