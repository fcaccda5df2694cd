"""RoleConv in the place of RGCNConv on ordinary relational graphs: forward plus backward.

    python benchmarks/drop_in.py [--data fb15k-237 wn18rr] [--width 64]

Both layers get the same weights, with root weight and bias, and their outputs and gradients are
checked equal. Every call gets new edge tensors, so RoleConv plans the graph anew each time.
"""

import argparse

import torch
from harness import header, measure, row
from torch_geometric.nn import RGCNConv

import torch_nary as tn

KINDS = {"full": {}, "4 bases": {"num_bases": 4}, "4 blocks": {"num_blocks": 4}}
SMALL = [(n, 5 * n, relations) for n in (20, 200, 2000) for relations in (1, 3, 10, 100)]


def compare(name, nodes, edge_index, edge_type, width, seconds):
    relations = int(edge_type.max()) + 1
    x, grad = torch.randn(nodes, width, requires_grad=True), torch.randn(nodes, width)
    for label, kind in KINDS.items():
        ours, peer = (conv(width, width, relations, **kind) for conv in (tn.nn.RoleConv, RGCNConv))
        ours.load_state_dict(peer.state_dict())

        def work(layer):
            out = layer(x, edge_index.clone(), edge_type.clone())
            return out, *torch.autograd.grad(out, [x, layer.weight, layer.root], grad)

        for a, b in zip(work(ours), work(peer), strict=True):
            torch.testing.assert_close(a, b, rtol=0, atol=1e-4 * b.abs().max().item())
        times = [measure(lambda layer=layer: work(layer), seconds)[1] for layer in (ours, peer)]
        cells = [f"{time * 1e3:,.2f} ms" for time in times]
        row([name, relations, label, *cells, f"{times[1] / times[0]:.1f}"])


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", nargs="*", default=["fb15k-237", "wn18rr"])
parser.add_argument("--width", type=int, default=64)
args = parser.parse_args()

torch.manual_seed(0)
header("graph", "relations", "weights", "RoleConv", "RGCNConv", "speed-up")
for name in args.data:
    kb = tn.datasets.load(name)[0]
    edges = torch.tensor(kb.entity).view(-1, 2).T.contiguous(), torch.tensor(kb.relation)
    compare(name, kb.num_entities, *edges, args.width, seconds=2)
for nodes, count, relations in SMALL:
    edges = torch.randint(nodes, (2, count)), torch.randperm(count) % relations
    compare(f"{nodes:,} nodes, {count:,} edges", nodes, *edges, args.width, seconds=0.3)
