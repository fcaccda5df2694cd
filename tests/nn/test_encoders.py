import numpy as np
import pytest
import torch
from helpers import as_ids, random_kb
from torch.testing import assert_close

from torch_nary.nn import FactGraphEncoder


@pytest.mark.parametrize("aggr", ["mean", "degree", "sum"])
@pytest.mark.parametrize("layers", [1, 2])
def test_hiding_facts_equals_deleting_them(aggr, layers):
    kb = random_kb()
    encoder = FactGraphEncoder(kb.num_entities, kb.num_roles, 8, layers, num_blocks=2, aggr=aggr)
    hide = np.arange(len(kb)) % 3 == 0
    hidden = encoder(kb.to_hetero_data(), torch.from_numpy(np.flatnonzero(hide)))
    assert_close(hidden, encoder(kb.select(~hide).to_hetero_data()))
    assert not torch.allclose(hidden, encoder(kb.to_hetero_data()))


def test_a_layer_is_a_round_trip_through_the_facts():
    kb = random_kb(roles=2)
    encoder = FactGraphEncoder(kb.num_entities, kb.num_roles, 8, aggr="degree")
    x, up, down = encoder.inputs.weight, encoder.to_fact[0].weight, encoder.to_entity[0].weight
    expected, degree = x.clone(), np.bincount(kb.entity)
    for _, slots in as_ids(kb):
        roles = [role for role, _ in slots]
        fact = sum(x[e] @ up[role] / roles.count(role) for role, e in slots).relu()
        for role, e in slots:
            expected[e] += fact @ down[role] / degree[e]
    assert_close(encoder(kb.to_hetero_data()), expected)
