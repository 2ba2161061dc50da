import numpy as np
import pytest

import orderwood
from orderwood.datasets import generate
from orderwood.ordinal.cascades.enrichment import Merits
from support.commands import run
from support.reports import read

PLACES = np.repeat(range(4), 20)


def test_the_score_and_the_p_value_are_those_of_their_definition():
    values = np.random.default_rng(0).normal(size=(80, 12)) + np.outer(PLACES, np.linspace(0, 0.5, 12))
    parts = PLACES <= 2, PLACES >= 1, PLACES >= 0
    first, second, whole = (np.corrcoef(values[own].T, PLACES[own])[-1, :-1] for own in parts)
    pairs = np.minimum(*(np.add.outer(half * whole, half * whole) / 2 for half in (first, second)))
    merits = Merits.of(values, PLACES, 0)
    tests = [merits.test(np.array([7, 9]), 9999, seed) for seed in range(40)]
    assert tests[0].score == pytest.approx(np.sqrt(pairs[7, 9]))
    assert np.mean([test.p_value for test in tests]) == pytest.approx(np.mean(pairs >= pairs[7, 9]), rel=0.1)


def test_neither_high_expression_nor_markers_of_one_end_beat_random_sets():
    random, levels = np.random.default_rng(0), np.geomspace(0.05, 50, 2000)
    rates = levels * np.exp(np.outer(PLACES, random.normal(0, 0.1, 2000)))
    markers = np.arange(1000, 1400, 20)
    rates[:, markers] = levels[markers] * np.where(PLACES == 3, 9, 1)[:, None]
    merits = Merits.of(np.log1p(random.poisson(rates)), PLACES, 0)
    for pool in (np.arange(2000), np.arange(1600, 2000)):
        tests = [merits.test(random.choice(pool, 30, replace=False), 999, seed) for seed in range(400)]
        assert 0.01 < np.mean([test.p_value <= 0.05 for test in tests]) <= 0.08
    assert merits.test(markers, 999, 0).p_value > 0.05


def test_a_planted_set_ranks_first_with_the_sensitivity_of_a_screen_on_its_genes():
    random = np.random.default_rng(0)
    values = random.normal(size=(80, 400))
    sets = {f"set {at}": [f"x{gene}" for gene in random.choice(range(10, 400), 12)] for at in range(30)}
    sets |= {"planted": [f"X{gene}" for gene in range(10)] + ["absent"], "lost": ["x1", "nowhere"]}
    options = {"repeats": 2, "ray": "off"}
    silent = orderwood.gene_sets(orderwood.screen(values, PLACES, **options), list("0123"), gmt=sets, data=values)
    assert silent.caveats()[0].startswith("No set beats")
    values[:, :10] += PLACES[:, None]
    screen = orderwood.screen(values, PLACES, **options)
    result = orderwood.gene_sets(screen, list("3210"), gmt=sets, data=values, ray="off")
    first, *_, last = result.scores().to_pylist()
    assert (first["name"], first["genes"], first["found"], first["fdr"] < 0.01) == ("planted", 11, 10, True)
    assert (last["name"], last["found"], last["score"]) == ("lost", 1, None)
    alone = orderwood.screen(values[:, :10], PLACES, **options).check(list("3210"))
    assert first["sensitivities"] == pytest.approx(alone.rates.diagonal().tolist())
    again = orderwood.gene_sets(screen, list("3210"), gmt=sets, data=values, ray="off")
    assert (again.record["units_computed"], again.scores()) == (0, result.scores())
    with pytest.raises(orderwood.InputError, match="as in 'TP53', and the data as in 'x0'"):
        orderwood.gene_sets(screen, gmt={"other names": ["TP53"]}, data=values)


def test_the_command_reads_a_gmt_file_and_has_its_figure_and_place_in_the_report(tmp_path):
    genes, gmt = generate.counts().feature_names, tmp_path / "sets.gmt"
    lines = [f"<b>${at}$\t\t" + "\t".join(genes[at * 30 : at * 30 + 30]) + "\t\t" for at in range(3)]
    gmt.write_text("\r\n".join([*lines, "", lines[0]]), encoding="utf-16")
    run("screen", "counts", "--repeats", 1)
    assert "30/30" in run("gene-sets", "last", "--gmt", gmt, "-o", tmp_path / "sets.svg")[0]
    assert "&lt;b&gt;$0$" in (tmp_path / "sets.svg").read_text()
    result = orderwood.open_run(2)
    page = read(orderwood.report(result, tmp_path / "page.html"))[0]
    assert page.select("#gene-sets svg")
    assert f"--gmt {gmt}" in result.command
    assert result.command.replace("gene-sets 1", "gene-sets last") in page.select_one("#methods").text
    for text, problem in (("a,b,c,d", "with tabs"), ("a\t\tx\na\t\ty", "a second set"), ("\n", "no gene sets")):
        gmt.write_text(text)
        assert problem in run("gene-sets", 1, "--gmt", gmt, expect=2)[1]
    assert "--gmt takes" in run("gene-sets", 1, expect=2)[1]
