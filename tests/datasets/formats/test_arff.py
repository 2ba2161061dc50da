import gzip

import numpy as np
import pytest

from orderwood.datasets import concatenate
from orderwood.errors import InputError
from orderwood.matrices.forms import dense
from support.tables import CELLS, assert_clean, edges, label_names, read, refusal, save, text

HEAD = """@RELATION demo
@ATTRIBUTE ID string
@ATTRIBUTE size numeric
@ATTRIBUTE seen {0,1}
@ATTRIBUTE colour {red,green,NA}
@ATTRIBUTE class hierarchical root/GO:1,GO:1/b,GO:1/c,root/d,d/c,d/unused
@DATA
"""
ROWS = "e1,1.5,1,red,b\ne2,0,0,green,c@d\ne3,?,?,NA,d\n"
CLEAN = HEAD + ROWS

SAVED = {
    "clean": CLEAN,
    "spaces": CLEAN.replace(",", " , "),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "utf-16": CLEAN.encode("utf-16"),
    "keyword case": CLEAN.replace("@ATTRIBUTE", "@attribute").replace("numeric", "REAL").replace("@DATA", "@Data"),
    "tabs": HEAD.replace(" ", "\t") + ROWS.replace(",", "\t"),
    "tabs after commas": HEAD + ROWS.replace(",", ",\t"),
    "comments": "% it's a note\n\n" + CLEAN.replace("numeric", "numeric % cm").replace("e2", "% e0,1,1,red,b\n\ne2"),
    "quotes": CLEAN.replace("size", "'size'").replace("green", '"green"').replace("e1", "'e1'"),
    "single quotes": CLEAN.replace("green", "'green'").replace("1.5", "'1.5'"),
    "children first": CLEAN.replace("root/GO:1,GO:1/b", "GO:1/b,root/GO:1"),
    "sparse": HEAD + "{0 e1, 1 1.5, 2 1, 4 b}\n{0 'e2',3 green,4 c@d}\n{0 e3,1 ?,2 ?,3 NA,4 d}\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_each_spelling_reads_alike(tmp_path, form):
    dataset = read(save(tmp_path, SAVED[form], "a.harff"), "hierarchy")
    np.testing.assert_array_equal(dense(dataset.values), [[1.5, 1, 0], [0, 0, 1], [np.nan, np.nan, 2]])
    assert dataset.feature_names == ("size", "seen", "colour")
    assert dataset.categories == {1: ("0", "1"), 2: ("red", "green", "NA")}
    assert dataset.ids.tolist() == ["e1", "e2", "e3"]
    assert label_names(dataset) == [{"GO:1", "b"}, {"GO:1", "c", "d"}, {"d"}]
    assert edges(dataset) == {(None, "GO:1"), ("GO:1", "b"), ("GO:1", "c"), (None, "d"), ("d", "c"), ("d", "unused")}


def test_a_percent_sign_within_a_name_starts_no_comment(tmp_path):
    content = CLEAN.replace("size numeric", "salt_2%_5min numeric % grams")
    assert read(save(tmp_path, content, "a.arff"), "hierarchy").feature_names[0] == "salt_2%_5min"


def test_paths_repeated_names_and_quoted_commas(tmp_path):
    head = (
        "@relation r\n@attribute a numeric\n@attribute a {'x, y','it\\'s 5%'}\n@attribute c hierarchical 1/2,1,2,2/2\n"
    )
    content = head + "@data\n1,'x, y',1/2\n2,'it\\'s 5%',2/2@1\n"
    dataset = read(save(tmp_path, gzip.compress(content.encode()), "a.arff.gz"), "hierarchy")
    assert (dataset.feature_names, dataset.categories) == (("a", "a (2)"), {1: ("x, y", "it's 5%")})
    assert label_names(dataset) == [{"1", "1/2"}, {"1", "2", "2/2"}]


def test_flat_arff(tmp_path):
    head = "".join(f"@attribute {name} numeric\n" for name in ("width", "height", "reads"))
    rows = text([[*row[:3], repr(row[3])] for row in CELLS])
    assert_clean(read(save(tmp_path, f"@relation r\n{head}@attribute kind {{früh,'mid stage',late}}\n@data\n{rows}")))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("d/unused", "c/d", "line 6: The hierarchy has a cycle"),
        ("c@d", "c@e", "line 9: the label 'e'"),
        ("0,0,green", "0,green", "line 9: the row has 4 values"),
        ("0,0,green", "0,2,green", "line 9, column 'seen': '2'"),
        ("0,0,green", "0,0,blue", "line 9, column 'colour': 'blue'"),
        ("1.5", "1.5x", "line 8, column 'size': '1.5x'"),
        ("1.5", "inf", "line 8, column 'size'"),
        ("e2,0,0,green,c@d", "{9 1}", "line 9"),
        ("numeric", "relational", "line 3"),
        ("@DATA\n", "", "line 7"),
    ],
)
def test_errors_name_their_line(tmp_path, old, new, cause):
    assert cause in refusal(save(tmp_path, CLEAN.replace(old, new), "a.arff"), "hierarchy")


def test_the_task_decides_what_happens_to_labels(tmp_path):
    path = save(tmp_path, CLEAN.replace("c@d", "root"), "a.arff")
    assert read(path, "hierarchy").ids.tolist() == ["e1", "e3"]
    assert read(path, "unlabelled").values.shape == (3, 3)
    assert "orderwood compare" in refusal(path)


def test_concatenate_matches_features_levels_and_labels(tmp_path):
    first = read(save(tmp_path, "n,colour,class\n1.5,red,a/b\n2.5,red,a/c\n"), "hierarchy")
    second = read(save(tmp_path, "class,colour,n\nd,blue,3.5\na/c,red,4.5\n"), "hierarchy")
    both = concatenate([first, second])
    assert both.values.tolist() == [[1.5, 1], [2.5, 1], [3.5, 0], [4.5, 1]]
    assert both.categories == {1: ("blue", "red")}
    assert label_names(both) == [{"a", "a/b"}, {"a", "a/c"}, {"d"}, {"a", "a/c"}]
    with pytest.raises(InputError, match=r"lacks features.*'colour'"):
        concatenate([first, read(save(tmp_path, "n,class\n1.5,a/b\n2.5,a/c\n"), "hierarchy")])


@pytest.mark.parametrize(
    ("name", "shape", "nominal", "labels"),
    [
        ("enron.harff.zip", (1648, 1001), 1001, 56),
        ("church_FUN.valid.arff.gz", (844, 27), 1, 499),
        ("eisen_GO.valid.arff.gz", (528, 79), 0, 3573),
        ("ImCLEF07A_Test.arff.gz", (1006, 80), 0, 96),
        pytest.param("phyletic_profiles.harff.zip", (15313, 2071), 2071, 1260, marks=pytest.mark.slow),
    ],
)
def test_real_files(reference, name, shape, nominal, labels):
    dataset = read(reference / "hierarchical" / name, "hierarchy")
    assert (dataset.values.shape, len(dataset.categories), len(dataset.annotations.hierarchy)) == (
        shape,
        nominal,
        labels,
    )


def test_both_ways_of_reading_rows_agree_on_a_real_file(reference, tmp_path):
    path = reference / "hierarchical/church_FUN.valid.arff.gz"
    plain = read(path, "hierarchy")
    tabbed = read(save(tmp_path, gzip.decompress(path.read_bytes()).replace(b",", b",\t")), "hierarchy")
    np.testing.assert_array_equal(plain.values, tabbed.values)
    assert label_names(plain) == label_names(tabbed)
