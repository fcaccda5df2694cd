"""The kernel that gathers rows, multiplies them by their role's matrix, and scatters them.

It takes the (role, node) pairs a cacheful at a time, and never holds a row for each.
"""

from typing import Any

import numba
import numpy as np

from torch_nary.ops.cpu.indexing import Arrays
from torch_nary.ops.cpu.launch import kernel
from torch_nary.ops.cpu.simd import (
    AHEAD,
    LANES,
    add_row,
    aligned,
    fill,
    load,
    prefetch_row,
    splat,
    store,
    zero,
)

_TILE = 64  # Rows that stay in the nearest cache while a matrix passes over them.
_LINE = 16  # Elements in a cache line.
Channels = tuple[int, int, int]
"""Some channels of a table's rows: the rows' width, the first channel, and how many."""


@kernel(
    "ptr:int[runs+1] matrix:int[runs] weight?[edges] "
    "start_ptr:int[bounds] start_node:int[starts] start_edge:int?[starts] "
    "end_ptr:int[bounds] end_node:int[ends] end_edge:int?[ends] "
    "x[sources,blocks*block_in] matrices?[count,blocks,block_in,block_out] "
    "y?[targets,blocks*block_out] "
    "-> out?[targets,blocks*block_out] outer?[count,blocks,block_out,block_in]",
    parallel=True,
)
def gather_matmul_scatter(
    ptr: np.ndarray,
    matrix: np.ndarray,
    start_ptr: np.ndarray,
    start_node: np.ndarray,
    start_edge: np.ndarray,
    end_ptr: np.ndarray,
    end_node: np.ndarray,
    end_edge: np.ndarray,
    weight: np.ndarray,
    x: np.ndarray,
    matrices: np.ndarray,
    y: np.ndarray,
    out: np.ndarray,
    outer: np.ndarray,
    blocks: int,
    block_in: int,
    block_out: int,
    threads: int,
) -> None:
    width_in, width_out = blocks * block_in, blocks * block_out
    # Threads share out the output channels, in whole blocks or cache lines. So none waits for
    # another, or reads what another wrote.
    unit = block_out if blocks > 1 else _LINE
    units = (width_out + unit - 1) // unit
    parts = max(1, min(threads, units, width_out // (2 * _LINE if width_out % _LINE else _LINE)))
    # Numba counts references, atomically, to an array that is made inside the loop.
    size_in, size_out = _TILE * _stride(width_in), _TILE * _stride(width_out)
    inputs, outputs = aligned(parts * size_in, x), aligned(parts * size_out, x)
    for part in numba.prange(parts):
        low: Any = units * np.int64(part) // parts * unit
        high: Any = min(units * np.int64(part + 1) // parts * unit, width_out)
        first_block, last_block = low // block_out, (high + block_out - 1) // block_out
        ins: Any = (width_in, first_block * block_in, (last_block - first_block) * block_in)
        outs: Any = (width_out, low, high - low)
        step_in, step_out, columns = _stride(ins[2]), _stride(outs[2]), min(block_out, high - low)
        x_rows, rows = inputs[np.int64(part) * size_in :], outputs[np.int64(part) * size_out :]
        start, end = (start_ptr, start_node, start_edge), (end_ptr, end_node, end_edge)
        one: Any = np.int64(1)  # A literal would compile `_gemm` again.
        _clear(out, outs)
        _clear(outer, (width_out * block_in, low * block_in, (high - low) * block_in))
        for run in range(len(ptr) - 1):
            for first in range(ptr[run], ptr[run + 1], _TILE):
                last = min(first + _TILE, ptr[run + 1])
                _gather(start, weight, first, last, x, ins, x_rows)
                if len(out):
                    for b in range(last_block - first_block):
                        block = matrix[run] * blocks + first_block + b
                        _gemm(
                            (x_rows, b * block_in, step_in, one),
                            (matrices, block * block_in * block_out + low % block_out, block_out),
                            (rows, b * block_out, step_out),
                            (last - first, block_in, columns),
                            np.bool_(False),
                        )
                    _scatter(end, weight, first, last, rows, out, outs)
                if len(outer):
                    _gather(end, weight, first, last, y, outs, rows)
                    for b in range(last_block - first_block):
                        top = matrix[run] * width_out + low + b * block_out
                        _gemm(
                            (rows, b * block_out, one, step_out),
                            (x_rows, b * block_in, step_in),
                            (outer, top * block_in, block_in),
                            (columns, last - first, block_in),
                            np.bool_(True),
                        )


@numba.njit(inline="always")
def _stride(width: int) -> int:
    """An odd number of cache lines, so that a column's elements do not evict each other."""
    return _LINE * ((width + _LINE - 1) // _LINE | 1)


@kernel()
def _clear(x: np.ndarray, channels: Channels) -> None:
    width, low, count = channels
    for row in range(low, len(x), width):
        for at in range(0, count, LANES):
            store(x, row + at, count - at, zero(x))


@kernel()
def _gather(
    links: Arrays,
    weight: np.ndarray,
    first: int,
    last: int,
    x: np.ndarray,
    channels: Channels,
    rows: np.ndarray,
) -> None:
    (ptr, node, edge), (width, low, count) = links, channels
    step = _stride(count)
    _clear(rows[: (last - first) * step], (step, np.int64(0), step))
    for pair in range(first, last):
        for k in range(ptr[pair], ptr[pair + 1]):
            prefetch_row(x, node[min(k + AHEAD, len(node) - 1)] * width + low, count)
            scale = splat(weight, edge[k]) if len(edge) else fill(x, 1)
            add_row(rows, (pair - first) * step, x, node[k] * width + low, count, scale)


@kernel()
def _scatter(
    links: Arrays,
    weight: np.ndarray,
    first: int,
    last: int,
    rows: np.ndarray,
    out: np.ndarray,
    channels: Channels,
) -> None:
    (ptr, node, edge), (width, low, count) = links, channels
    step = _stride(count)
    for pair in range(first, last):
        for k in range(ptr[pair], ptr[pair + 1]):
            prefetch_row(out, node[min(k + AHEAD, len(node) - 1)] * width + low, count)
            scale = splat(weight, edge[k]) if len(edge) else fill(out, 1)
            add_row(out, node[k] * width + low, rows, (pair - first) * step, count, scale)


@kernel()
def _gemm(
    a: tuple[np.ndarray, int, int, int],
    b: tuple[np.ndarray, int, int],
    c: tuple[np.ndarray, int, int],
    shape: tuple[int, int, int],
    accumulate: bool,
) -> None:
    """``C[m, n] = A[m, k] @ B[k, n]``. A matrix is a flat array, its start and its strides."""
    a_data, a_start, a_row, a_col = a
    b_data, b_start, b_row = b
    c_data, c_start, c_row = c
    m, k, n = shape
    for j in range(0, n, 2 * LANES):
        left, right = n - j, n - j - LANES
        for i in range(0, m, 4):
            i1, i2, i3 = min(i + 1, m - 1), min(i + 2, m - 1), min(i + 3, m - 1)
            l0 = l1 = l2 = l3 = r0 = r1 = r2 = r3 = zero(c_data)
            for p in range(k):
                b_left, at = load(b_data, b_start + p * b_row + j, left), a_start + p * a_col
                a0, a1 = splat(a_data, at + i * a_row), splat(a_data, at + i1 * a_row)
                a2, a3 = splat(a_data, at + i2 * a_row), splat(a_data, at + i3 * a_row)
                l0, l1 = l0 + a0 * b_left, l1 + a1 * b_left
                l2, l3 = l2 + a2 * b_left, l3 + a3 * b_left
                if right > 0:
                    b_right = load(b_data, b_start + p * b_row + j + LANES, right)
                    r0, r1 = r0 + a0 * b_right, r1 + a1 * b_right
                    r2, r3 = r2 + a2 * b_right, r3 + a3 * b_right
            at = c_start + i * c_row + j
            _write(c_data, at, left, l0, r0, accumulate)
            if i + 1 < m:
                _write(c_data, at + c_row, left, l1, r1, accumulate)
            if i + 2 < m:
                _write(c_data, at + 2 * c_row, left, l2, r2, accumulate)
            if i + 3 < m:
                _write(c_data, at + 3 * c_row, left, l3, r3, accumulate)


@numba.njit(inline="always")
def _write(
    out: np.ndarray, start: int, count: int, left: float, right: float, accumulate: bool
) -> None:
    if accumulate:
        left = left + load(out, start, count)
        right = right + load(out, start + LANES, count - LANES)
    store(out, start, count, left)
    if count > LANES:
        store(out, start + LANES, count - LANES, right)
