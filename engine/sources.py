"""Digests of the code itself, which tell two installations apart where a version number or a time cannot."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path

import xxhash

_PACKAGES = ("orderwood", "orderwood.datasets", "orderwood.storage")


@cache
def source_digest(*packages: str) -> str:
    """Of the source files under some packages; by default, of all that can decide a result.

    It is taken once, so that it stays that of the loaded code when the files are upgraded under a running program.
    """
    state = xxhash.xxh3_128()
    for package in packages or _PACKAGES:
        for name, text in _sources(package):
            state.update(f"{package}/{name}:{len(text)}:".encode() + text)
    return state.hexdigest()


def _sources(package: str) -> list[tuple[str, bytes]]:
    spec = find_spec(package)
    assert spec is not None
    folder = Path(str(spec.origin)).parent
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*.py")}
    # These lie inside the top package in a wheel, and beside it in a checkout.
    apart = ("cli/", "datasets/", "storage/") if package == "orderwood" else ()
    return [(name, files[name].read_bytes()) for name in sorted(files) if not name.startswith(apart)]
