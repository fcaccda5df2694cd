"""Random facts, every built-in part, and a head that gives only whole-fact scores."""

from collections import Counter

import numpy as np
import torch

from torch_nary import nn
from torch_nary.data import SHARED, KnowledgeBase, Role, Vocabulary
from torch_nary.models import MODELS

WITH_VECTORS = [name for name in MODELS if name not in ("patterns", "hcnet")]


def random_kb(seed=0, facts=40, entities=12, relations=3, roles=5, max_arity=4):
    """Roles are shared and may repeat in a fact, and so may entities."""
    rng = np.random.default_rng(seed)
    words = Vocabulary(
        "statements",
        tuple(f"r{i}" for i in range(relations)),
        tuple(Role(f"q{i}", SHARED) for i in range(roles)),
        ("entity",),
        tuple(f"e{i}" for i in range(entities)),
        (0,) * entities,
    )
    ptr = np.r_[0, rng.integers(1, max_arity + 1, facts).cumsum()]
    ids = (rng.integers(n, size=ptr[-1]) for n in (roles, entities))
    return KnowledgeBase(words, rng.integers(relations, size=facts), ptr, *ids)


def as_labels(kb):
    """The facts as a multiset, free of ids and of order."""
    return Counter((r, tuple(sorted(slots))) for r, slots in map(kb.labels, range(len(kb))))


def as_ids(kb):
    """The facts as ``(relation, [(role, entity), ...])``."""
    slots = list(zip(kb.role.tolist(), kb.entity.tolist(), strict=True))
    return [(int(r), slots[a:b]) for r, a, b in zip(kb.relation, kb.ptr, kb.ptr[1:], strict=False)]


def as_facts(kb):
    return nn.Facts(*map(torch.tensor, (kb.relation, kb.fact, kb.role)))


class Tanh(nn.Head):
    """A user's head that no query can express."""

    def __init__(self, num_roles, dim):
        super().__init__()
        self.gate = torch.nn.Embedding(num_roles, dim)

    def score(self, x, facts):
        total = x.new_zeros(len(facts.relation), x.size(1))
        return total.index_add(0, facts.fact, self.gate(facts.role) * x).tanh().sum(1)


HEADS = {
    "distmult": lambda kb, d: nn.DistMult(kb.num_relations, d),
    "m-transh": lambda kb, d: nn.MTransH(kb.num_relations, kb.num_roles, d),
    "triplere": lambda kb, d: nn.TripleRE(kb.num_relations, kb.num_roles, d),
    "triplere-v2": lambda kb, d: nn.TripleRE(
        kb.num_relations, kb.num_roles, d, u=1, tail_roles=[1]
    ),
    "correlate": lambda kb, d: nn.CoRelatE(
        kb.num_relations, kb.num_roles, d, (0.5, 2, 3), num_blocks=2
    ),
    "slot-mixer": lambda kb, d: nn.SlotMixer(kb.num_relations, kb.num_roles, d),
    "whole-fact": lambda kb, d: Tanh(kb.num_roles, d),
}
ENCODERS = {
    "lookup": lambda kb, d: nn.LookupEncoder(kb.num_entities, d),
    "graph": lambda kb, d: nn.FactGraphEncoder(kb.num_entities, kb.num_roles, d, num_blocks=2),
    "node-piece": lambda kb, d: nn.NodePiece(
        kb.num_entities, kb.num_roles, d, 400, 4, 2, concatenate=False, dropout=0
    ).tokenize(kb.to_hetero_data()),
}
