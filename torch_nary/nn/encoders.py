"""Encoders: the vectors of all entities."""

import torch
from torch import Tensor
from torch.nn import ModuleList, Parameter
from torch_geometric.data import HeteroData

from torch_nary.nn.part import Part
from torch_nary.nn.role_conv import RoleConv


class Encoder(Part):
    """Gives entity vectors. Any encoder works under any head."""

    uses_graph = False
    """Whether the vectors depend on the graph, so that supervised facts must be hidden from it."""

    def forward(self, data: HeteroData | None = None, hidden: Tensor | None = None) -> Tensor:
        """The vectors ``[entities, dim]``, as if the facts ``hidden`` were not in ``data``."""
        raise NotImplementedError


class LookupEncoder(Encoder):
    """A free vector per entity.

    Args:
        num_entities: The number of entities.
        dim: The vectors' width.
        std: The standard deviation of the initial values.
    """

    def __init__(self, num_entities: int, dim: int, std: float = 0.1) -> None:
        super().__init__()
        self.weight = Parameter(torch.randn(num_entities, dim) * std)

    def forward(self, data: HeteroData | None = None, hidden: Tensor | None = None) -> Tensor:
        return self.weight


class FactGraphEncoder(Encoder):
    r"""A role-typed R-GCN on the graph of entities and facts: CoRelatE's equation 13.

    A layer sends entities to their facts, and facts back to their entities:

    .. math::
        \mathbf{u} = \mathrm{ReLU}(\mathrm{RoleConv}(\mathbf{x})), \qquad
        \mathbf{x}' = \mathbf{x} + \mathrm{RoleConv}(\mathbf{u})

    Facts have no parameters of their own, so the encoder runs on any graph of the same entities.

    Args:
        num_entities: The number of entities.
        num_roles: The number of roles.
        dim: The vectors' width.
        num_layers: The number of round trips.
        num_bases: See :class:`RoleConv`.
        num_blocks: See :class:`RoleConv`.
        aggr: How an entity weighs its facts. See :class:`RoleConv`.
        std: The standard deviation of the initial input vectors.
    """

    uses_graph = True

    def __init__(
        self,
        num_entities: int,
        num_roles: int,
        dim: int,
        num_layers: int = 1,
        num_bases: int | None = None,
        num_blocks: int | None = None,
        aggr: str = "mean",
        std: float = 0.1,
    ) -> None:
        super().__init__()
        self.inputs = LookupEncoder(num_entities, dim, std)

        def conv(aggr: str, gain: float) -> RoleConv:
            layer = RoleConv(dim, dim, num_roles, num_bases, num_blocks, aggr, False, bias=False)
            layer.reset_near_identity(gain)
            return layer

        self.to_fact = ModuleList(conv("mean", 1) for _ in range(num_layers))
        self.to_entity = ModuleList(conv(aggr, 2) for _ in range(num_layers))

    def forward(self, data: HeteroData | None = None, hidden: Tensor | None = None) -> Tensor:
        if data is None:
            raise ValueError("FactGraphEncoder needs the graph that to_hetero_data() gives.")
        fills, has = data["entity", "fills", "fact"], data["fact", "has", "entity"]
        x = self.inputs()
        size = (len(x), data["fact"].num_nodes)
        # A fact acts only through the edges back to its entities, so silencing those hides it.
        shown = None
        if hidden is not None:
            shown = x.new_ones(size[1]).index_fill_(0, hidden, 0)[has.edge_index[0]]
        for to_fact, to_entity in zip(self.to_fact, self.to_entity, strict=True):
            fact = to_fact((x, None), fills.edge_index, fills.role, size=size).relu_()
            x = to_entity((fact, None), has.edge_index, has.role, shown, size[::-1]).add_(x)
        return x
