"""The one path of every experiment: look units up, run the missing ones, and store the run."""

import json
import os
import platform
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from importlib.metadata import version
from typing import Any

import numpy as np
import pyarrow as pa

from orderwood import capacity
from orderwood.datasets.schema.schema import Schema
from orderwood.errors import InputError, OrderwoodError
from orderwood.experiments.core.columns import table_of, text_column
from orderwood.experiments.core.derived import Recorder, Write, replay
from orderwood.experiments.core.settings import Resources
from orderwood.jit.progress import compile_progress
from orderwood.keys import digest
from orderwood.runtime.monitor import Monitor
from orderwood.runtime.runtime import Runtime, is_job_scratch
from orderwood.sources import source_digest
from orderwood.storage.store import Store
from orderwood.storage.writer import RunWriter
from orderwood.work import Job, Spec, Unit, run_units

_LIBRARIES = ("numpy", "numba", "scipy", "scikit-learn", "ray", "duckdb", "pyarrow")
_RECALL_BYTES = 1 << 27
_UNITS_PER_ENTRY = 1 << 20


class Session:
    """One run in progress. Bad input is best refused before `recording`, but leaves no run behind either way."""

    run_id: int

    def __init__(self, resources: Resources | None = None) -> None:
        resources = resources or Resources()
        self.monitor = Monitor(resources.progress)
        self.runtime = Runtime(resources.ray, resources.workers, self.monitor)
        self.actors = partial(self.runtime.map, actors=True)
        self.store = Store(resources.store, self.monitor.say)
        if is_job_scratch(self.store.path):
            raise InputError(
                f"The store {self.store.path} would be deleted with this Ray job's working folder. "
                "Give --store, or ORDERWOOD_STORE, an absolute path on a disk that lasts."
            )

    @contextmanager
    def recording(
        self,
        kind: str,
        dataset: str,
        settings: Mapping[str, Any],
        *,
        source: str | None = None,
        schema: Schema | None = None,
        data_digest: bytes | None = None,
        parent_id: int | None = None,
    ) -> Iterator[RunWriter]:
        """Record a run around the block; afterwards `run_id` is its number."""
        self.writer = RunWriter(
            self.store,
            {
                "kind": kind,
                "dataset": dataset,
                "settings": json.dumps(settings, default=_plain),
                "version": version("orderwood"),
                "libraries": _libraries(),
                "source": source,
                "schema": schema and json.dumps(schema.recorded()),
                "data_digest": data_digest.hex() if data_digest else None,
                "parent_id": parent_id,
                "notices": self.monitor.notices,
                "units_computed": 0,
                "units_reused": 0,
            },
        )
        try:
            self.writer.flush()
            with self.runtime, compile_progress(self.monitor.stage):
                yield self.writer
        except InputError:
            self.writer.abandon("refused")
            raise
        except Exception as error:
            explained = OrderwoodError(capacity.out_of_memory()) if capacity.is_lack_of_memory(error) else error
            self.monitor.notices.append(str(explained))
            self.writer.abandon("failed")
            if explained is error:
                raise
            raise explained from error
        except BaseException:
            self.writer.abandon("interrupted")
            raise
        with self.monitor.stage("Storing"):
            self.run_id = self.writer.finish()

    def train(
        self,
        job: Job[list[Spec], list[bytes]],
        units: Sequence[Unit[Spec]],
        report: Callable[[float], None],
        places: pa.Table | None = None,
    ) -> Iterator[tuple[Unit[Spec], bytes]]:
        """Yield every unit with its result, in any order, training only those that the memo lacks.

        `report` is told the share of those that is done. `places` has a row of `run_units` for each unit, by which
        the run finds it again.
        """
        keys = [unit.key or os.urandom(16) for unit in units]
        self._claim(keys, places)
        missing = set(range(len(units)))
        for at, result in self._recall(keys):
            missing.remove(at)
            self.writer.record["units_reused"] += 1
            yield units[at], result
        done = 0
        for batch, results in run_units(job, units, sorted(missing), self.actors):
            self.writer.record["units_computed"] += len(batch)
            self.writer.write_units([keys[at] for at in batch], results)
            report((done := done + len(batch)) / len(missing))
            yield from zip((units[at] for at in batch), results, strict=True)

    def derive(self, inputs: bytes, work: Callable[[Write], None], units: Sequence[Unit[Any]] = ()) -> None:
        """Write the rows that `work` writes, such as those of a search. They are a unit too, unless they are many.

        `inputs` is a digest of all that decides them beside the code, and `units` are those that `work` would train.
        """
        keys = [unit.key or os.urandom(16) for unit in units]
        key = digest("derived", source_digest(), _libraries(), inputs, b"".join(keys))
        if stored := self.store.recall([key]).get(key):
            self._claim([key, *keys])
            if len(self.store.sizes([key, *keys])) == len({key, *keys}):
                self.writer.record["units_reused"] += len(keys)
                replay(stored, self.writer.write)
                return
        recorder = Recorder(self.writer.write)
        work(recorder.write)
        if packed := recorder.packed() or stored:
            self._claim([key])
            self.writer.write_units([key], [packed])

    def remembered(self, key: bytes, work: Callable[[], bytes], part: str) -> bytes:
        """A result that is no training, kept in the memo as the run's `part`."""
        self._claim([key], table_of({"part": text_column([part])}))
        if (result := self.store.recall([key]).get(key)) is None:
            self.writer.write_units([key], [result := work()])
        return result

    def adopt(self, results: Sequence[bytes], places: pa.Table) -> None:
        """Keep results that were computed elsewhere as the run's units."""
        keys = [digest("adopted", result) for result in results]
        self._claim(keys, places)
        by_key = dict(zip(keys, results, strict=True))
        for key in self.store.sizes(list(by_key)):
            del by_key[key]
        if by_key:
            self.writer.write_units(list(by_key), list(by_key.values()))

    def _claim(self, keys: Sequence[bytes], places: pa.Table | None = None) -> None:
        """Note the units that the run rests on. `delete` flushes every journal first, so from now on it spares them."""
        for start in range(0, len(keys), _UNITS_PER_ENTRY):
            column = pa.array(keys[start : start + _UNITS_PER_ENTRY], pa.binary())
            rows = pa.table({"key": column}) if places is None else places.slice(start, len(column))
            self.writer.write("run_units", rows if places is None else rows.append_column("key", column))

    def _recall(self, keys: Sequence[bytes]) -> Iterator[tuple[int, bytes]]:
        """The stored results, fetched in portions of bounded size."""
        sizes = self.store.sizes(keys)
        known = [at for at, key in enumerate(keys) if key in sizes]
        portion_of = np.cumsum([sizes[keys[at]] for at in known]) // _RECALL_BYTES
        for portion in np.split(np.array(known, int), np.flatnonzero(np.diff(portion_of)) + 1) if known else ():
            results = self.store.recall([keys[at] for at in portion])
            yield from ((at, results[keys[at]]) for at in portion.tolist() if keys[at] in results)


@cache
def _libraries() -> str:
    return json.dumps({"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES})


def _plain(value: object) -> object:
    """A setting that JSON has no form for."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return os.fspath(value) if isinstance(value, os.PathLike) else repr(value)
