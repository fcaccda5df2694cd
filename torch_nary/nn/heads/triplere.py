"""TripleRE: entities scaled by role, and translated by the relation."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import Embedding

from torch_nary.nn.heads.head import Head
from torch_nary.nn.slots import OpenFacts
from torch_nary.ops import Query, dropout


class TripleRE(Head):
    r"""The head of Yu et al. (2022), for any arity, on unit-length entities.

    .. math::
        \gamma - \Big\| \sum_\rho s_\rho \, e_\rho \circ (a \, w_\rho + u) + b \, r_m \Big\|_1

    The sign :math:`s_\rho` is −1 for the ``tail_roles`` and 1 for the others, so on triples this
    is :math:`\gamma - \|h \circ (a r_h + u) - t \circ (a r_t + u) + b r_m\|_1`. Version 1 has
    :math:`u = 0`, and version 2 has :math:`u = 1`.

    Args:
        num_relations: The number of relations.
        num_roles: The number of roles.
        dim: The entity vectors' width.
        gamma: The margin :math:`\gamma`.
        u: The constant added to the role vectors.
        a: The factor of the role vectors.
        b: The factor of the translation. With 0 and ``u=0``, this is PairRE.
        tail_roles: The roles that are subtracted. Needed unless ``u`` is 0.
        dropout: The share of the visible entities' channels to drop in training.
        spread: If above 0, the role vectors plus ``u`` start uniform within it. With ``u=1`` and
            the paper's start, every relation starts as a translation, and seldom turns symmetric.
    """

    unit = replayable = True

    def __init__(
        self,
        num_relations: int,
        num_roles: int,
        dim: int,
        gamma: float = 6.0,
        u: float = 0.0,
        a: float = 1.0,
        b: float = 1.0,
        tail_roles: Sequence[int] | None = None,
        dropout: float = 0.0,
        spread: float = 0.0,
    ) -> None:
        super().__init__()
        if u and tail_roles is None:
            raise ValueError(f"With u={u}, say which roles are subtracted: give tail_roles=.")
        self.role = Embedding(num_roles, dim)
        self.translation = Embedding(num_relations, dim) if b else None
        self.gamma, self.u, self.a, self.b = gamma, u, a, b
        self.dropout = dropout
        sign = torch.ones(num_roles, 1)
        if tail_roles is not None:
            sign[list(tail_roles)] = -1
        self.sign = torch.nn.Buffer(sign, persistent=False)
        for weight in self.parameters():
            torch.nn.init.uniform_(weight, -(gamma + 2) / dim, (gamma + 2) / dim)
        if spread:
            torch.nn.init.uniform_(self.role.weight, -spread - u, spread - u)

    def query(self, x: Tensor, facts: OpenFacts) -> Query:
        x = dropout(self.candidates(x), self.dropout, self.training)
        shift = facts.sum(x * self._scale(facts.role))
        if self.translation is not None:
            shift = shift.add(self.translation(facts.relation), alpha=self.b)
        return Query.l1(self._scale(facts.open_role), shift).plus(self.gamma, shift)

    def _scale(self, role: Tensor) -> Tensor:
        if len(role) < len(self.sign):
            return self.sign[role] * (self.a * self.role(role) + self.u)
        return (self.sign * (self.a * self.role.weight + self.u)).index_select(0, role)
