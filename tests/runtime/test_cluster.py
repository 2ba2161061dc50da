import re
import subprocess
from contextlib import suppress
from importlib.metadata import version

import pytest

import orderwood
from orderwood.storage.journal import Journal
from support.cluster import HEAD, Cluster
from support.commands import answers, finish, lay_out, offline, require_namespaces, run, start, wait_for

# A classifier that takes its time, so that there is a run for nodes to join and leave.
SCREEN = ["screen", "optdigits", "--classifier", "random-forest", "--param", "n_estimators=3", "--repeats", "2"]
COMPARE = ["compare", "dag", "--trees", "100", "--folds", "5"]


@pytest.fixture
def cluster(tmp_path, tmp_path_factory):
    require_namespaces()
    made = Cluster(tmp_path_factory.mktemp("cluster"), private=tmp_path)
    yield made
    made.close()


def units_done(store):
    """With those still in the journal, since a busy machine flushes them seldom."""
    with suppress(orderwood.OrderwoodError):
        flushed = orderwood.sql("SELECT max(units_computed) FROM runs WHERE status = 'running'", store=store)[0][0]
        waiting = (rows.num_rows for journal in Journal.beside(store) for rows in journal.rows("units"))
        return (flushed.as_py() or 0) + sum(waiting)


def workers_named(notices):
    return set(re.findall(r"([\d.]+) did", notices))


@pytest.mark.release
def test_three_nodes_share_both_experiments_and_the_loss_of_one_changes_no_row(cluster, store, tmp_path):
    alone = tmp_path / "alone.duckdb"
    for experiment in (COMPARE, SCREEN):
        run(*experiment, "--ray", "off", "--store", alone)
    addresses = {cluster.add_node("--include-dashboard=false"), cluster.add_node(), cluster.add_node()}

    _, notices = run(*COMPARE, "--ray", HEAD, prefix=cluster.prefix())
    assert answers(store) == answers(alone, 1)
    assert workers_named(notices) == addresses

    driver = start(*SCREEN, "--ray", HEAD, prefix=cluster.prefix())
    wait_for(lambda: (units_done(store) or 0) >= 30 or driver.poll() is not None, "a third of the training")
    cluster.nodes[2].kill()
    _, notices = finish(driver)
    assert answers(store) == answers(alone, 2)
    assert "A worker on the node 10.213.0.3 was lost" in notices
    assert workers_named(notices) == addresses


@pytest.mark.slow
def test_a_node_that_joins_late_gets_work(cluster, store):
    cluster.add_node("--include-dashboard=false")
    driver = start(*SCREEN[:-1], "12", "--ray", HEAD, prefix=cluster.prefix())
    wait_for(lambda: units_done(store), "the training to begin")
    late = cluster.add_node()
    assert late in workers_named(finish(driver)[1])


@pytest.mark.slow
def test_a_node_with_other_code_under_the_same_version_and_a_wrong_token_are_explained(cluster):
    cluster.add_node("--include-dashboard=false")
    _, error = run(*SCREEN, "--ray", HEAD, prefix=cluster.prefix(RAY_AUTH_TOKEN="wrong"), expect=1)
    assert "token" in error.lower()
    assert "Traceback" not in error

    edited = lay_out(cluster.folder / "edited")
    with (edited / "orderwood" / "ordinal" / "table.py").open("a") as file:
        file.write("PATCHED = True\n")
    address = cluster.add_node(PYTHONPATH=edited)
    _, error = run(*SCREEN, "--ray", HEAD, prefix=cluster.prefix(), expect=1)
    assert f"The Ray node {address} has Orderwood {version('orderwood')}, with other code" in error


@pytest.mark.slow
def test_a_node_without_orderwood_is_named(cluster):
    cluster.add_node("--include-dashboard=false")
    (cluster.folder / "sitecustomize.py").write_text("import sys\nsys.modules['orderwood'] = None\n")
    address = cluster.add_node(PYTHONPATH=cluster.folder)
    _, error = run(*SCREEN, "--ray", HEAD, prefix=cluster.prefix(), expect=1)
    assert f"The Ray node {address} has no Orderwood" in error


@pytest.mark.slow
def test_a_submitted_job_uses_its_cluster_and_keeps_the_store_out_of_its_working_folder(cluster, store, tmp_path):
    addresses = {cluster.add_node(), cluster.add_node()}
    (tmp_path / "job").mkdir()
    (tmp_path / "job" / "notes.txt").write_text("")

    def submit(*words):
        options = ["--address", "http://127.0.0.1:8265", "--working-dir", tmp_path / "job"]
        command = [*cluster.prefix(), "ray", "job", "submit", *options, "--", "orderwood", *words]
        return subprocess.run(command, capture_output=True, text=True, timeout=300).stdout

    assert "would be deleted with this Ray job's working folder" in submit(*SCREEN, "--store", "here.duckdb")
    assert workers_named(submit(*SCREEN, "--store", store)) == addresses
    submit(*COMPARE, "--store", store)
    assert orderwood.runs().select(["kind", "status"]).to_pydict() == {
        "kind": ["screen", "compare"],
        "status": ["done", "done"],
    }


def test_an_address_that_does_not_answer_is_refused_and_leaves_no_run():
    _, error = run("screen", "line", "--ray", "127.0.0.1:6379", prefix=offline(), expect=2)
    assert "No Ray cluster answers at 127.0.0.1:6379" in error
    assert orderwood.runs().num_rows == 0
