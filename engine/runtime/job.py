"""Run a job's batches in this process."""

import sys
import time
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from orderwood.work import Job

Result = TypeVar("Result")

# Python, NumPy, numba and the compiled kernels.
WORKER_BYTES = 300 << 20


@lru_cache(1)
def _thread_pools(modules: int) -> ThreadpoolController:
    """A new module may have brought a library with threads of its own."""
    return ThreadpoolController()


def run_batches(job: Job[Any, Result], batches: Sequence[Any]) -> tuple[list[Result], float]:
    """The batches' results and the seconds they took, on one thread so that no result depends on the cores."""
    with _thread_pools(len(sys.modules)).limit(limits=1):
        started = time.perf_counter()
        return [job.run(batch) for batch in batches], time.perf_counter() - started
