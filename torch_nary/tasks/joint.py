"""``predict`` with several open roles: the best combinations of answers."""

from typing import Any

import numpy as np
import pandas as pd

from torch_nary.context import Context
from torch_nary.data import QueryBatch
from torch_nary.data.keys import slot_keys
from torch_nary.data.ragged import best_per_group
from torch_nary.evidence import FactLookup
from torch_nary.tasks.predict import NO_PAIRS, rank_answers, with_attributes
from torch_nary.tasks.questions import Questions, free_name

_BEAM = 64  # The fewest combinations that are kept from one role to the next.


def predict_jointly(
    context: Context, questions: Questions, k: int, known: FactLookup | None, explain: bool
) -> pd.DataFrame:
    """A beam search: each role is asked for with the answers to the earlier ones as given slots.

    A combination's probability is the product of those steps. A model that needs every role can
    only take the last step, so the others are proposed by counts, and its scores decide alone.
    """
    vocabulary, roles, width = context.vocabulary, questions.open_roles, max(_BEAM, 4 * k)
    queries, chained = questions.queries, context.trained.accepts_partial
    asker, chosen = np.arange(len(queries)), np.empty((len(queries), 0), np.int64)
    score, steps = np.zeros(len(queries)), list[QueryBatch]()
    for step, last in enumerate([False] * (len(roles) - 1) + [True]):
        if not last and not chained:
            query, entity, gain = _proposals(context, queries)
        else:
            stated = known.answers(queries) if known and last else None
            left_out = (stated.query, stated.entity) if stated else None if last else NO_PAIRS
            ranked = rank_answers(context, queries, width, left_out)
            query, place = np.nonzero(ranked.score > -np.inf)
            entity, gain = ranked.entity[query, place], ranked.score[query, place]
            if chained:
                gain = np.log(ranked.probability[query, place].clip(min=1e-30))
            else:
                score[:] = 0
        total = score[query] + gain
        if last:  # Two answers in one role make the same fact in either order.
            fact = queries.keys_with(query, entity) ^ slot_keys(asker[query], 0)
            query, entity, total = (
                a[best_per_group(fact, total, 1)] for a in (query, entity, total)
            )
            chance = (
                np.exp(total) if chained else _softmax(context.trained.scale * total, asker[query])
            )
        kept = best_per_group(asker[query], total, k if last else width)
        query, entity, score = query[kept], entity[kept], total[kept]
        steps = [earlier.select(query) for earlier in (*steps, queries)]
        asker, chosen = asker[query], np.column_stack([chosen[query], entity])
        queries = queries if last else steps[-1].answered(entity, roles[step + 1])

    columns: dict[str, Any] = {} if questions.names is None else {"query": questions.names[asker]}
    for role, ids in zip(roles, chosen.T.tolist(), strict=True):
        columns[free_name(vocabulary.roles[role].name, columns)] = [
            vocabulary.entities[e] for e in ids
        ]
    columns |= {"score": score, "probability": chance[kept]}
    if context.trained.by_rows:
        rows = context.indexes.lookup.answers(steps[-1]).counts_of(np.arange(len(asker)), entity)
        columns["rows"] = rows if (rows % 1).any() else rows.astype(np.int64)
    if explain:
        each = zip(
            *(context.reasons(q, e[:, None], 1) for q, e in zip(steps, chosen.T, strict=True)),
            strict=True,
        )
        columns["evidence"] = pd.Series(
            [[r for own in why for r in own] for why in each], dtype=object
        )
    return with_attributes(pd.DataFrame(columns), questions, {"left_out": _known(known, questions)})


def _proposals(context: Context, queries: QueryBatch) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each query, each entity that has filled its open role, and how well counts speak for it."""
    lookup, slots = context.indexes.lookup, np.arange(len(queries.role))
    # The facts with no given slot in common, and then those with each one.
    asker = np.r_[np.arange(len(queries)), queries.query]
    bare = queries.keeping(np.zeros(len(slots), bool)).select(asker)
    found = lookup.answers(bare.with_slots(len(queries) + slots, queries.role, queries.entity))
    pairs, same = np.unique(asker[found.query] << 32 | found.entity, return_inverse=True)
    weight = np.bincount(same, np.log1p(found.count) + 10 * (found.query >= len(queries)))
    return pairs >> 32, pairs & 0xFFFFFFFF, weight


def _softmax(scores: np.ndarray, group: np.ndarray) -> np.ndarray:
    total = np.full(group.max(initial=0) + 1, -np.inf)
    np.logaddexp.at(total, group, scores)
    return np.exp(scores - total[group])


def _known(known: FactLookup | None, questions: Questions) -> list[list[tuple[str, ...]]]:
    """For each question, the combinations that a fact has already."""
    queries = questions.queries
    roles = questions.open_roles
    vocabulary = questions.queries.vocabulary
    listed: list[list[tuple[str, ...]]] = [[] for _ in range(len(queries))]
    if known:
        asker, chosen = np.arange(len(queries)), np.empty((len(queries), 0), np.int64)
        for following in (*roles[1:], roles[0]):
            found = known.answers(queries)
            asker, chosen = asker[found.query], np.column_stack([chosen[found.query], found.entity])
            queries = queries.select(found.query).answered(found.entity, following)
        for q, ids in zip(asker.tolist(), chosen.tolist(), strict=True):
            listed[q].append(tuple(vocabulary.entities[e] for e in ids))
    return [sorted(own) for own in listed]
