"""A fixed sparsity pattern, multiplied with dense matrices."""

from functools import cached_property

import numba
import numpy as np
import torch
from torch import Tensor

from torch_nary.ops import cpu
from torch_nary.ops.simd import LANES, load, splat, store, zero


@numba.njit(cache=True)
def counting_sort(keys: np.ndarray, num_keys: int) -> tuple[np.ndarray, np.ndarray]:
    """The stable order of ``keys``, and where each key's run starts in it."""
    ptr = np.zeros(num_keys + 1, np.int64)
    for key in keys:
        ptr[key + 1] += 1
    ptr = ptr.cumsum()
    cursor = ptr[:-1].copy()
    order = np.empty(len(keys), np.int64)
    for i, key in enumerate(keys):
        order[cursor[key]] = i
        cursor[key] += 1
    return order, ptr


class Pattern:
    """The entries ``(row[k], col[k])`` of a sparse matrix. Repeated entries add up."""

    def __init__(self, row: Tensor, col: Tensor, num_rows: int) -> None:
        self.row, self.col, self.num_rows = row, col, num_rows

    def matmul(self, x: Tensor, values: Tensor | None = None) -> Tensor:
        """The product with ``x``, for these ``values`` of the entries, or ones."""
        if not cpu.compiled_for(x):
            rows = x[self.col] if values is None else x[self.col] * values[:, None]
            return x.new_zeros(self.num_rows, x.size(1)).index_add_(0, self.row, rows)
        order, ptr, col = self._compressed
        values = x.new_ones(len(col)) if values is None else values.index_select(0, order)
        out = cpu.empty(x, self.num_rows, x.size(1))
        _matmul(ptr, col, values, x, out, x.size(1), cpu.threads())
        return out

    @cached_property
    def _compressed(self) -> tuple[Tensor, Tensor, Tensor]:
        order, ptr = map(torch.from_numpy, counting_sort(self.row.numpy(), self.num_rows))
        return order, ptr, self.col.index_select(0, order)


@cpu.kernel
def _matmul(
    ptr: np.ndarray,
    col: np.ndarray,
    values: np.ndarray,
    x: np.ndarray,
    out: np.ndarray,
    width: int,
    threads: int,
) -> None:
    for thread in numba.prange(threads):
        # Threads take equal shares of the entries, so that hubs do not unbalance them.
        first = np.searchsorted(ptr, len(col) * thread // threads)
        last = np.searchsorted(ptr, len(col) * (thread + 1) // threads)
        for row in range(first, len(ptr) - 1 if thread == threads - 1 else last):
            for j in range(0, width, 2 * LANES):
                low = high = zero(x)
                for k in range(ptr[row], ptr[row + 1]):
                    value, start = splat(values, k), col[k] * width + j
                    low += value * load(x, start, width - j)
                    high += value * load(x, start + LANES, width - j - LANES)
                store(out, row * width + j, width - j, low)
                store(out, row * width + j + LANES, width - j - LANES, high)
