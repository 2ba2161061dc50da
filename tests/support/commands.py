"""Run `orderwood` as users do, in a process of its own."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest

import orderwood

ORDERWOOD = str(Path(sys.executable).with_name("orderwood"))
ROOT = Path(__file__).parents[2]


@cache
def _can_unshare():
    probe = ["unshare", "--net", "--mount", "--pid", "--fork", "--mount-proc", "ip", "link", "set", "lo", "up"]
    return bool(shutil.which("unshare")) and subprocess.run(probe, capture_output=True).returncode == 0


def require_namespaces():
    if not _can_unshare():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Linux namespaces, so root and iproute2")


def offline():
    """A prefix that runs a command with nothing but loopback, keeping its process ID."""
    require_namespaces()
    return ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def start(*words, prefix=(), **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*prefix, ORDERWOOD, *map(str, words)], text=True, **pipes | options)


def finish(process, expect=0):
    """What the command printed on its two streams, once it has ended with the expected status."""
    try:
        out, err = process.communicate(timeout=400)
    finally:
        process.kill()
    assert process.returncode == expect, err + out
    return out, err


def run(*words, expect=0, **options):
    return finish(start(*words, **options), expect)


def wait_for(condition, what, seconds=200):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return found


_ANSWERS = ["cascades", "cascade_counts", "pair_rates", "label_scores", "confidences"]


def answers(store, run="last"):
    """Every row of a run's results, without its number and its timings."""
    run_id = orderwood.open_run(run, store=store).run_id
    views = dict.fromkeys(_ANSWERS, "run_id") | {"comparisons": "run_id, seconds"}
    found = {
        view: orderwood.sql(
            f"SELECT * EXCLUDE ({without}) FROM {view} WHERE run_id = {run_id} ORDER BY ALL", store=store
        ).to_pydict()
        for view, without in views.items()
    }
    assert found["cascades"]["length"] or found["comparisons"]["algorithm"]
    return found


def lay_out(folder):
    """A copy of the source as a wheel installs it, for PYTHONPATH."""
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "engine", folder / "orderwood", ignore=ignored)
    for name in ("cli", "datasets", "storage"):
        shutil.copytree(ROOT / name, folder / "orderwood" / name, ignore=ignored)
    return folder


@contextmanager
def held(store, read_only):
    """Another program with the store open, like a user's SQL shell."""
    script = f"import duckdb, sys; c = duckdb.connect(sys.argv[1], read_only={read_only}); print(flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", script, store], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as shell:
        shell.stdout.readline()
        try:
            yield shell.pid
        finally:
            shell.communicate(b"\n")
