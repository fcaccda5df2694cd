"""OGB's step of TripleRE-v2: 512 facts, 128 negatives for each, width 200.

A step draws its negatives, scores, goes backward and updates the weights.
"""

import itertools
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from peers.learners import unit

from features import Feature, Job
from features.inputs import Input
from torch_nary.data import KnowledgeBase
from torch_nary.models.recipes import ogb_model
from torch_nary.ops import Shard
from torch_nary.train.run import Run

BATCH, NEGATIVES, DIM = 512, 128, 200


def triples(data):
    bounds = [data.entities, data.relations, data.entities]
    return np.random.default_rng(0).integers(bounds, size=(data.facts, 3))


def batches(data):
    return itertools.cycle(torch.from_numpy(triples(data)).to(data.device).split(BATCH))


def _running(step):
    step()  # The first one allocates the optimiser's state.
    return Job(step)


def ours(data):
    ids = triples(data).T
    kb = KnowledgeBase.from_edge_index(ids[::2], ids[1], data.entities, data.relations)
    model, settings = ogb_model("ogbl-wikikg2", "triplere-v2", kb)
    return _running(Run.on_facts(model.to(data.device), kb, None, settings, 0, Shard()).step)


def plain(data, sparse):
    table = torch.nn.Embedding(data.entities, DIM, sparse=sparse, device=data.device)
    relation = torch.nn.Embedding(data.relations, 3 * DIM, device=data.device)
    for weight in (table.weight, relation.weight):
        torch.nn.init.uniform_(weight, -8 / DIM, 8 / DIM)
    fused = {} if sparse else {"fused": True}
    optimizers = [
        (torch.optim.SparseAdam if sparse else torch.optim.Adam)([table.weight], 5e-4, **fused),
        torch.optim.Adam([relation.weight], 5e-4, fused=True),
    ]
    coming = batches(data)

    def step():
        h, r, t = next(coming).T
        negatives = torch.randint(data.entities, (len(h), NEGATIVES), device=data.device)
        # One lookup, so that the table's gradient is built once.
        x = unit(table(torch.column_stack([h, t, negatives])))
        head, tails = x.split([1, 1 + NEGATIVES], 1)
        r_h, r_m, r_t = relation(r)[:, None].chunk(3, 2)
        scores = 6 - (head * (r_h + 1) + r_m - tails * (r_t + 1)).norm(p=1, dim=2)
        wrong = (scores[:, 1:].detach().softmax(1) * F.logsigmoid(-scores[:, 1:])).sum(1)
        loss = -(F.logsigmoid(scores[:, 0]) + wrong).mean() / 2
        loss.backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
        return loss.item()

    return _running(step)


def pykeen(data):
    from pykeen.losses import NSSALoss
    from pykeen.models import ERModel
    from pykeen.nn.modules import TripleREInteraction
    from pykeen.triples import KGInfo

    model = ERModel(
        triples_factory=KGInfo(data.entities, data.relations, False),
        interaction=TripleREInteraction(u=1.0),
        entity_representations_kwargs={"shape": DIM, "normalizer": unit},
        relation_representations_kwargs=[{"shape": DIM}] * 3,
        random_seed=0,
    ).to(data.device)
    optimizer, loss = torch.optim.Adam(model.parameters(), 5e-4, fused=True), NSSALoss(6.0)
    coming = batches(data)

    def step():  # Scoring tails by query is several times faster than its training loop's way.
        batch = next(coming)
        negatives = torch.randint(data.entities, (len(batch), NEGATIVES), device=data.device)
        scores = model.score_t(batch[:, :2], tails=torch.column_stack([batch[:, 2], negatives]))
        value = loss.process_slcwa_scores(scores[:, :1], scores[:, 1:])
        value.backward()
        optimizer.step()
        optimizer.zero_grad()
        return value.item()

    return _running(step)


_INPUTS = tuple(
    Input(f"{n:,} entities", 532 * BATCH, n, relations=237) for n in (14_541, 2_500_604)
)
_PEERS = {
    "PyTorch, `SparseAdam`": partial(plain, sparse=True),
    "PyTorch, dense Adam": partial(plain, sparse=False),
    "PyKEEN": pykeen,
}
FEATURES = [Feature("OGB's step", _INPUTS, ours, _PEERS, on_gpu=True)]
