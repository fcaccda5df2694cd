"""The dense product of queries with candidates."""

from typing import Any

import torch
from torch import Tensor

from torch_nary.ops import cpu
from torch_nary.ops.cpu.product import multiply
from torch_nary.ops.cpu.simd import LANES
from torch_nary.ops.shapes import check_width

# Only AMD's processors with AVX-512 have both. On them PyTorch's BLAS can be far from their peak.
_OWN = LANES == 16 and cpu.supports("sse4a")
_SMALL = 1 << 22  # Multiplications that take less time than a Python function around them.


def product(a: Tensor, b: Tensor) -> Tensor:
    """``a @ b.T``: the dot products of queries with candidates."""
    check_width(a, b)
    if not a.is_cpu or torch.compiler.is_compiling() or len(a) * b.numel() < _SMALL:
        return a @ b.T
    if torch.is_autocast_enabled("cpu"):
        dtype = torch.get_autocast_dtype("cpu")
        a, b = (t if t.dtype == torch.float64 else t.to(dtype) for t in (a, b))
    return _Product.apply(a, b)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        ctx.save_for_backward(a, b)
        return _multiplied(a, b.T)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
        (a, b), (for_a, for_b) = ctx.saved_tensors, ctx.needs_input_grad
        return product(grad, b.T) if for_a else None, product(grad.T, a.T) if for_b else None


def _multiplied(a: Tensor, b: Tensor) -> Tensor:
    out = cpu.empty(a, len(a), b.size(1))
    if not (_OWN and len(a) >= 96 and b.size(1) >= 48 and a.dtype == b.dtype == torch.float32):
        return torch.mm(a, b, out=out)
    turned = [not t.is_contiguous() and t.T.is_contiguous() for t in (a, b)]
    flat = (
        (t.T if is_turned else t).flatten() for t, is_turned in zip((a, b), turned, strict=True)
    )
    multiply(*flat, out, *turned, len(a), *b.shape, cpu.threads())
    return out
