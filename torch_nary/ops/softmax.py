"""What a smoothed softmax loss needs of a score matrix, in few passes over it."""

from typing import Any

import torch
from torch import Tensor


def logsumexp_and_mean(scores: Tensor, skip: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's log-sum-exp without the entries ``skip`` (``[2, P]``), and its mean with them."""
    return _LogSumExpAndMean.apply(scores, skip)


class _LogSumExpAndMean(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scores: Tensor, skip: Tensor) -> tuple[Tensor, Tensor]:
        exp = scores.index_put(tuple(skip), scores.new_tensor(torch.finfo(scores.dtype).min))
        peak = exp.amax(1, keepdim=True)
        # The floor keeps out denormal numbers, which slow every later product.
        total = exp.sub_(peak).clamp_(min=-40).exp_().sum(1)
        ctx.save_for_backward(exp, total)
        return total.log() + peak[:, 0], scores.mean(1)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad_log: Tensor, grad_mean: Tensor) -> tuple[Tensor, None]:
        exp, total = ctx.saved_tensors
        return (exp * (grad_log / total)[:, None]).add_(grad_mean[:, None] / exp.size(1)), None
