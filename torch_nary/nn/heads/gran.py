"""GRAN: a transformer over a fact's small graph, whose attention knows the types of its edges."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Buffer, Embedding, LayerNorm, Linear, Module, ModuleList, Parameter

from torch_nary.nn.heads.head import Head
from torch_nary.nn.heads.positions import by_shape, position_table
from torch_nary.nn.slots import OpenFacts
from torch_nary.ops import Query, dropout

NO_EDGE, SUBJECT, OBJECT, ATTRIBUTE, VALUE = range(5)


class GRAN(Head):
    r"""The head of Wang et al. (2021), without its bias for each entity.

    The relation is joined to the subject, the object and each attribute, and an attribute to its
    value. The open slot is a mask, whose last state scores the candidates. Every layer attends by

    .. math::
        z_i = \sum_j \mathrm{softmax}_j \Big( \frac{q_i^\top (k_j + e^K_{ij})}{\sqrt d} \Big)
        (v_j + e^V_{ij})

    Args:
        num_relations: The number of relations.
        num_roles: The number of roles.
        dim: The entity vectors' width, a multiple of ``heads``.
        positions: For each role, 0 for a subject, 1 for an object, and more for an attribute.
        layers: The number of layers.
        heads: Their attention heads.
        dropout: The share of the channels to drop in training.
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
        if dim % heads:
            raise ValueError(f"The width {dim} must be a multiple of heads={heads}.")
        self.position = Buffer(position_table(positions, num_roles), persistent=False)
        self.relation, self.attribute = Embedding(num_relations, dim), Embedding(num_roles, dim)
        self.mask, self.dropout = Parameter(torch.randn(dim)), dropout
        self.edges = Parameter(torch.randn(2, VALUE, dim // heads))  # For keys, and for values.
        self.layers = ModuleList(_Layer(dim, heads, dropout) for _ in range(layers))
        self.first_norm, self.out, self.last_norm = LayerNorm(dim), Linear(dim, dim), LayerNorm(dim)

    def fact_vectors(self, x: Tensor, facts: OpenFacts) -> Tensor:
        """The mask's last state."""

        def encode(queries: Tensor, slots: Tensor) -> Tensor:
            role = torch.cat([facts.open_role[queries, None], facts.role[slots]], 1)
            position, (count, arity) = self.position[role], role.shape
            valued = (position > 1).nonzero()[:, 1].view(count, -1)  # The attributes' slots.
            tokens = [
                self.mask.expand(count, 1, -1),
                F.embedding(slots, x),
                self.relation(facts.relation[queries, None]),
                self.attribute(role.gather(1, valued)),
            ]
            h = dropout(self.first_norm(torch.cat(tokens, 1)), self.dropout, self.training)
            edge = role.new_zeros(count, h.size(1), h.size(1))
            edge[:, arity, :arity] = (SUBJECT + position).where(position < 2, NO_EDGE)
            edge[:, arity, arity + 1 :] = ATTRIBUTE
            edge[:, arity + 1 :].scatter_(2, valued[..., None], VALUE)
            kinds = F.one_hot(edge + edge.mT, VALUE + 1)[..., 1:].to(h)
            for layer in self.layers:
                h = layer(h, kinds[:, : 1 if layer is self.layers[-1] else None], self.edges)
            return h[:, 0]

        attributes = facts.sum(self.position[facts.role, None].gt(1).long())[:, 0]
        return by_shape(encode, facts, attributes + self.position[facts.open_role].gt(1))

    def query(self, x: Tensor, facts: OpenFacts) -> Query:
        return Query.dot(self.last_norm(F.gelu(self.out(self.fact_vectors(x, facts)))))


class _Layer(Module):
    def __init__(self, dim: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.dropout = heads, dropout
        self.query, self.key_value, self.merge = (Linear(dim, n * dim) for n in (1, 2, 1))
        self.widen, self.narrow = Linear(dim, 2 * dim), Linear(2 * dim, dim)
        self.first_norm, self.last_norm = LayerNorm(dim), LayerNorm(dim)

    def forward(self, h: Tensor, kinds: Tensor, edges: Tensor) -> Tensor:
        """The new states of the first ``n`` tokens, whose edges are ``[b, n, tokens, kinds]``."""
        key, value = self.key_value(h).unflatten(2, (2, self.heads, -1)).unbind(2)
        query = self.query(h := h[:, : kinds.size(1)]).unflatten(2, (self.heads, -1))
        logits = torch.einsum("bihd,bjhd->bihj", query, key) + query @ edges[0].T @ kinds.mT
        weight = (logits * query.size(3) ** -0.5).softmax(3)
        z = torch.einsum("bihj,bjhd->bihd", weight, value) + weight @ kinds @ edges[1]
        h = self.first_norm(h + dropout(self.merge(z.flatten(2)), self.dropout, self.training))
        wide = self.narrow(F.gelu(self.widen(h)))
        return self.last_norm(h + dropout(wide, self.dropout, self.training))
