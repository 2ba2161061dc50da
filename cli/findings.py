"""The commands that answer from a screen's stored predictions: `check`, `cascades`, `graph` and `pairs`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import orderwood
from orderwood import CascadeFilter, CascadeGraph
from orderwood.cli.filters import filter_options, select
from orderwood.cli.options import Format, FormatOption, RunArgument, StoreOption, with_options
from orderwood.cli.output import cell, notice, print_rows, print_table, say
from orderwood.errors import InputError

if TYPE_CHECKING:
    from orderwood import Check, Screen

app = typer.Typer()
_PANEL = "After a screen"
_ROWS_SHOWN = 20


class Shown(StrEnum):
    CASCADES = "cascades"
    COUNTS = "counts"
    SETS = "sets"
    OCCURRENCE = "occurrence"
    EDGES = "edges"


class GraphFormat(StrEnum):
    TEXT = "text"
    DOT = "dot"
    JSON = "json"


LimitOption = Annotated[str | None, typer.Option(metavar="N|all", help="At most this many rows. A table shows 20.")]


@app.command(rich_help_panel=_PANEL, epilog="Example: `orderwood check last 6 1 5 9 3`")
def check(
    run: RunArgument,
    classes: Annotated[list[str], typer.Argument(metavar="CLASS...", help="The order, from first to last.")],
    threshold: Annotated[float | None, typer.Option(help="Judge by this sensitivity. Default: the run's.")] = None,
    store: StoreOption = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Score one order, passing or not: where every class ends up, and why it fails."""
    with _opened(run, store) as screen:
        result = screen.check(classes, threshold)
    if form is Format.TABLE:
        _print_check(result)
        print_basis(screen)
    else:
        print_table(result.table(), form)
    for caveat in result.caveats:
        notice(caveat)


@app.command(rich_help_panel=_PANEL, epilog="Example: `orderwood cascades last --maximal --keep-set 6,9 --ordered`")
@with_options(wanted=filter_options)
def cascades(
    run: RunArgument = "last",
    *,
    wanted: CascadeFilter,
    show: Annotated[Shown, typer.Option(help="List the cascades, or sum them up.")] = Shown.CASCADES,
    limit: LimitOption = None,
    store: StoreOption = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """List, filter and group a screen's cascades."""
    listing = form is Format.TABLE and show in (Shown.CASCADES, Shown.SETS)
    most = _limit(limit, _ROWS_SHOWN if listing else None)
    short = not wanted.complete and (most is not None or show is not Shown.CASCADES)
    with _opened(run, store, hold=short) as screen:
        selection = select(screen, wanted)
        caveats = selection.caveats
        rows = {
            Shown.CASCADES: lambda: selection.cascades(most and most + 1),
            Shown.SETS: lambda: selection.class_sets(most and most + 1),
            Shown.COUNTS: selection.counts,
            Shown.OCCURRENCE: selection.occurrence,
            Shown.EDGES: selection.edges,
        }[show]()
    shown = rows.slice(0, most)
    if form is not Format.TABLE:
        print_table(shown, form)
    elif not shown.num_rows:
        say(f"No {'kept ' if caveats else ''}cascade matches.")
    elif show is Shown.CASCADES:
        print_cascades(shown.to_pylist(), long=True)
        print_basis(screen)
    elif show is Shown.SETS:
        sets = [row | {"class_set": f"{{{', '.join(row['class_set'])}}}"} for row in shown.to_pylist()]
        print_rows(shown.column_names, [list(row.values()) for row in sets])
    else:
        print_table(shown)
    if shown.num_rows < rows.num_rows:
        notice(f"These are the first {most:,} rows. --limit all prints all; --show counts counts the cascades.")
    _print_caveats(caveats, form is Format.TABLE)


@app.command(rich_help_panel=_PANEL, epilog="Example: `orderwood graph last --format dot | dot -Tsvg > cascades.svg`")
@with_options(wanted=filter_options)
def graph(
    run: RunArgument = "last",
    *,
    wanted: CascadeFilter,
    limit: Annotated[str, typer.Option(metavar="N|all", help="Merge at most this many cascades.")] = str(
        CascadeGraph.default_size
    ),
    store: StoreOption = None,
    form: Annotated[GraphFormat, typer.Option("--format", help="How to print the graph.")] = GraphFormat.TEXT,
) -> None:
    """Merge the longest cascades into a graph; with --maximal or a length, the cascades that those select."""
    most, longest = (
        _limit(limit, None),
        wanted.longest or not (wanted.maximal or wanted.min_length or wanted.max_length),
    )
    with _opened(run, store, hold=not wanted.complete) as screen:
        selection = select(screen, replace(wanted, longest=longest))
        caveats = selection.caveats
        merged = selection.graph(most)
        if most is not None and selection.exceeds(most):
            notice(f"The graph has only the first {most:,} cascades. Raise --limit, or filter them.")
    if form is GraphFormat.JSON:
        import json

        print(json.dumps(asdict(merged), ensure_ascii=False))
    elif form is GraphFormat.DOT:
        say(merged.dot())
    elif merged.cascades:
        say(f"{merged.text()}\n\nCascades:")
        for number, names in enumerate(merged.cascades, 1):
            say(f"  [{number}] {cell(names)}")
    else:
        say("No cascade matches.")
    _print_caveats(caveats, form is GraphFormat.TEXT)


@app.command(rich_help_panel=_PANEL, epilog="Example: `orderwood pairs last --class 1 --class 8`")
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


def print_cascades(rows: Sequence[dict[str, Any]], *, long: bool = False) -> None:
    """Cascades with their trust. The `long` form is for rows of any length, from a selection."""
    held = any(row["holdout_sensitivity"] is not None for row in rows)
    lines = [
        {
            **({"run": row["run_id"]} if "run_id" in row else {}),
            **({"length": row["length"]} if long else {}),
            "min sens": row["min_sensitivity"],
            "repeats": f"{row['repeats_passed']}/{row['repeats']}",
            **({"holdout": row["holdout_sensitivity"]} if held else {}),
            f"{orderwood.Screen.level:.0%} interval": f"{row['lower']:.3f} to {row['upper']:.3f}",
            "verdict": row["verdict"],
            **({"reverse": "passes" if row["reverse_passes"] else "fails"} if long else {}),
            "cascade": row["classes"],
        }
        for row in rows
    ]
    print_rows(list(lines[0]), [list(line.values()) for line in lines])


def print_basis(screen: "Screen") -> None:
    """Only where it is not the default."""
    if not (basis := screen.interval_basis).startswith("corrected"):
        say(f"Intervals are {basis}.")


@contextmanager
def _opened(run: str, store: Path | None, *, hold: bool = True) -> Iterator["Screen"]:
    """A short answer holds the store throughout, which saves opening it for each of its queries."""
    opened = orderwood.Store(store, notice)
    with opened.reading() if hold else nullcontext():
        yield orderwood.Screen.open(opened, run)


def _limit(text: str | None, default: int | None) -> int | None:
    if text not in (None, "all") and not (str(text).isdecimal() and int(str(text))):
        raise InputError(f"--limit must be a whole number of at least 1, or all, not {text!r}.")
    return default if text is None else None if text == "all" else int(text)


def _print_caveats(caveats: Sequence[str], with_the_result: bool) -> None:
    for caveat in caveats:
        (say if with_the_result else notice)(caveat)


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
