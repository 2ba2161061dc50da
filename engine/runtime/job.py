"""What the runtime runs."""

import time
from collections.abc import Sequence
from functools import cache
from typing import Any, Protocol, TypeVar

from threadpoolctl import ThreadpoolController

Piece_contra = TypeVar("Piece_contra", contravariant=True)
Result_co = TypeVar("Result_co", covariant=True)

# Python, NumPy, numba and the compiled kernels.
WORKER_BYTES = 300 << 20


class Job(Protocol[Piece_contra, Result_co]):
    """A picklable object that holds the shared arrays. A piece's result depends on the job and the piece alone."""

    @property
    def memory(self) -> int:
        """The bytes that one worker needs beside the shared arrays."""

    def warm_up(self) -> None:
        """Compile the job's kernels."""

    def run(self, piece: Piece_contra, /) -> Result_co: ...


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def run_pieces(job: Job[Any, Result_co], pieces: Sequence[Any]) -> tuple[list[Result_co], float]:
    """The pieces' results and the seconds they took, on one thread so that no result depends on the cores."""
    with _thread_pools().limit(limits=1):
        started = time.perf_counter()
        return [job.run(piece) for piece in pieces], time.perf_counter() - started
