"""The wall time to each peer's own best valid MRR on CoDEx-M, at one width.

    python benchmarks/race.py [--keep runs/race]

`speed.py` runs this too. Each peer's curve is kept, so a second call times only our side.
"""

import argparse
import itertools
import json
from functools import partial
from pathlib import Path

import numpy as np
import torch
from harness import header, isolated, row, timed
from peers.learners import DIM, LEARNERS

import torch_nary as tn
from torch_nary import nn
from torch_nary.data import KnownAnswers
from torch_nary.evaluate import EmbeddingScorer, rank_slots

SECONDS, PATIENCE = 120, 6  # A peer stops then, or after this many validations without a gain.
CLOSE = 0.002  # A peer's clock stops as soon as it is this close to its best.
EPOCHS = (2, 3, 4, 6, 8, 11, 15, 20, 30)
QUICK = {"optimizer": "row-adam", "open_slots": "uniform", "batch_size": 1024, "progress": False}


class Borrowed(nn.BinaryHead):
    """A peer's formula, so that one evaluator ranks for all."""

    def __init__(self, link):
        super().__init__()
        self.link = link


def course():
    """The training triples, and the filtered MRR of a head and its entities on valid."""
    torch.manual_seed(0)
    train, valid, _ = tn.datasets.load("codex-m")
    known, sample = KnownAnswers(train, valid), valid.select(slice(None, None, 4))

    @torch.no_grad()
    def mrr(head, x):
        return float(
            np.mean(1 / rank_slots(EmbeddingScorer(head, x, train.vocabulary), sample, known))
        )

    return train, mrr


def peer_curve(peer, name, seconds=SECONDS, **options):
    """Pairs of the seconds of training so far and the MRR, at growing intervals."""
    train, mrr = course()
    learner = LEARNERS[peer][0](name, train, **options)
    triples = torch.tensor(np.stack([train.entity[::2], train.relation, train.entity[1::2]]))
    epochs = (triples[:, torch.randperm(len(train))] for _ in itertools.count())
    batches = (batch for epoch in epochs for batch in epoch.split(learner.batch_size, 1))
    curve, spent = [], 0.0
    while spent < seconds and (not curve or np.argmax([m for _, m in curve][::-1]) < PATIENCE):
        until = min(spent + max(1, spent / 6), seconds)
        while spent < until:
            spent += timed(lambda: learner.step(*next(batches).contiguous()))[0]
        curve.append((spent, mrr(Borrowed(learner.link), learner.entities())))
    return curve


def quick_fit(name, kb, **length):
    """Our side's settings for short runs. Like the peers', they were chosen on valid."""
    torch.manual_seed(0)
    if name == "distmult":
        head, loss, lr, negatives = nn.DistMult(kb.num_relations, DIM), nn.SoftmaxLoss(), 0.03, 128
        torch.nn.init.normal_(head.relation.weight, std=0.3)
    elif name == "transe":
        head = nn.TransE(kb.num_relations, DIM, gamma=4.5, unit=False)
        loss, lr, negatives = nn.SelfAdversarialLoss(), 0.003, 64
    else:
        head = nn.TripleRE(kb.num_relations, kb.num_roles, DIM, gamma=3.0)
        loss, lr, negatives = nn.SelfAdversarialLoss(0.7), 0.008, 64
    model = tn.Model(nn.LookupEncoder(kb.num_entities, DIM, std=0.03), head, loss)
    return tn.fit(kb, model=model, lr=lr, negatives=negatives, **QUICK, **length)


def own_curve(name, goal):
    """The same for whole fits with more and more epochs, until one reaches ``goal``."""
    (train, mrr), curve = course(), []
    quick_fit(name, train, steps=1)  # Loads the compiled kernels.
    for epochs in EPOCHS:
        seconds, predictor = timed(partial(quick_fit, name, train, epochs=epochs))
        curve.append((seconds, mrr(predictor.model.head, predictor.entity_vectors)))
        if curve[-1][1] >= goal:
            break
    return curve


def kept_curve(folder, peer, name):
    if not (path := folder / f"{peer}-{name}.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(isolated(peer_curve, peer, name, seconds=2 * SECONDS)))
    return json.loads(path.read_text())


def races(folder):
    """Each model and peer, the peer's best MRR, and the seconds that it and we take to that."""
    for name in LEARNERS["PyKEEN"][1]:
        peers = [peer for peer, (_, names) in LEARNERS.items() if name in names]
        curves = {peer: kept_curve(folder, peer, name) for peer in peers}
        goals = {peer: max(mrr for _, mrr in curve) for peer, curve in curves.items()}
        ours = isolated(own_curve, name, max(goals.values()), seconds=3600)
        for peer, goal in goals.items():
            yield name, peer, goal, reached(curves[peer], goal - CLOSE), reached(ours, goal)


def reached(curve, goal):
    return next((seconds for seconds, mrr in curve if mrr >= goal), float("inf"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, default=Path("runs/race"))
    header("model", "peer", "its best MRR", "its time", "ours", "speed-up")
    for name, peer, goal, theirs, ours in races(parser.parse_args().keep):
        row([name, peer, f"{goal:.3f}", f"{theirs:.0f} s", f"{ours:.1f} s", f"{theirs / ours:.1f}"])
