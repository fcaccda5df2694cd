"""The default model's head: a sum of role-gated entity vectors, mixed by an MLP."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Embedding, LayerNorm, Linear

from torch_nary.nn.heads.head import Head
from torch_nary.nn.slots import OpenFacts
from torch_nary.ops import Query, dropout


class SlotMixer(Head):
    r"""Gates the visible entities by role, adds them up, and mixes the sum with a residual MLP.

    .. math::
        h = \mathrm{LN}\Big(r + s_o + \sum_\rho g_\rho \circ \mathrm{LN}(e_\rho)\Big), \qquad
        \big((h + \mathrm{MLP}(h)) \circ u_o + b_o\big)^\top \frac{e_o}{\|e_o\|}

    :math:`o` is the open role, so :math:`b_o` gives each entity a bias in that role.

    Args:
        num_relations: The number of relations.
        num_roles: The number of roles.
        dim: The entity vectors' width.
        dropout: The share of the MLP's and the query's channels to drop in training.
    """

    accepts_partial = unit = True

    def __init__(self, num_relations: int, num_roles: int, dim: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.dropout = dropout
        self.relation = Embedding(num_relations, dim)
        self.gate, self.blank, self.out, self.bias = (Embedding(num_roles, dim) for _ in range(4))
        self.entity_norm, self.sum_norm = LayerNorm(dim), LayerNorm(dim)
        self.widen, self.narrow = Linear(dim, 2 * dim), Linear(2 * dim, dim)
        # The gates keep their standard normal start: their signs tell the roles apart at once.
        for table in (self.relation, self.blank, self.bias):
            torch.nn.init.normal_(table.weight, std=0.1)

    def fact_vectors(self, x: Tensor, facts: OpenFacts) -> Tensor:
        """:math:`h`, of shape ``[B, dim]``."""
        h = facts.sum(self.entity_norm(x) * self.gate(facts.role))
        return self.sum_norm(h + self.relation(facts.relation) + self.blank(facts.open_role))

    def query(self, x: Tensor, facts: OpenFacts) -> Query:
        def drop(x: Tensor) -> Tensor:
            return dropout(x, self.dropout, self.training)

        h = self.fact_vectors(x, facts)
        h = h + self.narrow(drop(F.gelu(self.widen(h))))
        return Query.dot(drop(h * self.out(facts.open_role)) + self.bias(facts.open_role))
