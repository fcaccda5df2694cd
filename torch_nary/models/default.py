"""The default model: the slot mixer on free entity vectors, with settings from the data's size."""

import numpy as np

from torch_nary.data import KnowledgeBase
from torch_nary.nn import LookupEncoder, Model, SlotMixer, SoftmaxLoss
from torch_nary.train import Settings


def default(kb: KnowledgeBase, dim: int | None = None) -> tuple[Model, Settings]:
    """The more slots an entity has, the wider its vector and the less smoothing it needs."""
    slots = len(kb.entity)
    density = slots / kb.num_entities
    dim = dim or (128 if density < 30 else 192)
    encoder = LookupEncoder(kb.num_entities, dim, std=0.03)
    head = SlotMixer(kb.num_relations, kb.num_roles, dim, dropout=0.1)
    settings = Settings(
        epochs=int(np.clip(7500 / slots**0.5, 3, 24)),
        lr=0.03,
        weight_decay=0.1,
        batch_size=int(np.clip(len(kb) / 150, 1024, 8192)),
        passes=int(np.clip(len(kb) / 128, 4, 16)),
        negatives=1024,
        hard_negatives=0.6,
        partial_queries=0.05,
        bfloat16=True,
    )
    return Model(encoder, head, SoftmaxLoss(smoothing=0.6 / (1 + density / 80))), settings
