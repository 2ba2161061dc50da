"""`orderwood screen`, and the commands that train again after it."""

from typing import Annotated, Any

import typer

import orderwood
from orderwood import BaselineSettings, Inputs, PermuteSettings, Reading, Resources, ScreenSettings, SearchSettings
from orderwood.cli.options import AFTER_A_SCREEN, DataArgument, Format, FormatOption, RunArgument, with_options
from orderwood.cli.output import print_result, print_table, say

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
    form: FormatOption = Format.TABLE,
    **options: Any,
) -> None:
    """Rank the features that drive each step of a linear cascade."""
    result = orderwood.features(run, classes or (), **options)
    if form is Format.TABLE:
        say(result.text(top))
    else:
        print_table(result.weights(top), form)
