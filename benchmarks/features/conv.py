"""RoleConv beside PyG's and PyKEEN's R-GCN layers: forward plus backward, with equal weights."""

from functools import partial

import torch
from torch_geometric.nn import FastRGCNConv, RGCNConv

import torch_nary as tn
from features import Feature, Job
from features.inputs import SHAPES, SIZES, WIDTHS, Input

_BARE = {"root_weight": False, "bias": False}  # PyKEEN's decompositions have neither.
_NAMED = (Input("JF17K", benchmark="jf17k"), Input("FB-AUTO", benchmark="fb-auto"))
_TRIPLES = (Input("FB15k-237", benchmark="fb15k-237"), Input("WN18RR", benchmark="wn18rr"))


def pykeen_layer(ours, edge_index, role, targets):
    from pykeen.nn.message_passing import BasesDecomposition, BlockDecomposition

    sizes = {"num_relations": ours.num_roles, "input_dim": ours.in_channels}
    if ours.num_blocks:
        layer = BlockDecomposition(ours.num_blocks, **sizes).to(role.device)
        weights = [(layer.blocks, ours.weight)]
    else:
        layer = BasesDecomposition(ours.num_bases, **sizes).to(role.device)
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


def both_passes(layer, forward, x, grad):
    def work():
        out = forward(x)
        return out.detach(), torch.autograd.grad(out, [x, *layer.parameters()], grad)[0]

    return Job(work)


def like(ours, conv, **options):
    layer = conv(ours.in_channels, ours.out_channels, ours.num_roles, **options)
    layer.load_state_dict(ours.state_dict())
    return layer.to(ours.weight.device)


def on_facts(conv, edges, data):
    """Width 128, with 16 bases on FB-AUTO, and otherwise blocks: 16, or as the width allows."""
    kb, dim = data.kb(), data.dim or 128
    whole = kb.to_hetero_data().to(data.device)
    store, sizes = whole[edges], whole[edges].size()
    blocks = {128: 16, 25: 5, 1000: 125}[dim]
    kind = {"num_bases": 16} if data.benchmark == "fb-auto" else {"num_blocks": blocks}
    ours = tn.nn.RoleConv(dim, dim, kb.num_roles, **kind, **_BARE).to(data.device)
    x, grad = (torch.randn(count, dim).to(data.device) for count in sizes)
    graph = (store.edge_index, store.role)
    if conv == "PyKEEN":
        return both_passes(*pykeen_layer(ours, *graph, len(grad)), x.requires_grad_(), grad)
    layer = like(ours, conv, **kind, **_BARE)
    # The targets' features give only their count.
    return both_passes(layer, lambda x: layer((x, grad), *graph), x.requires_grad_(), grad)


def drop_in(conv, data):
    """Full weights of width 64, on a graph of triples whose edges are new in every call."""
    kb, dim = data.triples().kb(), data.dim or 64
    x, grad = torch.randn(2, kb.num_entities, dim).to(data.device)
    layer = like(tn.nn.RoleConv(dim, dim, kb.num_relations).to(data.device), conv)
    ends, kinds = torch.tensor(kb.entity).view(-1, 2).T.contiguous(), torch.tensor(kb.relation)
    ends, kinds = ends.to(data.device), kinds.to(data.device)
    return both_passes(
        layer, lambda x: layer(x, ends.clone(), kinds.clone()), x.requires_grad_(), grad
    )


def feature(name, inputs, job, **more):
    peers = {"`RGCNConv`": RGCNConv, "`FastRGCNConv`": FastRGCNConv, **more}
    peers = {label: partial(job, conv) for label, conv in peers.items()}
    return Feature(name, inputs, partial(job, tn.nn.RoleConv), peers, equal=True, on_gpu=True)


_ALL = (*SIZES, *SHAPES, *WIDTHS)
FEATURES = [
    feature(name, (*_ALL, *_NAMED), lambda c, data, e=edges: on_facts(c, e, data), PyKEEN="PyKEEN")
    for edges, name in (("fills", "conv, entity to fact"), ("has", "conv, fact to entity"))
]
FEATURES += [feature("conv, new edges", (*(d for d in _ALL if d.arity < 60), *_TRIPLES), drop_in)]
