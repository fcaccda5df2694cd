"""The best entity for each of many open slots."""

from typing import NamedTuple

import numpy as np
import torch

from torch_nary.data import KnowledgeBase, KnownAnswers
from torch_nary.errors import DivergenceError
from torch_nary.evaluate import Scorer
from torch_nary.evidence import FactIndex, Patterns, Reason
from torch_nary.evidence.reasons import best_reasons
from torch_nary.predictor.repeats import Repeats


class Filler(NamedTuple):
    """All that it takes to answer queries in bulk.

    Attributes:
        facts: The known facts, which are the ``index`` if there is evidence.
        scale: The factor of the scores whose softmax is a probability.
    """

    scorer: Scorer
    scale: float
    facts: KnowledgeBase
    evidence: tuple[FactIndex, Patterns] | None

    def __call__(
        self, queries: KnowledgeBase, rows: KnowledgeBase
    ) -> tuple[np.ndarray, np.ndarray, list[list[Reason]]]:
        """An entity, its probability and its best reason, for the first slot of each query.

        ``rows`` is the table that the queries are from. Equal queries are answered once.
        """
        _, first, same = np.unique(queries.keys, return_index=True, return_inverse=True)
        queries = queries.select(first)
        entity, chance = self._best(queries, rows)
        why = best_reasons(self.facts, self.evidence, queries, queries.ptr[:-1], entity)
        return entity[same], chance[same], [why[q] for q in same]

    def _best(self, queries: KnowledgeBase, rows: KnowledgeBase) -> tuple[np.ndarray, np.ndarray]:
        words = queries.vocabulary
        known = self.evidence[0].known if self.evidence else KnownAnswers(self.facts)
        repeats = Repeats(rows, known)
        entity, chance = np.empty(len(queries), np.int64), np.empty(len(queries))
        for batch in self.scorer(queries, queries.ptr[:-1]):
            if (scores := self.scale * batch.scores.cpu()).isnan().any():
                raise DivergenceError("The model gave a score that is NaN.")
            query, answer, repeat = repeats(queries, batch.slots)
            at = torch.from_numpy(query), torch.from_numpy(words.column[answer])
            scores[at] = -torch.inf
            new = 1 - np.bincount(query, repeat, len(batch.slots))
            scores = scores.softmax(1).nan_to_num_().mul_(torch.from_numpy(new)[:, None])
            scores[at] = torch.from_numpy(repeat).to(scores)
            best, fact = scores.max(1), queries.fact[batch.slots]
            candidates = words.candidates[words.role_type[queries.role[batch.slots[0]]]]
            entity[fact] = candidates[best.indices.numpy()]
            chance[fact] = best.values / scores.sum(1)  # The sum is below 1 if no answer is new.
        return entity, chance
