"""A graph's scorers that need no entity vectors, or that make up for missing ones."""

import numpy as np
import torch
from torch import Tensor

from torch_nary.data import QueryBatch
from torch_nary.evaluate import Scorer
from torch_nary.evidence.graph.network import Blend, Network
from torch_nary.evidence.indexes import Indexes
from torch_nary.evidence.reranker import NEVER


class Popularity(Scorer):
    """The log of how often each entity fills the open role. It stands where a head's scores would.

    With ``leave_one_out``, the queries are from the facts, and their own is not counted.
    """

    def __init__(self, facts: Indexes, leave_one_out: bool = False) -> None:
        self._facts, self._leave_one_out = facts, leave_one_out
        self.vocabulary = facts.kb.vocabulary

    def scores(self, queries: QueryBatch) -> Tensor:
        return torch.from_numpy(self._facts.graph.popularity(queries, self._leave_one_out))


class Corrected(Scorer):
    """Another scorer's opinion, corrected by the network: log-probabilities, 0 if known."""

    def __init__(self, before: Scorer, network: Network, blend: Blend, facts: Indexes) -> None:
        self._before, self._network, self._blend, self._facts = before, network, blend, facts
        self.vocabulary = before.vocabulary

    def scores(self, queries: QueryBatch) -> Tensor:
        scores = self._before.scores(queries)
        return self._network.rescore(self._facts, queries, scores, self._blend)


class WithNewEntities(Scorer):
    """Lets the ``vector_free`` scorer speak for the entities that have no trained vector.

    It answers a query that shows one. Otherwise it gives them their probabilities, and the
    ``trained`` scorer shares the rest among the others.
    """

    def __init__(self, trained: Scorer, vector_free: Scorer, facts: Indexes) -> None:
        self._trained, self._vector_free, self._facts = trained, vector_free, facts
        self.vocabulary = trained.vocabulary
        self._new = np.zeros(facts.kb.num_entities, bool)
        self._new[facts.new_entities] = True

    def scores(self, queries: QueryBatch) -> Tensor:
        new = torch.from_numpy(self._new[self.vocabulary.candidates[queries.type[0]]])
        shown = np.bincount(queries.query, self._new[queries.entity], len(queries)) > 0
        if not new.any() and not shown.any():
            return self._trained.scores(queries)
        scores = self._vector_free.scores(queries)
        if len(rest := np.flatnonzero(~shown)):
            queries = queries.select(rest)
            own, free = self._trained.scores(queries), scores[rest]
            query, answer = self._facts.graph.known.all(queries)
            old = (~new).repeat(len(rest), 1)
            old.numpy()[query, self.vocabulary.column[answer]] = False
            theirs, ours = (logs.where(old, NEVER).logsumexp(1, True) for logs in (free, own))
            scores[rest] = (own + theirs - ours).where(old, free)
        return scores
