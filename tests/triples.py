"""Random triples, and every head that takes only those."""

import numpy as np

from torch_nary import nn
from torch_nary.data import KnowledgeBase, Role, Vocabulary

BINARY_HEADS = {
    "transe": nn.TransE,
    "transe-2": lambda r, d: nn.TransE(r, d, p=2, gamma=3, unit=False),
    "transh": nn.TransH,
    "transr": nn.TransR,
    "rotate": lambda r, d: nn.RotatE(r, d, gamma=2),
    "rotate-1": lambda r, d: nn.RotatE(r, d, p=1),
    "complex": nn.ComplEx,
    "autosf": nn.AutoSF,
    "ntn": lambda r, d: nn.NTN(r, d, slices=3),
}


def random_triples(seed=0, facts=40, entities=12, relations=3):
    rng = np.random.default_rng(seed)
    words = Vocabulary(
        "statements",
        tuple(f"r{i}" for i in range(relations)),
        tuple(Role(name, r) for r in range(relations) for name in ("subject", "object")),
        ("entity",),
        tuple(f"e{i}" for i in range(entities)),
        (0,) * entities,
    )
    relation = rng.integers(relations, size=facts)
    role, entity = (2 * relation[:, None] + [0, 1]).ravel(), rng.integers(entities, size=2 * facts)
    return KnowledgeBase(words, relation, np.arange(0, 2 * facts + 1, 2), role, entity)
