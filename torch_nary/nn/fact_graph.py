"""The encoder that passes messages between entities and their facts."""

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.nn import ModuleList

from torch_nary.nn.encoders import Encoder, LookupEncoder, MessagePassing
from torch_nary.ops.role_matmul import role_degree, role_matmul

if TYPE_CHECKING:
    from torch_geometric.data import HeteroData

_SLOTS = 1 << 21  # Without gradients, a pass holds the facts of about this many slots at a time.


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
        inputs: The encoder of the input vectors, in place of a free one per entity.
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
        inputs: Encoder | None = None,
    ) -> None:
        from torch_nary.nn.role_conv import RoleConv

        super().__init__()
        self.inputs = LookupEncoder(num_entities, dim, std) if inputs is None else inputs

        def conv(aggr: str, gain: float) -> RoleConv:
            layer = RoleConv(dim, dim, num_roles, num_bases, num_blocks, aggr, False, bias=False)
            layer.reset_near_identity(gain)
            return layer

        self.to_fact = ModuleList(conv("mean", 1) for _ in range(num_layers))
        self.to_entity = ModuleList(conv(aggr, 2) for _ in range(num_layers))

    def forward(self, data: "HeteroData | None" = None, hidden: Tensor | None = None) -> Tensor:
        if data is None:
            raise ValueError("FactGraphEncoder needs the graph that to_hetero_data() gives.")
        return self.propagate(self.inputs(data, hidden), data, hidden)

    @property
    def message_passing(self) -> MessagePassing:
        return MessagePassing(
            self.inputs, len(self.to_entity), self.arguments["aggr"], self.propagate
        )

    def propagate(self, x: Tensor, data: "HeteroData", hidden: Tensor | None = None) -> Tensor:
        """The layers alone, on input vectors ``x`` with a row per entity node of ``data``."""
        fills, has = data["entity", "fills", "fact"], data["fact", "has", "entity"]
        size = (len(x), data["fact"].num_nodes)
        if "n_id" in data["entity"] and len(x) != (count := len(data["entity"].n_id)):
            raise ValueError(f"Expected vectors for the {count} sampled entities, not {len(x)}.")
        # A fact acts only through the edges back to its entities, so silencing those hides it.
        weight = has.get("edge_weight")
        if hidden is not None:
            if "n_id" in data["fact"]:
                hidden = torch.isin(data["fact"].n_id, hidden).nonzero()[:, 0]
            shown = x.new_ones(size[1]).index_fill_(0, hidden, 0)[has.edge_index[0]]
            weight = shown if weight is None else weight * shown
        linear = self.arguments["aggr"] in ("mean", "degree", "sum", "add")
        if linear and len(has.role) > _SLOTS and not torch.is_grad_enabled():
            return self._in_parts(x, data, weight)
        for to_fact, to_entity in zip(self.to_fact, self.to_entity, strict=True):
            fact = to_fact((x, None), fills.edge_index, fills.role, size=size).relu_()
            x = to_entity((fact, None), has.edge_index, has.role, weight, size[::-1]).add_(x)
        return x

    def _in_parts(self, x: Tensor, data: "HeteroData", weight: Tensor | None) -> Tensor:
        """The same result, with vectors for only a share of the facts at a time."""
        fills, has = data["entity", "fills", "fact"], data["fact", "has", "entity"]
        (fact, entity), aggr = has.edge_index, self.arguments["aggr"]
        group = (entity * self.arguments["num_roles"] + has.role).unique(return_inverse=True)[1]
        count = role_degree(None if weight is None else weight != 0, group, entity, len(x), aggr)
        weight = (1 if weight is None else weight) / count.to(x.dtype)
        del group, count
        step = max(1, data["fact"].num_nodes * _SLOTS // len(fact))
        for to_fact, to_entity in zip(self.to_fact, self.to_entity, strict=True):
            out = x.clone()
            for first in range(0, data["fact"].num_nodes, step):
                into, back = (
                    (f >= first) & (f < first + step) for f in (fills.edge_index[1], fact)
                )
                edges = torch.stack([fills.edge_index[0, into], fills.edge_index[1, into] - first])
                u = to_fact((x, None), edges, fills.role[into], size=(len(x), step)).relu_()
                edges = torch.stack([fact[back] - first, entity[back]])
                matrices: tuple[Any, Any] = (to_entity.weight, to_entity.comp)
                out += role_matmul(u, *matrices, weight[back], edges, has.role[back], len(x))
            x = out
        return x
