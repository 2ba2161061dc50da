"""Hierarchies as OBO or edge lists, and annotations as GAF or pairs."""

import io
import re
from collections import Counter, defaultdict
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
_EVIDENCE = "EXP IDA IPI IMP IGI IEP HTP HDA HMP HGI HEP IBA IBD IKR IRD ISS ISO ISA ISM IGC RCA TAS NAS IC ND IEA"
_GAF_ROW = re.compile(rb"\s*(?:!|(?:[^\t\n]*\t){4}[A-Za-z]+:\d+\t)")
_GAF_COLUMNS = 11


def check_options(reading: Reading) -> None:
    for option, needed in (("evidence", "annotations"), ("namespace", "hierarchy")):
        if getattr(reading, option) and not getattr(reading, needed):
            raise InputError(f"--{option} filters the file given to --{needed}. Give that too, or leave it out.")


def read_hierarchy(reading: Reading) -> Ontology:
    path = files.existing(str(reading.hierarchy))
    if files.suffix(path) == ".obo":
        return _obo(path, reading.namespace)
    if reading.namespace is not None:
        raise InputError(f"--namespace is for .obo files, and {path.name} is none. Leave it out.")
    return _edge_list(formats.read_sheet(path, header=False))


def read_annotations(
    table: Table, id_column: int | None, reading: Reading, known: set[str | None]
) -> tuple[list[list[str]], list[str]]:
    """The labels of each row of `table`, and what was set aside."""
    path = files.existing(str(reading.annotations))
    if id_column is None:
        raise InputError(f"{table.name} has no evident column of IDs to join {path.name} on. Give it to --id.")
    ids = table.text(id_column).strings().tolist()
    if repeated := [name for name, times in Counter(ids).items() if times > 1 and name]:
        raise InputError(f"{table.name}: repeated IDs: {some(repeated)}. Give each example an ID of its own.")
    content = b"" if files.suffix(path) in formats.BINARY else files.read_text(path)
    if files.suffix(path) == ".gaf" or _GAF_ROW.match(content):
        if reading.hierarchy is None:
            raise InputError(
                f"{path.name} names ontology terms. Give the ontology, such as go-basic.obo, to --hierarchy."
            )
        labels, set_aside = _gaf(path.name, content, set(ids), reading.evidence)
    elif reading.evidence:
        raise InputError(f"--evidence is for GAF files, and {path.name} is none. Leave it out.")
    else:
        labels, set_aside = _pairs(formats.read_sheet(path, header=False), set(ids), known), []
    absent = sorted(labels.keys() - set(ids))
    if len(absent) == len(labels):
        raise InputError(
            f"No ID of {table.name} ({some(ids, 3)}) is annotated in {path.name} ({some(absent, 3) or 'none left'}). "
            "Use the same kind of ID in both, and check --id."
        )
    if absent:
        set_aside.append(f"{counted(len(absent), 'annotated ID')} not in {table.name} ({some(absent, 3)})")
    return [sorted(labels.get(name, ())) for name in ids], set_aside


def _columns(table: Table) -> list[list[str]]:
    """The columns that hold anything, each with its name on top if the format keeps that apart."""
    found = [(name, table.text(column)) for column, name in enumerate(table.names)]
    return [[name] * any(table.names) + text.strings().tolist() for name, text in found if text.levels]


def _edge_list(table: Table) -> Ontology:
    columns = _columns(table)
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


def _pairs(table: Table, ids: set[str], known: set[str | None]) -> dict[str, set[str]]:
    columns = _columns(table)
    columns.sort(key=lambda cells: -len(ids.intersection(cells)))
    others = columns[1:] if len(columns) == 2 else [cells for cells in columns[1:] if not known.isdisjoint(cells)]
    if len(others) != 1:
        raise InputError(f"{table.name} has {counted(len(columns), 'column')}. Give two, ID and label, or a GAF file.")
    examples, labels = columns[0], others[0]
    header = int(examples[0] not in ids and examples[0] not in examples[1:] and labels[0] not in labels[1:])
    found = defaultdict(set)
    for example, label in zip(examples[header:], labels[header:], strict=True):
        if example and label:
            found[example].add(label)
    return found


def _gaf(name: str, content: bytes, ids: set[str], evidence: tuple[str, ...]) -> tuple[dict[str, set[str]], list[str]]:
    """The terms of each gene product, under the ID that the table uses for it: accession, symbol or synonym."""
    codes = [code.strip().upper() for given in evidence for code in given.split(",")]
    if unknown := [code for code in codes if code.removeprefix("NOT-") not in _EVIDENCE.split()]:
        raise InputError(f"--evidence {quoted(unknown[0])} is no evidence code. Give, or put not- before: {_EVIDENCE}.")
    wanted = {code for code in codes if not code.startswith("NOT-")}
    terms: dict[str, set[str]] = defaultdict(set)
    known_as: list[dict[str, set[str]]] = [defaultdict(set) for _ in range(3)]
    dropped = Counter[str]()
    for line, text in enumerate(io.TextIOWrapper(io.BytesIO(content), "utf-8"), 1):
        if not text.strip() or text.lstrip('"').startswith(("!", "#")):
            continue
        cells = [cell.strip(' "\n') for cell in text.split("\t", _GAF_COLUMNS)]
        if len(cells) < _GAF_COLUMNS:
            raise InputError(
                f"{name}, line {line}: {counted(len(cells), 'column')}, where GAF has 15 or 17. Keep its tabs."
            )
        database, accession, symbol, qualifier, term, _, code, *_, synonyms = cells[:_GAF_COLUMNS]
        for index, keys in zip(
            known_as, ([accession, f"{database}:{accession}"], [symbol], synonyms.split("|")), strict=True
        ):
            for key in ids.intersection(keys):
                index[key].add(accession)
        if "NOT" in qualifier.upper().split("|"):
            dropped["with NOT"] += 1
        elif f"NOT-{code.upper()}" in codes or (wanted and code.upper() not in wanted):
            dropped["by --evidence"] += 1
        else:
            terms[accession].add(term)
    by_accession, by_symbol, by_synonym = known_as
    products = {key: own for key, own in by_synonym.items() if len(own) == 1} | by_symbol | by_accession
    products.pop("", None)
    set_aside = [f"{counted(rows, 'annotation')} {why}" for why, rows in dropped.items()]
    if shared := sorted(by_synonym.keys() - products.keys() - {""}):
        set_aside.append(f"{some(shared, 3)} (a synonym of several gene products)")
    matched = set().union(*products.values())
    found = {accession: own for accession, own in terms.items() if accession not in matched}
    return found | {key: set().union(*(terms.get(one, ()) for one in own)) for key, own in products.items()}, set_aside
