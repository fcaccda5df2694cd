import numpy as np
import pytest
import torch
from helpers import as_ids, random_kb
from torch.testing import assert_close

import torch_nary as tn
from torch_nary.loader import FactNeighborSampler
from torch_nary.nn import FactGraphEncoder, FeatureEncoder, LookupEncoder


@pytest.mark.parametrize("aggr", ["mean", "degree", "sum", "median"])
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


def test_a_sample_touches_only_its_rows_and_hides_by_the_full_graphs_ids():
    kb = random_kb(entities=60)
    encoder, seeds = FactGraphEncoder(60, kb.num_roles, 8), kb.entity[-3:].copy()
    data = FactNeighborSampler(kb, [-1]).sample(seeds)
    n_id, hidden = data["entity"].n_id, torch.tensor([len(kb) - 1])
    assert_close(encoder.inputs(data), encoder.inputs.weight[n_id])
    rows = encoder.inputs.weight.detach()[n_id].requires_grad_()
    out = encoder.propagate(rows, data, hidden)[:3]
    out.sum().backward()
    assert encoder.inputs.weight.grad is None
    with pytest.raises(ValueError, match="sampled entities, not 60"):
        encoder.propagate(encoder.inputs.weight, data)

    expected = encoder(kb.to_hetero_data(), hidden)[seeds]
    expected.sum().backward()
    assert_close((out, rows.grad), (expected, encoder.inputs.weight.grad[n_id]))


def test_features_come_from_the_graph_or_else_from_the_encoder():
    kb, features = random_kb(entities=60), torch.randn(60, 5)
    encoder, data = FeatureEncoder(5, 8, LookupEncoder(60, 8)), kb.to_hetero_data()
    expected = features @ encoder.linear.weight.T + encoder.linear.bias + encoder.base.weight
    with pytest.raises(ValueError, match="no features"):
        encoder(data)
    data["entity"].x = features
    assert_close(encoder(data), expected)

    encoder.set_features(features.double().numpy())
    sample = FactNeighborSampler(kb, [1]).sample([7, 2])
    assert_close((encoder(), encoder(sample)), (expected, expected[sample["entity"].n_id]))
    with pytest.raises(ValueError, match=r"\[entities, 5\], not \[5, 60\]"):
        encoder.set_features(features.T)
    with pytest.raises(ValueError, match="entity 3 are not all finite"):
        encoder.set_features(features.index_fill(0, torch.tensor(3), torch.nan))


@pytest.mark.parametrize("graph", [False, True])
def test_features_rank_entities_unseen_in_training_and_are_saved(graph, tmp_path):
    # Entities 0 to 7 are classes, and each other one belongs to the class that its features show.
    member = torch.arange(8, 168)
    kb = tn.KnowledgeBase.from_edge_index(torch.stack([member, member % 8]), member * 0)
    kind = torch.cat([torch.arange(8), 8 + member % 8])
    encoder = FeatureEncoder(16, 16).set_features(torch.eye(16)[kind] + 0.05 * torch.randn(168, 16))
    if graph:
        encoder = FactGraphEncoder(168, 2, 16, inputs=encoder)
    model = tn.Model(encoder, tn.nn.SlotMixer(1, 2, 16))
    fitted = tn.fit(kb.select(slice(120)), model=model, epochs=6, lr=0.03, progress=False)
    ranks = fitted.evaluate(kb.select(slice(120, None))).ranks
    assert (ranks[1::2] == 1).all()

    fitted.save(tmp_path)
    assert_close(tn.load(tmp_path).entity_vectors, fitted.entity_vectors)


@pytest.mark.parametrize(
    "options",
    [{"num_blocks": 2}, {"num_bases": 2, "aggr": "degree"}, {"aggr": "sum"}, {"aggr": "median"}],
)
def test_a_pass_in_parts_equals_the_whole_one(options, monkeypatch):
    kb, hidden = random_kb(), torch.tensor([3, 4, 20])
    encoder = tn.nn.FactGraphEncoder(kb.num_entities, kb.num_roles, 4, 2, **options).double()
    expected = [encoder(kb.to_hetero_data(), facts) for facts in (None, hidden)]
    monkeypatch.setattr("torch_nary.nn.fact_graph._SLOTS", 17)
    with torch.no_grad():
        assert_close([encoder(kb.to_hetero_data(), facts) for facts in (None, hidden)], expected)
