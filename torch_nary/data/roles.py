"""Statistics of roles, such as how often each is filled, and dropping roles from facts."""

from dataclasses import replace
from itertools import compress

import numpy as np

from torch_nary.data.knowledge_base import KnowledgeBase
from torch_nary.data.queries import QueryBatch
from torch_nary.data.ragged import distinct, pointers
from torch_nary.data.vocabulary import SHARED

_USUAL = 0.75  # Low enough that a column with some empty cells still counts.


def filled_share(kb: KnowledgeBase) -> np.ndarray:
    """For each role, the share of its relation's rows that have it. It is 0 for a qualifier."""
    owner, (fact, role) = kb.vocabulary.role_relation, _distinct(kb.fact, kb.role)
    rows = np.bincount(kb.relation, kb.count, kb.num_relations)[owner]
    filled = np.bincount(role, kb.count[fact], kb.num_roles)
    return np.divide(filled, rows, out=np.zeros(len(rows)), where=(owner != SHARED) & (rows > 0))


def usual_roles(kb: KnowledgeBase) -> np.ndarray:
    """A mask of the roles that belong to a relation, and that nearly all of its rows have."""
    return filled_share(kb) >= _USUAL


def repeated_roles(kb: KnowledgeBase) -> np.ndarray:
    """A mask of the roles that may have several values in a fact."""
    filled = np.bincount(kb.role, minlength=kb.num_roles)
    facts = np.bincount(_distinct(kb.fact, kb.role)[1], minlength=kb.num_roles)
    return (kb.vocabulary.role_relation == SHARED) | (filled > facts)


def fillers(kb: KnowledgeBase) -> tuple[np.ndarray, np.ndarray]:
    """The distinct ``role << 32 | entity``, in rising order, and how many each role has."""
    pairs = distinct(kb.role << 32 | kb.entity)
    return pairs, np.bincount(pairs >> 32, minlength=kb.num_roles)


def commonest(kb: KnowledgeBase) -> np.ndarray:
    """For each role, the entity that the most rows have there, or −1."""
    pairs, index = np.unique(kb.role << 32 | kb.entity, return_inverse=True)
    pairs = pairs[np.lexsort((-np.bincount(index, kb.count[kb.fact]), pairs >> 32))]
    roles, first = np.unique(pairs >> 32, return_index=True)
    entity = np.full(kb.num_roles, -1)
    entity[roles] = pairs[first] & 0xFFFFFFFF
    return entity


def count_missing(queries: QueryBatch, usual: np.ndarray) -> np.ndarray:
    """How many of its relation's ``usual`` roles each query has neither visible nor open."""
    vocabulary, count = queries.vocabulary, len(queries)
    owner, role = np.r_[np.arange(count), queries.query], np.r_[queries.open_role, queries.role]
    owner, role = _distinct(owner, role)
    expected = np.bincount(vocabulary.role_relation[usual], minlength=len(vocabulary.relations))
    return expected[queries.relation] - np.bincount(owner[usual[role]], minlength=count)


def without_roles(kb: KnowledgeBase, dropped: np.ndarray) -> KnowledgeBase:
    """The facts without the masked roles, on a vocabulary of what is left.

    A fact that has no other slot is lost, and counted in a note.
    """
    vocabulary, stays = kb.vocabulary, ~dropped[kb.role]
    used = np.bincount(kb.entity[stays], minlength=kb.num_entities) > 0
    kinds = np.isin(np.arange(len(vocabulary.types)), vocabulary.role_type[~dropped])
    kind = (kinds.cumsum() - 1).tolist()
    narrow = replace(
        vocabulary,
        roles=tuple(r._replace(type=kind[r.type]) for r in compress(vocabulary.roles, ~dropped)),
        types=tuple(compress(vocabulary.types, kinds)),
        entities=tuple(compress(vocabulary.entities, used)),
        entity_types=tuple(kind[t] for t in compress(vocabulary.entity_types, used)),
    )
    arity = np.bincount(kb.fact[stays], minlength=len(kb))
    lost = np.count_nonzero(arity == 0)
    return KnowledgeBase(
        narrow,
        kb.relation[arity > 0],
        pointers(arity[arity > 0]),
        ((~dropped).cumsum() - 1)[kb.role[stays]],
        (used.cumsum() - 1)[kb.entity[stays]],
        (*kb.notes, f"Rows with nothing in the other columns: {lost:,}.") if lost else kb.notes,
        kb.count[arity > 0],
        None if kb.rows is None else kb.rows[arity > 0],
    )


def _distinct(fact: np.ndarray, role: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    pairs = np.sort(fact << 32 | role, kind="stable")  # Quick on what is nearly in order.
    pairs = pairs[np.diff(pairs, prepend=-1) != 0]
    return pairs >> 32, pairs & 0xFFFFFFFF
