"""Negatives: entities that a batch of queries is contrasted with."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from torch_nary.data import KnowledgeBase, KnownAnswers
from torch_nary.data.ragged import distinct, pointers
from torch_nary.ops.cpu.indexing import columns_in_runs

_SCANNED = 4  # The most answers of a query, per negative, that are gone through.


class Sample(NamedTuple):
    """The negatives, ``[K]`` or ``[B, K]``. ``ContrastiveBatch`` explains the other fields."""

    entity: np.ndarray
    skip: np.ndarray
    weight: np.ndarray

    def share(self, index: int, count: int) -> "Sample":
        """What concerns the queries ``index``, ``index + count``, and so on."""
        if count == 1:
            return self
        query, column = self.skip[:, self.skip[0] % count == index]
        entity = self.entity if self.entity.ndim == 1 else self.entity[index::count]
        return Sample(entity, np.stack([query // count, column]), self.weight)


class SharedNegatives:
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
        self._fillers = kb.entity[kb.role.argsort(kind="stable") if hard else slice(0)]
        self._ptr = pointers(np.bincount(kb.role, minlength=kb.num_roles))

    def __call__(self, slots: np.ndarray, kind: int) -> Sample:
        """Negatives for open ``slots`` whose entities are all of the type ``kind``."""
        negatives, weight = self._draw(slots, self._kb.vocabulary.candidates[kind])
        return Sample(negatives, self._true(slots, negatives), weight.astype(np.float32))

    def _true(self, slots: np.ndarray, negatives: np.ndarray) -> np.ndarray:
        """Goes through a query's answers or, if it has far more of those, its negatives."""
        kb, known = self._kb, self._known
        start, stop, answers = (
            known.runs(kb.query_keys(slots)) if known else (slots, slots + 1, kb.entity)
        )
        hubs = np.flatnonzero(stop - start > _SCANNED * len(negatives))
        stop[hubs] = start[hubs]
        self._column[negatives] = np.arange(len(negatives))
        pairs = columns_in_runs(start, stop, answers, self._column, np.full(len(slots), -1))
        self._column[negatives] = -1
        if not len(hubs):
            return pairs
        _, first, same = np.unique(start[hubs], return_index=True, return_inverse=True)
        true = kb.has_keys(kb.keys_with(slots[hubs[first], None], negatives))
        hub, column = np.divmod(np.flatnonzero(true[same]), len(negatives))
        return np.hstack([pairs, [hubs[hub], column]])

    def _draw(self, slots: np.ndarray, population: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        count, rng = self._count, self._rng
        if count is None or count >= len(population):
            return population, np.ones(len(population))
        most = int(count * self._hard)
        role = self._kb.role[rng.choice(slots, 2 * most)]
        hard = distinct(self._fillers[rng.integers(self._ptr[role], self._ptr[role + 1])])
        hard = rng.permutation(hard)[:most]
        rest = rng.choice(population, count, replace=False)
        self._column[hard] = 0  # `_true` resets it, with all the negatives.
        rest = np.sort(rest[self._column[rest] < 0][: count - len(hard)])
        each = (len(population) - len(hard)) / len(rest)
        return np.concatenate([hard, rest]), np.repeat([1, each], [len(hard), len(rest)])


class OwnNegatives:
    """Draws ``count`` entities for each query, uniformly from its type and with repeats.

    The arguments are those of :class:`SharedNegatives`.
    """

    def __init__(
        self, kb: KnowledgeBase, count: int, filtered: bool, rng: np.random.Generator
    ) -> None:
        self._kb, self._count, self._rng = kb, count, rng
        self._filtered = filtered

    def __call__(self, slots: np.ndarray, kind: int) -> Sample:
        kb, population = self._kb, self._kb.vocabulary.candidates[kind]
        negatives = self._rng.integers(len(population), size=(len(slots), self._count))
        if len(population) < kb.num_entities:
            negatives = population[negatives]
        if self._filtered:
            true = kb.has_keys(kb.keys_with(slots[:, None], negatives))
        else:
            true = negatives == kb.entity[slots, None]
        weight = np.full(self._count, len(population) / self._count, np.float32)
        return Sample(negatives, np.stack(np.divmod(np.flatnonzero(true), self._count)), weight)


def with_pooled_types(kb: KnowledgeBase, most: int) -> KnowledgeBase:
    """The facts with small types joined into pools of up to ``most`` entities.

    A batch has one type, so a table would otherwise take a batch per column in every step. A
    softmax over a pool still gives the right odds among each of its types' entities.
    """
    vocabulary = kb.vocabulary
    pool = np.empty(len(kb.vocabulary.types), np.int64)
    pools = 0
    held = 0
    sizes = np.array([len(entities) for entities in vocabulary.candidates])
    for kind in sizes.argsort(kind="stable"):
        if held and held + sizes[kind] > most:
            pools, held = pools + 1, 0
        pool[kind], held = pools, held + sizes[kind]
    pooled = replace(
        vocabulary,
        roles=tuple(role._replace(type=int(pool[role.type])) for role in vocabulary.roles),
        types=tuple(map(str, range(pools + 1))),
        entity_types=tuple(pool[list(vocabulary.entity_types)].tolist()),
    )
    return kb.with_vocabulary(pooled)
