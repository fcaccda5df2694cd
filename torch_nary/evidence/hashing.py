"""A hash table for compiled code, by open addressing: ``cells`` holds positions among the keys."""

import numba
import numpy as np

from torch_nary.ops import cpu

EMPTY = -1


@numba.njit(inline="always")
def mix(key: int, value: int) -> int:
    """A 64-bit hash of both. Saved patterns are found by it, so it must never change."""
    z = (key ^ (key >> 29)) * 0x2545F4914F6CDD1D + value + 1
    z = (z ^ (z >> 32)) * 0x5851F42D4C957F2D
    return z ^ (z >> 31 & 0xFFFFFFFF)


@numba.njit(inline="always")
def cell_of(cells: np.ndarray, keys: np.ndarray, key: int) -> int:
    """The cell that points to ``key``, or the empty one that would."""
    cell = key & (len(cells) - 1)
    while cells[cell] != EMPTY and keys[cells[cell]] != key:
        cell = (cell + 1) & (len(cells) - 1)
    return cell


@cpu.kernel()
def empty_cells(capacity: int) -> np.ndarray:
    """Cells for this many keys: a power of two, at most half of them ever in use."""
    size = 2
    while size < 2 * capacity:
        size *= 2
    return np.full(size, EMPTY, np.int32)


@cpu.kernel()
def cells_for(keys: np.ndarray) -> np.ndarray:
    """Cells that point to each of these keys."""
    cells = empty_cells(len(keys))
    for i, key in enumerate(keys):
        cells[cell_of(cells, keys, key)] = i
    return cells
