"""One training step of TripleRE-v2: 512 facts, 128 negatives each, width 200.

    python benchmarks/step.py [--device cuda]

A step draws its negatives, scores, goes backward and updates the weights. Every contender runs in
its own process. The losses of ours and of plain PyTorch are checked equal in the tests.
"""

import argparse
import itertools
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from harness import header, isolated, measure, row

from torch_nary.data import KnowledgeBase, Role, Vocabulary
from torch_nary.models.recipes import ogb_model
from torch_nary.ops import Shard
from torch_nary.train.run import Run

BATCH, NEGATIVES, DIM, RELATIONS, FACTS = 512, 128, 200, 237, 272_384


def triples(entities):
    rng = np.random.default_rng(0)
    return rng.integers([entities, RELATIONS, entities], size=(FACTS, 3))


def ours(entities, device, shared=False):
    h, r, t = triples(entities).T
    roles = tuple(Role(name, i) for i in range(RELATIONS) for name in ("subject", "object"))
    relations, labels = (tuple(map(str, range(n))) for n in (RELATIONS, entities))
    words = Vocabulary("statements", relations, roles, ("entity",), labels, (0,) * entities)
    slots = ((2 * r[:, None] + [0, 1]).ravel(), np.column_stack([h, t]).ravel())
    kb = KnowledgeBase(words, r, np.arange(0, 2 * FACTS + 1, 2), *slots)
    model, settings = ogb_model("ogbl-wikikg2", "triplere-v2", kb)
    return Run(
        model.to(device), kb, None, replace(settings, shared_negatives=shared), 0, Shard()
    ).step


def plain(entities, device, sparse):
    table = torch.nn.Embedding(entities, DIM, sparse=sparse, device=device)
    relation = torch.nn.Embedding(RELATIONS, 3 * DIM, device=device)
    for weight in (table.weight, relation.weight):
        torch.nn.init.uniform_(weight, -8 / DIM, 8 / DIM)
    fused = {} if sparse else {"fused": True}
    optimizers = [
        (torch.optim.SparseAdam if sparse else torch.optim.Adam)([table.weight], 5e-4, **fused),
        torch.optim.Adam([relation.weight], 5e-4, fused=True),
    ]
    batches = itertools.cycle(torch.from_numpy(triples(entities)).to(device).split(BATCH))

    def step():
        h, r, t = next(batches).T
        negatives = torch.randint(entities, (BATCH, NEGATIVES), device=device)
        # One lookup, so that the table's gradient is built once.
        x = F.normalize(table(torch.column_stack([h, t, negatives])), dim=2)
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

    return step


def pykeen(entities, device):
    from pykeen.losses import NSSALoss
    from pykeen.models import ERModel
    from pykeen.nn.modules import TripleREInteraction
    from pykeen.triples import KGInfo

    model = ERModel(
        triples_factory=KGInfo(entities, RELATIONS, False),
        interaction=TripleREInteraction(u=1.0),
        entity_representations_kwargs={"shape": DIM, "normalizer": F.normalize},
        relation_representations_kwargs=[{"shape": DIM}] * 3,
        random_seed=0,
    ).to(device)
    optimizer, loss = torch.optim.Adam(model.parameters(), 5e-4, fused=True), NSSALoss(6.0)
    batches = itertools.cycle(torch.from_numpy(triples(entities)).to(device).split(BATCH))

    def step():  # Scoring tails by query is several times faster than its training loop's way.
        batch = next(batches)
        negatives = torch.randint(entities, (BATCH, NEGATIVES), device=device)
        scores = model.score_t(batch[:, :2], tails=torch.column_stack([batch[:, 2], negatives]))
        value = loss.process_slcwa_scores(scores[:, :1], scores[:, 1:])
        value.backward()
        optimizer.step()
        optimizer.zero_grad()
        return value.item()

    return step


CONTENDERS = {
    "ours": ours,
    "ours, shared negatives": lambda *args: ours(*args, shared=True),
    "PyTorch, `SparseAdam`": lambda *args: plain(*args, sparse=True),
    "PyTorch, dense Adam": lambda *args: plain(*args, sparse=False),
    "PyKEEN": pykeen,
}


def seconds(name, entities, device):
    return measure(CONTENDERS[name](entities, device))[1]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--entities", type=int, nargs="+", default=[14_541, 2_500_604])
    args = parser.parse_args()
    header("entities", *CONTENDERS, "speed-up over the best")
    for entities in args.entities:
        times = [isolated(seconds, name, entities, args.device) for name in CONTENDERS]
        best = min(time for time in times[2:] if not isinstance(time, str))
        cells = (time if isinstance(time, str) else f"{time * 1e3:,.1f} ms" for time in times)
        row([f"{entities:,}", *cells, f"{best / times[0]:.0f}×"])
