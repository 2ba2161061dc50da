"""A stored run, and the base of the result objects, which all answer from the store."""

import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import pyarrow as pa

from orderwood.errors import InputError
from orderwood.storage.store import Store


@dataclass(frozen=True, eq=False)
class Run:
    """One row of the `runs` view, and what belongs to it."""

    store: Store
    run_id: int

    kind: ClassVar[str | None] = None
    # What `export` writes, by name: the methods that return these tables. The first is the default.
    exports: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def open(cls, store: Store, run: int | str = "last") -> Self:
        """The run with this number, or the latest screen or comparison. A subclass takes only its kind."""
        if run == "last":
            rows = store.query("SELECT max(run_id) FROM runs WHERE kind IN ('screen', 'compare')")
            if (number := rows[0][0].as_py()) is None:
                raise InputError(f"The store {store.path} holds no screen or comparison yet.")
        elif str(run).isdecimal():
            number = int(run)
        else:
            raise InputError(f"RUN is a run's number or 'last', not {run!r}. `orderwood runs` lists them.")
        found = cls(store, number)
        kind, status = found.record["kind"], found.record["status"]
        if cls.kind is not None and kind != cls.kind:
            raise InputError(f"Run {number} is a {kind} run, and this needs a {cls.kind} run. See `orderwood runs`.")
        if cls.kind is not None and status != "done":
            raise InputError(f"Run {number} is {status}, so it has no results. `orderwood show {number}` says more.")
        return found

    @cached_property
    def record(self) -> dict[str, Any]:
        """Its columns of the `runs` view."""
        for row in self.query("SELECT * FROM runs WHERE run_id = $1").to_pylist():
            return dict(row) | {name: json.loads(row[name] or "null") for name in ("settings", "libraries", "schema")}
        raise InputError(f"The store {self.store.path} has no run {self.run_id}. `orderwood runs` lists them.")

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting that decided the answer, under the names that the Python API takes."""
        return dict(self.record["settings"])

    @property
    def command(self) -> str:
        """The shell command that repeats the run. DATA stands for data that was passed in memory."""
        record, settings = self.record, self.settings
        subject = record["parent_id"] or settings.pop("data", None) or record["source"] or "DATA"
        if record["kind"] == "compare":
            settings.setdefault("stratify", False)  # 0.1.0 never did
        return shlex.join(["orderwood", record["kind"], *map(str, _listed(subject)), *_as_options(settings)])

    def table(self, name: str | None = None) -> pa.Table:
        """One of the tables in `exports`; by default the first."""
        if not self.exports:
            raise InputError(f"Run {self.run_id} is {self.record['status']}, so it has no results.")
        method = (name or self.exports[0]).replace("-", "_")
        if method not in self.exports:
            choices = ", ".join(self.exports).replace("_", "-")
            raise InputError(f"A {self.kind} run has no table {name!r}. Its tables are: {choices}.")
        return getattr(self, method)()

    def query(self, sql: str, *parameters: Any) -> pa.Table:
        """Query the store, with the run's number as ``$1`` and `parameters` from ``$2``."""
        return self.store.query(sql, [self.run_id, *parameters])


# Settings that hold several values, and their options, which are given once for each.
_SINGULAR = {
    "classes": "class",
    "params": "param",
    "algorithms": "algorithm",
    "skip_labels": "skip_label",
    "thresholds": "threshold",
}
_NEGATABLE = ("header", "stratify")


def _listed(value: Any) -> Sequence[Any]:
    if isinstance(value, Mapping):
        return [f"{name}={item!r}" for name, item in value.items()]
    return value if isinstance(value, list) else [value]


def _as_options(settings: Mapping[str, Any]) -> list[str]:
    words = []
    for name, setting in settings.items():
        option = "--" + _SINGULAR.get(name, name).replace("_", "-")
        for value in _listed("all" if name == "keep" and setting is None else setting):
            if value is True:
                words.append(option)
            elif value is False and name in _NEGATABLE:
                words.append(f"--no-{name}")
            elif value is not None and value is not False:
                words += [option, str(value)]
    return words
