"""m-TransH with a vector for each group of facts: m-TransH:ID, and Gm-TransH."""

from typing import Self

import torch
from torch import Tensor
from torch.linalg import vecdot
from torch.nn import Buffer, Embedding

from torch_nary.errors import unknown
from torch_nary.nn.heads.m_transh import MTransH
from torch_nary.nn.slots import KeyedFacts, OpenFacts
from torch_nary.ops.query import Query, project

KINDS = ("free", "zero", "radius", "cosine")


class GmTransH(MTransH):
    r"""The head of Huang et al., in which a fact node :math:`u` fills one more role.

    .. math::
        -\Big\| \sum_\rho a_\rho P_r(e_\rho) + a_r P_r(u) + b_r \Big\|_2^2 - \beta \, g(P_r(u))

    :math:`g(v)` is :math:`\|b_r - v\|_2` for ``"zero"``, what that exceeds ``radius`` by for
    ``"radius"``, :math:`1 - \cos(b_r, v)` for ``"cosine"``, and 0 for ``"free"``, which is
    m-TransH:ID.

    A query takes the node that its ``key`` matches, or else the mean of its relation's nodes. The
    key depends on the visible slots alone. :meth:`match` gives the table.

    Args:
        num_relations: The number of relations.
        num_roles: The number of roles.
        dim: The entity vectors' width.
        num_nodes: The number of fact nodes.
        num_keys: The number of keys that match one.
        kind: The constraint.
        beta: :math:`\beta`.
        radius: The paper's :math:`\epsilon`.
        node_dropout: The share of the training queries that take the mean, as most new ones must.
        penalise: Whether :math:`\beta g` is a penalty too. It is the same for all of a query's
            candidates, so a loss that compares those would never see it.
        dropout: See :class:`MTransH`.
    """

    keyed = True

    def __init__(
        self,
        num_relations: int,
        num_roles: int,
        dim: int,
        num_nodes: int,
        num_keys: int,
        kind: str = "zero",
        beta: float = 0.01,
        radius: float = 0.05,
        node_dropout: float = 0.0,
        dropout: float = 0.0,
        penalise: bool = True,
    ) -> None:
        super().__init__(num_relations, num_roles, dim, dropout=dropout)
        if kind not in KINDS:
            raise unknown("constraint", kind, KINDS)
        self.kind, self.beta, self.radius, self.node_dropout = kind, beta, radius, node_dropout
        self.penalise = penalise and kind != "free"
        # A node is kept as its difference from b_r.
        self.node = Embedding(num_nodes, dim, sparse=True)
        self.node_weight = Embedding(num_relations, 1)
        torch.nn.init.normal_(self.node.weight, std=0.1 * dim**-0.5)
        torch.nn.init.normal_(self.node_weight.weight, std=0.1)
        self.keys, self.key_node, self.node_relation = (
            Buffer(torch.zeros(size, dtype=torch.long)) for size in (num_keys, num_keys, num_nodes)
        )
        self.centre = Buffer(torch.zeros(num_relations, dim))

    def match(self, keys: Tensor, key_node: Tensor, node_relation: Tensor) -> Self:
        """Sets the rising ``keys``, the node of each, and the relation of each node."""
        self.keys.copy_(keys)
        self.key_node.copy_(key_node)
        self.node_relation.copy_(node_relation)
        return self

    def train(self, mode: bool = True) -> Self:
        """Leaving training also brings the relations' means up to date."""
        if self.training and not mode:
            count = self.node_relation.bincount(minlength=len(self.centre)).clamp(min=1)
            self.centre.zero_().index_add_(0, self.node_relation, self.node.weight.detach())
            self.centre.div_(count[:, None])
        return super().train(mode)

    def fact_vectors(self, x: Tensor, facts: OpenFacts) -> Tensor:
        r""":math:`P_r(u)`, of shape ``[B, dim]``."""
        normal, offset = self._hyperplane(facts.relation)
        return project(offset + self._difference(facts), normal)

    def query(self, x: Tensor, facts: OpenFacts) -> Query:
        normal, offset = self._hyperplane(facts.relation)
        node = project(offset + self._difference(facts, self.node_dropout * self.training), normal)
        query = self._balance(x, facts, normal, offset + self.node_weight(facts.relation) * node)
        if self.kind == "free":
            return query
        return query + Query.constant(-self.beta * self._constraint(node, offset))

    def penalty(self, x: Tensor, facts: OpenFacts) -> Tensor:
        if not self.penalise:
            return super().penalty(x, facts)
        normal, offset = self._hyperplane(facts.relation)
        node = project(offset + self._difference(facts), normal)
        return super().penalty(x, facts) + self.beta * self._constraint(node, offset).mean()

    def _difference(self, facts: OpenFacts, dropout: float = 0.0) -> Tensor:
        centre = self.centre.index_select(0, facts.relation)
        if not isinstance(facts, KeyedFacts):
            return centre
        at = torch.searchsorted(self.keys, facts.key).clamp_(max=len(self.keys) - 1)
        found = self.keys[at] == facts.key
        if dropout:
            found &= torch.rand(len(at), device=at.device) >= dropout
        return self.node(self.key_node[at]).where(found[:, None], centre)

    def _constraint(self, node: Tensor, offset: Tensor) -> Tensor:
        if self.kind == "cosine":
            return 1 - vecdot(node, offset) / node.norm(dim=1).clamp(min=1e-8)
        distance = (offset - node).norm(dim=1)
        return distance if self.kind == "zero" else (distance - self.radius).relu()
