"""How functions are compiled. Python calls a *kernel*, which is cached; only kernels and steps call a *step*.

With ``NUMBA_DISABLE_JIT=1`` both stay Python, for a debugger or a coverage tool.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numpy.typing import DTypeLike, NDArray

from orderwood.jit.cache import KernelCache

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Records = NDArray[Any]

COMPILING = not numba.config.DISABLE_JIT

# Kernels allocate nothing, so they go without reference counts, which would cost more than many of their steps.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
# Sums may be reordered so that they vectorise, but NaN keeps its meaning.
_REORDERING = {"reassoc", "contract"}


def _kernel(**options: Any) -> Callable[[Any], Any]:
    def decorate(function: Any) -> Any:
        if not COMPILING:
            return _in_python(function)
        compiled = numba.njit(**_OPTIONS, **options)(function)
        compiled._cache = KernelCache(function)
        return compiled

    return decorate


def _step(**options: Any) -> Any:
    """Without the wrapper for Python, which takes most of the time to compile."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS, **options)


def _in_python(function: Any) -> Any:
    """As compiled code does, let numbers wrap around or become NaN in silence, and read fields as attributes."""

    def with_fields(value: Any) -> Any:
        if isinstance(value, np.ndarray) and value.dtype.names:
            return value.view(np.dtype((np.record, value.dtype)))
        return type(value)(*map(with_fields, value)) if hasattr(value, "_fields") else value

    return np.errstate(all="ignore")(lambda *arguments: function(*map(with_fields, arguments)))


kernel = _kernel()
step = _step()
inlined_step = _step(forceinline=True)
summing_kernel = _kernel(fastmath=_REORDERING)
summing_step = _step(fastmath=_REORDERING)
ordered_step = _step(fastmath=False)  # else it inherits its caller's


def read_only(array: NDArray[Any], dtype: DTypeLike | None = None) -> NDArray[Any]:
    """A contiguous view that cannot be written, like an array from Ray, so that a kernel compiles once for both."""
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view
