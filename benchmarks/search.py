"""The search for cascades: a small real table, well-ordered classes, many blobs, and two workers against one."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import orderwood
from benchmarks.harness import Row, benchmark, reference, scratch, seconds
from benchmarks.training import loop
from orderwood import datasets
from orderwood.datasets import generate
from orderwood.experiments.core import folds
from orderwood.ordinal.external import table_from_predictions
from orderwood.ordinal.search.rounds import TICKS_PER_NODE, Pool, in_process, search
from orderwood.ordinal.search.settings import LengthCount, SearchSettings
from orderwood.ordinal.table import PredictionTable
from orderwood.runtime.runtime import Runtime


def trained(dataset: datasets.Dataset, repeats: int = 10) -> PredictionTable:
    with scratch() as folder:
        options = {"repeats": repeats, "max_length": 2, "ray": "off", "store": folder / "store.duckdb"}
        table = orderwood.screen(dataset.values, dataset.labels, **options).prediction_table()
    search(table, SearchSettings(max_nodes=10**6), lambda cascades: None)  # compiles
    return table


def searched(
    table: PredictionTable, settings: SearchSettings, pool: Pool = in_process
) -> tuple[float, int, list[LengthCount]]:
    """The seconds, nodes and counts of one search."""
    ticks, counts = [], []

    def metered(job: Any, batches: Sequence[Any]) -> Iterator[tuple[Any, Any]]:
        for batch, outcome in pool(job, batches):
            ticks.append(outcome.spent)
            yield batch, outcome

    took = seconds(lambda: counts.extend(search(table, settings, lambda cascades: None, metered)))
    return took, sum(ticks) // TICKS_PER_NODE, counts


@benchmark
def letter() -> Iterator[Row]:
    """All 9,159 cascades of `letter` at threshold 0.8, from a finished prediction table."""
    with np.load(reference("ordinal/letter.predictions.npz")) as saved:
        external = dict(saved)
    table = table_from_predictions(**external)
    dataset = datasets.load(reference("ordinal/letter.csv.gz"), "lettr", task="classes")
    codes = np.unique(dataset.labels, return_inverse=True)[1]
    baseline, theirs = "SVC loop, one repeat", loop(dataset.values, codes, folds.draw(dataset.labels, None, 10, 1, 0))
    with scratch() as folder:
        for number in range(4):
            orderwood.Store(folder / f"empty{number}").prepare()
        for case, name in (
            ("searched and stored, in an empty store", "empty"),
            ("the same, making the store too", "new"),
        ):
            stores = iter([folder / f"{name}{number}" for number in range(4)])
            ours = seconds(
                lambda stores=stores: orderwood.search(**external, threshold=0.8, ray="off", store=next(stores)),
                repeats=4,
            )
            yield Row(case, ours, baseline, theirs, 200)
    for case, keep in (("search alone", SearchSettings.keep), ("search alone, best of each length", 1)):
        ours = min(searched(table, SearchSettings(threshold=0.8, keep=keep))[0] for _ in range(5))
        yield Row(case, ours, baseline, theirs, 200)


def against_budget(case: str, table: PredictionTable, must_prove: bool) -> Row:
    settings = SearchSettings()
    took, nodes, counts = searched(table, settings)
    unproven = [length.length for length in counts if not length.exact]
    assert not (must_prove and unproven), f"{case}: lengths {unproven} are not proven"
    proof = f"proven up to length {unproven[0] - 1}" if unproven else "proven"
    note = f"{took:.1f} s, longest {max(length.length for length in counts if length.kept)}, {proof}"
    # A batch overruns its allowance by the step that it is in.
    return Row(case, nodes, "the default budget", settings.max_nodes, 0.99, "nodes", note)


@benchmark
def lines() -> Iterator[Row]:
    """Classes of 50 samples on a line in 10 dimensions with shuffled names, 10 x 10 folds, default settings."""
    for classes, spacing in ((60, 12), (60, 6), (60, 3), (100, 6)):
        table = trained(generate.line(classes, spacing=spacing))
        yield against_budget(f"{classes} classes, {spacing} sigma apart", table, must_prove=True)


@benchmark
def blobs() -> Iterator[Row]:
    """Blobs of 20 samples in 10 dimensions, 12 sigma apart, 10 x 10 folds, default settings."""
    yield against_budget("256 classes", trained(generate.blobs(256, 20, spacing=12)), must_prove=False)


@benchmark
def workers(classes: int = 85) -> Iterator[Row]:
    """Counting the cascades of blobs in 5 dimensions, with Ray already up. Few of their states recur."""
    table, settings = trained(generate.blobs(classes, 30, 5, 20), repeats=2), SearchSettings(keep=1, count=True)
    results = []
    for most in (1, 2):
        with Runtime("local", most) as runtime:
            searched(table, SearchSettings(max_nodes=10**8), runtime.map)
            results.append(searched(table, settings, runtime.map))
    (one, _, counts), (two, _, again) = results
    assert counts == again
    yield Row(f"{sum(length.found for length in counts):,} cascades on 2 workers", two, "1 worker", one, 1.7)
