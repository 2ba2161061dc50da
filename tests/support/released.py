"""The files that releases wrote, and what they answered then."""

import gzip
import json

import orderwood
from support.commands import ROOT

FIXTURES = ROOT / "tests" / "fixtures"
FIRST = FIXTURES / "store-1-model-1"


def unpack(folder, store):
    """Put the folder's store at `store`, and return its answers."""
    store.write_bytes(gzip.decompress((folder / "store.duckdb.gz").read_bytes()))
    return json.loads(gzip.decompress((folder / "answers.json.gz").read_bytes()))


def rows(store, view, columns="*"):
    table = orderwood.sql(f"SELECT {columns} FROM {view} ORDER BY ALL", store=store)
    return json.loads(json.dumps(table.to_pydict(), default=str))


def checked(store):
    return list(orderwood.open_run(1, store=store).check(["c1", "c0", "c2"]).sensitivities)


def assert_whole(store, expected, views=None):
    for view in views or expected["views"]:
        columns = expected["views"][view]
        assert rows(store, view, ", ".join(f'"{name}"' for name in columns)) == columns, view
    assert checked(store) == expected["check"]
