"""Annotations as GAF or pairs."""

import io
import re
from collections import Counter, defaultdict

from orderwood.datasets import files, formats
from orderwood.datasets.hierarchy_files import filled_columns
from orderwood.datasets.reading import Reading
from orderwood.datasets.table import Table
from orderwood.errors import InputError, counted, quoted, some

_EVIDENCE = "EXP IDA IPI IMP IGI IEP HTP HDA HMP HGI HEP IBA IBD IKR IRD ISS ISO ISA ISM IGC RCA TAS NAS IC ND IEA"
_GAF_ROW = re.compile(rb"\s*(?:!|(?:[^\t\n]*\t){4}[A-Za-z]+:\d+\t)")
_GAF_COLUMNS = 11


def check_options(reading: Reading) -> None:
    for option, needed in (("evidence", "annotations"), ("namespace", "hierarchy")):
        if getattr(reading, option) and not getattr(reading, needed):
            raise InputError(f"--{option} filters the file given to --{needed}. Give that too, or leave it out.")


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


def _pairs(table: Table, ids: set[str], known: set[str | None]) -> dict[str, set[str]]:
    columns = filled_columns(table)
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
