"""Filtered test MRR of the named models with their default settings, trained on train only.

    python benchmarks/accuracy.py [--data fb-auto jf17k] [--model correlate ...] [--seeds 3]

"New pairs" is the MRR on the test facts that share their relation and first two entities with no
training fact. "counts" is a baseline that learns nothing: see `count_ranks`.
"""

import argparse
import resource
import time

import numpy as np
import torch
from harness import header, row
from scipy.sparse import csr_array

import torch_nary as tn
from torch_nary.data import KnownAnswers
from torch_nary.loader import QueryLoader
from torch_nary.ops import rank


def new_pairs(train, test):
    """A mask of the test slots whose fact starts unlike any training fact."""

    def starts(kb):
        return zip(kb.relation, kb.entity[kb.ptr[:-1]], kb.entity[kb.ptr[:-1] + 1], strict=True)

    seen = set(starts(train))
    return np.array([start not in seen for start in starts(test)])[test.fact]


def count_ranks(train, valid, test):
    """Ranks a candidate by the training facts in which it fills the open role.

    Each counts 1000 times more for every visible slot of the query that it has too.
    """
    size = (len(train), train.num_roles * train.num_entities)
    slot = train.role * train.num_entities + train.entity
    facts_of = csr_array((np.ones(len(slot)), (train.fact, slot)), size).T.tocsr()
    known, ranks = KnownAnswers(train, valid, test), np.empty(len(test.entity))
    loader = QueryLoader(test, torch.device("cpu"))
    for role in np.unique(test.role):
        fillers = facts_of[role * train.num_entities : (role + 1) * train.num_entities].T
        for batch in loader.batches(np.flatnonzero(test.role == role)):
            visible = (batch.facts.fact, batch.facts.role * train.num_entities + batch.entity)
            shared = (
                csr_array((np.ones(len(batch.entity)), visible), (len(batch.slots), size[1]))
                @ facts_of
            )
            shared.data = 1000 ** shared.data.clip(max=50)
            scores = torch.from_numpy((shared @ fillers).toarray() + fillers.sum(0))
            skip = torch.from_numpy(np.stack(known.others(test, batch.slots)))
            ranks[batch.slots] = rank(scores, batch.answer, skip)
    return ranks


def report(data, model, runs, new, cost):
    ranks = np.array(runs)
    mrr = (1 / ranks).mean(1)
    spread = f" ± {mrr.std(ddof=1):.3f}" if len(runs) > 1 else ""
    figures = ((ranks <= 1).mean(), (ranks <= 10).mean(), (1 / ranks[:, new]).mean())
    row([data, model, f"{mrr.mean():.3f}{spread}", *(f"{f:.3f}" for f in figures), cost])


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", nargs="+", default=["fb-auto", "jf17k"])
parser.add_argument("--model", nargs="+", default=["counts", "distmult", "m-transh", "correlate"])
parser.add_argument("--seeds", type=int, default=3)
args = parser.parse_args()

header("data", "model", "MRR", "hits@1", "hits@10", "new pairs", "fit")
for data in args.data:
    train, valid, test = tn.datasets.load(data)
    new = new_pairs(train, test)
    for model in args.model:
        if model == "counts":
            report(data, model, [count_ranks(train, valid, test)], new, "")
            continue
        runs, seconds = [], []
        for seed in range(args.seeds):
            start = time.perf_counter()
            predictor = tn.fit(train, valid, model=model, seed=seed)
            seconds.append(time.perf_counter() - start)
            runs.append(predictor.evaluate(test).ranks)
        report(data, f"`{model}`", runs, new, f"{np.mean(seconds):.0f} s")
print(f"\nPeak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")
