import os
from pathlib import Path

import pytest
from hypothesis import settings

from orderwood.runtime import monitor

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference():
    """The folder of public reference data."""
    folder = os.environ.get("ORDERWOOD_REFERENCE_DATA")
    if not folder:
        pytest.skip("ORDERWOOD_REFERENCE_DATA is not set")
    return Path(folder)


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    """The default store of each test."""
    path = tmp_path / "store.duckdb"
    monkeypatch.setenv("ORDERWOOD_STORE", str(path))
    return path


@pytest.fixture(autouse=True)
def fresh_notices():
    monitor.LOGGED.clear()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("release"):
            item.add_marker("slow")


@pytest.fixture
def anndata():
    import pandas as pd

    with pd.option_context("future.infer_string", False):  # its writer does not take Arrow's strings
        yield pytest.importorskip("anndata")
