"""Where and how an experiment runs. Nothing here changes its answer."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from orderwood.errors import InputError

StorePath = str | os.PathLike[str] | None


@dataclass(frozen=True)
class Resources:
    """
    Attributes
    ----------
    store
        The DuckDB file. Default: ``ORDERWOOD_STORE``, else ``./orderwood.duckdb``.
    ray
        ``auto``, ``off``, ``local``, or a cluster's ``HOST:PORT``.
    workers
        At most this many workers. Default: one for each core.
    progress
        Draw progress bars and print notices on standard error. Otherwise notices go to the ``orderwood`` logger.
    """

    store: StorePath = None
    ray: str = "auto"
    workers: int | None = None
    progress: bool = False


def sort_options(options: Mapping[str, Any], *kinds: type[Any]) -> tuple[Any, ...]:
    """Share keyword arguments out among settings dataclasses, by the names of their fields."""
    names = [[field.name for field in fields(kind)] for kind in kinds]
    known = sorted(name for group in names for name in group)
    for name in options.keys() - known:
        raise InputError(f"There is no option {name!r}. The options are: {', '.join(known)}.")
    return tuple(
        kind(**{name: options[name] for name in group if name in options})
        for kind, group in zip(kinds, names, strict=True)
    )
