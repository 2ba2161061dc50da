"""Users' names in figures: made legible, measured, shortened, and given fonts that have their characters."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from itertools import accumulate
from os.path import commonprefix
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

SIZE = 8.0  # of type, in points
PRECEDES = " ≺ "
_BUNDLED = "DejaVu Sans"
_BUNDLED_FILE = str(Path(mpl.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"))
# Control characters, the marks that reverse the text after them, and what XML cannot hold.
_UNSEEN = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def legible(text: str) -> str:
    """Text with the characters that would be obeyed instead of shown spelled out."""
    return _UNSEEN.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def width(text: str) -> float:
    """In points, in the widest of the fonts that a viewer is likely to use."""
    return SIZE * sum(map(_advance, text))


def shorten(name: str, room: float) -> str:
    """A name in at most `room` points. Names often differ at their ends, so the middle gives way."""
    name = legible(name)
    if width(name) <= room:
        return name
    head = _fitting(name, 0.55 * (room - SIZE))
    tail = _fitting(name[::-1], room - SIZE - width(head))[::-1]
    return f"{head.rstrip()}…{tail.lstrip()}"


def labels(names: Iterable[str], room: float = 150) -> dict[str, str]:
    """A short label for each name. Names that would look the same show where they differ, or else are numbered."""
    short = {name: shorten(name, room) for name in sorted(names)}
    alike = defaultdict(list)
    for name, label in short.items():
        alike[label].append(name)
    for group in alike.values():
        for name, *neighbours in zip(group, group[1:] + group[:1], group[-1:] + group[:-1], strict=True):
            if name not in neighbours:
                shared = max((commonprefix([name, other]) for other in neighbours), key=len)  # noqa: RUF071
                short[name] = _from(legible(name), len(re.sub(r"[^\W_]{1,4}$", "", legible(shared))), room)
    uses, seen = Counter(short.values()), Counter[str]()
    for name, label in short.items():
        if uses[label] > 1:
            seen[label] += 1
            short[name] = f"{label} (no. {seen[label]})"
    return short


def wrap(label: str, room: float) -> list[str]:
    """Lines of at most `room` points, broken at a space or separator where there is one."""
    lines = []
    while width(label) > room:
        line = _fitting(label, room)
        line = re.sub(r"(?<=.[ _/-])[^ _/-]*$", "", line)
        lines.append(line.rstrip())
        label = label[len(line) :].lstrip()
    return [*lines, label]


def chain(order: Sequence[str], room: float = 250) -> str:
    """A cascade on one line, less its middle classes if they do not fit."""
    short = labels(order, room / 3.5)
    names = [_anchored(short[name]) for name in order]
    shown, kept = names, len(names)
    while kept > 2 and width(PRECEDES.join(shown)) > room:
        kept = min(kept - 1, 20)
        shown = [*names[: (kept + 1) // 2], "…", *names[-(kept // 2) :]]
    return PRECEDES.join(shown)


def literal(*texts: str) -> dict[str, Any]:
    """The properties with which matplotlib shows `texts` as they are: no mathematics, no TeX, no missing glyph."""
    others = sorted({family for character in set("".join(texts)) if (family := _family(character))} - {_BUNDLED})
    families = dict.fromkeys([*mpl.rcParams["font.family"], _BUNDLED, *others])
    return {"parse_math": False, "usetex": False, "fontfamily": list(families)}


def foreign(text: str) -> dict[str, bool]:
    """The characters that matplotlib's own font lacks, and whether a font on this machine has each."""
    return {character: bool(_family(character)) for character in sorted(set(text)) if _family(character) != _BUNDLED}


def _from(name: str, start: int, room: float) -> str:
    """The beginning of a name, and as much as fits from `start` on."""
    head = _fitting(name[:start], 0.3 * room)
    label = name if len(head) == start else f"{head.rstrip()}…{name[start:]}"
    return label if width(label) <= room else _fitting(label, room - SIZE).rstrip() + "…"


def _anchored(name: str) -> str:
    """Left-to-right marks keep names in Arabic or Hebrew from reversing the cascade around them."""
    backwards = any(unicodedata.bidirectional(character) in ("R", "AL", "AN") for character in name)
    return f"\u200e{name}\u200e" if backwards else name


def _fitting(text: str, room: float) -> str:
    return text[: sum(SIZE * used <= room for used in accumulate(map(_advance, text[:1000])))]


@cache
def _advance(character: str) -> float:
    font = _font(_BUNDLED_FILE)
    if not font.get_char_index(ord(character)):
        return 0.0 if unicodedata.category(character) == "Mn" else 1.0
    font.set_size(100, 72)
    return float(font.load_char(ord(character)).linearHoriAdvance / 65536 / 100)


@cache
def _family(character: str) -> str | None:
    if character == "\n" or _font(_BUNDLED_FILE).get_char_index(ord(character)):
        return _BUNDLED
    for path in _installed():
        with suppress(OSError, RuntimeError):  # matplotlib cannot draw every font, such as one of colour bitmaps
            if _font(path).get_char_index(ord(character)):
                return _register(path)
    return None


@cache
def _installed() -> list[str]:
    """Plain sans-serif faces first. Matplotlib's own list would miss a font that was installed after it."""
    paths = [path for path in font_manager.findSystemFonts() if "lastresort" not in path.lower()]
    return sorted(paths, key=lambda path: (bool(re.search("(?i)bold|italic|oblique", path)), "Sans" not in path, path))


@cache
def _register(path: str) -> str:
    font_manager.fontManager.addfont(path)
    return _font(path).family_name


def _font(path: str) -> FT2Font:
    return font_manager.get_font(path)
