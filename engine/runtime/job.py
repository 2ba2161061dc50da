"""Run a job's batches in this process."""

import time
from collections.abc import Sequence
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from orderwood.work import Job

Result = TypeVar("Result")

# Python, NumPy, numba and the compiled kernels.
WORKER_BYTES = 300 << 20


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def run_batches(job: Job[Any, Result], batches: Sequence[Any]) -> tuple[list[Result], float]:
    """The batches' results and the seconds they took, on one thread so that no result depends on the cores."""
    with _thread_pools().limit(limits=1):
        started = time.perf_counter()
        return [job.run(batch) for batch in batches], time.perf_counter() - started
