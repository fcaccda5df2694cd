"""What a smoothed softmax loss needs of a score matrix, in one pass over it each way."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from torch_nary.ops import cpu
from torch_nary.ops.cpu.indexing import counting_sort
from torch_nary.ops.cpu.simd import LANES
from torch_nary.ops.cpu.softmax import NEVER, reduce_rows
from torch_nary.ops.shapes import check_shapes


def logsumexp_and_mean(scores: Tensor, skip: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's log-sum-exp without the entries ``skip`` (``[2, P]``), and its mean with them.

    Column ``k`` counts ``weight[k]`` times in both.
    """
    check_shapes("scores[queries,width] skip[2,pairs] weight[width]", scores, skip, weight)
    if scores.is_cpu and scores.dtype in (torch.float32, torch.bfloat16):
        if not _within(skip.numpy(), *scores.shape):
            raise IndexError(f"skip lies outside scores of the shape {tuple(scores.shape)}.")
        return _LogSumExpAndMean.apply(scores, skip.long(), weight.float())
    scores = scores.to(torch.promote_types(scores.dtype, torch.float32))
    weight = weight.to(scores.dtype)
    kept = (scores + weight.log()).index_put_(tuple(skip), scores.new_full((), NEVER))
    return kept.logsumexp(1), (scores * (weight / weight.sum())).sum(1)


def _within(skip: np.ndarray, *shape: int) -> bool:
    return bool(((skip.T >= 0) & (shape > skip.T)).all())


class _LogSumExpAndMean(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scores: Tensor, skip: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        (row, column), weights = skip.numpy(), weight.detach().numpy()
        order, ptr = counting_sort(np.ascontiguousarray(row), len(scores))
        columns = np.zeros((2, len(weights) + LANES), np.float32)  # Padded to whole vectors.
        columns[0] = NEVER
        columns[:, : len(weights)] = np.log(weights), weights / weights.sum()
        log, mean = weight.new_empty(len(scores)), weight.new_empty(len(scores))
        ctx.inputs = (ptr, column[order], *columns, len(weights))
        reduce_rows(scores, *ctx.inputs, log, mean, mean, scores.new_empty(0))
        ctx.save_for_backward(scores, log)
        return log, mean

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad_log: Tensor, grad_mean: Tensor) -> tuple[Tensor, None, None]:
        scores, log = ctx.saved_tensors
        grad = cpu.empty(scores, *scores.shape)
        reduce_rows(scores, *ctx.inputs, log, grad_mean.contiguous(), grad_log, grad)
        return grad, None, None
