"""Negatives: entities that a batch of queries is contrasted with."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torch_nary.data import KnowledgeBase, KnownAnswers
from torch_nary.loader.queries import Batch


class Sample(NamedTuple):
    """The negatives ``entity``, with ``skip`` and ``population`` as in ``Rivals``."""

    entity: Tensor
    skip: Tensor
    population: int


class NegativeSampler:
    """Draws distinct entities of the answers' type, uniformly, for a whole batch to share.

    Args:
        kb: The training facts.
        count: The number of negatives, or ``None`` for every entity of the type.
        filtered: Whether a negative that makes any training fact is skipped. One that is the
            query's own answer always is.
        rng: The source of randomness.
    """

    def __init__(
        self, kb: KnowledgeBase, count: int | None, filtered: bool, rng: np.random.Generator
    ) -> None:
        self._kb, self._count, self._rng = kb, count, rng
        self._known = KnownAnswers(kb) if filtered else None
        self._column = np.full(kb.num_entities, -1)

    def __call__(self, batch: Batch) -> Sample:
        negatives = population = self._kb.vocabulary.candidates[batch.type]
        if self._count is not None and self._count < len(population):
            negatives = np.sort(self._rng.choice(population, self._count, replace=False))

        query, true = np.arange(len(batch.slots)), self._kb.entity[batch.slots]
        if self._known is not None:
            query, true = np.hstack([(query, true), self._known.others(self._kb, batch.slots)])
        self._column[negatives] = np.arange(len(negatives))
        column = self._column[true]
        self._column[negatives] = -1
        skip = np.stack([query[column >= 0], column[column >= 0]])
        entity, pairs = (torch.from_numpy(a).to(batch.answer.device) for a in (negatives, skip))
        return Sample(entity, pairs, len(population))
