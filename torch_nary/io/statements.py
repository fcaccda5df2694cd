"""The ``statements`` layout: ``subject relation object [qualifier value]...``."""

import numpy as np

from torch_nary.data import SHARED, KnowledgeBase, Role
from torch_nary.data.triples import MAIN_ROLES, triple_roles
from torch_nary.io.rows import Rows, number
from torch_nary.io.untyped import untyped


def read_statements(rows: Rows) -> KnowledgeBase:
    """Each relation has its own subject and object. A qualifier is one role in all relations."""
    rows.refuse(rows.length < 3, "expected a subject, a relation and an object")
    rows.refuse(rows.length % 2 == 0, "a qualifier has no value")
    rows.refuse_gaps()
    relation, relations = number(rows.code[rows.start + 1], rows.labels)
    slot = rows.column % 2 == 0
    cell = np.flatnonzero(slot)
    place = rows.column[cell] // 2
    role = 2 * relation[rows.row[cell]] + place

    name = cell[place > 1] - 1
    reserved = np.isin(rows.labels, MAIN_ROLES)[rows.code[name]]
    clash = np.bincount(rows.row[name[reserved]], minlength=len(rows)) > 0
    rows.refuse(clash, "a qualifier cannot be named 'subject' or 'object'")
    qualifier, qualifiers = number(rows.code[name], rows.labels)
    role[place > 1] = 2 * len(relations) + qualifier

    roles = list(triple_roles([(0, 0)] * len(relations)))
    roles += [Role(label, SHARED) for label in qualifiers]
    return untyped("statements", rows, relation, relations, slot, role, roles)
