"""Products of runs of rows with one block-diagonal matrix per run.

Run ``s`` is the rows ``ptr[s]:ptr[s + 1]``, and its matrix is ``weight[role[s]]``, of shape
``[blocks, block_in, block_out]``. A full matrix is one block.
"""

from collections.abc import Iterator

import numba
import numpy as np
import torch
from torch import Tensor

from torch_nary.ops import cpu
from torch_nary.ops.simd import LANES, load, splat, store, zero

_ROWS = 64  # Rows that stay in cache while a matrix passes over them.


def segment_matmul(x: Tensor, weight: Tensor, ptr: Tensor, role: Tensor) -> Tensor:
    """Each row of ``x`` times its run's matrix."""
    _, blocks, block_in, block_out = weight.shape
    out = cpu.empty(x, len(x), blocks * block_out)
    if cpu.compiled_for(x):
        _matmul(x, weight, out, ptr, role, blocks, block_in, block_out)
        return out
    for rows, r in _runs(ptr, role):
        by_block = x[rows].view(-1, blocks, block_in)
        out[rows] = torch.einsum("nbi,bio->nbo", by_block, weight[r]).flatten(1)
    return out


def segment_outer(x: Tensor, grad: Tensor, weight: Tensor, ptr: Tensor, role: Tensor) -> Tensor:
    """The gradient of :func:`segment_matmul` with respect to ``weight``."""
    _, blocks, block_in, block_out = weight.shape
    out = cpu.empty(x, *weight.shape).zero_()
    if cpu.compiled_for(x):
        _outer(x, grad, out, ptr, role, blocks, block_in, block_out, cpu.threads())
        return out
    for rows, r in _runs(ptr, role):
        left, right = x[rows].view(-1, blocks, block_in), grad[rows].view(-1, blocks, block_out)
        out[r] = torch.einsum("nbi,nbo->bio", left, right)
    return out


def _runs(ptr: Tensor, role: Tensor) -> Iterator[tuple[slice, int]]:
    bounds = ptr.tolist()
    return zip(map(slice, bounds, bounds[1:]), role.tolist(), strict=True)


@numba.njit(cache=True)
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
                b_left = load(b_data, b_start + p * b_row + j, left)
                b_right = load(b_data, b_start + p * b_row + j + LANES, right)
                at = a_start + p * a_col
                a0, a1 = splat(a_data, at + i * a_row), splat(a_data, at + i1 * a_row)
                a2, a3 = splat(a_data, at + i2 * a_row), splat(a_data, at + i3 * a_row)
                l0, r0 = l0 + a0 * b_left, r0 + a0 * b_right
                l1, r1 = l1 + a1 * b_left, r1 + a1 * b_right
                l2, r2 = l2 + a2 * b_left, r2 + a2 * b_right
                l3, r3 = l3 + a3 * b_left, r3 + a3 * b_right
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


@cpu.kernel
def _matmul(
    x: np.ndarray,
    weight: np.ndarray,
    out: np.ndarray,
    ptr: np.ndarray,
    role: np.ndarray,
    blocks: int,
    block_in: int,
    block_out: int,
) -> None:
    width_in, width_out = blocks * block_in, blocks * block_out
    for tile in numba.prange((ptr[-1] + _ROWS - 1) // _ROWS):
        row, end = tile * _ROWS, min((tile + 1) * _ROWS, ptr[-1])
        run = np.searchsorted(ptr, row, side="right") - 1
        while row < end:
            stop = min(end, ptr[run + 1])
            for block in range(blocks):
                _gemm(
                    (x, row * width_in + block * block_in, width_in, 1),
                    (weight, (role[run] * blocks + block) * block_in * block_out, block_out),
                    (out, row * width_out + block * block_out, width_out),
                    (stop - row, block_in, block_out),
                    False,
                )
            row, run = stop, run + 1


@cpu.kernel
def _outer(
    x: np.ndarray,
    grad: np.ndarray,
    out: np.ndarray,
    ptr: np.ndarray,
    role: np.ndarray,
    blocks: int,
    block_in: int,
    block_out: int,
    threads: int,
) -> None:
    width_in, width_out = blocks * block_in, blocks * block_out
    # Threads share out the input channels: no two write one place, however few the roles.
    for thread in numba.prange(threads):
        low, high = width_in * thread // threads, width_in * (thread + 1) // threads
        for run in range(len(role)):
            for row in range(ptr[run], ptr[run + 1], _ROWS):
                for block in range(low // block_in, (high + block_in - 1) // block_in):
                    first, last = max(low, block * block_in), min(high, (block + 1) * block_in)
                    _gemm(
                        (x, row * width_in + first, 1, width_in),
                        (grad, row * width_out + block * block_out, width_out),
                        (out, (role[run] * width_in + first) * block_out, block_out),
                        (last - first, min(_ROWS, ptr[run + 1] - row), block_out),
                        True,
                    )
