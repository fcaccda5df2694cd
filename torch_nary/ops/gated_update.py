"""The update of entity states from their messages, gated and shifted by each one's query."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from torch_nary.ops import cpu
from torch_nary.ops.cpu import gated_update as kernels
from torch_nary.ops.cpu.indexing import span


def gated_update(
    x: Tensor,
    message: Tensor,
    gate: Tensor,
    shift: Tensor,
    batch: Tensor,
    weight: Tensor,
    scale: Tensor,
    bias: Tensor,
) -> Tensor:
    """``x + relu(layer_norm([x, gate[batch] * message] @ weight + shift[batch], scale, bias))``."""
    inputs = (x, message, gate, shift, batch.long().contiguous(), weight, scale, bias)
    if not cpu.compiled_for(x) or torch.compiler.is_compiling() or not len(batch):
        return plain_gated_update(*inputs)
    if (bounds := span(inputs[4].numpy()))[0] < 0 or bounds[1] >= len(gate):
        raise IndexError(
            f"batch has ids from {bounds[0]} to {bounds[1]}, but there are {len(gate)} queries."
        )
    return _GatedUpdate.apply(*inputs)


def plain_gated_update(*inputs: Tensor) -> Tensor:
    """The same in PyTorch's own operations, on any device."""
    x, message, gate, shift, batch, weight, scale, bias = inputs
    joined = torch.cat([x, gate.index_select(0, batch) * message], 1)
    z = torch.addmm(shift.index_select(0, batch), joined, weight)
    return x + F.layer_norm(z, scale.shape, scale, bias, kernels.EPSILON).relu()


class _GatedUpdate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        x, weight = inputs[0], inputs[5]
        out, normed, spread = cpu.empty(x, *x.shape), cpu.empty(x, *x.shape), x.new_empty(len(x))
        flat = (*inputs[:5], weight.flatten(), *inputs[6:])
        kernels.forward(*flat, x.size(1), cpu.threads(), out, normed, spread)
        ctx.save_for_backward(*inputs, normed, spread)
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        *inputs, weight, scale, bias, normed, spread = ctx.saved_tensors
        x, queries, parts = inputs[0], len(inputs[2]), cpu.threads()
        sizes = [queries, queries, len(weight), 1, 1]
        grads = cpu.empty(x, *x.shape), cpu.empty(x, *x.shape)
        sums = x.new_zeros(parts, sum(sizes), x.size(1))
        rest = (weight.T.flatten(), scale, bias, x.size(1), parts, normed, spread, grad)
        kernels.backward(*inputs, *rest, *grads, sums)
        gate, shift, weight, scale, bias = sums.sum(0).split(sizes)
        return *grads, gate, shift, None, weight, scale[0], bias[0]
