"""The baseline that learns nothing: it ranks by counting training facts."""

from collections.abc import Iterator

import numpy as np
import torch

from torch_nary.data import KnowledgeBase, KnownAnswers, QueryBatch
from torch_nary.data.ragged import split_by
from torch_nary.evidence.lookup import FactLookup
from torch_nary.ops import cpu, rank

_VISIT = 100  # The steps that a fact takes, where a candidate takes one: it is rarely in the cache.
_SCORES, _QUERIES = 1 << 21, 512  # The most per batch.


class CountBaseline:
    """Ranks a candidate by the rows of ``lookup`` in which it fills the open role.

    Each counts 1,000 times more for every visible slot of the query that it has too. That factor
    grows with the largest count, so that many equal rows do not outweigh a closer one.
    """

    def __init__(self, lookup: FactLookup) -> None:
        self._lookup, train = lookup, lookup.kb
        self._count = train.count / train.count.min(initial=1)
        factor = 1000 * self._count.max(initial=1)
        self._weight = factor ** np.arange(int(151 / np.log10(factor)) + 1)

    def affordable(self, kb: KnowledgeBase, steps: float) -> np.ndarray:
        """All slots of ``kb``, or else a fixed random sample that takes about this many steps."""
        sharing = np.diff(self._lookup.runs(kb.role, kb.entity))[:, 0]
        visited = np.bincount(kb.fact, sharing)[kb.fact] - sharing
        width = kb.vocabulary.num_candidates[kb.role]
        slots = np.random.default_rng(0).permutation(len(kb.role))
        count = np.searchsorted((_VISIT * visited + width)[slots].cumsum(), steps) + 1
        return np.sort(slots[:count])

    def ranks(self, kb: KnowledgeBase, slots: np.ndarray, known: KnownAnswers | None) -> np.ndarray:
        """The ranks of these slots, by the protocol of :func:`~torch_nary.evaluate.rank_slots`."""
        lookup, column, ranks = self._lookup, kb.vocabulary.column, np.empty(len(kb.role))
        facts = (lookup.facts, lookup.kb.ptr, lookup.kb.role, lookup.kb.entity, self._count)
        for role, candidates, batches in batches_by_role(kb, slots):
            run = slice(*lookup.role_runs(np.array([role]))[0])
            fillers = column[lookup.pairs[run] & 0xFFFFFFFF]
            alone = np.bincount(fillers, self._count[lookup.facts[run]], len(candidates))
            for batch in batches:
                queries = QueryBatch.of_slots(kb, batch)
                scores = np.tile(alone.astype(float), (len(batch), 1))
                runs = lookup.runs(queries.role, queries.entity)
                _add(scores, role, queries.ptr, runs, column, *facts, self._weight)
                row, true = known.others(queries) if known else np.empty((2, 0), np.int64)
                ids = (column[queries.answer], np.stack([row, column[true]]))
                ranks[batch] = rank(*map(torch.from_numpy, (scores, *ids)))
        return ranks[slots]


def batches_by_role(
    kb: KnowledgeBase, slots: np.ndarray
) -> Iterator[tuple[int, np.ndarray, list[np.ndarray]]]:
    """Each role among ``slots``, its candidates, and its slots in batches."""
    vocabulary, slots = kb.vocabulary, slots[kb.role[slots].argsort(kind="stable")]
    for role, group in split_by(kb.role[slots], slots):
        candidates = vocabulary.candidates[vocabulary.role_type[role]]
        size = np.clip(_SCORES // len(candidates), 1, _QUERIES)
        yield role, candidates, np.split(group, np.arange(size, len(group), size))


@cpu.kernel()
def _add(
    scores: np.ndarray,
    open_role: int,
    run_ptr: np.ndarray,
    runs: np.ndarray,
    column: np.ndarray,
    facts: np.ndarray,
    ptr: np.ndarray,
    role: np.ndarray,
    entity: np.ndarray,
    count: np.ndarray,
    factor: np.ndarray,
) -> None:
    shared = np.zeros(len(ptr), np.int32)
    for q in range(len(scores)):
        own = runs[run_ptr[q] : run_ptr[q + 1]]
        for start, stop in own:
            for fact in facts[start:stop]:
                shared[fact] += 1
        for start, stop in own:
            for fact in facts[start:stop]:
                if shared[fact]:
                    weight = count[fact] * factor[min(int(shared[fact]), len(factor) - 1)]
                    shared[fact] = 0
                    for s in range(ptr[fact], ptr[fact + 1]):
                        if role[s] == open_role:
                            scores[q, column[entity[s]]] += weight
