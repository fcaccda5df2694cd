"""The chance that a row with an empty cell is a fact which is already known.

That depends on the table. One that the model was fitted on consists of known facts, a new one may
have none, and in some tables rows recur while in others they never do. So the chance is measured on
the table's own filled cells, by role, and apart for facts that another of its rows states too.
"""

import numpy as np

from torch_nary.data import KnowledgeBase, KnownAnswers
from torch_nary.data.ragged import count_in

_SAMPLE = 20_000  # Filled cells that the chances are measured on.
_PRIOR = (0.9, 0.5)  # For facts that no row states, and that one does. Each is worth one cell.


class Repeats:
    """For the table whose rows, with their duplicates, are ``rows``."""

    def __init__(self, rows: KnowledgeBase, known: KnownAnswers) -> None:
        self._keys, self._known = np.sort(rows.keys), known
        slots = np.random.default_rng(0).permutation(len(rows.role))[:_SAMPLE]
        query, entity, stated = self._answers(rows, slots)
        own, role = entity == rows.entity[slots[query]], rows.role[slots]
        stated -= own
        self._chance = np.empty((rows.num_roles, 2))
        for kind, offered in enumerate((stated == 0, stated > 0)):
            hits = np.bincount(role[query[offered & own]], minlength=rows.num_roles)
            cases = np.bincount(role[np.unique(query[offered])], minlength=rows.num_roles)
            self._chance[:, kind] = (hits + _PRIOR[kind]) / (cases + 1)

    def __call__(self, kb: KnowledgeBase, slots: np.ndarray) -> tuple[np.ndarray, ...]:
        """Triples of an index into ``slots``, a known answer to that slot, and its probability."""
        query, entity, stated = self._answers(kb, slots)
        free = np.bincount(query[stated == 0], minlength=len(slots))[query]
        first, second = self._chance[kb.role[slots[query]]].T
        second = second * (1 - first * (free > 0))
        share = stated / np.bincount(query, stated)[query].clip(min=1)
        return query, entity, np.where(stated == 0, first / free.clip(min=1), second * share)

    def _answers(self, kb: KnowledgeBase, slots: np.ndarray) -> tuple[np.ndarray, ...]:
        """The known answers, and how many rows state the fact that each would make."""
        query, entity = self._known.all(kb, slots)
        return query, entity, count_in(self._keys, kb.keys_with(slots[query], entity))
