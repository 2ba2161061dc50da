"""The formats that say what they are, and are no table of samples: none may fall through to the reader of tables."""

import re
from pathlib import Path

from orderwood.datasets.formats import files
from orderwood.errors import InputError

OBO, GAF, GPAD, GENE2GO = "OBO", "GAF", "GPAD", "gene2go"

_COMMENTS = rb'(?:\s|"?![^\r\n]*+)*?"?'
_TAGS = rb"(?:\s|![^\r\n]*+|[\w-]++:[^\r\n]*+)*?"
_SIGNATURES = {
    GAF: _COMMENTS + rb"!\s*gaf-version",
    GPAD: _COMMENTS + rb"!\s*gpad?-version",
    "GPI": _COMMENTS + rb"!\s*gpi-version",
    GENE2GO: rb'\s*"?#?(?:Format: )?tax_id"?\s"?GeneID"?\s"?GO_ID',
    OBO: _TAGS + rb"(?:format-version:|\[(?:Term|Typedef)\])",
    "SOFT": rb"\s*\^(?i:database|series|platform|sample|dataset|annotation)\b",
    "Matrix Market": rb"\s*%%MatrixMarket",
    "VCF": rb"\s*##fileformat=VCF",
    "GFF": rb"\s*##gff-version",
    "OWL or XML": rb"\s*(?:<\?xml|<rdf:RDF|@prefix\s|Prefix\()",
    "JSON": rb'\s*(?:\[\s*)?\{\s*"',
}
_PATTERNS = {name: re.compile(signature) for name, signature in _SIGNATURES.items()}
_ENDINGS = {".obo": OBO, ".gaf": GAF, ".gpad": GPAD, ".gpa": GPAD, ".soft": "SOFT"}
_BINARY = {".rds": "R data", ".rdata": "R data", ".h5seurat": "Seurat", ".loom": "Loom", ".gctx": "GCTx"}
_HEAD = 1 << 16

_TO_ANNOTATIONS = "It holds annotations: give it to --annotations, and a table of features as DATA."
_ADVICE = {
    OBO: "It holds an ontology: give it to --hierarchy, and a table of features as DATA.",
    GAF: _TO_ANNOTATIONS,
    GPAD: _TO_ANNOTATIONS,
    GENE2GO: _TO_ANNOTATIONS,
    "GPI": "It lists gene products without their terms: give the GPAD or GAF file to --annotations.",
    "Matrix Market": "Name it matrix.mtx, with barcodes.tsv and features.tsv beside it.",
    "SOFT": "Download the series matrix file from GEO instead.",
    "OWL or XML": "For an ontology, give its .obo edition.",
    "JSON": "For an ontology, give its .obo edition; save a table as CSV or Parquet.",
}


def format_of(path: Path, content: bytes) -> str | None:
    """By its first lines, else by its name."""
    head = content[:_HEAD]
    return next((name for name, pattern in _PATTERNS.items() if pattern.match(head)), _ENDINGS.get(files.suffix(path)))


def refuse(path: Path, name: str | None) -> None:
    if name is not None:
        advice = _ADVICE.get(name, "Save the values as CSV, Parquet or .h5ad.")
        raise InputError(f"{path.name} is in the {name} format, which is not read as a table. {advice}")


def refuse_by_ending(path: Path) -> None:
    refuse(path, _BINARY.get(files.suffix(path)))
