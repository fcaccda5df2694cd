"""The role-typed graph convolution."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter, UninitializedParameter
from torch_geometric.nn import MessagePassing
from torch_geometric.nn import aggr as pyg_aggr

from torch_nary.ops.plan import check_edges
from torch_nary.ops.role_matmul import role_degree, role_group, role_matmul

Features = Tensor | None
_EXTREMES = ("max", "min")
_FUSED = {  # The aggregations that run over all roles at once.
    pyg_aggr.MeanAggregation: "mean",
    pyg_aggr.SumAggregation: "sum",
    pyg_aggr.MaxAggregation: "max",
    pyg_aggr.MinAggregation: "min",
}


class RoleConv(MessagePassing):
    r"""An R-GCN layer whose cost follows the edges, not the number of roles.

    .. math::
        \mathbf{x}'_i = \mathbf{x}_i \mathbf{W}_0 + \mathbf{b} + \sum_\rho
        \sum_{j \in \mathcal{N}_\rho(i)} \frac{w_{ji}}{c_{i,\rho}} \mathbf{x}_j \mathbf{W}_\rho

    Its parameters are those of :class:`~torch_geometric.nn.conv.RGCNConv`: with that layer's
    state dict it gives that layer's outputs.

    Args:
        in_channels: The input width, or the widths of the sources and the targets. ``-1`` takes
            it from the first input.
        out_channels: The output width.
        num_roles: The number of edge roles.
        num_bases: If set, each :math:`\mathbf{W}_\rho` is a mix of this many shared matrices.
        num_blocks: If set, each :math:`\mathbf{W}_\rho` is block-diagonal, with this many blocks.
        aggr: What :math:`c_{i,\rho}` counts. ``"mean"``: the target's edges of that role.
            ``"degree"``: all of the target's edges. ``"sum"`` or ``"add"``: nothing, it is 1.
            ``"max"`` and ``"min"`` pool each role's sources instead, at the cost of a row per
            edge. Any other aggregation of PyG (a name, a list or a module) pools them too, a role
            at a time as in ``RGCNConv``, and ``in_channels`` is then the width of its result. An
            edge of weight zero is never counted, so it acts as a deleted one.
        root_weight: Whether to add :math:`\mathbf{x}_i \mathbf{W}_0`, when targets have features.
        is_sorted: Accepted as by ``RGCNConv``. The edges need no order here.
        bias: Whether to add :math:`\mathbf{b}`.
        num_relations: ``RGCNConv``'s name for ``num_roles``.
        **kwargs: Arguments of :class:`~torch_geometric.nn.conv.MessagePassing`.

    Shapes:
        - **input:** features :math:`(N, F_{in})`, or a pair :math:`((N_s, F_s), (N_t, F_t))`
          whose second may be ``None``; edges :math:`(2, E)`; roles :math:`(E)`; optionally edge
          weights :math:`(E)`. Node ids, or ``None`` for all of them, stand for one-hot features.
        - **output:** :math:`(N_t, F_{out})`
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        num_roles: int | None = None,
        num_bases: int | None = None,
        num_blocks: int | None = None,
        aggr: str | list[str] | pyg_aggr.Aggregation = "mean",
        root_weight: bool = True,
        is_sorted: bool = False,
        bias: bool = True,
        *,
        num_relations: int | None = None,
        **kwargs: Any,
    ) -> None:
        num_roles = _either("num_roles", num_roles, "num_relations", num_relations)
        if aggr is None:
            raise ValueError("aggr must be a name, a list or an Aggregation, not None.")
        if num_bases is not None and num_blocks is not None:
            raise ValueError("Give num_bases or num_blocks, not both.")
        for name, count in (("num_bases", num_bases), ("num_blocks", num_blocks)):
            if count is not None and count < 1:
                raise ValueError(f"{name} must be 1 or more, or None, not {count}.")
        super().__init__(aggr="mean" if aggr == "degree" else aggr, node_dim=0, **kwargs)
        self._fused = _FUSED.get(type(self.aggr_module), "")
        if aggr == "degree":
            self.aggr = self._fused = "degree"
        self.is_sorted = is_sorted
        self.in_channels, self.out_channels, self.num_roles = in_channels, out_channels, num_roles
        self.num_relations, self.num_bases, self.num_blocks = num_roles, num_bases, num_blocks

        self.weight: Tensor = UninitializedParameter()
        self.comp = None if num_bases is None else Parameter(torch.empty(num_roles, num_bases))
        self.root: Tensor | None = UninitializedParameter() if root_weight else None
        self.bias = Parameter(torch.empty(out_channels)) if bias else None
        widths = (in_channels, in_channels) if isinstance(in_channels, int) else in_channels
        self._materialize(*widths)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        _keep_variance(self.weight)
        _keep_variance(self.root)
        if self.comp is not None:
            _keep_variance(self.comp.T)
        if self.bias is not None:
            torch.nn.init.zeros_(self.bias)

    @torch.no_grad()
    def reset_near_identity(self, gain: float = 1.0, noise: float = 0.3) -> None:
        """Starts each role's matrix at ``gain`` times the identity, with some ``noise``.

        Messages then begin as copies of their sources, which suits link prediction.
        """
        self.reset_parameters()
        identity = torch.eye(*self.weight.shape[-2:], device=self.weight.device)
        self.weight.mul_(noise)
        if self.comp is None:
            self.weight.add_(identity)
        else:
            self.weight[0], self.comp[:, 0] = identity, 1
        self.weight.mul_(gain)

    def forward(
        self,
        x: Features | tuple[Features, Features],
        edge_index: Tensor,
        role: Tensor | None = None,
        edge_weight: Tensor | None = None,
        size: tuple[int, int] | None = None,
        *,
        edge_type: Tensor | None = None,
    ) -> Tensor:
        """Runs the layer.

        ``size`` counts the sources and the targets, if ``x`` does not. ``edge_type`` is
        ``RGCNConv``'s name for ``role``.
        """
        role = _either("role", role, "edge_type", edge_type)
        _check_edge_shapes(edge_index, role, edge_weight)
        source, target = x if isinstance(x, tuple) else (x, x)
        if self.flow == "target_to_source":
            source, target, edge_index = target, source, edge_index.flip(0)
            size = None if size is None else (size[1], size[0])
        if source is None:
            source = torch.arange(self.weight.size(1), device=role.device)
            target = target if isinstance(x, tuple) else source
        if target is not None:
            num_targets = target.size(0)
        elif size is not None:
            num_targets = size[1]
        else:
            raise ValueError("The targets have no features: give size=(num_sources, num_targets).")
        root, bias = self.root, self.bias
        if _is_lazy(self.weight) or _is_lazy(root):
            if not source.is_floating_point():
                raise ValueError("Node ids do not tell the width: give in_channels, not -1.")
            pooled = source if self._fused else self.aggr_module(source.detach(), dim=0)
            self._materialize(pooled.size(-1), (source if target is None else target).size(-1))

        present = None if edge_weight is None else edge_weight != 0
        if self.explain:
            scale = torch.ones_like(role, dtype=self.weight.dtype)
            edge_weight = self.explain_message(scale if present is None else edge_weight, None)
        messages = self._of_features if source.is_floating_point() else self._of_ids
        if not source.is_floating_point() and self.num_blocks is not None:
            raise ValueError("Block-diagonal weights need features, not node ids.")
        messages = messages if self._fused else self._role_by_role
        out = messages(source, edge_index, role, edge_weight, present, num_targets)
        if root is not None and target is not None:
            if target.is_floating_point():
                out.addmm_(_cast(target, out.dtype), root)
            else:
                out += root.index_select(0, target)
        if bias is not None:
            out += bias
        return out

    def _of_features(
        self,
        x: Tensor,
        edge_index: Tensor,
        role: Tensor,
        edge_weight: Tensor | None,
        present: Tensor | None,
        num_targets: int,
    ) -> Tensor:
        weight, aggr = self.weight, self._fused
        self._check_width("features", x)
        if aggr in _EXTREMES:
            group = role_group(edge_index, role, x.size(0), num_targets, self.num_roles)
            x = _pool(x.index_select(0, edge_index[0]), group, edge_weight, present, aggr)
            # A group's edges now have one source, of which their mean is a copy.
            edge_index, edge_weight, aggr = torch.stack([group, edge_index[1]]), present, "mean"
        exact = torch.float64 if weight.dtype == torch.float64 else torch.float32
        x, matrices, comp, scale = (_cast(t, exact) for t in (x, weight, self.comp, edge_weight))
        out = role_matmul(x, matrices, comp, scale, edge_index, role, num_targets, aggr, present)
        return _cast(out, weight.dtype)

    def _of_ids(
        self,
        x: Tensor,
        edge_index: Tensor,
        role: Tensor,
        edge_weight: Tensor | None,
        present: Tensor | None,
        num_targets: int,
    ) -> Tensor:
        """A one-hot source picks a row of its role's matrix."""
        group = role_group(edge_index, role, x.size(0), num_targets, self.num_roles)
        node, aggr = x.index_select(0, edge_index[0]), self._fused
        if self.comp is None:
            rows = self.weight[role, node]
        else:
            rows = torch.einsum("eb,beo->eo", self.comp[role], self.weight.index_select(1, node))
        if aggr in _EXTREMES:
            rows = _pool(rows, group, edge_weight, present, aggr).index_select(0, group)
            edge_weight, aggr = present, "mean"
        count = role_degree(present, group, edge_index[1], num_targets, aggr)
        rows = _weighted(rows, edge_weight) / count[:, None]
        return rows.new_zeros(num_targets, self.out_channels).index_add_(0, edge_index[1], rows)

    def _role_by_role(
        self,
        x: Tensor,
        edge_index: Tensor,
        role: Tensor,
        edge_weight: Tensor | None,
        present: Tensor | None,
        num_targets: int,
    ) -> Tensor:
        """Any aggregation. It sees every role and target, since no edges need not give zeros."""
        check_edges(torch.cat([edge_index, role[None]]), (len(x), num_targets, self.num_roles))
        (source, target), role, weight = edge_index.long(), role.long(), self.weight
        order = (role * num_targets + target).argsort(stable=True)  # Some want sorted targets.
        order = order if present is None else order[present[order]]
        if self.comp is not None:
            weight = torch.tensordot(self.comp, weight, 1)
        out = weight.new_zeros(num_targets, self.out_channels)
        by_role = order.split(role[order].bincount(minlength=self.num_roles).tolist())
        for edges, matrix in zip(by_role, weight, strict=True):
            rows = x.index_select(0, source[edges])
            rows = rows.to(out.dtype) if x.is_floating_point() else matrix.index_select(0, rows)
            rows = _weighted(rows, None if edge_weight is None else edge_weight[edges])
            rows = _aggregate(self.aggr_module, rows, target[edges], num_targets)
            if x.is_floating_point():
                self._check_width("aggregated features", rows)
                blocks = matrix.view(-1, *matrix.shape[-2:])
                rows = torch.einsum("nbi,bio->nbo", rows.unflatten(1, blocks.shape[:2]), blocks)
            out = out + rows.flatten(1)
        return out

    def _check_width(self, name: str, x: Tensor) -> None:
        if x.shape[1:] != (width := self.weight.size(-2) * (self.num_blocks or 1),):
            raise ValueError(f"Expected {name} of shape [N, {width}], not {list(x.shape)}.")

    def _materialize(self, source: int, target: int) -> None:
        """Gives the lazy parameters their shapes, for each width that is known."""
        if _is_lazy(self.weight) and source > 0:
            shape: tuple[int, ...] = (self.num_bases or self.num_roles, source, self.out_channels)
            if (blocks := self.num_blocks) is not None:
                if source % blocks or self.out_channels % blocks:
                    raise ValueError(
                        f"num_blocks={blocks} must divide the widths {source} "
                        f"and {self.out_channels}."
                    )
                shape = (self.num_roles, blocks, source // blocks, self.out_channels // blocks)
            _create(self.weight, shape)
        if _is_lazy(self.root) and target > 0:
            _create(self.root, (target, self.out_channels))

    def _save_to_state_dict(self, state: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        for name, value in self.named_parameters(recurse=False):
            state[prefix + name] = value if keep_vars or _is_lazy(value) else value.detach()

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *args: Any) -> None:
        for name, value in self.named_parameters(recurse=False):
            saved = state.get(prefix + name)
            if _is_lazy(value) and saved is not None and not _is_lazy(saved):
                _create(value, saved.shape)
        super()._load_from_state_dict(state, prefix, *args)

    def __repr__(self) -> str:
        return f"RoleConv({self.in_channels}, {self.out_channels}, num_roles={self.num_roles})"


def _either(name: str, value: Any, alias: str, other: Any) -> Any:
    if (value is None) == (other is None):
        raise TypeError(f"Give one of {name} and {alias}, which are two names for one thing.")
    return other if value is None else value


def _check_edge_shapes(edge_index: Tensor, role: Tensor, edge_weight: Tensor | None) -> None:
    for name, values in (("role", role), ("edge_weight", edge_weight)):
        if values is not None and edge_index.shape != (2, *values.shape):
            raise ValueError(
                f"Expected edge_index of shape [2, E] and {name} of shape [E], "
                f"not {list(edge_index.shape)} and {list(values.shape)}."
            )
    if edge_index.is_floating_point() or role.is_floating_point():
        raise TypeError(f"Edges and roles are integers, not {edge_index.dtype} and {role.dtype}.")


def _pool(
    rows: Tensor, group: Tensor, edge_weight: Tensor | None, present: Tensor | None, aggr: str
) -> Tensor:
    """Each group's largest or smallest weighted row. Absent edges go to a spare last group."""
    rows = _weighted(rows, edge_weight)
    index = group if present is None else group.where(present, len(group))
    out = rows.new_zeros(len(group) + 1, rows.size(1))
    return out.scatter_reduce(
        0, index[:, None].expand_as(rows), rows, "a" + aggr, include_self=False
    )


def _aggregate(module: pyg_aggr.Aggregation, rows: Tensor, target: Tensor, size: int) -> Tensor:
    """``module(rows, target, dim_size=size)``, for sorted targets.

    PyG's quantiles fail on a target with no rows unless two rows come before it. So the targets
    that have rows go first, behind spare ones of a single row if need be.
    """
    spare = max(0, 2 - len(rows))
    empty = target.bincount(minlength=size) == 0
    place = empty.argsort(stable=True).argsort() + spare
    rows = torch.cat([rows.new_ones(spare, *rows.shape[1:]), rows])
    index = torch.cat([torch.arange(spare, device=target.device), place[target]])
    return module(rows, index, dim_size=size + spare, dim=0).index_select(0, place)


def _weighted(rows: Tensor, edge_weight: Tensor | None) -> Tensor:
    return rows if edge_weight is None else rows * edge_weight[:, None].to(rows.dtype)


def _cast(tensor: Any, dtype: torch.dtype) -> Any:
    return tensor if tensor is None or tensor.dtype == dtype else tensor.to(dtype)


def _is_lazy(parameter: Tensor | None) -> bool:
    return isinstance(parameter, UninitializedParameter)


def _create(parameter: Any, shape: tuple[int, ...]) -> None:
    with torch.inference_mode(False):  # A first call in that mode must leave it trainable.
        parameter.materialize(shape)
        _keep_variance(parameter)


def _keep_variance(matrices: Tensor | None) -> None:
    """Scales by fan-in, so that the output's variance is the same for every decomposition."""
    if matrices is not None and not _is_lazy(matrices):
        bound = math.sqrt(3 / matrices.size(-2))
        torch.nn.init.uniform_(matrices, -bound, bound)
