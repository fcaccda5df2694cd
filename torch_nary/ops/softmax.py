"""What a smoothed softmax loss needs of a score matrix, in few passes over it."""

from typing import Any

import torch
from torch import Tensor


def logsumexp_and_mean(scores: Tensor, skip: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's log-sum-exp without the entries ``skip`` (``[2, P]``), and its mean with them.

    Column ``k`` counts ``weight[k]`` times in both.
    """
    return _LogSumExpAndMean.apply(scores, skip, weight)


class _LogSumExpAndMean(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scores: Tensor, skip: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        precise = torch.promote_types(scores.dtype, torch.float32)
        weight = weight.to(precise)
        exp = scores + weight.log().to(scores.dtype)
        exp.index_put_(tuple(skip), scores.new_tensor(torch.finfo(scores.dtype).min))
        peak = exp.amax(1, keepdim=True)
        # The floor keeps out denormal numbers, which slow every later product.
        total = exp.sub_(peak).clamp_(min=-40).exp_().sum(1).to(precise)
        share = (weight / weight.sum()).to(scores.dtype)
        ctx.save_for_backward(exp, total, share)
        return total.log() + peak[:, 0], (scores @ share).to(precise)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad_log: Tensor, grad_mean: Tensor) -> tuple[Tensor, None, None]:
        exp, total, share = ctx.saved_tensors
        factor, shift = (g[:, None].to(exp.dtype) for g in (grad_log / total, grad_mean))
        return (exp * factor).addcmul_(shift, share), None, None
