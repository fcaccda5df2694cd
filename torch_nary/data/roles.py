"""What facts show about their roles, and facts without some roles."""

from dataclasses import replace
from itertools import compress

import numpy as np

from torch_nary.data.knowledge_base import KnowledgeBase
from torch_nary.data.ragged import distinct, pointers
from torch_nary.data.vocabulary import SHARED

_USUAL = 0.75  # Low enough that a column with some empty cells still counts.


def usual_roles(kb: KnowledgeBase) -> np.ndarray:
    """A mask of the roles that belong to a relation, and that nearly all of its facts have."""
    owner = kb.vocabulary.role_relation
    facts = np.bincount(kb.relation, minlength=kb.num_relations)[owner]
    return (owner != SHARED) & (_facts_with(kb) >= _USUAL * facts) & (facts > 0)


def repeated_roles(kb: KnowledgeBase) -> np.ndarray:
    """A mask of the roles that may have several values in a fact."""
    filled = np.bincount(kb.role, minlength=kb.num_roles)
    return (kb.vocabulary.role_relation == SHARED) | (filled > _facts_with(kb))


def fillers(kb: KnowledgeBase) -> tuple[np.ndarray, np.ndarray]:
    """The distinct ``role << 32 | entity``, in rising order, and how many each role has."""
    pairs = distinct(kb.role << 32 | kb.entity)
    return pairs, np.bincount(pairs >> 32, minlength=kb.num_roles)


def count_missing(kb: KnowledgeBase, facts: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """How many of its relation's ``usual`` roles each of these facts lacks."""
    fact = np.repeat(np.arange(len(facts)), kb.arity[facts])
    fact, role = _distinct(fact, kb.role[kb.slots_of(facts)])
    expected = np.bincount(kb.vocabulary.role_relation[usual], minlength=kb.num_relations)
    return expected[kb.relation[facts]] - np.bincount(fact[usual[role]], minlength=len(facts))


def without_roles(kb: KnowledgeBase, dropped: np.ndarray) -> KnowledgeBase:
    """The facts without the masked roles, on a vocabulary of what is left.

    A fact that has no other slot is lost, and counted in a note.
    """
    words, stays = kb.vocabulary, ~dropped[kb.role]
    used = np.bincount(kb.entity[stays], minlength=kb.num_entities) > 0
    kinds = np.isin(np.arange(len(words.types)), words.role_type[~dropped])
    kind = (kinds.cumsum() - 1).tolist()
    vocabulary = replace(
        words,
        roles=tuple(r._replace(type=kind[r.type]) for r in compress(words.roles, ~dropped)),
        types=tuple(compress(words.types, kinds)),
        entities=tuple(compress(words.entities, used)),
        entity_types=tuple(kind[t] for t in compress(words.entity_types, used)),
    )
    arity = np.bincount(kb.fact[stays], minlength=len(kb))
    lost = np.count_nonzero(arity == 0)
    return KnowledgeBase(
        vocabulary,
        kb.relation[arity > 0],
        pointers(arity[arity > 0]),
        ((~dropped).cumsum() - 1)[kb.role[stays]],
        (used.cumsum() - 1)[kb.entity[stays]],
        (*kb.notes, f"Rows with nothing in the other columns: {lost:,}.") if lost else kb.notes,
        kb.count[arity > 0],
    )


def _facts_with(kb: KnowledgeBase) -> np.ndarray:
    return np.bincount(_distinct(kb.fact, kb.role)[1], minlength=kb.num_roles)


def _distinct(fact: np.ndarray, role: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    pairs = np.sort(fact << 32 | role, kind="stable")  # Quick on what is nearly in order.
    pairs = pairs[np.diff(pairs, prepend=-1) != 0]
    return pairs >> 32, pairs & 0xFFFFFFFF
