import csv
import io
import json
import math
from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orderwood.experiments.core import tables

TEXTS = st.text(st.sampled_from('a1 ,"\n\r\\é=-'), max_size=4)
COLUMNS = {
    "whole": (pa.int64(), st.integers(-(2**63), 2**63 - 1)),
    "float": (pa.float64(), st.floats()),
    "text, quoted": (pa.string(), TEXTS),
    "flag": (pa.bool_(), st.booleans()),
    "names": (pa.list_(pa.string()), st.lists(st.none() | TEXTS, max_size=3)),
    "nested": (pa.list_(pa.list_(pa.float64())), st.lists(st.none() | st.lists(st.floats(), max_size=2), max_size=2)),
}
ROWS = st.lists(st.fixed_dictionaries({name: st.none() | cells for name, (_, cells) in COLUMNS.items()}), max_size=6)
SCHEMA = pa.schema({name: kind for name, (kind, _) in COLUMNS.items()})


@pytest.fixture(autouse=True, scope="module")
def small_slices():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables, "_ROWS_AT_ONCE", 3)
        yield


def written(write, table):
    stream = io.StringIO(newline="")
    write(table, stream)
    return stream.getvalue()


def in_chunks(rows):
    table = pa.Table.from_pylist(rows, SCHEMA)
    return pa.concat_tables([table.slice(0, 2), table.slice(2)])


def finite(value):
    if isinstance(value, list):
        return list(map(finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


@given(ROWS)
def test_json_reads_back_with_the_same_values_and_types(rows):
    expected = [{name: finite(row[name]) for name in COLUMNS} for row in rows]
    assert repr(json.loads(written(tables.write_json, in_chunks(rows)))) == repr(expected)


@given(ROWS)
def test_csv_reads_back_with_the_same_values(rows):
    found = list(csv.DictReader(io.StringIO(written(tables.write_csv, in_chunks(rows)), newline="")))
    for cells, row in zip(found, rows, strict=True):
        assert cells["text, quoted"].removeprefix("'") == (row["text, quoted"] or "")
        assert not cells["text, quoted"].lstrip().startswith("=")
        assert repr(float(cells["float"]) if cells["float"] else None) == repr(row["float"])
        for name in ("whole", "flag", "names", "nested"):
            assert json.loads(cells[name] or "null") == finite(row[name])


def test_a_lone_empty_cell_is_still_a_row():
    assert written(tables.write_csv, pa.table({"name": ["a", None, ""]})) == 'name\na\n""\n""\n'


@pytest.mark.parametrize(
    ("value", "as_csv", "as_json"),
    [
        (datetime(2020, 1, 2, 3, 4), "2020-01-02 03:04:00", '"2020-01-02 03:04:00"'),
        (Decimal("1.5"), "1.5", "1.5"),
        ({"a": 1}, '"{""a"": 1}"', '{"a": 1}'),
    ],
)
def test_other_types_of_a_users_query_are_spelled_out(value, as_csv, as_json):
    table = pa.table({"x": [value]})
    assert written(tables.write_csv, table) == f"x\n{as_csv}\n"
    assert written(tables.write_json, table) == f'[\n{{"x": {as_json}}}\n]\n'
