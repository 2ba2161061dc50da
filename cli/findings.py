"""The commands that answer from a screen's stored predictions: `check`, `cascades`, `graph` and `pairs`."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

import typer

import orderwood
from orderwood import CascadeFilter, CascadeGraph
from orderwood.cli.options import AFTER_A_SCREEN, Format, FormatOption, RunArgument, StoreOption, with_options
from orderwood.cli.output import notice, print_rows, print_table, say
from orderwood.errors import InputError
from orderwood.terminal import cell

if TYPE_CHECKING:
    from orderwood import Check, Screen, Selection

app = typer.Typer()
_ROWS_SHOWN = 20


Shown = Literal["cascades", "counts", "sets", "occurrence", "edges"]
Drawn = Literal["text", "dot", "json"]
LimitOption = Annotated[str | None, typer.Option(metavar="N|all", help="At most this many rows. A table shows 20.")]


@app.command(rich_help_panel=AFTER_A_SCREEN, epilog="Example: `orderwood check last 6 1 5 9 3`")
def check(
    run: RunArgument,
    classes: Annotated[list[str], typer.Argument(metavar="CLASS...", help="The order, from first to last.")],
    threshold: Annotated[float | None, typer.Option(metavar="T", help="The sensitivity. Default: the run's.")] = None,
    store: StoreOption = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Score one order, passing or not: where every class ends up, and why it fails."""
    with _opened(run, store) as screen:
        result = screen.check(classes, threshold)
    if form is Format.TABLE:
        _print_check(result)
        _print_caveats(screen.interval_notes, True)
    else:
        print_table(result.table(), form)
    for caveat in result.caveats:
        notice(caveat)


@app.command(
    rich_help_panel=AFTER_A_SCREEN, epilog="Example: `orderwood cascades last --maximal --keep-set 6,9 --ordered`"
)
@with_options(CascadeFilter)
def cascades(
    run: RunArgument = "last",
    show: Annotated[Shown, typer.Option(metavar="|".join(get_args(Shown)), help="List, or sum up.")] = "cascades",
    limit: LimitOption = None,
    store: StoreOption = None,
    form: FormatOption = Format.TABLE,
    **options: Any,
) -> None:
    """List, filter and group a screen's cascades."""
    listing = form is Format.TABLE and show in ("cascades", "sets")
    most = _limit(limit, _ROWS_SHOWN if listing else None)
    short = not options["complete"] and (most is not None or show != "cascades")
    with _opened(run, store, hold=short) as screen:
        selection = _select(screen, options)
        caveats = selection.caveats
        rows = {
            "cascades": lambda: selection.cascades(most and most + 1),
            "sets": lambda: selection.class_sets(most and most + 1),
            "counts": selection.counts,
            "occurrence": selection.occurrence,
            "edges": selection.edges,
        }[show]()
    shown = rows.slice(0, most)
    if form is not Format.TABLE:
        print_table(shown, form)
    elif not shown.num_rows:
        say(f"No {'kept ' if caveats else ''}cascade matches.")
    elif show == "cascades":
        say("\n".join([screen.listing(shown.to_pylist()), *screen.interval_notes]))
    elif show == "sets":
        sets = [row | {"class_set": f"{{{', '.join(row['class_set'])}}}"} for row in shown.to_pylist()]
        print_rows(shown.column_names, [list(row.values()) for row in sets])
    else:
        print_table(shown)
    if shown.num_rows < rows.num_rows:
        notice(f"These are the first {most:,} rows. --limit all prints all; --show counts counts the cascades.")
    _print_caveats(caveats, form is Format.TABLE)


@app.command(
    rich_help_panel=AFTER_A_SCREEN, epilog="Example: `orderwood graph last --format dot | dot -Tsvg > cascades.svg`"
)
@with_options(CascadeFilter)
def graph(
    run: RunArgument = "last",
    limit: Annotated[str, typer.Option(metavar="N|all", help="Cascades to merge.")] = str(CascadeGraph.default_size),
    store: StoreOption = None,
    form: Annotated[Drawn, typer.Option("--format", metavar="text|dot|json", help="How to print the graph.")] = "text",
    **options: Any,
) -> None:
    """Draw the longest progression; without one the longest cascades, or those that the filters select."""
    most, filtered = _limit(limit, None), bool(CascadeFilter.of(options).changed())
    options["longest"] |= not any(options[name] for name in ("maximal", "length", "min_length", "max_length"))
    with _opened(run, store, hold=not options["complete"]) as screen:
        _print_caveats([] if filtered else screen.finding[:1], form == "text")
        if screen.progression and not filtered:
            merged, caveats = screen.graph(), ["--longest draws the longest cascades instead."]
        else:
            selection = _select(screen, options)
            caveats, merged = selection.caveats, selection.graph(most)
            if most is not None and selection.exceeds(most):
                notice(f"The graph has only the first {most:,} cascades. Raise --limit, or filter them.")
    if form == "json":
        import json

        print(json.dumps(asdict(merged), ensure_ascii=False))
    elif form == "dot":
        say(merged.dot())
    elif not merged.directed:
        say(merged.text().partition("\n")[2])
    elif merged.cascades:
        say(f"{merged.text()}\n\nCascades:")
        for number, names in enumerate(merged.cascades, 1):
            say(f"  [{number}] {cell(names)}")
    else:
        say("No cascade matches.")
    _print_caveats(caveats, form == "text")


@app.command(rich_help_panel=AFTER_A_SCREEN, epilog="Example: `orderwood pairs last --class 1 --class 8`")
def pairs(
    run: RunArgument = "last",
    classes: Annotated[
        list[str] | None, typer.Option("--class", metavar="NAME", help="Only the classifiers of these classes.")
    ] = None,
    store: StoreOption = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Print the share of each class that each pair classifier gives to its second class."""
    with _opened(run, store) as screen:
        rates, names = screen.pair_rates(classes), screen.classes
    if form is not Format.TABLE:
        print_table(rates, form)
        return
    first, second, _, exact = rates.to_pydict().values()
    shares = [round(share, 3) for share in exact]
    starts = range(0, len(shares), len(names))
    print_rows(["first", "second", *names], [[first[at], second[at], *shares[at : at + len(names)]] for at in starts])
    say("Each column is a true class; each cell, the share of it that the classifier gives to its second class.")


@contextmanager
def _opened(run: str, store: Path | None, *, hold: bool = True) -> Iterator["Screen"]:
    """A short answer holds the store throughout, which saves opening it for each of its queries."""
    opened = orderwood.Store(store, notice)
    with opened.reading() if hold else nullcontext():
        yield orderwood.Screen.open(opened, run)


def _select(screen: "Screen", options: dict[str, Any]) -> "Selection":
    def classes(text: str) -> Sequence[str]:
        """One class's name, or a row of CSV."""
        return [text] if text in screen.classes else next(csv.reader([text.replace("\n", " ")], skipinitialspace=True))

    options |= {name: [*map(classes, options[name] or ())] for name in ("keep_sets", "drop_sets")}
    return screen.select(**options)


def _limit(text: str | None, default: int | None) -> int | None:
    if text not in (None, "all") and not (str(text).isdecimal() and int(str(text))):
        raise InputError(f"--limit must be a whole number of at least 1, or all, not {text!r}.")
    return default if text is None else None if text == "all" else int(text)


def _print_check(result: "Check") -> None:
    trust, length = result.trust, len(result.order)
    say(f"{cell(result.order)} {'passes' if result.passes else 'fails'} at threshold {result.threshold:g}.")
    say(
        f"Minimal sensitivity {result.min_sensitivity:.3f}, accuracy {result.accuracy:.3f}; "
        f"passes in {trust['repeats_passed']} of {trust['repeats']} repeats."
    )
    held = "" if trust["holdout_sensitivity"] is None else f"On the holdout {trust['holdout_sensitivity']:.3f}, "
    say(
        f"{held}{orderwood.Screen.level:.0%} interval {trust['lower']:.3f} to {trust['upper']:.3f}: {trust['verdict']}."
    )
    say(result.shape_note)
    if result.doubt:
        say(result.doubt)
    if result.reverse_passes and not result.passes:
        say(f"Its reverse passes, with {result.reverse_sensitivity:.3f}: {cell(result.order[::-1])}.")
    for failure in result.failures:
        first, second = failure.classifier
        say(
            f"Class {failure.name} fails with {failure.sensitivity:.3f}: the classifier of {first} against {second} "
            f"{'sends' if failure.name == first else 'stops'} {failure.share:.1%} of it "
            f"{'on towards' if failure.name == first else 'at'} {failure.to}."
        )
    say()
    own = [] if result.holdout_rates is None else [result.holdout_rates.diagonal().tolist()]
    rows = [
        [
            name,
            result.roles[at],
            result.samples[at],
            *result.rates[at].round(3).tolist(),
            result.purity.get(name),
            *(column[at] if at < length and column[at] >= 0 else None for column in own),
        ]
        for at, name in enumerate(result.classes)
    ]
    labels = [f"to {name}" for name in result.order]
    print_rows(["class", "role", "samples", *labels, "purity", *["holdout sens"] * len(own)], rows)
    say()
    if roles := dict.fromkeys(result.roles[length:]):
        say(f"Mean purity: {', '.join(f'{result.mean_purity(role):.3f} for the {role} classes' for role in roles)}.")


def _print_caveats(caveats: Sequence[str], with_the_result: bool) -> None:
    for caveat in caveats:
        (say if with_the_result else notice)(caveat)
