"""Getting answers out, by SQL, by export and by a model file, beside pandas and scikit-learn."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import orderwood
from benchmarks.harness import Row, benchmark, command, scratch, seconds
from orderwood.datasets import generate

_FIT = """
import joblib, pandas, sys
from sklearn.ensemble import RandomForestRegressor
table = pandas.read_csv(sys.argv[1])
truth = table.pop("label").str.get_dummies("@")
forest = RandomForestRegressor(100, max_features=6, min_samples_leaf=2).fit(table, truth)
joblib.dump((forest, truth.columns), sys.argv[2], 1)
"""
_PREDICT = """
import joblib, pandas, sys
forest, labels = joblib.load(sys.argv[2])
table = pandas.read_csv(sys.argv[1]).drop(columns="label")
pandas.DataFrame(forest.predict(table), columns=labels).to_csv(sys.stdout)
"""


def _screens(folder: Path) -> Iterator[tuple[str, orderwood.Screen]]:
    for classes in (9, 18):
        store = folder / f"{classes}.duckdb"
        screen = orderwood.screen(generate.line(classes, spacing=12), keep=None, ray="off", store=store)
        yield f"{sum(screen.counts()['kept'].to_pylist()):,} cascades", screen


def _edges(frame: Any) -> Any:
    classes = frame.explode("classes")
    return classes.assign(to=classes.groupby(level=0)["classes"].shift(-1)).value_counts(["length", "classes", "to"])


@benchmark
def sql() -> Iterator[Row]:
    """`orderwood.sql` on the views, against pandas on the same rows in a Parquet file. Both open their file."""
    of_cascades = {
        "SELECT length, max(min_sensitivity) FROM cascades GROUP BY length": lambda frame: frame.groupby("length")[
            "min_sensitivity"
        ].max(),
        "FROM class_occurrence": lambda frame: frame.explode("classes").value_counts(["length", "classes"]),
        "FROM cascade_edges": _edges,
    }
    with scratch() as folder:

        def row(size: str, run: orderwood.Run, view: str, query: str, twin: Any) -> Row:
            store, file = run.store.path, folder / "rows.parquet"
            orderwood.sql(f"FROM {view}", store=store).to_pandas().to_parquet(file)
            ours = seconds(partial(orderwood.sql, query, store=store), repeats=3)
            return Row(f"{size}: `{query}`", ours, "pandas", seconds(lambda: twin(pd.read_parquet(file)), repeats=2))

        *_, (size, screen) = _screens(folder)
        yield from (row(size, screen, "cascades", *question) for question in of_cascades.items())
        options = {"algorithms": "baseline", "trees": 5, "folds": 2, "ray": "off", "store": folder / "dag.duckdb"}
        yield row(
            "4,000,000 confidences",
            orderwood.compare(generate.dag(400, 5000), **options),
            "confidences",
            "FROM confidences WHERE NOT truth ORDER BY confidence DESC LIMIT 5",
            lambda frame: frame[~frame["truth"]].nlargest(5, "confidence"),
        )


@benchmark
def export() -> Iterator[Row]:
    """`orderwood.export` of a screen's cascades, against fetching the same table and writing it with pandas."""
    with scratch() as folder:
        for size, screen in _screens(folder):
            for form, options in (("csv", {}), ("json", {"orient": "records"}), ("parquet", {})):
                file = folder / f"out.{form}"

                def theirs(screen: Any = screen, form: str = form, file: Path = file, options: Any = options) -> None:
                    getattr(screen.to_pandas(), f"to_{form}")(file, **options)

                ours = seconds(partial(orderwood.export, screen, file), repeats=2)
                yield Row(f"{size}, {form}", ours, "pandas", seconds(theirs, repeats=1 if ours > 0.5 else 2))


@benchmark
def models() -> Iterator[Row]:
    """`orderwood fit` and `orderwood predict` on a CSV file, from start to exit: 30 features, 40 labels, 100 trees."""
    with scratch() as folder:
        data, ours, theirs, edges = (folder / name for name in ("data.csv", "ours", "theirs", "edges.csv"))

        def script(code: str) -> float:
            words = [sys.executable, "-c", code, data, theirs]
            return seconds(partial(subprocess.run, words, check=True, capture_output=True))

        for rows in (300, 20_000):
            made = generate.dag(40, rows)
            hierarchy, names = made.annotations.hierarchy, np.array(made.annotations.hierarchy.names)
            labels = ["@".join(names[row]) for row in made.annotations.label_sets.dense()]
            pd.DataFrame(made.values, columns=made.feature_names).assign(label=labels).to_csv(data, index=False)
            below = [(parent, child) for parent, children in hierarchy.children.items() for child in children]
            edges.write_text("parent,child\n" + "".join(f"{names[a]},{names[b]}\n" for a, b in below if a >= 0))
            fit = partial(command, "fit", data, "--hierarchy", edges, "--trees", 100, "--ray", "off", "-o", ours)
            yield Row(f"fit, {rows:,} examples", seconds(fit, repeats=2), "a scikit-learn script", script(_FIT))
            predict = seconds(partial(command, "predict", ours, data, "--format", "csv"), repeats=2)
            yield Row(f"predict, {rows:,} examples", predict, "a scikit-learn script", script(_PREDICT))
