"""How well the other facts bear out each slot of a fact.

A neural model has learnt its training facts, the wrong ones too, and cannot forget one. Counts can,
so an auditor uses no vectors.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch

from torch_nary.data import QueryBatch
from torch_nary.evidence.baseline import batches_by_role
from torch_nary.evidence.fitting.table import table_evidence
from torch_nary.evidence.graph.evidence import GraphEvidence, GraphReranker
from torch_nary.evidence.graph.fact_index import FactIndex
from torch_nary.evidence.graph.patterns import Patterns, count_patterns, sample_slots
from torch_nary.evidence.graph.shortlist import shortlist
from torch_nary.evidence.indexes import Indexes
from torch_nary.evidence.reasons import Reason, known_answer, pattern_reasons
from torch_nary.evidence.reranker import Example
from torch_nary.evidence.table.evidence import CellScorer, TableEvidence
from torch_nary.loader import slot_batches
from torch_nary.train import Settings

_COUNTED, _EXAMPLES = 100_000, 8_000  # Queries, for the patterns and for the reranker.
_FITTING = Settings(epochs=4, lr=0.01, batch_size=128, weight_decay=0.3)


class SlotScores(NamedTuple):
    """Per slot: the probability of its entity, and the best other entity with its probability."""

    own: np.ndarray
    rival: np.ndarray
    rivals: np.ndarray

    @classmethod
    def empty(cls, slots: int) -> "SlotScores":
        return cls(np.ones(slots), np.zeros(slots, np.int64), np.zeros(slots))

    def record(self, slots: np.ndarray, queries: QueryBatch, chance: np.ndarray) -> None:
        """From the log-probabilities of these slots' candidates, which it uses up."""
        vocabulary = queries.vocabulary
        row, column = np.arange(len(slots)), vocabulary.column[queries.answer]
        self.own[slots] = np.exp(chance[row, column], dtype=float)
        chance[row, column] = -np.inf
        self.rival[slots] = vocabulary.candidates[queries.type[0]][best := chance.argmax(1)]
        self.rivals[slots] = np.exp(chance[row, best])


def count_sample(index: FactIndex) -> Patterns:
    """The patterns of a fixed sample of the indexed facts."""
    slots = sample_slots(index.kb, _COUNTED, np.random.default_rng(0))
    return count_patterns(index, [(index.kb, slots)])


@dataclass(frozen=True)
class GraphAuditor:
    """Reranks how often each entity fills a role, with the patterns of facts."""

    evidence: GraphEvidence

    @classmethod
    def fit(cls, index: FactIndex, patterns: Patterns) -> Self:
        """On a sample of the indexed facts, with each left out in turn."""
        kb, rng, examples = index.kb, np.random.default_rng(0), []
        for _, batch, counts in _counts(index, rng.permutation(len(kb.role))[:_EXAMPLES]):
            lists, _ = shortlist(index, patterns, QueryBatch.of_slots(kb, batch), counts, 1.0, True)
            answer = torch.from_numpy(kb.vocabulary.column[kb.entity[batch]])
            examples.append(Example.of(lists, answer))
        reranker = GraphReranker(torch.Generator().manual_seed(0))
        reranker.fit(examples, _FITTING, rng)
        return cls(GraphEvidence(patterns, reranker, 1.0))

    def score(self, facts: Indexes, slots: np.ndarray) -> SlotScores:
        """Opens these slots of the facts, each with its own fact left out."""
        index, kb, vocabulary = facts.graph, facts.kb, facts.kb.vocabulary
        scores, group = SlotScores.empty(len(kb.role)), index.graph.slots["group"]
        # Where a query seldom has two answers, another fact's answer speaks against this one.
        has_more = np.diff(index.graph.group_start)[group] > 1
        several = (np.bincount(kb.role, has_more, kb.num_roles) + 1) / (
            np.bincount(kb.role, minlength=kb.num_roles) + 2
        )
        once = np.bincount(kb.role, index.degree[kb.entity] == 1, kb.num_roles)
        novelty = once.clip(min=0.5) / (np.bincount(kb.role, minlength=kb.num_roles) + 1)
        for role, batch, counts in _counts(index, slots):
            queries = QueryBatch.of_slots(kb, batch)
            chance = self.evidence.rescore(index, queries, counts, leave_one_out=True).numpy()
            query, known = index.known.others(queries)
            answers = np.bincount(query, minlength=len(batch))
            new = np.where(answers > 0, several[role], 1)
            chance[query, vocabulary.column[known]] = np.log((1 / new - 1)[query] / answers[query])
            scores.record(batch, queries, chance + np.log(new)[:, None])
            # An entity with no other fact is a new one, as often as the role's others are.
            alone = batch[index.degree[queries.answer] == 1]
            scores.own[alone] = (1 - scores.rivals[alone]) * novelty[role]
        return SlotScores(*(values[slots] for values in scores))

    def plausibility(self, facts: Indexes, slots: np.ndarray, scores: SlotScores) -> np.ndarray:
        """How much likelier each slot's entity is as the truth than as a mistake.

        A mistake is as often another fact's entity in that role as it is any entity.
        """
        index, role, entity = facts.graph, facts.kb.role[slots], facts.kb.entity[slots]
        copied = (index.count(role, entity) - 1) / np.bincount(facts.kb.role)[role]
        # The probability of an entity with no other fact is that of all new ones together.
        like_it = np.where(index.degree[entity] == 1, np.count_nonzero(index.degree == 1), 1)
        return 2 * scores.own / (copied + like_it / np.count_nonzero(index.degree))

    def reasons(
        self, facts: Indexes, queries: QueryBatch, answers: np.ndarray
    ) -> list[list[Reason]]:
        """The best reason for each query's answer: a fact that states it, or a pattern."""
        why = pattern_reasons(facts, self.evidence.patterns, queries, answers[:, None], 1, True)
        stated = facts.lookup.find(queries.keys_with(slice(None), answers))
        for i in np.flatnonzero(stated >= 0):
            why[i] = [known_answer(facts.kb, stated[i])]
        return why


@dataclass(frozen=True)
class TableAuditor:
    """Weighs the group-by counts of one table, with no model beside them."""

    evidence: TableEvidence

    @classmethod
    def fit(cls, facts: Indexes) -> Self:
        """On a sample of the rows, with each left out in turn."""
        return cls(table_evidence(None, facts, facts.kb, None, partial=False))

    def score(self, facts: Indexes, slots: np.ndarray) -> SlotScores:
        """Opens these cells, each with its own row left out. A value seen once counts as new."""
        kb, scorer = facts.kb, CellScorer(self.evidence, None, facts)
        scores = SlotScores.empty(len(kb.role))
        for batch, _ in slot_batches(kb, slots[~facts.continuous[kb.role[slots]]]):
            queries = QueryBatch.of_slots(kb, batch)
            chance = scorer.scores(queries, facts.rows.unit[queries.fact])
            new = (1 - chance.exp().sum(1)).clamp_(min=1e-9).numpy()
            scores.record(batch, queries, chance.numpy())
            # So many rows cannot show a chance to be smaller than one of them.
            own = scores.own[batch]
            scores.own[batch] = np.where(own > 0, own, new).clip(min=1 / (kb.whole_rows.sum() + 2))
        return SlotScores(*(values[slots] for values in scores))

    def plausibility(self, facts: Indexes, slots: np.ndarray, scores: SlotScores) -> np.ndarray:
        """Each cell's probability over that of the best other value. A measurement passes."""
        odds = scores.own / np.maximum(scores.rivals, 1e-12)
        return np.where(facts.continuous[facts.kb.role[slots]], 1e12, odds)

    def reasons(
        self, facts: Indexes, queries: QueryBatch, answers: np.ndarray
    ) -> list[list[Reason]]:
        """The best reason for each query's answer."""
        return self.evidence.reasons(facts, queries, answers[:, None], 1)


def _counts(index: FactIndex, slots: np.ndarray) -> Iterator[tuple[int, np.ndarray, torch.Tensor]]:
    """A role, some of its slots, and the log of how often other facts have each candidate there."""
    for role, _, batches in batches_by_role(index.kb, slots):
        for batch in batches:
            queries = QueryBatch.of_slots(index.kb, batch)
            yield role, batch, torch.from_numpy(index.popularity(queries, leave_one_out=True))
