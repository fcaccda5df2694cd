"""A GPU gives what a CPU gives."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import WITH_VECTORS
from torch.testing import assert_close
from torch_geometric.nn import RGCNConv
from triples import random_triples

import torch_nary as tn
from torch_nary import models
from torch_nary.ops import Shard
from torch_nary.train.run import Run
from torch_nary.train.step import Step

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
TRIPLES = random_triples(facts=600, entities=90).split()


@pytest.fixture(autouse=True, params=["0", "1"], ids=["pytorch", "triton"])
def triton(request, monkeypatch):
    monkeypatch.setenv("TORCH_NARY_TRITON", request.param)
    return request.param == "1"


def close(a, b):
    a, b = (t.to_dense().cpu() for t in (a, b))
    assert_close(a, b, rtol=0, atol=1e-3 * b.abs().max().item() + 1e-7)


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("name", WITH_VECTORS)
def test_a_step_has_the_gradients_of_a_cpu(name, shared):
    model, settings = models.build(name, TRIPLES[0], 24)
    settings = replace(settings, negatives=20, hard_negatives=0, partial_queries=0, bfloat16=False)
    settings = replace(settings, shared_negatives=shared)
    model = model.members[0].eval()  # Devices draw different random numbers.
    if name == "correlate":
        model.loss = model.loss.combined
    results = []
    for own in (deepcopy(model).cuda(), model):
        loss = Step(own, TRIPLES[0], settings, np.random.default_rng(0))(np.arange(100))
        results.append([loss, *(p.grad for p in own.parameters())])
    for a, b in zip(*results, strict=True):
        assert (a is None and b is None) or close(a, b) is None


@pytest.mark.parametrize("name", WITH_VECTORS)
def test_a_model_learns_and_then_ranks_as_on_a_cpu(name, tmp_path):
    predictor = tn.fit(*TRIPLES, model=name, dim=24, epochs=4, device="cuda", progress=False)
    history = predictor.record["history"]
    assert history[-1]["loss"] < history[0]["loss"]
    predictor.save(tmp_path)
    ranks = tn.load(tmp_path).evaluate().ranks
    assert np.mean(predictor.evaluate().ranks != ranks) < 0.03


@pytest.mark.parametrize("optimizer", ["adam", "row-adam"])
@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("name", ["triplere-v2", "transe", "rotate", "complex", "autosf"])
def test_replayed_steps_equal_eager_ones(name, shared, optimizer, triton):
    if not triton:
        pytest.skip("only steps with the kernels are replayed")

    def losses(replay):
        torch.manual_seed(0)
        model, settings = models.ogb_model("ogbl-wikikg2", name, TRIPLES[0], 24)
        model = tn.Model(tn.nn.LookupEncoder(90, 24), model.head, model.loss).cuda()
        changes = {"negatives": 5, "shared_negatives": shared, "optimizer": optimizer, "lr": 0.01}
        run = Run.on_facts(model, TRIPLES[0], None, replace(settings, **changes), 0, Shard())
        run.objective._replay = run.objective._replay if replay else None
        for _ in range(40):
            run.step()
        assert not replay or run.objective._replay._recordings
        return torch.tensor(run._losses)

    close(losses(replay=True), losses(replay=False))


def test_a_predictor_answers_as_on_a_cpu(cast, tmp_path):
    tn.fit(*cast, epochs=3, device="cuda", progress=False).save(tmp_path)
    table = tn.datasets.EXAMPLE.read_text("utf-8").splitlines()
    (tmp_path / "blank.csv").write_text(f"{table[0]}\n,{table[1].partition(',')[2]}", "utf-8")
    (tmp_path / "more.csv").write_text(f"{table[0]}\nNew,{table[1].partition(',')[2]}", "utf-8")

    def answers(device):
        predictor = tn.load(tmp_path, device=device)
        predictor.add_facts(predictor.read(tmp_path / "more.csv"))
        return [
            predictor.predict("cast", "actor", {"film": "Harbour Lights"}).probability,
            predictor.complete(tmp_path / "blank.csv").iloc[:, -2],
            predictor.similar("Harbour Lights").similarity,
            predictor.classify(cast[2]).score,
            predictor.audit().plausibility,
            predictor.fact_vectors(cast[2]).cpu(),
            predictor.vectors().x0,
            [predictor.evaluate_relations()["mrr"], predictor.calibration()[:, 0].mean()],
        ]

    for a, b in zip(answers("cuda"), answers("cpu"), strict=True):
        np.testing.assert_allclose(np.asarray(a), np.asarray(b), atol=5e-3, rtol=1e-2)


def test_sampled_neighbourhoods_and_checkpoints(cast, tmp_path):
    options = {"neighbors": 3, "optimizer": "row-adam", "checkpoint": tmp_path, "epochs": 3}
    first, again = (
        tn.fit(*cast, model="correlate", device="cuda", progress=False, **options) for _ in range(2)
    )
    assert first.record["history"][-1]["loss"] < first.record["history"][0]["loss"]
    assert_close(first.model.state_dict(), again.model.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize("aggr", ["mean", "sum", "max"])
@pytest.mark.parametrize("kind", [{}, {"num_bases": 3}, {"num_blocks": 4}])
def test_the_conv_equals_rgcn_conv(kind, aggr):
    ours, peer = (conv(20, 136, 7, aggr=aggr, **kind).cuda() for conv in (tn.nn.RoleConv, RGCNConv))
    ours.load_state_dict(peer.state_dict())
    x, grad = torch.randn(300, 20).cuda().requires_grad_(), torch.randn(300, 136).cuda()
    edges = torch.randint(300, (2, 2000)).cuda(), torch.randint(6, (2000,)).cuda()
    for _ in range(2):  # The second time, the edges have changed in place.
        results = []
        for layer in (ours, peer):
            out = layer(x, *edges)
            results.append([out, *torch.autograd.grad(out, [x, layer.weight, layer.root], grad)])
        for a, b in zip(*results, strict=True):
            close(a, b)
        edges[0][0, :500] = 0


def test_the_conv_takes_edge_weights_autocast_and_compilation():
    layer, x = tn.nn.RoleConv(16, 16, 5, num_bases=2), torch.randn(50, 16)
    inputs = (x, torch.randint(50, (2, 300)), torch.randint(5, (300,)), torch.rand(300).round())

    def run(layer, device):
        *rest, weight = (t.to(device).clone() for t in inputs)
        out = layer.to(device)(*rest, weight.requires_grad_())
        return out, *torch.autograd.grad(out.square().sum(), [weight, *layer.parameters()])

    expected = run(layer, "cpu")
    for variant in (layer, torch.compile(layer, backend="aot_eager", fullgraph=True)):
        for a, b in zip(run(variant, "cuda"), expected, strict=True):
            close(a, b)
    with torch.autocast("cuda", torch.bfloat16):
        assert_close(run(layer, "cuda")[0].float().cpu(), expected[0], atol=0.1, rtol=0.05)


def test_the_conditioned_network_has_the_gradients_of_a_cpu():
    kb, results = TRIPLES[0].unique(), []
    graphs = tn.loader.SubgraphSampler(kb)(tn.data.QueryBatch.of_slots(kb, np.arange(16)), True)
    torch.nn.init.normal_((net := tn.nn.HCNet(kb.num_roles, num_layers=3)).out)
    for device, own in (("cuda", deepcopy(net).cuda()), ("cpu", net)):
        (scores := own(graphs.to(device))).logsumexp(0).backward()
        results.append([scores, *(p.grad for p in own.parameters())])
    for a, b in zip(*results, strict=True):
        close(a, b)
