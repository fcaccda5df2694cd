"""m-TransH: a fact's entities, projected and weighted by role, balance the relation."""

import torch
from torch import Tensor
from torch.linalg import vecdot
from torch.nn import Embedding

from torch_nary.nn.heads.head import Head
from torch_nary.nn.slots import OpenFacts
from torch_nary.ops import dropout, normalize
from torch_nary.ops.query import Query, project


class MTransH(Head):
    r"""The head of Wen et al. (2016), on unit-length entities, :math:`n_r` and :math:`b_r`.

    .. math::
        -\Big\| \sum_\rho a_\rho \, (e_\rho - (n_r^\top e_\rho) \, n_r) + b_r \Big\|_2^2

    A penalty draws the weights of a relation's roles to sum to zero, and :math:`n_r` to be
    orthogonal to :math:`b_r`.

    Args:
        num_relations: The number of relations.
        num_roles: The number of roles.
        dim: The entity vectors' width.
        diagonal: Whether :math:`a_\rho` is a diagonal matrix, as in CoRelatE, or a number.
        constraint: The penalty's weight.
        dropout: The share of the visible entities' channels to drop in training.
    """

    unit = True

    def __init__(
        self,
        num_relations: int,
        num_roles: int,
        dim: int,
        diagonal: bool = False,
        constraint: float = 0.01,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.weight = Embedding(num_roles, dim if diagonal else 1)
        self.normal = Embedding(num_relations, dim)
        self.offset = Embedding(num_relations, dim)
        self.constraint, self.dropout = constraint, dropout
        for table in (self.weight, self.normal, self.offset):
            torch.nn.init.normal_(table.weight, std=0.1)

    def query(self, x: Tensor, facts: OpenFacts) -> Query:
        return self._balance(x, facts, *self._hyperplane(facts.relation))

    def _balance(self, x: Tensor, facts: OpenFacts, normal: Tensor, offset: Tensor) -> Query:
        x = dropout(self.candidates(x), self.dropout, self.training)
        weight = self.weight(facts.role)
        if weight.size(1) == 1:  # Numbers commute with the projection, so one serves all slots.
            visible = project(facts.sum(weight * x), normal)
        else:
            visible = facts.sum(weight * project(x, normal.index_select(0, facts.fact)))
        group = self._pair(facts.relation, facts.open_role)
        return Query.l2(self.weight(facts.open_role), visible + offset, normal, group)

    def penalty(self, x: Tensor, facts: OpenFacts) -> Tensor:
        # A relation's own roles are those that it has in the batch: qualifiers belong to many.
        opened = self._pair(facts.relation, facts.open_role)
        pair = torch.cat([opened, self._pair(facts.relation[facts.fact], facts.role)]).unique()
        relation, index = (pair // self.weight.num_embeddings).unique(return_inverse=True)
        weight = self.weight(pair % self.weight.num_embeddings)
        total = weight.new_zeros(len(relation), weight.size(1)).index_add(0, index, weight)
        slant = vecdot(*self._hyperplane(relation))
        return self.constraint / 2 * (total.square().mean() + slant.square().mean())

    def _hyperplane(self, relation: Tensor) -> tuple[Tensor, Tensor]:
        if len(relation) <= self.normal.num_embeddings:
            return normalize(self.normal(relation)), normalize(self.offset(relation))
        normal, offset = (normalize(table.weight) for table in (self.normal, self.offset))
        return normal.index_select(0, relation), offset.index_select(0, relation)

    def _pair(self, relation: Tensor, role: Tensor) -> Tensor:
        return relation * self.weight.num_embeddings + role
