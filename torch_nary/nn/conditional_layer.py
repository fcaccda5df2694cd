"""The query-conditioned layer as a plain module, so that a model need not import PyG to run it."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import Module, Parameter

from torch_nary.ops.fact_messages import fact_messages
from torch_nary.ops.gated_update import gated_update
from torch_nary.ops.shapes import check_shapes


class ConditionalLayer(Module):
    """:class:`~torch_nary.nn.ConditionalConv` without PyG's base class, with the same weights."""

    def __init__(
        self, channels: int, num_roles: int, query_channels: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.channels, self.num_roles = channels, num_roles
        self.query_channels = query_channels = query_channels or channels
        if min(channels, num_roles, query_channels) < 1:
            raise ValueError(f"The sizes of {self} and its query_channels must be 1 or more.")
        self.send, self.receive = (Parameter(torch.empty(num_roles, channels)) for _ in range(2))
        self.shared = Parameter(torch.empty(2, channels))
        self.condition = Parameter(torch.empty(query_channels, 2 * channels))
        self.weight = Parameter(torch.empty(2 * channels, channels))
        self.bias, self.norm_weight, self.norm_bias = (
            Parameter(torch.empty(channels)) for _ in range(3)
        )
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        """Draws new weights. The roles start out nearly alike, so a rare one acts as most do."""
        for gate in (self.send, self.receive):
            gate.normal_(0, 0.1)
        self.shared.normal_(0.5, 0.5)
        self.condition.normal_(0, 0.2 * self.query_channels**-0.5)
        self.weight.normal_(0, len(self.weight) ** -0.5)
        self.norm_weight.fill_(1)
        self.bias.zero_()
        self.norm_bias.zero_()

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        role: Tensor,
        query: Tensor,
        batch: Tensor | None = None,
        edge_weight: Tensor | None = None,
    ) -> Tensor:
        """Runs the layer. Without ``batch``, all entities belong to the one ``query``."""
        if edge_index.is_floating_point() or role.is_floating_point():
            raise TypeError(
                f"Edges and roles are integers, not {edge_index.dtype} and {role.dtype}."
            )
        if batch is None:
            if len(query := torch.atleast_2d(query)) != 1:
                raise ValueError(
                    f"There are {len(query)} queries: say whose each entity is with batch=."
                )
            batch = role.new_zeros(len(x))
        signature = f"x[entities,{self.channels}] query[queries,{self.query_channels}]"
        check_shapes(f"{signature} batch[entities]", x, query, batch)
        dtype = self.weight.dtype
        exact = torch.promote_types(dtype, torch.float32)
        gate, shift = (query.to(dtype) @ self.condition).to(exact).chunk(2, 1)
        x, send, receive, *update = (
            t.to(exact)
            for t in (
                x,
                self.send + self.shared[0],
                self.receive + self.shared[1],
                self.weight,
                self.norm_weight,
                self.norm_bias,
            )
        )
        weight = None if edge_weight is None else edge_weight.to(exact)
        message = fact_messages(x, send, receive, edge_index, role, weight)
        return gated_update(x, message, 1 + gate, shift + self.bias, batch, *update).to(dtype)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.channels}, num_roles={self.num_roles})"
