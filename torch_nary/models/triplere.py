"""TripleRE on free entity vectors, with its paper's margin, initial values and loss."""

from torch_nary.data import SHARED, KnowledgeBase
from torch_nary.nn import LookupEncoder, Model, SelfAdversarialLoss, TripleRE
from torch_nary.train import Settings

_GAMMA = 6.0


def triplere(kb: KnowledgeBase, dim: int = 200, u: float = 0.0) -> tuple[Model, Settings]:
    """Version 1, or version 2 with ``u=1``. Each relation's second role is its tail."""
    own: dict[int, list[int]] = {}
    for i, role in enumerate(kb.vocabulary.roles):
        own.setdefault(role.relation, []).append(i)
    tails = [roles[1] for relation, roles in own.items() if relation != SHARED and len(roles) > 1]

    encoder = LookupEncoder(kb.num_entities, dim, std=(_GAMMA + 2) / dim / 3**0.5)
    head = TripleRE(kb.num_relations, kb.num_roles, dim, _GAMMA, u, tail_roles=tails)
    return Model(encoder, head, SelfAdversarialLoss()), Settings(epochs=30, lr=0.02, negatives=256)
