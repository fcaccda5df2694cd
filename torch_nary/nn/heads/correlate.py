"""CoRelatE: the correlations between entities, facts and relations."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.linalg import vecdot
from torch.nn import Embedding

from torch_nary.nn.heads.head import Head
from torch_nary.nn.heads.m_transh import MTransH
from torch_nary.nn.slots import OpenFacts
from torch_nary.ops import Query, dropout


class Correlations(NamedTuple):
    """The three unweighted terms of equation 7, as scores, and the fact vectors behind them."""

    er: Query
    ef: Query
    fr: Query
    fact: Tensor


class CoRelatE(Head):
    r"""The head of Huang et al., on unit-length entities.

    .. math::
        -w_{ER} \Big\| \sum_\rho D_\rho P_{n_r}(e_\rho) + b_r \Big\|_2^2
        + w_{EF} \, e_o^\top M_o u + w_{FR} \, u^\top r

    :math:`o` is the open role. The fact's vector :math:`u` is the ReLU of a :class:`RoleConv` of
    its visible slots plus a vector for the open role, so an unseen fact has one too.

    Args:
        num_relations: The number of relations.
        num_roles: The number of roles.
        dim: The entity vectors' width.
        weights: :math:`(w_{ER}, w_{EF}, w_{FR})`.
        num_bases: See :class:`RoleConv`.
        num_blocks: See :class:`RoleConv`.
        constraint: See :class:`MTransH`.
        dropout: The share of the visible entities' and the facts' channels to drop in training.
    """

    accepts_partial = unit = True

    def __init__(
        self,
        num_relations: int,
        num_roles: int,
        dim: int,
        weights: tuple[float, float, float] = (1.0, 1.0, 1.0),
        num_bases: int | None = None,
        num_blocks: int | None = None,
        constraint: float = 0.01,
        dropout: float = 0.0,
    ) -> None:
        from torch_nary.nn.role_conv import RoleConv

        super().__init__()
        self.weights, self.dropout = weights, dropout
        self.er = MTransH(num_relations, num_roles, dim, True, constraint, dropout)
        self.conv = RoleConv(dim, dim, num_roles, num_bases, num_blocks, root_weight=False)
        self.blank = Embedding(num_roles, dim)
        self.diagonal = Embedding(num_roles, dim)
        self.relation = Embedding(num_relations, dim)
        self.conv.reset_near_identity()
        for table, mean in ((self.blank, 0), (self.diagonal, 0.3), (self.relation, 0)):
            torch.nn.init.normal_(table.weight, mean, std=0.1)

    def fact_vectors(self, x: Tensor, facts: OpenFacts) -> Tensor:
        """:math:`u`, of shape ``[B, dim]``."""
        x = dropout(self.candidates(x) * x.size(1) ** 0.5, self.dropout, self.training)
        edge_index = torch.stack([torch.arange(len(x), device=x.device), facts.fact])
        fact = self.conv((x, None), edge_index, facts.role, size=(len(x), len(facts.relation)))
        return dropout((fact + self.blank(facts.open_role)).relu(), self.dropout, self.training)

    def correlations(self, x: Tensor, facts: OpenFacts) -> Correlations:
        """Equations 8, 14 and 16."""
        fact = self.fact_vectors(x, facts)
        ef = Query.dot(self.diagonal(facts.open_role) * fact)
        fr = Query.constant(vecdot(self.relation(facts.relation), fact))
        return Correlations(self.er.query(x, facts), ef, fr, fact)

    def combine(self, terms: Correlations) -> Query:
        """Equation 7."""
        w_er, w_ef, w_fr = self.weights
        return w_er * terms.er + w_ef * terms.ef + w_fr * terms.fr

    def query(self, x: Tensor, facts: OpenFacts) -> Query:
        return self.combine(self.correlations(x, facts))

    def penalty(self, x: Tensor, facts: OpenFacts) -> Tensor:
        return self.er.penalty(x, facts)
