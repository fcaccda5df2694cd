"""Wrong facts for `audit` to find."""

from dataclasses import replace

import numpy as np

SHARE = 0.02


def corrupted(kb, seed=0):
    """The facts with one entity changed in 2% of them, and each fact's kind of change.

    Kind 1 draws from all entities. Kind 2 draws from the other facts' entities in the same role.
    """
    rng = np.random.default_rng(seed)
    facts = rng.permutation(len(kb))[: round(SHARE * len(kb))]
    kind, entity = np.zeros(len(kb), int), kb.entity.copy()
    kind[facts] = 1 + np.arange(len(facts)) % 2
    for fact, slot in zip(facts, kb.ptr[facts] + rng.integers(kb.arity[facts]), strict=True):
        pool = (
            np.arange(kb.num_entities) if kind[fact] == 1 else kb.entity[kb.role == kb.role[slot]]
        )
        if len(pool := pool[pool != entity[slot]]):
            entity[slot] = rng.choice(pool)
    changed = replace(kb, entity=entity)
    return changed, np.where(changed.among(kb), 0, kind)
