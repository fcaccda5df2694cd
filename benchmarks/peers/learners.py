"""Each peer's own models and losses, in a bare loop that is quicker than its trainer.

The rates and the numbers of negatives are the best of a few short runs, judged on valid.
"""

from collections.abc import Callable
from tempfile import TemporaryDirectory
from typing import NamedTuple

import torch
import torch.nn.functional as F

from torch_nary.ops import Query

DIM = 128


class Learner(NamedTuple):
    """``step`` takes subjects, relations and objects. The rest reads the weights, for ranking."""

    step: Callable
    batch_size: int
    entities: Callable
    link: Callable


def descend(model, lr, loss):
    optimizer = torch.optim.Adam(model.parameters(), lr, fused=True)

    def step(*triples):
        loss(*triples).backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def unit(x):
    return F.normalize(x, dim=-1)


def product(relation):
    return lambda x, r, forward: Query.dot(x * relation(r))


def translation(relation):
    return lambda x, r, forward: Query.l1(torch.ones(()), -x - relation(r) * (2 * forward - 1))


def pykeen(name, kb, lr=None, negatives=8):
    from pykeen.losses import CrossEntropyLoss, NSSALoss
    from pykeen.models import ERModel
    from pykeen.triples import KGInfo

    interaction, options, vectors, rate, loss = {
        "distmult": ("distmult", None, 1, 0.003, CrossEntropyLoss()),
        "transe": ("transe", {"p": 1}, 1, 0.003, NSSALoss(9.0)),
        "triplere": ("triplere", {"u": None}, 3, 0.003, CrossEntropyLoss()),
    }[name]
    start = {"shape": DIM, "initializer": "normal", "initializer_kwargs": {"std": 0.05}}
    own = {"triplere": {"normalizer": unit}, "distmult": {"dropout": 0.2}}.get(name, {})
    model = ERModel(
        triples_factory=KGInfo(kb.num_entities, kb.num_relations, False),
        interaction=interaction,
        interaction_kwargs=options,
        entity_representations_kwargs=start | own,
        relation_representations_kwargs=[start] * vectors,
        random_seed=0,
    )

    def cost(h, r, t):  # Half of the batch asks for objects, and half for subjects.
        model.train()
        (h, h2), (r, r2), (t, t2) = h.chunk(2), r.chunk(2), t.chunk(2)
        drawn = torch.randint(kb.num_entities, (len(h), negatives))
        tails = model.score_t(torch.stack([h, r], 1), tails=torch.column_stack([t, drawn]))
        heads = torch.column_stack([h2, drawn[: len(h2)]])
        scores = torch.cat([tails, model.score_h(torch.stack([r2, t2], 1), heads=heads)])
        return loss.process_slcwa_scores(scores[:, :1], scores[:, 1:])

    def triplere(x, r, forward):
        head, middle, tail = (table(r) for table in relations)
        given, asked = head.where(forward, -tail), (-tail).where(forward, head)
        return Query.l1(asked, given * x + middle)

    relations = model.relation_representations
    links = {"distmult": product(relations[0]), "transe": translation(relations[0])}
    return Learner(
        descend(model, lr or rate, cost),
        1024,
        lambda: model.eval().entity_representations[0](None),
        links.get(name, triplere),
    )


def pyg(name, kb, lr=None, margin=None):
    from torch_geometric.nn import DistMult, TransE

    kind, rate, gap = {"distmult": (DistMult, 0.001, 1.0), "transe": (TransE, 0.003, 1.0)}[name]
    model = kind(kb.num_entities, kb.num_relations, DIM, margin=margin or gap)
    step, weight = descend(model, lr or rate, model.loss), model.node_emb.weight
    if name == "distmult":
        return Learner(step, 4096, lambda: weight, product(model.rel_emb))
    return Learner(step, 4096, lambda: F.normalize(weight, p=1), translation(model.rel_emb))


def torchkge(name, kb, lr=None, margin=None, negatives=4):
    from torchkge import DistMultModel, MarginLoss, TransEModel
    from torchkge.data_structures import SmallKG
    from torchkge.sampling import UniformNegativeSampler

    sizes = (DIM, kb.num_entities, kb.num_relations)
    if name == "distmult":
        model, link, rate, gap = DistMultModel(*sizes), product, 0.02, 1.0
    else:
        model, link, rate, gap = TransEModel(*sizes, "L1"), translation, 0.005, 4.0
    graph = SmallKG(*torch.zeros(3, 1))
    graph.n_ent, graph.n_facts = kb.num_entities, len(kb)
    sampler, loss = UniformNegativeSampler(graph, n_neg=negatives), MarginLoss(margin or gap)

    def cost(h, r, t):
        return loss(*model(h, t, r, *sampler.corrupt_batch(h, t, r)))

    step = descend(model, lr or rate, cost)
    return Learner(step, 2048, lambda: F.normalize(model.ent_emb.weight), link(model.rel_emb))


def biggraph(name, kb, lr=0.2, negatives=100):
    """Its relations have a vector for each direction, and its TransE takes the L2 distance."""
    from torchbiggraph.config import ConfigSchema, EntitySchema, RelationSchema
    from torchbiggraph.edgelist import EdgeList
    from torchbiggraph.entitylist import EntityList
    from torchbiggraph.graph_storages import RELATION_TYPE_STORAGES
    from torchbiggraph.model import make_model
    from torchbiggraph.row_adagrad import RowAdagrad
    from torchbiggraph.train import Trainer
    from torchbiggraph.types import Side

    operator, comparator = {"distmult": ("diagonal", "dot"), "transe": ("translation", "l2")}[name]
    with TemporaryDirectory() as folder:
        RELATION_TYPE_STORAGES.make_instance(folder).save_count(kb.num_relations)
        config = ConfigSchema(
            entities={"all": EntitySchema(num_partitions=1)},
            relations=[RelationSchema(name="all", lhs="all", rhs="all", operator=operator)],
            dimension=DIM,
            global_emb=False,
            comparator=comparator,
            dynamic_relations=True,
            num_batch_negs=50,
            num_uniform_negs=negatives,
            entity_path=folder,
            edge_paths=[folder],
            checkpoint_path=folder,
        )
        model = make_model(config)
    weight = torch.nn.Parameter(torch.randn(kb.num_entities, DIM) * config.init_scale)
    trainer = Trainer(torch.optim.Adagrad(model.parameters(), lr), "softmax", 0, config.relations)
    trainer.entity_optimizers["all", 0] = RowAdagrad([weight], lr=lr)
    for side in Side:
        model.set_embeddings("all", weight, side)

    def step(h, r, t):
        trainer.process_one_batch(model, EdgeList(*map(EntityList.from_tensor, (h, t)), r))

    def link(x, r, forward):
        x = model.lhs_operators[0](x, r).where(forward, model.rhs_operators[0](x, r))
        return Query.dot(x) if name == "distmult" else Query.l2(torch.ones(()), -x, group=0 * r)

    return Learner(step, 1000, lambda: weight, link)


LEARNERS = {
    "PyKEEN": (pykeen, ("distmult", "transe", "triplere")),
    "PyG": (pyg, ("distmult", "transe")),
    "TorchKGE": (torchkge, ("distmult", "transe")),
    "PyTorch-BigGraph": (biggraph, ("distmult", "transe")),
}
