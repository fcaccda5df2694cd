"""Scaling rows to unit length, with a short backward pass."""

from typing import Any

import torch
from torch import Tensor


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
