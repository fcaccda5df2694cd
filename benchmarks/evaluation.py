"""A whole filtered evaluation beside the bare scoring that it cannot do without.

    python benchmarks/evaluation.py [--data fb15k-237 jf17k] [--dim 200]

Ours is `Predictor.evaluate` on all test facts: building the filter, the queries, the ranks and
the breakdowns. The peers only score random queries against as many candidates, at their best
batch size.
"""

import argparse

import torch
from harness import header, measure, row

import torch_nary as tn
from torch_nary import models
from torch_nary.ops import l1_distance, product


def best_rate(score, x):
    """Queries per second, at the best of some batch sizes."""
    rates = []
    for size in (128, 256, 1024):
        queries, out = torch.randn(size, x.size(1)), torch.empty(size, len(x))
        rates.append(size / measure(lambda q=queries, out=out: score(q, x, out), seconds=1)[1])
    return max(rates)


PEERS = {
    "torch.cdist": lambda q, x, out: torch.cdist(q, x, p=1),
    "torch.mm": lambda q, x, out: torch.mm(q, x.T, out=out),
    "oneDNN product": lambda q, x, out: product(q, x),
}
CASES = {
    "triplere-v2": ["torch.cdist"],
    "distmult": ["torch.mm", "oneDNN product"],
    "m-transh": ["torch.mm"],
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", nargs="+", default=["fb15k-237", "jf17k"])
parser.add_argument("--dim", type=int, default=200)
args = parser.parse_args()

header("data", "model", "queries/s", "bare peer", "its queries/s", "ours / peer")
for data in args.data:
    splits = tn.datasets.load(data)
    x = torch.randn(splits[0].num_entities, args.dim)
    q = x[:128]
    torch.testing.assert_close(
        l1_distance(torch.ones_like(q), -q, x), torch.cdist(q, x, p=1), atol=1e-2, rtol=0
    )
    torch.testing.assert_close(product(q, x), q @ x.T, atol=1e-2, rtol=0)
    rates = {name: best_rate(score, x) for name, score in PEERS.items()}
    for name, peers in CASES.items():
        predictor = tn.Predictor(models.build(name, splits[0], args.dim)[0], *splits, {})
        rate = len(splits[2].entity) / measure(predictor.evaluate)[1]
        for peer in peers:
            row(
                [
                    data,
                    name,
                    f"{rate:,.0f}",
                    peer,
                    f"{rates[peer]:,.0f}",
                    f"{rate / rates[peer]:.2f}",
                ]
            )
