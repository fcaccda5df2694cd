"""Knowledge bases meet by label, never by id."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from torch_nary.data.knowledge_base import KnowledgeBase
from torch_nary.data.vocabulary import SHARED, Role, Vocabulary
from torch_nary.errors import InputError

Key = TypeVar("Key", bound=Hashable)
_WHOLE = re.compile(r"(-?\d+)(?:\.0)?")


def align(kb: KnowledgeBase, onto: Vocabulary) -> KnowledgeBase:
    """The same facts in the ids of ``onto``, whose vocabulary gains the labels that it lacks."""
    own = kb.vocabulary
    if own is onto or own == onto:
        return replace(kb, vocabulary=onto)
    if own.layout != onto.layout:
        raise InputError(f"Facts read as {own.layout} cannot be matched with {onto.layout}.")

    names: Iterable[str] = own.relations
    if own.layout == "table":
        names = [_matching_table(own, relation, onto) for relation in range(kb.num_relations)]
    relations = {name: i for i, name in enumerate(onto.relations)}
    relation = _ids(relations, names)

    known = {(role.name, role.relation): i for i, role in enumerate(onto.roles)}
    owner = [SHARED if r.relation == SHARED else int(relation[r.relation]) for r in own.roles]
    role = _ids(known, zip((r.name for r in own.roles), owner, strict=True))
    roles = (*onto.roles, *(Role(*key) for key in list(known)[len(onto.roles) :]))

    # An entity takes the type that its role has in `onto`: another file may have joined other
    # columns. Only labels in use are carried over.
    kind = np.array([r.type for r in roles])[role[kb.role]]
    typed, slot = np.unique(kb.entity * len(onto.types) + kind, return_inverse=True)
    entities = dict(onto.entity_ids)
    pairs = (divmod(code, len(onto.types)) for code in typed.tolist())
    labels = ((kind, own.entities[e]) for e, kind in pairs)
    if own.layout == "table":
        labels = (_as_known(onto, *label) for label in labels)
    entity = _ids(entities, labels)

    vocabulary = replace(
        onto,
        relations=tuple(relations),
        roles=roles,
        entities=tuple(label for _, label in entities),
        entity_types=tuple(kind for kind, _ in entities),
    )
    return KnowledgeBase(
        vocabulary, relation[kb.relation], kb.ptr, role[kb.role], entity[slot], kb.notes
    )


def share_vocabulary(first: KnowledgeBase, *rest: KnowledgeBase) -> list[KnowledgeBase]:
    """All of these on one vocabulary, in which the first keeps its ids."""
    parts = [first]
    for kb in rest:
        parts.append(align(kb, parts[-1].vocabulary))
    return [replace(kb, vocabulary=parts[-1].vocabulary) for kb in parts]


def _ids(ids: dict[Key, int], keys: Iterable[Key]) -> np.ndarray:
    """The id of each key, appending those that are new."""
    return np.array([ids.setdefault(key, len(ids)) for key in keys], dtype=np.int64)


def _as_known(onto: Vocabulary, kind: int, label: str) -> tuple[int, str]:
    """A whole number keeps its ``.0`` only beside fractions, so either form may be known."""
    if (kind, label) not in onto.entity_ids and (whole := _WHOLE.fullmatch(label)):
        for form in (whole[1], f"{whole[1]}.0"):
            if (kind, form) in onto.entity_ids:
                return kind, form
    return kind, label


def _matching_table(own: Vocabulary, relation: int, onto: Vocabulary) -> str:
    """The table in ``onto`` that has all of this one's columns."""
    name, columns = own.relations[relation], own.roles_of(relation).keys()
    tables = {table: onto.roles_of(i).keys() for i, table in enumerate(onto.relations)}
    fits = [table for table in tables if columns <= tables[table]]
    if name in fits:
        return name
    fits = [table for table in fits if columns == tables[table]] or fits
    if len(fits) == 1:
        return fits[0]
    start = f"The table {name!r}, with the columns {', '.join(columns)},"
    if fits:
        raise InputError(f"{start} matches {' and '.join(fits)}: choose one with relation=.")
    listed = "; ".join(f"{table}({', '.join(names)})" for table, names in tables.items())
    raise InputError(f"{start} matches none of the known tables: {listed}.")
