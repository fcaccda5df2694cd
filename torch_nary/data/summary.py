"""A knowledge base in a few figures."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from torch_nary.data.knowledge_base import KnowledgeBase
from torch_nary.data.vocabulary import SPLITS


def summarize(parts: Sequence[KnowledgeBase]) -> dict[str, Any]:
    """The counts of one knowledge base, or of train, valid and test on one vocabulary."""
    words = parts[0].vocabulary
    arity, count = np.unique(np.concatenate([kb.arity for kb in parts]), return_counts=True)
    summary = {
        "layout": words.layout,
        "facts": sum(map(len, parts)),
        "entities": len(words.entities),
        "relations": len(words.relations),
        "roles": len(words.roles),
        "facts_by_arity": dict(zip(map(str, arity), count.tolist(), strict=True)),
        "entities_by_type": dict(zip(words.types, map(len, words.candidates), strict=True)),
        "notes": [note for kb in parts for note in kb.notes],
    }
    if len(parts) == len(SPLITS):
        summary["facts_by_split"] = dict(zip(SPLITS, map(len, parts), strict=True))
    return summary
