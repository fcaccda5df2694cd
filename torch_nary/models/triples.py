"""What the models for triples share."""

import numpy as np

from torch_nary.data import KnowledgeBase
from torch_nary.errors import InputError


def require_triples(kb: KnowledgeBase, name: str) -> None:
    """Refuses facts that a :class:`~torch_nary.nn.BinaryHead` cannot score."""
    two_each = np.array_equal(kb.vocabulary.role_relation, np.arange(kb.num_relations).repeat(2))
    if not two_each or (kb.arity != 2).any() or (kb.role[::2] == kb.role[1::2]).any():
        raise InputError(
            f"{name} scores triples only, and these facts have up to {kb.arity.max()} slots and "
            f"{kb.num_roles} roles. Convert them with star_to_clique(), or choose another model."
        )
