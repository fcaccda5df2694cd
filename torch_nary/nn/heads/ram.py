"""RAM: roles as mixtures of a few latent ones, each with a pattern for the entities around it."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import Buffer, Embedding, Parameter

from torch_nary.nn.heads.head import Head
from torch_nary.nn.heads.positions import by_shape, position_table
from torch_nary.nn.slots import OpenFacts
from torch_nary.ops import Query, dropout


class RAM(Head):
    r"""The head of Liu et al. (2021). An entity's vector is a matrix :math:`E` of :math:`m` rows.

    .. math::
        \sum_i \big\langle u_i, P_i[1, :] E_1, \dots, P_i[a, :] E_a \big\rangle, \qquad
        u_i = \sum_k \Phi(\alpha_i)_k \, \hat u_k, \quad
        P_i = a \sum_k \Phi(\alpha_i)_k \, \Phi(\hat P_k)

    :math:`\Phi` is the softmax of all entries, and :math:`\hat P_k` has a row for each position of
    the fact. The factor :math:`a`, its arity, keeps a long product from vanishing.

    Args:
        num_roles: The number of roles.
        dim: The entity vectors' width, a multiple of ``rows``.
        positions: Each role's position.
        rows: :math:`m`.
        bases: The number of latent roles.
        dropout: The share of the query's channels to drop in training.
    """

    def __init__(
        self,
        num_roles: int,
        dim: int,
        positions: Sequence[int] | None = None,
        rows: int = 2,
        bases: int = 10,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        if dim % rows:
            raise ValueError(f"The width {dim} must be a multiple of rows={rows}.")
        self.position = Buffer(position_table(positions, num_roles), persistent=False)
        self.rows, self.dropout = rows, dropout
        self.mixture = Embedding(num_roles, bases)
        self.basis = Parameter(1 + torch.randn(bases, dim // rows))
        self.pattern = Embedding(max([1, *(positions or ())]) + 1, bases * rows)

    def query(self, x: Tensor, facts: OpenFacts) -> Query:
        def encode(queries: Tensor, slots: Tensor) -> Tensor:
            role = torch.cat([facts.role[slots], facts.open_role[queries, None]], 1)
            mixture, arity = self.mixture(role).softmax(2), role.size(1)  # [b, a, bases]
            bases = self.pattern(self.position[role]).unflatten(2, (-1, self.rows)).transpose(1, 2)
            pattern = (arity * mixture @ bases.flatten(2).softmax(2)).unflatten(2, (arity, -1))
            terms = mixture @ self.basis  # [b, a, dim / rows]
            for j in range(arity - 1):
                entity = x.index_select(0, slots[:, j]).unflatten(1, (self.rows, -1))
                terms = terms * (pattern[:, :, j] @ entity)
            return (pattern[:, :, -1].mT @ terms).flatten(1)

        return Query.dot(dropout(by_shape(encode, facts), self.dropout, self.training))
