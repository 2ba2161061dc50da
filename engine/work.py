"""The three words for work.

A *unit* is the smallest part of training that is stored. A *batch* is what a worker does in one go: some units that
share their preparation, or a part of a search. A *job* holds the arrays that all its batches need, and runs them.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

Spec = TypeVar("Spec")
Batch_contra = TypeVar("Batch_contra", contravariant=True)
Result_co = TypeVar("Result_co", covariant=True)

# About what a planned unit takes in memory.
UNIT_BYTES = 600

# ``pool(job, batches)`` yields each batch, the object itself, with ``job.run(batch)``, in any order.
Pool = Callable[[Any, Sequence[Any]], Iterable[tuple[Any, Any]]]


class Unit(NamedTuple, Generic[Spec]):
    """`key` is a digest of all that decides its result, or `None` if there is no such thing.

    `spec` tells the job what to train. Neighbours with the same `batch` go to it together, as a list of their specs.
    """

    key: bytes | None
    spec: Spec
    batch: Hashable


class Job(Protocol[Batch_contra, Result_co]):
    """It can be pickled, and a batch's result depends on the job and the batch alone."""

    @property
    def memory(self) -> int:
        """The bytes that one worker needs beside the shared arrays."""

    def warm_up(self) -> None:
        """Work out what the batches share, and compile the kernels."""

    def run(self, batch: Batch_contra, /) -> Result_co: ...


def run_units(
    job: Job[list[Spec], list[Any]], units: Sequence[Unit[Spec]], wanted: Iterable[int], pool: Pool
) -> Iterator[tuple[list[int], list[Any]]]:
    """Run the units at the `wanted` places. Yields each batch's places and results, in any order."""
    groups = [list(places) for _, places in groupby(wanted, lambda at: units[at].batch)]
    batches = [[units[at].spec for at in places] for places in groups]
    places_of = dict(zip(map(id, batches), groups, strict=True))
    return ((places_of[id(batch)], results) for batch, results in pool(job, batches))
