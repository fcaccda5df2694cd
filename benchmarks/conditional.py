"""Training queries a second of the query-conditioned network, beside the same in plain PyTorch.

    python benchmarks/conditional.py [--data wn18rr ...] [--nodes 256] [--layers 5]

A step samples 32 subgraphs, and takes them forward, backward and through Adam.
"""

import argparse
from functools import partial
from unittest.mock import patch

import numpy as np
import torch
from harness import header, measure, row
from torch_geometric.utils import softmax

import torch_nary as tn
from torch_nary.ops import cpu

BATCH = 32


def step(net, optimizer, sampler, rng):
    slots = rng.integers(len(sampler.kb.role), size=BATCH)
    queries = tn.data.QueryBatch.of_slots(sampler.kb, slots)
    graphs = sampler(queries, leave_one_out=True)
    right = graphs.n_id == torch.from_numpy(queries.answer)[graphs.batch]
    loss = -softmax(net(graphs), graphs.batch)[right].add(1e-9).log().sum() / BATCH
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", default=["wn18rr", "jf17k", "fb15k-237"])
    parser.add_argument("--nodes", type=int, default=256)
    parser.add_argument("--layers", type=int, default=5)
    args = parser.parse_args()

    header("data", "queries a second", "in plain PyTorch", "ratio")
    for data in args.data:
        kb = tn.datasets.load(data)[0].unique()
        net = tn.nn.HCNet(kb.num_roles, num_layers=args.layers)
        optimizer = torch.optim.Adam(net.parameters(), fused=True)
        sampler = tn.loader.SubgraphSampler(kb, args.nodes)
        (work := partial(step, net, optimizer, sampler, np.random.default_rng(0)))()  # Compiles.
        fused = BATCH / measure(work)
        with patch.object(cpu, "compiled_for", lambda _: False):
            plain = BATCH / measure(work)
        row([data, f"{fused:,.0f}", f"{plain:,.0f}", f"{fused / plain:.1f}×"])
