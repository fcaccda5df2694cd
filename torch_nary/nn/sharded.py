"""An entity table that is dealt out among processes."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn import Parameter

from torch_nary.nn.encoders import Encoder, LookupEncoder, entity_rows
from torch_nary.ops import Shard, cpu

if TYPE_CHECKING:
    from torch_geometric.data import HeteroData

_ROWS = 1 << 12


class ShardedEncoder(Encoder):
    """A free vector per entity, of which each process of a ``torchrun`` holds only its share.

    The initial values are the same for any number of processes. Alone, it holds them all.

    Args:
        num_entities: The number of entities.
        dim: The vectors' width.
        bound: The initial values are uniform within this distance of 0.
    """

    table_is_sharded = True

    def __init__(self, num_entities: int, dim: int, bound: float = 0.1) -> None:
        super().__init__()
        self.num_entities, self.shard = num_entities, Shard.current()
        own = cpu.empty(torch.empty(0), len(range(num_entities)[self.shard.own]), dim)
        step = _ROWS * self.shard.count
        for i, start in enumerate(range(0, num_entities, step)):
            values = torch.empty(min(step, num_entities - start), dim).uniform_(-bound, bound)
            own[i * _ROWS : (i + 1) * _ROWS] = values[self.shard.own]
        self.weight = Parameter(own)

    def forward(self, data: "HeteroData | None" = None, hidden: Tensor | None = None) -> Tensor:
        """The whole table. All processes must call it together, and each must have room."""
        return entity_rows(self.shard.whole(self.weight, self.num_entities), data)

    @property
    def entity_table(self) -> Parameter | None:
        return self.weight if type(self).forward is ShardedEncoder.forward else None

    def gathered(self) -> LookupEncoder:
        """The whole table as an ordinary one, to be saved. All processes call it together."""
        with torch.device("meta"):
            whole = LookupEncoder(self.num_entities, self.weight.size(1))
        whole.weight = Parameter(self().detach())
        return whole
