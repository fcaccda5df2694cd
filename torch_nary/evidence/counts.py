"""The baseline that learns nothing: it ranks by counting training facts."""

import numpy as np
import torch

from torch_nary.data import KnowledgeBase, KnownAnswers
from torch_nary.data.ragged import expand, pointers
from torch_nary.evidence.batches import batches_by_role
from torch_nary.ops import cpu, rank

_WEIGHT = 1000.0 ** np.arange(51)  # Of a fact, by how many visible slots it has.
_VISIT = 100  # The steps that a fact takes, where a candidate takes one: it is rarely in the cache.


class Counts:
    """Ranks a candidate by the facts of ``train`` in which it fills the open role.

    Each counts 1,000 times more for every visible slot of the query that it has too.
    """

    def __init__(self, train: KnowledgeBase) -> None:
        self._train = train
        pair = train.role << 32 | train.entity
        order = pair.argsort(kind="stable")
        self._pairs, self._facts = pair[order], train.fact[order]

    def affordable(self, kb: KnowledgeBase, steps: float) -> np.ndarray:
        """All slots of ``kb``, or else a fixed random sample that takes about this many steps."""
        _, sharing = self._sharing(kb, slice(None))
        visited = np.bincount(kb.fact, sharing)[kb.fact] - sharing
        width = kb.vocabulary.num_candidates[kb.role]
        slots = np.random.default_rng(0).permutation(len(kb.role))
        count = np.searchsorted((_VISIT * visited + width)[slots].cumsum(), steps) + 1
        return np.sort(slots[:count])

    def ranks(self, kb: KnowledgeBase, slots: np.ndarray, known: KnownAnswers | None) -> np.ndarray:
        """The ranks of these slots, by the protocol of :func:`~torch_nary.evaluate.rank_slots`."""
        words, ranks = kb.vocabulary, np.empty(len(kb.role))
        for role, candidates, batches in batches_by_role(kb, slots):
            low, high = np.searchsorted(self._pairs, [role << 32, role + 1 << 32])
            fillers = words.column[self._pairs[low:high] & 0xFFFFFFFF]
            alone = np.bincount(fillers, minlength=len(candidates))
            for batch in batches:
                scores = np.tile(alone.astype(float), (len(batch), 1))
                self._add_shared(kb, batch, role, scores)
                row, true = known.others(kb, batch) if known else np.empty((2, 0), np.int64)
                ids = (words.column[kb.entity[batch]], np.stack([row, words.column[true]]))
                ranks[batch] = rank(*map(torch.from_numpy, (scores, *ids)))
        return ranks[slots]

    def _sharing(self, kb: KnowledgeBase, slots: np.ndarray | slice) -> tuple[np.ndarray, ...]:
        """Where the facts that have each of these slots start, and how many they are."""
        pair = kb.role[slots] << 32 | kb.entity[slots]
        start = np.searchsorted(self._pairs, pair)
        return start, np.searchsorted(self._pairs, pair, side="right") - start

    def _add_shared(
        self, kb: KnowledgeBase, slots: np.ndarray, role: int, scores: np.ndarray
    ) -> None:
        arity, train = kb.arity[kb.fact[slots]], self._train
        query, visible = expand(kb.ptr[kb.fact[slots]], arity)
        runs = np.stack(self._sharing(kb, visible[visible != slots[query]]), 1)
        facts = (self._facts, train.ptr, train.role, train.entity)
        _add(scores, role, pointers(arity - 1), runs, kb.vocabulary.column, *facts)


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
) -> None:
    shared = np.zeros(len(ptr), np.int32)
    for q in range(len(scores)):
        own = runs[run_ptr[q] : run_ptr[q + 1]]
        for start, count in own:
            for fact in facts[start : start + count]:
                shared[fact] += 1
        for start, count in own:
            for fact in facts[start : start + count]:
                if shared[fact]:
                    weight = _WEIGHT[min(int(shared[fact]), len(_WEIGHT) - 1)]
                    shared[fact] = 0
                    for s in range(ptr[fact], ptr[fact + 1]):
                        if role[s] == open_role:
                            scores[q, column[entity[s]]] += weight
