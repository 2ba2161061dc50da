"""Annotations to ontology terms: GAF, GPAD and NCBI's gene2go."""

import io
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from orderwood.datasets.formats.declared import GAF, GENE2GO, GPAD
from orderwood.errors import InputError, counted, quoted, some

# Each evidence code, with the numbers of the ECO terms that GPAD writes in its place.
_EVIDENCE = {
    **{"EXP": [269], "IDA": [314], "IPI": [353], "IMP": [315], "IGI": [316], "IEP": [270]},
    **{"HTP": [6056], "HDA": [7005], "HMP": [7001], "HGI": [7003], "HEP": [7007]},
    **{"IBA": [318], "IBD": [319], "IKR": [320], "IRD": [321]},
    **{"ISS": [250], "ISO": [266], "ISA": [247], "ISM": [255], "IGC": [317], "RCA": [245]},
    **{"TAS": [304], "NAS": [303], "IC": [305], "ND": [307], "IEA": [501, 7669, 256, 265, 322, 323, 7322]},
}
_CODE_OF = {f"ECO:{number:07d}": code for code, numbers in _EVIDENCE.items() for number in numbers}
_TERM = re.compile(r"[A-Za-z]\w*:\w+")
_WITHOUT_HEADER = {
    GPAD: re.compile(rb'(?:[^\t\n]*\t){3}"?[A-Za-z]+:\d+"?\t[^\t\n]*\t"?ECO:\d'),
    GAF: re.compile(rb'(?:[^\t\n]*\t){4}"?[A-Za-z]+:\d+"?\t(?:[^\t\n]*\t){5}'),
    GENE2GO: re.compile(rb"\d+\t\d+\tGO:\d+\t(?:[A-Z]{2,3}|-)\t"),
}
_COMMENTS = re.compile(rb'(?:\s|"?[!#][^\r\n]*+)*+')
NEGATED = re.compile(r"(?:^|\|)\s*NOT(?![a-z])", re.IGNORECASE)


class _Annotation(NamedTuple):
    """The names of a gene product, strongest first, and what is said of it."""

    accessions: tuple[str, ...]
    symbol: str
    synonyms: Sequence[str]
    taxon: str
    qualifier: str
    term: str
    evidence: str


def format_by_rows(content: bytes) -> str | None:
    """For a file whose header was cut off, or does not name its format."""
    comments = _COMMENTS.match(content)
    start = comments.end() if comments else 0
    return next((name for name, row in _WITHOUT_HEADER.items() if row.match(content, start)), None)


def read_terms(
    name: str, content: bytes, kind: str, ids: set[str], evidence: Sequence[str]
) -> tuple[dict[str, set[str]], list[str]]:
    """The terms of each gene product, under the ID that the table uses for it: accession, symbol or synonym."""
    passes = _evidence_filter(name, evidence)
    terms: dict[str, set[str]] = defaultdict(set)
    known_as: list[dict[str, set[str]]] = [defaultdict(set) for _ in range(3)]
    taxa, dropped = dict[str, str](), Counter[str]()
    for row in _annotations(name, content, kind):
        product = row.accessions[-1] if row.accessions else f"{row.symbol} of {row.taxon or 'no taxon'}"
        taxa[product] = row.taxon
        for index, keys in zip(known_as, (row.accessions, [row.symbol], row.synonyms), strict=True):
            for key in ids.intersection(filter(None, keys)):
                index[key].add(product)
        if NEGATED.search(row.qualifier):
            dropped["with NOT"] += 1
        elif row.evidence == "ND":
            dropped["with ND (no data)"] += 1
        elif not (row.accessions or row.symbol):
            dropped["with neither an accession nor a symbol"] += 1
        elif passes(row.evidence):
            terms[product].add(row.term)
        else:
            dropped["by --evidence"] += 1
    by_accession, by_symbol, by_synonym = known_as
    products = {key: own for key, own in by_synonym.items() if len(own) == 1} | by_symbol | by_accession
    for key, own in products.items():
        if len(species := sorted({taxa[product] for product in own} - {""})) > 1:
            raise InputError(
                f"{name}: {quoted(key)} names gene products of several taxa ({some(species)}). Use accessions as the "
                "IDs, or keep one taxon's rows."
            )
    set_aside = [f"{counted(rows, 'annotation')} {why}" for why, rows in dropped.items()]
    if shared := sorted(by_synonym.keys() - products.keys()):
        set_aside.append(f"{some(shared, 3)} (a synonym of several gene products)")
    matched = set().union(*products.values())
    found = {product: own for product, own in terms.items() if product not in matched}
    return found | {key: set().union(*(terms.get(one, ()) for one in own)) for key, own in products.items()}, set_aside


def _evidence_filter(name: str, evidence: Sequence[str]) -> Callable[[str], bool]:
    codes = [code.strip().upper() for given in evidence for code in given.split(",")]
    if unknown := [code for code in codes if code.removeprefix("NOT-") not in _EVIDENCE or code == "ND"]:
        offered = " ".join(code for code in _EVIDENCE if code != "ND")
        raise InputError(f"--evidence {quoted(unknown[0])} is no evidence code. Give, or put not- before: {offered}.")
    wanted = {code for code in codes if not code.startswith("NOT-")}

    def passes(code: str) -> bool:
        if codes and code.startswith("ECO:"):
            raise InputError(
                f"{name} has the evidence {quoted(code)}, whose code is not known. Filter its GAF edition."
            )
        return f"NOT-{code}" not in codes and (not wanted or code in wanted)

    return passes


def _annotations(name: str, content: bytes, kind: str) -> Iterator[_Annotation]:
    least, read = {GAF: (11, _gaf), GPAD: (6, _gpad), GENE2GO: (5, _gene2go)}[kind]
    for line, text in enumerate(io.TextIOWrapper(io.BytesIO(content), "utf-8"), 1):
        if not text.strip() or text.lstrip('"').startswith(("!", "#", "tax_id")):
            continue
        cells = [cell.strip(' "\n') for cell in text.split("\t", 13)]
        if len(cells) < least:
            raise InputError(
                f"{name}, line {line}: {counted(len(cells), 'column')} are too few for {kind}. Keep its tabs."
            )
        if not _TERM.fullmatch((row := read(cells)).term):
            raise InputError(
                f"{name}, line {line}: {quoted(row.term)} stands where {kind} has a term. Correct the row."
            )
        yield row


def _accessions(database: str, accession: str) -> tuple[str, ...]:
    return (accession, f"{database}:{accession}") if accession not in ("", "-") else ()


def _gaf(cells: list[str]) -> _Annotation:
    database, accession, symbol, qualifier, term, _, code, _, _, _, synonyms, _, taxon = [*cells, "", ""][:13]
    names = _accessions(database, accession), symbol, synonyms.split("|")
    return _Annotation(*names, taxon.partition("|")[0].lower().removeprefix("ncbi"), qualifier, term, code.upper())


def _gpad(cells: list[str]) -> _Annotation:
    """Version 1 starts with the database and the ID; version 2 with both in one cell, and a cell for NOT."""
    first, second, relation, term, _, evidence = cells[:6]
    database, colon, accession = first.partition(":")
    stated = re.search(r"go_evidence=(\w+)", "".join(cells[11:12]))
    code = stated[1] if stated else _CODE_OF.get(evidence, evidence)
    if colon:
        return _Annotation(_accessions(database, accession), "", (), "", second, term, code)
    return _Annotation(_accessions(first, second), "", (), "", relation, term, code)


def _gene2go(cells: list[str]) -> _Annotation:
    taxon, gene, term, code, qualifier = cells[:5]
    return _Annotation(_accessions("NCBIGene", gene), "", (), f"taxon:{taxon}", qualifier, term, code)
