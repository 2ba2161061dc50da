"""Published benchmarks, fetched once when asked for by name, and checked against their checksums."""

import hashlib
import os
import tempfile
from pathlib import Path

from orderwood.datasets.catalogue.entries import REMOTES
from orderwood.datasets.formats import files
from orderwood.errors import InputError, OrderwoodError, reason

_TIMEOUT = 30
_MOST_BYTES = 64 * 2**20


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("ORDERWOOD_DOWNLOADS") or user_cache_path("orderwood") / "downloads")


def fetch(name: str) -> Path:
    """The cached file of a data set in the catalogue. One that is absent or damaged is downloaded."""
    remote = REMOTES[name]
    path = cache_folder() / remote.url.rpartition("/")[2]
    if _digest(path) == remote.sha256:
        return path
    from http.client import HTTPException
    from urllib.request import urlopen

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder, urlopen(remote.url, timeout=_TIMEOUT) as reply:
            fresh = Path(folder) / path.name
            fresh.write_bytes(reply.read(_MOST_BYTES))
            if _digest(fresh) != remote.sha256:
                raise OrderwoodError(
                    f"What {remote.url} sent does not have the checksum of {name}, and was discarded. Try again later."
                )
            fresh.replace(path)
    except (OSError, HTTPException) as error:
        raise OrderwoodError(
            f"Cannot download {name}: {reason(error)}. Check the connection, or save {remote.url} as {path}."
        ) from None
    return path


def _digest(path: Path) -> str | None:
    try:
        return hashlib.sha256(files.unpack(path)).hexdigest()
    except InputError:
        return None
