"""CoRelatE: the fact-graph encoder under the three correlations."""

import math
from dataclasses import replace

from torch_nary.data import KnowledgeBase
from torch_nary.nn import CoRelatE, FactGraphEncoder, JointLoss, Model, SoftmaxLoss
from torch_nary.train import Settings

_WHOLE = 2_000_000  # The most slots for which a step passes over the whole graph.


def correlate(
    kb: KnowledgeBase,
    dim: int = 128,
    weights: tuple[float, float, float] = (4, 4, 4),
    fr: float = 0.01,
    layers: int = 1,
    bases: int | None = None,
) -> tuple[Model, Settings]:
    """``weights`` are those of the score's terms, and ``fr`` that of the loss for FR."""
    blocks = None if bases else dim // math.gcd(dim, 4)
    encoder = FactGraphEncoder(kb.num_entities, kb.num_roles, dim, layers, bases, blocks)
    head = CoRelatE(kb.num_relations, kb.num_roles, dim, weights, bases, blocks, dropout=0.1)
    loss = JointLoss((0, 0, fr), combined=SoftmaxLoss(smoothing=0.5))
    settings = Settings(epochs=20, lr=0.05, negatives=4096, partial_queries=0.1)
    if len(kb.role) > _WHOLE:
        settings = replace(settings, neighbors=4, batch_size=4096, optimizer="row-adam", lr=0.02)
    return Model(encoder, head, loss), settings
