"""How well the other facts bear out each slot of a fact.

A neural model has learnt its training facts, the wrong ones too, and cannot forget one. Counts can,
so here the evidence reranks how often each entity fills the role, and no vector is used.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch

from torch_nary.data import QueryBatch
from torch_nary.evidence.baseline import batches_by_role
from torch_nary.evidence.graph.evidence import GraphEvidence, GraphReranker
from torch_nary.evidence.graph.fact_index import FactIndex
from torch_nary.evidence.graph.patterns import Patterns, count_patterns, sample_slots
from torch_nary.evidence.graph.shortlist import shortlist
from torch_nary.evidence.reranker import Example
from torch_nary.train import Settings

_COUNTED, _EXAMPLES = 100_000, 8_000  # WalkQueries, for the patterns and for the reranker.
_FITTING = Settings(epochs=4, lr=0.01, batch_size=128, weight_decay=0.3)


class SlotScores(NamedTuple):
    """Per slot: the probability of its entity, and the best other entity with its probability."""

    own: np.ndarray
    rival: np.ndarray
    rivals: np.ndarray


def count_sample(index: FactIndex) -> Patterns:
    """The patterns of a fixed sample of the indexed facts."""
    slots = sample_slots(index.kb, _COUNTED, np.random.default_rng(0))
    return count_patterns(index, [(index.kb, slots)])


def fit_auditor(index: FactIndex, patterns: Patterns) -> GraphEvidence:
    """A reranker of counts, fitted on a sample of the indexed facts with each left out in turn."""
    kb, rng = index.kb, np.random.default_rng(0)
    examples = []
    for _, batch, counts in _counts(index, rng.permutation(len(kb.role))[:_EXAMPLES]):
        lists, _ = shortlist(index, patterns, QueryBatch.of_slots(kb, batch), counts, 1.0, True)
        answer = torch.from_numpy(kb.vocabulary.column[kb.entity[batch]])
        examples.append(Example.of(lists, answer))
    reranker = GraphReranker(torch.Generator().manual_seed(0))
    reranker.fit(examples, _FITTING, rng)
    return GraphEvidence(patterns, reranker, 1.0)


def score_slots(index: FactIndex, evidence: GraphEvidence, slots: np.ndarray) -> SlotScores:
    """Opens these slots of the indexed facts, each with its own fact left out.

    ``evidence`` is from :func:`fit_auditor`.
    """
    kb, vocabulary = index.kb, index.kb.vocabulary
    own, rivals = np.empty((2, len(kb.role)))
    rival = np.empty(len(kb.role), np.int64)
    group = index.graph.slots["group"]
    # Where a query seldom has two answers, that another fact gives one speaks against this one.
    has_more = np.diff(index.graph.group_start)[group] > 1
    several = (np.bincount(kb.role, has_more, kb.num_roles) + 1) / (
        np.bincount(kb.role, minlength=kb.num_roles) + 2
    )
    for role, batch, counts in _counts(index, slots):
        queries = QueryBatch.of_slots(kb, batch)
        chance = evidence.rescore(index, queries, counts, leave_one_out=True).numpy()
        query, known = index.known.others(queries)
        answers = np.bincount(query, minlength=len(batch))
        new = np.where(answers > 0, several[role], 1)
        row, column = np.arange(len(batch)), vocabulary.column[kb.entity[batch]]
        own[batch] = np.exp(chance[row, column], dtype=float) * new
        chance[query, vocabulary.column[known]] = np.log((1 / new - 1)[query] / answers[query])
        chance[row, column] = -np.inf
        best = chance.argmax(1)
        rival[batch] = vocabulary.candidates[vocabulary.role_type[role]][best]
        rivals[batch] = np.exp(chance[row, best]) * new
    return SlotScores(own[slots], rival[slots], rivals[slots])


def _counts(index: FactIndex, slots: np.ndarray) -> Iterator[tuple[int, np.ndarray, torch.Tensor]]:
    """A role, some of its slots, and the log of how often other facts have each candidate there."""
    kb, vocabulary = index.kb, index.kb.vocabulary
    for role, candidates, batches in batches_by_role(kb, slots):
        count = index.count(role, candidates)
        prior = np.log(index.expected(role, count), dtype=np.float32)
        for batch in batches:
            scores, column = np.tile(prior, (len(batch), 1)), vocabulary.column[kb.entity[batch]]
            scores[np.arange(len(batch)), column] = np.log(index.expected(role, count[column] - 1))
            yield role, batch, torch.from_numpy(scores)
