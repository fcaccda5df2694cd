"""``audit``: finding the facts that the other facts support least."""

from dataclasses import replace

import numpy as np
import pandas as pd

from torch_nary.context import Context
from torch_nary.data import KnowledgeBase, QueryBatch, align
from torch_nary.data.ragged import pointers
from torch_nary.errors import InputError
from torch_nary.evidence import in_words
from torch_nary.evidence.plausibility import GraphAuditor


def audit(context: Context, facts: KnowledgeBase | None, k: int | None) -> pd.DataFrame:
    """Scores ``facts``, or all those of ``context``, each by all the others.

    A fact is wrong if any slot is, so its ``plausibility`` is the harmonic mean of theirs. A
    table's row has that of its worst cell.
    """
    if not len(context.facts):
        raise InputError("There are no facts to judge by: all have been removed.")
    auditor = context.auditor
    if facts is not None:
        facts = align(facts, context.vocabulary)
        new = facts.select(~facts.among(context.facts))
        context = replace(context, extra_facts=context.extra_facts.joined(new))
    kb, vocabulary = context.facts, context.vocabulary
    chosen = np.arange(len(kb)) if facts is None else np.flatnonzero(kb.among(facts))
    scores = auditor.score(context.indexes, slots := kb.slots_of(chosen))

    odds = auditor.plausibility(context.indexes, slots, scores).clip(min=1e-12)
    worst = np.lexsort((odds, kb.fact[slots]))[starts := pointers(kb.arity[chosen])[:-1]]
    if isinstance(auditor, GraphAuditor) and len(chosen):
        odds[worst] = kb.arity[chosen] / np.add.reduceat(1 / odds, starts)
    worst = worst[odds[worst].argsort(kind="stable")[:k]]
    slots, (own, rival, rivals) = slots[worst], (values[worst] for values in scores)
    doubted = np.flatnonzero(rivals > own)
    why = auditor.reasons(context.indexes, QueryBatch.of_slots(kb, slots[doubted]), rival[doubted])

    def where_doubted(values: object) -> pd.Series:
        return pd.Series(values, doubted).reindex(range(len(slots)))

    reasons = dict(zip(doubted.tolist(), why, strict=True))
    return pd.DataFrame(
        {
            "fact": [in_words(kb.labels(fact)) for fact in kb.fact[slots]],
            "relation": [vocabulary.relations[r] for r in kb.relation[kb.fact[slots]]],
            "role": [vocabulary.roles[r].name for r in kb.role[slots]],
            "entity": [vocabulary.entities[e] for e in kb.entity[slots]],
            "plausibility": odds[worst],
            "probability": own,
            "likelier": where_doubted([vocabulary.entities[e] for e in rival[doubted]]),
            "likelier_probability": where_doubted(rivals[doubted]),
            "evidence": pd.Series([reasons.get(i, []) for i in range(len(slots))], dtype=object),
        }
    )
