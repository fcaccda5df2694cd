"""Gm-TransH and m-TransH:ID: m-TransH with a node for each group of the training facts."""

import torch

from torch_nary.data import KnowledgeBase
from torch_nary.data.fact_nodes import node_table
from torch_nary.models.m_transh import LOSS, SETTINGS
from torch_nary.nn import GmTransH, LookupEncoder, Model, SoftmaxLoss
from torch_nary.train import Settings


def gm_transh(
    kb: KnowledgeBase, dim: int = 128, *, kind: str, beta: float = 1.0, regularised: bool = True
) -> tuple[Model, Settings]:
    keys, key_node, relation = map(torch.from_numpy, node_table(kb))
    sizes = (kb.num_relations, kb.num_roles, dim, len(relation), len(keys))
    head = GmTransH(*sizes, kind, beta, 0.05, 0.8 * regularised, 0.1 * regularised, regularised)
    encoder = LookupEncoder(kb.num_entities, dim)
    return Model(encoder, head.match(keys, key_node, relation), SoftmaxLoss(**LOSS)), SETTINGS
