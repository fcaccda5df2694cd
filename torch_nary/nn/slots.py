"""What a head is told about facts: relations and roles, never entity ids."""

from typing import NamedTuple

import torch
from torch import Tensor


class OpenFacts(NamedTuple):
    """``B`` facts with one open slot each, and ``V`` visible slots in all.

    Attributes:
        relation: ``[B]``, each fact's relation.
        open_role: ``[B]``, the role of each fact's open slot.
        fact: ``[V]``, each visible slot's fact, in rising order.
        role: ``[V]``, each visible slot's role.
        key: ``[B]``, if given: a hash of the relation, the open role and the visible slots.
    """

    relation: Tensor
    open_role: Tensor
    fact: Tensor
    role: Tensor
    key: Tensor | None = None

    def sum(self, values: Tensor) -> Tensor:
        """Adds up ``[V, dim]`` over each fact's visible slots."""
        out = values.new_zeros(len(self.relation), values.size(1))
        return out.index_add_(0, self.fact, values)


class Facts(NamedTuple):
    """``F`` whole facts, with ``S`` slots in all.

    Attributes:
        relation: ``[F]``, each fact's relation.
        fact: ``[S]``, each slot's fact, in rising order.
        role: ``[S]``, each slot's role.
    """

    relation: Tensor
    fact: Tensor
    role: Tensor

    def open(self, slots: Tensor) -> tuple[OpenFacts, Tensor]:
        """The facts of ``slots`` with those slots open, and the index of each visible slot."""
        fact = self.fact[slots]
        start = torch.searchsorted(self.fact, fact)
        count = torch.searchsorted(self.fact, fact, right=True) - start - 1
        query = torch.repeat_interleave(count)
        visible = torch.arange(len(query), device=query.device)
        visible += (start - count.cumsum(0) + count)[query]
        visible += visible >= slots[query]
        return OpenFacts(self.relation[fact], self.role[slots], query, self.role[visible]), visible
