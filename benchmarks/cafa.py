"""Scoring gene function beside cafaeval, as whole commands on one thread; and from features to a CAFA file."""

import gzip
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import orderwood
from benchmarks.harness import Row, SkippedError, benchmark, reference, scratch, simulation

_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")


def measured(program: str, *words: Any, output: Any = subprocess.DEVNULL) -> tuple[float, float]:
    """The CPU seconds and the peak gigabytes of a command on one core."""
    if not (path := Path(sys.executable).with_name(program)).exists():
        raise SkippedError(f"{program} is not installed")
    # GNU time starts it from a small process: a child of this one would inherit our own peak.
    pinned = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0))), "/usr/bin/time", "--format", "%U %S %M", path]
    streams = {"stdout": output, "stderr": subprocess.PIPE}
    ended = subprocess.run([*pinned, *map(str, words)], env=os.environ | _ONE_THREAD, check=True, text=True, **streams)
    user, system, kilobytes = map(float, ended.stderr.splitlines()[-1].split())
    return user + system, kilobytes * 1024 / 1e9


def _published(folder: Path) -> None:
    for name, own in (("go-basic.obo", "terms.obo"), ("goPredSim.tsv", "predictions/tool.tsv")):
        (folder / own).write_bytes(gzip.decompress(reference(f"cafa/{name}.gz").read_bytes()))
    for name in ("truth.tsv", "ia.tsv"):
        shutil.copy(reference(f"cafa/{name}"), folder)


def _generated(folder: Path, proteins: int = 5000, terms: int = 10_000, each: int = 500) -> None:
    """Three namespaces, in which a term has one or two earlier ones as parents. True terms tend to score higher."""
    stream, names = np.random.default_rng(0), [f"GO:{at:07}" for at in range(terms)]
    frames = []
    for at, name in enumerate(names):
        parents = {3 * int(up) + at % 3 for up in stream.integers(at // 3, size=1 + (at % 10 < 4))} if at > 2 else ()
        frames.append(
            f"[Term]\nid: {name}\nname: t\nnamespace: n{at % 3}\n" + "".join(f"is_a: {names[up]}\n" for up in parents)
        )
    (folder / "terms.obo").write_text("\n".join(frames))
    accretion = stream.exponential(size=terms) * (np.arange(terms) > 2)  # a root holds no information
    (folder / "ia.tsv").write_text("".join(f"{name}\t{own:.4f}\n" for name, own in zip(names, accretion, strict=True)))
    with (folder / "truth.tsv").open("w") as truth, (folder / "predictions/tool.tsv").open("w") as predictions:
        for protein in range(proteins):
            said, scores = stream.choice(terms, each, replace=False), stream.random(each) ** 4
            scores[:5] = stream.random(5) ** 0.2
            truth.writelines(f"P{protein}\t{names[at]}\n" for at in (*said[:5], *stream.integers(terms, size=3)))
            predictions.writelines(
                f"P{protein}\t{names[at]}\t{max(own, 0.01):.3f}\n" for at, own in zip(said, scores, strict=True)
            )


@benchmark
def scoring() -> Iterator[Row]:
    """`evaluate --predictions` into a new store, beside cafaeval, which has no intervals. CPU time, on one core."""
    import pandas as pd

    for case, write in (("CAFA3, one method", _published), ("5,000 x 10,000, 2.5 million predictions", _generated)):
        with scratch() as folder:
            (predictions := folder / "predictions").mkdir()
            write(folder)
            obo, truth, ia = (folder / name for name in ("terms.obo", "truth.tsv", "ia.tsv"))
            words = "evaluate", "--predictions", predictions, "--hierarchy", obo, "--annotations", truth, "--ia", ia
            runs = (("warm", 0), ("plain", 0), ("intervals", 1000))
            ours = {
                name: measured("orderwood", *words, "--resamples", count, "--store", folder / f"{name}.duckdb")
                for name, count in runs
            }
            theirs = measured(
                "cafaeval", obo, predictions, truth, "-ia", ia, "-no_orphans", "-threads", 1, "-out_dir", folder
            )
            found = orderwood.open_run(store=folder / "plain.duckdb").to_pandas("namespace_curves")
            expected = pd.read_csv(folder / "evaluation_all.tsv", sep="\t").sort_values(["ns", "tau"])
            gap = np.abs(found[["f", "weighted_f", "s"]].to_numpy() - expected[["f", "f_w", "s_w"]].to_numpy()).max()
        yield Row(case, ours["plain"][0], "cafaeval", theirs[0], 15, note=f"curves differ by at most {gap:.4f}")
        yield Row(f"{case}, with intervals", ours["intervals"][0], "cafaeval", theirs[0], 5)
        yield Row(
            f"{case}, memory",
            ours["plain"][1],
            "cafaeval",
            theirs[1],
            5,
            "GB",
            f"{ours['intervals'][1]:.2f} GB with intervals",
        )


@simulation
def annotating() -> Iterator[Row]:
    """From composition features and the whole ontology: `fit` and `predict`; and Fmax in a 5-fold cross-validation."""
    data, files = reference("cafa/composition.csv.gz"), {"hierarchy": reference("cafa/go-basic.obo.gz")}
    files["annotations"] = reference("cafa/truth.tsv")
    with scratch() as folder, (folder / "ours.tsv").open("w") as output:
        words = (word for name, file in files.items() for word in (f"--{name}", file))
        fitting = measured("orderwood", "fit", data, *words, "--algorithm", "blend", "-o", folder / "model")[0]
        predicting = measured("orderwood", "predict", folder / "model", data, "--format", "cafa", output=output)[0]
        yield Row("two commands", fitting + predicting, "the limit", 120, note=f"predict takes {predicting:.0f} s")
        algorithms = "baseline", "baseline+knn", "blend"
        result = orderwood.compare(data, algorithms=algorithms, folds=5, store=folder / "store.duckdb", **files)
        scores = {(row["namespace"], row["algorithm"]): row["fmax"] for row in result.namespace_scores().to_pylist()}
        for namespace in result.namespaces:
            *others, ours = found = [scores[namespace, name] for name in algorithms]
            note = ", ".join(f"{name} {own:.3f}" for name, own in zip(algorithms, found, strict=True))
            yield Row(namespace, 1 - ours, "the better of the others", 1 - max(others), unit="1 - Fmax", note=note)
