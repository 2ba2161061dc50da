import resource
import subprocess

import numpy as np
import pytest

import orderwood
from orderwood import capacity
from orderwood.experiments.screening import pairs
from orderwood.runtime import runtime
from support.commands import ORDERWOOD, require_namespaces, run

MIB = 1 << 20
VERSIONS = {
    2: (
        "0::/slurm/job/step",
        {
            "slurm/job/step/memory.max": "max",
            "slurm/job/step/cpu.max": "max 100000",
            "slurm/job/memory.max": 500 * MIB,
            "slurm/job/memory.current": 300 * MIB,
            "slurm/job/memory.stat": f"anon 1\nactive_file {40 * MIB}\ninactive_file {60 * MIB}",
            "slurm/job/cpu.max": "250000 100000",
        },
    ),
    1: (
        "4:memory:/docker/hidden\n2:cpu,cpuacct:/docker/hidden",
        {
            "memory/memory.limit_in_bytes": 500 * MIB,
            "memory/memory.usage_in_bytes": 300 * MIB,
            "memory/memory.stat": f"inactive_file 1\ntotal_inactive_file {100 * MIB}",
            "cpu/cpu.cfs_quota_us": 250_000,
            "cpu/cpu.cfs_period_us": 100_000,
        },
    ),
}


@pytest.fixture(params=VERSIONS)
def job(request, tmp_path, monkeypatch):
    """A control group with 300 MiB and two and a half cores left, on a host with 64."""
    membership, files = VERSIONS[request.param]
    for name, text in {**files, "cgroup": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(capacity, "_CGROUPS", tmp_path)
    monkeypatch.setattr(capacity, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(capacity.os, "sched_getaffinity", lambda _: range(64))


def test_the_limits_of_a_group_or_of_one_above_it_count_and_file_cache_is_free(job):
    assert (capacity.memory().free, capacity.cores()) == (300 * MIB, 3)


def test_what_cannot_fit_is_refused_before_any_work(job, store):
    with pytest.raises(orderwood.InputError, match=r"A screen of 300 classes.*500\.0 MiB that this container"):
        orderwood.screen(orderwood.datasets.generate.blobs(300, 4, 2), folds=2)
    with pytest.raises(orderwood.InputError, match="A comparison of 16,000 examples"):
        orderwood.compare(orderwood.datasets.generate.dag(1000, 16_000, 2))
    assert not store.exists()


def test_auto_starts_no_ray_that_the_memory_cannot_hold(job, monkeypatch):
    class Slow:
        memory = 0
        warm_up = tuple

    monkeypatch.setattr(runtime, "run_batches", lambda job, batches: (batches, 60.0))
    monkeypatch.setattr(runtime.Runtime, "_started_pool", None)
    assert len(list(runtime.Runtime().map(Slow(), range(9)))) == 9


def test_an_unforeseen_lack_of_memory_is_explained_and_fails_the_run(monkeypatch):
    monkeypatch.setattr(pairs.PairJob, "run", lambda *_: np.empty(1 << 50))
    with pytest.raises(orderwood.OrderwoodError, match=r"Out of memory: .* is free"):
        orderwood.screen("line", ray="off")
    assert orderwood.runs()["status"].to_pylist() == ["failed"]


def test_under_a_ulimit_a_small_screen_runs_and_a_large_one_is_refused(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (1500 * MIB, 1500 * MIB))

    run("screen", "line", "--repeats", "1", preexec_fn=limit)
    (tmp_path / "many.csv").write_text("x,class\n" + "".join(f"{at}.5,c{at % 900}\n" for at in range(2700)))
    _, error = run("screen", tmp_path / "many.csv", preexec_fn=limit, expect=2)
    assert "under this shell's ulimit" in error
    _, error = run(
        "compare", "glass", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (400 * MIB,) * 2), expect=1
    )
    assert "to start" in error


@pytest.mark.slow
def test_a_local_ray_runs_within_a_groups_limit():
    require_namespaces()
    script = (
        "ip link set lo up; mount -t tmpfs none /sys/fs/cgroup; cd /sys/fs/cgroup;"
        f" echo {2000 * MIB} > memory.max; echo 0 > memory.current; echo anon 0 > memory.stat;"
        f" {ORDERWOOD} screen line --repeats 1 --ray local"
    )
    subprocess.run(["unshare", "--mount", "--net", "sh", "-ec", script], check=True)
