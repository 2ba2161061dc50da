"""The memory and cores that this process may use, which in a container or a batch job are not those of the host."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from orderwood.errors import InputError, OrderwoodError

_CGROUPS, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# A group's limit, its usage, and the prefix of its counts of file cache, in versions 2 and 1.
_MEMORY_FILES = (("memory.max", "memory.current", ""), ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"))
_UNLIMITED = 2**60
_LIBRARY_BYTES = 900 << 20
_M_ARENA_MAX = -8
_LACKS = ("failed to map segment", "Cannot allocate memory", "can't start new thread", "std::bad_alloc")
# About what any run needs beside its data: for the compiler, the kernels and the store.
RUN_BYTES = 200 << 20
ULIMIT = "under this shell's ulimit"


class Memory(NamedTuple):
    """How many more bytes can be had, and words for what sets the limit."""

    free: int
    where: str

    def __str__(self) -> str:
        return f"{size(self.free)} is free {self.where}"


def size(count: float) -> str:
    return f"{count / 2**30:,.1f} GiB" if count >= 2**30 else f"{count / 2**20:,.1f} MiB"


def memory() -> Memory:
    import psutil

    return min([Memory(int(psutil.virtual_memory().available), "on this machine"), *memory_limits()])


def memory_limits() -> list[Memory]:
    """What is left under each limit that was set for this process."""
    return [Memory(max(free, 0), where) for free, where in (*_group_memory(), *_process_memory())]


def require_memory(what: str, needed: float, advice: str) -> None:
    """Refuse work that cannot fit, before it starts."""
    if needed > (at_hand := memory()).free:
        raise InputError(f"{what} needs about {size(needed)} of memory, and {at_hand}. {advice}")


def out_of_memory() -> str:
    """The message for an allocation that no estimate foresaw."""
    at_hand = min(memory_limits() or [memory()])
    return f"Out of memory: {at_hand}. Use less data, or allow more memory; finished units are not trained again."


def cores() -> int:
    allowed = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for group in _groups("cpu"):
        for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):
                quota, period = map(int, " ".join((group / file).read_text() for file in files).split())
                allowed += [math.ceil(quota / period)] * (quota > 0)
    return min(allowed)


def fit_libraries() -> None:
    """Before they are loaded, keep the libraries' threads and reserves within the limits. They see only the host."""
    if (allowed := cores()) < (os.cpu_count() or 1):
        os.environ.setdefault("OMP_NUM_THREADS", str(allowed))
    if any(_process_memory()):  # a ulimit counts the addresses that allocators reserve and never use
        import ctypes

        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        with suppress(AttributeError):
            ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def require_libraries() -> None:
    """Refuse a ulimit under which the libraries would not load: some then abort, or try again for ever."""
    for free, _ in _process_memory():
        if free < _LIBRARY_BYTES:
            raise OrderwoodError(
                f"Orderwood needs {size(_LIBRARY_BYTES)} to start, and {Memory(free, ULIMIT)}. Raise it."
            )


def is_lack_of_memory(error: BaseException) -> bool:
    """Under a ulimit it also shows as a library that does not load, or a thread that does not start."""
    return isinstance(error, MemoryError) or any(sign in str(error) for sign in _LACKS)


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's control groups and of those above them, any of which may set a limit."""
    with suppress(OSError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                own, root = Path(path.lstrip("/")), _CGROUPS / (controller if controllers else "")
                yield from (root / folder for folder in (own, *own.parents))


def _group_memory() -> Iterator[tuple[int, str]]:
    for group in _groups("memory"):
        for limit_file, usage_file, prefix in _MEMORY_FILES:
            with suppress(OSError, ValueError):
                if (limit := int((group / limit_file).read_text())) < _UNLIMITED:
                    counts = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
                    cached = sum(int(counts.get(f"{prefix}{kind}_file", 0)) for kind in ("active", "inactive"))
                    used = int((group / usage_file).read_text()) - cached
                    yield limit - used, f"of the {size(limit)} that this container or job has"


def _process_memory() -> Iterator[tuple[int, str]]:
    with suppress(ImportError, OSError):
        import resource

        for kind, column in ((resource.RLIMIT_AS, 0), (resource.RLIMIT_DATA, 5)):
            if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                yield limit - int(Path("/proc/self/statm").read_text().split()[column]) * resource.getpagesize(), ULIMIT
