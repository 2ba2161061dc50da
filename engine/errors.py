"""The errors that Orderwood explains in one message, with no traceback, and how all messages quote and count."""

from collections.abc import Collection
from itertools import islice
from numbers import Integral

_CONTROLS = {code: f"\\x{code:02x}" for code in [*range(0x20), *range(0x7F, 0xA0)] if code != ord("\n")}


class OrderwoodError(Exception):
    """Something outside the input went wrong: the store, the cluster or a learner. Exit status 1."""


class InputError(OrderwoodError, ValueError):
    """The input or a setting is wrong. The message says what, where, and what to do. Exit status 2."""


class Refusal(Exception):
    """A sound model file that is not for this reader, as opposed to a damaged one."""


def whole_number(option: str, value: object, least: int, most: int | None = None) -> int:
    """A setting as Python's own integer, since equal settings must give equal memo keys and seeds."""
    if isinstance(value, Integral) and not isinstance(value, bool) and least <= int(value) <= (most or int(value)):
        return int(value)
    wanted = f"of at least {least}" if most is None else f"from {least} to {most:,}"
    raise InputError(f"{option} must be a whole number {wanted}, not {value!r}.")


def printable(text: str) -> str:
    """Text with its control characters, other than line breaks, spelled out so that a terminal does not obey them."""
    return text.translate(_CONTROLS)


def quoted(text: str, most: int = 60) -> str:
    """A user's text on one line, with control characters escaped."""
    return repr(str(text) if len(text) <= most else text[:most] + "...")


def some(texts: Collection[str], most: int = 5) -> str:
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(map(quoted, islice(texts, most))) + rest


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "es" if noun.endswith("s") else "s")


def reason(error: BaseException) -> str:
    """Another library's complaint, fit for a one-line message."""
    return repr(" ".join(str(error).split())[:200].rstrip("."))[1:-1] or type(error).__name__
