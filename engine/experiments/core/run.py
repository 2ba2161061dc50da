"""A stored run, and the base of the result objects, which all answer from the store."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, BinaryIO, ClassVar, Self, TypeVar

import pyarrow as pa

from orderwood.errors import InputError
from orderwood.experiments.core.display import Displayed
from orderwood.options import Option, Options, flag_of
from orderwood.registry import KINDS
from orderwood.storage.store import Store
from orderwood.terminal import aligned_table

Kind = TypeVar("Kind", bound="Run")

ROWS_SHOWN = 20
TABLE_FORMATS, FIGURE_FORMATS = ("csv", "json", "parquet"), ("svg", "pdf", "png")


@dataclass(frozen=True, eq=False)
class Run(Displayed):
    """One row of the `runs` view, and what belongs to it. A subclass is a kind of run.

    Attributes
    ----------
    kind
        Its name in the store, which is also that of its command.
    exports
        What `export` writes, by name: the methods that return these tables. The first is the default.
    formats
        What `export` writes beside tables, such as its figure.
    option_groups
        Those of its settings, by which `command` spells them.
    """

    store: Store
    run_id: int

    kind: ClassVar[str | None] = None
    exports: ClassVar[tuple[str, ...]] = ()
    formats: ClassVar[tuple[str, ...]] = ()
    option_groups: ClassVar[tuple[type[Options], ...]] = ()

    @classmethod
    def open(cls, store: Store, run: int | str = "last") -> Self:
        """The run with this number, or the latest that was made from no other. A subclass takes only its kind.

        For it, ``last`` passes over the runs that are neither of that kind, nor a screen or a comparison.
        """
        if run == "last":
            kinds = "AND kind IN ('screen', 'compare', $1)" if cls.kind else "AND $1 IS NULL"
            rows = store.query(f"SELECT max(run_id) FROM runs WHERE parent_id IS NULL {kinds}", [cls.kind])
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
        if self.kind is None and (kind := KINDS.find(self.record["kind"])):
            return str(kind(self.store, self.run_id).command)
        settings, known = self.settings, {n: one for group in self.option_groups for n, one in group.options().items()}
        subject, classes = self._arguments(settings)
        words = (
            known.get(name, Option("", flag=flag_of(name), default=False)).words(settings[name]) for name in settings
        )
        return _shell(self._verb, *subject, *chain.from_iterable(words), classes=classes)

    @property
    def _verb(self) -> str:
        return str(self.record["kind"])

    @property
    def has_objects(self) -> bool:
        """Whether a classifier was a Python object, for which `command` has no words."""
        return "(" in str(self.settings.get("classifier", ""))

    def _arguments(self, settings: dict[str, Any]) -> tuple[list[str], list[str]]:
        """What stands before and after the options of `command`. It is taken out of `settings`."""
        return settings.pop("data", None) or [self.record["source"] or "DATA"], []

    def follow_up(self, command: str, *classes: str) -> str:
        """A command on this run that works as printed, whatever the store and the class names."""
        store = [] if self.store.path == Store().path else ["--store", str(self.store.path)]
        return _shell(command, str(self.run_id), *store, classes=classes)

    def caveats(self) -> list[str]:
        """What to say beside the results."""
        return []

    def notes(self) -> list[str]:
        """What to say where only the main table is printed."""
        return self.caveats()

    def text(self) -> str:
        """The summary that the run's command prints, and `orderwood show`."""
        record = self.record
        about = f"Run {self.run_id}, a {record['kind']} run on {record['dataset']}, is {record['status']}."
        if not self.exports:
            units = record["units_computed"] + record["units_reused"]
            return f"{about}\nIts {units:,} finished units will not be trained again."
        return self._text(about, "", aligned_table(self.table().slice(0, ROWS_SHOWN)))

    def _text(self, *lines: str) -> str:
        cost = "Trained {units_computed:,} units and reused {units_reused:,}, in {seconds:.1f} s."
        return "\n".join([*lines, "", *self.caveats(), cost.format_map(self.record)])

    def table(self, name: str | None = None) -> pa.Table:
        """One of the tables in `exports`; by default the first."""
        if not self.exports and self.record["status"] == "done":
            raise InputError(f"Run {self.run_id} needs the package that adds {self.record['kind']} runs. Install it.")
        if not self.exports:
            raise InputError(f"Run {self.run_id} is {self.record['status']}, so it has no results.")
        method = (name or self.exports[0]).replace("-", "_")
        if method not in self.exports:
            choices = ", ".join(self.exports).replace("_", "-")
            raise InputError(f"A {self.kind} run has no table {name!r}. Its tables are: {choices}.")
        return getattr(self, method)()

    def write(self, stream: BinaryIO, form: str) -> None:
        """In one of `formats`. Unless a subclass knows better, that is the figure of its ``plot`` method."""
        self.plot().figure.savefig(stream, format=form)  # type: ignore[attr-defined]

    def query(self, sql: str, *parameters: Any) -> pa.Table:
        """Query the store, with the run's number as ``$1`` and `parameters` from ``$2``."""
        return self.store.query(sql, [self.run_id, *parameters])


def register_kind(kind: type[Kind]) -> type[Kind]:
    """Make a subclass of `Run` known to `open_run`, and so to every command that takes a run."""
    KINDS[str(kind.kind)] = kind
    return kind


def _shell(*words: str, classes: Sequence[str]) -> str:
    guard = ["--"] if any(name.startswith("-") for name in classes) else []
    return shlex.join(["orderwood", *words, *guard, *classes])
