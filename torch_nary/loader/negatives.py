"""Negatives: entities that a batch of queries is contrasted with."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torch_nary.data import KnowledgeBase, KnownAnswers
from torch_nary.data.ragged import pointers
from torch_nary.loader.queries import Batch


class Sample(NamedTuple):
    """The negatives ``entity``, with ``skip`` and ``weight`` as in ``Rivals``."""

    entity: Tensor
    skip: Tensor
    weight: Tensor


class NegativeSampler:
    """Draws distinct entities of the answers' type, for a whole batch to share.

    Args:
        kb: The training facts.
        count: The number of negatives, or ``None`` for every entity of the type.
        filtered: Whether a negative that makes any training fact is skipped. One that is the
            query's own answer always is.
        rng: The source of randomness.
        hard: The largest share of the negatives that is drawn from the training slots of the
            batch's open roles. The others are uniform.
    """

    def __init__(
        self,
        kb: KnowledgeBase,
        count: int | None,
        filtered: bool,
        rng: np.random.Generator,
        hard: float = 0.0,
    ) -> None:
        self._kb, self._count, self._rng, self._hard = kb, count, rng, hard
        self._known = KnownAnswers(kb) if filtered else None
        self._column = np.full(kb.num_entities, -1)
        self._fillers = kb.entity[kb.role.argsort(kind="stable")]
        self._ptr = pointers(np.bincount(kb.role, minlength=kb.num_roles))

    def __call__(self, batch: Batch) -> Sample:
        negatives, weight = self._draw(batch)
        query, true = np.arange(len(batch.slots)), self._kb.entity[batch.slots]
        if self._known is not None:
            query, true = np.hstack([(query, true), self._known.others(self._kb, batch.slots)])
        self._column[negatives] = np.arange(len(negatives))
        column = self._column[true]
        self._column[negatives] = -1
        skip = np.stack([query[column >= 0], column[column >= 0]])
        arrays = (negatives, skip, weight.astype(np.float32))
        return Sample(*(torch.from_numpy(array).to(batch.answer.device) for array in arrays))

    def _draw(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        population, count, rng = self._kb.vocabulary.candidates[batch.type], self._count, self._rng
        if count is None or count >= len(population):
            return population, np.ones(len(population))
        most = int(count * self._hard)
        role = self._kb.role[rng.choice(batch.slots, 2 * most)]
        hard = np.unique(self._fillers[rng.integers(self._ptr[role], self._ptr[role + 1])])
        hard = rng.permutation(hard)[:most]
        rest = rng.choice(population, count, replace=False)
        rest = np.sort(rest[~np.isin(rest, hard)][: count - len(hard)])
        each = (len(population) - len(hard)) / len(rest)
        return np.concatenate([hard, rest]), np.repeat([1, each], [len(hard), len(rest)])
