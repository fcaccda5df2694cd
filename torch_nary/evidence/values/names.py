"""What the labels of a graph's entities say about its facts, which counts most for rare ones."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Buffer

from torch_nary.data import KnowledgeBase, QueryBatch, Vocabulary
from torch_nary.data.ragged import pointers
from torch_nary.data.roles import fillers
from torch_nary.data.values.form import sampled
from torch_nary.evidence.fact_scorer import FactScorer
from torch_nary.evidence.indexes import Indexes
from torch_nary.evidence.values.text import are_words, hashed_vectors, sentence_vectors

_ENTITIES = 200_000  # The most, since each has a dense vector.
_SLOTS = 100_000  # The most that the roles' weights are measured on.
_RARE = 3  # Facts.


class _Names(FactScorer):
    @staticmethod
    def suits(kb: KnowledgeBase) -> bool:
        """Whether the labels are words, and many entities are in few facts."""
        if kb.is_table or kb.num_entities > _ENTITIES:
            return False
        named, facts = np.unique_counts(kb.entity[~kb.vocabulary.measured[kb.role]])
        labels = [kb.vocabulary.entities[e] for e in sampled(named)]
        return len(named) >= 100 and (facts <= _RARE).mean() > 0.1 and are_words(labels)


class SimilarNames(_Names):
    """How like a candidate's label is to the visible ones, in the roles where that is usual."""

    def __init__(self, kb: KnowledgeBase) -> None:
        super().__init__(kb)
        self.lift = Buffer(torch.zeros(kb.num_roles))

    def fit(self, facts: Indexes, rng: np.random.Generator) -> None:
        kb, x = facts.kb, _vectors(facts)
        queries = QueryBatch.of_slots(kb, rng.permutation(len(kb.role))[:_SLOTS])
        alike = (_visible(x, queries) * x[queries.answer]).sum(1).numpy()
        total, count = (np.bincount(queries.open_role, w, len(self.lift)) for w in (alike, None))
        self.lift[:] = torch.from_numpy(total / (count + 10)).clamp(min=0).sqrt()

    def forward(self, facts: Indexes, queries: QueryBatch) -> Tensor:
        x, own = _vectors(facts), queries.vocabulary.candidates[queries.type[0]]
        lift = F.pad(self.lift, (0, 1))[queries.open_role.clip(max=len(self.lift)), None]
        return 10 * lift * _visible(x, queries) @ x[own].T


class UsualNames(_Names):
    """How like a candidate's label is to those that fill the role. It counts most for rare ones."""

    def forward(self, facts: Indexes, queries: QueryBatch) -> Tensor:
        x, own = _vectors(facts), queries.vocabulary.candidates[queries.type[0]]
        roles, role = np.unique(queries.open_role, return_inverse=True)
        usual = facts.kept("usual names", lambda: _usual(x, facts.kb))[roles]
        rarity = torch.from_numpy(10 * _RARE / (_RARE + facts.graph.degree[own])).float()
        return (usual @ x[own].T * rarity)[role]


def _visible(x: Tensor, queries: QueryBatch) -> Tensor:
    entity, ptr = torch.tensor(queries.entity), torch.tensor(queries.ptr[:-1])
    return F.embedding_bag(entity, x, ptr, mode="mean")


def _usual(x: Tensor, kb: KnowledgeBase) -> Tensor:
    """Each role's mean vector, over its distinct entities."""
    pairs, count = fillers(kb)
    starts = torch.from_numpy(pointers(count)[:-1])
    total = F.embedding_bag(torch.from_numpy(pairs & 0xFFFFFFFF), x, starts, mode="sum")
    return total / torch.from_numpy(count + 10)[:, None]


def _vectors(facts: Indexes) -> Tensor:
    return facts.kept("names", lambda: _label_vectors(facts.kb.vocabulary))


def _label_vectors(vocabulary: Vocabulary) -> Tensor:
    """Centred, and of unit length. Numbers and dates have zeros."""
    labels, model = vocabulary.entities, vocabulary.schema.text_model
    x = sentence_vectors(labels, model) if model else hashed_vectors(labels)
    return F.normalize(x - x.mean(0)) * torch.from_numpy(np.isnan(vocabulary.coordinates))[:, None]
