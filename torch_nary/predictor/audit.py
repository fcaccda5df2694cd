"""``audit``: the facts that the others bear out least."""

from dataclasses import replace

import numpy as np
import pandas as pd

from torch_nary.data import KnowledgeBase, align
from torch_nary.data.ragged import pointers
from torch_nary.evidence import in_words
from torch_nary.evidence.plausibility import judge
from torch_nary.evidence.reasons import best_reasons
from torch_nary.predictor.basis import Basis


def audit(basis: Basis, facts: KnowledgeBase | None, k: int | None) -> pd.DataFrame:
    """Judges ``facts``, or all those of ``basis``, each by all the others.

    A slot's ``plausibility`` is its entity's probability over that of the best other entity. A fact
    is as plausible as its worst slot.
    """
    evidence = basis.judge
    if facts is not None:
        facts = align(facts, basis.more.vocabulary)
        basis = replace(basis, more=basis.more.joined(facts))
    index = basis.index
    kb, words = index.kb, index.kb.vocabulary
    chosen = np.arange(len(kb)) if facts is None else np.flatnonzero(kb.among(facts))
    verdicts = judge(index, evidence, slots := kb.slots_of(chosen))

    odds = verdicts.own / np.maximum(verdicts.rivals, 1e-12)
    worst = np.lexsort((odds, kb.fact[slots]))[pointers(kb.arity[chosen])[:-1]]
    worst = worst[odds[worst].argsort(kind="stable")[:k]]
    slots, (own, rival, rivals) = slots[worst], (values[worst] for values in verdicts)
    doubted = np.flatnonzero(rivals > own)
    why = best_reasons(kb, (index, evidence.patterns), kb, slots[doubted], rival[doubted], own=True)

    def where_doubted(values: object) -> pd.Series:
        return pd.Series(values, doubted).reindex(range(len(slots)))

    reasons = dict(zip(doubted.tolist(), why, strict=True))
    return pd.DataFrame(
        {
            "fact": [in_words(kb.labels(fact)) for fact in kb.fact[slots]],
            "relation": [words.relations[r] for r in kb.relation[kb.fact[slots]]],
            "role": [words.roles[r].name for r in kb.role[slots]],
            "entity": [words.entities[e] for e in kb.entity[slots]],
            "plausibility": odds[worst],
            "probability": own,
            "likelier": where_doubted([words.entities[e] for e in rival[doubted]]),
            "likelier_probability": where_doubted(rivals[doubted]),
            "evidence": pd.Series([reasons.get(i, []) for i in range(len(slots))], dtype=object),
        }
    )
