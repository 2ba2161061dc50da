"""Write a user's file whole or not at all, and never over something that cannot be made again."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
from zipfile import BadZipFile, ZipFile

from orderwood.errors import InputError, OrderwoodError

MODEL_HEADER = "orderwood-model.json"

# What lies beside a store: its write-ahead log, its runs' journals, and the drafts that are to replace it.
_SIDE_FILE = re.compile(r"(.+)\.(?:wal|(?:run|new|compact)-\w+)")
_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/")


def check_output(path: str | os.PathLike[str], inputs: Iterable[str | os.PathLike[str]] = ()) -> Path:
    """Refuse a place that cannot be written, and any store, side file of a store, or one of `inputs`."""
    path = Path(path).expanduser()
    if is_stream(path):
        return path
    target = Path(os.path.realpath(path))
    if target.is_dir() or not target.parent.is_dir() or not os.access(target.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: name a file in a folder that exists and that you can write to.")
    if _is_database(target):
        raise InputError(f"{path} is a store itself, and was left as it is. Name another file.")
    for part in (target, *target.parents):
        if (side := _SIDE_FILE.fullmatch(part.name)) and _is_database(store := part.with_name(side[1])):
            raise InputError(f"{path} belongs to the store {store}. Name another file.")
    if target.exists():
        if any(_is_same(target, other) for other in inputs):
            raise InputError(f"{path} is the input of a run, and was left as it is. Name another file.")
        if not is_writable(target):
            raise InputError(f"{path} is read-only, and was left as it is. Name another file.")
    return path


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """A stream whose bytes replace the file that `path` leads to if the block succeeds. A pipe gets them at once."""
    try:
        if is_stream(path):
            with path.open("ab") as stream:
                yield stream
            return
        target = Path(os.path.realpath(path))
        draft = target.with_name(f".{os.urandom(8).hex()}.draft")
        try:
            with draft.open("xb") as stream:
                yield stream
            swap_in(draft, target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OrderwoodError(f"Cannot write {path}: {error.strerror or error}.") from None


def swap_in(draft: Path, target: Path, *, synced: bool = False) -> None:
    """Put `draft` in the place of `target`, with its permissions, so that even a power cut leaves one of the two."""
    with suppress(FileNotFoundError):
        shutil.copymode(target, draft)
        old = target.stat()
        for owner in (-1, old.st_uid):
            with suppress(PermissionError, AttributeError):
                os.chown(draft, owner, old.st_gid)
    if not synced:
        sync(draft)
    draft.replace(target)
    with suppress(OSError):  # not every file system syncs a folder
        sync(target.parent)


def sync(path: Path) -> None:
    """Wait until a file, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def is_writable(path: Path) -> bool:
    """The permission bits count for root too."""
    return os.access(path, os.W_OK) and bool(path.stat().st_mode & 0o222)


def is_replaced(path: Path) -> bool:
    """Whether writing to `path` would take the place of a file."""
    return path.is_file() and not is_stream(path)


def is_model(path: Path) -> bool:
    with suppress(OSError, BadZipFile):
        if path.is_file():
            with ZipFile(path) as archive:
                return MODEL_HEADER in archive.namelist()
    return False


def is_stream(path: Path) -> bool:
    return str(path.absolute()).startswith(_DESCRIPTORS) or (path.exists() and not (path.is_file() or path.is_dir()))


def _is_database(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(12)[8:] == b"DUCK"
    return False


def _is_same(path: Path, other: str | os.PathLike[str]) -> bool:
    with suppress(OSError, ValueError):
        return path.samefile(other)
    return False
