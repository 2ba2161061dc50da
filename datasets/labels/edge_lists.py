"""A hierarchy as a table: of edges, of nodes with their parents, or of paths."""

import re
from typing import Literal

from orderwood.datasets.cells import MISSING
from orderwood.datasets.labels.ontology import ROOT_NAME, Edge, Ontology, path_edges, path_steps
from orderwood.datasets.table import Table
from orderwood.errors import InputError, counted

_PARENT = re.compile(r"parent.*|broader|super.*|ancestor|is_a", re.IGNORECASE)
# The header of a graph, whose edges may lead either way.
_ENDS = re.compile(r"from|to|source|target|src|dst|subject|object|(node|term|class|label|v)[ _]?[12ab]", re.IGNORECASE)
_CHILD = re.compile(r"child.*|narrower|sub.*|descendant|term|id|node|label|name|class", re.IGNORECASE)


def filled_columns(table: Table) -> list[list[str]]:
    """The columns that hold anything, each with its name on top if the format keeps that apart."""
    found = [(name, table.text(column)) for column, name in enumerate(table.names)]
    return [[name] * any(table.names) + text.strings().tolist() for name, text in found if text.levels]


def read_edge_list(table: Table) -> Ontology:
    columns = filled_columns(table)
    if len(columns) == 1 and not _PARENT.fullmatch(columns[0][0]):
        try:
            return Ontology(table.name, path_edges(map(path_steps, filter(None, columns[0]))))
        except InputError as error:
            raise InputError(f"{table.name}: {error}") from None
    parents = next((cells for cells in columns if _PARENT.fullmatch(cells[0])), None)
    # Of `name` and `id`, the children are the column that the parents refer to.
    candidates = [cells for cells in columns if _CHILD.fullmatch(cells[0])]
    children = max(candidates, key=lambda cells: len(set(_as_in(parents or [], cells)) & set(cells)), default=None)
    advice = "Give two columns under the header parent,child."
    ends = [cells[1:] for cells in columns if _ENDS.fullmatch(cells[0])]
    direction: Literal["stated", "open"] = "stated"
    if len(ends) == 2 and not parents:
        (parents, children), direction = ends, "open"
    elif parents and (children or len(columns) == 2):
        parents, children = parents[1:], (children or next(cells for cells in columns if cells is not parents))[1:]
    elif len(columns) != 2:
        raise InputError(f"{table.name} has {counted(len(columns), 'column')}. {advice}")
    else:
        parents, children = columns
    if (ROOT_NAME in children) != (ROOT_NAME in parents):
        parents, children = (children, parents) if ROOT_NAME in children else (parents, children)
        direction = "stated"
    edges: list[Edge] = []
    for parent, child in zip(_as_in(parents, children), children, strict=True):
        named = [name for name in (parent, child) if name not in MISSING and name != ROOT_NAME]
        edges += [(parent, child)] if len(named) == 2 else [(None, name) for name in named]
    if not edges:
        raise InputError(f"{table.name} has no edges. {advice}")
    return Ontology(table.name, edges, direction=direction)


def _as_in(parents: list[str], children: list[str]) -> list[str]:
    """The parents, spelt as the children are: pandas writes 7 as 7.0 in a column that has an empty cell."""
    if not all(re.fullmatch(r"\d+\.0", name) for name in parents[1:] if name not in MISSING):
        return parents
    return parents if any("." in name for name in children) else [name.removesuffix(".0") for name in parents]
