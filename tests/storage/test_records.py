import csv
import json
import shlex

import duckdb
import numpy as np
import pyarrow.parquet
import pytest

import orderwood
from orderwood.storage import flushing
from orderwood.storage.store import Store
from orderwood.storage.writer import RunWriter
from support.commands import answers, run

NAMES = ["-1", "=1+1", "@x", "it's"]


@pytest.fixture
def screened():
    rng = np.random.default_rng(0)
    values = np.repeat(np.arange(4.0), 12)[:, None] * 6 + rng.normal(size=(48, 2))
    return orderwood.screen(values, np.repeat(NAMES, 12), repeats=2, ray="off")


def test_the_views_have_their_documented_columns_in_a_plain_client(screened, store):
    documented = {
        "runs": "run_id kind dataset status settings started_at seconds units_computed units_reused version",
        "cascades": "run_id length classes sensitivities min_sensitivity",
        "cascade_counts": "run_id length kept found complete exact",
        "pair_rates": "run_id first_class second_class true_class second_rate",
        "comparisons": "run_id algorithm pooled_ap pooled_auprc mean_auprc mean_auc seconds",
    }
    with duckdb.connect(store, read_only=True) as client:
        for view, columns in documented.items():
            assert set(columns.split()) <= set(client.table(view).columns)
        [(tags,)] = client.sql("SELECT tags FROM duckdb_databases() WHERE NOT internal").fetchall()
    assert tags["storage_version"].startswith("v1.4.0")


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM run_log",
        "COPY runs TO '{folder}/leak.csv'",
        "FROM read_text('{folder}/private.txt')",
        "ATTACH '{folder}/leak.duckdb'",
        "SET enable_external_access = true",
        "SELEC 1",
    ],
)
def test_sql_changes_nothing_and_reaches_no_file(screened, tmp_path, query):
    (tmp_path / "private.txt").write_text("private")
    with pytest.raises(orderwood.InputError):
        orderwood.sql(query.format(folder=tmp_path))
    assert not list(tmp_path.glob("leak*"))
    assert orderwood.runs().num_rows == 1


def test_sql_reaches_files_when_allowed(screened, tmp_path):
    orderwood.sql(f"COPY (SELECT kind FROM runs) TO '{tmp_path}/kinds.csv'", allow_files=True)
    assert (tmp_path / "kinds.csv").read_text() == "kind\nscreen\n"


def test_json_and_parquet_are_exact_and_csv_is_inert(screened, tmp_path):
    expected = screened.cascades().to_pylist()
    assert json.loads(orderwood.export("last", tmp_path / "a.json").read_text()) == expected
    assert pyarrow.parquet.read_table(orderwood.export(1, tmp_path / "a.parquet")).to_pylist() == expected
    with orderwood.export(1, tmp_path / "a.csv").open() as stream:
        assert [json.loads(row["classes"]) for row in csv.DictReader(stream)] == [row["classes"] for row in expected]
    with orderwood.export(1, tmp_path / "b.csv", table="class-sizes").open() as stream:
        assert [row["class"] for row in csv.DictReader(stream)] == ["-1", "'=1+1", "'@x", "it's"]


def test_delete_and_compact_give_space_back_and_spare_shared_training(store):
    data = orderwood.datasets.generate.line(19, 10, 2)
    for options in ({"keep": 10}, {"keep": None}, {"keep": 10, "seed": 1}):
        orderwood.screen(data, repeats=2, ray="off", **options)
    kept, before = answers(store, 1), store.stat().st_size
    assert orderwood.delete(2) + orderwood.delete("last") == [2, 3]
    assert orderwood.compact()[1] == store.stat().st_size < before / 2
    assert answers(store, 1) == kept
    assert orderwood.sql("SELECT count(*) FROM units")[0][0].as_py() == 171 * 2 + 2  # the pairs, geometry and search
    again = orderwood.screen(data, repeats=2, keep=10, ray="off")
    assert (again.run_id, again.record["units_computed"]) == (4, 0)


@pytest.mark.parametrize(
    "words",
    [
        "screen line --keep all --repeats 2 --folds 3 --seed 5 --scale pair --param C=0.5 --max-length 3",
        "screen optdigits --class 1 --class 2 --class 7 --reclassify --classifier knn --param weights=distance",
        "compare glass --trees 5 --folds 2 --algorithm baseline --algorithm label-vs-rest",
    ],
)
def test_show_prints_a_command_that_repeats_the_run(store, words):
    run(*words.split(), "--ray", "off")
    command = shlex.split(run("show", "last")[0].rpartition("Repeat:")[2])
    run(*command[1:])
    first, second = (orderwood.open_run(number).record for number in (1, 2))
    assert second["units_computed"] == 0
    assert (first["settings"], first["data_digest"]) == (second["settings"], second["data_digest"])
    assert answers(store, 1) == answers(store, 2)


def test_the_log_of_runs_is_gathered_now_and_then_and_loses_nothing(store, monkeypatch):
    monkeypatch.setattr(flushing, "_RUNS_BETWEEN_REWRITES", 4)
    running = RunWriter(Store(store), {"kind": "screen", "dataset": "0"})
    running.flush()
    for number in range(1, 9):
        RunWriter(Store(store), {"kind": "screen", "dataset": str(number)}).finish()
    assert running.finish() == 1
    listed = orderwood.runs().select(["run_id", "dataset", "status"]).to_pylist()
    assert listed == [{"run_id": number + 1, "dataset": str(number), "status": "done"} for number in range(9)]
    assert Store(store).query("SELECT DISTINCT row_group_id FROM pragma_storage_info('run_log')").num_rows <= 4
