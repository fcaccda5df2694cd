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
    """

    relation: Tensor
    open_role: Tensor
    fact: Tensor
    role: Tensor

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


class KeyedFacts(OpenFacts):
    """What a ``keyed`` head is told: also a hash of each query's relation, open role and slots."""

    key: Tensor

    @classmethod
    def of(cls, facts: OpenFacts, key: Tensor | None) -> OpenFacts:
        """The facts with these keys, or as they are without any."""
        if key is None:
            return facts
        keyed = cls(*facts)
        keyed.key = key
        return keyed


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
