"""A baseline that learns nothing, and the test facts on which it cannot simply look up."""

import numpy as np
import torch
from scipy.sparse import csr_array

from torch_nary.data import KnownAnswers
from torch_nary.loader import QueryLoader
from torch_nary.ops import rank


def new_pairs(train, test):
    """A mask of the test slots whose fact starts unlike any training fact."""

    def starts(kb):
        return zip(kb.relation, kb.entity[kb.ptr[:-1]], kb.entity[kb.ptr[:-1] + 1], strict=True)

    seen = set(starts(train))
    return np.array([start not in seen for start in starts(test)])[test.fact]


def count_ranks(train, valid, test):
    """Ranks a candidate by the training facts in which it fills the open role.

    Each counts 1000 times more for every visible slot of the query that it has too.
    """
    size = (len(train), train.num_roles * train.num_entities)
    slot = train.role * train.num_entities + train.entity
    facts_of = csr_array((np.ones(len(slot)), (train.fact, slot)), size).T.tocsr()
    known, ranks = KnownAnswers(train, valid, test), np.empty(len(test.entity))
    loader = QueryLoader(test, torch.device("cpu"))
    for role in np.unique(test.role):
        fillers = facts_of[role * train.num_entities : (role + 1) * train.num_entities].T
        for batch in loader.batches(np.flatnonzero(test.role == role)):
            visible = (batch.facts.fact, batch.facts.role * train.num_entities + batch.entity)
            shared = (
                csr_array((np.ones(len(batch.entity)), visible), (len(batch.slots), size[1]))
                @ facts_of
            )
            shared.data = 1000 ** shared.data.clip(max=50)
            scores = torch.from_numpy((shared @ fillers).toarray() + fillers.sum(0))
            skip = torch.from_numpy(np.stack(known.others(test, batch.slots)))
            ranks[batch.slots] = rank(scores, batch.answer, skip)
    return ranks
