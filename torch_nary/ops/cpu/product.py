"""A matrix product in register tiles, for processors on which PyTorch's BLAS is slow."""

from typing import Any

import numba
import numpy as np

from torch_nary.ops.cpu.launch import kernel
from torch_nary.ops.cpu.simd import LANES, aligned, load, load_four, prefetch, splat, store, zero

_ROWS, _PANEL = 6, 4 * LANES  # The tile of results that stays in registers.
_DEPTH, _WIDTH, _SLAB = 256, 4 * _PANEL, 8 * _ROWS  # The blocks of operands that stay in cache.


@kernel("a:single[m*k] b:single[k*n] -> out:single[m,n]", parallel=True)
def multiply(
    a: np.ndarray,
    b: np.ndarray,
    out: np.ndarray,
    a_turned: bool,
    b_turned: bool,
    m: int,
    k: int,
    n: int,
    threads: int,
) -> None:
    """``[m, k] @ [k, n]``. An operand that is ``turned`` is stored as its transpose."""
    blocks, slabs = (n + _WIDTH - 1) // _WIDTH, (m + _SLAB - 1) // _SLAB
    parts = 1 if blocks >= 8 * threads or n % (threads * _WIDTH) == 0 else threads
    for t in numba.prange(threads):
        panels, slab = aligned(_DEPTH * _WIDTH, a), aligned(_DEPTH * _SLAB, a)
        for task in range(np.int64(t), blocks * parts, threads):
            left, part = task // parts * _WIDTH, task % parts
            width = min(_WIDTH, n - left)
            for near in range(0, k, _DEPTH):
                depth = min(_DEPTH, k - near)
                _pack(b, b_turned, (k, n), (near, left), (depth, width), _PANEL, panels)
                for top in range(
                    slabs * part // parts * _SLAB, slabs * (part + 1) // parts * _SLAB, _SLAB
                ):
                    height = min(_SLAB, m - top)
                    rows: Any = (a[top * k + near :], k, np.int64(1))
                    if a_turned:
                        _pack(a, False, (k, m), (near, top), (depth, height), _SLAB, slab)
                        rows = (slab, np.int64(1), np.int64(_SLAB))
                    _tiles(rows, panels, out[top * n + left :], n, (height, depth, width), near > 0)


@numba.njit(inline="always")
def _pack(
    x: np.ndarray, turned: bool, shape: Any, corner: Any, size: Any, panel: int, out: np.ndarray
) -> None:
    """Copies a block as panels of a few columns, each of which is contiguous."""
    for j in range(0, size[1], panel):
        to, count = out[j * size[0] :], min(panel, size[1] - j)
        if turned:
            for c in range(panel):
                column = x[(corner[1] + j + min(c, count - 1)) * shape[0] + corner[0] :]
                for p in range(size[0]):
                    to[np.uint64(p * panel + c)] = column[p]
        else:
            for p in range(size[0]):
                start = (corner[0] + p) * shape[1] + corner[1] + j
                for c in range(0, panel, LANES):
                    store(to, p * panel + c, LANES, load(x, start + c, count - c))


@kernel()
def _tiles(
    rows: Any, panels: np.ndarray, out: np.ndarray, stride: int, shape: Any, accumulate: bool
) -> None:
    (a, by_row, by_column), (height, depth, width) = rows, shape
    for i in range(0, height, _ROWS):
        last = (height - 1) * by_row
        i0, i1, i2 = i * by_row, min((i + 1) * by_row, last), min((i + 2) * by_row, last)
        i3, i4, i5 = (
            min((i + 3) * by_row, last),
            min((i + 4) * by_row, last),
            min((i + 5) * by_row, last),
        )
        for j in range(0, width, _PANEL):
            for r in range(_ROWS):
                for c in range(0, _PANEL, LANES):
                    prefetch(out, (i + r) * stride + j + c)
            t0 = t1 = t2 = t3 = t4 = t5 = (zero(a), zero(a), zero(a), zero(a))
            for p in range(depth):
                e, at = load_four(panels, j * depth + p * _PANEL), p * by_column
                t0, t1 = _add(t0, e, splat(a, i0 + at)), _add(t1, e, splat(a, i1 + at))
                t2, t3 = _add(t2, e, splat(a, i2 + at)), _add(t3, e, splat(a, i3 + at))
                t4, t5 = _add(t4, e, splat(a, i4 + at)), _add(t5, e, splat(a, i5 + at))
            for r in range(min(_ROWS, height - i)):
                for c in range(4):
                    at, count = (i + r) * stride + j + c * LANES, width - j - c * LANES
                    value = (t0, t1, t2, t3, t4, t5)[r][c]
                    store(out, at, count, value + load(out, at, count) if accumulate else value)


@numba.njit(inline="always")
def _add(total: Any, e: Any, w: Any) -> Any:
    return total[0] + w * e[0], total[1] + w * e[1], total[2] + w * e[2], total[3] + w * e[3]
