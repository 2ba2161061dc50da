import gzip

import numpy as np
import pandas as pd
import pytest

import orderwood
from support.commands import run
from support.reports import read

TERMS = {"P:0": "", "P:1": "P:0", "P:2": "P:1", "P:3": "P:0", "P:9": "P:3", "F:0": "", "F:1": "F:0", "F:2": "F:0"}
OBO = "".join(
    f"[Term]\nid: {term}\nnamespace: {term[0]}\nalt_id: old{term}\n" + f"is_a: {parent}\n" * bool(parent)
    for term, parent in TERMS.items()
)
TRUTH = "a\tP:2\na\tF:1\nb\tP:3\nc\tF:2\nd\tP:1\n"
LINES = "a\tP:2\t0.9\na\tF:1\t0.8\nb\tP:9\t0.6\nb\tF:1\t1\nc\tF:1\t0.3\n"
SAVED = {
    "spaces": LINES.replace("\t", "  "),
    "commas": "protein,term,score\n" + LINES.replace("\t", ","),
    "quoted": "".join('"{}","{}",{}\n'.format(*line.split()) for line in LINES.splitlines()),
    "decimal commas": LINES.replace("\t", ";").replace(".", ","),
    "cafa": "AUTHOR the team\nMODEL 1\nKEYWORDS sequence alignment, machine learning.\n" + LINES + "END\n",
    "windows": ("\ufeff" + LINES.replace("\n", "\r\n") + "\r\n").encode(),
    "old mac": LINES.replace("\n", "\r").rstrip(),
    "utf-16": LINES.encode("utf-16"),
    "repeats": "a\tP:2\t0.1\n" + LINES + "a\tP:1\t0.2\n",
    "other IDs": LINES.replace("P:2", "oldP:2"),
    "notes": "# a comment\n" + LINES.replace("\n", "\tnote\n"),
}


@pytest.fixture
def evaluate(tmp_path):
    (tmp_path / "go.obo").write_text(OBO)
    (tmp_path / "truth.tsv").write_text(TRUTH)

    def evaluate(*contents, name="tool.tsv", **options):
        paths = [tmp_path / f"{at or ''}{name}" for at in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        files = {"hierarchy": tmp_path / "go.obo", "annotations": tmp_path / "truth.tsv"}
        return orderwood.evaluate(predictions=paths, **files | options)

    return evaluate


def test_a_file_becomes_a_comparison_with_each_namespace_scored_apart(evaluate, tmp_path):
    result = evaluate(LINES)
    function, process = result.namespace_scores().to_pylist()
    assert [function[name] for name in ("algorithm", "examples", "fmax", "coverage")] == ["tool.tsv", 2, 2 / 3, 1]
    assert [process[name] for name in ("examples", "fmax", "coverage")] == pytest.approx([3, 12 / 17, 2 / 3])
    assert result.ranking()["fmax"].to_pylist() == pytest.approx([(2 / 3 + 12 / 17) / 2])
    cells = orderwood.sql("SELECT label, confidence, truth FROM confidences WHERE example = 'b' ORDER BY label")
    assert cells.to_pydict() == {
        "label": ["F:0", "F:1", "P:0", "P:3", "P:9"],
        "confidence": pytest.approx([1, 1, 0.6, 0.6, 0.6]),
        "truth": [False, False, True, True, False],
    }
    assert (result.truth().sum(), np.count_nonzero(result.confidences())) == (11, 12)
    assert run(*result.command.split()[1:])[0].splitlines()[1:] == result.text().splitlines()[1:]


@pytest.mark.parametrize("saved", SAVED)
def test_a_file_as_people_save_it_scores_like_a_clean_one(evaluate, saved):
    result = evaluate(LINES, SAVED[saved], resamples=0)
    assert np.array_equal(result.confidences("tool.tsv"), result.confidences("1tool.tsv"))
    assert not any("Set aside" in notice for notice in result.record["notices"])


def test_unknown_proteins_and_terms_are_counted(evaluate):
    result = evaluate(gzip.compress((LINES + "x\tP:1\t1\nx\tP:2\t1\na\tQ:1\t1\n").encode()), name="tool.tsv.gz")
    expected = "2 lines of 1 ID not in the annotations ('x'); 1 line of 1 term not in go.obo ('Q:1')"
    assert f"Set aside in tool.tsv.gz: {expected}." in result.record["notices"]
    assert np.array_equal(result.confidences(), evaluate(LINES).confidences())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("AUTHOR x\n\n" + LINES + "d\tP:1\t1.01\n", "line 8: the score '1.01' is not a number from 0 to 1"),
        (LINES + "d\tP:1\t-0.2\n", "line 6"),
        ("d\tP:1\tnan\n" + LINES, "line 1: the score 'nan'"),
        (LINES + "d\tP:1\n", "line 6 has 2 cells"),
        (LINES * 100_000 + "d\tP:1\t7\n", "line 500001"),
        ("P:1\ta\t0.5\n", "No ID of tool.tsv"),
        ("a\tQ:1\t0.5\n", "No term of tool.tsv"),
        (f"MODEL 1\n{LINES}MODEL 2\n{LINES}", "several MODELs"),
        ("", "no data"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_explained_and_leaves_no_run(evaluate, content, message, store):
    with pytest.raises(orderwood.InputError, match=message):
        evaluate(content)
    assert not store.exists()


def test_information_accretion_is_read_from_a_file(evaluate, tmp_path):
    (ia := tmp_path / "ia.tsv").write_text("P:1\t1\nP:2\t2\nP:3\t0\nP:9\t4\nF:1\t3\n")
    result = evaluate(LINES, ia=ia)
    assert result.namespace_scores()["smin"].to_pylist() == pytest.approx([0, 1 / 3])
    assert "1 true term with no information accretion in ia.tsv will weigh 0." in result.record["notices"]
    for content, message in (("X:1\t1\n", "no label"), ("P:1\t1\nP:1\t2\n", "two values"), ("P:1\t-1\n", "line 1")):
        ia.write_text(content)
        with pytest.raises(orderwood.InputError, match=message):
            evaluate(LINES, ia=ia)


def simulated(tmp_path, seed, *signals):
    stream, leaves = np.random.default_rng(seed), ["P:2", "P:9", "F:1", "F:2"]
    truth = stream.random((80, 4)) < 0.4
    (tmp_path / "truth.tsv").write_text("".join(f"e{row}\t{leaves[at]}\n" for row, at in np.argwhere(truth)))
    scores = (signal * truth + (1 - signal) * stream.random(truth.shape) for signal in signals)
    return ["".join(f"e{row}\t{leaves[at]}\t{one:.3f}\n" for (row, at), one in np.ndenumerate(own)) for own in scores]


@pytest.mark.parametrize("measure", ["fmax", "weighted-fmax", "smin", "pooled-ap"])
def test_the_chosen_measure_decides_and_a_real_gap_is_clear(evaluate, tmp_path, measure):
    result = evaluate(*simulated(tmp_path, 0, 0.0, 0.45), rank_by=measure)
    best, other = result.ranking().to_pylist()
    assert (best["algorithm"], best["beats"]) == ("1tool.tsv", ["tool.tsv"])
    assert other["behind_best"] == pytest.approx(abs(best[result.measure] - other[result.measure]))
    assert "1tool.tsv is clearly ahead of tool.tsv." in result.summary()


def test_equally_good_files_are_seldom_told_apart(evaluate, tmp_path):
    results = [evaluate(*simulated(tmp_path, seed, 0.2, 0.2), resamples=200) for seed in range(20)]
    assert sum(any(result.ranking()["beats"].to_pylist()) for result in results) <= 2


def test_the_report_has_both_curves_of_each_namespace_and_keeps_names_as_text(evaluate, tmp_path):
    result = evaluate(*simulated(tmp_path, 0, 0.1, 0.4), name="_<b>$x^$.tsv")
    page, _ = read(orderwood.report(result, tmp_path / "page.html"))
    figures = page.select("#namespaces figure")
    assert len(figures) == 4
    assert all(" _<b>$x^$.tsv" in figure.text.replace("\u200b", " ") for figure in figures)
    assert "Smin" in page.select_one("#methods .paragraph").text
    assert "forest" not in page.select_one("#methods .paragraph").text


def test_every_value_is_cafaevals(reference):
    folder = reference / "cafa"
    files = {"hierarchy": folder / "go-basic.obo.gz", "annotations": folder / "truth.tsv", "ia": folder / "ia.tsv"}
    result = orderwood.evaluate(predictions=folder / "goPredSim.tsv.gz", **files)
    scores, ours = result.namespace_scores().to_pandas(), result.namespace_curves().to_pandas()
    expected = [[0.451, 0.411, 20.392], [0.600, 0.520, 7.639], [0.558, 0.548, 8.708]]
    assert scores[["fmax", "weighted_fmax", "smin"]].round(3).to_numpy().tolist() == expected
    theirs = pd.read_csv(folder / "cafaeval-results.tsv", sep="\t").sort_values(["ns", "tau"])
    assert ours.namespace.tolist() == theirs.ns.tolist()
    plain = {"tau": ours.threshold, "mi": ours.fp, "ru": ours.fn, "s": np.hypot(ours.fp, ours.fn)}
    plain |= {"mi_w": ours.misinformation, "ru_w": ours.uncertainty, "s_w": ours.s}
    for end, start, fp, fn in (("", "", ours.fp, ours.fn), ("_w", "weighted_", ours.misinformation, ours.uncertainty)):
        names = {"tp": "tp", "pr": "precision", "rc": "recall", "cov": "coverage", "f": "f"}
        own = {short: ours[start + name] for short, name in names.items()} | {"fp": fp, "fn": fn}
        own |= {
            "n": own["cov"] * scores.examples.repeat(99).to_numpy(),
            "f_micro": 2 * own["tp"] / (2 * own["tp"] + fp + fn),
        }
        own |= {"pr_micro": own["tp"] / (own["tp"] + fp), "rc_micro": own["tp"] / (own["tp"] + fn)}
        plain |= {name + end: values for name, values in own.items()}
    assert pd.DataFrame(plain)[theirs.columns[2:]].to_numpy() == pytest.approx(
        theirs.iloc[:, 2:].to_numpy(), abs=0.000501
    )
