"""The default model: slot mixers on free entity vectors, with settings from the data's size."""

import os

import numpy as np

from torch_nary.data import KnowledgeBase
from torch_nary.loader.openings import epoch_size
from torch_nary.nn import Ensemble, LookupEncoder, Model, SlotMixer, SoftmaxLoss
from torch_nary.train import Settings


def default(kb: KnowledgeBase, dim: int | None = None) -> tuple[Model, Settings]:
    """Fewer facts get more members. More slots per entity get wider vectors and less smoothing."""
    if kb.is_table:
        return _for_table(kb, dim)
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


def _for_table(kb: KnowledgeBase, dim: int | None) -> tuple[Model, Settings]:
    """Each member is trained without another slice of the rows, so there are at least two."""
    e = lambda k, v: float(os.environ.get(k, v))
    rows, arity = epoch_size(kb), kb.arity.mean()
    slots = rows * arity
    dim = dim or int(e("DIM", 64 if kb.num_entities < 2000 else 128))
    members = [
        Model(
            LookupEncoder(kb.num_entities, dim, std=0.03),
            SlotMixer(kb.num_relations, kb.num_roles, dim, dropout=e("DROP", 0.1)),
            SoftmaxLoss(smoothing=e("SMOOTH", 0.1)),
        )
        for _ in range(int(np.clip(150_000 // slots, 2, 5)))
    ]
    settings = Settings(
        epochs=int(np.clip(5000 / slots**0.5, 2, 12) * e("EP", 1)),
        lr=e("LR", 0.02),
        weight_decay=e("WD", 0.1),
        batch_size=int(np.clip(rows / 150, 2048 / arity, 8192)),
        passes=6,
        negatives=1024,
        hard_negatives=0.6,
        partial_queries=e("PQ", 0.4),
        bfloat16=True,
    )
    return Ensemble(members), settings
