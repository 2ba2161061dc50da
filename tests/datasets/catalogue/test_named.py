import hashlib
import threading
import tracemalloc
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

from orderwood.datasets import catalogue, generate, load
from orderwood.datasets.catalogue import entries as named
from orderwood.datasets.formats import files
from orderwood.errors import OrderwoodError
from support.tables import assert_clean, read, save, text


def sizes(dataset):
    labels = len(dataset.annotations.hierarchy) if dataset.annotations else len(set(dataset.labels))
    return *dataset.values.shape, labels


@pytest.mark.parametrize("entry", [entry for entry in catalogue() if entry.origin != "download"], ids=lambda e: e.name)
def test_the_catalogue_is_true(entry):
    dataset = load(entry.name, task=entry.task)
    assert sizes(dataset) == (entry.samples, entry.features, entry.labels)
    assert dataset.name == dataset.source == entry.name


@pytest.mark.slow
@pytest.mark.parametrize("entry", [entry for entry in catalogue() if entry.origin == "download"], ids=lambda e: e.name)
def test_the_downloads_are_the_reference_files(entry, reference):
    (path,) = (reference / "hierarchical").glob(f"{entry.name}.*arff.*")
    assert hashlib.sha256(files.unpack(path)).hexdigest() == named.REMOTES[entry.name].sha256
    assert sizes(load(path, task="hierarchy")) == (entry.samples, entry.features, entry.labels)


@pytest.mark.parametrize("make", [generate.line, generate.branching, generate.blobs, generate.wide, generate.dag])
def test_generators_are_seeded(make):
    np.testing.assert_array_equal(make(seed=1).values, make(seed=1).values)
    assert not np.array_equal(make(seed=1).values, make(seed=2).values)


def test_a_line_has_its_spacing_and_shuffled_names():
    dataset = generate.line(classes=12, samples=2000, features=3, spacing=5)
    centres = dataset.values.reshape(12, 2000, 3).mean(axis=1)
    np.testing.assert_allclose(np.linalg.norm(centres - centres[0], axis=1), 5 * np.arange(12), atol=0.15)
    assert dataset.labels.tolist() != sorted(dataset.labels)


def test_wide_data_is_made_without_a_copy():
    tracemalloc.start()
    dataset = generate.wide(rows=400, features=5000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * dataset.values.nbytes


def test_a_generated_dag_has_second_parents_only_on_request():
    assert max(map(len, generate.dag().annotations.hierarchy.parents)) == 2
    assert max(map(len, generate.dag(second_parents=0).annotations.hierarchy.parents)) == 1


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A folder on a loopback server, from which `enron` is a small table, and the requests made to it."""
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{server.server_port}/table.csv"
        monkeypatch.setitem(named.REMOTES, "enron", named.Remote(url, hashlib.sha256(text().encode()).hexdigest()))
        monkeypatch.setenv("ORDERWOOD_DOWNLOADS", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield requests
        server.shutdown()


def test_a_download_happens_once_and_again_if_the_copy_is_damaged(served, tmp_path):
    save(tmp_path, text(), "table.csv")
    assert_clean(read("enron"))
    assert_clean(read("enron"))
    assert len(served) == 1
    save(tmp_path / "cache", "damaged", "table.csv")
    assert_clean(read("enron"))
    assert len(served) == 2


def test_a_failed_download_leaves_nothing(served, tmp_path):
    with pytest.raises(OrderwoodError, match="404"):
        read("enron")
    save(tmp_path, text() + "1,2,3,late\n", "table.csv")
    with pytest.raises(OrderwoodError, match="checksum"):
        read("enron")
    assert not list((tmp_path / "cache").iterdir())
