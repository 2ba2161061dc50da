"""Start a private Ray that stays on loopback, or join a cluster."""

import logging
import os
import secrets
import shutil
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from orderwood import capacity
from orderwood.errors import InputError, OrderwoodError

_CONNECT_SECONDS = 5
_LEAST_OBJECT_STORE = 80 << 20
# Ray's socket paths must fit in 107 bytes, and it adds 67 to this.
_LONGEST_FOLDER = 39

_QUIET = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"}
# Without the first, Ray asks a public DNS address for its own IP and listens on every interface. The token keeps
# other users of the machine out; it is one for the process, since Ray reads it only once.
_PRIVATE = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}


@contextmanager
def local(cores: int) -> Iterator[None]:
    """A Ray of our own, or the one that the calling program has already started."""
    if _is_running():
        yield
        return
    with _environment(_QUIET | _PRIVATE), _short_folder() as folder:
        from ray._private import ray_constants

        if ray_constants.ENABLE_RAY_CLUSTER:
            raise OrderwoodError(
                "Ray was imported before Orderwood could confine it to this machine. Set "
                "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 before importing it, call ray.init() yourself, or pass ray='off'."
            )
        # Ray probes cloud metadata addresses, even with usage statistics off, unless it finds this file at home.
        (Path(folder) / "ray_bootstrap_config.yaml").write_text("{}")
        with _connection(_home_at(folder), address="local", num_cpus=cores, num_gpus=0, _temp_dir=folder, **_shares()):
            yield


@contextmanager
def joined(address: str) -> Iterator[None]:
    """A connection to the cluster whose head listens at `address`."""
    if _is_running():
        yield
        return
    if "://" in address:
        raise InputError(
            f"--ray takes the head's HOST:PORT, not {address}. From outside a cluster, use ray job submit."
        )
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
    except (OSError, OverflowError) as error:
        raise InputError(f"No Ray cluster answers at {address} ({error}). Check the address of its head.") from None
    with _environment(_QUIET | {"RAY_NUM_REDIS_GET_RETRIES": "2"}), _connection({}, address=address):
        yield


def _shares() -> dict[str, int]:
    """Ray's own division of the memory, but of what our limits leave. It sees only those of a whole container."""
    if not capacity.memory_limits():
        return {}
    free, shared = capacity.memory().free, shutil.disk_usage("/dev/shm").free
    objects = max(int(min(0.3 * free, 0.9 * shared)), _LEAST_OBJECT_STORE)
    return {"object_store_memory": objects, "_memory": max(free - objects, 1)}


def _is_running() -> bool:
    return "ray" in sys.modules and bool(sys.modules["ray"].is_initialized())


@contextmanager
def _connection(variables: Mapping[str, str], **options: Any) -> Iterator[None]:
    import ray

    on_terminate = signal.getsignal(signal.SIGTERM)
    try:
        try:
            with _environment(variables):
                ray.init(include_dashboard=False, log_to_driver=False, logging_level=logging.ERROR, **options)
        except Exception as error:
            raise OrderwoodError(f"Ray did not start ({options['address']}): {error}") from error
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_terminate)  # Ray put in its own
        yield
    finally:
        ray.shutdown()


def _home_at(folder: str) -> dict[str, str]:
    """Variables that move the workers' home, but not the packages and compiled kernels that are found through it."""
    import site

    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (there may be no home)
    return {"HOME": folder, "XDG_CACHE_HOME": cache, "PYTHONUSERBASE": site.getuserbase()}


def _short_folder() -> tempfile.TemporaryDirectory[str]:
    usual = tempfile.gettempdir()
    parent = usual if len(usual) + len("/ow-12345678") <= _LONGEST_FOLDER else "/tmp"
    return tempfile.TemporaryDirectory(prefix="ow-", dir=parent, ignore_cleanup_errors=True)


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
