"""The same step and evaluation in PyKEEN, PyG and TorchKGE."""

import torch
import torch.nn.functional as F

from peers.plain import as_triples

# PyKEEN's class for each model, and the width of ours per unit of its `embedding_dim`.
PYKEEN = {
    "distmult": ("DistMult", 1),
    "transe": ("TransE", 1),
    "transh": ("TransH", 1),
    "transr": ("TransR", 1),
    "ntn": ("NTN", 1),
    "rotate": ("RotatE", 2),
    "complex": ("ComplEx", 2),
    "complex-rp": ("ComplEx", 2),
    "autosf": ("AutoSF", 1),
    "pairre": ("PairRE", 1),
    "triplere": ("PairRE", 1),  # It has no TripleRE model, and this is one less its translation.
    "triplere-v2": ("PairRE", 1),
    "triplere-nodepiece": ("PairRE", 1),
}
PYG = {"distmult": ("DistMult", 1), "transe": ("TransE", 1), "complex": ("ComplEx", 2)}
TORCHKGE = {name: (f"{kind}Model", ratio) for name, (kind, ratio) in PYG.items()}


def _pykeen(name, kb, dim, device):
    from pykeen import models
    from pykeen.triples import KGInfo

    (kind, ratio), sizes = PYKEEN[name], KGInfo(kb.num_entities, kb.num_relations, False)
    more = {"transr": {"relation_dim": dim}, "ntn": {"num_slices": 2}}.get(name, {})
    build = getattr(models, kind)
    return build(triples_factory=sizes, embedding_dim=dim // ratio, random_seed=0, **more).to(
        device
    )


def pykeen_step(name, kb, dim, facts, negatives, device):
    """Forward and backward with shared negatives. It is spared the update."""
    model, triples = _pykeen(name, kb, dim, device), as_triples(kb, device)[:facts].repeat(2, 1)

    def work():
        drawn = torch.randint(kb.num_entities, (negatives,), device=device)
        scores = model.score_t(triples[:, :2], tails=drawn)
        F.cross_entropy(scores, torch.zeros_like(triples[:, 0])).backward()
        model.zero_grad()

    return work


def pykeen_evaluation(name, splits, dim, facts, device):
    from pykeen.evaluation import RankBasedEvaluator

    model = _pykeen(name, splits[0], dim, device)
    *known, test = (as_triples(kb, "cpu") for kb in splits)
    scores = 1 << (23 if device == "cpu" else 30)
    options = {"batch_size": max(1, scores // (splits[0].num_entities * dim)), "use_tqdm": False}
    evaluator = RankBasedEvaluator(["mrr"], add_defaults=False)
    return lambda: evaluator.evaluate(
        model, test[:facts], additional_filter_triples=known, **options
    )


def pyg_evaluation(name, splits, dim, facts, device):
    """It filters nothing, and ranks only objects, so it is given each fact twice."""
    from torch_geometric import nn

    (kind, ratio), kb = PYG[name], splits[2]
    model = getattr(nn, kind)(kb.num_entities, kb.num_relations, dim // ratio).to(device)
    triples = as_triples(kb, device)[:facts].repeat(2, 1)
    return lambda: model.test(*triples.T, batch_size=20_000, log=False)


def torchkge_evaluation(name, splits, dim, facts, device):
    import torchkge

    (kind, ratio), kb = TORCHKGE[name], splits[2]
    model = getattr(torchkge, kind)(dim // ratio, kb.num_entities, kb.num_relations).to(device)
    ids = dict(zip(("heads", "relations", "tails"), as_triples(kb, "cpu")[:facts].T, strict=True))
    entities, relations = ({i: i for i in range(n)} for n in (kb.num_entities, kb.num_relations))
    graph = torchkge.KnowledgeGraph(kg=ids, ent2ix=entities, rel2ix=relations)
    return lambda: torchkge.LinkPredictionEvaluator(model, graph).evaluate(8, verbose=False)
