"""A query's scores, as the table that a user reads."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from torch_nary.data import KnowledgeBase, answering_slots
from torch_nary.evidence import FactIndex, Patterns, Reason, known_answer, reasons
from torch_nary.ops import checked

if TYPE_CHECKING:
    import pandas as pd


def best_answers(
    query: KnowledgeBase,
    scores: Tensor,
    k: int,
    known: KnowledgeBase | None,
    scale: float,
    evidence: tuple[FactIndex, Patterns] | None,
) -> "pd.DataFrame":
    """The best ``k`` entities for the first slot of ``query``, but for those that ``known`` has."""
    import pandas as pd

    words, scores = query.vocabulary, checked(scores.cpu()).double()
    entities = words.candidates[words.role_type[query.role[0]]]
    left_out = words.column[known.entity[_answering(known, query)]] if known else np.arange(0)
    proofs = _proofs(evidence[0], query) if evidence and not known else {}
    certain = torch.from_numpy(words.column[list(proofs)])

    scores[left_out] = -torch.inf
    # An answer that a fact proves is no rival of the others, and comes before them.
    probability = (scale * scores).index_fill_(0, certain, -torch.inf).softmax(0)
    probability[certain], scores[certain] = 1, scores[certain].exp()
    best = scores.topk(min(k, len(scores) - len(np.unique(left_out)))).indices.numpy()
    why: list[list[Reason]] = [[] for _ in best]
    if evidence:
        why = reasons(*evidence, query, np.array([0]), entities[None, best])
        for entity, own in zip(entities[best], why, strict=True):
            if entity in proofs:
                own[:] = [known_answer(evidence[0].kb, proofs[entity])]
    return pd.DataFrame(
        {
            "entity": [words.entities[entity] for entity in entities[best]],
            "score": scores.numpy()[best],
            "probability": probability.numpy()[best],
            "evidence": pd.Series(why, dtype=object),
        }
    )


def _answering(kb: KnowledgeBase, query: KnowledgeBase) -> np.ndarray:
    given = zip(query.role[1:].tolist(), query.entity[1:].tolist(), strict=True)
    return answering_slots(kb, query.relation[0], query.role[0], given)


def _proofs(index: FactIndex, query: KnowledgeBase) -> dict[int, int]:
    """A fact for each answer that is certain.

    A query with all usual roles asks for a whole fact, so a longer one proves nothing.
    """
    kb, slots = index.kb, _answering(index.kb, query)
    if not index.missing(query, np.array([0]))[0]:
        slots = slots[kb.arity[kb.fact[slots]] == query.arity[0]]
    return dict(zip(kb.entity[slots].tolist(), kb.fact[slots].tolist(), strict=True))
