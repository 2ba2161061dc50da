"""Decide where batches run: in this process, on a local Ray, or on a cluster."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from orderwood import capacity
from orderwood.errors import InputError
from orderwood.runtime.job import WORKER_BYTES, run_batches
from orderwood.runtime.monitor import Monitor
from orderwood.work import Job

if TYPE_CHECKING:
    from orderwood.runtime.pool import Pool

Batch = TypeVar("Batch")
Result = TypeVar("Result")

# About what it costs to start and stop a local Ray, and to load the kernels in its workers.
RAY_SECONDS = 6.0
_SAMPLE_SECONDS = 0.5
# Ray's own processes, and the least that its object store takes.
_RAY_BYTES = 700 << 20


def is_job_scratch(path: Path) -> bool:
    """Whether `path` lies in the working folder of a submitted Ray job, which Ray deletes afterwards."""
    return {"runtime_resources", "working_dir_files"} <= set(path.parts)


class Runtime:
    """Runs jobs. Ray is started when it is first needed, and stopped by `close`.

    Parameters
    ----------
    ray
        ``off``, ``local``, a cluster's address, or ``auto``: begin in this process, and move to a local Ray once
        the work left outweighs starting it. Inside a submitted Ray job, ``auto`` is that job's cluster.
    workers
        At most this many workers. Default: one for each core.
    """

    def __init__(self, ray: str = "auto", workers: int | None = None, monitor: Monitor | None = None) -> None:
        if workers is not None and workers < 1:
            raise InputError(f"--workers must be at least 1, not {workers}.")
        if ray == "auto" and "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ:
            ray = os.environ.get("RAY_ADDRESS", ray)
        if ray not in ("auto", "off", "local") and not ray.rpartition(":")[2].isdigit():
            raise InputError(f"--ray must be auto, off, local or a cluster's HOST:PORT, not {ray!r}.")
        self.mode, self.workers, self.monitor = ray, workers, monitor or Monitor()
        self._cores = capacity.cores()
        self._pool: Pool | None = None
        self._cleanup = ExitStack()
        self._warm: Job[Any, Any] | None = None
        self._seconds_on_job = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._pool = self._warm = None
        self._cleanup.close()

    def map(
        self, job: Job[Batch, Result], batches: Sequence[Batch], *, actors: bool = False
    ) -> Iterator[tuple[Batch, Result]]:
        """Yield each batch with its result, in any order. On Ray, by `actors` or else by a pool of tasks."""
        if not batches:
            return
        if job is not self._warm:
            job.warm_up()
            self._warm, self._seconds_on_job = job, 0.0
        done, seconds = 0, 0.0
        while done < len(batches) and not self._wants_ray(job, len(batches) - done, done, seconds):
            [result], took = run_batches(job, [batches[done]])
            yield batches[done], result
            done, seconds, self._seconds_on_job = done + 1, seconds + took, self._seconds_on_job + took
        if done < len(batches):
            yield from self._started_pool().map(job, batches[done:], actors=actors)

    def _wants_ray(self, job: Job[Any, Any], left: int, done: int, seconds: float) -> bool:
        if self.mode != "auto" or self._pool:
            return self.mode != "off"
        # A job that comes in rounds hides how much is left, so assume as much again as it has had.
        expected = max(self._seconds_on_job, seconds / done * left if seconds > _SAMPLE_SECONDS else 0)
        if expected * (1 - 1 / min(left, self.workers or self._cores)) <= RAY_SECONDS:
            return False
        # Ray maps far more addresses than it uses, so it does not start under a ulimit.
        limited = any(limit.where == capacity.ULIMIT for limit in capacity.memory_limits())
        return not limited and capacity.memory().free > _RAY_BYTES + 3 * (job.memory + WORKER_BYTES)

    def _started_pool(self) -> "Pool":
        if self._pool is None:
            from orderwood.runtime import cluster

            with self.monitor.stage("Starting Ray"):
                if self.mode in ("auto", "local"):
                    self._cleanup.enter_context(cluster.local(self.workers or self._cores))
                else:
                    self._cleanup.enter_context(cluster.joined(self.mode))
            from orderwood.runtime.pool import Pool  # after `cluster` has set what Ray reads on import

            self._pool = Pool(self.workers, self.monitor)
            self._cleanup.callback(self._pool.close)
        return self._pool
