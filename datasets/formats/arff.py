"""ARFF: as Weka writes it, with a hierarchical class (CLUS, HARFF), or an attribute for each label (MEKA, Mulan)."""

import io
import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa
from pyarrow import compute

from orderwood.datasets import limits
from orderwood.datasets.cells import MISSING, NUMBER, Text
from orderwood.datasets.formats.delimited import parse_typed
from orderwood.datasets.labels.ontology import ROOT_NAME, Edge, Ontology, path_edges, path_steps
from orderwood.datasets.names import LABELS, wanted_as_text
from orderwood.datasets.reading import Reading
from orderwood.datasets.table import Table, array_numbers, arrow_numbers
from orderwood.errors import InputError, counted, quoted, some
from orderwood.matrices.forms import compressed, dense

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s++({_QUOTED}|[^\s{{]++)\s*+(.*)", re.IGNORECASE)
# As in CLUS's files, a % within an attribute's name starts no comment.
_UNCOMMENTED = re.compile(rf"(?i:\s*+@attribute\s++[^\s{{%'\"][^\s{{]*+)?(?:{_QUOTED}|[^%'\"]++|['\"])*+")
_CELL = re.compile(rf"\s*+((?:\d++\s++)?(?:{_QUOTED})|[^,\t]*+)[ ]*+(?:\t*+ *+,|\t|$)")
_START = re.compile(rb"(?:\s++|%[^\r\n]*+)*+@(?:relation|attribute)\b", re.IGNORECASE)
_WEIGHT = re.compile(r"(?<=\S)\s*\{\s*[\d.]+(?:[eE][-+]?\d+)?\s*\}$")
# MEKA: the first so many attributes are the labels, or if negative the last.
_LABEL_COUNT = re.compile(r"[:\s]-C\s+(-?\d{1,9})\b")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_KINDS = dict.fromkeys(["numeric", "real", "integer"], "number") | dict.fromkeys(["string", "key", "date"], "string")


@dataclass(frozen=True)
class _Attribute:
    """`kind` is number, string, nominal or hierarchical; the last two have `levels`."""

    name: str
    kind: str
    line: int
    levels: tuple[str, ...] = ()

    @property
    def is_own_code(self) -> bool:
        """Whether the levels are 0, 1, 2, ..., so that the cells can be read as numbers."""
        return (
            self.kind == "nominal"
            and 0 < len(self.levels) < 100
            and self.levels == tuple(map(str, range(len(self.levels))))
        )


def is_arff(content: bytes) -> bool:
    return _START.match(content) is not None


def read_arff(name: str, content: bytes, reading: Reading, listed: Ontology | None = None) -> Table:
    """`listed` are the labels that a Mulan XML file names."""
    relation, attributes, start, line = _header(name, content)
    names = [attribute.name for attribute in attributes]
    several = _label_attributes(name, relation, attributes, listed)
    label = None if several else _class_attribute(name, attributes)
    as_text = {at for at, own in enumerate(attributes) if own.kind != "number" and not own.is_own_code}
    as_text |= {at for at in wanted_as_text(names, reading) | {0} if attributes[at].kind == "number"}

    def place(row: int) -> str:
        return f"line {next(islice(_lines(content, start, line), row, None))[0]}"

    table = Table(name, names, 0, partial(array_numbers, np.empty((0, len(names)))), {}, place)
    table = replace(table, labels=several or (() if label is None else (label,)))
    table = _plain_rows(table, content, start, attributes, as_text) or _any_rows(
        table, _lines(content, start, line), attributes, as_text
    )
    texts = {at: _checked(table, at, attributes[at]) for at in table.texts}
    levels = {at: own.levels for at, own in enumerate(attributes) if own.kind == "nominal"}
    hierarchical = label is not None and attributes[label].kind == "hierarchical"
    return replace(
        table,
        texts=texts,
        categories=levels,
        id=0 if attributes[0].kind == "string" and len(texts[0].levels) == table.rows and label != 0 else None,
        ontology=_ontology(name, attributes[label]) if label is not None and hierarchical else listed,
    )


def _lines(content: bytes, start: int = 0, line: int = 1) -> Iterator[tuple[int, str, int]]:
    """The number, text and end of each line that is not blank, less any comment."""
    stream = io.BytesIO(content)
    stream.seek(start)
    for number, text in enumerate(io.TextIOWrapper(stream, "utf-8", newline=""), line):
        start += len(text.encode())
        if "%" in text and (uncommented := _UNCOMMENTED.match(text)):
            text = uncommented[0]
        if text := text.strip():
            yield number, text, start


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    if len(cell) > 1 and cell[0] == cell[-1] and cell[0] in "'\"":
        return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), cell[1:-1]).strip()
    return cell


def _split(text: str) -> list[str]:
    """The cells between commas or tabs, with their quotes."""
    if "'" not in text and '"' not in text:
        return text.split("," if "," in text else "\t" if "\t" in text else None)
    cells = _CELL.findall(text)
    return cells if text.endswith(",") else cells[:-1]


def _header(name: str, content: bytes) -> tuple[str, list[_Attribute], int, int]:
    """The relation's line, the attributes, and the byte and line at which the rows start."""
    relation = ""
    attributes: list[_Attribute] = []
    for line, text, end in _lines(content):
        keyword = text.split(None, 1)[0].lower()
        if keyword == "@data" and attributes:
            return relation, attributes, end, line + 1
        if found := _ATTRIBUTE.fullmatch(text):
            attributes.append(_attribute(name, _unquoted(found[1]), _WEIGHT.sub("", found[2]), line))
        elif keyword == "@relation":
            relation = text
        else:
            raise InputError(f"{name}, line {line}: expected @ATTRIBUTE or @DATA, not {quoted(text)}. Correct it.")
    raise InputError(f"{name} has no @DATA line after its attributes. Check that the file is whole.")


def _attribute(file: str, name: str, declaration: str, line: int) -> _Attribute:
    keyword, rest = [*declaration.split(None, 1), "", ""][:2]
    if declaration.startswith("{") and declaration.endswith("}"):
        kind, rest = "nominal", declaration[1:-1]
    elif keyword.lower() == "hierarchical":
        kind = "hierarchical"
    elif keyword.lower() in _KINDS:
        return _Attribute(name, _KINDS[keyword.lower()], line)
    else:
        raise InputError(
            f"{file}, line {line}: the type {quoted(declaration)} of {quoted(name)} is not known. "
            "Use numeric, string, {a,b,c} or hierarchical."
        )
    return _Attribute(name, kind, line, tuple(dict.fromkeys(filter(None, map(_unquoted, _split(rest.strip()))))))


def _label_attributes(
    name: str, relation: str, attributes: list[_Attribute], listed: Ontology | None
) -> tuple[int, ...]:
    """The attributes of a multi-label file that each say whether an example has one label."""
    position = {own.name: at for at, own in enumerate(attributes)}
    if listed is not None:
        if absent := [label for _, label in listed.edges if label not in position]:
            raise InputError(f"{listed.name} lists labels that are no attributes of {name}: {some(absent)}.")
        found = sorted({position[label] for _, label in listed.edges})
    elif (count := _LABEL_COUNT.search(relation)) and (number := int(count[1])):
        if abs(number) >= len(attributes):
            raise InputError(f"{name}: -C {number} in @relation leaves no features among {len(attributes)} attributes.")
        found = list(range(len(attributes))[slice(number) if number > 0 else slice(number, None)])
    else:
        return ()
    for own in (attributes[at] for at in found):
        if own.kind != "number" and not {*own.levels} <= {"0", "1"}:
            raise InputError(
                f"{name}, line {own.line}: the label {quoted(own.name)} is not 0 or 1. Multi-target ARFF is not read; "
                "give one attribute to --label and the others to --ignore, in a copy without -C."
            )
    return tuple(found)


def _class_attribute(name: str, attributes: list[_Attribute]) -> int | None:
    """The hierarchical attribute; else the last nominal one named like a label; else the last, if it is nominal."""
    hierarchical = [at for at, own in enumerate(attributes) if own.kind == "hierarchical"]
    if len(hierarchical) > 1:
        raise InputError(f"{name}, line {attributes[hierarchical[1]].line}: a second hierarchy. Keep only one.")
    nominal = [at for at, own in enumerate(attributes) if own.kind == "nominal"]
    named = [at for at in nominal if len(attributes[at].name) > 1 and LABELS[0].fullmatch(attributes[at].name)]
    return next(iter(hierarchical + named[-1:] + [at for at in nominal[-1:] if at == len(attributes) - 1]), None)


def _ontology(name: str, attribute: _Attribute) -> Ontology:
    """Entries are edges (``root/a, a/b``) or paths (``a, a/b, a/b/c``)."""
    place = f"{name}, line {attribute.line}"
    entries = [[step.strip() for step in entry.split("/")] for entry in attribute.levels]
    if not entries:
        raise InputError(f"{place}: the hierarchy is empty. List its edges (root/a, a/b) or paths (a, a/b).")
    pairs = all(len(entry) == 2 and all(entry) for entry in entries)
    # Pairs with no root are the paths of a two-level tree, unless a child is also a parent.
    if pairs and {entry[0] for entry in entries} & {
        ROOT_NAME,
        *(entry[1] for entry in entries if not entry[1].isdigit()),
    }:
        edges: list[Edge] = [(None if parent == ROOT_NAME else parent, child) for parent, child in entries]
        return Ontology(place, edges, declared=True)
    try:
        return Ontology(place, path_edges(map(path_steps, attribute.levels)), declared=True)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def _plain_rows(
    table: Table, content: bytes, start: int, attributes: list[_Attribute], as_text: set[int]
) -> Table | None:
    """Dense rows between commas in one typed Arrow read. None for wrong rows, and for syntax that CSV lacks."""
    marks = {mark for mark in "%'\"{\t\\" if content.find(mark.encode(), start) >= 0}
    quote = "'" if "'" in marks else '"'
    if marks - {"%", quote} or (quote in marks and content.find(f" {quote}".encode(), start) >= 0):
        return None
    lines = [text for _, text, _ in _lines(content, start)] if marks else []
    body = "\n".join(lines).encode() if marks else memoryview(content)[start:]
    coded = [at for at, own in enumerate(attributes) if own.is_own_code and at not in as_text]
    types = dict.fromkeys(map(str, range(len(attributes))), pa.float64())
    types |= dict.fromkeys(map(str, coded), pa.uint8()) | dict.fromkeys(map(str, as_text), pa.string())
    try:
        cells = parse_typed(body, len(attributes), types, quote=quote)
    except pa.ArrowInvalid:
        return None
    if marks and cells.num_rows != len(lines):
        return None
    for at in coded:
        if compute.max(cells[at]).as_py() not in (None, *range(len(attributes[at].levels))):
            return None
    texts = {at: Text.of_arrow(cells[at]) for at in sorted(as_text)}
    return replace(table, rows=cells.num_rows, numbers=partial(arrow_numbers, table.name, cells), texts=texts)


def _any_rows(
    table: Table, lines: Iterator[tuple[int, str, int]], attributes: list[_Attribute], as_text: set[int]
) -> Table:
    from scipy import sparse

    rows, is_number = [(line, text) for line, text, _ in lines], NUMBER["."].fullmatch
    starts, columns, found = [0], array("i"), array("d")
    # A sparse row leaves out zeros, and the first level of a nominal attribute.
    absent = {"number": "0", "string": "", "hierarchical": ""}
    cells = {at: [absent.get(attributes[at].kind, "".join(attributes[at].levels[:1]))] * len(rows) for at in as_text}
    for row, (line, text) in enumerate(rows):
        for at, cell in dict(_row_cells(f"{table.name}, line {line}", text, len(attributes))).items():
            cell = _unquoted(cell)
            if at in cells:
                cells[at][row] = cell
            elif cell in MISSING or cell in (levels := attributes[at].levels) or (not levels and is_number(cell)):
                columns.append(at)
                found.append(np.nan if cell in MISSING else float(cell.replace("−", "-")))
            else:
                raise _wrong_cell(table, row, at, cell, attributes[at])
        starts.append(len(columns))
    values = compressed(sparse.csr_array((np.array(found), np.array(columns), starts), (len(rows), len(attributes))))
    if not all(text.startswith("{") for _, text in rows):
        limits.check_memory(table.name, *values.shape)
        values = dense(values)
    texts = {at: Text.of(cells[at]) for at in sorted(cells)}
    # Codes alone are exact in single precision, and are read so from plain rows too.
    coded = all(own.is_own_code for at, own in enumerate(attributes) if at not in as_text)
    numbers = partial(array_numbers, values.astype(np.float32) if coded else values)
    return replace(table, rows=len(rows), numbers=numbers, texts=texts)


def _row_cells(place: str, text: str, width: int) -> list[tuple[int, str]]:
    if re.search(r",\s*\{[\d.]+\}$", text[-40:]):
        raise InputError(f"{place}: the row has a weight, which is not supported. Remove it.")
    if not text.startswith("{"):
        cells = _split(text)
        while len(cells) > width and not cells[-1].strip():
            cells.pop()
        if len(cells) != width:
            raise InputError(
                f"{place}: the row has {counted(len(cells), 'value')}, but there are {counted(width, 'attribute')}. "
                "Give one value for each, with ? for a missing one."
            )
        return list(enumerate(cells))
    if not text.endswith("}"):
        raise InputError(f"{place}: the sparse row does not end with }}. Complete it.")
    inner = text[1:-1].strip().replace("\t", " ")
    entries = [entry.split(None, 1) for entry in _split(inner + ",") if entry.strip()]
    for entry in entries:
        if len(entry) != 2 or not entry[0].isdecimal() or len(entry[0]) > 9 or int(entry[0]) >= width:
            raise InputError(
                f"{place}: {quoted(' '.join(entry))} is not an index from 0 to {width - 1} and a value. Correct it."
            )
    return [(int(index), cell) for index, cell in entries]


def _wrong_cell(table: Table, row: int, column: int, cell: str, attribute: _Attribute) -> InputError:
    allowed = f"one of {some(attribute.levels)}" if attribute.kind == "nominal" else "a number"
    return table.error(row, column, f"{quoted(cell)} is not {allowed}. Correct it, or write ? if it is missing.")


def _checked(table: Table, column: int, attribute: _Attribute) -> Text:
    """A column of text, if it holds what its attribute declares."""
    text = table.texts[column].without(MISSING if attribute.kind == "number" else frozenset("?"))
    if attribute.kind in ("number", "nominal"):
        declared = set(attribute.levels)
        for level, cell in enumerate(text.levels):
            if not (cell in declared if attribute.kind == "nominal" else NUMBER["."].fullmatch(cell)):
                raise _wrong_cell(table, text.first_row(level), column, cell, attribute)
    return replace(text, nominal=attribute.kind == "nominal")
