from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import ENCODERS, HEADS, WITH_VECTORS, as_facts, random_kb
from torch.testing import assert_close
from triples import random_triples

import torch_nary as tn
from torch_nary import nn
from torch_nary.loader.epochs import fact_weights
from torch_nary.models.recipes import ogb_model
from torch_nary.train import Settings
from torch_nary.train.step import Step

QUICK = {"epochs": 10, "passes": 4, "lr": 0.05, "progress": False}


def gain(model, cast, **settings):
    before = tn.Predictor(model, *cast, {}).evaluate()["mrr"]
    return tn.fit(*cast, model=model, **QUICK | settings).evaluate()["mrr"] - before


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("encoder", ENCODERS)
def test_every_encoder_learns_under_every_head(cast, encoder, head):
    assert gain(tn.Model(ENCODERS[encoder](cast[0], 16), HEADS[head](cast[0], 16)), cast) > 0.1


@pytest.mark.parametrize(
    "loss",
    [
        nn.MarginLoss(),
        nn.MarginLoss(4, True),
        nn.BinaryCrossEntropyLoss(),
        nn.SelfAdversarialLoss(),
        nn.JointLoss(),
    ],
    ids=lambda loss: type(loss).__name__,
)
def test_every_loss_learns(cast, loss):
    model = tn.Model(ENCODERS["graph"](cast[0], 16), HEADS["correlate"](cast[0], 16), loss)
    assert gain(model, cast, epochs=20, passes=12, lr=0.03) > 0.1


@pytest.mark.parametrize("name", WITH_VECTORS)
def test_the_seed_decides_the_result(name):
    kb = random_triples(facts=2000, entities=500)  # Enough for kernels to run on several threads.
    state = torch.get_rng_state()
    options = {**QUICK, "epochs": 1, "dim": 32, "negatives": 64}
    options |= {"effort": "quick"} if name == "default" else {}
    first, again, other = (tn.fit(kb, model=name, seed=s, **options).model for s in (1, 1, 2))
    assert_close(first.state_dict(), again.state_dict(), atol=0, rtol=0)
    assert not torch.equal(next(first.parameters()), next(other.parameters()))
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("options", [{}, {"neighbors": 9999, "optimizer": "row-adam"}])
def test_a_step_gives_the_gradient_on_the_graph_without_its_facts(options):
    kb = random_kb(facts=1500)  # More slots than one batch holds.
    model = tn.Model(ENCODERS["graph"](kb, 8), HEADS["distmult"](kb, 8)).double()
    settings = Settings(negatives=None, **options)
    loss = Step(model, kb, settings, np.random.default_rng(0))(np.arange(1000))

    x = model.encoder(kb.select(slice(1000, None)).to_hetero_data())
    supervised = kb.select(slice(1000))
    entity = torch.tensor(supervised.entity)
    facts, visible = as_facts(supervised).open(torch.arange(len(entity)))
    expected = torch.nn.functional.cross_entropy(model.head(x[entity[visible]], facts, x), entity)
    assert loss == pytest.approx(expected.item())
    parameters = list(model.parameters())
    assert_close([p.grad.to_dense() for p in parameters], torch.autograd.grad(expected, parameters))


def test_a_step_on_rows_is_the_papers_loss_and_touches_only_its_rows():
    kb = random_triples(facts=50, entities=400)
    model, settings = ogb_model("ogbl-wikikg2", "triplere-v2", kb, dim=20)
    step = Step(model, kb, replace(settings, negatives=4), np.random.default_rng(0))
    loss, table, head = step(np.arange(9), step=1), model.encoder.weight, model.head

    order = kb.relation[:9].argsort(kind="stable")
    negative = torch.from_numpy(np.random.default_rng(0).integers(400, size=(9, 4)))
    (h, t), r = torch.tensor(kb.entity).view(-1, 2)[order].T, torch.tensor(kb.relation[order])
    x = F.normalize(table)
    target = x[h] * (head.role(2 * r) + 1) + head.translation(r)
    tails = x[torch.column_stack([t, negative])] * (head.role(2 * r + 1) + 1)[:, None]
    positive, negatives = (6 - (target[:, None] - tails).abs().sum(2)).split([1, 4], 1)
    negatives = (negatives.softmax(1).detach() * F.logsigmoid(-negatives)).sum(1)
    weight = torch.from_numpy(fact_weights(kb)[order])
    expected = -(weight * (F.logsigmoid(positive[:, 0]) + negatives)).sum() / weight.sum() / 2
    assert loss == pytest.approx(expected.item(), rel=1e-5)
    assert table.grad.indices()[0].tolist() == torch.cat([h, t, *negative]).unique().tolist()
    parameters = list(model.parameters())
    assert_close([p.grad.to_dense() for p in parameters], torch.autograd.grad(expected, parameters))


def test_early_stopping_keeps_the_best_weights():
    train, valid, _ = random_kb(facts=300, entities=30).split(0.3, 0)  # Nothing to generalise from.
    predictor = tn.fit(train, valid, model="distmult", patience=2, **{**QUICK, "epochs": 20})
    curve = [epoch["valid_mrr"] for epoch in predictor.record["history"]]
    assert len(curve) == np.argmax(curve) + 3 < 20
    assert predictor.evaluate(valid)["mrr"] == pytest.approx(max(curve))


def test_valid_facts_that_are_trained_on_do_not_count(cast):
    curves = [
        [
            e["valid_mrr"]
            for e in tn.fit(cast[0], valid, model="distmult", **QUICK).record["history"]
        ]
        for valid in (cast[1], cast[1].joined(cast[0]))
    ]
    assert curves[0] == curves[1]


def test_a_time_budget_ends_the_run(cast):
    predictor = tn.fit(*cast, epochs=10**6, time_budget=0.2, progress=False)
    assert "valid_mrr" in predictor.record["history"][-1]


def test_a_loss_that_is_not_a_number_is_an_error(cast):
    with pytest.raises(tn.DivergenceError, match=r"epoch 1, step \d+.*learning rate"):
        tn.fit(*cast, model="distmult", lr=1e20, progress=False)


def test_progress_goes_to_standard_error(cast, capsys):
    tn.fit(*cast, epochs=2, dim=8)
    out, err = capsys.readouterr()
    assert out == ""
    assert "epoch 2" in err
    assert "valid MRR" in err
    assert "left" in err


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"model": "corelate"}, "Did you mean 'correlate'"),
        ({"epoch": 3}, "Did you mean 'epochs'"),
        ({"epochs": 0}, "epochs must be above 0"),
        ({"loss": "margin"}, "loss a torch_nary.nn.Loss"),
        ({"valid": 0.1}, "valid must be a KnowledgeBase, not a float"),
        ({"dim": 0}, "dim=0"),
        ({"device": "gpu"}, "device 'gpu'"),
        ({"model": tn.Model(nn.LookupEncoder(3, 4), nn.DistMult(1, 4))}, "vectors for 3 entities"),
    ],
)
def test_mistakes(cast, options, problem):
    with pytest.raises(tn.InputError, match=problem):
        tn.fit(**{"train": cast[0]} | options)
