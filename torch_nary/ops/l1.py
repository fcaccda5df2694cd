"""Weighted L1 distances from queries to candidates, with no ``[query, candidate, dim]`` tensor."""

from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from torch_nary.ops import cpu, cuda
from torch_nary.ops.cpu.l1 import l1, l1_backward
from torch_nary.ops.shapes import check_shapes

_TILE = 1 << 24  # Elements that the plain PyTorch path holds at a time.


def l1_distance(scale: Tensor, shift: Tensor, x: Tensor) -> Tensor:
    """``out[b, c] = ‖scale[b] ∘ x[c] + shift[b]‖₁``."""
    check_shapes("scale[queries,dim] shift[queries,dim] x[candidates,dim]", scale, shift, x)
    if cpu.compiled_for(x) or cuda.compiled_for(x):
        return _L1Distance.apply(*(t.to(x.dtype).contiguous() for t in (scale, shift, x)))

    def tile(part: Tensor) -> Tensor:
        return torch.addcmul(shift[:, None], scale[:, None], part).abs().sum(-1)

    parts = x.split(max(1, _TILE // max(1, scale.numel())))
    return torch.cat([checkpoint(tile, part, use_reentrant=False) for part in parts], dim=1)


class _L1Distance(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scale: Tensor, shift: Tensor, x: Tensor) -> Tensor:
        ctx.save_for_backward(scale, shift, x)
        out = cpu.empty(x, len(scale), len(x))
        forward = cuda.kernels().l1 if cuda.compiled_for(x) else l1
        forward(scale, shift, x, out, *out.shape, x.size(1))
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        scale, shift, x = ctx.saved_tensors
        grad_scale, grad_shift, grad_x = (cpu.empty(x, *t.shape).zero_() for t in (scale, shift, x))
        backward = cuda.kernels().l1_backward if cuda.compiled_for(x) else l1_backward
        grad = grad.contiguous()
        backward(grad, scale, shift, x, grad_scale, grad_shift, grad_x, *grad.shape, x.size(1))
        return grad_scale, grad_shift, grad_x
