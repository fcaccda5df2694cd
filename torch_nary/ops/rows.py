"""Reading, adding to and updating some rows of a table, at a cost that follows only those rows."""

from dataclasses import dataclass
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from torch_nary.ops import cpu, cuda
from torch_nary.ops.cpu.rows import adam_step, gather_add, scatter_add
from torch_nary.ops.shapes import check_shapes

_BETA, _EPS = 0.999, 1e-8


@dataclass(frozen=True)
class TableRows:
    """The rows of an embedding table that a step reads, and where their gradients are summed.

    Row ``i`` is ``table[source[i]]``, or ``table[i]`` if there is no ``source``. With ``grad``, of
    one row each, backward passes add to it and make no gradient of the table's size.
    """

    table: Tensor
    source: Tensor | None = None
    grad: Tensor | None = None

    @classmethod
    def collecting(cls, table: Tensor, grad: Tensor, source: Tensor | None = None) -> Self:
        """Rows whose gradients go to ``grad``, which is zeroed."""
        return cls(table.detach().requires_grad_(), source, grad.zero_())

    def locate(self, index: Tensor) -> Tensor:
        """Where these rows are in the table."""
        return index if self.source is None else self.source.take(index)

    def take(self, index: Tensor) -> Tensor:
        """The vectors of the rows ``index``, which has one dimension."""
        if self.grad is None:
            return self.table.index_select(0, self.locate(index))
        return _Take.apply(self.table, self, index)


class _Take(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, rows: TableRows, index: Tensor) -> Tensor:
        ctx.total, ctx.index = rows.grad, index
        return table.index_select(0, rows.locate(index))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, None, None]:
        add_rows(ctx.total, ctx.index, grad)
        return None, None, None


def bag_sum(table: Tensor, index: Tensor) -> Tensor:
    """``table[index].sum(1)``. On a CPU, ``F.embedding_bag`` sorts the index for its gradient."""
    if cpu.compiled_for(table):
        return _BagSum.apply(table, index)
    return F.embedding_bag(index, table, mode="sum")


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
        scatter_add(grad.to(out.dtype), index.flatten(), out, *sizes)
        return out, None


def add_rows(table: Tensor, index: Tensor, values: Tensor) -> None:
    """``table.index_add_(0, index, values)`` for ids that are known to be rows, without sorting."""
    if cpu.compiled_for(table) and table.is_contiguous() and table.dim() == 2:
        scatter_add(
            values.to(table.dtype), index, table, len(index), 1, table.size(1), cpu.threads()
        )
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
        gather_add(table, index, out, table.size(1))
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        total = grad.new_zeros(ctx.shape)
        if torch.is_grad_enabled():
            return grad, total.index_add(0, ctx.index, grad), None
        add_rows(total, ctx.index, grad)
        return grad, total, None


def update_rows(
    table: Tensor,
    square: Tensor,
    seen: Tensor,
    ids: Tensor,
    grad: Tensor,
    step: int,
    lr: float,
    keep: float = 1.0,
) -> None:
    """Moves the distinct rows ``ids`` against ``grad``, at the 1-based ``step``.

    ``square`` is each row's moving mean of its squared gradients, as of the step ``seen``. It first
    decays for the steps that the row sat out, as it does in dense Adam, and the row is multiplied
    by ``keep`` for each. There is no momentum: a row moves at once by as much as momentum would
    carry it over the next steps.
    """
    signature = "table[rows,dim] square[rows] seen[rows] ids[n] grad[n,dim]"
    check_shapes(signature, table, square, seen, ids, grad)
    arguments = (table, square, seen, ids, grad, table.size(1), step, float(lr), float(keep))
    if cpu.compiled_for(table) and table.is_contiguous():
        adam_step(*arguments, _BETA, _EPS)
    elif cuda.compiled_for(table) and table.is_contiguous():
        cuda.kernels().update(*arguments, _BETA, _EPS)
    else:
        idle = (step - seen[ids]).to(square.dtype)
        mean = square[ids] * _BETA**idle + (1 - _BETA) * grad.square().mean(1)
        rate = lr / ((mean / (1 - _BETA**step)).sqrt() + _EPS)
        table[ids] = table[ids] * keep ** idle[:, None] - rate[:, None] * grad
        square[ids], seen[ids] = mean, step
