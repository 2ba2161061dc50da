"""Fitted classifiers as an array of a model file, through skops, which needs no pickle."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orderwood.errors import InputError, Refusal

ARRAY = "skops"


def dumped(classifiers: Any, name: str) -> NDArray[np.uint8]:
    """Read back at once, since skops writes a lambda or a local class by a name that leads nowhere."""
    import skops.io

    try:
        content: bytes = skops.io.dumps(classifiers)
        skops.io.loads(content, trusted=skops.io.get_untrusted_types(data=content))
    except Exception as error:
        raise InputError(
            f"skops cannot save this {name} ({error}). Build it from classes and functions that can be imported."
        ) from None
    return np.frombuffer(content, np.uint8)


def loaded(arrays: Mapping[str, NDArray[Any]], trusted: Sequence[str]) -> Any:
    import skops.io

    if unasked := sorted(set(untrusted_types(arrays)) - set(trusted)):
        raise Refusal(
            "This model holds types that could run code, so it was not loaded. If you trust whoever made the file, "
            f"add {trust_options(unasked)} (from Python, `trusted`)."
        )
    try:
        return skops.io.loads(arrays[ARRAY].tobytes(), trusted=list(trusted))
    except (ImportError, AttributeError) as error:
        raise Refusal(f"This model needs code that cannot be imported here: {error}.") from None


def untrusted_types(arrays: Mapping[str, NDArray[Any]]) -> list[str]:
    """The types that skops loads only when asked to."""
    if not (contents := [array for name, array in arrays.items() if name.endswith(ARRAY)]):
        return []
    import skops.io

    return sorted({name for content in contents for name in skops.io.get_untrusted_types(data=content.tobytes())})


def trust_options(types: Sequence[str]) -> str:
    return shlex.join(word for name in types for word in ("--trust", name))
