"""Random numbers by key and index, so that a draw does not depend on the draws before it."""

import numpy as np

from orderwood.jit.options import inlined_step


@inlined_step
def random_bits(key: np.uint64, index: int) -> np.uint64:
    """Number `index` of the SplitMix64 stream that starts at `key`. It can be the key of another stream."""
    bits = key + np.uint64(index + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)


@inlined_step
def random_fraction(key: np.uint64, index: int) -> float:
    return float(np.int64(random_bits(key, index) >> np.uint64(11)) * 2.0**-53)


@inlined_step
def random_below(key: np.uint64, index: int, limit: int) -> np.int64:
    """A whole number from 0 up to `limit`, which is below 2**31."""
    return np.int64((random_bits(key, index) >> np.uint64(31)) * np.uint64(limit) >> np.uint64(33))
