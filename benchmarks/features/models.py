"""An epoch and a filtered evaluation of every named model, with its own settings.

An epoch is timed by its steps. Its limit is the three matrix products between its queries and their
negatives, and an evaluation's is the one between its queries and all entities.
"""

from functools import partial

import torch
from peers import libraries, plain

import torch_nary as tn
from features import Feature, Job
from features.inputs import SHAPES, SIZES, WIDTHS, Input
from torch_nary import models
from torch_nary.ops import Shard, product
from torch_nary.train.run import Run

# The others share their kernels with one of these.
_ON_SHAPES = ("default", "correlate", "distmult", "m-transh", "triplere-v2", "transr")
_ON_SHAPES += ("triplere-nodepiece",)
_NAMED = (
    Input("FB15k-237", dim=200, benchmark="fb15k-237"),
    Input("JF17K", dim=200, benchmark="jf17k"),
)


def built(name, data):
    """The splits, the model, its settings and its width. A model that has peers gets triples."""
    triples = name in libraries.PYKEEN and data.arity < 60
    splits = (data.triples() if triples else data).splits()
    model, settings = models.build(name, splits[0], data.dim)
    graph = splits[0].select(slice(0)).to_hetero_data
    return splits, model.to(data.device), settings, model.vectors(graph).size(1)


def epoch(name, data):
    (train, *_), model, settings, _ = built(name, data)
    run = Run.on_facts(model.members[0], train, None, settings, 0, Shard())
    return Job(run.step, 1 / run.per_epoch / len(model.members))


def peer_epoch(step, most, name, data):
    (train, *_), _, settings, dim = built(name, data)
    facts = min(settings.batch_size, -(-len(train) // settings.passes), most)
    negatives = min(settings.negatives, train.num_entities)
    return Job(step(name, train, dim, facts, negatives, data.device), facts / len(train))


def products(count, queries, candidates, dim, device):
    a, b = (torch.randn(size, dim, device=device) for size in (min(queries, 1024), candidates))
    a = a[: 256 if len(a) * candidates > 1 << 23 and device == "cpu" else None]
    return Job(partial(product, a, b), len(a) / queries / count)


def epoch_limit(name, data):
    (train, *_), _, settings, dim = built(name, data)
    return products(
        3, len(train.role), min(settings.negatives, train.num_entities), dim, data.device
    )


def evaluation(name, data):
    splits, model, _, _ = built(name, data)
    return Job(lambda: tn.Predictor(model, *splits, {}).evaluate())


def evaluation_limit(name, data):
    (_, _, test), _, _, dim = built(name, data)
    return products(1, len(test.role), test.num_entities, dim, data.device)


def cdist(name, data):
    if not data.benchmark:
        return None
    (_, _, test), _, _, dim = built(name, data)
    a, b = (torch.randn(n, dim, device=data.device) for n in (256, test.num_entities))
    return Job(partial(torch.cdist, a, b, p=1), len(a) / len(test.role))


def plain_evaluation(name, data):
    splits, _, _, dim = built(name, data)
    return Job(plain.evaluation(name, splits, dim, data.device))


def library_evaluation(evaluate, name, data):
    splits, _, _, dim = built(name, data)
    most = 4096 if data.device != "cpu" else max(4, (1 << 25) // (splits[0].num_entities * dim))
    facts = min(len(splits[2]), most)
    return Job(evaluate(name, splits, dim, facts, data.device), facts / len(splits[2]))


def on_triples(job, name):
    return lambda data: job(name, data) if data.arity < 60 and data.benchmark != "jf17k" else None


def features(name):
    inputs = [*SIZES, *((*SHAPES, *WIDTHS) if name in _ON_SHAPES else ())]
    if name == "transr":
        inputs = [data for data in inputs if data.arity < 60]
    trainers, rankers = {}, {}
    if name in plain.SCORES:
        trainers["PyTorch"] = partial(peer_epoch, plain.step, 1 << 20)
        rankers["PyTorch"] = plain_evaluation
    if name in libraries.PYKEEN:
        trainers["PyKEEN"] = partial(peer_epoch, libraries.pykeen_step, 32)
        rankers["PyKEEN"] = partial(library_evaluation, libraries.pykeen_evaluation)
    if name in libraries.PYG:
        rankers["PyG"] = partial(library_evaluation, libraries.pyg_evaluation)
        rankers["TorchKGE"] = partial(library_evaluation, libraries.torchkge_evaluation)
    trainers, rankers = (
        {k: on_triples(v, name) for k, v in d.items()} for d in (trainers, rankers)
    )
    if name == "triplere-v2":
        rankers["bare `cdist`"] = partial(cdist, name)
    named = _NAMED if name in ("triplere-v2", "distmult") else ()
    for kind, ours, peers, limit, more in (
        ("epoch", epoch, trainers, epoch_limit, ()),
        ("evaluate", evaluation, rankers, evaluation_limit, named),
    ):
        jobs = (partial(ours, name), peers, {"products": partial(limit, name)})
        yield Feature(f"{kind} `{name}`", (*inputs, *more), *jobs, on_gpu=True)


_TRAINED = [name for name in models.MODELS if name not in ("patterns", "hcnet")]
FEATURES = [feature for pair in zip(*map(features, _TRAINED), strict=True) for feature in pair]
