"""The role-typed graph convolution."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter, UninitializedParameter
from torch_geometric.nn import MessagePassing

from torch_nary.ops import role_degree, role_matmul

Features = Tensor | None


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
            An edge of weight zero is never counted, so it acts as a deleted one.
        root_weight: Whether to add :math:`\mathbf{x}_i \mathbf{W}_0`, when targets have features.
        bias: Whether to add :math:`\mathbf{b}`.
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
        num_roles: int,
        num_bases: int | None = None,
        num_blocks: int | None = None,
        aggr: str = "mean",
        root_weight: bool = True,
        bias: bool = True,
        **kwargs: Any,
    ) -> None:
        if aggr not in ("mean", "degree", "sum", "add"):
            raise ValueError(f"aggr must be 'mean', 'degree' or 'sum', a linear one, not {aggr!r}.")
        if num_bases is not None and num_blocks is not None:
            raise ValueError("Give num_bases or num_blocks, not both.")
        super().__init__(aggr="mean" if aggr == "degree" else aggr, node_dim=0, **kwargs)
        self.aggr = aggr
        self.in_channels, self.out_channels, self.num_roles = in_channels, out_channels, num_roles
        self.num_bases, self.num_blocks = num_bases, num_blocks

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
        role: Tensor,
        edge_weight: Tensor | None = None,
        size: tuple[int, int] | None = None,
    ) -> Tensor:
        """Runs the layer. ``size`` counts the sources and the targets, if ``x`` does not."""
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
        for name, values in (("role", role), ("edge_weight", edge_weight)):
            if values is not None and edge_index.shape != (2, *values.shape):
                raise ValueError(
                    f"Expected edge_index of shape [2, E] and {name} of shape [E], "
                    f"not {list(edge_index.shape)} and {list(values.shape)}."
                )
        if _is_lazy(self.weight) or _is_lazy(self.root):
            self._materialize(source.size(-1), (source if target is None else target).size(-1))

        edge_weight = self._normalize(edge_index, role, edge_weight, source.size(0), num_targets)
        if self.explain:
            edge_weight = self.explain_message(edge_weight, num_targets)
        out = self._messages(source, edge_index, role, edge_weight, num_targets)
        if self.root is not None and target is not None:
            out += target @ self.root if target.is_floating_point() else self.root[target]
        if self.bias is not None:
            out += self.bias
        return out

    def _normalize(
        self, edge_index: Tensor, role: Tensor, weight: Tensor | None, sources: int, targets: int
    ) -> Tensor:
        dtype = torch.promote_types(self.weight.dtype, torch.float32)  # Kernels' precision.
        weight = torch.ones_like(role, dtype=dtype) if weight is None else weight.to(dtype)
        if self.aggr == "mean":
            count = role_degree(weight != 0, edge_index, role, sources, targets, self.num_roles)
        elif self.aggr == "degree":
            count = weight.new_zeros(targets, dtype=torch.long)
            count = count.index_add_(0, edge_index[1], (weight != 0).long())[edge_index[1]]
        else:
            return weight
        return weight / count.clamp_(min=1)

    def _messages(
        self, x: Tensor, edge_index: Tensor, role: Tensor, edge_weight: Tensor, num_targets: int
    ) -> Tensor:
        weight = self.weight if self.num_blocks is not None else self.weight[:, None]
        if not x.is_floating_point():
            if self.num_blocks is not None:
                raise ValueError("Block-diagonal weights need features, not node ids.")
            node = x[edge_index[0]]
            if self.comp is None:
                rows = self.weight[role, node]
            else:
                rows = torch.einsum("eb,beo->eo", self.comp[role], self.weight[:, node])
            rows = rows * edge_weight[:, None].to(rows.dtype)
            return rows.new_zeros(num_targets, self.out_channels).index_add_(0, edge_index[1], rows)
        if x.shape[1:] != (width := weight.size(1) * weight.size(2),):
            raise ValueError(f"Expected features of shape [N, {width}], not {list(x.shape)}.")
        dtype = edge_weight.dtype
        comp = None if self.comp is None else self.comp.to(dtype)
        out = role_matmul(
            x.to(dtype), weight.to(dtype), comp, edge_weight, edge_index, role, num_targets
        )
        return out.to(weight.dtype)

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


def _is_lazy(parameter: Tensor | None) -> bool:
    return isinstance(parameter, UninitializedParameter)


def _create(parameter: Any, shape: tuple[int, ...]) -> None:
    parameter.materialize(shape)
    _keep_variance(parameter)


def _keep_variance(matrices: Tensor | None) -> None:
    """Scales by fan-in, so that the output's variance is the same for every decomposition."""
    if matrices is not None and not _is_lazy(matrices):
        bound = math.sqrt(3 / matrices.size(-2))
        torch.nn.init.uniform_(matrices, -bound, bound)
