"""Hierarchies as OBO or edge lists."""

import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from orderwood.datasets import files, formats
from orderwood.datasets.cells import MISSING
from orderwood.datasets.ontology import ROOT_NAME, Edge, Ontology, path_edges, path_steps
from orderwood.datasets.reading import Reading
from orderwood.datasets.table import Table
from orderwood.errors import InputError, counted, quoted, some

_PARENT = re.compile(r"parent.*|from|source|broader|super.*|ancestor|is_a", re.IGNORECASE)
_CHILD = re.compile(r"child.*|to|target|narrower|sub.*|descendant|term|id|node|label|name|class", re.IGNORECASE)


def read_hierarchy(reading: Reading) -> Ontology:
    path = files.existing(str(reading.hierarchy))
    if files.suffix(path) == ".obo":
        return _obo(path, reading.namespace)
    if reading.namespace is not None:
        raise InputError(f"--namespace is for .obo files, and {path.name} is none. Leave it out.")
    return _edge_list(formats.read_sheet(path, header=False))


def filled_columns(table: Table) -> list[list[str]]:
    """The columns that hold anything, each with its name on top if the format keeps that apart."""
    found = [(name, table.text(column)) for column, name in enumerate(table.names)]
    return [[name] * any(table.names) + text.strings().tolist() for name, text in found if text.levels]


def _edge_list(table: Table) -> Ontology:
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
    if parents and children:
        parents, children = parents[1:], children[1:]
    elif len(columns) != 2:
        raise InputError(f"{table.name} has {counted(len(columns), 'column')}. {advice}")
    else:
        parents, children = columns
        if ROOT_NAME in children and ROOT_NAME not in parents:
            parents, children = children, parents
        elif len(set(parents) - set(children)) > len(set(children) - set(parents)):
            raise InputError(f"{table.name} has more top labels than leaves, as if children came first. {advice}")
    edges: list[Edge] = []
    for parent, child in zip(_as_in(parents, children), children, strict=True):
        named = [name for name in (parent, child) if name not in MISSING and name != ROOT_NAME]
        edges += [(parent, child)] if len(named) == 2 else [(None, name) for name in named]
    if not edges:
        raise InputError(f"{table.name} has no edges. {advice}")
    return Ontology(table.name, edges)


def _as_in(parents: list[str], children: list[str]) -> list[str]:
    """The parents, spelt as the children are: pandas writes 7 as 7.0 in a column that has an empty cell."""
    if not all(re.fullmatch(r"\d+\.0", name) for name in parents[1:] if name not in MISSING):
        return parents
    return parents if any("." in name for name in children) else [name.removesuffix(".0") for name in parents]


def _obo(path: Path, namespace: str | None) -> Ontology:
    import obonet

    with files.foreign(path, "OBO"):
        text = io.StringIO(files.read_text(path).decode(), newline=None)
        # A slim names parents that it does not define; those nodes have no fields.
        terms = {key: term for key, term in obonet.read_obo(text, ignore_obsolete=False).nodes(data=True) if term}
    spaces = sorted({term["namespace"] for term in terms.values() if "namespace" in term})
    if namespace is not None and namespace not in spaces:
        raise InputError(f"{path.name} has no namespace {quoted(namespace)}. Give one of: {some(spaces)}.")
    left_out = {key: "obsolete" for key, term in terms.items() if term.get("is_obsolete") == "true"}
    left_out |= {
        key: "other-namespace" for key, term in terms.items() if namespace not in (None, term.get("namespace"))
    }
    current = {key: term for key, term in terms.items() if key not in left_out}
    if not current:
        raise InputError(f"{path.name} has no [Term] in use. Give an ontology such as go-basic.obo.")
    primary = {other: key for key, term in terms.items() for other in term.get("alt_id", ())}
    edges: list[Edge] = []
    for key, term in current.items():
        wholes = [own.split()[1] for own in term.get("relationship", ()) if own.split()[:-1] == ["part_of"]]
        above = [own if own in current else primary.get(own, own) for own in (*term.get("is_a", ()), *wholes)]
        parents = [own for own in above if own in current and current[own].get("namespace") == term.get("namespace")]
        edges += [(parent, key) for parent in parents or [None]]
    aliases = {key: _successors(key, terms, primary, current) for key in (*primary, *left_out) if key not in current}
    left_out |= {other: left_out[key] for other, key in primary.items() if key in left_out}
    titles = {key: term["name"] for key, term in current.items() if "name" in term}
    return Ontology(path.name, edges, titles, {key: own for key, own in aliases.items() if own}, left_out)


def _successors(
    key: str, terms: Mapping[str, Any], primary: Mapping[str, str], current: Mapping[str, Any]
) -> tuple[str, ...]:
    """The terms in use that an alternative or obsolete ID leads to."""
    reached = [key]
    for own in reached:
        if own not in current:
            onward = [*terms.get(own, {}).get("replaced_by", ()), *([primary[own]] if own in primary else ())]
            reached += [other for other in onward if other not in reached]
    return tuple(own for own in reached if own in current)
