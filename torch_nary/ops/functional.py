"""Functions that PyTorch has too, in forms that are quicker on a CPU."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

_LEVELS = 1 << 16


def dropout(x: Tensor, p: float, training: bool) -> Tensor:
    """``F.dropout``. On a CPU, drawing is most of the cost, so a random word serves four."""
    if not (training and x.is_cpu and 0 < p < 1 - 1 / _LEVELS):
        return F.dropout(x, p, training)
    vocabulary = torch.empty(x.numel() // 4 + 1, dtype=torch.int64).random_(-(1 << 63), None)
    keep = vocabulary.view(torch.int16)[: x.numel()].view(x.shape) >= round((p - 0.5) * _LEVELS)
    return x * keep.to(x.dtype).div_(1 - p)


def normalize(x: Tensor) -> Tensor:
    """``F.normalize`` of a matrix. That one's gradient passes over the rows twice as often."""
    return _Normalize.apply(x)[0]


class _Normalize(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> tuple[Tensor, Tensor]:
        factor = torch.linalg.vector_norm(x, dim=1, keepdim=True).clamp(min=1e-12).reciprocal()
        ctx.save_for_backward(unit := x * factor, factor)
        return unit, factor  # Both are outputs, so that second derivatives come out right.

    @staticmethod
    def backward(ctx: Any, grad: Tensor, grad_factor: Tensor) -> Tensor:
        unit, factor = ctx.saved_tensors
        along = (grad * unit).sum(1, keepdim=True).addcmul(grad_factor, factor)
        return grad.addcmul(unit, along, value=-1) * factor
