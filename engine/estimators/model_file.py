"""A model as one versioned file: a zip archive of a JSON header and NumPy arrays. Reading one runs no code."""

import io
import json
import os
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from tokenize import TokenError
from typing import Any, TypeVar
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import numpy as np
from numpy.typing import NDArray

from orderwood.errors import InputError, Refusal
from orderwood.outputs import MODEL_HEADER, check_output, is_model, is_replaced, writing

FORMAT = 2
_DAMAGED_ARCHIVE = (BadZipFile, EOFError, TokenError, zlib.error)
_DAMAGE = (*_DAMAGED_ARCHIVE, ArithmeticError, LookupError, RuntimeError, TypeError, ValueError)

Model = TypeVar("Model")


@dataclass(frozen=True, eq=False)
class Contents:
    """What a model of some `kind` keeps: values that JSON can hold, and arrays of numbers by name."""

    kind: str
    header: Mapping[str, Any]
    arrays: Mapping[str, NDArray[Any]]


def check_destination(path: str | os.PathLike[str]) -> Path:
    """Refuse, before any training, a place where a model cannot go or where it would replace something else."""
    path = check_output(path)
    if is_replaced(path) and path.stat().st_size and not is_model(path):
        raise InputError(f"{path} exists and is not an Orderwood model, so it was left alone. Choose another name.")
    return path


def write(path: str | os.PathLike[str], contents: Contents) -> None:
    """Write a model whole or not at all. The same model always gives the same bytes."""
    path = check_destination(path)
    header = {"format": FORMAT, "written_by": version("orderwood"), "kind": contents.kind, "model": contents.header}
    with writing(path) as file, ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open(MODEL_HEADER, "w") as member:
            member.write(json.dumps(header, allow_nan=False).encode())
        for name, array in contents.arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def read(path: str | os.PathLike[str], builders: Mapping[str, Callable[[Contents], Model]]) -> Model:
    """Read a model with the builder of its kind, which raises `ValueError` for contents that make no sense."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"There is no model file {path}. `orderwood fit` writes one.")
    try:
        if not is_model(path):
            raise Refusal(f"{path} is not an Orderwood model, or is cut short. `orderwood fit` writes one.")
        with ZipFile(path) as archive:
            header = json.loads(archive.read(MODEL_HEADER))
            if header["format"] > FORMAT or header["kind"] not in builders:
                raise Refusal(f"{path} was written by Orderwood {header['written_by']}. Upgrade to read it.")
            arrays = {
                name.removesuffix(".npy"): _array(archive, name) for name in archive.namelist() if name != MODEL_HEADER
            }
        return builders[header["kind"]](Contents(header["kind"], header["model"], arrays))
    except Refusal as refusal:
        raise InputError(str(refusal)) from None
    except _DAMAGE as error:
        raise InputError(f"The model {path} is damaged ({error}). Copy it again, or fit it again.") from None
    except MemoryError:
        raise InputError(f"The model {path} is damaged, or too large for this machine's memory.") from None
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}.") from None


def _array(archive: ZipFile, name: str) -> NDArray[Any]:
    """Read whole, so that the checksum is tested before anything is parsed."""
    return np.lib.format.read_array(io.BytesIO(archive.read(name)), allow_pickle=False)
