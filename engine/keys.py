"""Hashes: the memo's keys, data digests, and seeds for random streams."""

from typing import Any

import numpy as np
import xxhash


def digest(*parts: Any) -> bytes:
    """128 bits that differ if a part does. Parts are arrays, sparse or not, bytes, or values with a stable `repr`."""
    state = xxhash.xxh3_128()
    for part in parts:
        if isinstance(part, np.ndarray) and part.dtype.kind in "biuf":
            state.update(f"{part.dtype.str}{part.shape}:".encode())
            state.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        elif hasattr(part, "tocsr"):
            rows = part.tocsr()
            state.update(digest(rows.shape, rows.indptr, rows.indices, rows.data))
        else:
            plain = part.tolist() if isinstance(part, np.ndarray | np.generic) else part
            text = plain if isinstance(plain, bytes) else repr(plain).encode()
            state.update(b"%d:%b" % (len(text), text))
    return state.digest()


def seed_from(*parts: Any) -> int:
    """A 63-bit seed from the user's seed and the names and numbers that tell one stream from another."""
    return int.from_bytes(digest(*parts)[:8]) >> 1
