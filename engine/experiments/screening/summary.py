"""A screen in one screenful of text."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

from orderwood.experiments.screening.answers.predictions import unjudged
from orderwood.ordinal.cascades.trust import LEVEL
from orderwood.ordinal.geometry.arrangement import ALPHA
from orderwood.ordinal.geometry.names import NO_PROOF, explained, undirected
from orderwood.terminal import aligned, cell

_LENGTHS_SHOWN, _LONGEST_SHOWN, _MOST_GAINS = 10, 5, 10


def best_of_longest(screen: Any) -> list[dict[str, Any]]:
    """The best few of the longest cascades, with their trust."""
    trusted = screen.trust().slice(0, _LONGEST_SHOWN).to_pylist()
    return [row for row in trusted if row["length"] == trusted[0]["length"]]


def finding(screen: Any, found: dict[str, Any]) -> list[str]:
    """The first sentence says what was found."""
    order, p_value, classes = found["progression"], found["p_arrangement"], len(screen.screened)
    if found["proven"] is None:
        return [unjudged(screen)]
    if p_value is None:
        return ["No progression was found: it takes three classes to show one."]
    test = f"arrangement p = {p_value:.2g}"
    if order:
        return [
            f"Longest progression{'' if found['proven'] else ' found'}: {undirected(order)}",
            f"It has {len(order)} of the {classes} classes, each inner one between its neighbours, and no direction "
            f"({test}, minimal sensitivity {found['min_sensitivity']:.3f}).",
            NO_PROOF,
        ]
    why = f"No passing cascade of {min(classes, 4)} or more classes runs straighter through their means than by chance"
    if p_value > ALPHA:
        why = "The class means lie no more in line than means at random places would"
    return [
        "No progression was found, which does not prove that there is none.",
        f"{why} ({test}).",
    ]


def lines(screen: Any, longest: list[dict[str, Any]]) -> Iterator[str]:
    yield (
        f"Run {screen.run_id}: screened {_amount(screen.orders)} orders of {len(screen.screened)} classes "
        f"in {screen.record['dataset']} at threshold {screen.settings['threshold']:g}.\n"
    )
    yield from [*screen.finding, ""]
    if not longest:
        yield "No cascade was found that passes. Try a lower --threshold, or --scale pair."
        return
    counts, best = {count["length"]: count for count in screen.counts().to_pylist()}, screen.best().to_pylist()
    shown = best[-_LENGTHS_SHOWN:]
    passing = [_passing(counts[row["length"]]) for row in shown]
    rows = [
        [row["length"], own.rjust(max(7, *map(len, passing))), row["min_sensitivity"], _shortened(row["classes"])]
        for row, own in zip(shown, passing, strict=True)
    ]
    yield aligned(["length", "passing", "best", "best cascade"], rows)
    if len(best) > len(shown):
        yield f"Lengths {best[0]['length']} to {best[-len(shown) - 1]['length']} are in the view cascade_counts."
    more = counts[longest[0]["length"]]["kept"] > len(longest)
    yield from [f"\nThe longest cascades{f' (the best {len(longest)})' * more}:", listing(longest)]
    yield from screen.interval_notes
    if doubt := screen.doubt:
        yield f"The first is borderline. {doubt}"


def listing(rows: Sequence[dict[str, Any]], *, long: bool = False) -> str:
    """Cascades with their trust. The `long` form is for rows of any length, from a selection."""
    held = any(row["holdout_sensitivity"] is not None for row in rows)
    shaped, brief = any(row["shape"] for row in rows), all(row["length"] <= _MOST_GAINS for row in rows)
    lines = [
        {
            **({"run": row["run_id"]} if "run_id" in row else {}),
            **({"length": row["length"]} if long else {}),
            "min sens": row["min_sensitivity"],
            "repeats": f"{row['repeats_passed']}/{row['repeats']}",
            **({"holdout": row["holdout_sensitivity"]} if held else {}),
            f"{LEVEL:.0%} interval": f"{row['lower']:.3f} to {row['upper']:.3f}",
            "verdict": row["verdict"],
            **({"shape": row["shape"], **({"gains": _gains(row["gains"])} if brief else {})} if shaped else {}),
            **({"reverse": "passes" if row["reverse_passes"] else "fails"} if long else {}),
            "cascade": row["classes"],
        }
        for row in rows
    ]
    table = aligned(list(lines[0]), [list(line.values()) for line in lines])
    return "\n".join([table, *explained(row["shape"] for row in rows)])


def _gains(gains: list[float] | None) -> str:
    return " ".join(f"{gain:z.1f}" for gain in gains or ())


def _passing(count: dict[str, Any]) -> str:
    return f"{count['kept']:,}+" if count["found"] is None else f"{count['found']:,}"


def _shortened(classes: list[str]) -> str:
    return cell(classes if len(cell(classes)) <= 70 or len(classes) < 8 else [*classes[:4], "...", *classes[-3:]])


def _amount(number: int) -> str:
    return f"{number:,}" if number < 10**12 else f"{Decimal(number):.1e}".replace("e+", " x 10^")
