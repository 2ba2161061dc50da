"""The shapes of an order, and the words for them."""

from collections.abc import Iterable

from orderwood.terminal import cell

PROGRESSION, PEELING, UNCLEAR = SHAPES = ("progression", "peeling", "unclear")
MEANINGS = {
    PROGRESSION: "each inner class lies between its neighbours",
    PEELING: "an inner class is not between its neighbours, so it is no progression, however solid",
    UNCLEAR: "the class means do not show that it is a progression",
}
NO_PROOF = "Geometry suggests a lineage or a course, and does not prove one."


def undirected(names: Iterable[str]) -> str:
    return " -- ".join(map(cell, names))


def explained(shapes: Iterable[str | None]) -> list[str]:
    """A sentence for each of these shapes."""
    present = set(shapes)
    return [f"Shape {shape}: {meaning}." for shape, meaning in MEANINGS.items() if shape in present]
