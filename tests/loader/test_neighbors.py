from collections import Counter

import numpy as np
import pytest
import torch
from helpers import as_ids, random_kb
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from torch_nary import InputError, KnowledgeBase
from torch_nary.data.graphs import FILLS, HAS
from torch_nary.loader import FactNeighborLoader, FactNeighborSampler
from torch_nary.nn import FactGraphEncoder

aggregations = pytest.mark.parametrize("aggr", ["mean", "degree", "sum"])


def slots(data, kind):
    """The edges as (fact, role, entity), in the full graph's ids."""
    entity, fact = data[kind].edge_index[[0, 1] if kind == FILLS else [1, 0]]
    columns = data["fact"].n_id[fact], data[kind].role, data["entity"].n_id[entity]
    return Counter(zip(*(column.tolist() for column in columns), strict=True))


def slots_of(kb, facts):
    return Counter((f, *slot) for f in facts for slot in as_ids(kb)[f][1])


@aggregations
@pytest.mark.parametrize("layers", [1, 2])
def test_unlimited_fan_out_gives_the_full_graphs_outputs(aggr, layers):
    kb = random_kb(facts=60, entities=70)
    encoder = FactGraphEncoder(kb.num_entities, kb.num_roles, 8, layers, aggr=aggr).double()
    seeds, hide = [5, 3, 5, 69, 11], np.arange(len(kb)) % 4 == 0
    data = FactNeighborSampler(kb, [-1] * layers, aggr).sample(seeds, np.flatnonzero(hide))
    assert data["entity"].num_nodes < kb.num_entities
    outputs = encoder(data)[: len(seeds)], encoder(kb.select(~hide).to_hetero_data())[seeds]
    parameters = list(encoder.parameters())
    assert_close(*((x, torch.autograd.grad(x.square().sum(), parameters)) for x in outputs))


@aggregations
@given(st.integers(0, 99), st.lists(st.integers(0, 8), min_size=1, max_size=3))
def test_facts_are_whole_hubs_are_capped_and_hidden_facts_are_absent(aggr, seed, caps):
    kb, rng = random_kb(seed, facts=50, entities=25), np.random.default_rng(seed)
    seeds, hidden = rng.permutation(25)[:3].tolist(), rng.integers(50, size=seed % 40)
    data = FactNeighborSampler(kb, caps, aggr).sample(seeds, hidden, rng)
    entities, facts = (data[kind].n_id.tolist() for kind in ("entity", "fact"))
    assert entities[:3] == seeds
    assert len(set(entities)) == len(entities) and len(set(facts)) == len(facts)
    assert not set(facts) & set(hidden.tolist())
    assert data["fact"].relation.tolist() == kb.relation[facts].tolist()
    assert slots(data, FILLS) == slots_of(kb, facts)
    assert slots(data, HAS) <= slots(data, FILLS)

    degree = Counter(e for f, _, e in slots_of(kb, range(50)).elements() if f not in hidden)
    drawn, frontier, seen = list(slots(data, HAS).elements()), set(seeds), set(seeds)
    for cap in caps:
        for entity in frontier:
            assert sum(e == entity for _, _, e in drawn) == min(cap, degree[entity])
        reached = {e for _, _, e in slots_of(kb, [f for f, _, e in drawn if e in frontier])}
        frontier, seen = reached - seen, seen | reached
    assert seen == set(entities)
    assert not any(e in frontier for _, _, e in drawn)


@aggregations
@pytest.mark.parametrize("cap", [2, 7], ids=["fewer than roles", "more than roles"])
def test_capped_outputs_average_to_the_full_graphs(aggr, cap):
    kb = random_kb(facts=40, entities=4)
    encoder, hidden = FactGraphEncoder(4, kb.num_roles, 4, aggr=aggr), torch.arange(0, 40, 3)
    data = FactNeighborSampler(kb, [cap], aggr).sample([1] * 4000, hidden, 0)
    draws = encoder(data)[:4000]
    error = draws.mean(0) - encoder(kb.to_hetero_data(), hidden)[1]
    assert (error.abs() < 4 * draws.std(0) / 4000**0.5).all()


def test_a_seed_decides_the_sample():
    sampler = FactNeighborSampler(random_kb(facts=300), [3])

    def drawn(rng=None):
        return sampler.sample([0, 1], rng=rng)["fact"].n_id.tolist()

    assert drawn(1) == drawn(np.random.default_rng(1)) != drawn(2)
    first, second = drawn(), drawn()
    torch.manual_seed(0)
    assert drawn() == first != second


def test_the_loader_hides_its_seed_facts_and_carries_attributes():
    kb = random_kb(facts=30, entities=40)
    data, order = kb.to_hetero_data(), torch.randperm(len(kb.role))
    for kind in (FILLS, HAS):
        data[kind].edge_index = data[kind].edge_index[:, order]
        data[kind].role = data[kind].role[order]
    data["entity"].y = 2 * torch.arange(40)
    encoder, seen = FactGraphEncoder(40, kb.num_roles, 8, 2), []
    for batch in FactNeighborLoader(data, [-1, -1], batch_size=8, shuffle=True):
        facts = batch["fact"].n_id[: batch["fact"].batch_size]
        count = batch["entity"].num_sampled_nodes[0]
        seeds = batch["entity"].n_id[:count]
        assert set(seeds.tolist()) == {e for _, _, e in slots_of(kb, facts.tolist())}
        assert batch[FILLS].num_sampled_edges[0] == kb.arity[facts.numpy()].sum()
        assert slots(batch, FILLS) == slots_of(kb, batch["fact"].n_id.tolist())
        assert_close(batch["entity"].y, 2 * batch["entity"].n_id)
        assert_close(encoder(batch)[:count], encoder(data, facts)[seeds])
        seen += facts.tolist()
    assert sorted(seen) == list(range(30))


@pytest.mark.parametrize("workers", [0, 1])
def test_the_loader_takes_entities(workers):
    kb = random_kb()
    data, mask = kb.to_hetero_data(), torch.arange(12) % 3 == 0
    options = {"batch_size": 4, "num_workers": workers, "transform": lambda batch: [batch]}
    ((batch,),) = FactNeighborLoader(data, [2], ("entity", mask), **options)
    assert batch["entity"].n_id[: batch["entity"].batch_size].tolist() == [0, 3, 6, 9]
    assert batch[HAS].edge_index[1].tolist() == [0, 0, 1, 1, 2, 2, 3, 3]
    roles = [len(set(kb.role[kb.entity == e])) for e in (0, 3, 6, 9)]
    assert batch[HAS].edge_weight[::2].tolist() == [count / 2 for count in roles]
    assert KnowledgeBase.from_hetero_data(batch, kb.vocabulary).among(kb).all()


def test_nothing_to_sample():
    kb = random_kb()
    assert FactNeighborSampler(kb, [2]).sample([]).num_nodes == 0
    alone = FactNeighborSampler(kb.select(slice(0)), [2, 2]).sample([4])
    encoder = FactGraphEncoder(kb.num_entities, kb.num_roles, 8, 2)
    assert_close(encoder(alone), encoder.inputs.weight[[4]])


def test_mistakes_show_their_values():
    kb = random_kb()
    sampler, data = FactNeighborSampler(kb, [2]), kb.to_hetero_data()
    with pytest.raises(InputError, match="entity ids from 3 to 12, not from 0 to 11"):
        sampler.sample([3, 12])
    with pytest.raises(InputError, match="a row of fact ids, not bool"):
        sampler.sample([3], np.ones(len(kb), bool))
    with pytest.raises(InputError, match=r"for each hop, not \[-2\]"):
        FactNeighborSampler(kb, [-2])
    data[HAS].role = data[HAS].role.flip(0)
    with pytest.raises(InputError, match="fills edges reversed"):
        FactNeighborLoader(data, [2])
