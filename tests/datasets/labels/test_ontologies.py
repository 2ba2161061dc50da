"""OBO as its specification has it, and the annotation formats beside GAF."""

import gzip

import pytest

from support.tables import edges, label_names, read, refusal, said, save

GENES = "id,a,b\n11,0.5,1.5\n12,1.5,0.2\n13,2.5,0.1\n"
TERMS = "[Term]\nid: X:1\n\n[Term]\nid: X:2\nis_a: X:1\n\n[Term]\nid: X:3\nis_a: X:1\n"


def ontology(folder, more, header="", name="terms.obo", pack=bytes):
    path = save(folder, pack(f"format-version: 1.4\n{header}\n{TERMS}\n{more}".encode()), name)
    return read(save(folder, "a,label\n0.5,X:4\n1.5,X:3\n2.5,X:2\n"), "hierarchy", hierarchy=path)


@pytest.mark.parametrize(
    ("more", "header"),
    [
        ("[Term]\nid: X:4\nrelationship: BFO:0000050 X:2 ! part of\n", ""),
        ("[Term]\nid: X:4\nrelationship: R:7 X:2\n\n[Typedef]\nid: R:7\nname: part of\n", ""),
        ("[Term]\nid: X:4\nrelationship: R:8 X:2\n\n[Typedef]\nid: R:8\nis_a: part_of\n", ""),
        ('[Term]\nid: X:4\nis_a: X:2 {source="a ! b"} ! two\n', ""),
        ("[Term]\nid: X:4\nnamespace: cells\nis_a: X:2\n", "default-namespace: cells\n"),
        ("[Term]\nid: X:4\nis_a: X:2\n\n[Term]\nid: X:4\nname: four\n", ""),
        ("! remark\n[Term]\nid: X:4\n\n! remark\nis_a: X:2\n", ""),
    ],
)
def test_every_spelling_of_an_edge_is_read(tmp_path, more, header):
    dataset = ontology(tmp_path, more, header)
    assert label_names(dataset)[0] == {"X:1", "X:2", "X:4"}
    assert "edge" not in said(dataset)
    assert dataset.annotations.roots == {"X:1"}


@pytest.mark.parametrize(
    "line", ['is_a: X:2 {gci_relation="in_taxon", gci_filler="T:1"}', "relationship: regulates X:2", "is_a: X:99"]
)
def test_an_edge_that_is_dropped_is_counted(tmp_path, line):
    dataset = ontology(tmp_path, f"[Term]\nid: X:4\nis_a: X:3\n{line}\n")
    assert label_names(dataset)[0] == {"X:1", "X:3", "X:4"}
    assert "1 edge of terms.obo" in said(dataset)


def test_a_packed_ontology(tmp_path):
    assert ("X:2", "X:4") in edges(ontology(tmp_path, "[Term]\nid: X:4\nis_a: X:2\n", "", "t.obo.gz", gzip.compress))


def gaf(gene, qualifier, term, code, accession=None, taxon=9606):
    cells = ["DB", gene if accession is None else accession, gene, qualifier, term, "PMID:1", code]
    return "\t".join([*cells, "", "P", "", "", "gene", f"taxon:{taxon}", "20200101", "DB"])


ECO = {"IDA": "ECO:0000314", "ND": "ECO:0000307"}
FORMATS = {
    "!gaf-version: 2.2": gaf,
    "!gpa-version: 1.1": lambda gene, how, term, code: (
        f"DB\t{gene}\t{how}\t{term}\tPMID:1\t{ECO[code]}\t\t\t20200101\tDB"
    ),
    "!gpad-version: 2.0": lambda gene, how, term, code: (
        f"DB:{gene}\t{'NOT' * ('NOT' in how)}\tRO:0002331\t{term}\tPMID:1\t{ECO[code]}\t\t\t2020-01-01\tDB"
    ),
    "#tax_id\tGeneID\tGO_ID\tEvidence\tQualifier\tGO_term\tPubMed\tCategory": lambda gene, how, term, code: (
        f"9606\t{gene}\t{term}\t{code}\t{how.replace('|', ' ')}\tname\t-\tProcess"
    ),
}


def annotated(folder, lines, reader=read):
    files = {"hierarchy": save(folder, TERMS, "terms.obo"), "annotations": save(folder, "\n".join(lines), "terms.txt")}
    return reader(save(folder, GENES), "hierarchy", **files)


@pytest.mark.parametrize("header", FORMATS)
def test_each_annotation_format_leaves_out_not_and_nd(tmp_path, header):
    rows = [
        ("11", "involved_in", "X:2", "IDA"),
        ("11", "NOT|involved_in", "X:3", "IDA"),
        ("12", "involved_in", "X:3", "IDA"),
        ("13", "involved_in", "X:1", "ND"),
    ]
    dataset = annotated(tmp_path, [header, *(FORMATS[header](*row) for row in rows)])
    assert dict(zip(dataset.ids, label_names(dataset), strict=True)) == {"11": {"X:1", "X:2"}, "12": {"X:1", "X:3"}}
    assert "1 annotation with NOT; 1 annotation with ND" in said(dataset)


def test_empty_accessions_are_not_one_gene(tmp_path):
    lines = ["!gaf-version: 2.2", gaf("11", "", "X:2", "IDA", ""), gaf("12", "", "X:3", "IDA", "")]
    assert label_names(annotated(tmp_path, lines)) == [{"X:1", "X:2"}, {"X:1", "X:3"}]


def test_one_symbol_in_two_taxa_is_refused(tmp_path):
    lines = ["!gaf-version: 2.2", gaf("11", "", "X:2", "IDA", "P1"), gaf("11", "", "X:3", "IDA", "P2", 10090)]
    assert "'11' names gene products of several taxa" in annotated(tmp_path, lines, refusal)
