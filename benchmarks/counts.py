"""A baseline that learns nothing, and the test facts on which it cannot simply look up."""

import numpy as np

from torch_nary.data import KnownAnswers
from torch_nary.evidence import CountBaseline, FactLookup


def new_pairs(train, test):
    """A mask of the test slots whose fact starts unlike any training fact."""

    def starts(kb):
        return zip(kb.relation, kb.entity[kb.ptr[:-1]], kb.entity[kb.ptr[:-1] + 1], strict=True)

    seen = set(starts(train))
    return np.array([start not in seen for start in starts(test)])[test.fact]


def count_ranks(train, valid, test):
    """The baseline's filtered rank of every test slot."""
    return CountBaseline(FactLookup(train)).ranks(
        test, np.arange(len(test.role)), KnownAnswers(train, valid, test)
    )
