"""The best entity for each of many open slots."""

import numpy as np
import torch

from torch_nary.data import KnowledgeBase
from torch_nary.evidence import Reason
from torch_nary.evidence.reasons import best_reasons
from torch_nary.ops import checked
from torch_nary.predictor.basis import Basis
from torch_nary.predictor.repeats import Repeats


def fill(
    basis: Basis, queries: KnowledgeBase, rows: KnowledgeBase
) -> tuple[np.ndarray, np.ndarray, list[list[Reason]]]:
    """An entity, its probability and its best reason, for the first slot of each query.

    ``rows`` is the table that the queries are from. Equal queries are answered once.
    """
    keys = queries.query_keys(queries.ptr[:-1])
    _, first, same = np.unique(keys, return_index=True, return_inverse=True)
    queries = queries.select(first)
    entity, chance = _best(basis, queries, Repeats(rows, basis.index.known))
    why = best_reasons(basis.facts, basis.reasoning, queries, queries.ptr[:-1], entity)
    return entity[same], chance[same], [why[q] for q in same]


def _best(basis: Basis, queries: KnowledgeBase, repeats: Repeats) -> tuple[np.ndarray, np.ndarray]:
    words = queries.vocabulary
    entity, chance = np.empty(len(queries), np.int64), np.empty(len(queries))
    for batch in basis.scorer(queries, queries.ptr[:-1]):
        scores = checked(batch.scores.cpu()).mul_(basis.scale)
        query, answer, repeat = repeats(queries, batch.slots)
        at = torch.from_numpy(query), torch.from_numpy(words.column[answer])
        scores[at] = -torch.inf
        new = 1 - np.bincount(query, repeat, len(batch.slots))
        scores = scores.softmax(1).nan_to_num_().mul_(torch.from_numpy(new).to(scores)[:, None])
        scores[at] = torch.from_numpy(repeat).to(scores)
        best, fact = scores.max(1), queries.fact[batch.slots]
        candidates = words.candidates[words.role_type[queries.role[batch.slots[0]]]]
        entity[fact] = candidates[best.indices.numpy()]
        chance[fact] = best.values / scores.sum(1)  # The sum is below 1 if no answer is new.
    return entity, chance
