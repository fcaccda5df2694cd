"""The default model: slot mixers on free entity vectors, with settings from the data's size."""

import numpy as np

from torch_nary.data import KnowledgeBase
from torch_nary.nn import Ensemble, LookupEncoder, Model, SlotMixer, SoftmaxLoss
from torch_nary.train import Settings


def default(kb: KnowledgeBase, dim: int | None = None) -> tuple[Model, Settings]:
    """Fewer facts get more members. More slots per entity get wider vectors and less smoothing."""
    slots = len(kb.entity)
    density = slots / kb.num_entities
    dim = dim or (128 if density < 30 else 192)
    members = [
        Model(
            LookupEncoder(kb.num_entities, dim, std=0.03),
            SlotMixer(kb.num_relations, kb.num_roles, dim, dropout=0.1),
            SoftmaxLoss(smoothing=0.6 / (1 + density / 80)),
        )
        for _ in range(np.clip(330_000 // slots, 1, 4))
    ]
    settings = Settings(
        epochs=int(np.clip(5000 / slots**0.5, 2, 12)),
        lr=0.03,
        weight_decay=0.1,
        batch_size=int(np.clip(len(kb) / 150, 1024, 8192)),
        passes=int(np.clip(len(kb) / 128, 6, 16)),
        negatives=1024,
        hard_negatives=0.6,
        partial_queries=0.05,
        bfloat16=True,
    )
    return Ensemble(members), settings
