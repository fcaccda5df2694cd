from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import as_ids, random_kb

import torch_nary as tn
from torch_nary.data import QueryBatch
from torch_nary.loader import SubgraphSampler


@pytest.mark.parametrize("caps", [(6, 1), (12, 3), (None, None)])
def test_a_training_querys_own_fact_shows_nowhere(caps):
    kb = random_kb(facts=150, entities=30).unique()
    for slot in range(0, 120, 3):
        query, others = (
            QueryBatch.of_slots(kb, np.array([slot])),
            np.arange(len(kb)) != kb.fact[slot],
        )
        hidden = SubgraphSampler(kb, *caps)(query, leave_one_out=True)
        absent = SubgraphSampler(kb.select(others), *caps)(query)
        absent = absent._replace(f_id=torch.tensor(np.flatnonzero(others))[absent.f_id])
        torch.testing.assert_close(hidden, absent, atol=0, rtol=0)


def test_a_subgraph_has_the_facts_among_its_entities_and_their_counts():
    kb = random_kb(facts=90, entities=60).unique()
    queries, facts = QueryBatch.of_slots(kb, np.arange(40)), as_ids(kb)
    graphs = SubgraphSampler(kb, 10, None)(queries)
    node, fact = graphs.edge_index
    slots = torch.stack([graphs.batch[node], graphs.f_id[fact], graphs.role, graphs.n_id[node]], 1)
    expected = []
    for q in range(len(queries)):
        own = graphs.n_id[graphs.batch == q].tolist()
        assert len(set(own)) == len(own) <= 10 + queries.size[q]
        for f, (_, whole) in enumerate(facts):
            inside = [[q, f, role, e] for role, e in whole if e in own]
            expected += inside if len(inside) > 1 else []
    assert sorted(slots.tolist()) == sorted(expected)
    shown = (graphs.batch[graphs.visible], graphs.visible_role, graphs.n_id[graphs.visible])
    assert sorted(torch.stack(shown, 1).tolist()) == sorted(
        np.stack([queries.query, queries.role, queries.entity], 1).tolist()
    )
    same = kb.entity == graphs.n_id.numpy()[:, None]
    in_role = same & (kb.role == queries.open_role[graphs.batch][:, None])
    assert graphs.x[:, 1] == pytest.approx(np.log1p(same.sum(1)) - 1, abs=1e-5)
    assert graphs.x[:, 2] == pytest.approx(np.log1p(in_role.sum(1)), abs=1e-5)


def test_the_nearest_entities_come_after_the_seeds():
    chain = tn.read([(f"e{i}", "next", f"e{i + 1}") for i in range(20)], layout="statements")
    query = QueryBatch.of_slots(chain, np.array([21]))  # It shows e10.
    entity, _ = SubgraphSampler(chain, 5).select(query, seeds=np.array([[0, -1]]))
    assert entity[0, :2].tolist() == [10, 0] and sorted(entity[0, 2:]) == [8, 9, 11, 12]


def test_the_order_of_the_visible_slots_means_nothing():
    kb = random_kb(facts=300, entities=40, max_arity=6).unique()
    query = QueryBatch.of_slots(kb, kb.ptr[[kb.arity.argmax()]])
    turned, sampler = (
        replace(query, role=query.role[::-1], entity=query.entity[::-1]),
        SubgraphSampler(kb, 8, 2),
    )
    torch.testing.assert_close(sampler(query), sampler(turned), atol=0, rtol=0)


def test_queries_of_other_facts_are_refused():
    kb, other = random_kb(), random_kb(entities=50)
    with pytest.raises(tn.InputError, match="share their vocabulary"):
        SubgraphSampler(kb)(QueryBatch.of_slots(other, np.arange(9)))
    with pytest.raises(tn.InputError, match="open slots of the sampler's facts"):
        SubgraphSampler(kb.select(slice(2)))(QueryBatch.of_slots(kb, np.arange(30)), True)
