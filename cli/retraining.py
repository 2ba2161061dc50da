"""The commands that train again after a screen: `permute`, `baselines` and `features`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

import orderwood
from orderwood import BaselineSettings, PermuteSettings, Reading, Resources
from orderwood.cli.options import (
    Format,
    FormatOption,
    RunArgument,
    SeedOption,
    keywords,
    resource_options,
    with_options,
)
from orderwood.cli.output import cell, notice, print_rows, print_table, say
from orderwood.cli.reading import reading_options

if TYPE_CHECKING:
    from orderwood import Baselines, CascadeFeatures, PermutationTest, Run

app = typer.Typer()
_PANEL = "After a screen"
_FEATURES_SHOWN = 10

DataOption = Annotated[
    str | None, typer.Option("--data", metavar="DATA", help="The screened data, if it is no longer where it was.")
]
OrderArgument = Annotated[
    list[str] | None, typer.Argument(metavar="[CLASS...]", help="A cascade, in order. Default: from the longest.")
]


@app.command(rich_help_panel=_PANEL, epilog="Example: `orderwood permute last --permutations 999`")
@with_options(reading=reading_options, resources=resource_options)
def permute(
    run: RunArgument = "last",
    permutations: Annotated[int, typer.Option(help="How many. No p is below 1 / (1 + this).")] = (
        PermuteSettings.permutations
    ),
    seed: SeedOption = PermuteSettings.seed,
    max_nodes: Annotated[int, typer.Option(help="End each search after this much work.")] = PermuteSettings.max_nodes,
    data: DataOption = None,
    form: FormatOption = Format.TABLE,
    *,
    reading: Reading,
    resources: Resources,
) -> None:
    """Test whether the cascades are better than those of chance labels.

    It screens again under permuted labels. A small p does not show that an order has a meaning.
    """
    options = keywords(PermuteSettings(permutations, seed, max_nodes), reading, resources)
    print_retrained(orderwood.permute(run, data=data, **options), form)


@app.command(rich_help_panel=_PANEL, epilog="Example: `orderwood baselines last --top 2`")
@with_options(reading=reading_options, resources=resource_options)
def baselines(
    run: RunArgument = "last",
    classes: OrderArgument = None,
    top: Annotated[int, typer.Option(help="How many of the longest cascades, best first.")] = BaselineSettings.top,
    seed: SeedOption = BaselineSettings.seed,
    data: DataOption = None,
    form: FormatOption = Format.TABLE,
    *,
    reading: Reading,
    resources: Resources,
) -> None:
    """Score the longest cascades beside six other multi-class architectures, on the same folds."""
    options = keywords(BaselineSettings(top, seed), reading, resources)
    print_retrained(orderwood.baselines(run, classes or (), data=data, **options), form)


@app.command(rich_help_panel=_PANEL, epilog="Example: `orderwood features last 6 1 5 9 3 --top 5`")
@with_options(reading=reading_options, resources=resource_options)
def features(
    run: RunArgument = "last",
    classes: OrderArgument = None,
    top: Annotated[
        int | None,
        typer.Option(min=1, help=f"Features for each step. Default: {_FEATURES_SHOWN}; as CSV or JSON, all."),
    ] = None,
    data: DataOption = None,
    form: FormatOption = Format.TABLE,
    *,
    reading: Reading,
    resources: Resources,
) -> None:
    """Rank the features that drive each step of a linear cascade."""
    _print_features(orderwood.features(run, classes or (), data=data, **keywords(reading, resources)), form, top)


def print_retrained(result: "Run", form: Format) -> None:
    printers: dict[str | None, Any] = {
        "permute": _print_test,
        "baselines": _print_baselines,
        "features": _print_features,
    }
    printers[result.kind](result, form)


def _print_test(result: "PermutationTest", form: Format) -> None:
    table = result.p_values()
    if form is not Format.TABLE:
        print_table(table, form)
    else:
        say(f"Run {result.run_id}: run {result.screen_id} against {result.permutations:,} permutations.\n")
        columns = ("length", "min_sensitivity", "best_by_chance", "as_good", "p_value", "p_adjusted", "classes")
        none = {"best_by_chance": f"< {result.floor:g}" if result.floor else "0"}
        rows = [[none.get(name) if row[name] is None else row[name] for name in columns] for row in table.to_pylist()]
        if rows:
            print_rows(["length", "best", "by chance", "as good", "p", "p_adjusted", "best cascade"], rows)
        else:
            say("No cascade passed in that run, so there is none to test.")
    _close(result, result.caveats(), form)


def _print_baselines(result: "Baselines", form: Format) -> None:
    scores = result.scores()
    if form is not Format.TABLE:
        print_table(scores, form)
    else:
        say(f"Run {result.run_id}: other architectures on the folds of run {result.screen_id}.")
        rows, columns = scores.to_pylist(), ("architecture", "min_sensitivity", "accuracy", "sensitivities")
        for classes in result.summary()["classes"].to_pylist():
            say(f"\n{cell(classes)}")
            print_rows(columns, [[row[name] for name in columns] for row in rows if row["classes"] == classes])
    _close(result, result.caveats(), form)


def _print_features(result: "CascadeFeatures", form: Format, top: int | None = None) -> None:
    if form is not Format.TABLE:
        print_table(result.weights(top), form)
        return
    say(f"Run {result.run_id}: the features of {cell(result.settings['classes'])} in run {result.screen_id}.")
    rows, columns = result.weights(top or _FEATURES_SHOWN).to_pylist(), ("feature", "effect", "share", "weight")
    for first in (row for row in rows if row["rank"] == 1):
        say(f"\nStep {first['step']}: {cell([first['earlier_class'], first['later_class']])}")
        print_rows(columns, [[row[name] for name in columns] for row in rows if row["step"] == first["step"]])
    legend = [
        "effect: how far one standard deviation of the feature moves the decision towards the later class.",
        "share: its part of the gap between the two classes. weight: as effect, for one unit of the feature.",
    ]
    _close(result, legend, form)


def _close(result: "Run", lines: list[str], form: Format) -> None:
    if form is not Format.TABLE:
        for line in lines:
            notice(line)
        return
    say("\n" + "\n".join(lines))
    say("Trained {units_computed:,} units and reused {units_reused:,}, in {seconds:.1f} s.".format_map(result.record))
