"""Messages from entities, through the facts that they share, to entities, with a gate per role."""

from typing import Any

import torch
from torch import Tensor

from torch_nary.ops import cpu
from torch_nary.ops.cpu import fact_messages as kernels
from torch_nary.ops.cpu.indexing import span
from torch_nary.ops.shapes import check_shapes


def fact_messages(
    x: Tensor,
    send: Tensor,
    receive: Tensor,
    edge_index: Tensor,
    role: Tensor,
    weight: Tensor | None = None,
) -> Tensor:
    """For each entity, the sum of what its facts' other slots send.

    A slot ``(entity, fact)`` of ``edge_index`` sends ``weight * send[role] * x[entity]``. It gets
    ``weight * receive[role]`` times the sum of what the others send and of their pairwise products.
    """
    signature = "x[entities,width] send[roles,width] receive[roles,width] edge_index[2,slots]"
    operands = (x, send, receive, edge_index, role, weight)
    check_shapes(f"{signature} role[slots] weight?[slots]", *operands)
    if not cpu.compiled_for(x) or torch.compiler.is_compiling() or not len(role):
        return plain_fact_messages(*operands)
    (entity, fact), role = edge_index.long().contiguous(), role.long().contiguous()
    for name, ids, bound in (("entity", entity, len(x)), ("role", role, len(send))):
        if (bounds := span(ids.numpy()))[0] < 0 or bounds[1] >= bound:
            raise IndexError(
                f"Found {name} ids from {bounds[0]} to {bounds[1]}, but there are {bound}, "
                "numbered from 0."
            )
    slots = [entity, fact, role, x.new_ones(len(role)) if weight is None else weight]
    if (fact.numpy()[1:] < fact.numpy()[:-1]).any():
        order = fact.argsort(stable=True)
        slots = [values.index_select(0, order) for values in slots]
    return _FactMessages.apply(x, send, receive, *slots)


def plain_fact_messages(
    x: Tensor,
    send: Tensor,
    receive: Tensor,
    edge_index: Tensor,
    role: Tensor,
    weight: Tensor | None = None,
) -> Tensor:
    """The same in PyTorch's own operations, on any device. Their number is fixed."""
    entity, fact = edge_index
    scale = 1 if weight is None else weight[:, None]
    sent = scale * send.index_select(0, role) * x.index_select(0, entity)
    facts = int(fact.max()) + 1 if len(fact) else 0

    def of_others(values: Tensor) -> Tensor:
        sums = values.new_zeros(facts, x.size(1)).index_add_(0, fact, values)
        return sums.index_select(0, fact) - values

    others = of_others(sent)
    message = others + (others.square() - of_others(sent.square())) / 2
    return torch.zeros_like(x).index_add_(
        0, entity, scale * receive.index_select(0, role) * message
    )


class _FactMessages(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        x, _, _, entity, fact, _, _ = inputs
        cuts = kernels.independent_parts(entity.numpy(), fact.numpy(), parts := cpu.threads())
        ctx.parts = (cuts, parts, x.size(1))
        kernels.forward(*inputs, *ctx.parts, out := cpu.empty(x, *x.shape).zero_())
        ctx.save_for_backward(*inputs)
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, send, *_, weight = inputs = ctx.saved_tensors
        grad_x, gates = cpu.empty(x, *x.shape).zero_(), x.new_zeros(ctx.parts[1], 2, *send.shape)
        grad_weight = x.new_zeros(len(weight) * (weighted := ctx.needs_input_grad[-1]))
        kernels.backward(*inputs, *ctx.parts, grad, grad_x, gates, grad_weight)
        return grad_x, *gates.sum(0), None, None, None, grad_weight if weighted else None
