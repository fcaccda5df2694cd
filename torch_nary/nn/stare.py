"""StarE's encoder: messages along the main triples, whose relations take in their qualifiers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn import Buffer, LayerNorm, Linear, Module, ModuleList, Parameter

from torch_nary.nn.encoders import Encoder, entity_rows
from torch_nary.nn.heads.positions import position_table
from torch_nary.ops import dropout

if TYPE_CHECKING:
    from torch_geometric.data import HeteroData


class StarEEncoder(Encoder):
    r"""The encoder of Galkin et al. (2020), with layer norms and skip connections.

    .. math::
        h_v = \tanh \mathrm{LN} \Big( W_s \, \phi(h_v, r_s) + \sum_{(u, r)} \frac{W_{\lambda(r)} \,
        \phi(h_u, \alpha h_r + (1 - \alpha) W_q \sum \phi(h_{qv}, h_{qr}))}{\sqrt{d_u d_v}} \Big)

    :math:`\phi` is the product of complex numbers, and :math:`\lambda` an edge's direction.

    Args:
        num_entities: The number of entities.
        num_roles: The number of roles.
        dim: The vectors' width, which is even.
        positions: For each role, 0 for a subject, 1 for an object, and more for a qualifier.
        hops: The number of layers.
        alpha: The share of a relation that its qualifiers leave as it is.
        dropout: The share of a layer's channels to drop in training.
    """

    uses_graph = True

    def __init__(
        self,
        num_entities: int,
        num_roles: int,
        dim: int,
        positions: Sequence[int] | None = None,
        hops: int = 1,
        alpha: float = 0.8,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.position = Buffer(position_table(positions, num_roles), persistent=False)
        self.weight = Parameter(torch.randn(num_entities, dim) * 0.1)
        self.role = Parameter(torch.randn(num_roles, dim))
        self.layers = ModuleList(_Layer(dim, alpha) for _ in range(hops))
        self.dropout = dropout

    def forward(self, data: "HeteroData | None" = None, hidden: Tensor | None = None) -> Tensor:
        assert data is not None
        slots, facts = data["entity", "fills", "fact"], data["fact"]
        (entity, fact), position = slots.edge_index, self.position[slots.role]
        # The slots of each fact's subject and object. A fact that lacks one sends nothing.
        ends, main = fact.new_full((2, facts.num_nodes), -1), (position < 2).nonzero()[:, 0]
        ends.view(-1).scatter_reduce_(0, (position * facts.num_nodes + fact)[main], main, "amax")
        ids = facts.get("n_id", torch.arange(facts.num_nodes, device=fact.device))
        shown = (ends >= 0).all(0) & ~torch.isin(ids, ids[:0] if hidden is None else hidden)
        ends, own = ends[:, shown], shown[fact] & (position > 1)
        qualifiers = ((shown.cumsum(0) - 1)[fact[own]], entity[own], slots.role[own])
        x, role = entity_rows(self.weight, data), self.role
        for layer in self.layers:
            new, role = layer(x, role, entity[ends], slots.role[ends], qualifiers)
            x = x + dropout(new, self.dropout, self.training)
        return x


class _Layer(Module):
    def __init__(self, dim: int, alpha: float) -> None:
        super().__init__()
        self.alpha, self.loop, self.norm = alpha, Parameter(torch.randn(dim)), LayerNorm(dim)
        self.own, self.qualifier, self.role = (Linear(dim, dim, bias=False) for _ in range(3))
        self.directions = ModuleList(Linear(dim, dim, bias=False) for _ in range(2))

    def forward(
        self, x: Tensor, role: Tensor, ends: Tensor, roles: Tensor, qualifiers: tuple[Tensor, ...]
    ) -> tuple[Tensor, Tensor]:
        fact, value, name = qualifiers
        pairs = _rotated(x.index_select(0, value), role.index_select(0, name))
        extra = self.qualifier(x.new_zeros(ends.size(1), x.size(1)).index_add_(0, fact, pairs))
        weight = ends.flatten().bincount()[ends].prod(0)[:, None].to(x).rsqrt()
        total = self.own(_rotated(x, self.loop))
        for to, direction in enumerate(self.directions):
            relation = extra.to(x).lerp(role.index_select(0, roles[to]), self.alpha)
            sent = _rotated(x.index_select(0, ends[1 - to]), relation) * weight
            total = total + direction(torch.zeros_like(x).index_add_(0, ends[to], sent))
        return self.norm(total).tanh(), self.role(role).to(x)


def _rotated(x: Tensor, by: Tensor) -> Tensor:
    x, by = (torch.view_as_complex(own.unflatten(-1, (-1, 2))) for own in (x, by))
    return torch.view_as_real(x * by).flatten(-2)
