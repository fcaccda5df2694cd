"""Queries, cut into batches of tensors for a head."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torch_nary.data import KnowledgeBase, QueryBatch, Vocabulary
from torch_nary.data.ragged import split_by
from torch_nary.nn import Head
from torch_nary.nn.slots import KeyedFacts, OpenFacts
from torch_nary.ops.candidates import SCORES

_QUERIES = 1024  # The most per batch, unless they have so few candidates that
_FEW_SCORES = 1 << 14  # a batch would have fewer scores than this.
_FEWEST = 256  # The fewest, so that reading the candidates costs less than scoring them, unless
_MANY_SCORES = 1 << 26  # a batch would have more scores than this.
_SLOTS = 1 << 14  # About the most slots of a batch's facts, whose vectors are all gathered.


class Batch(NamedTuple):
    """Queries as tensors.

    Attributes:
        facts: What a head sees.
        entity: ``[V]``, the entities in the visible slots.
        answer: ``[B]``, the entities in the open slots.
    """

    facts: OpenFacts
    entity: Tensor
    answer: Tensor

    @classmethod
    def of(cls, queries: QueryBatch, head: Head, device: torch.device | str = "cpu") -> "Batch":
        """With what this ``head`` may see."""
        seen = (queries.relation, queries.open_role, queries.query, queries.role)
        arrays = (*seen, queries.entity, queries.answer)
        *facts, entity, answer = (torch.from_numpy(array).to(device) for array in arrays)
        key = torch.from_numpy(queries.key.view(np.int64)).to(device) if head.keyed else None
        return cls(KeyedFacts.of(OpenFacts(*facts), key), entity, answer)

    @property
    def key(self) -> Tensor | None:
        """The queries' keys, if the head takes them."""
        return self.facts.key if isinstance(self.facts, KeyedFacts) else None

    def drop_slots(self, share: float) -> "Batch":
        """The batch with about ``share`` of its queries losing slots, each at a random rate."""
        chosen, rate = torch.rand(2, len(self.answer), device=self.entity.device)
        rate = (rate * (chosen < share))[self.facts.fact]
        visible = torch.rand_like(rate) >= rate
        relation, open_role, fact, role = self.facts
        key = None if self.key is None else self.key.index_fill(0, fact[~visible], 0)
        facts = KeyedFacts.of(OpenFacts(relation, open_role, fact[visible], role[visible]), key)
        return self._replace(facts=facts, entity=self.entity[visible])


def slot_batches(
    kb: KnowledgeBase, slots: np.ndarray, negatives: int | None = None, size: int = 1
) -> Iterator[tuple[np.ndarray, int]]:
    """:func:`query_batches` for the queries that open these slots. It gives slots, not indices."""
    fact = kb.fact[slots]
    shape = (kb.relation[fact], kb.role[slots], kb.arity[fact])
    return ((slots[i], kind) for i, kind in _batches(kb.vocabulary, *shape, negatives, size))


def query_batches(
    queries: QueryBatch, negatives: int | None = None, size: int = 1
) -> Iterator[tuple[np.ndarray, int]]:
    """The indices of queries whose answers are of one type, and that type.

    A batch's scores against ``negatives`` entities, or else all, stay small. ``size`` scales it.
    """
    shape = (queries.relation, queries.open_role, queries.size + 1)
    return _batches(queries.vocabulary, *shape, negatives, size)


def _batches(
    vocabulary: Vocabulary,
    relation: np.ndarray,
    role: np.ndarray,
    arities: np.ndarray,
    negatives: int | None,
    size: int,
) -> Iterator[tuple[np.ndarray, int]]:
    kinds = vocabulary.role_type[role]
    # Neighbours with the same relation and role share work, in heads and in `ops`.
    order = np.lexsort((role, relation, kinds))
    for kind, group in split_by(kinds[order], order):
        width = max(1, min(len(vocabulary.candidates[kind]), negatives or len(vocabulary.entities)))
        least = min(_FEWEST, _MANY_SCORES // width + 1)
        height = max(size * min(SCORES // width, _QUERIES), _FEW_SCORES // width, least)
        if (arity := arities[group].mean()) > _SLOTS / _QUERIES:
            height = min(height, int(size * _SLOTS / arity) + 1)
        for start in range(0, len(group), height):
            yield group[start : start + height], kind
