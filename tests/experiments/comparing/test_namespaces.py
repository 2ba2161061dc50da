"""An ontology's namespaces are each trained and scored on the examples that are annotated in them."""

import io
import json

import numpy as np
import pytest

import orderwood
from support.commands import run

PARENTS = {"P:0": "", "P:1": "P:0", "P:2": "P:0", "P:3": "P:1", "P:4": "P:1", "F:0": "", "F:1": "F:0", "F:2": "F:0"}
X = np.random.default_rng(0).normal(size=(160, 4)).round(3)
# Only those with a high last feature have a function, which a model must not take for the lack of one.
Y = [
    [f"P:{3 if a > 0 else 2}"] * (at % 5 > 0 or d <= 0) + [f"F:{1 + (b > 0)}"] * (d > 0)
    for at, (a, b, _, d) in enumerate(X.tolist())
]
ONLY_F = [[term for term in own if term[0] == "F"] for own in Y if own[-1][0] == "F"]


@pytest.fixture
def obo(tmp_path):
    terms = (f"[Term]\nid: {term}\nnamespace: {term[0]}\n" + f"is_a: {up}\n" * bool(up) for term, up in PARENTS.items())
    (path := tmp_path / "go.obo").write_text("".join(terms))
    return path


def table(path, values=X, y=Y):
    lines = (
        f"id{at},{','.join(map(str, row))},{'@'.join(own)}\n"
        for at, (row, own) in enumerate(zip(values, y, strict=True))
    )
    path.write_text("id,a,b,c,d,label\n" + "".join(lines))
    return path


@pytest.mark.parametrize("algorithm", ["baseline", "label-vs-rest", "baseline+knn"])
def test_a_namespace_gets_the_model_that_it_would_get_alone(algorithm, obo, tmp_path):
    options = {"hierarchy": obo, "algorithm": algorithm, "trees": 20, "ray": "off"}
    orderwood.fit(X, Y, **options).save(tmp_path / "model")
    whole, alone = orderwood.load_model(tmp_path / "model"), orderwood.fit(X[X[:, 3] > 0], ONLY_F, **options)
    columns = [whole.hierarchy.index[name] for name in alone.hierarchy.names]
    assert np.array_equal(whole.confidences(X)[:, columns], alone.confidences(X))
    assert whole.confidences(X)[:, columns[1:]][X[:, 3] <= 0].sum(axis=1).mean() == pytest.approx(1, abs=0.02)


def test_a_namespace_gets_the_scores_that_it_would_get_alone(obo):
    options = {"hierarchy": obo, "algorithms": ["baseline", "kernel-ridge"], "trees": 20, "ray": "off"}
    whole = orderwood.compare(X[:100], Y[:100], test=(X[100:], Y[100:]), rank_by="smin", **options)
    has, trained = X[X[:, 3] > 0], int(np.sum(X[:100, 3] > 0))
    alone = orderwood.compare(has[:trained], ONLY_F[:trained], test=(has[trained:], ONLY_F[trained:]), **options)
    columns = ["algorithm", "namespace", "examples", "fmax", "weighted_fmax", "smin", "coverage"]
    assert (
        whole.namespace_scores().select(columns)[:3].to_pylist() == alone.namespace_scores().select(columns).to_pylist()
    )
    assert [
        row for row in whole.label_scores().to_pylist() if row["label"][0] == "F"
    ] == alone.label_scores().to_pylist()
    assert whole.ranking()["smin"].to_pylist() == sorted(whole.ranking()["smin"].to_pylist())
    assert len(whole.namespace_gaps()) == 2 * 4 * 3
    assert "weighted Fmax" in whole.text()


def test_a_model_and_its_cafa_file_get_the_same_scores(obo, tmp_path):
    labels = [[term.replace("P:3", "P:4") if at % 9 == 0 else term for term in own] for at, own in enumerate(Y[100:])]
    old, new = table(tmp_path / "old.csv", X[:100], Y[:100]), table(tmp_path / "new.csv", X[100:], labels)
    (truth := tmp_path / "truth.tsv").write_text(
        "".join(f"id{at}\t{term}\n" for at, own in enumerate(labels) for term in own)
    )
    (ia := tmp_path / "ia.tsv").write_text("".join(f"{term}\t{at}\n" for at, term in enumerate(PARENTS)))
    run("fit", old, "--hierarchy", obo, "--trees", 20, "-o", tmp_path / "model")
    (tmp_path / "ours.tsv").write_text(run("predict", tmp_path / "model", new, "--format", "cafa")[0])
    of_file = orderwood.evaluate(predictions=tmp_path / "ours.tsv", hierarchy=obo, annotations=truth, ia=ia)
    of_model = orderwood.evaluate(tmp_path / "model", new, hierarchy=obo, ia=ia)
    for name in ("examples", "fmax", "weighted_fmax", "smin"):
        assert of_model.namespace_scores()[name].to_pylist() == pytest.approx(
            of_file.namespace_scores()[name].to_pylist()
        )
    assert of_model.namespace_curves()["recall"][99].as_py() < 1  # P:4 is missed


def test_a_cafa_file_is_capped_rounded_and_leaves_out_the_roots(obo, tmp_path):
    model, stream = orderwood.fit(data := table(tmp_path / "a.csv"), hierarchy=obo, trees=7, ray="off"), io.StringIO()
    orderwood.write_cafa(model.stream(data, "cafa", max_terms=3), stream)
    confidences, expected = model.confidences(data), []
    for row, own in enumerate(confidences):
        pairs = sorted(zip(own, model.hierarchy.names, strict=True), key=lambda pair: -pair[0])
        expected += [f"id{row}\t{name}\t{one:.3f}" for one, name in pairs if name[-1] != "0" and one >= 0.0095][:3]
    assert stream.getvalue().splitlines() == expected
    with pytest.raises(orderwood.InputError, match="no evident IDs"):
        model.stream(dict(zip("abcd", X.T, strict=True)), "cafa")


def test_predictions_come_in_parts_that_make_the_whole(obo, monkeypatch):
    model = orderwood.fit(X, Y, hierarchy=obo, trees=5, ray="off")
    whole, text, listed = model.predict(X), io.StringIO(), io.StringIO()
    monkeypatch.setattr("orderwood.hierarchy.learners.fitted._ROWS_AT_ONCE", 50)
    assert list(map(len, model.stream(X))) == [50, 50, 50, 10]
    orderwood.write_csv(model.stream(X), text)
    orderwood.write_json(model.stream(X), listed)
    assert json.loads(listed.getvalue()) == whole.to_pylist()
    assert len(text.getvalue().splitlines()) == 161
