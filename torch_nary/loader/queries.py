"""A knowledge base's slots, opened as batches of queries."""

from collections.abc import Iterator
from itertools import starmap
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torch_nary.data import KnowledgeBase
from torch_nary.data.ragged import expand, split_by
from torch_nary.nn import OpenFacts
from torch_nary.ops.candidates import SCORES

_QUERIES = 1024  # The most per batch, unless they have so few candidates that
_FEW_SCORES = 1 << 14  # a batch would have fewer scores than this.
_FEWEST = 256  # The fewest, so that reading the candidates costs less than scoring them, unless
_MANY_SCORES = 1 << 26  # a batch would have more scores than this.
_SLOTS = 1 << 14  # About the most slots of a batch's facts, whose vectors are all gathered.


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
        relation, open_role, fact, role, key = self.facts
        key = None if key is None else key.index_fill(0, fact[~visible], 0)
        facts = OpenFacts(relation, open_role, fact[visible], role[visible], key)
        return self._replace(facts=facts, entity=self.entity[visible])


class QueryLoader:
    """Cuts slots into batches, each of whose score matrices stays small.

    ``keys`` has one for each slot, to stand in for its query's own.
    """

    def __init__(self, kb: KnowledgeBase, device: torch.device, keys: np.ndarray | None = None):
        self.kb, self._device, self._keys = kb, device, keys

    def batches(self, slots: np.ndarray, negatives: int | None = None) -> Iterator[Batch]:
        """The batch of each of the :meth:`groups`."""
        size = 1 if self._device.type == "cpu" else 8  # A GPU waits for each launch.
        return starmap(self.batch, self.groups(slots, negatives, size))

    def groups(
        self, slots: np.ndarray, negatives: int | None = None, size: int = 1
    ) -> Iterator[tuple[np.ndarray, int]]:
        """Slots of one type, and that type, for ``size`` batches against ``negatives`` or all."""
        kb = self.kb
        role = kb.role[slots]
        kinds = kb.vocabulary.role_type[role]
        # Neighbours with the same relation and role share work, in heads and in `ops`.
        order = np.lexsort((role, kb.relation[kb.fact[slots]], kinds))
        for kind, group in split_by(kinds[order], slots[order]):
            width = min(len(kb.vocabulary.candidates[kind]), negatives or kb.num_entities)
            least = min(_FEWEST, _MANY_SCORES // width + 1)
            height = max(size * min(SCORES // width, _QUERIES), _FEW_SCORES // width, least)
            if (arity := kb.arity[kb.fact[group]].mean()) > _SLOTS / _QUERIES:
                height = min(height, int(size * _SLOTS / arity) + 1)
            for start in range(0, len(group), height):
                yield group[start : start + height], kind

    def batch(self, slots: np.ndarray, kind: int) -> Batch:
        """The queries that open ``slots``, whose entities are all of the type ``kind``."""
        kb, fact = self.kb, self.kb.fact[slots]
        query, visible = expand(kb.ptr[fact], kb.arity[fact] - 1)
        visible += visible >= slots[query]
        role, answer = kb.role[slots], kb.entity[slots]
        key = kb.query_keys(slots) if self._keys is None else self._keys[slots]
        seen = (kb.relation[fact], role, query, kb.role[visible], key.view(np.int64))
        arrays = (*seen, kb.entity[visible], answer)
        *facts, entity, answer = (torch.from_numpy(array).to(self._device) for array in arrays)
        return Batch(slots, kind, OpenFacts(*facts), entity, answer)
