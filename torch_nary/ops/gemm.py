"""The product of small matrices, for use inside kernels."""

import numba
import numpy as np

from torch_nary.ops import cpu
from torch_nary.ops.simd import LANES, load, splat, store, zero


@cpu.kernel()
def gemm(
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
