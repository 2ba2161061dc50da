"""Hand pieces to Ray actors or tasks: a bounded number in flight, and again if a worker dies."""

import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from orderwood.errors import OrderwoodError
from orderwood.runtime.job import Job, run_pieces
from orderwood.runtime.monitor import Monitor
from orderwood.runtime.nodes import Nodes

# A call to Ray costs the driver and the worker some milliseconds, so short pieces travel in bundles of this much work.
_BUNDLE_SECONDS = 0.4
# One bundle runs while the next is on its way.
_BUNDLES_PER_WORKER = 2
_ATTEMPTS = 4
_SURVEY_SECONDS = 1.0


@ray.remote(num_cpus=1)
class _Trainer:
    def __init__(self, job: Job[Any, Any]) -> None:
        self.job = job

    def ready(self) -> None:
        self.job.warm_up()

    def run(self, pieces: Sequence[Any]) -> tuple[list[Any], float]:
        return run_pieces(self.job, pieces)


_task: Any = ray.remote(num_cpus=1, max_retries=0)(run_pieces)


@dataclass(eq=False)
class _Worker:
    """A place for work on one node: an actor, or room for tasks."""

    node: str
    actor: Any = None
    starting: Any = None
    bundles: int = 0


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
        self._dismiss()
        self._nodes.report()

    def _dismiss(self) -> None:
        for worker in list(self._workers):
            self._retire(worker)
        self._job = self._shared = None

    def map(self, job: Job[Any, Any], pieces: Sequence[Any], *, actors: bool) -> Iterator[tuple[Any, Any]]:
        if job is not self._job or actors != self._actors:
            self._dismiss()
            self._job, self._shared, self._actors, self._next_survey = job, _share(job), actors, 0.0
        waiting = deque(range(len(pieces)))
        flying: dict[Any, tuple[_Worker, list[int]]] = {}
        losses: Counter[int] = Counter()
        done, seconds = 0, 0.0
        while waiting or flying:
            self._hire(job.memory, len(waiting) + len(flying))
            for worker in self._free_places(len(waiting)):
                size = min(
                    int(_BUNDLE_SECONDS * done / (seconds + 1e-9)), done, len(waiting) // (4 * len(self._workers))
                )
                if waiting:
                    bundle = [waiting.popleft() for _ in range(1 if losses[waiting[0]] else max(1, size))]
                    flying[self._send(worker, [pieces[at] for at in bundle])] = worker, bundle
            for reference in self._wait(list(flying)):
                worker, bundle = flying.pop(reference)
                worker.bundles -= 1
                try:
                    results, took = ray.get(reference)
                except RayTaskError as error:
                    raise _cause(error) from None
                except RayError as error:
                    self._note_loss(worker, bundle, losses, error)
                    waiting.extendleft(bundle)
                    continue
                self._nodes.credit(worker.node, len(bundle))
                done, seconds = done + len(bundle), seconds + took
                yield from ((pieces[at], result) for at, result in zip(bundle, results, strict=True))

    def _note_loss(self, worker: _Worker, bundle: list[int], losses: Counter[int], error: RayError) -> None:
        """Replace a dead worker. Its pieces are suspected of killing it, unless the whole node is gone."""
        self._retire(worker)
        if self._nodes.is_alive(worker.node):
            losses.update(bundle)
            if losses[bundle[0]] >= _ATTEMPTS:
                raise OrderwoodError(f"One piece of work killed {_ATTEMPTS} workers in turn: {error}") from None
        else:
            for neighbour in [other for other in self._workers if other.node == worker.node]:
                self._retire(neighbour)

    def _hire(self, memory: int, most: int) -> None:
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
                worker.actor = _Trainer.options(**Nodes.placed_on(node)).remote(self._shared)  # type: ignore[attr-defined]
                worker.starting = worker.actor.ready.remote()
            self._workers.append(worker)

    def _free_places(self, waiting: int) -> list[_Worker]:
        """Idle workers first. Near the end nothing queues behind a busy worker, which might take long."""
        ready = [worker for worker in self._workers if worker.starting is None]
        depth = _BUNDLES_PER_WORKER if waiting > 2 * len(self._workers) else 1
        return [worker for level in range(depth) for worker in ready if worker.bundles <= level]

    def _send(self, worker: _Worker, pieces: list[Any]) -> Any:
        worker.bundles += 1
        if worker.actor is not None:
            return worker.actor.run.remote(pieces)
        return _task.options(**Nodes.placed_on(worker.node)).remote(self._shared, pieces)

    def _wait(self, flying: list[Any]) -> list[Any]:
        """The bundles that have ended, after waiting for one or for an actor to come up."""
        starting = {worker.starting: worker for worker in self._workers if worker.starting is not None}
        watched = flying + list(starting)
        if not watched:
            time.sleep(_SURVEY_SECONDS / 10)
            return []
        ray.wait(watched, timeout=_SURVEY_SECONDS)
        ended, _ = ray.wait(watched, num_returns=len(watched), timeout=0)
        for reference in starting.keys() & ended:
            starting[reference].starting = None  # had it failed, so will its first bundle
        self._nodes.note_progress(bool(ended) or (self._actors and bool(flying)))
        return [reference for reference in ended if reference not in starting]

    def _retire(self, worker: _Worker) -> None:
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
