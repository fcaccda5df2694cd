"""Finding the columns of several tables that refer to another's key under a different name."""

import numpy as np

from torch_nary.data.knowledge_base import KnowledgeBase
from torch_nary.data.ragged import split_by
from torch_nary.data.roles import fillers

_CONTAINED = 0.95  # The share of a column's values that the key must have.


def suggested_joins(kb: KnowledgeBase) -> dict[int, int]:
    """For each role that seems to refer to a key of another table, that key's role.

    A key's labels never recur. Small numbers are contained in many keys, so one must also be nearly
    used up, or start with the same letters. A key refers to no other.
    """
    vocabulary = kb.vocabulary
    if not kb.is_table or vocabulary.schema.relation_column or kb.num_relations < 2:
        return {}
    pairs, _ = fillers(kb)
    labels = {
        role: {vocabulary.entities[e] for e in own.tolist()}
        for role, own in split_by(pairs >> 32, pairs & 0xFFFFFFFF)
    }
    slots, roles, found = np.bincount(kb.role), vocabulary.roles, {}
    keys = [role for role, own in labels.items() if len(own) == slots[role] > 1]
    joined = {roles[key].type for key in keys}
    for role, own in labels.items():
        merits = {}
        for key in keys if roles[role].type not in joined and len(own) > 1 else ():
            shared, names = len(own & labels[key]), [roles[r].name.lower() for r in (role, key)]
            used, alike = shared / len(labels[key]), names[0][:4] == names[1][:4]
            alike |= names[0].startswith(vocabulary.relations[roles[key].relation].lower()[:4])
            if roles[key].relation != roles[role].relation and shared >= _CONTAINED * len(own):
                merits[key] = used + alike - 0.5 * vocabulary.measured[role]
        if merits and max(merits.values()) > 0.9:
            found[role] = max(merits, key=merits.__getitem__)
    return found
