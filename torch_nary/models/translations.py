"""The models for triples alone: TransE, TransH, TransR, RotatE and NTN."""

import numpy as np

from torch_nary import nn
from torch_nary.data import KnowledgeBase
from torch_nary.errors import InputError
from torch_nary.train import Settings

_SETTINGS = Settings(epochs=20, lr=0.02, batch_size=2048, negatives=512, hard_negatives=0.5)


def transe(kb: KnowledgeBase, dim: int | None = None, p: int = 1) -> tuple[nn.Model, Settings]:
    dim = dim or 128 * (1 + _is_small(kb))
    scale = (4 if _is_small(kb) else 8) * (dim**-0.5 if p == 1 else 1)
    return _model(kb, dim, nn.TransE(kb.num_relations, dim, p), scale)


def transh(kb: KnowledgeBase, dim: int | None = None) -> tuple[nn.Model, Settings]:
    dim = dim or 128 * (1 + _is_small(kb))
    return _model(kb, dim, nn.TransH(kb.num_relations, dim), scale=3 if _is_small(kb) else 8)


def transr(kb: KnowledgeBase, dim: int | None = None) -> tuple[nn.Model, Settings]:
    dim = dim or 64 * (1 + _is_small(kb))
    model, settings = _model(kb, dim, nn.TransR(kb.num_relations, dim), 10 if _is_small(kb) else 4)
    return model, settings.changed(lr=0.05) if _is_small(kb) else settings


def rotate(kb: KnowledgeBase, dim: int = 256) -> tuple[nn.Model, Settings]:
    return _model(kb, dim, nn.RotatE(kb.num_relations, dim, gamma=dim / 8), scale=4)[0], _SETTINGS


def ntn(kb: KnowledgeBase, dim: int = 50) -> tuple[nn.Model, Settings]:
    return _model(kb, dim, nn.NTN(kb.num_relations, dim), scale=2)


def _model(kb: KnowledgeBase, dim: int, head: nn.Head, scale: float) -> tuple[nn.Model, Settings]:
    require_triples(kb, type(head).__name__)
    loss = nn.SoftmaxLoss(smoothing=0.02 if _is_small(kb) else 0.1, scale=scale)
    settings = _SETTINGS.changed(weight_decay=0.15 * _is_small(kb))
    return nn.Model(nn.LookupEncoder(kb.num_entities, dim), head, loss), settings


def _is_small(kb: KnowledgeBase) -> bool:
    """With so few entities, width costs little, and each is met often enough to be overfitted."""
    return kb.num_entities < 1000


def are_triples(kb: KnowledgeBase) -> bool:
    """Whether a :class:`~torch_nary.nn.BinaryHead` can score these facts."""
    two_each = np.array_equal(kb.vocabulary.role_relation, np.arange(kb.num_relations).repeat(2))
    return bool(two_each and (kb.arity == 2).all() and (kb.role[::2] != kb.role[1::2]).all())


def require_triples(kb: KnowledgeBase, name: str) -> None:
    """Refuses facts that a :class:`~torch_nary.nn.BinaryHead` cannot score."""
    if not are_triples(kb):
        raise InputError(
            f"{name} scores triples only, and these facts have up to {kb.arity.max()} slots and "
            f"{kb.num_roles} roles. Convert them with star_to_clique(), or choose another model."
        )
