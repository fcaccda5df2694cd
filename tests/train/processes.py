"""Runs that must end alike in one process and in several. As a script, it writes their results."""

import sys
from pathlib import Path

import numpy as np
import torch

import torch_nary as tn
from torch_nary import nn
from torch_nary.data import KnownAnswers
from torch_nary.data.fixed_negatives import FixedNegativesSplit
from torch_nary.evaluate import EmbeddingScorer, rank_slots
from torch_nary.ops import Shard
from torch_nary.train import ProgressBar, Settings, train
from torch_nary.train.run import Run

OWN = {"shared_negatives": False, "open_slots": "in-turn", "weigh_facts": True}


def results(folder):
    kb, valid, test = tn.read(tn.datasets.EXAMPLE).select(slice(301)).split()
    n, shard, out = kb.num_entities, Shard.current(), {}
    encoders = {
        "sharded": (lambda: nn.ShardedEncoder(n, 8), {"optimizer": "row-adam", **OWN}),
        "dense": (lambda: nn.LookupEncoder(n, 8), {"weight_decay": 0.1}),
        "graph": (lambda: nn.FactGraphEncoder(n, kb.num_roles, 8), {"optimizer": "sgd"}),
        "sampled": (
            lambda: nn.FactGraphEncoder(n, kb.num_roles, 8, inputs=nn.ShardedEncoder(n, 8)),
            {"optimizer": "row-adam", "neighbors": 1000},
        ),
        "node-piece": (lambda: nn.NodePiece(n, kb.num_roles, 8, 9, 2, 2, dropout=0), OWN),
    }
    for name, (encoder, options) in encoders.items():
        torch.manual_seed(0)
        model = tn.Model(encoder(), nn.SlotMixer(1, kb.num_roles, 8), nn.SelfAdversarialLoss())
        settings = Settings(epochs=2, passes=3, negatives=5, checkpoint=folder, **options)
        history = train(model, kb, valid, settings, 0, ProgressBar(False))
        x = model.vectors(kb.to_hetero_data)
        out[name] = [x, model.head.gate.weight.data, [[e["loss"], e["valid_mrr"]] for e in history]]

    # One query a step, so that a process has none.
    tiny = {"dim": 4, "epochs": 1, "open_slots": "in-turn", "progress": False}
    out["idle"] = (
        tn.fit(kb.select(slice(3)), model="pairre", **tiny).entity_vectors.isfinite().all()
    )

    scorer = EmbeddingScorer(model.head, x[shard.own].contiguous(), kb.vocabulary, shard=shard)
    negatives = np.random.default_rng(0).integers(n, size=(len(test.entity), 7))
    fixed = FixedNegativesSplit.of(test, negatives, np.arange(len(negatives)))
    out["ranks"] = [rank_slots(scorer, t, KnownAnswers(kb, t)).tolist() for t in (test, fixed)]
    return out


if __name__ == "__main__":
    folder, step = Path(sys.argv[1]), Run.step

    def failing(run, *wishes):
        if run.schedule.steps == 4:
            raise KeyError
        return step(run, *wishes)

    # The first run is cut off after four steps, and must resume from each process's own file.
    Run.step, Settings.__init__.__defaults__ = failing, (*Settings.__init__.__defaults__[:-1], 0)
    try:
        results(folder)
    except KeyError:
        Run.step = step
    torch.save(results(folder), folder / f"{Shard.current().index}.pt")
