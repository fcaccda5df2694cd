"""CoRelatE: the fact-graph encoder under the three correlations."""

import math

from torch_nary.data import KnowledgeBase
from torch_nary.nn import CoRelatE, FactGraphEncoder, JointLoss, Model, SoftmaxLoss
from torch_nary.train import Settings


def correlate(kb: KnowledgeBase, dim: int = 128) -> tuple[Model, Settings]:
    blocks = dim // math.gcd(dim, 4)
    encoder = FactGraphEncoder(kb.num_entities, kb.num_roles, dim, num_blocks=blocks)
    head = CoRelatE(kb.num_relations, kb.num_roles, dim, (4, 4, 4), num_blocks=blocks, dropout=0.1)
    loss = JointLoss((0, 0, 0.01), combined=SoftmaxLoss(smoothing=0.5))
    settings = Settings(epochs=20, lr=0.05, negatives=4096, partial_queries=0.1)
    return Model(encoder, head, loss), settings
