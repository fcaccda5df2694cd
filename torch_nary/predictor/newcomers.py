"""Vectors for entities that a model has not been trained on."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from torch_nary.data import KnowledgeBase
from torch_nary.evaluate import Scorer
from torch_nary.predictor.trained import Trained


@torch.no_grad()
def with_newcomers(x: Tensor, trained: Trained, added: KnowledgeBase) -> Tensor:
    """The vectors ``x`` of the entities trained on, extended to the vocabulary of ``added``.

    An entity that only added facts name gets the average of those that the model expects in its
    slots there. Any other new one gets the average of all.
    """
    words, train = added.vocabulary, trained.train
    if added.num_entities > len(x):
        x = torch.cat([x, x.mean(0).expand(added.num_entities - len(x), -1)])
    added = added.select(added.expressible_in(train.vocabulary))
    if not len(added) or not len(slots := np.flatnonzero(~np.isin(added.entity, train.entity))):
        return x
    new, count = np.unique(added.entity[slots], return_counts=True)
    total = x.new_zeros(len(new), x.size(1))
    of_type = cache(lambda kind: x[words.candidates[kind]])
    for batch in Scorer(trained.model.head, x, words)(added, slots):
        expected = batch.scores.mul_(trained.scale).softmax(1)
        place = torch.from_numpy(new.searchsorted(added.entity[batch.slots])).to(x.device)
        total.index_add_(0, place, expected @ of_type(words.role_type[added.role[batch.slots[0]]]))
    rows, times = (torch.from_numpy(array).to(x.device) for array in (new, count))
    return x.index_copy(0, rows, total / times[:, None])
