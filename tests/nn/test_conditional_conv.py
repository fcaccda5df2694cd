"""``ConditionalConv`` against its equation, written a slot at a time."""

from itertools import combinations

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import random_kb
from torch.testing import assert_close
from torch_geometric.explain import Explainer, GNNExplainer

import torch_nary as tn
from torch_nary.data import QueryBatch
from torch_nary.loader import SubgraphSampler
from torch_nary.ops import cpu
from torch_nary.ops.cpu.fact_messages import independent_parts


def naive(conv, x, edge_index, role, query, batch, weight):
    entity, fact = edge_index.tolist()
    send, receive = conv.send + conv.shared[0], conv.receive + conv.shared[1]
    sent = [weight[s] * send[role[s]] * x[e] for s, e in enumerate(entity)]
    rows = []
    for i in range(len(x)):
        message = torch.zeros_like(x[i])
        for s in (s for s, e in enumerate(entity) if e == i):
            others = [sent[t] for t, f in enumerate(fact) if f == fact[s] and t != s]
            total = sum(others) + sum(a * b for a, b in combinations(others, 2))
            message = message + weight[s] * receive[role[s]] * total
        gate, shift = (query[batch[i]] @ conv.condition).chunk(2)
        z = torch.cat([x[i], (1 + gate) * message]) @ conv.weight + shift + conv.bias
        rows.append(x[i] + F.layer_norm(z, z.shape, conv.norm_weight, conv.norm_bias).relu())
    return torch.stack(rows)


def problem(width=5, entities=37, slots=70, graphs=3):
    """Slots in no order, facts of up to a dozen slots, and entities that repeat in a fact."""
    conv = tn.nn.ConditionalConv(width, 4, query_channels=3)
    for weight in conv.parameters():
        torch.nn.init.normal_(weight, std=0.5)
    batch, fact = torch.arange(entities) * graphs // entities, torch.randint(21, (slots,))
    pools = [(batch == graph).nonzero()[:, 0] for graph in range(graphs)]
    entity = torch.stack([(p := pools[f * graphs // 21])[torch.randint(len(p), ())] for f in fact])
    x, query, weight = (
        torch.randn(s).requires_grad_() for s in ((entities, width), (graphs, 3), slots)
    )
    return conv, [x, torch.stack([entity, fact]), torch.randint(4, (slots,)), query, batch, weight]


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize("width", [5, 32, 41])
def test_values_and_gradients_equal_the_equation(width, fused, monkeypatch):
    if not fused:
        monkeypatch.setattr(cpu, "compiled_for", lambda _: False)
    conv, inputs = problem(width)
    leaves = [*conv.parameters(), *(t for t in inputs if t.requires_grad)]
    ours, expected, pull = conv(*inputs), naive(conv, *inputs), torch.randn(37, width)
    assert_close(ours, expected, atol=2e-4, rtol=2e-4)
    grads = [torch.autograd.grad(out, leaves, pull) for out in (ours, expected)]
    assert_close(*grads, atol=2e-3, rtol=2e-3)


def test_a_slot_of_weight_zero_is_a_deleted_one():
    conv, (x, edge_index, role, query, batch, _) = problem()
    kept = torch.rand(len(role)) < 0.7
    deleted = conv(x, edge_index[:, kept], role[kept], query, batch)
    assert_close(conv(x, edge_index, role, query, batch, kept.float()), deleted)


def test_one_query_needs_no_batch_and_no_slots():
    conv, (x, edge_index, role, query, batch, weight) = problem(graphs=1)
    assert_close(
        conv(x, edge_index.int(), role.int(), query[0]), conv(x, edge_index, role, query, batch)
    )
    none = (edge_index[:, :0], role[:0], query, batch)
    assert_close(conv(x, *none), naive(conv, x, *none, weight))
    assert conv.bfloat16()(x, edge_index, role, query).dtype == torch.bfloat16


@pytest.mark.parametrize(
    ("place", "change", "error", "words"),
    [
        (0, lambda x: x[:, :4], ValueError, "x of the shape"),
        (1, lambda edges: edges + 30, IndexError, "entity ids"),
        (2, lambda role: role - 1, IndexError, "role ids"),
        (2, lambda role: role[1:], ValueError, "role"),
        (2, lambda role: role.float(), TypeError, "integers"),
        (4, lambda batch: batch + 1, IndexError, "3 queries"),
        (4, lambda batch: None, ValueError, "batch="),
    ],
)
def test_bad_input_is_refused(place, change, error, words):
    conv, inputs = problem()
    inputs[place] = change(inputs[place])
    with pytest.raises(error, match=words):
        conv(*inputs)


def test_threads_share_no_entity_and_no_fact():
    entity, fact = (
        np.array([0, 1, 1, 2, 3, 4, 4, 5, 6, 7]),
        np.array([0, 0, 1, 1, 1, 2, 2, 2, 3, 3]),
    )
    assert independent_parts(entity, fact, 2).tolist() == [0, 5, 10]
    assert independent_parts(entity, fact, 3).tolist() == [0, 5, 8, 10]
    assert independent_parts(np.r_[entity[:-1], 0], fact, 3).tolist() == [0, 10, 10, 10]


def test_pygs_explainer_masks_its_slots():
    conv, (x, edge_index, role, query, batch, _) = problem()
    config = {"mode": "regression", "task_level": "node", "return_type": "raw"}
    explainer = Explainer(conv, GNNExplainer(5), "model", config, edge_mask_type="object")
    found = explainer(x.detach(), edge_index, role=role, query=query.detach(), batch=batch)
    assert found.edge_mask.shape == role.shape and found.edge_mask.std() > 0


def test_an_uncapped_network_equals_a_naive_pass_over_the_whole_graph():
    kb = random_kb(facts=14, entities=16).unique()
    net, slots = tn.nn.HCNet(kb.num_roles, channels=6, num_layers=2), np.arange(5)
    torch.nn.init.normal_(net.out)
    graphs = SubgraphSampler(kb, None, None)(queries := QueryBatch.of_slots(kb, slots), True)
    scores = net(graphs)
    for q, slot in enumerate(slots):
        own, shown = graphs.batch == q, kb.fact != kb.fact[slot]
        order = graphs.n_id[own].argsort()
        query, x = net.query.weight[[kb.role[slot]]], net.lift(graphs.x[own][order])
        for v in range(*queries.ptr[q : q + 2]):
            x[queries.entity[v]] += 3 * (net.mark + net.given.weight[queries.role[v]] + query[0])
        edges = torch.tensor(np.stack([kb.entity, kb.fact])[:, shown])
        for conv in net.convs:
            x = naive(conv, x, edges, kb.role[shown], query, [0] * 16, torch.ones(shown.sum()))
        assert_close(scores[own][order], x @ net.out, atol=1e-3, rtol=1e-3)
