"""The default model: slot mixers on free entity vectors, with settings from the data's size."""

import numpy as np

from torch_nary.data import KnowledgeBase
from torch_nary.data.columns import needs_vectors
from torch_nary.loader.epochs import epoch_size
from torch_nary.models.translations import are_triples
from torch_nary.nn import ComplEx, Ensemble, LookupEncoder, Model, SlotMixer, SoftmaxLoss
from torch_nary.train import Settings

_SETTINGS = Settings(
    lr=0.03,
    weight_decay=0.1,
    negatives=1024,
    hard_negatives=0.6,
    partial_queries=0.05,
    bfloat16=True,
)
_PER_STEP = 40_000  # About the most visible slots in a step on a table, unless it is large.
_IN_ALL = 50_000_000  # About the most that a member sees in all, if that is an epoch or more.


def default(
    kb: KnowledgeBase, dim: int | None = None, effort: str = "normal"
) -> tuple[Model, Settings]:
    """Fewer facts get more members. More slots per entity get wider vectors and less smoothing.

    At the best effort there are more members, and on triples every other one is a ComplEx.
    """
    if kb.is_table:
        return _for_table(kb, dim, effort)
    slots = len(kb.entity)
    density = slots / kb.num_entities
    dim = dim or (128 if density < 30 else 192)
    room = {"quick": 0, "normal": 330_000, "best": 900_000}[effort]
    members = int(np.clip(room // slots, 1 + (effort == "best"), 4))
    settings = _SETTINGS.changed(
        epochs=_epochs(slots) // (1 + (effort == "quick")),
        batch_size=int(np.clip(len(kb) / 150, 1024, 8192)),
        passes=int(np.clip(len(kb) / 128, 6, 16)),
    )
    mixers = _ensemble(kb, members, dim, smoothing=0.6 / (1 + density / 80))
    if effort != "best" or dim % 2 or not are_triples(kb):
        return mixers, settings
    models = [_complex(kb, dim) if i % 2 else mixer for i, mixer in enumerate(mixers.members)]
    return Ensemble(models), settings.changed(partial_queries=0, weight_decay=0.03)


def _complex(kb: KnowledgeBase, dim: int) -> Model:
    head = ComplEx(kb.num_relations, dim, reciprocal=True, n3=0.045)
    return Model(LookupEncoder(kb.num_entities, dim, std=0.03), head, SoftmaxLoss())


def _for_table(kb: KnowledgeBase, dim: int | None, effort: str) -> tuple[Model, Settings]:
    """Each member is trained without another slice of the rows, so there are at least two."""
    rows, arity = epoch_size(kb), kb.arity.mean()
    slots, visible = rows * arity, rows * arity**2
    members = int(np.clip(min(150_000 / slots, 1_500_000 / visible), 2, 5))
    members = {"quick": 2, "normal": members, "best": 5}[effort]
    batch = max(
        min(2048 / arity, _PER_STEP / arity**2), min(rows / 150, 8192, 20 * _PER_STEP / arity**2)
    )
    settings = _SETTINGS.changed(
        epochs=int(np.clip(_IN_ALL / visible, 1, _epochs(slots) // (1 + (effort == "quick")))),
        lr=0.02,
        batch_size=int(batch) + 1,
        passes=6,
        pool_types=True,
        partial_queries=0.4,
    )
    if not needs_vectors(
        kb
    ):  # The experts on values do the work, so the vectors are trained briefly.
        batch, epochs = np.clip(rows / 12, 8, 20 * _PER_STEP / arity**2), 1 + (visible < 200_000)
        settings = settings.changed(
            epochs=int(epochs), batch_size=int(batch) + 1, passes=2, negatives=256, lr=0.04
        )
        return _ensemble(kb, 2, dim or 32, smoothing=0.1), settings
    if kb.vocabulary.forms:  # Most candidates of a value are no anchors, and teach nothing.
        settings = settings.changed(negatives=256, epochs=-(-settings.epochs // 2))
    dim = dim or (64 if kb.num_entities < 2000 else 128 if kb.num_entities < 500_000 else 32)
    return _ensemble(kb, members, dim, smoothing=0.1), settings


def _epochs(slots: float) -> int:
    return int(np.clip(5000 / slots**0.5, 2, 12))


def _ensemble(kb: KnowledgeBase, members: int, dim: int, smoothing: float) -> Ensemble:
    return Ensemble(
        [
            Model(
                LookupEncoder(kb.num_entities, dim, std=0.03),
                SlotMixer(kb.num_relations, kb.num_roles, dim, dropout=0.1),
                SoftmaxLoss(smoothing=smoothing),
            )
            for _ in range(members)
        ]
    )
