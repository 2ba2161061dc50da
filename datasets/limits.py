"""The stated limits of the readers. Each lies above real use, and is checked before the work that it bounds."""

from orderwood.capacity import require_memory, size
from orderwood.errors import InputError

CLASSES = 1000
CATEGORIES = 100
FEATURES = 5_000_000
LABELS = 100_000
DEPTH = 100
NAME_LENGTH = 1000
UNPACKED_BYTES = 16 * 2**30
# Text is held beside the columns parsed from it and the matrix made of those.
TEXT_COPIES = 3
_ADVICE = "Keep fewer features or samples, or allow more memory."


def check_memory(name: str, rows: int, columns: int, itemsize: int = 8) -> None:
    require_memory(f"{name}: a table of {rows:,} x {columns:,} values", int(rows) * int(columns) * itemsize, _ADVICE)


def check_bytes(name: str, count: int) -> None:
    require_memory(name, count, _ADVICE)


def check_width(name: str, features: int) -> None:
    """A sparse matrix can declare any number of features, and each needs a name and room in every model."""
    if features > FEATURES:
        raise InputError(f"{name} has {features:,} features, and the limit is {FEATURES:,}. Keep the frequent ones.")


def check_unpacked(name: str, count: int) -> None:
    """Refuse content of `count` bytes or more that could not be parsed."""
    if count > UNPACKED_BYTES:
        raise InputError(f"{name} holds over {size(UNPACKED_BYTES)}, the limit. Keep fewer features or samples.")
    require_memory(f"{name} holds at least {size(count)}, and reading that", count * TEXT_COPIES, _ADVICE)
