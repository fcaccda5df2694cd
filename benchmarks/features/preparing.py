"""Transforms and loaders. Where there is no peer, the limit is one sort of the slots."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch

import torch_nary as tn
from features import Feature, Job
from features.inputs import SHAPES, SIZES
from torch_nary.data import KnowledgeBase, KnownAnswers, QueryBatch, align
from torch_nary.loader import Batch, FactNeighborLoader, OwnNegatives, SharedNegatives, slot_batches
from torch_nary.nn import Head

_NEGATIVES = 16


def sort(data):
    kb = data.kb()
    return Job((kb.entity * kb.num_roles + kb.role).argsort)


def transform(name, function, inputs=(*SIZES, *SHAPES), **peers):
    def ours(data):
        kb = (data.triples() if peers else data).kb()
        return Job(lambda: function(replace(kb)))  # A copy has nothing cached.

    return Feature(name, inputs, ours, peers, {} if peers else {"a sort": sort})


def factory(data):
    from pykeen.triples import CoreTriplesFactory

    kb = data.triples().kb()
    triples = torch.tensor(np.column_stack([kb.entity[::2], kb.relation, kb.entity[1::2]]))
    return CoreTriplesFactory(triples, kb.num_entities, kb.num_relations)


def realigned(data):
    kb = data.kb()
    words = replace(kb.vocabulary, entities=kb.vocabulary.entities[::-1])
    return Job(lambda: align(kb, replace(words)))


def queries(kb):
    head = Head()
    for slots, _ in slot_batches(kb, np.arange(len(kb.role)), 1024):
        Batch.of(QueryBatch.of_slots(kb, slots), head)


def negatives(sampler, count, kb):
    draw = sampler(kb, count, True, np.random.default_rng(0))
    for start in range(0, len(kb.role), 2048):
        draw(np.arange(start, min(start + 2048, len(kb.role))), 0)


def pykeen_negatives(data):
    from pykeen.sampling import BasicNegativeSampler

    triples = factory(data).mapped_triples
    options = {"num_negs_per_pos": 2 * _NEGATIVES, "filtered": True}
    sampler = BasicNegativeSampler(mapped_triples=triples, **options)
    return Job(partial(sampler.sample, triples[:1024]), min(1024 / len(triples), 1))


def neighbourhoods(data):
    loader = FactNeighborLoader(data.kb().to_hetero_data(), [4], batch_size=1024, shuffle=True)
    return Job(lambda: sum(1 for _ in loader))


def tokens(kb):
    encoder = tn.nn.NodePiece(kb.num_entities, kb.num_roles, 2, max(kb.num_entities // 10, 20))
    encoder.tokenize(kb.to_hetero_data())


def pykeen_tokens(data):
    from pykeen.nn.node_piece import AnchorTokenizer, RelationTokenizer

    kb = factory(data)
    anchors = AnchorTokenizer("degree", {"num_anchors": max(kb.num_entities // 10, 20)})
    graph = {"mapped_triples": kb.mapped_triples}
    graph |= {"num_entities": kb.num_entities, "num_relations": kb.num_relations}
    return Job(
        lambda: (anchors(num_tokens=20, **graph), RelationTokenizer()(num_tokens=12, **graph))
    )


def pykeen_split(data):
    return Job(partial(factory(data).split, [0.8, 0.1, 0.1], random_state=0))


_TRIPLES = tuple(data for data in (*SIZES, *SHAPES) if data.arity < 60)
FEATURES = [
    transform("`split`", KnowledgeBase.split, _TRIPLES, PyKEEN=pykeen_split),
    *(
        transform(f"`{name}`", getattr(KnowledgeBase, name))
        for name in ("to_hetero_data", "star_to_clique", "reify", "instances", "grouped")
    ),
    Feature("match by label", (*SIZES, *SHAPES), realigned, limits={"a sort": sort}),
    transform("index known answers", KnownAnswers),
    transform("batches of queries", queries),
    transform("shared negatives", partial(negatives, SharedNegatives, 1024)),
    transform(
        "own negatives",
        partial(negatives, OwnNegatives, _NEGATIVES),
        _TRIPLES,
        PyKEEN=pykeen_negatives,
    ),
    Feature("neighbourhoods", (*SIZES, *SHAPES), neighbourhoods, limits={"a sort": sort}),
    transform("NodePiece's tokens", tokens, _TRIPLES, PyKEEN=pykeen_tokens),
]
