"""`orderwood screen`, and the summary of a screen."""

import ast
import shlex
from typing import TYPE_CHECKING, Annotated, Any

import typer

import orderwood
from orderwood import Reading, Resources, ScreenSettings, SearchSettings
from orderwood.cli.findings import print_basis, print_cascades
from orderwood.cli.options import (
    DataArgument,
    Format,
    FormatOption,
    SeedOption,
    keywords,
    resource_options,
    with_options,
)
from orderwood.cli.output import cell, notice, print_rows, print_table, say
from orderwood.cli.reading import reading_options
from orderwood.errors import InputError

if TYPE_CHECKING:
    from orderwood import Screen

app = typer.Typer()
_LENGTHS_SHOWN, _LONGEST_SHOWN = 10, 5


def _search(text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Search", **more)


def _training(text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Training", **more)


def search_options(
    threshold: Annotated[float, _search("The sensitivity that every class must reach.")] = SearchSettings.threshold,
    keep: Annotated[str, _search("Keep the best N of each length.", metavar="N|all")] = str(SearchSettings.keep),
    count: Annotated[bool, _search("Count every passing cascade, kept or not.", "--count")] = SearchSettings.count,
    max_nodes: Annotated[int | None, _search("End the search after this much work.")] = SearchSettings.max_nodes,
    min_length: Annotated[int, _search("The fewest classes in a cascade.")] = SearchSettings.min_length,
    max_length: Annotated[int | None, _search("The most classes in a cascade.")] = SearchSettings.max_length,
) -> SearchSettings:
    if keep != "all" and not keep.isdecimal():
        raise InputError(f"--keep must be a whole number or all, not {keep!r}.")
    given: dict[str, Any] = locals() | {"keep": None if keep == "all" else int(keep)}
    return SearchSettings(**given)


def training_options(
    classes: Annotated[list[str] | None, _search("Screen only these classes.", "--class", metavar="NAME")] = None,
    repeats: Annotated[int, _training("Repeats of the cross-validation.")] = ScreenSettings.repeats,
    folds: Annotated[int, _training("Folds in each repeat.")] = ScreenSettings.folds,  # type: ignore[assignment]
    folds_file: Annotated[
        str | None, _training("A row for each sample, a column for each repeat.", metavar="F")
    ] = None,
    leave_one_out: Annotated[bool, _training("Hold out one sample, or group, at a time.", "--leave-one-out")] = False,
    reclassify: Annotated[bool, _training("Train and score on all samples.", "--reclassify")] = False,
    holdout: Annotated[
        float | None, _training("Set this share aside, and score the cascades on it.", metavar="FRACTION")
    ] = ScreenSettings.holdout,
    seed: SeedOption = ScreenSettings.seed,
    classifier: Annotated[
        str, _training(f"{', '.join(ScreenSettings.classifier_names)}, or a scikit-learn classifier's import path.")
    ] = ScreenSettings.classifier,
    params: Annotated[list[str] | None, _training("Set on the classifier.", "--param", metavar="NAME=VALUE")] = None,
    scale: Annotated[
        str, _training("`pair` standardises on each classifier's training rows.", metavar="none|pair")
    ] = ScreenSettings.scale,
) -> ScreenSettings:
    given: dict[str, Any] = locals() | {"params": dict(map(_parameter, params or ()))}
    return ScreenSettings(**given)


def _parameter(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError(f"--param takes NAME=VALUE, such as C=10, not {text!r}.")
    try:
        return name, ast.literal_eval({"true": "True", "false": "False"}.get(value, value))
    except (ValueError, SyntaxError):
        return name, value


@app.command(epilog="Example: `orderwood screen expression.csv --label stage --threshold 0.8`")
@with_options(wanted=search_options, settings=training_options, reading=reading_options, resources=resource_options)
def screen(
    data: DataArgument,
    *,
    wanted: SearchSettings,
    settings: ScreenSettings,
    reading: Reading,
    resources: Resources,
    form: FormatOption = Format.TABLE,
) -> None:
    """Find the subsets of classes that lie in an order in feature space."""
    print_screen(orderwood.screen(data, **keywords(wanted, settings, reading, resources)), form)


def print_screen(result: "Screen", form: Format) -> None:
    """One screenful; or, as CSV or JSON, every kept cascade."""
    if form is not Format.TABLE:
        print_table(result.cascades(), form)
        for line in result.caveats():
            notice(line)
        return
    with result.store.reading():
        _print_summary(result)


def _print_summary(result: "Screen") -> None:
    record, threshold = result.record, result.settings["threshold"]
    say(
        f"Run {result.run_id}: screened {_amount(result.orders)} orders of {len(result.screened)} classes "
        f"in {record['dataset']} at threshold {threshold:g}."
    )
    counts, trusted = result.counts().to_pylist(), result.trust().to_pylist()
    longest = [row for row in trusted[:_LONGEST_SHOWN] if row["length"] == trusted[0]["length"]]
    say()
    if longest:
        _print_lengths(result, counts)
        total = next(count["kept"] for count in counts if count["length"] == longest[0]["length"])
        say(f"\nThe longest cascades{f' (the best {len(longest)})' if total > len(longest) else ''}:")
        print_cascades(longest)
        print_basis(result)
        if doubt := result.doubt:
            say(f"The first is borderline. {doubt}")
    else:
        say("No cascade was found that passes. Try a lower --threshold, or --scale pair.")
    say()
    for line in result.caveats():
        say(line)
    say(
        f"Trained {record['units_computed']:,} units and reused {record['units_reused']:,}, "
        f"in {record['seconds']:.1f} s."
    )
    if longest:
        say(f"Next: {next_command(result, 'check', *longest[0]['classes'])}")


def next_command(result: "orderwood.Run", name: str, *words: str) -> str:
    """A command on this run that works as printed, whatever the store and the class names."""
    store = [] if result.store.path == orderwood.Store().path else ["--store", str(result.store.path)]
    guard = ["--"] if any(word.startswith("-") for word in words) else []
    return shlex.join(["orderwood", name, str(result.run_id), *store, *guard, *words])


def _print_lengths(result: "Screen", counts: list[dict[str, Any]]) -> None:
    by_length = {count["length"]: count for count in counts}
    best = result.best().to_pylist()
    rows = [
        [row["length"], _passing(by_length[row["length"]]), row["min_sensitivity"], _shortened(row["classes"])]
        for row in best[-_LENGTHS_SHOWN:]
    ]
    width = max(len(row[1]) for row in rows)
    print_rows(
        ["length", "passing", "best", "best cascade"], [[row[0], row[1].rjust(max(width, 7)), *row[2:]] for row in rows]
    )
    if len(best) > _LENGTHS_SHOWN:
        say(f"Lengths {best[0]['length']} to {best[-_LENGTHS_SHOWN - 1]['length']} are in the view cascade_counts.")


def _passing(count: dict[str, Any]) -> str:
    return f"{count['kept']:,}+" if count["found"] is None else f"{count['found']:,}"


def _shortened(classes: list[str]) -> str:
    return cell(classes if len(cell(classes)) <= 70 or len(classes) < 8 else [*classes[:4], "...", *classes[-3:]])


def _amount(number: int) -> str:
    from decimal import Decimal

    return f"{number:,}" if number < 10**12 else f"{Decimal(number):.1e}".replace("e+", " x 10^")
