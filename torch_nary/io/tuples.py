"""The ``tuples`` layout: ``relation e1 ... en``."""

import numpy as np

from torch_nary.data import KnowledgeBase, Role
from torch_nary.io.rows import Rows, number
from torch_nary.io.untyped import untyped


def read_tuples(rows: Rows) -> KnowledgeBase:
    """A role is a relation's position, named from ``"1"``."""
    rows.refuse(rows.length < 3, "expected a relation and at least two entities")
    rows.refuse_gaps()
    relation, relations = number(rows.code[rows.start], rows.labels)
    arity = np.zeros(len(relations), np.int64)
    np.maximum.at(arity, relation, rows.length - 1)
    roles = [Role(str(i + 1), r) for r, n in enumerate(arity) for i in range(n)]
    slot = rows.column > 0
    role = (arity.cumsum() - arity)[relation[rows.row[slot]]] + rows.column[slot] - 1
    return untyped("tuples", rows, relation, relations, slot, role, roles)
