"""What the store and the scheduling cost."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import duckdb

import orderwood
from benchmarks.harness import Row, benchmark, command, peak_bytes, scratch, seconds
from orderwood.experiments.core.session import Session
from orderwood.experiments.core.settings import Resources
from orderwood.keys import digest
from orderwood.runtime import cluster
from orderwood.work import Unit


@dataclass(frozen=True)
class Waiting:
    """A job whose units take a set time and give 4 kB each."""

    unit_seconds: float
    memory: int = 0

    def warm_up(self) -> None:
        pass

    def run(self, specs: list[int]) -> list[bytes]:
        deadline = time.perf_counter() + self.unit_seconds * len(specs)
        while time.perf_counter() < deadline:
            pass
        return [digest(spec) * 256 for spec in specs]


def through_the_driver(units: int, unit_seconds: float, ray: str, per_batch: int = 1) -> tuple[float, float]:
    """The wall time and the driver's CPU time to plan, look up, schedule and store units, with Ray already up."""
    with scratch() as folder:
        session = Session(Resources(folder / "store.duckdb", ray, workers=2))
        with session.recording("screen", "benchmark", {}):
            list(session.runtime.map(Waiting(0.2), [[0]] * 10))
            wall, cpu = time.perf_counter(), time.process_time()
            plan = [Unit(digest(at), at, at // per_batch) for at in range(units)]
            assert sum(1 for _ in session.train(Waiting(unit_seconds), plan, lambda done: None)) == units
            session.writer.file()
            return time.perf_counter() - wall, time.process_time() - cpu


@benchmark
def overhead() -> Iterator[Row]:
    """Scheduling and storing, against the pure work of units that take a set time. The driver shares the two cores."""
    for ray, workers, unit_seconds in (("off", 1, 0.01), ("local", 2, 0.01), ("local", 2, 0.25)):
        units = int(20 * workers / unit_seconds)
        wall, cpu = through_the_driver(units, unit_seconds, ray)
        note = f"driver {1e3 * cpu / units:.2f} CPU ms a unit" if ray == "local" else ""
        yield Row(f"{units:,} units of {unit_seconds} s, --ray {ray}", wall, "the work alone", 20, 0.9, note=note)


@benchmark
def driver_ceiling() -> Iterator[Row]:
    """Units that take no time, so that the driver is the limit, against a Ray task for each with nothing stored."""
    with cluster.local(2):
        import ray

        task = ray.remote(lambda: bytes(4096))
        ray.get([task.remote() for _ in range(200)])
        each = seconds(lambda: ray.get([task.remote() for _ in range(5000)])) / 5000
    for units, per_batch in ((50_000, 1), (200_000, 10)):
        wall, _ = through_the_driver(units, 0, "local", per_batch)
        note = f"{units / wall:,.0f} units a second"
        yield Row(f"{units:,} units, {per_batch} to a batch", wall, "a Ray task each, sampled", each * units, note=note)


@benchmark
def full_store(runs: int = 1000) -> Iterator[Row]:
    """Whole commands on a store with 1,000 runs and over 10^7 cascades, against a store with one of those runs."""
    with scratch() as folder:
        one, full = folder / "one.duckdb", folder / "full.duckdb"
        data = orderwood.datasets.generate.line(13, 10, 2, 12)
        orderwood.screen(data, repeats=1, store=one)
        for _ in range(runs):
            orderwood.screen(data, repeats=1, store=full)
        with duckdb.connect(full, read_only=True) as client:
            [(cascades,)] = client.sql("SELECT count(*) FROM cascades").fetchall()
        note = f"{cascades:,} cascades, {full.stat().st_size / 1e6:,.0f} MB"
        query = "SELECT length, max(min_sensitivity) FROM cascades WHERE run_id = 1 GROUP BY length"
        for words in (("runs",), ("sql", query), ("show", 1), ("cascades", 1)):
            small, large = (
                seconds(lambda store=store, words=words: command(*words, "--store", store), repeats=3)
                for store in (one, full)
            )
            yield Row(f"`{words[0]}`", large, "one run", small, 1 / 2, note=note)


@benchmark
def growth() -> Iterator[Row]:
    """Ten times the size, against ten runs of the smaller, from Python on one core. Memory is above a tiny run's.

    A forest's depth grows with the logarithm of its examples, so there the target is 0.7.
    """
    screen, compare = "screen(generate.{}, threshold=0.9", "compare(generate.{}, trees=20, folds=3"
    for case, call, sizes, target in (
        ("screen, 4,000 to 40,000 samples", screen.format("blobs(4, {}, 20, 4)"), (10, 1000, 10_000), 1),
        ("screen, 20,000 to 200,000 features", screen.format("wide(6, 300, {})"), (200, 20_000, 200_000), 1),
        ("screen, 780 to 7,875 pairs", screen.format("blobs({0}, 2520 // {0}, 10, 4)"), (2, 40, 126), 1),
        ("compare, 1,000 to 10,000 examples", compare.format("dag(40, {})"), (100, 1000, 10_000), 0.7),
        ("compare, 40 to 400 labels", compare.format("dag({}, 1000)"), (4, 40, 400), 1),
    ):
        tiny, small, large = (_cost(call.format(size)) for size in sizes)
        yield Row(case, large[0], "ten small runs", 10 * small[0], target)
        above = [max(peak - tiny[1], 1) / 2**20 for _, peak in (small, large)]
        yield Row(case, above[1], "ten small runs", 10 * above[0], unit="MiB")


def _cost(call: str) -> tuple[float, int]:
    """The seconds and peak bytes of a call, in a new process that has loaded its kernels."""
    with scratch() as folder:
        peak = peak_bytes(
            "import pathlib, time, orderwood; from orderwood.datasets import generate\n"
            f"orderwood.screen('line', repeats=1, store='{folder}/warm'); started = time.perf_counter()\n"
            f"orderwood.{call}, ray='off', store='{folder}/store')\n"
            f"pathlib.Path('{folder}/seconds').write_text(str(time.perf_counter() - started))"
        )
        return float((folder / "seconds").read_text()), peak
