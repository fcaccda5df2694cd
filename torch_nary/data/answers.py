"""An index from each query to the answers that known facts give, for filtering ranks."""

import numpy as np

from torch_nary.data.keys import KeySet
from torch_nary.data.knowledge_base import KnowledgeBase
from torch_nary.data.queries import QueryBatch
from torch_nary.data.ragged import equal_runs, expand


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

    def all(self, queries: QueryBatch) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of a query's index, in rising order, and a known answer to that query."""
        start, stop, entity = self.runs(queries.key)
        query, index = expand(start, stop - start)
        return query, entity[index]

    def runs(self, keys: np.ndarray) -> tuple[np.ndarray, ...]:
        """Where the answers to each query key start and stop in an array, and that array."""
        return *equal_runs(self._key, keys), self._entity

    def others(self, queries: QueryBatch) -> tuple[np.ndarray, np.ndarray]:
        """The same pairs without each query's own answer."""
        query, entity = self.all(queries)
        other = entity != queries.answer[query]
        return query[other], entity[other]
