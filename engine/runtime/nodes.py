"""Which of a cluster's nodes can work for us, and how many workers each has room for."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from importlib.metadata import version
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from orderwood.errors import OrderwoodError
from orderwood.runtime.job import WORKER_BYTES
from orderwood.runtime.monitor import Monitor
from orderwood.sources import source_digest

_QUIET_SECONDS = 20


def _code_probe() -> Callable[[], tuple[str, str | None] | None]:
    """A nested function is sent by value, so it also runs on a node that lacks Orderwood."""

    def installed() -> tuple[str, str | None] | None:
        from importlib import import_module, metadata, util

        if not util.find_spec("orderwood"):
            return None
        known = util.find_spec("orderwood.sources")
        return metadata.version("orderwood"), import_module(known.name).source_digest() if known else None

    return installed


class Nodes:
    def __init__(self, most_workers: int | None, monitor: Monitor) -> None:
        self._most_workers, self._monitor = most_workers, monitor
        self._probe = ray.remote(num_cpus=0, max_retries=0)(_code_probe())
        self._probes: dict[str, Any] = {}
        self._vetted = {ray.get_runtime_context().get_node_id()}
        self._idle_since = time.monotonic()
        self._addresses: dict[str, str] = {}
        self._done: Counter[str] = Counter()
        self._lost: set[str] = set()

    @staticmethod
    def placed_on(node: str) -> dict[str, Any]:
        return {"scheduling_strategy": NodeAffinitySchedulingStrategy(node, soft=False)}

    def free_places(self, memory: int, taken: Counter[str]) -> Iterator[str]:
        """A node's ID for each further worker that its cores and memory allow, taking the nodes in turn."""
        nodes = _working_nodes()
        self._addresses |= {node["NodeID"]: node["NodeManagerAddress"] for node in nodes}
        room = {node["NodeID"]: _room(node["Resources"], memory) for node in nodes}
        if nodes and not any(room.values()):
            largest = max(node["Resources"].get("memory", 0) for node in nodes)
            raise OrderwoodError(
                f"A worker needs about {(memory + WORKER_BYTES) / 2**30:.1f} GiB, and the largest node offers "
                f"{largest / 2**30:.1f} GiB. Use a larger node, or --ray off."
            )
        usable = [node["NodeID"] for node in nodes if self._is_vetted(node)]
        started = taken.total()
        self.note_progress(False)
        for level in range(max(room.values(), default=0)):
            for node in usable:
                if taken[node] <= level < room[node] and started != self._most_workers:
                    started += 1
                    yield node

    def note_loss(self, name: str) -> None:
        """Say so at once: Ray takes seconds to declare a node dead, and the work may be done by then."""
        if name not in self._lost:
            self._lost.add(name)
            self._monitor.say(f"A worker on the node {self._addresses[name]} was lost; others take over its work.")

    @staticmethod
    def is_alive(name: str) -> bool:
        return any(node["NodeID"] == name for node in _working_nodes())

    def credit(self, name: str, batches: int) -> None:
        self._done[self._addresses[name]] += batches

    def report(self) -> None:
        if len(self._done) > 1:
            shares = ", ".join(f"{address} did {batches:,}" for address, batches in sorted(self._done.items()))
            self._monitor.say(f"Batches: {shares}.")

    def note_progress(self, working: bool) -> None:
        """Say so, once, when nothing has run for a while: Ray itself would wait in silence for ever."""
        if working:
            self._idle_since = time.monotonic()
        elif time.monotonic() - self._idle_since > _QUIET_SECONDS:
            self._monitor.say("Waiting for a free core on the Ray cluster. Ctrl-C stops, and keeps what is done.")
            self._idle_since = float("inf")

    def _is_vetted(self, node: dict[str, Any]) -> bool:
        """Whether the node is known to run our very code. Asks it if not, without waiting for the answer."""
        name = node["NodeID"]
        if name in self._vetted:
            return True
        if name not in self._probes:
            self._probes[name] = self._probe.options(**self.placed_on(name)).remote()
        if not ray.wait([self._probes[name]], timeout=0)[0]:
            return False
        try:
            theirs = ray.get(self._probes.pop(name))
        except RayError:
            return False
        if theirs is None or theirs[1] != source_digest():
            has = f"Orderwood {theirs[0]}, with other code than this one's" if theirs else "no Orderwood"
            raise OrderwoodError(
                f"The Ray node {node['NodeManagerAddress']} has {has}. "
                f"Install the same build of Orderwood {version('orderwood')} on every node."
            )
        self._vetted.add(name)
        return True


def _working_nodes() -> list[dict[str, Any]]:
    nodes = ray.nodes()  # type: ignore[no-untyped-call]
    return [node for node in nodes if node["Alive"] and node["Resources"].get("CPU", 0) >= 1]


def _room(resources: dict[str, float], memory: int) -> int:
    return int(min(resources["CPU"], resources.get("memory", float("inf")) / (memory + WORKER_BYTES)))
