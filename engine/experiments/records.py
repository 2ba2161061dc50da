"""What the store holds: list, open, query, export and delete runs."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from orderwood.errors import InputError, OrderwoodError
from orderwood.experiments.core.run import TABLE_FORMATS, Run
from orderwood.experiments.core.settings import StorePath
from orderwood.outputs import check_output, is_model, writing
from orderwood.registry import KINDS
from orderwood.storage import upkeep
from orderwood.storage.store import Store, copy_targets

_LISTED = "run_id, kind, dataset, status, started_at, seconds, units_computed, units_reused"


def runs(*, store: StorePath = None) -> pa.Table:
    """The runs in the store, oldest first."""
    opened = Store(store)
    query = f"SELECT {_LISTED} FROM runs ORDER BY run_id"
    listed = opened.query(query)
    if "running" in listed["status"].to_pylist():  # a store that was copied has no journals to say otherwise
        with suppress(OrderwoodError):
            opened.flush(patience=0)
            listed = opened.query(query)
    return listed


def open_run(run: Run | int | str = "last", *, store: StorePath = None) -> Run:
    """A run by its number, or the latest screen or comparison: a `Screen`, a `Comparison` and so on if it is done."""
    found = Run.open(run.store, run.run_id) if isinstance(run, Run) else Run.open(Store(store), run)
    kind = KINDS.find(found.record["kind"]) if found.record["status"] == "done" else None
    return kind(found.store, found.run_id) if kind else found


def sql(query: str, *, store: StorePath = None, allow_files: bool = False) -> pa.Table:
    """Query the store's views. Nothing can be changed, and no file or network is reached unless `allow_files`."""
    opened = Store(store)
    for target in copy_targets(query):
        check_replaceable(target, opened)
    return opened.sql(query, allow_files=allow_files)


def export(
    run: Run | int | str,
    output: str | os.PathLike[str],
    *,
    table: str | None = None,
    format: str | None = None,
    store: StorePath = None,
) -> Path:
    """Write one of a run's tables as CSV, JSON or Parquet: the `format`, else what the name of `output` ends in.

    A run may have more `formats`, such as those of its figure.
    """
    from orderwood.experiments.core import tables

    opened = run.store if isinstance(run, Run) else Store(store)
    with opened.reading():
        result, form = open_run(run, store=store), format or Path(output).suffix.lstrip(".").lower()
        if form not in (known := (*TABLE_FORMATS, *result.formats)):
            raise InputError(f"Cannot tell the format of {output}. End its name in one of .{', .'.join(known)}.")
        path = check_replaceable(output, opened)
        rows = result.table(table) if form in TABLE_FORMATS else None
    if rows is not None:
        tables.write_file(rows, path, form)
    else:
        with writing(path) as stream:
            result.write(stream, form)
    return path


def check_replaceable(output: str | os.PathLike[str], store: Store) -> Path:
    """Refuse to write over a store, a model, or a file that any run of `store` has read."""

    def inputs() -> Iterator[str]:
        for source, settings in zip(
            *store.query("SELECT source, settings FROM runs").to_pydict().values(), strict=True
        ):
            for value in (source, *json.loads(settings or "{}").values()):
                names = value if isinstance(value, list) else [value]
                yield from (name for name in names if isinstance(name, str) and Path(name).is_absolute())

    path = check_output(output, inputs())
    if is_model(path):
        raise InputError(f"{path} is a model, and was left as it is. Name another file.")
    return path


def delete(run: Run | int | str, *, yes: bool | Callable[[str], bool] = False, store: StorePath = None) -> list[int]:
    """Delete a run, the runs made from it, and the training that no other run uses. Returns the runs' numbers.

    Parameters
    ----------
    yes
        Needed where runs were made from it. A function is given a sentence that names them, and decides.
    """
    found = open_run(run, store=store)
    family = found.query(upkeep.FAMILY).to_pylist()
    if len(family) > 1:
        named = {row["run_id"]: "run {run_id} ({kind} of {dataset})".format_map(row) for row in family}
        what = f"Deleting {named.pop(found.run_id)} also deletes what was made from it: {', '.join(named.values())}."
        if not (yes(what) if callable(yes) else yes):
            raise InputError(
                f"{what} Nothing was deleted. To delete them all, give --yes (in Python, yes=True); to delete one of "
                "those alone, give its number."
            )
    return upkeep.delete(found.store, found.run_id, [row["run_id"] for row in family])


def compact(*, store: StorePath = None) -> tuple[int, int]:
    """Give the store's free space back to the disk. Returns its size in bytes before and after."""
    return Store(store).compact()
