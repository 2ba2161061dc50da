"""The options that filter cascades."""

import csv
from collections.abc import Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from orderwood import CascadeFilter
from orderwood.cli.options import keywords

if TYPE_CHECKING:
    from orderwood import Screen, Selection


class Reverse(StrEnum):
    PASSES = "passes"
    FAILS = "fails"


def _filter(text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Filters", **more)


def filter_options(
    threshold: Annotated[float | None, _filter("The least minimal sensitivity. Default: the run's.")] = None,
    below: Annotated[float | None, _filter("A minimal sensitivity under this.")] = None,
    length: Annotated[int | None, _filter("Exactly this many classes.")] = None,
    min_length: Annotated[int | None, _filter("The fewest classes.")] = None,
    max_length: Annotated[int | None, _filter("The most classes.")] = None,
    longest: Annotated[bool, _filter("Only the longest of what the other filters leave.", "--longest")] = False,
    keep_sets: Annotated[
        list[str] | None, _filter("Keep what matches these classes.", "--keep-set", metavar="A,B")
    ] = None,
    drop_sets: Annotated[
        list[str] | None, _filter("Drop what matches these classes.", "--drop-set", metavar="A,B")
    ] = None,
    match: Annotated[
        str, _filter("What a matching cascade is of a set.", metavar="|".join(CascadeFilter.matches))
    ] = CascadeFilter.match,
    ordered: Annotated[bool, _filter("A match has the classes in the set's order.", "--ordered")] = False,
    adjacent: Annotated[bool, _filter("A match has the classes side by side.", "--adjacent")] = False,
    all_sets: Annotated[bool, _filter("Match every set, not just one.", "--all-sets")] = False,
    maximal: Annotated[bool, _filter("Only cascades that are part of no longer one.", "--maximal")] = False,
    reverse: Annotated[Reverse | None, _filter("Only cascades whose reverse does this.")] = None,
    union: Annotated[str | None, _filter("Add the cascades of another run.", metavar="RUN")] = None,
    difference: Annotated[str | None, _filter("Remove those that pass in another run.", metavar="RUN")] = None,
    complete: Annotated[bool, _filter("Search again for cascades that the run did not keep.", "--complete")] = False,
) -> CascadeFilter:
    """Each set stays one piece of text until the run's class names are known."""
    given = dict(locals())
    given |= {name: [[text] for text in given[name] or ()] for name in ("keep_sets", "drop_sets")}
    given["reverse"] = None if reverse is None else reverse is Reverse.PASSES
    return CascadeFilter(**given)


def select(screen: "Screen", wanted: CascadeFilter) -> "Selection":
    def classes(text: str) -> Sequence[str]:
        """One class's name, or a row of CSV."""
        return [text] if text in screen.classes else next(csv.reader([text.replace("\n", " ")], skipinitialspace=True))

    sets = {name: [classes(text) for [text] in getattr(wanted, name)] for name in ("keep_sets", "drop_sets")}
    return screen.select(**keywords(wanted) | sets)
