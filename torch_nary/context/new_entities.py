"""Vectors for entities that a model has not been trained on."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
import torch
from torch import Tensor

from torch_nary.data import KnowledgeBase, Vocabulary
from torch_nary.evaluate import EmbeddingScorer
from torch_nary.nn import Encoder, Head, LookupEncoder, NodePiece


@torch.no_grad()
def is_inductive(encoder: Encoder, vocabulary: Vocabulary) -> bool:
    """Whether an encoder needs nothing but a graph: one more entity gives one more row."""
    if any(isinstance(part, LookupEncoder | NodePiece) for part in encoder.modules()):
        return False
    vocabulary = replace(
        vocabulary, entities=(*vocabulary.entities, ""), entity_types=(*vocabulary.entity_types, 0)
    )
    graph = KnowledgeBase.empty(vocabulary).to_hetero_data()
    try:
        x = encoder(graph.to(next(encoder.parameters(), torch.empty(0)).device), None)
    except (AttributeError, IndexError, RuntimeError, ValueError):  # A table has the old size.
        return False
    return len(x) == len(vocabulary.entities)


@torch.no_grad()
def with_new_entities(
    x: Tensor, head: Head, scale: Callable[[], float], train: KnowledgeBase, added: KnowledgeBase
) -> Tensor:
    """The vectors ``x`` of the entities of ``train``, extended to the vocabulary of ``added``.

    An entity that only added facts name gets the average of those that the head, at its ``scale``,
    expects in its slots there. Any other new one gets the average of all.
    """
    vocabulary = added.vocabulary
    if added.num_entities > len(x):
        x = torch.cat([x, x.mean(0).expand(added.num_entities - len(x), -1)])
    added = added.select(added.expressible_in(train.vocabulary))
    if not len(added) or not len(slots := np.flatnonzero(~np.isin(added.entity, train.entity))):
        return x
    new, count = np.unique(added.entity[slots], return_counts=True)
    total = x.new_zeros(len(new), x.size(1))
    of_type = cache(lambda kind: x[vocabulary.candidates[kind]])
    for _, queries, scores in EmbeddingScorer(head, x, vocabulary).of_slots(added, slots):
        place = torch.from_numpy(new.searchsorted(queries.answer)).to(x.device)
        total.index_add_(0, place, scores.mul_(scale()).softmax(1) @ of_type(queries.type[0]))
    rows, times = (torch.from_numpy(array).to(x.device) for array in (new, count))
    return x.index_copy(0, rows, total / times[:, None])
