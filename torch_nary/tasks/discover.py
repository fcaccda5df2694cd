"""``discover``: the likeliest facts that a knowledge base lacks.

Such a fact is a new answer to a query. Its probability is that of the answer, times the chance that
the query has another answer at all. The queries come from the known facts, a bounded walk picks the
most promising, and only those are scored against all candidates.
"""

from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from torch_nary.context import Context
from torch_nary.data import SHARED, KnowledgeBase, QueryBatch
from torch_nary.data.ragged import best_per_group, distinct, equal_runs, expand
from torch_nary.data.roles import count_missing, usual_roles
from torch_nary.evidence import FactLookup
from torch_nary.evidence.graph.patterns import best_precisions
from torch_nary.evidence.reasons import REASONS
from torch_nary.tasks.predict import rank_answers
from torch_nary.tasks.questions import free_name

_SCORED = 4000  # The fewest queries that are scored, and
_PER_FACT = 10  # how many for each fact that is asked for.
_ANSWERS = 5  # The most facts from one query.
_MANY = 8  # Queries with this many answers or more are taken together.
_USUALLY = 0.5  # An entity is asked about a role that this share of those like it have.
_COMPARED = 16  # The most roles of an entity that it is likened to others by.
_CHUNK = 1 << 18  # Queries that are built at a time.


def discover(context: Context, known: FactLookup, k: int, relation: str | None) -> pd.DataFrame:
    """The ``k`` likeliest facts that ``known`` lacks, in one ``relation`` or in all."""
    vocabulary, kb = context.vocabulary, context.facts
    wanted = np.ones(kb.num_relations, bool)
    if relation is not None:
        wanted = np.arange(kb.num_relations) == vocabulary.relation_id(relation)
    kb = kb.select(kb.expressible_in(context.train.vocabulary))
    queries, hope = _promising(context, kb, wanted, max(_SCORED, _PER_FACT * k))

    stated = known.answers(queries)
    ranked = rank_answers(context, queries, _ANSWERS, (stated.query, stated.entity))
    if context.trained.by_rows:  # A further row may just repeat a known one.
        hope = hope * ranked.mass
    query, place = np.nonzero(ranked.score > -np.inf)
    entity, chance = ranked.entity[query, place], ranked.probability[query, place] * hope[query]
    best = best_per_group(queries.keys_with(query, entity), chance, 1)
    best = best[(-chance[best]).argsort(kind="stable")[:k]]
    queries, entity = queries.select(query[best]), entity[best]

    facts, names, rows = queries.answered(entity, 0), dict[str, str](), []
    for i in range(len(facts)):
        row: dict[str, Any] = {"relation": vocabulary.relations[facts.relation[i]]}
        own = slice(facts.ptr[i], facts.ptr[i + 1])
        for role, e in sorted(
            zip(facts.role[own].tolist(), facts.entity[own].tolist(), strict=True)
        ):
            name = vocabulary.roles[role].name
            row.setdefault(names.setdefault(name, free_name(name, ())), []).append(
                vocabulary.entities[e]
            )
        rows.append(
            {key: v[0] if isinstance(v, list) and not v[1:] else v for key, v in row.items()}
        )
    frame = pd.DataFrame(rows, columns=["relation", *names.values()])
    why = pd.Series(context.reasons(queries, entity[:, None], REASONS), dtype=object)
    return frame.assign(probability=chance[best], evidence=why)


def _promising(
    context: Context, kb: KnowledgeBase, wanted: np.ndarray, count: int
) -> tuple[QueryBatch, np.ndarray]:
    """Up to ``count`` whole queries, and each one's chance of having a further answer."""
    _, slots, answers = np.unique(kb.query_keys(), return_index=True, return_counts=True)
    unasked = _unasked(kb)
    # By Good and Turing's rule, a query with n answers gains (n + 1) N(n + 1) / N(n) more if as
    # many facts are missing as are known. N counts the queries of its role that have so many.
    role = np.r_[kb.role[slots], unasked.open_role]
    answers = np.r_[answers, np.zeros(len(unasked), int)]
    have = np.zeros((kb.num_roles, _MANY + 1))
    np.add.at(have, (role, answers.clip(max=_MANY)), 1)
    few = answers.clip(max=_MANY - 1)
    gain = (few + 1) * (have[role, few + 1] + 0.1) / (have[role, few] + 1)
    hope = -np.expm1(-np.where(answers < _MANY, gain, answers))

    usual = np.pad(usual_roles(context.train), (0, kb.num_roles - context.train.num_roles))
    kept, promise, chances = unasked.select(np.arange(0)), np.zeros(0), np.zeros(0)
    cuts = range(_CHUNK, len(slots), _CHUNK)
    parts = chain((QueryBatch.of_slots(kb, part) for part in np.split(slots, cuts)), [unasked])
    for queries, chance in zip(parts, np.split(hope, [*cuts, len(slots)]), strict=True):
        whole = wanted[queries.relation] & (count_missing(queries, usual) <= 0)
        queries, chance = queries.select(whole), chance[whole]
        worth = chance.copy()
        if len(hope) > count and len(queries):
            worth *= best_precisions(context.indexes.graph, context.patterns, queries) + 1e-3
        promise, chances = np.r_[promise, worth], np.r_[chances, chance]
        order = (-promise).argsort(kind="stable")[:count]
        kept, promise, chances = kept.joined(queries).select(order), promise[order], chances[order]
    return kept, chances


def _unasked(kb: KnowledgeBase) -> QueryBatch:
    """Queries that no fact answers yet, though others like them are answered.

    One kind gives an entity a role, in a relation of two, that most entities with one of its roles
    have. The other swaps two slots of a fact, if most such facts have that mirror image.
    """
    vocabulary, pairs = kb.vocabulary, distinct(kb.entity << 32 | kb.role)
    entity, role = pairs >> 32, pairs & 0xFFFFFFFF
    start, stop = equal_runs(entity, entity)
    one, other = expand(start, np.minimum(stop - start, _COMPARED))
    both, times = np.unique_counts(role[one] << 32 | role[other])
    partner = np.full(kb.num_roles, -1)
    for relation, own in vocabulary.own_roles.items():
        if relation != SHARED and len(own) == 2:
            partner[own] = own[::-1]
    both = both[
        (times >= _USUALLY * np.bincount(role)[both >> 32]) & (partner[both & 0xFFFFFFFF] >= 0)
    ]
    start, stop = equal_runs(both >> 32, role)
    holder, rule = expand(start, np.minimum(stop - start, _COMPARED))
    new = np.setdiff1d(entity[holder] << 32 | both[rule] & 0xFFFFFFFF, pairs)
    role, size = new & 0xFFFFFFFF, np.arange(len(new) + 1)
    lacking = QueryBatch.asking(
        vocabulary, vocabulary.role_relation[role], partner[role], size, role, new >> 32
    )

    wide = np.flatnonzero((kb.arity[kb.fact] > 2) & (kb.arity[kb.fact] <= 6))
    first, second = expand(wide + 1, kb.ptr[kb.fact[wide] + 1] - wide - 1)
    first = wide[first]
    swapped = kb.keys_with(first, kb.entity[second]) + kb.keys_with(second, kb.entity[first])
    found = kb.has_keys(swapped - kb.keys[kb.fact[first]])
    _, kind = np.unique(kb.role[first] << 32 | kb.role[second], return_inverse=True)
    chosen = ~found & (np.bincount(kind, found) >= _USUALLY * np.bincount(kind))[kind]
    first, second = first[chosen], second[chosen]
    asked = QueryBatch.of_slots(kb, second)
    entities = asked.entity.copy()
    entities[asked.ptr[:-1] + first - kb.ptr[kb.fact[first]]] = kb.entity[second]
    mirrored = QueryBatch.asking(
        vocabulary, asked.relation, asked.open_role, asked.ptr, asked.role, entities
    )
    return lacking.joined(mirrored)
