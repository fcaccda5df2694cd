"""Held-out facts that come with the negatives they are to be ranked against."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from torch_nary.data.facts import FactArrays
from torch_nary.data.knowledge_base import KnowledgeBase


@dataclass(frozen=True, eq=False, repr=False)
class FixedNegativesSplit(KnowledgeBase):
    """Facts whose slot ``s`` competes with the entities ``negatives[row[s]]``, and no others.

    ``negatives`` may be a memory map: selecting facts never copies it.
    """

    negatives: np.ndarray = field(kw_only=True)
    row: np.ndarray = field(kw_only=True)

    @classmethod
    def of(cls, kb: KnowledgeBase, negatives: np.ndarray, row: np.ndarray) -> "FixedNegativesSplit":
        arrays = (kb.relation, kb.ptr, kb.role, kb.entity)
        return cls(kb.vocabulary, *arrays, count=kb.count, negatives=negatives, row=row)

    @cached_property
    def plain(self) -> KnowledgeBase:
        """The same facts, to be ranked against all entities."""
        arrays = (self.relation, self.ptr, self.role, self.entity)
        return KnowledgeBase(self.vocabulary, *arrays, count=self.count)

    def candidates(self, slots: np.ndarray) -> np.ndarray:
        """``[slots, 1 + negatives]``: each slot's entity, then its negatives."""
        return np.column_stack([self.entity[slots], self.negatives[self.row[slots]]])

    def select(self, facts: np.ndarray | slice) -> "FixedNegativesSplit":
        facts = np.arange(len(self))[facts]
        return self.of(self.plain.select(facts), self.negatives, self.row[self.slots_of(facts)])

    def drop_slots(self, rng: np.random.Generator) -> Any:
        return self.plain.drop_slots(rng)

    def joined(self, *others: FactArrays) -> Any:
        return self.plain.joined(*others)
