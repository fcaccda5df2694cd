"""The role-typed graph product behind ``RoleConv``, as operators that compile and export."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import get_proxy_mode
from torch.library import custom_op

from torch_nary.ops import cpu, cuda
from torch_nary.ops.cuda.per_edge_matmul import PerEdgeMatmul
from torch_nary.ops.gather_matmul_scatter import GatherMatmulScatter
from torch_nary.ops.shapes import check_shapes

_FACTORS = 4  # The product is linear in each of its first four arguments.
_TENSORS = (
    "Tensor x, Tensor weight, Tensor? comp, Tensor? edge_weight, Tensor? present, "
    "Tensor edge_index, Tensor role"
)
_SHAPES = (
    "weight[matrices,blocks,block_in,block_out] comp[roles,matrices] edge_weight[edges] "
    "present[edges] edge_index[2,edges] role[edges] x[sources,blocks*block_in]"
)


def role_matmul(
    x: Tensor,
    weight: Tensor,
    comp: Tensor | None,
    edge_weight: Tensor | None,
    edge_index: Tensor,
    role: Tensor,
    num_targets: int,
    aggr: str = "sum",
    present: Tensor | None = None,
) -> Tensor:
    """``out[i] = Σ edge_weight[e] / c[e] · x[j] @ W[role[e]]`` over the edges ``e = (j, i)``.

    ``weight`` is ``[roles, blocks, block_in, block_out]``, or ``[roles, in, out]``. With ``comp``,
    of shape ``[roles, bases]``, it holds the bases, and ``W = comp @ weight``. ``c`` counts the
    ``present`` edges into ``i``: those of the same role if ``aggr`` is ``"mean"``, and all if it
    is ``"degree"``. Otherwise it is 1.
    """
    apply: Callable[..., Tensor] = _Direct.apply if _is_plain(x, edge_index) else _product_op
    return apply(x, weight, comp, edge_weight, present, edge_index, role, num_targets, aggr)


def by_role(x: Tensor, weight: Tensor, role: Tensor) -> Tensor:
    """``out[i] = x[i] @ weight[role[i]]``, with no matrix copied per row."""
    loops = torch.arange(len(x), device=x.device).repeat(2, 1)
    return role_matmul(x, weight, None, None, loops, role, len(x))


@custom_op("torch_nary::role_group", mutates_args=())
def role_group(
    edge_index: Tensor, role: Tensor, num_sources: int, num_targets: int, num_roles: int
) -> Tensor:
    """For each edge, an id below the number of edges that stands for its target and its role."""
    kind = PerEdgeMatmul if role.is_cuda else GatherMatmulScatter
    return kind(edge_index, role, (num_sources, num_targets, num_roles)).group.clone()


@role_group.register_fake
def _(edge_index: Tensor, role: Tensor, *_: Any) -> Tensor:
    return role.new_empty(role.shape, dtype=torch.long)


def role_degree(
    present: Tensor | None, group: Tensor, target: Tensor, num_targets: int, aggr: str
) -> Tensor:
    """The count ``c`` of :func:`role_matmul`, at least 1, from each edge's :func:`role_group`."""
    ones = torch.ones_like(group)
    if aggr not in ("mean", "degree"):
        return ones
    index, size = (group, len(group)) if aggr == "mean" else (target.long(), num_targets)
    count = ones.new_zeros(size).scatter_add_(0, index, ones if present is None else present.long())
    return count.clamp_(min=1).index_select(0, index)


def _is_plain(x: Tensor, edge_index: Tensor) -> bool:
    """Whether the dispatcher has nothing to do. On a small graph it costs more than the work."""
    return (
        not torch.compiler.is_compiling()
        and type(edge_index) is Tensor
        and (x.is_cpu or x.is_cuda)
        and not torch.is_autocast_enabled("cpu" if x.is_cpu else "cuda")
        and not torch.jit.is_tracing()
        and get_proxy_mode() is None
    )


class _Product:
    """The arguments of :func:`role_matmul`, and what both passes derive from them."""

    def __init__(self, *inputs: Any) -> None:
        x, weight, comp, edge_weight, present, edge_index, role, num_targets, aggr = inputs
        self.matrices = weight if weight.dim() == 4 else weight.unsqueeze(1)
        check_shapes(_SHAPES, self.matrices, *inputs[2:7], x)
        num_roles = (weight if comp is None else comp).size(0)
        kind = PerEdgeMatmul if cuda.compiled_for(x) else GatherMatmulScatter
        self.edges = edges = kind(edge_index, role, (x.size(0), num_targets, num_roles))
        if present is not None or (share := edges.share(aggr, x.dtype)) is None:
            count = role_degree(present, edges.group, edge_index[1], num_targets, aggr)
            share = count.to(x.dtype).reciprocal_()
        self.share, self.scale = share, share if edge_weight is None else share * edge_weight

        if comp is not None:
            self.used = used = edges.pack()
            self.mix = comp if len(used) == num_roles else comp.index_select(0, used)
            self.matrices = cpu.empty(weight, len(used), *self.matrices.shape[1:])
            torch.mm(self.mix, weight.flatten(1), out=self.matrices.flatten(1))

    def forward(self, x: Tensor) -> Tensor:
        return self.edges.send(False, self.scale, x, self.matrices)[0]

    def backward(
        self, grad: Tensor, x: Tensor, weight: Tensor, comp: Tensor | None, needed: Sequence[bool]
    ) -> list[Tensor]:
        """The gradients of ``x``, ``weight``, ``comp`` and ``edge_weight`` that are ``needed``."""
        need_x, need_weight, need_comp, need_edge = needed
        y = x if need_weight or need_comp else None
        grad_x, grad_matrices = self.edges.send(True, self.scale, grad, self.matrices.mT, y, need_x)
        gradients = [grad_x] if need_x else []
        if need_weight:
            whole = grad_matrices if comp is None else self.mix.T @ grad_matrices.flatten(1)
            gradients.append(whole.view_as(weight))
        if need_comp and comp is not None:
            rows = grad_matrices.flatten(1) @ weight.flatten(1).T
            if self.mix is not comp:
                rows = comp.new_zeros(comp.shape).index_copy_(0, self.used, rows)
            gradients.append(rows)
        if need_edge:
            gradients.append(self.edges.dots(x, self.matrices, grad).mul_(self.share))
        return gradients


@custom_op(
    "torch_nary::role_matmul",
    mutates_args=(),
    schema=f"({_TENSORS}, SymInt num_targets, str aggr) -> Tensor",
)
def _product_op(*inputs: Any) -> Tensor:
    return _Product(*inputs).forward(inputs[0])


@custom_op(
    "torch_nary::role_matmul_backward",
    mutates_args=(),
    schema=f"(Tensor grad, {_TENSORS}, str aggr, bool[] needed) -> Tensor[]",
)
def _gradients_op(grad: Tensor, *inputs: Any) -> list[Tensor]:
    *tensors, aggr, needed = inputs
    x, weight, comp = tensors[:3]
    return _Product(*tensors, grad.size(0), aggr).backward(grad, x, weight, comp, needed)


@_product_op.register_fake
def _(x: Tensor, weight: Tensor, *rest: Any) -> Tensor:
    return x.new_empty(rest[-2], weight.size(-1) * (weight.size(1) if weight.dim() == 4 else 1))


@_gradients_op.register_fake
def _(grad: Tensor, *inputs: Any) -> list[Tensor]:
    return [t.new_empty(t.shape) for t, need in zip(inputs, inputs[-1], strict=False) if need]


def _save(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    ctx.save_for_backward(*inputs[:-2])
    ctx.options = inputs[-2:]


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    saved, needed = ctx.saved_tensors, ctx.needs_input_grad
    product = vars(ctx).pop("product", None)  # Freed here, as the saved tensors are.
    if product and _is_plain(grad, saved[-2]) and not torch.is_grad_enabled():
        gradients = iter(product.backward(grad, *saved[:3], needed[:_FACTORS]))
    else:
        gradients = iter(_gradients_op(grad, *saved, ctx.options[1], needed[:_FACTORS]))
    return tuple(next(gradients) if need else None for need in needed)


def _backward_twice(ctx: Any, directions: list[Tensor]) -> tuple[Tensor | None, ...]:
    """A gradient dotted with a direction is the product with that direction as its factor."""
    (grad, *saved), (aggr, given) = ctx.saved_tensors, ctx.options
    totals: list[Any] = [None] * len(ctx.needs_input_grad)
    factors = (i for i in range(_FACTORS) if given[i])
    for i, direction in zip(factors, directions, strict=True):
        if direction is None:
            continue
        inputs = (*saved[:i], direction, *saved[i + 1 :])
        needed = [j != i and ctx.needs_input_grad[1 + j] for j in range(_FACTORS)]
        places = [1 + j for j in range(_FACTORS) if needed[j]]
        terms = _gradients_op(grad, *inputs, aggr, needed) if places else []
        if ctx.needs_input_grad[0]:
            places, terms = [*places, 0], [*terms, _product_op(*inputs, grad.size(0), aggr)]
        for place, term in zip(places, terms, strict=True):
            totals[place] = term if totals[place] is None else totals[place] + term
    return tuple(totals)


class _Direct(torch.autograd.Function):
    """The operator, without the dispatcher."""

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Tensor:
        _save(ctx, inputs, None)
        ctx.product = _Product(*inputs)
        return ctx.product.forward(inputs[0])

    backward = staticmethod(_backward)


_product_op.register_autograd(_backward, setup_context=_save)
_gradients_op.register_autograd(_backward_twice, setup_context=_save)
for _device in ("cpu", "cuda"):
    _product_op.register_autocast(_device, torch.float32)
    _gradients_op.register_autocast(_device, torch.float32)
