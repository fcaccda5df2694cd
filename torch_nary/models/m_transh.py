"""m-TransH, and the models that add a node for each group of facts: m-TransH:ID and Gm-TransH."""

import torch

from torch_nary.data import KnowledgeBase
from torch_nary.data.fact_nodes import node_table
from torch_nary.nn import GmTransH, LookupEncoder, Model, MTransH, SoftmaxLoss
from torch_nary.train import Settings

LOSS = {"smoothing": 0.5, "scale": 4.0}
SETTINGS = Settings(epochs=20, lr=0.02, batch_size=2048)


def m_transh(kb: KnowledgeBase, dim: int = 128, regularised: bool = True) -> tuple[Model, Settings]:
    encoder = LookupEncoder(kb.num_entities, dim)
    head = MTransH(kb.num_relations, kb.num_roles, dim, dropout=0.1 * regularised)
    return Model(encoder, head, SoftmaxLoss(**LOSS)), SETTINGS


def gm_transh(
    kb: KnowledgeBase, dim: int = 128, *, kind: str, beta: float = 1.0, regularised: bool = True
) -> tuple[Model, Settings]:
    keys, key_node, relation = map(torch.from_numpy, node_table(kb))
    sizes = (kb.num_relations, kb.num_roles, dim, len(relation), len(keys))
    head = GmTransH(*sizes, kind, beta, 0.05, 0.8 * regularised, 0.1 * regularised, regularised)
    encoder = LookupEncoder(kb.num_entities, dim)
    return Model(encoder, head.match(keys, key_node, relation), SoftmaxLoss(**LOSS)), SETTINGS
