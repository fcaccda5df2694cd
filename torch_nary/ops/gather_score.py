"""Scores of each query's own candidates: gathered, normalised and summed in one pass."""

from typing import Any

import torch
from torch import Tensor

from torch_nary.ops import cpu, cuda
from torch_nary.ops.cpu.gather_score import score_rows, score_rows_backward
from torch_nary.ops.cpu.indexing import counting_sort
from torch_nary.ops.rows import TableRows


def gather_score(
    power: int, scale: Tensor, shift: Tensor, rows: TableRows, index: Tensor, unit: bool
) -> Tensor:
    """``out[b, k] = Σ f(scale[b] ∘ e + shift[b])``, where ``e`` is the row ``index[b, k]``.

    ``power`` names ``f``. With ``unit``, ``e`` is scaled to unit length. Where no gradient is
    taken, a row may be −1, and is passed over.
    """
    table = rows.table
    count = len(table if rows.source is None else rows.source)
    for row in map(int, index.aminmax() if index.numel() and not cuda.recording(index) else ()):
        if not (0 <= row < count or (row == -1 and not torch.is_grad_enabled())):
            raise IndexError(f"There is no row {row} among the {count} candidates.")
    scale, shift = (t.to(table.dtype).contiguous() for t in (scale, shift))
    index = index.long().contiguous()
    return _GatherScore.apply(scale, shift, table.contiguous(), rows, index, power, unit)


class _GatherScore(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        scale: Tensor,
        shift: Tensor,
        table: Tensor,
        rows: TableRows,
        index: Tensor,
        power: int,
        unit: bool,
    ) -> Tensor:
        at = rows.locate(index)
        # Per candidate: its score, 1 / its length, and the score's derivative along it.
        out, factor, radial = (table.new_zeros(index.shape) for _ in range(3))
        ctx.save_for_backward(scale, shift, table, at, factor, radial)
        ctx.rows, ctx.index, ctx.sizes = rows, index, (*index.shape, table.size(1), power, unit)
        forward = cuda.kernels().score_rows if cuda.compiled_for(table) else score_rows
        forward(scale, shift, table, at, factor, radial, out, *ctx.sizes)
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        scale, _, table, at, *_ = saved = ctx.saved_tensors
        collected = ctx.rows.grad is not None
        sink, into = (ctx.rows.grad, ctx.index) if collected else (torch.zeros_like(table), at)
        grads = (grad.contiguous(), *cpu.empty(scale, 2, *scale.shape))
        if cuda.compiled_for(table):
            cuda.kernels().score_rows_backward(*saved, *grads, sink, into, *ctx.sizes)
        else:
            order, ptr = counting_sort(into.numpy().ravel(), len(sink))
            score_rows_backward(*saved, *grads, sink, order, ptr, cpu.threads(), *ctx.sizes)
        return *grads[1:], None if collected else sink, None, None, None, None
