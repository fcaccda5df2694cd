"""The role-typed graph product behind ``RoleConv``, as operators that compile and export."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.library import custom_op

from torch_nary.ops import cpu
from torch_nary.ops.plan import Plan, plan_for
from torch_nary.ops.segment import segment_matmul, segment_outer


@custom_op("torch_nary::role_degree", mutates_args=())
def role_degree(
    present: Tensor,
    edge_index: Tensor,
    role: Tensor,
    num_sources: int,
    num_targets: int,
    num_roles: int,
) -> Tensor:
    """For each edge, the number of ``present`` edges with its target and its role."""
    pair = plan_for(edge_index, role, (num_sources, num_targets, num_roles)).target_pair
    return torch.zeros_like(pair).scatter_add_(0, pair, present.long()).index_select(0, pair)


@role_degree.register_fake
def _(present: Tensor, *_: Any) -> Tensor:
    return present.new_empty(present.shape, dtype=torch.long)


@custom_op("torch_nary::role_matmul", mutates_args=())
def role_matmul(
    x: Tensor,
    weight: Tensor,
    comp: Tensor | None,
    edge_weight: Tensor,
    edge_index: Tensor,
    role: Tensor,
    num_targets: int,
) -> Tensor:
    """``out[i] = Σ edge_weight[e] · x[j] @ W[role[e]]`` over the edges ``e = (j, i)``.

    ``weight`` is ``[roles, blocks, block_in, block_out]``. With ``comp``, of shape
    ``[roles, bases]``, it holds the bases, and ``W = comp @ weight``.
    """
    plan, matrices, matrix = _prepare(x, weight, comp, edge_index, role, num_targets)
    pairs = segment_matmul(plan.source.gather(x, edge_weight), matrices, plan.ptr, matrix)
    return plan.target.scatter(pairs, edge_weight)


@role_matmul.register_fake
def _(x: Tensor, weight: Tensor, *rest: Any) -> Tensor:
    return x.new_empty(rest[-1], weight.size(1) * weight.size(3))


def _prepare(
    x: Tensor, weight: Tensor, comp: Tensor | None, edges: Tensor, role: Tensor, num_targets: int
) -> tuple[Plan, Tensor, Tensor]:
    """The plan, the matrices, and which matrix each of the plan's runs takes."""
    plan = plan_for(edges, role, (len(x), num_targets, len(weight if comp is None else comp)))
    used = plan.used_roles
    if comp is None:
        return plan, weight, used
    matrices = cpu.empty(weight, len(used), *weight.shape[1:])
    torch.mm(comp[used], weight.flatten(1), out=matrices.flatten(1))
    return plan, matrices, torch.arange(len(used), device=used.device)


@custom_op("torch_nary::role_matmul_backward", mutates_args=())
def _gradients(
    grad: Tensor,
    needed: Sequence[bool],
    x: Tensor,
    weight: Tensor,
    comp: Tensor | None,
    edge_weight: Tensor,
    edge_index: Tensor,
    role: Tensor,
) -> list[Tensor]:
    """The gradients of ``x``, ``weight``, ``comp`` and ``edge_weight`` that are ``needed``."""
    need_x, need_weight, need_comp, need_edge = needed
    plan, matrices, matrix = _prepare(x, weight, comp, edge_index, role, len(grad))
    grad_out = plan.target.gather(grad, edge_weight)
    gradients = []
    if need_x or need_edge:
        transposed = cpu.empty(x, *matrices.mT.shape).copy_(matrices.mT)
        grad_in = segment_matmul(grad_out, transposed, plan.ptr, matrix)
    if need_x:
        gradients.append(plan.source.scatter(grad_in, edge_weight))
    pairs = plan.source.gather(x, edge_weight)  # Cheaper to gather again than to keep.
    if need_weight or need_comp:
        grad_matrices = segment_outer(pairs, grad_out, matrices, plan.ptr, matrix)
        if comp is None:
            gradients.append(grad_matrices)
        else:
            used, flat = plan.used_roles, grad_matrices.flatten(1)
            if need_weight:
                gradients.append((comp[used].T @ flat).view(weight.shape))
            if need_comp:
                rows = flat @ weight.flatten(1).T
                gradients.append(comp.new_zeros(comp.shape).index_copy_(0, used, rows))
    if need_edge:
        if plan.pairs_at_source:
            near, far = segment_matmul(pairs, matrices, plan.ptr, matrix), grad[edge_index[1]]
        else:
            near, far = grad_in, x[edge_index[0]]
        gradients.append(torch.linalg.vecdot(near[plan.pair], far))
    return gradients


@_gradients.register_fake
def _(grad: Tensor, needed: Sequence[bool], *inputs: Tensor) -> list[Tensor]:
    return [t.new_empty(t.shape) for t, need in zip(inputs, needed, strict=False) if need]


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:-1])


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    gradients = iter(_gradients(grad, ctx.needs_input_grad[:4], *ctx.saved_tensors))
    return tuple(next(gradients) if need else None for need in ctx.needs_input_grad)


role_matmul.register_autograd(_backward, setup_context=_save)
for _device in ("cpu", "cuda"):
    role_matmul.register_autocast(_device, torch.float32)
    _gradients.register_autocast(_device, torch.float32)
