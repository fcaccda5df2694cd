"""The answers that facts already give."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from torch_nary.data.keys import KeySet
from torch_nary.data.knowledge_base import KnowledgeBase
from torch_nary.data.ragged import distinct, equal_runs, expand


class KnownAnswers:
    """For a fact with one slot opened, the entities that make it one of the indexed facts.

    With ``asked``, it knows only the answers to the slots of those facts, and is quicker to build.
    """

    def __init__(self, *parts: KnowledgeBase, asked: KnowledgeBase | None = None) -> None:
        key = np.concatenate([kb.query_keys() for kb in parts])
        entity = np.concatenate([kb.entity for kb in parts])
        if asked is not None:
            wanted = np.flatnonzero(KeySet(asked.query_keys()).may_have(key))
            key, entity = key[wanted], entity[wanted]
        # Sorting by key + entity brings repeats of one answer together.
        order = np.argsort(pair := key + entity.view(np.uint64))
        order = order[np.diff(pair[order], prepend=~pair[order[:1]]) != 0]
        order = order[np.argsort(key[order], kind="stable")]
        self._key, self._entity = key[order], entity[order]

    def all(self, kb: KnowledgeBase, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of an index into ``slots``, in rising order, and a known answer to that slot."""
        start, stop, entity = self.runs(kb, slots)
        query, index = expand(start, stop - start)
        return query, entity[index]

    def runs(self, kb: KnowledgeBase, slots: np.ndarray) -> tuple[np.ndarray, ...]:
        """Where each slot's answers start and stop in an array of entities, and that array."""
        return *equal_runs(self._key, kb.query_keys(slots)), self._entity

    def others(self, kb: KnowledgeBase, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same without each slot's own entity."""
        query, entity = self.all(kb, slots)
        other = entity != kb.entity[slots][query]
        return query[other], entity[other]


def answering_slots(
    kb: KnowledgeBase, relation: int, role: int, given: Iterable[tuple[int, int]]
) -> np.ndarray:
    """The slots in ``role`` of the facts of ``relation`` that have all the ``given`` slots too."""
    if wanted := Counter(given):  # Any one of the entities rules out most facts.
        facts = distinct(kb.fact[kb.entity == next(iter(wanted))[1]])
        facts = facts[kb.relation[facts] == relation]
    else:
        facts = np.flatnonzero(kb.relation == relation)
    fact, slots = expand(kb.ptr[facts], kb.arity[facts])
    roles, entity = kb.role[slots], kb.entity[slots]
    answers = roles == role
    for (given_role, given_entity), times in wanted.items():
        match = (roles == given_role) & (entity == given_entity)
        # A slot cannot be both a given one and the answer.
        answers &= np.bincount(fact[match], minlength=len(facts))[fact] - match >= times
    return slots[answers]
