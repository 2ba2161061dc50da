"""Options that several kinds of run share."""

import os
from dataclasses import dataclass
from typing import Annotated, Any

from orderwood.options import Option, Options

StorePath = str | os.PathLike[str] | None
Progress = Annotated[bool, Option("Show progress and notices on standard error, not in the logger.", flag="")]
Groups = Annotated[Any, Option("Each sample's group, or their column. A group stays in one fold, and counts as one.")]
_RAY = Option("Where the work runs. `auto` moves to a local Ray once that pays.", "auto|off|local|HOST:PORT")


@dataclass(frozen=True, kw_only=True)
class Resources(Options):
    """None of these changes an answer."""

    title = "Computing"

    store: Annotated[StorePath, Option("The store. Default: ORDERWOOD_STORE, else ./orderwood.duckdb.", "PATH")] = None
    ray: Annotated[str, _RAY] = "auto"
    workers: Annotated[int | None, Option("At most this many workers. Default: one for each core.", "N")] = None
    progress: Progress = False


_NORMALISE = Option(
    "`counts` scales each sample to the median total, and takes log(1 + x); `log` only takes that. `auto` chooses one "
    "for plain sequencing data, and leaves all else alone.",
    choices=("auto", "counts", "log", "none"),
)


@dataclass(frozen=True, kw_only=True)
class Preprocessing(Options):
    """What is done to all the samples first. It uses no labels."""

    normalise: Annotated[str, _NORMALISE] = "auto"
    components: Annotated[int | None, Option("Use only this many principal components.", "N", least=1)] = None


@dataclass(frozen=True, kw_only=True)
class Matching(Options):
    """How new data is matched to a model."""

    title = "Model"

    allow_missing: Annotated[bool, Option("Take the model's features that the data lacks as missing values.")] = False
