"""What the layouts with a single type of entity share."""

import numpy as np

from torch_nary.data import KnowledgeBase, Role, Vocabulary
from torch_nary.data.ragged import pointers
from torch_nary.io.rows import Rows, number


def untyped(
    layout: str,
    rows: Rows,
    relation: np.ndarray,
    relations: tuple[str, ...],
    slot: np.ndarray,
    role: np.ndarray,
    roles: list[Role],
) -> KnowledgeBase:
    """A fact per row, whose entities are the cells that ``slot`` marks."""
    entity, labels = number(rows.code[slot], rows.labels)
    words = Vocabulary(layout, relations, tuple(roles), ("entity",), labels, (0,) * len(labels))
    ptr = pointers(rows.count(slot))
    return KnowledgeBase(words, relation, ptr, role, entity)
