"""What the store holds: list, open, query, export and delete runs."""

import importlib
import os
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from orderwood.errors import InputError, OrderwoodError
from orderwood.experiments.run import Run
from orderwood.experiments.settings import StorePath
from orderwood.storage import upkeep
from orderwood.storage.store import Store

# Each kind of run, and the public name of its result class.
_RESULTS = {
    "screen": "Screen",
    "compare": "Comparison",
    "permute": "PermutationTest",
    "baselines": "Baselines",
    "features": "CascadeFeatures",
}
_LISTED = "run_id, kind, dataset, status, started_at, seconds, units_computed, units_reused"


def runs(*, store: StorePath = None) -> pa.Table:
    """The runs in the store, oldest first."""
    opened = Store(store)
    query = f"SELECT {_LISTED} FROM runs ORDER BY run_id"
    listed = opened.query(query)
    if "running" in listed["status"].to_pylist():  # a store that was copied has no journals to say otherwise
        with suppress(OrderwoodError):
            opened.settle(patience=0)
            listed = opened.query(query)
    return listed


def open_run(run: Run | int | str = "last", *, store: StorePath = None) -> Run:
    """A run by its number, or the latest screen or comparison: a `Screen`, a `Comparison` and so on if it is done."""
    found = Run.open(run.store, run.run_id) if isinstance(run, Run) else Run.open(Store(store), run)
    if found.record["status"] != "done":
        return found
    result: Run = getattr(importlib.import_module("orderwood"), _RESULTS[found.record["kind"]])(
        found.store, found.run_id
    )
    return result


def sql(query: str, *, store: StorePath = None, allow_files: bool = False) -> pa.Table:
    """Query the store's views. Nothing can be changed, and no file or network is reached unless `allow_files`."""
    return Store(store).sql(query, allow_files=allow_files)


def export(
    run: Run | int | str,
    output: str | os.PathLike[str],
    *,
    table: str | None = None,
    format: str | None = None,
    store: StorePath = None,
) -> Path:
    """Write one of a run's tables as CSV, JSON or Parquet: the `format`, else what the name of `output` ends in."""
    from orderwood.experiments import tables

    path = Path(output)
    form = format or path.suffix.lstrip(".").lower()
    if form not in ("csv", "json", "parquet"):
        raise InputError(f"Cannot tell the format of {path}. End its name in .csv, .json or .parquet.")
    opened = run.store if isinstance(run, Run) else Store(store)
    if path.resolve() == opened.path:
        raise InputError(f"{path} is the store itself. Name another file.")
    with opened.reading():
        rows = open_run(run, store=store).table(table)
    tables.write_file(rows, path, form)
    return path


def delete(run: Run | int | str, *, store: StorePath = None) -> list[int]:
    """Delete a run, the runs made from it, and the training that no other run uses. Returns their numbers."""
    found = open_run(run, store=store)
    return upkeep.delete(found.store, found.run_id)


def compact(*, store: StorePath = None) -> tuple[int, int]:
    """Give the store's free space back to the disk. Returns its size in bytes before and after."""
    return upkeep.compact(Store(store))
