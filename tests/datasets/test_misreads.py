"""Neighbouring formats, features that must be matched by name, and labels as users hold them."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score

import orderwood
from orderwood.datasets import read_folds
from orderwood.errors import InputError
from support.tables import edges, label_names, read, refusal, save, text

X = np.random.default_rng(0).normal(size=(24, 3)).round(3)
STAGES = np.repeat(["early", "mid", "late"], 8)
SAMPLES = [f"s{at}" for at in range(24)]


def test_gct_metadata_are_no_features(tmp_path):
    rows = [["id", "symbol", *SAMPLES], ["dose", "na", *"1234" * 6], ["stage", "na", *STAGES]]
    rows += [[f"g{at}", f"G{at}", *map(str, X[:, at])] for at in range(3)]
    dataset = read(save(tmp_path, "#1.3\n3\t24\t1\t2\n" + text(rows, "\t"), "a.gct"), label="stage")
    np.testing.assert_array_equal(dataset.values, X)
    assert (dataset.feature_names, dataset.labels.tolist()) == (("g0", "g1", "g2"), STAGES.tolist())
    assert "declares 4 x 24" in refusal(save(tmp_path, "#1.3\n4\t24\t1\t2\n" + text(rows, "\t"), "a.gct"))


@pytest.mark.parametrize("relation", ["'scene: -C 2'", "'scene: -C -2'", "mulan"])
def test_multi_label_arff(tmp_path, relation):
    columns = [("a numeric", "0.5 1.5 2.5"), ("sea {0,1}", "1 0 1"), ("sun {0,1}", "0 1 1")]
    columns = columns[::-1] if relation.endswith(" 2'") else columns
    if relation == "mulan":
        save(tmp_path, '<labels xmlns="urn:x"><label name="sea"/><label name="sun"/></labels>', "a.xml")
    header = f"@relation {relation}\n" + "".join(f"@attribute {name}\n" for name, _ in columns)
    rows = text(zip(*(cells.split() for _, cells in columns), strict=True))
    dataset = read(save(tmp_path, f"{header}@data\n{rows}", "a.arff"), "hierarchy")
    assert (dataset.feature_names, label_names(dataset)) == (("a",), [{"sea"}, {"sun"}, {"sea", "sun"}])


@pytest.mark.parametrize(
    ("start", "name"), [("^SERIES = GSE1", "SOFT"), ("!gaf-version: 2.2", "GAF"), ("%%MatrixMarket x", "Matrix Market")]
)
def test_a_declared_format_is_never_read_as_a_table(tmp_path, start, name):
    assert f"in the {name} format" in refusal(save(tmp_path, f"{start}\na\tclass\n1\tx\n2\ty\n", "a.txt"))


@pytest.mark.parametrize("cell", ["{} mg", "{}%", '"1,{}"'])
def test_units_are_an_error_and_no_ids(tmp_path, cell):
    rows = [[cell.format(f"{100 + 7 * at}.5"), str(X[at, 0]), STAGES[at]] for at in range(24)]
    assert "line 2, column 'dose'" in refusal(save(tmp_path, text([["dose", "a", "class"], *rows])))


def test_names_that_r_mangled_are_matched(tmp_path):
    names = [f"{at}-a" if at < 8 else f"s {at}" if at < 16 else f"s{at}" for at in range(24)]
    mangled = [f"X{at}.a" if at < 8 else name.replace(" ", ".") for at, name in enumerate(names)]
    counts = save(tmp_path, text([["gene", *mangled], *([f"g{at}", *map(str, X[:, at])] for at in range(3))]))
    sheet = save(tmp_path, text([["sample", "class"], *zip(names, STAGES, strict=True)]), "sheet.csv")
    assert read(counts, samples=sheet).labels.tolist() == STAGES.tolist()


@pytest.mark.parametrize("first", [["chr1", "chr1", "chr2", "chr2"], ["1", "2", "3", "4"]])
def test_features_in_rows_are_matched_by_a_name_that_identifies(tmp_path, first):
    values = np.column_stack([X[:, 0] / 9 + np.arange(24) // 8, X])
    sheet = save(tmp_path, text([["sample", "class"], *zip(SAMPLES, STAGES, strict=True)]), "sheet.csv")

    def counts(order):
        rows = [[key, f"gene{'ABCD'[at]}", *map(str, values[:, at])] for key, at in zip(first, order, strict=True)]
        return save(tmp_path, text([["" if first[0] == "1" else "chromosome", "gene", *SAMPLES], *rows]))

    screen = orderwood.screen(counts(range(4)), samples=sheet, repeats=1, store=tmp_path / "s.duckdb", ray="off")
    model = orderwood.fit_cascade(screen, ["early", "mid", "late"])
    assert screen.record["schema"]["naming"] == "gene"
    assert model.predict(counts([1, 0, 3, 2]), samples=sheet)["class"].to_pylist() == STAGES.tolist()


def test_a_model_reads_the_layer_that_it_was_fitted_on(tmp_path, anndata):
    cells = anndata.AnnData(
        X, pd.DataFrame({"stage": STAGES}, SAMPLES), layers={"log": X / 9 + np.arange(24)[:, None] // 8}
    )
    cells.raw = anndata.AnnData(2 * X, cells.obs)
    cells.write_h5ad(path := tmp_path / "cells.h5ad")
    screen = orderwood.screen(path, label="stage", layer="log", repeats=1, store=tmp_path / "s.duckdb", ray="off")
    orderwood.fit_cascade(screen, ["early", "mid", "late"]).save(tmp_path / "a.model")
    for data in (cells, path, anndata.read_h5ad(path, backed="r")):
        assert orderwood.load_model(tmp_path / "a.model").predict(data)["class"].to_pylist() == STAGES.tolist()
        np.testing.assert_array_equal(read(data, label="stage", layer="raw").values, 2 * X)


def test_an_anndata_without_x_offers_its_layers(tmp_path, anndata):
    h5py = pytest.importorskip("h5py")
    cells = anndata.AnnData(
        None, pd.DataFrame({"stage": STAGES}, SAMPLES), pd.DataFrame(index=[*"abc"]), layers={"counts": X}
    )
    cells.write_h5ad(path := tmp_path / "cells.h5ad")
    with h5py.File(path, "a") as file:
        file.pop("X", None)
        anndata.io.write_elem(file, "X", None)
    for data in (cells, path):
        assert "--layer: 'counts'" in refusal(data, label="stage")
        np.testing.assert_array_equal(read(data, label="stage", layer="counts").values, X)


LEVELS = [["ALL", "t(9;22)"], ["ALL", "other"], ["AML", "inv(16)"]] * 8
PATHS = ["/".join(levels) for levels in LEVELS]


@pytest.mark.parametrize(
    "y", [PATHS, np.array(LEVELS), pd.DataFrame(LEVELS), [[levels] for levels in LEVELS], [[path] for path in PATHS]]
)
def test_the_forms_of_paths_are_read_alike(y):
    expected = [{levels[0], path} for levels, path in zip(LEVELS, PATHS, strict=True)]
    assert label_names(read(X, "hierarchy", y)) == expected
    assert set(orderwood.HierarchicalClassifier(n_estimators=2).fit(X, y).labels_) == set().union(*expected)


def test_a_column_for_each_level(tmp_path):
    rows = [[*map(str, values), *levels] for values, levels in zip(X, LEVELS, strict=True)]
    path = save(tmp_path, text([[*"abc", "family", "kind"], *rows]))
    assert label_names(read(path, "hierarchy", label=["family", "kind"]))[0] == {"ALL", "ALL/t(9;22)"}
    assert read(path, "hierarchy", label="kind").feature_names == ("a", "b", "c")


TREE = {10: [1, 2], 20: [3, 4]}


@pytest.mark.parametrize("hierarchy", [TREE, nx.DiGraph(TREE), list(nx.DiGraph(TREE).edges)])
def test_the_forms_of_a_hierarchy_are_read_alike(hierarchy):
    y = [[1], [2, 3], [4]] * 8
    for found in (
        orderwood.fit(X, y, hierarchy=hierarchy, trees=2, ray="off").hierarchy.names,
        orderwood.HierarchicalClassifier(hierarchy, n_estimators=2).fit(X, y).labels_,
    ):
        assert list(map(str, found))[:2] == ["10", "20"]
        assert len(found) == 6


def test_a_hierarchy_is_never_silently_inverted(tmp_path):
    with pytest.raises(InputError, match="reverse"):
        orderwood.describe(X, [1, 2, 3, 4] * 6, hierarchy=nx.DiGraph(TREE).reverse())
    upwards = save(tmp_path, "source,target\nfern,plant\nmoss,plant\nplant,life\n", "edges.csv")
    assert ("plant", "fern") in edges(read(X, "hierarchy", ["fern", "moss"] * 12, hierarchy=upwards))


@pytest.mark.parametrize("estimator", [orderwood.PCTForestClassifier, orderwood.HierarchicalClassifier])
def test_two_labels_can_be_scored_by_their_auc(estimator):
    values = np.random.default_rng(0).normal(size=(120, 2))
    scores = cross_val_score(estimator(n_estimators=20), values, (values > 0).astype(int), scoring="roc_auc", cv=3)
    assert scores.min() > 0.9


def test_a_folds_file_with_another_column_is_refused(tmp_path):
    rows = [[str(at % 4), str(at % 3 + 30)] for at in range(24)]
    with pytest.raises(InputError, match="'age' is not a column of folds"):
        read_folds(save(tmp_path, text([["fold", "age"], *rows])), read(X, y=STAGES))


def test_parquet_categories_vectors_and_records(tmp_path):
    frame = pd.DataFrame({"site": pd.Categorical([7, 3] * 12), "embedding": list(X), "class": STAGES})
    frame.to_parquet(path := tmp_path / "a.parquet")
    dataset = read(path)
    assert sorted(dataset.categories[0]) == ["3", "7"]
    np.testing.assert_array_equal(dataset.values[:, 1:], X)
    frame.assign(extra=[{"a": 1.5}] * 24).to_parquet(path)
    assert "'extra' holds records" in refusal(path)


def test_arff_comments_and_attribute_weights_are_no_values(tmp_path):
    header = "@relation r\n@attribute a numeric % size\n@attribute class {x,y} {0.5}\n@data\n"
    dataset = read(save(tmp_path, header + "1.5,x % first\n2.5,y\n", "a.arff"))
    assert (dataset.values.tolist(), dataset.labels.tolist()) == ([[1.5], [2.5]], ["x", "y"])


def test_repeated_feature_names_match_only_in_the_same_order(tmp_path):
    def table(names):
        rows = ([*map(str, values), stage] for values, stage in zip(X, STAGES, strict=True))
        return save(tmp_path, text([[*names, "class"], *rows]))

    model = orderwood.fit(table("aab"), trees=2, ray="off")
    assert model.predict(table("aab")).num_rows == 24
    with pytest.raises(InputError, match="'a' stands for several features"):
        model.predict(table("baa"))
