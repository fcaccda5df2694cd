"""Gm-TransH against its equations, with the groups found by brute force."""

from collections import Counter

import numpy as np
import pytest
import torch
from helpers import as_ids, random_kb
from torch.testing import assert_close

from torch_nary.data import QueryBatch
from torch_nary.data.fact_nodes import group_keys
from torch_nary.loader import Batch
from torch_nary.models.m_transh import gm_transh

CONSTRAINTS = {
    "free": lambda b, v: 0,
    "zero": lambda b, v: (b - v).norm(),
    "radius": lambda b, v: ((b - v).norm() - 0.05).relu(),
    "cosine": lambda b, v: 1 - b @ v / v.norm(),
}


def unit(v):
    return v / v.norm()


def visible(r, slots, i):
    return r, slots[i][0], tuple(sorted(slots[:i] + slots[i + 1 :]))


@pytest.mark.parametrize("kind", CONSTRAINTS)
def test_equations_26_to_28(kind):
    train, _, test = random_kb(facts=90, entities=3, roles=2, max_arity=3).split(0, 0.3)
    head = gm_transh(train, 6, kind=kind, beta=0.3)[0].head.double()
    for parameter in head.parameters():
        torch.nn.init.normal_(parameter)
    x, head = torch.randn(3, 6, dtype=torch.float64), head.eval()
    group = np.unique(group_keys(train), return_inverse=True)[1]
    size, matches = Counter(group), {}
    for g, (r, slots) in zip(group, as_ids(train), strict=True):
        for i in range(len(slots)):
            matches.setdefault(visible(r, slots, i), []).append(g)

    batch = Batch.of(QueryBatch.of_slots(test, np.arange(len(test.entity))), head)
    ours, facts, matched = head(x[batch.entity], batch.facts, x), as_ids(test), 0
    for scores, slot in zip(ours, range(len(test.entity)), strict=True):
        (r, slots), i = facts[test.fact[slot]], slot - test.ptr[test.fact[slot]]
        n, b = unit(head.normal.weight[r]), unit(head.offset.weight[r])
        groups = matches.get(visible(r, slots, i), [])
        matched += bool(groups)
        nodes = [max(groups, key=size.get)] if groups else np.unique(group[train.relation == r])
        u = b + head.node.weight[nodes].mean(0)
        v = u - (n @ u) * n
        for e, score in enumerate(scores):
            total = b + head.node_weight.weight[r] * v
            for role, entity in [*slots[:i], (slots[i][0], e), *slots[i + 1 :]]:
                z = unit(x[entity])
                total = total + head.weight.weight[role] * (z - (n @ z) * n)
            assert_close(score, -total @ total - 0.3 * CONSTRAINTS[kind](b, v))
    assert 0 < matched < len(ours)
