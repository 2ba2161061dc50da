"""A file's content: unpacked within the limits, and as UTF-8."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import IO, Any

from orderwood.datasets import limits
from orderwood.errors import InputError, reason, some

_CHUNK = 16 * 2**20
_STREAMS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError, ValueError)


def existing(path: str | Path, hint: str = "Check the path.", *, or_folder: bool = False) -> Path:
    path = Path(path)
    try:
        path = path.expanduser()
        found, folder = path.exists(), path.is_dir()
    except (OSError, RuntimeError) as error:
        raise InputError(f"Cannot open the file: {reason(error)}. {hint}") from None
    if folder and not or_folder:
        raise InputError(f"{path} is a folder. Give one file.")
    if not found:
        raise InputError(f"There is no file {path}. {hint}")
    return path


def suffix(path: Path) -> str:
    """The ending that names the format, under that of any compression."""
    name = PurePosixPath(path.name.lower())
    return (PurePosixPath(name.stem) if name.suffix in (*_STREAMS, ".zip") else name).suffix


def unpack(path: Path) -> bytes:
    """The bytes of a plain or compressed file, or of the one file in a zip archive."""
    ending = path.suffix.lower()
    try:
        if ending == ".zip":
            with zipfile.ZipFile(path) as archive, archive.open(_only_member(path, archive)) as member:
                return _bounded(path, member)
        if ending in _STREAMS:
            with _STREAMS[ending](path) as stream:
                return _bounded(path, stream)
        limits.check_unpacked(path.name, path.stat().st_size)
        return path.read_bytes()
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"Cannot read {path}: {reason(error)}. Check the file, or copy it again.") from None


def source(path: Path) -> Any:
    """What a library opens: the path, or the unpacked content of a compressed file."""
    return path if suffix(path) == path.suffix.lower() else io.BytesIO(unpack(path))


def utf8(name: str, content: bytes) -> bytes:
    """Text that is UTF-8, Windows-1252, or any Unicode with a byte-order mark, as plain UTF-8."""
    if not content.isascii():
        from bs4 import UnicodeDammit

        content = (UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or "").encode()
    if b"\0" in content[:4096]:
        raise InputError(f"{name} is not text. Save it as UTF-8, or give it the ending of its format, such as .gz.")
    return content


def read_text(path: Path) -> bytes:
    return utf8(path.name, unpack(path))


def check_archive(name: str, source: Path | IO[bytes]) -> None:
    """Refuse a zip-based format that declares more content than can be read."""
    if zipfile.is_zipfile(source):
        with zipfile.ZipFile(source) as archive:
            limits.check_unpacked(name, sum(member.file_size for member in archive.infolist()))
    if not isinstance(source, Path):
        source.seek(0)


def extra(module: str, name: str, purpose: str) -> ModuleType:
    """A module that one of the project's extras installs."""
    try:
        return import_module(module)
    except ImportError:
        raise InputError(f'{purpose} needs {module}. In the Orderwood clone, run: pip install ".[{name}]"') from None


@contextmanager
def foreign(path: Path, kind: str) -> Iterator[None]:
    """Around another library's reader, any of whose errors means that the file is not what its name says."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"Cannot read {path} as {kind}: {reason(error)}. Save the file again.") from None


def _only_member(path: Path, archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not PurePosixPath(member.filename).name.startswith(".")
    ]
    if len(members) != 1:
        held = some([member.filename for member in members]) or "no file"
        raise InputError(f"{path.name} holds {held}. Unpack it and give one file.")
    limits.check_unpacked(path.name, members[0].file_size)
    return members[0]


def _bounded(path: Path, stream: IO[bytes]) -> bytes:
    chunks: list[bytes] = []
    while chunk := stream.read(_CHUNK):
        chunks.append(chunk)
        limits.check_unpacked(path.name, sum(map(len, chunks)))
    return b"".join(chunks)
