"""`orderwood compare` and `orderwood describe`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

import orderwood
from orderwood import CompareSettings, ForestSettings, Reading, Resources
from orderwood.cli.options import Format, FormatOption, SeedOption, keywords, resource_options, with_options
from orderwood.cli.output import cell, notice, print_rows, print_table, say
from orderwood.cli.reading import print_schema, reading_options

if TYPE_CHECKING:
    from orderwood import Comparison

app = typer.Typer()

FilesArgument = Annotated[
    list[str], typer.Argument(metavar="DATA", help="Files, which are pooled, or a name from `orderwood datasets`.")
]
ALGORITHM_NAMES = ", ".join(CompareSettings.algorithms)


def _forest(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Forests")


def _scoring(text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel="Scoring")


def forest_options(
    trees: Annotated[int, _forest("Trees in each forest.")] = ForestSettings.trees,
    features_per_node: Annotated[
        int | None, _forest("Features drawn at each node. Default: the square root of their number.")
    ] = ForestSettings.features_per_node,
    min_leaf: Annotated[int, _forest("The fewest examples on each side of a split.")] = ForestSettings.min_leaf,
    max_depth: Annotated[
        int | None, _forest("The deepest a tree grows. Default: no limit.")
    ] = ForestSettings.max_depth,
    weight_base: Annotated[
        float, _forest("In the baseline, a label weighs this times the mean of its parents.")
    ] = ForestSettings.weight_base,
    random_thresholds: Annotated[
        bool, _forest("Split at random thresholds (extra trees).", "--random-thresholds")
    ] = ForestSettings.random_thresholds,
) -> ForestSettings:
    return ForestSettings(**locals())


def _compare_options(
    algorithms: Annotated[
        list[str] | None,
        typer.Option("--algorithm", metavar="NAME", help=f"One of {ALGORITHM_NAMES}. Repeatable. Default: all."),
    ] = None,
    folds: Annotated[int, typer.Option(help="Folds of the cross-validation.")] = CompareSettings.folds,
    folds_file: Annotated[
        str | None, typer.Option(metavar="FILE", help="Each example's fold: a column in file order, or ID and fold.")
    ] = None,
    stratify: Annotated[bool, typer.Option(help="Spread each label evenly over the folds.")] = CompareSettings.stratify,
    seed: SeedOption = CompareSettings.seed,
    score_labels: Annotated[
        str, _scoring("Which labels the measures cover.", metavar="most-specific|all")
    ] = CompareSettings.score_labels,
    skip_labels: Annotated[
        list[str] | None, _scoring("A label to learn but not score. Repeatable.", "--skip-label", metavar="NAME")
    ] = None,
    thresholds: Annotated[
        list[float] | None,
        _scoring(
            f"A confidence at which to count. Repeatable. Default: {CompareSettings.thresholds}.",
            "--threshold",
            metavar="X",
        ),
    ] = None,
    resamples: Annotated[int, _scoring("Resamples of the bootstrap.")] = CompareSettings.resamples,
    level: Annotated[float, _scoring("The probability that all intervals hold.")] = CompareSettings.level,
) -> CompareSettings:
    return CompareSettings(**locals())


@app.command()
@with_options(settings=_compare_options, growth=forest_options, reading=reading_options, resources=resource_options)
def compare(
    data: FilesArgument,
    test: Annotated[str | None, typer.Option(metavar="FILE", help="Score this file instead of folds.")] = None,
    form: FormatOption = Format.TABLE,
    *,
    settings: CompareSettings,
    growth: ForestSettings,
    reading: Reading,
    resources: Resources,
) -> None:
    """Rank five ways of using a class hierarchy, and say which differences are real.

    Example: `orderwood compare dag --trees 100 --folds 5`
    """
    print_comparison(orderwood.compare(data, test=test, **keywords(settings, growth, reading, resources)), form)


def print_comparison(result: "Comparison", form: Format = Format.TABLE) -> None:
    """The summary, then the ranking. As CSV or JSON, the summary goes to standard error."""
    record = result.record
    units = f"{record['units_computed']:,} units trained, {record['units_reused']:,} reused"
    for line in (f"Run {result.run_id}: {record['dataset']}; {units}.", *result.summary()):
        (say if form is Format.TABLE else notice)(line)
    if form is not Format.TABLE:
        print_table(result.ranking(), form)
        return
    ranking = result.ranking().to_pylist()
    ranks = {row["algorithm"]: row["rank"] for row in ranking}
    say()
    print_rows(
        ["rank", "algorithm", "pooled AP", "behind best", "clearly beats", "mean AUPRC", "mean AUC", "Fmax", "CPU s"],
        [
            [
                *(row[name] for name in ("rank", "algorithm", "pooled_ap")),
                _behind(row) if place else None,
                [ranks[name] for name in row["beats"]],
                *(row[name] for name in ("mean_auprc", "mean_auc", "fmax")),
                round(row["seconds"]),
            ]
            for place, row in enumerate(ranking)
        ],
        digits=4,
    )


def _behind(row: dict[str, Any]) -> str:
    interval = "" if row["behind_low"] is None else f" [{row['behind_low']:+.4f}, {row['behind_high']:+.4f}]"
    return f"{row['behind_best']:.4f}{interval}"


@app.command()
@with_options(reading=reading_options)
def describe(data: FilesArgument, form: FormatOption = Format.TABLE, *, reading: Reading) -> None:
    """Say what is in a data set: its size, missing values, and class sizes or the shape of its hierarchy.

    Example: `orderwood describe dag`
    """
    description = orderwood.describe(data, **keywords(reading))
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
