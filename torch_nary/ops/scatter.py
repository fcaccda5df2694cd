"""What the kernels share that add to rows all over a table."""

import numba
import numpy as np

from torch_nary.ops.simd import LANES, load, prefetch, store

AHEAD = 8
"""How many rows ahead memory is asked for."""


@numba.njit(inline="always")
def prefetch_row(x: np.ndarray, start: int, width: int) -> None:
    for at in range(start, start + width, 16):
        prefetch(x, at)


@numba.njit(inline="always")
def add_row(out: np.ndarray, at: int, x: np.ndarray, start: int, width: int, scale: float) -> None:
    """Adds a scaled row. Whole vectors go apart from the rest, because they need no mask."""
    rest = width % LANES
    for j in range(0, width - rest, LANES):
        store(out, at + j, LANES, load(out, at + j, LANES) + scale * load(x, start + j, LANES))
    if rest:
        j = width - rest
        store(out, at + j, rest, load(out, at + j, rest) + scale * load(x, start + j, rest))
