"""A knowledge base's slots, opened as batches of queries."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torch_nary.data import KnowledgeBase
from torch_nary.nn import Facts, OpenFacts
from torch_nary.ops.product import ROWS

_QUERIES = 1024


class Batch(NamedTuple):
    """Queries whose answers are of one type.

    Attributes:
        slots: ``[B]``, the knowledge base's slots that are open.
        type: The type of the answers.
        facts: What a head sees.
        entity: ``[V]``, the entities in the visible slots.
        answer: ``[B]``, the entities in the open slots.
    """

    slots: np.ndarray
    type: int
    facts: OpenFacts
    entity: Tensor
    answer: Tensor

    def thinned(self, share: float) -> "Batch":
        """The batch with about ``share`` of its queries losing slots, each at a random rate."""
        chosen, rate = torch.rand(2, len(self.slots), device=self.entity.device)
        rate = (rate * (chosen < share))[self.facts.fact]
        visible = torch.rand_like(rate) >= rate
        facts = self.facts._replace(fact=self.facts.fact[visible], role=self.facts.role[visible])
        return self._replace(facts=facts, entity=self.entity[visible])


class QueryLoader:
    """Cuts slots into batches, each of whose score matrices stays small."""

    def __init__(self, kb: KnowledgeBase, device: torch.device) -> None:
        self.kb = kb
        arrays = (kb.relation, kb.fact, kb.role, kb.entity)
        *facts, self._entity = (torch.tensor(array, device=device) for array in arrays)
        self._facts = Facts(*facts)

    def batches(
        self, slots: np.ndarray, negatives: int | None = None, scores: int = 1 << 24
    ) -> Iterator[Batch]:
        """Batches of about ``scores`` scores, with ``negatives`` candidates each or with all."""
        kb = self.kb
        role = kb.role[slots]
        kind = kb.vocabulary.role_type[role]
        # Neighbours with the same relation and role share work, in heads and in `ops`.
        order = np.lexsort((role, kb.relation[kb.fact[slots]], kind))
        kinds, starts = np.unique(kind[order], return_index=True)
        for kind, group in zip(kinds.tolist(), np.split(slots[order], starts[1:]), strict=False):
            width = min(len(kb.vocabulary.candidates[kind]), negatives or kb.num_entities)
            height = min(max(scores // width, 16), _QUERIES)
            height -= height % ROWS if height > ROWS else 0
            for start in range(0, len(group), height):
                yield self._batch(group[start : start + height], kind)

    def _batch(self, slots: np.ndarray, kind: int) -> Batch:
        index = torch.from_numpy(slots).to(self._entity.device)
        facts, visible = self._facts.open(index)
        return Batch(slots, kind, facts, self._entity[visible], self._entity[index])
