"""The query-conditioned network: it scores a subgraph's entities, and has no entity vectors."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import Embedding, Linear, Module, ModuleList, Parameter

from torch_nary.nn.conditional_layer import ConditionalLayer

_MARK = 3.0  # How far a visible entity's first state stands out from the others'.


class HCNet(Module):
    """Marks a query's visible entities, and passes messages outwards from them through facts.

    It follows Huang et al. (2024), and on triples NBFNet (Zhu et al. 2021). No weight belongs to an
    entity, so it runs on any graph with the same roles.

    Args:
        num_roles: The number of roles.
        channels: The width of an entity's state.
        num_layers: The number of layers, which is the most facts that a message crosses.
        in_channels: The width of the nodes' features. The sampler gives 3.
        dropout: The share of the facts that each training step does without.
    """

    def __init__(
        self,
        num_roles: int,
        channels: int = 32,
        num_layers: int = 6,
        in_channels: int = 3,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.dropout = dropout
        self.query, self.given = Embedding(num_roles, channels), Embedding(num_roles, channels)
        self.mark, self.lift = Parameter(torch.randn(channels)), Linear(in_channels, channels)
        self.convs = ModuleList(ConditionalLayer(channels, num_roles) for _ in range(num_layers))
        for table in (self.query, self.given):
            torch.nn.init.normal_(table.weight, std=0.1)
        self.out = Parameter(torch.zeros(channels))

    def forward(self, graphs: Any, edge_weight: Tensor | None = None) -> Tensor:
        """``[N]``: each node's score as the answer, for the sampler's ``Subgraphs``."""
        query = self.query(graphs.open_role)
        asked = query.index_select(0, graphs.batch[graphs.visible])
        marks = _MARK * (self.mark + self.given(graphs.visible_role) + asked)
        x = self.lift(graphs.x.to(query.dtype)).index_add_(0, graphs.visible, marks)
        if self.training and self.dropout:
            kept = torch.rand(len(graphs.f_id), device=x.device) >= self.dropout
            kept = kept.index_select(0, graphs.edge_index[1]).to(x.dtype)
            edge_weight = kept if edge_weight is None else kept * edge_weight
        for conv in self.convs:
            x = conv(x, graphs.edge_index, graphs.role, query, graphs.batch, edge_weight)
        return x @ self.out
