"""Keep compiled kernels on disk, under a digest of all the code that can be compiled into them.

numba's own cache looks only at the file of the kernel itself, so it would run old machine code after a change to a
function that the kernel calls. It also refuses to work where it cannot write.
"""

import os
import pickle
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
import platformdirs
import xxhash
from numba.core import caching, compiler, serialize

from orderwood.sources import source_digest

_HERE = Path(__file__).parent
_TOOLS = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, np.__version__


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """A file for each kernel, signature and processor. It begins with a checksum of the sources and its own contents.

    A kernel may use this package and its own, such as ``orderwood.ordinal.svm``, and nothing else of ours.
    """

    def __init__(self, function: Any) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}"
        self._sources = source_digest("orderwood.jit", ".".join(function.__module__.split(".")[:3]))

    def load_overload(self, signature: Any, context: Any) -> Any:
        name = self._file_name(signature, context.codegen())
        for folder in _folders():
            with suppress(OSError):
                checksum, _, contents = (folder / name).read_bytes().partition(b"\n")
                if checksum == self._checksum(contents):
                    return compiler.CompileResult._rebuild(context, *pickle.loads(contents))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        name, contents = self._file_name(signature, compiled.codegen), serialize.dumps(compiled._reduce())
        for folder in _folders():
            draft = folder / f"{name}.{os.urandom(8).hex()}"
            try:
                folder.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(self._checksum(contents) + b"\n" + contents)
                draft.replace(folder / name)
                return
            except OSError:
                with suppress(OSError):
                    draft.unlink()

    def _file_name(self, signature: Any, codegen: Any) -> str:
        variant = repr((signature, codegen.magic_tuple(), numba.config.BOUNDSCHECK, _TOOLS))
        return f"{self._name}-{xxhash.xxh3_64_hexdigest(variant.encode())}.kernel"

    def _checksum(self, contents: bytes) -> bytes:
        return xxhash.xxh3_128_hexdigest(self._sources.encode() + contents).encode()


def _folders() -> Iterator[Path]:
    """Where kernels are looked for, in turn. A new one goes to the first that can be written."""
    installation = xxhash.xxh3_64_hexdigest(os.fsencode(_HERE))
    if numba.config.CACHE_DIR:
        yield Path(numba.config.CACHE_DIR) / f"orderwood-{installation}"
    else:
        yield _HERE / "__pycache__"
        if (home := platformdirs.user_cache_path("orderwood")).is_absolute():
            yield home / f"kernels-{installation}"
    with suppress(OSError, AttributeError):
        private = Path(tempfile.gettempdir()) / f"orderwood-kernels-{os.getuid()}"
        private.mkdir(0o700, exist_ok=True)
        found = private.lstat()
        # A kernel is code, so none is taken from a folder that someone else could fill.
        if found.st_uid == os.getuid() and stat.S_ISDIR(found.st_mode) and not found.st_mode & 0o077:
            yield private / installation
