"""Kernels that read, add to and update scattered rows of a table."""

import numba
import numpy as np

from torch_nary.ops.cpu.launch import kernel
from torch_nary.ops.cpu.simd import (
    AHEAD,
    LANES,
    add_row,
    fill,
    load,
    prefetch,
    prefetch_row,
    store,
    total,
    zero,
)


@kernel("table[rows,dim] index:int[n] -> out[n,dim]", parallel=True)
def gather_add(table: np.ndarray, index: np.ndarray, out: np.ndarray, dim: int) -> None:
    for i in numba.prange(len(index)):
        add_row(out, np.int64(i) * dim, table, index[i] * dim, dim, fill(out, 1))


@numba.njit(inline="always")
def _owner(row: int, threads: int) -> int:
    """The one thread that writes to a row. It is asked often, so it does not divide."""
    return (row * 159 & 255) * threads >> 8


@kernel("grad[bags,dim] index:int[bags*size] -> out[rows,dim]", parallel=True)
def scatter_add(
    grad: np.ndarray,
    index: np.ndarray,
    out: np.ndarray,
    bags: int,
    size: int,
    dim: int,
    threads: int,
) -> None:
    for thread in numba.prange(threads):
        for b in range(bags):
            for i in range(b * size, (b + 1) * size):
                coming = index[min(i + AHEAD, len(index) - 1)]
                if _owner(coming, threads) == thread:
                    prefetch_row(out, coming * dim, dim)
                if _owner(index[i], threads) == thread:
                    add_row(out, index[i] * dim, grad, b * dim, dim, fill(out, 1))


@kernel("ids:int[n] grad[n,dim] -> table[rows,dim] square[rows] seen:int[rows]", parallel=True)
def adam_step(
    table: np.ndarray,
    square: np.ndarray,
    seen: np.ndarray,
    ids: np.ndarray,
    grad: np.ndarray,
    dim: int,
    step: int,
    lr: float,
    keep: float,
    beta: float,
    eps: float,
) -> None:
    correction, log_beta = 1 - beta**step, np.log(beta)
    for i in numba.prange(len(ids)):
        own, row, coming = np.int64(i) * dim, ids[i], ids[min(i + 6, len(ids) - 1)]
        prefetch(square, coming)
        prefetch(seen, coming)
        squares, idle = zero(grad), step - seen[row]
        for j in range(0, dim, LANES):
            prefetch(table, coming * dim + j)
            g = load(grad, own + j, dim - j)
            squares += g * g
        square[row] = square[row] * np.exp(idle * log_beta) + (1 - beta) * total(squares) / dim
        seen[row], kept = step, fill(grad, keep**idle if keep != 1 else 1.0)
        rate = fill(grad, -lr / (np.sqrt(square[row] / correction) + eps))
        for j in range(0, dim, LANES):
            moved = kept * load(table, row * dim + j, dim - j) + rate * load(grad, own + j, dim - j)
            store(table, row * dim + j, dim - j, moved)
