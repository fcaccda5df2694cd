"""TripleRE and PairRE, on free entity vectors or on NodePiece."""

from dataclasses import replace

from torch_nary.data import SHARED, KnowledgeBase
from torch_nary.files import cache_folder
from torch_nary.nn import (
    LookupEncoder,
    Model,
    NodePiece,
    SelfAdversarialLoss,
    SoftmaxLoss,
    TripleRE,
)
from torch_nary.train import Settings

_CACHED = 1 << 21  # Slots from which tokens take longer to find than to read.


def triplere(
    kb: KnowledgeBase, dim: int = 256, u: float = 0.0, b: float = 1.0
) -> tuple[Model, Settings]:
    """Version 1, version 2 with ``u=1``, or PairRE with ``b=0``. Distances grow as ``√dim``."""
    encoder = LookupEncoder(kb.num_entities, dim, std=4.6 / dim)
    spread = u * 12 / dim if kb.num_entities < 1000 or _symmetric_share(kb) > 0.2 else 0.0
    head = _head(kb, dim, gamma=0.36 * dim**0.5, u=u, b=b, dropout=0.25, spread=spread)
    settings = Settings(
        epochs=30,
        lr=min(2 / dim, 0.05),
        optimizer="row-adam",
        batch_size=2048,
        weigh_facts=True,
        negatives=128,
    )
    return Model(encoder, head, SelfAdversarialLoss(alpha=22 / dim**0.5)), settings


def triplere_nodepiece(kb: KnowledgeBase, dim: int = 128) -> tuple[Model, Settings]:
    """Version 2, with a tenth of the entities as anchors."""
    anchors = min(max(kb.num_entities // 10, 100), 20_000)
    encoder = NodePiece(kb.num_entities, kb.num_roles, dim, anchors, concatenate=False)
    encoder.tokenize(kb.to_hetero_data(), cache=cache_folder() if len(kb.role) > _CACHED else None)
    settings = Settings(epochs=12, lr=0.005, batch_size=2048, negatives=256, hard_negatives=0.5)
    return Model(encoder, _head(kb, dim, u=1.0), SoftmaxLoss(smoothing=0.1)), settings


def tail_roles(kb: KnowledgeBase) -> list[int]:
    """Each relation's second role."""
    own = kb.vocabulary.own_roles
    return [roles[1] for relation, roles in own.items() if relation != SHARED and len(roles) > 1]


def _symmetric_share(kb: KnowledgeBase) -> float:
    """Of some facts, the share that also hold with their first and last entity exchanged."""
    some = kb.select(slice(None, None, len(kb) // 10_000 + 1))
    first, last, entity = some.ptr[:-1], some.ptr[1:] - 1, some.entity.copy()
    entity[first], entity[last] = some.entity[last], some.entity[first]
    return float(replace(some, entity=entity).among(kb).mean())


def _head(kb: KnowledgeBase, dim: int, **options: float) -> TripleRE:
    return TripleRE(kb.num_relations, kb.num_roles, dim, tail_roles=tail_roles(kb), **options)
