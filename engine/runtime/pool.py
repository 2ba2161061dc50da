"""Hand batches to Ray actors or tasks: a bounded number in flight, and again if a worker dies."""

import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from orderwood.errors import OrderwoodError
from orderwood.runtime.job import run_batches
from orderwood.runtime.monitor import Monitor
from orderwood.runtime.nodes import Nodes
from orderwood.work import Job

# A call to Ray costs the driver and the worker some milliseconds, so short batches travel in calls of this much work.
_CALL_SECONDS = 0.4
# One call runs while the next is on its way.
_CALLS_PER_WORKER = 2
_ATTEMPTS = 4
_SURVEY_SECONDS = 1.0


@ray.remote(num_cpus=1)
class _Actor:
    def __init__(self, job: Job[Any, Any]) -> None:
        self.job = job

    def ready(self) -> None:
        self.job.warm_up()

    def run(self, batches: Sequence[Any]) -> tuple[list[Any], float]:
        return run_batches(self.job, batches)


_task: Any = ray.remote(num_cpus=1, max_retries=0)(run_batches)


@dataclass(eq=False)
class _Worker:
    """A place for work on one node: an actor, or room for tasks."""

    node: str
    actor: Any = None
    starting: Any = None
    calls: int = 0


class Pool:
    """Keeps one job in the object store, and as many workers for it as the cluster has room for."""

    def __init__(self, most_workers: int | None, monitor: Monitor) -> None:
        self._nodes = Nodes(most_workers, monitor)
        self._workers: list[_Worker] = []
        self._job: Job[Any, Any] | None = None
        self._shared: Any = None
        self._actors = False
        self._next_survey = 0.0

    def close(self) -> None:
        self._remove_all()
        self._nodes.report()

    def _remove_all(self) -> None:
        for worker in list(self._workers):
            self._remove(worker)
        self._job = self._shared = None

    def map(self, job: Job[Any, Any], batches: Sequence[Any], *, actors: bool) -> Iterator[tuple[Any, Any]]:
        if job is not self._job or actors != self._actors:
            self._remove_all()
            self._job, self._shared, self._actors, self._next_survey = job, _share(job), actors, 0.0
        waiting = deque(range(len(batches)))
        flying: dict[Any, tuple[_Worker, list[int]]] = {}
        losses: Counter[int] = Counter()
        done, seconds = 0, 0.0
        while waiting or flying:
            self._add_workers(job.memory, len(waiting) + len(flying))
            for worker in self._free_places(len(waiting)):
                size = min(int(_CALL_SECONDS * done / (seconds + 1e-9)), done, len(waiting) // (4 * len(self._workers)))
                if waiting:
                    call = [waiting.popleft() for _ in range(1 if losses[waiting[0]] else max(1, size))]
                    flying[self._send(worker, [batches[at] for at in call])] = worker, call
            for reference in self._wait(list(flying)):
                worker, call = flying.pop(reference)
                worker.calls -= 1
                try:
                    results, took = ray.get(reference)
                except RayTaskError as error:
                    raise _cause(error) from None
                except RayError as error:
                    self._note_loss(worker, call, losses, error)
                    waiting.extendleft(call)
                    continue
                self._nodes.credit(worker.node, len(call))
                done, seconds = done + len(call), seconds + took
                yield from ((batches[at], result) for at, result in zip(call, results, strict=True))

    def _note_loss(self, worker: _Worker, call: list[int], losses: Counter[int], error: RayError) -> None:
        """Replace a dead worker. Its batches are suspected of killing it, unless the whole node is gone."""
        self._remove(worker)
        self._nodes.note_loss(worker.node)
        if self._nodes.is_alive(worker.node):
            losses.update(call)
            if losses[call[0]] >= _ATTEMPTS:
                raise OrderwoodError(f"One batch killed {_ATTEMPTS} workers in turn: {error}") from None
        else:
            for neighbour in [other for other in self._workers if other.node == worker.node]:
                self._remove(neighbour)

    def _add_workers(self, memory: int, most: int) -> None:
        """Fill the cluster's free places, which include those of nodes that have just joined."""
        if time.monotonic() < self._next_survey and self._workers:
            return
        self._next_survey = time.monotonic() + _SURVEY_SECONDS
        taken = Counter(worker.node for worker in self._workers)
        for node in self._nodes.free_places(memory, taken):
            worker = _Worker(node)
            if self._actors:
                if len(self._workers) >= most:
                    break
                worker.actor = _Actor.options(**Nodes.placed_on(node)).remote(self._shared)  # type: ignore[attr-defined]
                worker.starting = worker.actor.ready.remote()
            self._workers.append(worker)

    def _free_places(self, waiting: int) -> list[_Worker]:
        """Idle workers first. Near the end nothing queues behind a busy worker, which might take long."""
        ready = [worker for worker in self._workers if worker.starting is None]
        depth = _CALLS_PER_WORKER if waiting > 2 * len(self._workers) else 1
        return [worker for level in range(depth) for worker in ready if worker.calls <= level]

    def _send(self, worker: _Worker, batches: list[Any]) -> Any:
        worker.calls += 1
        if worker.actor is not None:
            return worker.actor.run.remote(batches)
        return _task.options(**Nodes.placed_on(worker.node)).remote(self._shared, batches)

    def _wait(self, flying: list[Any]) -> list[Any]:
        """The calls that have ended, after waiting for one or for an actor to come up."""
        starting = {worker.starting: worker for worker in self._workers if worker.starting is not None}
        watched = flying + list(starting)
        if not watched:
            time.sleep(_SURVEY_SECONDS / 10)
            return []
        ray.wait(watched, timeout=_SURVEY_SECONDS)
        ended, _ = ray.wait(watched, num_returns=len(watched), timeout=0)
        for reference in starting.keys() & ended:
            starting[reference].starting = None  # had it failed, so will its first call
        self._nodes.note_progress(bool(ended) or (self._actors and bool(flying)))
        return [reference for reference in ended if reference not in starting]

    def _remove(self, worker: _Worker) -> None:
        if worker in self._workers:
            self._workers.remove(worker)
            if worker.actor is not None:
                ray.kill(worker.actor)


def _share(job: Job[Any, Any]) -> Any:
    try:
        return ray.put(job)
    except TypeError as error:
        raise OrderwoodError(f"The work cannot be sent to Ray's workers ({error}). Use --ray off.") from error


def _cause(error: RayTaskError) -> BaseException:
    """The worker's own exception, as it would have been raised in this process."""
    cause: BaseException = error.cause
    cause.add_note(str(error))
    return cause
