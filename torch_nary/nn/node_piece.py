"""NodePiece, the encoder that describes an entity by its nearest anchors and its roles."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Self

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Buffer, Embedding, Linear

from torch_nary.errors import InputError
from torch_nary.nn.encoders import Encoder, entity_rows
from torch_nary.nn.tokens import FAR, Slots, Tokens, extend_tokens, find_tokens
from torch_nary.ops import cpu, dropout
from torch_nary.ops.rows import bag_sum

if TYPE_CHECKING:
    from torch_geometric.data import HeteroData

_INPUTS = 1 << 22  # Elements of the MLP's input at a time.


class NodePiece(Encoder):
    r"""The encoder of Galkin et al. (2022), for facts of any arity. No entity has its own weights.

    .. math::
        \mathrm{MLP}\big(a_1 + d_1, \dots, a_k + d_k, \rho_1, \dots, \rho_m\big)

    The :math:`a_i` are the entity's nearest anchors, the :math:`d_i` their distances in facts, and
    the :math:`\rho_j` its commonest roles. The trainer calls :meth:`tokenize` if you have not.

    Args:
        num_entities: The number of entities.
        num_roles: The number of roles.
        dim: The vectors' width.
        num_anchors: The number of anchors: 40% by degree, 40% by PageRank, and 20% at random.
        anchors_per_entity: :math:`k`.
        roles_per_entity: :math:`m`.
        concatenate: Whether the MLP sees the tokens side by side, or their much cheaper sum.
        dropout: The share of the MLP's hidden channels to drop in training.
    """

    encodes_subsets = True

    def __init__(
        self,
        num_entities: int,
        num_roles: int,
        dim: int,
        num_anchors: int = 20_000,
        anchors_per_entity: int = 20,
        roles_per_entity: int = 12,
        concatenate: bool = True,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        self.num_anchors, self.num_roles = min(num_anchors, num_entities), num_roles
        self.concatenate, self.dropout = concatenate, dropout
        # The last row of each table stands in where an entity has too few tokens.
        sizes = (self.num_anchors + 1, FAR + 1, num_roles + 1)
        self.anchor, self.distance, self.role = (Embedding(size, dim) for size in sizes)
        for table in (self.anchor, self.role):
            torch.nn.init.uniform_(table.weight, -(dim**-0.5), dim**-0.5)
        tokens = anchors_per_entity + roles_per_entity if concatenate else 1
        self.widen, self.narrow = Linear(tokens * dim, 2 * dim), Linear(2 * dim, dim)
        # What all entities have in common would drown what tells them apart.
        for common in (self.distance.weight, self.widen.bias, self.narrow.bias):
            torch.nn.init.zeros_(common)

        self.anchors = Buffer(torch.zeros(num_entities, anchors_per_entity, dtype=torch.int32))
        self.distances = Buffer(torch.zeros(num_entities, anchors_per_entity, dtype=torch.uint8))
        self.roles = Buffer(torch.zeros(num_entities, roles_per_entity, dtype=torch.int32))
        self.tokenized = Buffer(torch.tensor(False))

    def tokenize(
        self, data: "HeteroData", seed: int = 0, cache: str | os.PathLike[str] | None = None
    ) -> Self:
        """Chooses the anchors, and spells every entity, from the graph of the training facts.

        Args:
            data: What ``to_hetero_data`` gives.
            seed: Draws the random anchors.
            cache: A folder that keeps the tokens, under a hash of the graph and the settings.
        """
        if (count := data["entity"].num_nodes) != len(self.anchors):
            raise InputError(f"The graph has {count:,} entities, not {len(self.anchors):,}.")
        sizes = (self.num_anchors, self.num_roles, self.anchors.size(1), self.roles.size(1))
        tokens = find_tokens(_slots(data), *sizes, seed, Path(cache) if cache else None)
        for buffer, array in zip(self._tokens, tokens, strict=True):
            buffer.copy_(torch.from_numpy(array))
        self.tokenized.fill_(True)
        return self

    def prepare(self, graph: "Callable[[], HeteroData]") -> None:
        if not self.tokenized:
            self.tokenize(graph())

    def forward(self, data: "HeteroData | None" = None, hidden: Tensor | None = None) -> Tensor:
        everyone = torch.arange(len(self.anchors), device=self.anchors.device)
        return self.subset(entity_rows(everyone, data))

    def subset(self, entities: Tensor) -> Tensor:
        if not self.tokenized:
            raise InputError("NodePiece has no tokens yet: call tokenize(kb.to_hetero_data()).")
        return self._encode(*(buffer.index_select(0, entities) for buffer in self._tokens))

    def unseen(self, data: "HeteroData") -> tuple[Tensor, Tensor]:
        """The entities that have facts in ``data`` and had none before, and vectors for them.

        They are spelt from their neighbours' tokens. Other entities and the model stay as they are.
        """
        ids, *spelt = self._spell_new(data)
        return ids, self._encode(*spelt)

    @torch.no_grad()
    def extend(self, smaller: "NodePiece", data: "HeteroData") -> None:
        """Completes a copy of ``smaller``'s tensors, which knew fewer entities and roles."""
        old = len(smaller.anchors)
        self.anchors[old:], self.distances[old:] = self.num_anchors, FAR
        self.roles[old:] = smaller.num_roles
        self.roles[self.roles == smaller.num_roles] = self.num_roles  # The stand-in comes last.
        self.role.weight[-1] = smaller.role.weight[-1]
        ids, *spelt = self._spell_new(data)
        for buffer, tokens in zip(self._tokens, spelt, strict=True):
            buffer[ids] = tokens

    def _spell_new(self, data: "HeteroData") -> list[Tensor]:
        known = Tokens(*(buffer.cpu().numpy() for buffer in self._tokens))
        entities, tokens = extend_tokens(known, _slots(data), self.num_anchors, self.num_roles)
        return [torch.from_numpy(array).to(self.anchors.device) for array in (entities, *tokens)]

    @property
    def _tokens(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.anchors, self.distances, self.roles

    def _encode(self, *tokens: Tensor) -> Tensor:
        table = torch.cat([self.anchor.weight, self.role.weight, self.distance.weight])
        step = max(1, _INPUTS // self.widen.in_features)
        parts = zip(*(part.split(step) for part in tokens), strict=True)
        if torch.is_grad_enabled():
            return torch.cat([self._mix(table, *part) for part in parts])
        out = cpu.empty(table, len(tokens[0]), table.size(1))
        for rows, part in zip(out.split(step), parts, strict=True):
            rows.copy_(self._mix(table, *part))
        return out

    def _mix(self, table: Tensor, anchors: Tensor, distances: Tensor, roles: Tensor) -> Tensor:
        roles = roles + self.num_anchors + 1
        distances = distances.int() + self.num_anchors + self.num_roles + 2
        if self.concatenate:
            x = F.embedding(torch.cat([anchors, roles], 1), table)
            x[:, : anchors.size(1)] += F.embedding(distances, table)
        else:
            x = bag_sum(table, torch.cat([anchors, roles, distances], 1))
        return self.narrow(dropout(self.widen(x.flatten(1)).relu(), self.dropout, self.training))


def _slots(data: "HeteroData") -> Slots:
    fills = data["entity", "fills", "fact"]
    entity, fact, role = (t.cpu().contiguous().numpy() for t in (*fills.edge_index, fills.role))
    return Slots(entity, fact, role, data["entity"].num_nodes)
