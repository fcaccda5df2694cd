"""Relation prediction: which relation a set of entities stands in, and in which roles."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import permutations

import numpy as np
import pandas as pd

from torch_nary.context import Context
from torch_nary.data import SHARED, KnowledgeBase, clean
from torch_nary.data.ragged import pointers
from torch_nary.errors import InputError, unknown
from torch_nary.evaluate import summarize

MAX_ENTITIES = 8
"""Every way to give them roles is tried."""

_FACTS = 200_000  # Candidate facts that are built at a time.


class RelationRanker:
    """Rebuilds a fact under every set of roles that a relation has in train, in every order.

    The model sees nothing but such candidates, so a fact's own roles cannot give it away.
    """

    def __init__(self, context: Context) -> None:
        self._context, self._vocabulary = context, context.vocabulary

    def best(self, labels: Sequence[str], k: int) -> pd.DataFrame:
        """The best ``k`` relations for some entities, each with its best roles for them."""
        vocabulary, labels = self._vocabulary, [clean(label) for label in labels]
        types = range(len(vocabulary.types))
        ids = np.array(
            [[vocabulary.entity_ids.get((t, label), -1) for t in types] for label in labels]
        )
        for label, own in zip(labels, ids, strict=True):
            if (own < 0).all():
                raise unknown("entity", label, vocabulary.entities)
        kb, _ = self._candidates(ids.reshape(1, len(labels), len(types)))
        if not len(kb):
            raise InputError(f"No relation has roles for these {len(labels)} entities.")
        scores = self._context.embedding_scorer.fact_scores(kb)
        order = np.argsort(-scores, kind="stable")
        order = order[np.sort(np.unique(kb.relation[order], return_index=True)[1])][:k]
        relations, slots = zip(*map(kb.labels, order), strict=True)
        return pd.DataFrame({"relation": relations, "score": scores[order], "slots": slots})

    def figures(self, facts: KnowledgeBase, true: KnowledgeBase) -> dict[str, float]:
        """How each fact's relation ranks. Others that ``true`` has for its entities are left out.

        Qualifiers are not shown to the model. A relation that cannot take the entities comes last.
        """
        facts, true = _without_qualifiers(facts), _without_qualifiers(true)
        types, ranks = np.array(self._vocabulary.entity_types), np.empty(len(facts))
        for arity in np.unique(facts.arity).tolist():
            group = np.flatnonzero(facts.arity == arity)
            size = max(1, _FACTS // max(len(self._shapes(arity)[0]), facts.num_relations))
            for part in np.split(group, range(size, len(group), size)):
                entity = np.sort(facts.entity[facts.slots_of(part)].reshape(-1, arity))[..., None]
                typed = np.where(
                    types[entity] == np.arange(len(self._vocabulary.types)), entity, -1
                )
                kb, row = self._candidates(typed)
                scores = np.full((len(part), facts.num_relations), -np.inf)
                np.maximum.at(
                    scores, (row, kb.relation), self._context.embedding_scorer.fact_scores(kb)
                )
                own, also = scores[range(len(part)), facts.relation[part], None], kb.among(true)
                scores[row[also], kb.relation[also]] = np.nan
                scores[range(len(part)), facts.relation[part]] = np.nan
                ranks[part] = 1 + (scores > own).sum(1) + (scores == own).sum(1) / 2
        return summarize(ranks, facts.count)

    def _candidates(self, ids: np.ndarray) -> tuple[KnowledgeBase, np.ndarray]:
        """The facts that fit ``ids``, ``[sets, entities, types]``, and the set behind each."""
        arity = ids.shape[1]
        relation, role = self._shapes(arity)
        entity = ids[:, np.arange(arity), self._vocabulary.role_type[role]]
        row, shape = np.nonzero((entity >= 0).all(2))
        slots = (
            pointers(np.full(len(row), arity)),
            role[shape].ravel(),
            entity[row, shape].ravel(),
        )
        return KnowledgeBase(self._vocabulary, relation[shape], *slots), row

    def _shapes(self, arity: int) -> tuple[np.ndarray, np.ndarray]:
        """Each candidate's relation, and the role that it gives each entity."""
        if not 0 < arity <= MAX_ENTITIES:
            raise InputError(f"Relations are ranked for 1 to {MAX_ENTITIES} entities, not {arity}.")
        kb = self._examples.select(self._examples.arity == arity)
        orders = np.array(list(permutations(range(arity))))
        role = kb.role.reshape(-1, arity)[:, orders].reshape(-1, arity)
        return kb.relation.repeat(len(orders)), role

    @cached_property
    def _examples(self) -> KnowledgeBase:
        """A fact for each set of roles that a relation has."""
        kb = _without_qualifiers(self._context.train)
        return replace(kb, entity=np.zeros_like(kb.entity)).unique()


def _without_qualifiers(kb: KnowledgeBase) -> KnowledgeBase:
    own = kb.vocabulary.role_relation[kb.role] != SHARED
    own |= ~np.logical_or.reduceat(own, kb.ptr[:-1])[kb.fact]  # A fact keeps some slots.
    ptr = pointers(own)[kb.ptr]
    return KnowledgeBase(
        kb.vocabulary, kb.relation, ptr, kb.role[own], kb.entity[own], (), kb.count
    )
