"""Vectors for entities that a model has not been trained on."""

import numpy as np
import torch
from torch import Tensor

from torch_nary.data import KnowledgeBase
from torch_nary.evaluate import Scorer
from torch_nary.nn import Head


@torch.no_grad()
def with_newcomers(
    x: Tensor, head: Head, scale: float, train: KnowledgeBase, added: KnowledgeBase
) -> Tensor:
    """The vectors ``x`` of the entities of ``train``, extended to the vocabulary of ``added``.

    An entity that only added facts name gets the average of those that the model expects in its
    slots there. Any other new one gets the average of all.
    """
    words = added.vocabulary
    if added.num_entities > len(x):
        x = torch.cat([x, x.mean(0).expand(added.num_entities - len(x), -1)])
    added = added.select(added.expressible_in(train.vocabulary))
    if not len(slots := np.flatnonzero(~np.isin(added.entity, train.entity))):
        return x
    total, count = torch.zeros_like(x), torch.zeros_like(x[:, :1])
    for batch in Scorer(head, x, words)(added, slots):
        candidates = words.candidates[words.role_type[added.role[batch.slots[0]]]]
        entity = torch.from_numpy(added.entity[batch.slots]).to(x.device)
        total.index_add_(0, entity, batch.scores.mul_(scale).softmax(1) @ x[candidates])
        count.index_add_(0, entity, count.new_ones(len(entity), 1))
    return torch.where(count > 0, total / count, x)
