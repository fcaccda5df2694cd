"""What a smoothed softmax loss needs of a score matrix, in one pass over it each way."""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from torch_nary.ops import cpu
from torch_nary.ops.shapes import check_shapes
from torch_nary.ops.simd import (
    LANES,
    aligned,
    exp,
    fill,
    largest,
    load,
    maximum,
    splat,
    store,
    total,
    zero,
)
from torch_nary.ops.sparse import counting_sort

_NEVER = -1e30  # The score of a skipped entry.
_FLOOR = -40.0  # Of an exponent. It keeps out denormal numbers, which slow every later product.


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
    kept = (scores + weight.log()).index_put_(tuple(skip), scores.new_full((), _NEVER))
    return kept.logsumexp(1), (scores * (weight / weight.sum())).sum(1)


def _within(skip: np.ndarray, *shape: int) -> bool:
    return bool(((skip.T >= 0) & (shape > skip.T)).all())


class _LogSumExpAndMean(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scores: Tensor, skip: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        (row, column), weights = skip.numpy(), weight.detach().numpy()
        order, ptr = counting_sort(np.ascontiguousarray(row), len(scores))
        columns = np.zeros((2, len(weights) + LANES), np.float32)  # Padded to whole vectors.
        columns[0] = _NEVER
        columns[:, : len(weights)] = np.log(weights), weights / weights.sum()
        log, mean = weight.new_empty(len(scores)), weight.new_empty(len(scores))
        ctx.inputs = (ptr, column[order], *columns, len(weights))
        _rows(scores, *ctx.inputs, log, mean, mean, scores.new_empty(0))
        ctx.save_for_backward(scores, log)
        return log, mean

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad_log: Tensor, grad_mean: Tensor) -> tuple[Tensor, None, None]:
        scores, log = ctx.saved_tensors
        grad = cpu.empty(scores, *scores.shape)
        _rows(scores, *ctx.inputs, log, grad_mean.contiguous(), grad_log, grad)
        return grad, None, None


@cpu.kernel(
    "scores:short[queries,width] ptr:int[queries+1] skipped:int[pairs] "
    "log_weight:single[padded] share:single[padded] grad_log:single[queries] "
    "-> log:single[queries] mean:single[queries] grad:short?[queries,width]",
    parallel=True,
)
def _rows(
    scores: np.ndarray,
    ptr: np.ndarray,
    skipped: np.ndarray,
    log_weight: np.ndarray,
    share: np.ndarray,
    width: int,
    log: np.ndarray,
    mean: np.ndarray,
    grad_log: np.ndarray,
    grad: np.ndarray,
) -> None:
    """Writes ``log`` and ``mean``. Or, unless it is empty, ``grad``, given that of ``mean``."""
    for b in numba.prange(len(log)):
        row, z, sums = np.int64(b) * width, aligned(len(share), share), zero(share)
        for j in range(0, width, LANES):
            score = load(scores, row + j, width - j)
            sums += score * load(share, j, LANES)
            store(z, j, LANES, score + load(log_weight, j, LANES))
        for i in range(ptr[b], ptr[b + 1]):
            z[skipped[i]] = _NEVER
        if len(grad):
            shift, floor = fill(z, -log[b]), fill(z, _FLOOR)
            for j in range(0, width, LANES):
                soft = exp(maximum(load(z, j, LANES) + shift, floor)) * splat(grad_log, b)
                store(grad, row + j, width - j, soft + splat(mean, b) * load(share, j, LANES))
        else:
            mean[b], log[b] = total(sums), _logsumexp(z, width)


@cpu.kernel()
def _logsumexp(z: np.ndarray, width: int) -> float:
    peaks, sums, floor = fill(z, _NEVER), zero(z), fill(z, _FLOOR)
    for j in range(0, width, LANES):
        peaks = maximum(peaks, load(z, j, LANES))
    peak = largest(peaks)
    for j in range(0, width, LANES):
        sums += exp(maximum(load(z, j, LANES) + fill(z, -peak), floor))
    return np.log(total(sums)) + peak
