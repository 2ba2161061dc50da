import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

from orderwood.datasets import limits
from support.tables import edges, label_names, read, refusal, said, save, text

FEATURES = "gene,a,b\ng1,1.5,2\ng2,2.5,1\ng3,0.5,7\n"
X = np.array([[1.5, 2], [2.5, 1], [0.5, 7]])
PATHS = [["a/x", "b/x"], ["a"], ["b/y/z"]]
CLOSED = [{"a", "a/x", "b", "b/x"}, {"a"}, {"b", "b/y", "b/y/z"}]


@pytest.mark.parametrize("between", ["@", ";", "|", " ; ", ", "])
def test_paths_in_a_column(tmp_path, between):
    rows = [["a", "b", "function"], *([*map(str, x), f'"{between.join(y)}"'] for x, y in zip(X, PATHS, strict=True))]
    dataset = read(save(tmp_path, text(rows)), "hierarchy")
    assert label_names(dataset) == CLOSED
    np.testing.assert_array_equal(dataset.values, X)


def test_lists_of_paths_in_memory():
    assert label_names(read(X, "hierarchy", PATHS)) == CLOSED
    for frame in (pd.DataFrame, pl.DataFrame):
        assert label_names(read(frame({"a": X[:, 0], "labels": PATHS}), "hierarchy")) == CLOSED


def test_paths_in_an_annotation_file(tmp_path):
    pairs = [[f"g{row + 1}", path] for row, paths in enumerate(PATHS) for path in paths]
    dataset = read(save(tmp_path, FEATURES), "hierarchy", annotations=save(tmp_path, text(pairs[::-1], "\t"), "a.tsv"))
    assert label_names(dataset) == CLOSED


EDGES = [["animal", "bird"], ["animal", "pet"], ["bird", "barn owl"], ["bird", "parrot"], ["pet", "parrot"]]


@pytest.mark.parametrize(
    "rows", [EDGES, [["parent", "child"], *EDGES], [["child", "parent"], ["animal", ""], *(row[::-1] for row in EDGES)]]
)
def test_edge_lists(tmp_path, rows):
    pairs = "label,gene\nparrot,g1\nbarn owl,g2\nwolf,g2\npet,g3\npet,g4\n"
    options = {"hierarchy": save(tmp_path, text(rows), "h.csv"), "annotations": save(tmp_path, pairs, "a.csv")}
    dataset = read(save(tmp_path, FEATURES), "hierarchy", **options)
    assert edges(dataset) == {(None, "animal"), *map(tuple, EDGES)}
    assert label_names(dataset)[0] == {"animal", "bird", "pet", "parrot"}
    assert "1 annotation to 1 unknown term ('wolf')" in said(dataset)
    assert "1 annotated ID not in data.csv ('g4')" in said(dataset)
    fewer = read(save(tmp_path, FEATURES), "hierarchy", min_examples=2, **options)
    assert label_names(fewer) == [{"animal", "bird", "pet"}, {"animal", "bird"}, {"animal", "pet"}]


def test_wrong_hierarchies(tmp_path, monkeypatch):
    def refused(rows):
        return refusal(X, "hierarchy", ["bird"] * 3, hierarchy=save(tmp_path, text(rows), "h.csv"))

    assert "cycle" in refused([*EDGES, ["parrot", "animal"]])
    assert "children came first" in refused([row[::-1] for row in EDGES])
    assert "None of the labels" in refused([["a", "b"], ["a", "c"]])
    assert "levels deep" in refused([[f"n{depth}", f"n{depth + 1}"] for depth in range(200)])
    assert "levels deep" in refusal(X, "hierarchy", ["a/" * 200] * 3)
    monkeypatch.setattr(limits, "LABELS", 3)
    assert "limit of 3" in refused(EDGES)


OBO = """format-version: 1.2
ontology: demo
"""
for number, space, *lines in [
    (1, "process"),
    (2, "process", "is_a: GO:1 ! term 1", "alt_id: GO:20"),
    (3, "process", "is_a: GO:1", "relationship: part_of GO:2 ! term 2"),
    (4, "process", "is_a: GO:1", "relationship: regulates GO:2"),
    (5, "function", "relationship: part_of GO:1", "is_a: GO:77"),
    (6, "process", "is_obsolete: true", "replaced_by: GO:4"),
    (7, "process", "is_obsolete: true"),
]:
    OBO += "\n".join(["", "[Term]", f"id: GO:{number}", f"name: term {number}", f"namespace: {space}", *lines, ""])


def gaf(*rows):
    cells = [
        ["DB", key, symbol, no, term, "PMID:1", code, "", "P", "name", other] + [""] * 6
        for key, symbol, other, no, term, code in rows
    ]
    return "!gaf-version: 2.2\n" + text(cells, "\t")


GAF = gaf(
    ("g1", "A", "", "enables", "GO:3", "IDA"),
    ("g1", "A", "", "NOT|enables", "GO:4", "IDA"),
    ("P2", "g2", "", "", "GO:20", "IMP"),
    ("P2", "g2", "", "", "GO:5", "IEA"),
    ("P3", "C", "x|g3|g2", "", "GO:6", "IDA"),
    ("P3", "C", "x|g3|g2", "", "GO:7", "IDA"),
    ("P3", "C", "x|g3|g2", "", "GO:99", "IDA"),
)


@pytest.fixture
def with_go(tmp_path):
    files = {"hierarchy": save(tmp_path, OBO, "go.obo"), "annotations": save(tmp_path, GAF, "a.gaf")}
    return lambda action=read, **options: action(save(tmp_path, FEATURES), "hierarchy", **files, **options)


def test_obo_and_gaf(with_go):
    dataset = with_go()
    assert label_names(dataset) == [{"GO:1", "GO:2", "GO:3"}, {"GO:1", "GO:2", "GO:5"}, {"GO:1", "GO:4"}]
    assert dataset.annotations.titles == tuple(
        name.replace("GO:", "term ") for name in dataset.annotations.hierarchy.names
    )
    assert {edge for edge in edges(dataset) if edge[1] in ("GO:4", "GO:5")} == {("GO:1", "GO:4"), (None, "GO:5")}
    for part in ("1 annotation with NOT", "1 obsolete term ('GO:7')", "1 unknown term ('GO:99')"):
        assert part in said(dataset)


def test_evidence_and_namespace_filters(with_go):
    for options in ({"evidence": "not-IEA"}, {"evidence": ["ida", "IMP"]}, {"namespace": "process"}):
        assert label_names(with_go(**options))[1] == {"GO:1", "GO:2"}
    assert with_go(evidence="IDA").ids.tolist() == ["g1", "g3"]
    assert "no evidence code" in with_go(refusal, evidence="IDEA")
    assert "'function', 'process'" in with_go(refusal, namespace="place")


def test_the_real_slim_and_annotations(reference, tmp_path):
    obo, path = reference / "formats/goslim_generic.obo", reference / "formats/goa_yeast.gaf"
    rows = [line.split("\t") for line in path.read_text().splitlines() if not line.startswith("!")]
    ids = sorted({row[1] for row in rows})
    table = save(tmp_path, text([["id", "a"], *([name, "1.5"] for name in ids)]))
    dataset = read(table, "hierarchy", hierarchy=obo, annotations=path)
    carried = dict(zip(dataset.ids.tolist(), label_names(dataset), strict=True))
    in_slim = [row for row in rows if f"\nid: {row[4]}\n" in obo.read_text() and "NOT" not in row[3] and row[6] != "ND"]
    assert in_slim
    assert all(row[4] in carried[row[1]] for row in in_slim)
    assert "unknown terms" in said(dataset)
    assert "biological_process" in dataset.annotations.titles


@pytest.mark.parametrize("kind", [list, tuple, np.array, json.dumps])
def test_lists_of_paths_survive_being_saved_by_pandas(tmp_path, kind):
    paths = [["a/b", "c/5' end"], ["a/b"], [], ["c"]]
    frame = pd.DataFrame({"x": [0.5, 1.5, 2.5, 3.5], "labels": [kind(own) for own in paths]})
    found = read(save(tmp_path, frame.to_csv(index=False)), "hierarchy").annotations
    carried = [{found.hierarchy.names[label] for label in found.label_sets[row]} for row in range(3)]
    assert carried == [{"a", "a/b", "c", "c/5' end"}, {"a", "a/b"}, {"c"}]


@pytest.mark.parametrize(
    "edges",
    ["id,parent\n1,\n2,1.0\n3,2.0\n", "name,id,parent_id\nall,1,\nbee,2,1\ncat,3,2\n"],
    ids=["parents as floats", "names beside the IDs"],
)
def test_a_table_of_nodes_gives_its_chain(tmp_path, edges):
    (tmp_path / "nodes.csv").write_text(edges)
    dataset = read(np.eye(2), "hierarchy", y=["3", "2"], hierarchy=str(tmp_path / "nodes.csv"))
    assert dataset.annotations.hierarchy.names == ("1", "2", "3")
    assert dataset.annotations.label_sets[0].tolist() == [0, 1, 2]
