"""StarE's decoder: a transformer over a query's entities, relation and qualifiers."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Buffer, Embedding, Linear, Sequential, TransformerEncoderLayer

from torch_nary.nn.heads.head import Head
from torch_nary.nn.heads.positions import by_shape, position_table
from torch_nary.nn.slots import OpenFacts
from torch_nary.ops import Query, dropout

_PLACES = 16  # Later qualifiers share the last.


class StarEDecoder(Head):
    r"""The decoder of Galkin et al. (2020), for any open slot.

    .. math::
        \big( W \, \mathrm{mean}(\mathrm{Transformer}(r + s_o, e_1, \dots, q_1, \dots))
        \big)^\top e_o

    :math:`s_o` stands for the open role, so it tells a relation from its inverse, and :math:`q_i`
    for a qualifier. A token's place is the subject's, the object's, or its qualifier's rank.

    Args:
        num_relations: The number of relations.
        num_roles: The number of roles.
        dim: The entity vectors' width, a multiple of ``heads``.
        positions: For each role, 0 for a subject, 1 for an object, and more for a qualifier.
        layers: The number of layers.
        heads: Their attention heads.
        dropout: The share of the tokens' and the query's channels to drop in training.
    """

    accepts_partial = True

    def __init__(
        self,
        num_relations: int,
        num_roles: int,
        dim: int,
        positions: Sequence[int] | None = None,
        layers: int = 2,
        heads: int = 2,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.position = Buffer(position_table(positions, num_roles), persistent=False)
        self.relation, self.role = Embedding(num_relations, dim), Embedding(num_roles, dim)
        self.place, self.dropout, self.out = Embedding(_PLACES, dim), dropout, Linear(dim, dim)
        stack = (
            TransformerEncoderLayer(dim, heads, 2 * dim, 0, batch_first=True) for _ in range(layers)
        )
        self.layers = Sequential(*stack)
        torch.nn.init.normal_(self.place.weight, std=0.3)

    def fact_vectors(self, x: Tensor, facts: OpenFacts) -> Tensor:
        """The mean of the tokens' last states."""

        def encode(queries: Tensor, slots: Tensor) -> Tensor:
            role = facts.role[slots]
            qualifies = self.position[role] > 1
            rank = (qualifies[:, None] & (role[:, None] < role[..., None])).sum(2)
            place = self.place(
                (2 + rank).where(qualifies, self.position[role]).clamp(max=_PLACES - 1)
            )
            asked = self.relation(facts.relation[queries]) + self.role(facts.open_role[queries])
            names = (self.role(role) + place).flatten(0, 1)
            names = F.embedding(qualifies.flatten().nonzero().view(len(queries), -1), names)
            h = torch.cat([asked[:, None], F.embedding(slots, x) + place, names], 1)
            return self.layers(dropout(h, self.dropout, self.training)).mean(1)

        return by_shape(
            encode, facts, facts.sum(self.position[facts.role, None].gt(1).long())[:, 0]
        )

    def query(self, x: Tensor, facts: OpenFacts) -> Query:
        h = dropout(self.fact_vectors(x, facts), self.dropout, self.training)
        return Query.dot(self.out(h) * x.size(1) ** -0.5)
