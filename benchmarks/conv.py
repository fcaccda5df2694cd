"""RoleConv beside PyG's and PyKEEN's R-GCN layers: forward plus backward, at width 128.

    python benchmarks/conv.py [--data jf17k fb-auto]

All layers get the same weights and inputs, with no root weight and no bias, which PyKEEN's
decompositions lack. Outputs and input gradients are checked against RoleConv's.
"""

import argparse

import numpy as np
import torch
from harness import added_memory, header, isolated, measure, row
from torch_geometric.nn import FastRGCNConv, RGCNConv

import torch_nary as tn

WIDTH = 128
DECOMPOSITIONS = {"jf17k": {"num_blocks": 16}}  # Other data gets 16 bases.
OPTIONS = {"root_weight": False, "bias": False}
PYG = {"RGCNConv": RGCNConv, "FastRGCNConv": FastRGCNConv}


def pykeen_layer(ours, edge_index, role, targets):
    from pykeen.nn.message_passing import BasesDecomposition, BlockDecomposition

    sizes = {"num_relations": ours.num_roles, "input_dim": WIDTH}
    if ours.num_blocks:
        layer = BlockDecomposition(ours.num_blocks, **sizes)
        weights = [(layer.blocks, ours.weight)]
    else:
        layer = BasesDecomposition(ours.num_bases, **sizes)
        weights = [
            (p, ours.comp if p.shape == ours.comp.shape else ours.weight)
            for p in layer.parameters()
        ]
    for theirs, own in weights:
        theirs.data.copy_(own.view_as(theirs))
    # It is handed the mean's weights, and its one set of nodes is as small as it can be.
    _, pair, count = (edge_index[1] * ours.num_roles + role).unique(False, True, True)
    mean = 1 / count[pair]

    def forward(x):
        x = torch.nn.functional.pad(x, (0, 0, 0, max(0, targets - len(x))))
        # Its adjacency matrix has a row per `source`, so those are the nodes that receive.
        return layer(x, edge_index[1], edge_index[0], role, mean)[:targets]

    return layer, forward


def prepare(contender, graph, kind):
    """One forward and backward pass, as a function that returns the output and the gradient."""
    edge_index, role, roles, sources, targets = graph
    torch.manual_seed(0)
    layer = ours = tn.nn.RoleConv(WIDTH, WIDTH, roles, **kind, **OPTIONS)
    x, grad = torch.randn(sources, WIDTH, requires_grad=True), torch.randn(targets, WIDTH)
    if contender == "PyKEEN":
        layer, forward = pykeen_layer(ours, edge_index, role, targets)
    else:
        if contender in PYG:
            layer = PYG[contender](WIDTH, WIDTH, roles, **kind, **OPTIONS)
            layer.load_state_dict(ours.state_dict())

        def forward(x):
            # The targets' features give only their count.
            return layer((x, grad), edge_index, role)

    def work():
        out = forward(x)
        return out.detach(), torch.autograd.grad(out, [x, *layer.parameters()], grad)[0]

    return work


def run(contender, data, edge_type):
    kb = tn.datasets.load(data)[0]
    graph, kind = kb.to_hetero_data(), DECOMPOSITIONS.get(data, {"num_bases": 16})
    store = graph[edge_type]
    # A tiny graph first, so that loading code counts as neither the layer's time nor its memory.
    prepare(contender, (store.edge_index[:, :50] % 9, store.role[:50], kb.num_roles, 9, 9), kind)()
    work = prepare(contender, (store.edge_index, store.role, kb.num_roles, *store.size()), kind)
    memory = added_memory(work)
    return measure(work)[1], memory, [t[:: len(t) // 500 + 1].numpy() for t in work()]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", default=["jf17k", "fb-auto"])
    names = parser.parse_args().data
    header("data", "direction", "layer", "time", "added memory", "time / RoleConv's")
    for data in names:
        for edge_type, direction in (("fills", "entity to fact"), ("has", "fact to entity")):
            for contender in ("RoleConv", *PYG, "PyKEEN"):
                result = isolated(run, contender, data, edge_type)
                if isinstance(result, str):
                    row([data, direction, contender, result, "", ""])
                    continue
                seconds, memory, tensors = result
                if contender == "RoleConv":
                    ours, expected = seconds, tensors
                for a, b in zip(tensors, expected, strict=True):
                    np.testing.assert_allclose(a, b, atol=1e-4 * np.abs(b).max())
                figures = (
                    f"{seconds * 1e3:,.1f} ms",
                    f"{memory / 1e6:,.0f} MB",
                    f"{seconds / ours:.1f}",
                )
                row([data, direction, contender, *figures])
