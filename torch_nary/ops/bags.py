"""Sums of a few rows of a table, and the reverse: adding to some of its rows."""

from typing import Any

import numba
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from torch_nary.ops import cpu
from torch_nary.ops.scatter import AHEAD, add_row, prefetch_row
from torch_nary.ops.simd import fill


def bag_sum(table: Tensor, index: Tensor) -> Tensor:
    """``table[index].sum(1)``. On a CPU, ``F.embedding_bag`` sorts the index for its gradient."""
    if cpu.compiled_for(table):
        return _BagSum.apply(table, index)
    return F.embedding_bag(index, table, mode="sum")


def add_rows(table: Tensor, index: Tensor, values: Tensor) -> None:
    """``table.index_add_(0, index, values)`` for ids that are known to be rows, without sorting."""
    if cpu.compiled_for(table) and table.is_contiguous() and table.dim() == 2:
        _spread(values.to(table.dtype), index, table, len(index), 1, table.size(1), cpu.threads())
    else:
        table.index_add_(0, index, values)


def add_taken(out: Tensor, table: Tensor, index: Tensor) -> Tensor:
    """``out.add_(table[index])`` for ids that are known to be rows, with no copy of those."""
    if cpu.compiled_for(out) and out.is_contiguous() and not torch.compiler.is_compiling():
        return _AddTaken.apply(out, table.to(out.dtype), index)
    return out.add_(table.index_select(0, index))


class _AddTaken(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, out: Tensor, table: Tensor, index: Tensor) -> Tensor:
        ctx.mark_dirty(out)
        ctx.index, ctx.shape = index, table.shape
        _take(table, index, out, table.size(1))
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        total = grad.new_zeros(ctx.shape)
        if torch.is_grad_enabled():
            return grad, total.index_add(0, ctx.index, grad), None
        add_rows(total, ctx.index, grad)
        return grad, total, None


class _BagSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, index: Tensor) -> Tensor:
        ctx.save_for_backward(table, index)
        return F.embedding_bag(index, table.detach(), mode="sum")

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        table, index = ctx.saved_tensors
        out = torch.zeros_like(table, memory_format=torch.contiguous_format)
        sizes = (*index.shape, table.size(1), cpu.threads())
        _spread(grad.to(out.dtype), index.flatten(), out, *sizes)
        return out, None


@cpu.kernel("table[rows,dim] index:int[n] -> out[n,dim]", parallel=True)
def _take(table: np.ndarray, index: np.ndarray, out: np.ndarray, dim: int) -> None:
    for i in numba.prange(len(index)):
        add_row(out, np.int64(i) * dim, table, index[i] * dim, dim, fill(out, 1))


@numba.njit(inline="always")
def _owner(row: int, threads: int) -> int:
    """The one thread that writes to a row. It is asked often, so it does not divide."""
    return (row * 159 & 255) * threads >> 8


@cpu.kernel("grad[bags,dim] index:int[bags*size] -> out[rows,dim]", parallel=True)
def _spread(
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
