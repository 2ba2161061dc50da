"""What the screen's kernels need from the compiler."""

from typing import Any, TypeVar

import numpy as np
from numba import njit, types
from numba.extending import intrinsic
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Scalar = TypeVar("Scalar", bound=np.generic)

# Kernels allocate nothing, so they go without reference counts, which would cost more than many of their steps.
# Steps can be called from kernels only, which spares the wrappers that take most of the time to compile.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
kernel = njit(cache=True, nogil=True, **_OPTIONS)
ordered_step = njit(no_cpython_wrapper=True, fastmath=False, **_OPTIONS)  # else it inherits its caller's
inlined_step = njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)
# In these, sums may be reordered so that they vectorise, but NaN keeps its meaning.
_REORDERING = _OPTIONS | {"fastmath": {"reassoc", "contract"}}
summing_kernel = njit(cache=True, nogil=True, **_REORDERING)
summing_step = njit(no_cpython_wrapper=True, **_REORDERING)


def read_only(array: NDArray[Scalar]) -> NDArray[Scalar]:
    """Arrays from Ray are read-only; passing all shared arrays so spares numba a second compilation."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@intrinsic
def count_bits(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, args: builder.ctpop(args[0])
