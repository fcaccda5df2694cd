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

    def visible_each(self) -> int:
        """The visible slots per fact, where a CPU finds them all equally many. Otherwise 0."""
        count = len(self.fact) // max(len(self.relation), 1)
        if torch.compiler.is_compiling() or not (count and self.fact.is_cpu):
            return 0
        return count * self.fact.equal(torch.arange(len(self.relation)).repeat_interleave(count))

    def sum(self, values: Tensor) -> Tensor:
        """Adds up ``[V, dim]`` over each fact's visible slots."""
        if count := self.visible_each():
            return values.unflatten(0, (-1, count)).sum(1)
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
