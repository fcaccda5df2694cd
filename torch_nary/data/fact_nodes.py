"""Instances that share a fact node: from multi-valued roles, and by the grouping of G_fact."""

from dataclasses import replace

import numpy as np

from torch_nary.data.facts import FactArrays
from torch_nary.data.limits import MAX_INSTANCES
from torch_nary.data.ragged import count_in, expand, pointers
from torch_nary.data.vocabulary import Role, Vocabulary
from torch_nary.errors import InputError

FACT_ID = "FACT-ID"


def instances(kb: FactArrays, fact_nodes: bool = True) -> FactArrays:
    """See :meth:`KnowledgeBase.instances`."""
    order = (kb.fact << 32 | kb.role).argsort(kind="stable")
    start = np.flatnonzero(np.diff(kb.fact[order] * kb.num_roles + kb.role[order], prepend=-1))
    values = np.diff(start, append=len(order))  # Of each role of each fact.
    roles = np.bincount(kb.fact[order[start]], minlength=len(kb))
    first = pointers(roles)[:-1]
    if (
        len(kb)
        and (most := np.multiply.reduceat(values.astype(float), first)).max() > MAX_INSTANCES
    ):
        relation = kb.vocabulary.relations[kb.relation[most.argmax()]]
        raise InputError(
            f"A fact of {relation!r} would expand to {most.max():,.0f} instances, "
            f"and the limit is {MAX_INSTANCES:,}."
        )
    fact, number = expand(np.zeros(len(kb), np.int64), np.multiply.reduceat(values, first))
    ptr = pointers(roles[fact])
    slots = np.empty(ptr[-1], np.int64)
    for place in range(roles.max(initial=0)):  # An instance's number has a digit per role.
        has = np.flatnonzero(roles[fact] > place)
        run = first[fact[has]] + place
        number[has], digit = np.divmod(number[has], values[run])
        slots[ptr[has] + place] = order[start[run] + digit]
    arrays = (kb.relation[fact], ptr, kb.role[slots], kb.entity[slots])
    out = FactArrays(kb.vocabulary, *arrays, count=kb.count[fact])
    return with_fact_nodes(out, kb.keys[fact]) if fact_nodes else out


def group_keys(kb: FactArrays, among: FactArrays | None = None) -> np.ndarray:
    """``[F]``, equal for the facts of a group: one relation, and the same slots but for one role.

    A fact joins its largest group, ties going to the lowest role, so groups never chain. Their
    sizes are counted ``among`` some facts with the same ids, by default these.
    """
    key = kb.query_keys()
    size = count_in(np.sort(key if among is None else among.query_keys()), key)
    best = np.ones(len(key), bool)
    for value in (-size, kb.role, key):  # Each breaks the ties of the last.
        value = np.where(best, value, value.max(initial=0))
        best &= value == (least := np.minimum.reduceat(value, kb.ptr[:-1]))[kb.fact]
    return least


def node_table(kb: FactArrays) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The keys of the facts' queries, the group that each one matches, and the groups' relations.

    A query matches the largest group that has a fact with its visible slots.
    """
    _, first, group, size = np.unique(group_keys(kb), True, True, True)
    order = np.argsort(-size[group[kb.fact]], kind="stable")
    keys, best = np.unique(kb.query_keys().view(np.int64)[order], return_index=True)
    return keys, group[kb.fact[order[best]]], kb.relation[first]


def with_fact_nodes(kb: FactArrays, keys: np.ndarray) -> FactArrays:
    """Each fact with one more slot, in its relation's role ``FACT-ID``, for the node of its key."""
    vocabulary, node = with_node_type(kb.vocabulary, keys)
    extra = (Role(FACT_ID, r, len(vocabulary.types) - 1) for r in range(kb.num_relations))
    vocabulary = replace(vocabulary, roles=(*vocabulary.roles, *extra))
    role = np.insert(kb.role, kb.ptr[1:], kb.num_roles + kb.relation)
    entity = np.insert(kb.entity, kb.ptr[1:], node)
    ptr = kb.ptr + np.arange(len(kb) + 1)
    return FactArrays(vocabulary, kb.relation, ptr, role, entity, count=kb.count)


def with_node_type(vocabulary: Vocabulary, keys: np.ndarray) -> tuple[Vocabulary, np.ndarray]:
    """The vocabulary with a new type of entity, one per distinct key, and each key's entity."""
    if FACT_ID in vocabulary.types:
        raise InputError("These facts have fact nodes already.")
    distinct, index = np.unique(keys, return_inverse=True)
    grown = replace(
        vocabulary,
        types=(*vocabulary.types, FACT_ID),
        entities=(*vocabulary.entities, *(f"fact {key:016x}" for key in distinct.tolist())),
        entity_types=vocabulary.entity_types + (len(vocabulary.types),) * len(distinct),
    )
    return grown, len(vocabulary.entities) + index
